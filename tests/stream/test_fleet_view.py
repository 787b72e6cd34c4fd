"""Silence, which only the clock can tell."""

import time

from models.units import Fleet, UnitSettings
from models.verdicts import Status
from stream.fleet_view import read_fleet
from stream.standing_alerts import AlertRecord
from tests.watching import Site, alert_message

FOUR_HOURLY = UnitSettings(interval_hours=4)


def statuses(site, seconds_later):
    view = read_fleet(site.store, site.fleet, time.time() + seconds_later)
    rows = view.worst_first()
    return [(view.keys[n][1], Status(view.status[n]).name, bool(view.silent[n])) for n in rows]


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


def test_only_a_live_reading_counts_as_a_listed_units_report(settings):
    names = ["reporting", "absent", "replayed", "acknowledged"]
    site = Site(settings, Fleet(transformers=dict.fromkeys(names, FOUR_HOURLY)))
    site.send("reporting", 1)
    site.send("replayed", 1, namespace="replay-1")
    site.acknowledge("acknowledged")
    assert read_fleet(site.store, site.fleet, time.time()).never_reported == names[1:]
    one = read_fleet(site.store, site.fleet, time.time(), only=("live", "absent"))
    assert (one.keys, one.never_reported) == ([], ["absent"])


def test_a_warning_gives_way_to_its_alarm_but_a_brief_alarm_outlasts_a_warning(settings):
    site, now = Site(settings), time.time()

    def story(name, first, then):
        earlier = AlertRecord(alert_message(f"{name} {first}", name, status=first), now, now)
        return [earlier, AlertRecord(alert_message(f"{name} {then}", name, status=then), now)]

    stories = {"up": story("up", "warning", "alarm"), "down": story("down", "alarm", "warning")}
    alerts = {("live", name): records for name, records in stories.items()}
    site.store.save(0, site.store.progress(0), 0, alerts=alerts)
    shown = {record.alert.id for record in read_fleet(site.store, site.fleet, now).alerts}
    assert shown == {"up alarm", "down alarm", "down warning"}
