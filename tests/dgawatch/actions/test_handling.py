"""Handling on the real stores, through the commands and the API, and with each store down."""

import json
import socket
import time
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from dgawatch.access.directory import Directory
from dgawatch.access.roles import Role
from dgawatch.actions import handling
from dgawatch.actions.handling import Choice
from dgawatch.console.server import create_app
from dgawatch.stack.ports import free_port
from models.errors import DgawatchError
from models.units import Fleet, UnitSettings
from stream.handling import alert_list
from stream.handling.alert_list import AlertList
from stream.handling.journal import PREFIX
from stream.handling.life_cycle import happening
from stream.metrics.exporter import Exporter
from stream.stores import hangs
from tests.watching import Site, alert_report, samples

FLEET = Fleet(UnitSettings(site="Riverside", interval_hours=4))
ARC = Choice(transformer="north-t1", kind="acetylene")
TOMORROW = datetime.now(UTC) + timedelta(days=1)


@pytest.fixture
def site(settings):
    site = Site(settings, FLEET)
    site.send("north-t1", *range(200, 20, -4))
    site.send("north-t1", 20, 16, 12, c2h2=12)
    return site


@pytest.fixture
def alerts(settings, site):
    listing = AlertList(settings, lambda: FLEET)
    listing.journal.sync()
    return listing


@pytest.fixture
def api(settings, alerts):
    client = create_app(settings, FLEET).test_client()
    token = Directory(settings).add_token("scada", Role.operator, 1, "test")
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
    return client


def arc(alerts):
    [found] = [alert for alert in alerts.open() if alert.report.kind == "acetylene"]
    return found


def empty_redis_of_handling(alerts):
    alerts.store.client.delete(*alerts.store.client.keys(PREFIX + "*"))


def test_the_commands_handle_an_alert_and_leave_it_standing(dgawatch, alerts):
    def run(*arguments):
        ran = dgawatch(*arguments, "north-t1", "--kind", "acetylene", "--format", "jsonl")
        assert ran.returncode == 0, ran.stderr
        return list(map(json.loads, ran.stdout.splitlines()))

    [shelved] = run("shelve", "--until", TOMORROW.isoformat(), "--by", "Ana", "--reason", "Known")
    assert (shelved["handling"], shelved["status"], shelved["stands"]) == ("shelved", "alarm", True)
    assert run("unshelve", "--by", "Ana")[0]["handling"] == "unacknowledged"
    assert run("assign", "--to", "Ben", "--by", "Ana")[0]["owner"] == "Ben"
    assert run("acknowledge", "--by", "Ben")[0]["stands"]
    run("note", "--by", "Ben", "--reason", "Two\nlines")
    told = [(entry["what"], entry["by"]) for entry in run("timeline")]
    by_ana = [(what, "Ana") for what in ("shelved", "unshelved", "assigned")]
    assert told == [*by_ana, ("acknowledged", "Ben"), ("noted", "Ben")]
    assert "By Ben: Two lines" in dgawatch("timeline", "--id", shelved["id"]).stdout
    assert "acetylene alarm. Acknowledged by Ben. With Ben." in dgawatch("alerts").stdout


@pytest.mark.parametrize(
    ("verb", "asked", "cause"),
    [
        ("acknowledge", {"transformer": "south"}, "No transformer named"),
        ("acknowledge", {"transformer": "north-t1", "kind": "typo"}, "only acetylene"),
        ("acknowledge", {"id": "0\u0000"}, "No alert has the id"),
        ("acknowledge", {}, "Name a transformer"),
        ("acknowledge", {"transformer": "north-t1", "by": "Someone else"}, "unknown field"),
        ("shelve", {"transformer": "north-t1", "until": "2999-01-01", "reason": "x"}, "30 days"),
        ("shelve", {"transformer": "north-t1", "until": "2001-01-01", "reason": "x"}, "after now"),
        ("shelve", {"transformer": "north-t1", "until": "soon", "reason": "x"}, "Write a date"),
        ("close", {"transformer": "north-t1", "reason": " "}, "cannot be blank"),
        ("note", {"transformer": "north-t1", "reason": "x" * 2001}, "2,000 characters"),
        ("outage", {"site": "Riversid", "until": TOMORROW.isoformat(), "reason": "x"}, "the site"),
    ],
)
def test_bad_requests_are_refused_with_their_cause(api, alerts, verb, asked, cause):
    answer = api.post(f"/api/{verb}", json=asked)
    assert answer.status_code == 400 and cause in answer.json["error"]
    assert not any(alert.is_quiet for alert in alerts.open())


def test_the_api_records_changes_under_the_login_and_grafana_hears_of_them(api, settings):
    [alarm] = [alert for alert in api.get("/api/alerts").json if alert["kind"] == "acetylene"]
    assert alarm["site"] == "Riverside"
    [seen] = api.post(
        "/api/acknowledge", json={"id": alarm["id"], "revision": alarm["revision"]}
    ).json
    assert (seen["handling"], seen["acknowledged_by"]) == ("acknowledged", "scada (token)")
    assert api.get(f"/api/alert?id={alarm['id']}").json["timeline"][-1]["by"] == "scada (token)"
    scraped = samples(Exporter(settings, FLEET).scrape().decode())
    assert [s.labels["episode"] for s in scraped if s.name == "dgawatch_handled"] == [alarm["id"]]


def test_handling_outlives_an_emptied_redis_and_needs_neither_store_alone(settings, alerts):
    nowhere = f"127.0.0.1:{free_port()}"
    no_postgres = AlertList(
        replace(settings, postgres_url=f"postgresql://{nowhere}/x"), alerts.fleet
    )
    no_redis = AlertList(replace(settings, redis_url=f"redis://{nowhere}"), alerts.fleet)
    handling.acknowledge(no_postgres, ARC, "Ana")
    assert arc(no_postgres).state == "acknowledged"
    episode = arc(alerts).report.episode
    assert no_postgres.journal.timeline(episode)[1] is False

    alerts.journal.sync()
    handling.assign(no_redis, Choice(id=episode), "Ana", "Ben")
    alerts.journal.sync()
    assert arc(alerts).owner == "Ben"
    empty_redis_of_handling(alerts)
    with pytest.raises(DgawatchError, match="PostgreSQL"):
        no_postgres.open()  # Rather than say that nobody has seen it.
    assert (arc(alerts).state, arc(alerts).owner) == ("acknowledged", "Ben")


def test_an_acknowledge_row_covers_only_what_its_author_could_have_seen(site, alerts):
    site.send("north-t1", 30, source="acknowledge", remark="Ana: too early")
    assert arc(alerts).state == "unacknowledged"
    for _ in range(2):
        site.send("north-t1", 0, source="acknowledge", remark="Ana: outage requested")
    assert (arc(alerts).acknowledged.author, arc(alerts).stands) == ("Ana", True)
    looked_at = arc(alerts).report

    site.send("north-t1", 8, 4, 2, c2h2=60)
    site.send("north-t1", 0, source="acknowledge", remark="Ana: outage requested")
    assert (arc(alerts).state, arc(alerts).report.episode) == ("unacknowledged", looked_at.episode)
    with pytest.raises(DgawatchError, match="worsened since"):
        handling.acknowledge(
            alerts, Choice(id=looked_at.episode, revision=looked_at.revision), "Ana"
        )


def test_handling_outlives_judging_again_from_an_emptied_redis(
    settings, alerts, dgawatch, wait_for
):
    handling.acknowledge(alerts, ARC, "Ana")
    episode = arc(alerts).report.episode
    dgawatch.start("archive")
    wait_for(lambda: "raised" in [entry.what for entry in alerts.journal.timeline(episode)[0]])
    alerts.store.client.flushall()
    Site(settings, FLEET)
    assert (arc(alerts).report.episode, arc(alerts).state) == (episode, "acknowledged")


def test_an_alarm_that_ended_unseen_is_listed_until_it_is_acknowledged(alerts):
    now = datetime.now(UTC)
    for episode, status in (("alarm1", "alarm"), ("warning1", "warning")):
        raised = alert_report(episode, kind="gassing", status=status)
        ended = alert_report(episode, kind="gassing", revision=2, state="resolved", status="normal")
        alerts.journal.add([happening(ended, now), happening(raised, now)])

    def unseen():
        alerts.journal.settle()
        return [alert.report.episode for alert in alerts.open() if alert.state == "ended unseen"]

    assert unseen() == ["alarm1"]
    empty_redis_of_handling(alerts)
    assert unseen() == ["alarm1"]
    handling.acknowledge(alerts, Choice(transformer="north-t1"), "Ana")
    assert unseen() == [] and not {"alarm1", "warning1"} & set(alerts.journal.unsettled())


def test_equal_alerts_are_listed_newest_first_and_withdrawn_ones_last(alerts, monkeypatch):
    now = datetime.now(UTC)
    for episode, minutes in (("a", 9), ("b", 5), ("c", 1)):
        ending = "withdrawn" if episode == "c" else "evidence"
        raised = alert_report(episode, episode, status="alarm")
        ended = alert_report(episode, episode, revision=2, state="resolved", ending=ending)
        when = now - timedelta(minutes=minutes)
        alerts.journal.add([happening(raised, when), happening(ended, now)])
    handling.acknowledge(alerts, ARC, "Ana")
    listed = alerts.open()
    assert [a.report.episode for a in listed if not a.stands] == ["b", "a", "c"]
    assert listed[-1].report.episode == "c"

    tomorrow = time.time() + 86_400
    monkeypatch.setattr(alert_list.time, "time", lambda: tomorrow)
    [silence] = [alert for alert in alerts.open() if alert.report.kind == "silence"]
    assert silence.raised is None and silence.since == silence.report.time  # With no `notify`.


def test_an_outage_holds_back_silence_and_nothing_else(api, alerts, monkeypatch):
    in_six_hours = time.time() + 6 * 3600
    monkeypatch.setattr(alert_list.time, "time", lambda: in_six_hours)

    def states():
        return {a.report.kind: a.state for a in alerts.open() if a.report.kind != "level"}

    [silence] = [alert.report for alert in alerts.open() if alert.report.kind == "silence"]
    said = " ".join(silence.lines(alerts.settings))
    assert all(part in said for part in ("acetylene alarm", "C2H2 12", "Last reading 20"))
    for which in ({"site": "Riverside"}, {"transformer": "north-t1"}):
        declared = api.post(
            "/api/outage", json=which | {"until": TOMORROW.isoformat(), "reason": "Work"}
        )
        assert declared.json[0]["by"] == "scada (token)"
        assert states() == {"acetylene": "unacknowledged", "silence": "in outage"}
        assert api.post("/api/end-outage", json=which).json == []
        assert states()["silence"] == "unacknowledged"
    handling.close(alerts, Choice(id=silence.episode), "Ana", "The monitor is away for repair")
    assert "silence" not in states()


def test_nobody_waits_for_a_database_that_is_known_to_hang(settings, alerts, monkeypatch):
    monkeypatch.setattr(hangs, "CONNECT_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"postgresql://127.0.0.1:{mute.getsockname()[1]}/x"
        hanging = AlertList(replace(settings, postgres_url=url), alerts.fleet)
        with pytest.raises(DgawatchError):
            hanging.journal.sync()
        mute.accept()[0].close()

        handling.acknowledge(hanging, ARC, "Ana")
        mute.setblocking(False)
        with pytest.raises(BlockingIOError):  # Nobody has called again.
            mute.accept()
    assert arc(alerts).state == "acknowledged"

    alerts.journal.sync()
    handling.assign(alerts, ARC, "Ana", "Ben")
    empty_redis_of_handling(alerts)
    assert (arc(alerts).state, arc(alerts).owner) == ("acknowledged", "Ben")
