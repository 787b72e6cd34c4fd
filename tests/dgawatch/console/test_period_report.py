"""What a period's report counts as having happened in it."""

from datetime import UTC, datetime

from msgspec.structs import replace

from dgawatch.reports.period_report import period_report
from stream.handling.alert_list import AlertList
from stream.handling.life_cycle import Entry, happening
from tests.running import ARC, Running, sample
from tests.watching import alert_report

FLEET = "[transformers.failed]\nretired = 2025-05-01"


def day(month, number=1):
    return datetime(2025, month, number, tzinfo=UTC)


def test_each_quarter_has_its_own_changes_and_alerts(settings, dgawatch, tmp_path, monkeypatch):
    running = Running(settings, dgawatch, tmp_path, FLEET)
    with running.site:
        for name in ("t1", "failed"):
            quiet = [sample(name, 0, time=day(month)) for month in (1, 4)]
            running.send(quiet[0], sample(name, 0, ARC, time=day(4)), quiet[1])
        monkeypatch.setenv("DGAWATCH_TIMEZONE", zone := "America/New_York")
        alerts = AlertList(replace(settings, timezone=zone), running.site.fleet)
        warning = alert_report("a1", "t1", kind="gassing", status="warning")
        alarm = alert_report("a1", "t1", kind="gassing", status="alarm", revision=2)
        seen = Entry(id="s", episode="a1", time=day(2, 2), what="acknowledged", author="Ann")
        alerts.journal.sync()
        alerts.journal.add(
            [happening(warning, day(2)), replace(seen, report=warning), happening(alarm, day(5))]
        )
        first, second, third = (
            period_report(alerts, f"2025-{start}", f"2025-{end}", "", ["Kafka is down."])
            for start, end in (("01-02", "03-31"), ("04-01", "06-30"), ("07-01", "09-30"))
        )

    assert first.status_changes == []
    moved = [tuple(change.values()) for change in second.status_changes]
    assert moved == [("failed", "normal", "alarm"), ("t1", "normal", "alarm")]
    told = [[(a["alert"], a["seen_by"]) for a in r.alerts] for r in (first, second, third)]
    assert told == [[("t1: gassing warning", "Ann")], *[[("t1: gassing alarm", None)]] * 2]
    assert "t1: acetylene alarm" in [alert["alert"] for alert in first.standing]
    assert first.notes == ["When this was made: Kafka is down."]
