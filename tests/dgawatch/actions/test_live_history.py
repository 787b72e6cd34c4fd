"""Loading files into live history, in any order, and taking them back."""

from dataclasses import astuple
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from dgawatch.actions.corrections import correct
from dgawatch.actions.fleet_settings import apply_fleet
from dgawatch.actions.site import did_you_mean
from dgawatch.actions.time_option import Span
from dgawatch.actions.undoing import undo
from models.errors import DgawatchError
from tests.running import ARC, QUIET, WHO, WHO_OPTIONS, monitored, sample, write_rows


def test_a_late_file_is_judged_reported_and_can_be_taken_back(running, tmp_path):
    running.send(sample("t1", 400), sample("t1", 1), *monitored("t2", range(48, 0, -1)))
    conflict = monitored("t2", [5], QUIET | {"h2": 21})
    rows = [sample("t1", 2, ARC), sample("t1", 1), *conflict, *monitored("t2", [50, 49, 48])]
    expected = [("t1", 1, 1, 0, 0, "normal", "alarm"), ("t2", 2, 1, 1, 0, "normal", "normal")]

    change, units = running.load(rows, dry_run=True)
    assert (change, list(map(astuple, units))) == (None, expected)
    assert running.status("t1") == "normal" and running.query("SELECT FROM readings")[50:] == []

    *units, total = running.lines("replay", write_rows(tmp_path / "a.csv", rows), "--as-history")
    assert [tuple(unit.values())[:-1] for unit in units] == expected
    assert running.pages() == [("t1", "alarm")]
    statuses = "SELECT status, quality FROM history WHERE transformer = 't1' ORDER BY time"
    assert running.query(statuses) == [("normal", "good"), ("alarm", "good"), ("alarm", "good")]
    assert running.load(rows)[0] is None

    assert running.run("undo", total["load"], *WHO_OPTIONS).returncode == 0
    assert running.status("t1") == "normal" and running.query(statuses) == [("normal", "good")] * 2
    ((by, reason),) = running.query(
        'SELECT DISTINCT "by", reason FROM alerts WHERE state = %s', "resolved"
    )
    assert by == "Ana" and f"undo of change {total['load']}" in reason and WHO[1] in reason
    with pytest.raises(DgawatchError, match="already been taken back"):
        undo(running.settings, total["load"], *WHO)

    running.load(rows)  # The same alarm is news again.
    assert running.pages() == [("t1", "alarm"), ("t1", "withdrawn"), ("t1", "alarm")]

    # An arc that was closed years ago pages nobody.
    closed = sample("t2", 899, {}, source="close", remark="Ben: repaired")
    running.load([sample("t2", 1000), sample("t2", 900, ARC), closed, sample("t2", 500)])
    assert running.episodes("t2") == {} and len(running.pages()) == 3


def test_samples_of_water_alone_are_told_apart_by_it(running):
    rows = [sample("t1", 9), *(sample("t1", 5, {"water": water}) for water in (8, 60, 8))]
    assert astuple(running.load(rows)[1][0])[1:4] == (3, 1, 0)
    assert running.query("SELECT water FROM history ORDER BY 1") == [(8,), (60,), (None,)]


def test_a_sample_is_not_added_again_with_its_water_or_in_another_zone(running):
    day = datetime(2026, 3, 2, tzinfo=UTC)
    running.load([sample("t1", 0, time=day), sample("t1", 0, ARC, time=day + timedelta(1))])
    again = [sample("t1", 0, time=day + timedelta(hours=hours), water=9) for hours in (0, 5, -9)]
    assert running.load(again)[0] is None

    in_new_york = Span(*(day.replace(hour=h, tzinfo=ZoneInfo("America/New_York")) for h in (0, 23)))
    correct(running.settings, "t1", in_new_york, {"h2": 1}, *WHO)
    assert running.query("SELECT h2 FROM history ORDER BY time") == [(1,), (ARC["h2"],)]


def test_doubtful_names_and_times_are_refused(running, dgawatch, tmp_path):
    running.send(sample("North-T1", 10))
    with pytest.raises(DgawatchError, match="'north t1' differs from 'North-T1' only in case"):
        running.load([sample("north t1", 5)])
    with pytest.raises(DgawatchError, match="'x1' differs from 'X1'"):
        running.load([sample("X1", 5), sample("x1", 5)])
    assert running.load([sample(" North-T1\u200b", 5)])[1][0].status_before == "normal"

    running.fleet_file.write_text("[transformers.South-T2]")
    apply_fleet(running.settings, *WHO)
    with pytest.raises(DgawatchError, match=r"not in the fleet file\. Did you mean 'South-T2'"):
        running.load([sample("Soth-T2", 5)])
    running.load([sample("West-T3", 5)], new_names=True)
    running.load([sample("West-T3 tap changer", 5)])
    for stranger in ("West-T3 diverter", "East-T3 tap changer"):
        with pytest.raises(DgawatchError, match="not in the fleet file"):
            running.load([sample(stranger, 5)])
    with pytest.raises(DgawatchError, match="in the future"):
        running.load([sample("South-T2", -1)])

    # In Madrid the hour from 02:00 came twice that night.
    clocks = ["01:30", "02:30", "02:30", "03:30"]
    rows = [
        row | {"time": f"2025-10-26 {clock}"}
        for row, clock in zip(monitored("South-T2", range(4)), clocks, strict=True)
    ]
    with pytest.raises(DgawatchError, match="no zone"):
        running.load(rows)
    madrid = replace(running.settings, timezone="Europe/Madrid")
    path = write_rows(tmp_path / "local.csv", rows)
    assert dgawatch("replay", path, "--as-history", settings=madrid).returncode == 0
    times = running.query("SELECT time FROM history WHERE transformer = 'South-T2' ORDER BY 1")
    assert times[0] == (datetime(2025, 10, 25, 23, 30, tzinfo=UTC),) and len(times) == 4
    names = ["North-T1", "South-T2", "West-T3", "West-T3 tap changer"]
    assert sorted(running.site.store.names("live")) == names


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("TR-99", "TR-099"), ("RT-219", "TR-219"), ("TR-197", None), ("TR-219 a", None)],
)
def test_another_units_name_is_never_suggested(typed, meant):
    suggestion = did_you_mean(typed, ["TR-099", "TR-199", "TR-219"])
    assert suggestion == (f" Did you mean {meant!r}?" if meant else "")


def test_readings_that_history_has_in_another_time_zone_are_refused(running):
    readings = [row | {"co": 300 + n} for n, row in enumerate(monitored("t2", range(200, 20, -8)))]
    running.load(readings[:15])
    later = [row | {"time": row["time"] + timedelta(hours=8)} for row in readings]
    with pytest.raises(DgawatchError, match="15 of these readings of 't2' already, 8 h earlier"):
        running.load(later)
    assert astuple(running.load(readings)[1][0])[1:4] == (8, 15, 0)


def test_a_name_with_no_site_takes_the_files_of_only_one(running):
    north, south = [sample("T1", 5, site="North")], [sample("T1", 3, ARC, site="South")]
    running.send(sample("T1", 10))
    with pytest.raises(DgawatchError, match="'T1' is at 'South', and nothing says where"):
        running.load(south)
    change, units = running.load([*north, sample("T1", 10, site="North")])
    assert [unit.transformer for unit in units] == ["T1"]
    with pytest.raises(DgawatchError, match=r"'South T1'.* from the site 'North'"):
        running.load(south)

    undo(running.settings, change.id, *WHO)
    with pytest.raises(DgawatchError, match="nothing says where"):
        running.load(south, dry_run=True)
    assert running.load([sample("T1", 10, site="North")])[0] is None  # History has this one.
    with pytest.raises(DgawatchError, match="from the site 'North'"):
        running.load(south)

    running.fleet_file.write_text('[transformers.T1]\nsite = "North"')
    apply_fleet(running.settings, *WHO)
    assert running.load(south, new_names=True)[1][0].transformer == "South T1"
    assert running.status("T1") == "normal"
