"""Silence, which only the clock can tell."""

import time
from datetime import UTC, datetime, timedelta
from random import Random

from dgawatch.files.fleet_file import load_fleet
from models.units import Fleet, UnitSettings
from models.verdicts import Status
from stream.kafka.topics import home_partition
from stream.stores.fleet_view import keys_of, read_overview, read_units
from stream.stores.standing_alerts import AlertRecord
from stream.stores.state_store import Update
from tests.watching import HOSTILE_NAME, Site, alert_message, read_fleet

FOUR_HOURLY = UnitSettings(interval_hours=4)


def statuses(site, seconds_later):
    """Also check that the summaries say what the states do."""
    where = site.store, site.fleet, time.time() + seconds_later
    view, overview = read_fleet(*where), read_overview(*where)
    rows = sorted(zip([name for _, name in view.keys], view.status, view.silent, strict=True))
    assert sorted(overview.units.select("transformer", "status", "silent").rows()) == rows
    rows.sort(key=lambda row: row[1], reverse=True)
    return [(name, Status(status).name, bool(silent)) for name, status, silent in rows]


def test_a_silent_unit_is_unknown_unless_an_alert_stands_or_it_is_catching_up(settings):
    site = Site(settings, Fleet(FOUR_HOURLY))
    site.send("punctual", 11)
    site.send("quiet", 13)
    site.send("arcing", 25, 21, 17, 13, c2h2=80)
    assert sorted(statuses(site, 60)) == [
        ("arcing", "alarm", False),
        ("punctual", "normal", False),
        ("quiet", "normal", False),
    ]
    assert statuses(site, 121) == [
        ("arcing", "alarm", True),
        ("quiet", "unknown", True),
        ("punctual", "normal", False),
    ]


def test_a_loaded_file_of_old_readings_does_not_make_a_dead_monitor_normal(settings):
    site = Site(settings, Fleet(FOUR_HOURLY))
    site.send("dead", 908, 904, dgawatch_load=1, backfill=True)
    assert statuses(site, 0) == [("dead", "normal", False)]  # More may follow.
    site.send("dead", 904, dgawatch_load=1)
    assert statuses(site, 0) == [("dead", "unknown", True)]
    site.send("dead", 900, 896, dgawatch_load=2, backfill=True)
    assert statuses(site, 0) == [("dead", "unknown", True)]


def test_a_laboratory_sample_does_not_hide_a_silent_monitor(settings, monkeypatch):
    site = Site(settings, Fleet(transformers={"dead": FOUR_HOURLY}))
    with monkeypatch.context() as past:
        past.setattr("stream.worker.processor.time.time", lambda: site.start.timestamp() - 3600)
        site.send("dead", 108, 104, 100)
    site.send("dead", 2, source="lab")
    site.send("sampled", 200, source="lab")
    assert statuses(site, 0) == [("dead", "unknown", True), ("sampled", "normal", False)]


def test_a_unit_with_no_monitor_is_unknown_once_its_sample_is_half_an_interval_overdue(settings):
    site = Site(settings)
    site.send("due", 500 * 24, source="lab")
    site.send("overdue", 600 * 24, source="lab")
    site.send("arcing", 600 * 24, source="lab", c2h2=80)
    assert statuses(site, 0) == [
        ("arcing", "alarm", True),
        ("overdue", "unknown", True),
        ("due", "normal", False),
    ]


def test_only_a_live_reading_counts_as_a_listed_units_report(settings):
    names = ["reporting", "absent", "replayed", "acknowledged"]
    site = Site(settings, Fleet(transformers=dict.fromkeys(names, FOUR_HOURLY)))
    site.send("reporting", 1)
    site.send("replayed", 1, namespace="replay-1")
    site.close("acknowledged")
    assert read_fleet(site.store, site.fleet, time.time()).never_reported == sorted(names[1:])
    one = read_units(site.store, site.fleet, time.time(), [("live", "absent")])
    assert (one.keys, one.never_reported) == ([], ["absent"])


def test_a_retired_unit_leaves_the_fleet_unless_it_shows_a_sign_of_life(settings, tmp_path):
    days_ago = dict.fromkeys(["scrapped", "unheard", "revived", "sampled", "reporting"], 3)
    days_ago |= {"planned": -3, "last-day": 0}
    today = datetime.now(UTC).date()
    (tmp_path / "fleet.toml").write_text(
        "[defaults]\ninterval_hours = 4\n[transformers]\n"
        + "".join(f"{name}.retired = {today - timedelta(n)}\n" for name, n in days_ago.items())
    )
    site = Site(settings, load_fleet(tmp_path / "fleet.toml"))
    for name in ("scrapped", "revived", "sampled", "planned"):
        site.send(name, 112, 108, 104, 100, c2h2=80)
    site.send("scrapped", 100, namespace="replay-1")
    site.send("revived", 20, c2h2=80)
    site.send("sampled", 20, source="lab", c2h2=80)
    site.send("reporting", 1)
    site.send("last-day", 0)

    view = read_fleet(site.store, site.fleet, time.time() + 121)
    silent = dict(zip(view.keys, view.silent.tolist(), strict=True))
    assert silent == {
        **{("live", name): True for name in ("revived", "sampled", "planned")},
        **{("live", name): False for name in ("reporting", "last-day")},
        ("replay-1", "scrapped"): True,
    }
    assert {r.alert.transformer for r in view.alerts} == {"revived", "sampled", "planned"}
    assert view.never_reported == []
    # Readings are arriving, whatever times they bear.
    assert ("live", "scrapped") in read_fleet(site.store, site.fleet, time.time()).keys
    assert "last-day" not in [name for name, _, _ in statuses(site, 13 * 3600)]
    own_page = read_units(site.store, site.fleet, time.time() + 121, [("live", "scrapped")])
    assert own_page.status.tolist() == [Status.alarm]


def test_a_warning_gives_way_to_its_alarm_but_a_brief_alarm_outlasts_a_warning(settings):
    site, now = Site(settings), time.time()

    def story(name, first, then):
        earlier = AlertRecord(alert_message(f"{name} {first}", name, status=first), now, now)
        return [earlier, AlertRecord(alert_message(f"{name} {then}", name, status=then), now)]

    stories = {"up": story("up", "warning", "alarm"), "down": story("down", "alarm", "warning")}
    alerts = {("live", name): records for name, records in stories.items()}
    site.store.save(0, site.store.progress(0), Update(alerts=alerts))
    shown = {record.alert.id for record in read_overview(site.store, site.fleet, now).alerts}
    assert shown == {"up alarm", "down alarm", "down warning"}


def test_the_summaries_say_what_the_states_do_after_any_mix_of_readings_and_forgetting(settings):
    random, names = Random(4), [*"abcdefghijkl", HOSTILE_NAME, "x^", "#1", "é,ü"]
    site = Site(settings, Fleet(FOUR_HOURLY, {"a": FOUR_HOURLY, "absent": FOUR_HOURLY}))
    for hours in range(400, 0, -10):
        name, namespace = random.choice(names), random.choice(["live", "live", "trial"])
        if random.random() < 0.2:
            site.store.forget(home_partition(name, settings.partitions), [(namespace, name)])
        else:
            gases = {"c2h2": random.choice([0, 0, 80]), "source": random.choice(["lab", "monitor"])}
            site.send(name, hours, hours - 4, namespace=namespace, **gases)
        where = site.store, site.fleet, time.time() + random.choice([0, 200])
        overview = read_overview(*where)
        view = read_units(
            *where, list({*site.store.units().keys, ("live", "a"), ("live", "absent")})
        )
        now, shown = view.snapshot, overview.units.filter("exists")
        columns = view.status, view.silent, now.last_time_us, now.next_sample_due_us, now.fault
        rows = shown.select("status", "silent", "last_us", "due_us", "fault").rows()
        assert dict(zip(keys_of(shown), rows, strict=True)) == dict(
            zip(view.keys, zip(*columns, strict=True), strict=True)
        )
        unheard = overview.units.filter("never_reported")["transformer"]
        assert sorted(unheard) == view.never_reported
        assert {r.alert.id for r in overview.alerts} == {r.alert.id for r in view.alerts}
