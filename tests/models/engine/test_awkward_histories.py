"""Ordinary situations in which a missed arc or a false all-clear is easy to make."""

from dataclasses import replace

import numpy as np
import pytest

from models.gases import C2H2, C2H4, FAULTS, H2
from models.readings import Source
from models.verdicts import Quality, Status
from tests.models.engine.histories import HEALTHY, History, day_of, judged, samples

WEEKLY = 7 * 24
OLD_ARC = {"h2": 60, "ch4": 40, "c2h6": 30, "c2h4": 40, "c2h2": 30}
DEGASSED = {"h2": 6, "ch4": 4, "c2h6": 3, "c2h4": 4, "co": 30, "co2": 250}


@pytest.mark.parametrize(
    "after", [[(400, DEGASSED), (500, DEGASSED | {"c2h2": 25})], [(430, DEGASSED | {"c2h2": 38})]]
)
def test_a_degassing_hides_no_arc_in_the_next_samples(after):
    rows = [(0, OLD_ARC), (1, Source.close), (365, OLD_ARC), (400, Source.degassing), *after]
    assert judged(samples(*rows)).standing["acetylene"] == Status.alarm


@pytest.mark.parametrize("hours", [4, 24])
@pytest.mark.parametrize("hydrogen_moves", [True, False])
def test_a_lasting_step_alarms_on_a_monitor_whose_values_always_repeat(hydrogen_moves, hours):
    readings = History(40, hours).readings()
    still = np.arange(7) != (H2 if hydrogen_moves else -1)
    readings.gases[:, :7][:, still] = readings.gases[0, :7][still]
    readings.gases[day_of(readings) >= 30, C2H2] = 12
    assert 31 <= day_of(judged(readings).notices("acetylene")[0]) <= 32


def test_a_frozen_weekly_monitor_is_unknown_from_its_sixth_like_reading():
    readings = History(40 * 7, WEEKLY).readings()
    readings.gases[10:] = readings.gases[10]
    outcome = judged(readings)
    assert outcome.assessments.quality.tolist() == [Quality.good] * 15 + [Quality.frozen] * 25
    assert outcome.standing == {"monitor": Status.unknown}


@pytest.mark.parametrize("dead", [0, 0.5, 3])
def test_dead_channels_of_a_weekly_monitor_end_nothing(dead):
    def fail(ppm):
        ppm[:, [1, 3]] = dead
        return ppm

    outcome = History(600, WEEKLY).ramp(100, 200, ch4=3, c2h4=4.5).misread(200, 600, fail).judge()
    assert outcome.standing.keys() == {"level", "gassing", "monitor"}
    assert History(600, WEEKLY, ch4=140).misread(200, 600, fail).judge().status == Status.unknown


def test_a_sample_whose_five_gases_have_all_gone_is_unknown():
    zeros = dict.fromkeys(("h2", "ch4", "c2h6", "c2h4"), 0)
    assert judged(samples((0, {"h2": 80, "c2h4": 90}), (365, zeros))).status == Status.unknown
    assert judged(samples((0, {}), (365, zeros))).status == Status.normal


@pytest.mark.parametrize("closed", [[], [(10, Source.close)]])
def test_a_tap_changer_whose_ratio_worsens_notifies_again_with_no_more_ethylene(closed):
    rows = [(0, {"c2h4": 600, "c2h2": 1000}), *closed, (365, {"c2h4": 580, "c2h2": 70})]
    assert len(judged(samples(*rows), compartment="tap_changer").notices()) == 2
    rows[-1] = (365, {"c2h4": 620, "c2h2": 980})
    assert len(judged(samples(*rows), compartment="tap_changer").notices()) == 1


def test_a_tap_changer_is_not_normal_without_its_two_gases_or_with_much_methane():
    history = History(20)
    history.oil[:, 1:] = np.nan
    assert history.judge(compartment="tap_changer").statuses() == {Status.unknown}
    outcome = judged(
        samples((0, {"ch4": 5000, "c2h4": 100, "c2h2": 900})), compartment="tap_changer"
    )
    assert outcome.status == Status.caution and "X1" in outcome.reasons


def test_one_high_sample_of_long_ago_masks_no_rise():
    rows = [(0, {"c2h4": 95}), *((365 * year, {}) for year in range(1, 6))]
    outcome = judged(samples(*rows, (1855, {"c2h4": 60}), (1885, {"c2h4": 110})))
    assert "gassing" in outcome.standing


def test_a_new_monitor_is_compared_with_the_sample_just_before_it():
    def connected(**levels):
        return History(20, **levels).silence(0, 0.5).event(0, Source.lab, **HEALTHY).judge()

    assert connected(ch4=180, c2h4=350).standing == {"monitor": Status.unknown}
    assert not connected().alerts


@pytest.mark.parametrize("closed", [True, False])
def test_one_step_on_a_weekly_monitor_notifies_once(closed):
    history = History(700, WEEKLY).step(200, ch4=30, c2h4=70)
    if closed:
        history.event(225, Source.close)
    assert len(history.judge().notices()) == 1


def test_a_sample_that_confirms_closed_gassing_is_no_news():
    history = History(80).event(1.1, Source.lab, **HEALTHY).step(60, ch4=30, c2h4=70)
    history.event(70.1, Source.close).event(71.1, Source.lab, **HEALTHY | {"ch4": 42, "c2h4": 85})
    assert not history.judge().standing


def test_two_samples_of_one_date_show_no_rise_between_them():
    assert not judged(samples((0, {"ch4": 5}), (0, {"ch4": 50}))).alerts


def test_cold_oil_does_not_end_a_moisture_alert():
    readings = samples((0, {}), (180, {}))
    for celsius, status in ((5, Status.warning), (60, Status.normal)):
        oil = np.array([[45, 60, np.nan], [24, celsius, np.nan]])
        assert judged(replace(readings, oil=oil)).status == status


def test_a_latched_arc_keeps_its_name_after_its_gas_has_gone():
    outcome = judged(
        samples((0, {}), (365, {"h2": 58, "c2h2": 53}), (730, {"ch4": 25, "c2h4": 24}))
    )
    assert FAULTS[outcome.assessments.fault[-1]] in ("D1", "D2")


def with_acetylene(values, hours, **steps):
    history = History(at=np.arange(len(values)) * hours / 24)
    readings = history.step(history.days[-6], **steps).readings()
    readings.gases[:, C2H2] = values
    return readings


@pytest.mark.parametrize(
    ("hours", "before", "dip"),
    [
        (WEEKLY, 2, 2),
        (WEEKLY, 2, 12),
        (WEEKLY, 37, 15),
        (4 * WEEKLY, 2, 2),
        (24, 200, 40),
        (4, 200, 400),
    ],
)
def test_acetylene_that_only_returns_from_a_dip_is_not_new(hours, before, dip):
    def alarms(back, **steps):
        values = [4] * before + [0] * dip + [back] * 6
        return "acetylene" in judged(with_acetylene(values, hours, **steps)).standing

    assert not alarms(4)
    assert alarms(7)
    assert alarms(4, h2=150)


@pytest.mark.parametrize(
    ("values", "hours"),
    [
        ([4] * 2 + [0] * 20 + [4] * 6, WEEKLY),  # Long enough to have left the oil.
        ([4] * 30 + [0] * 140 + [4] * 6, 24),
        ([0, 0, 4, 0, 4, 0, 0] + [4] * 6, WEEKLY),  # It never held that level.
        ([0] * 30 + [2.5] + [0] * 3 + [3] * 6, 24),
        ([0, 0, 4] + [0] * 12 + [4] * 6, WEEKLY),
        ([12] * 2 + [0] * 2 + [4] * 6, WEEKLY),  # It had another.
        ([12] * 2 + [0] * 12 + [4] * 6, WEEKLY),
    ],
)
def test_acetylene_is_new_unless_that_level_was_lately_held(values, hours):
    assert "acetylene" in judged(with_acetylene(values, hours)).standing


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("back", [25, 95])
def test_acetylene_that_returns_after_degassing_is_new(recorded, back):
    history = History(back + 31, WEEKLY, c2h2=4).step(10, c2h2=-4).step(back, c2h2=4)
    if recorded:
        history.event(10, Source.degassing)
    else:
        history.step(10, co=-150)
    assert "acetylene" in history.judge().standing


@pytest.mark.parametrize(("hours", "ppm_per_day"), [(4, 1), (24, 1), (24, 0.5)])
def test_hydrogen_that_creeps_up_alone_alarms_at_half_its_pre_failure_level(hours, ppm_per_day):
    history = History(400 / ppm_per_day, hours, h2=50).ramp(0, h2=ppm_per_day)
    (notice,) = history.judge().notices()
    assert notice.status == Status.alarm
    assert 355 < history.oil[notice.row, H2] < 400


def test_high_hydrogen_that_only_follows_the_seasons_is_no_news():
    history = History(1100, 24, h2=340)
    history.add(np.sin(history.days / 58), {"h2": 50})
    assert not history.judge().notices()


@pytest.mark.parametrize("left", [0.05, 0.2, 0.5])
def test_a_weekly_monitor_that_reads_low_ends_no_alert_and_its_return_is_no_rise(left):
    def failing(until, **levels):
        return History(500, WEEKLY, **levels).misread(100, until, lambda ppm: left * ppm)

    outcome = failing(500, ch4=250, c2h4=500).judge()
    assert outcome.standing == {"level": Status.alarm, "monitor": Status.unknown}
    assert outcome.states[0]["gases"][C2H4] > 450
    mended = failing(300, ch4=80, c2h4=90, c2h2=4).judge()
    assert mended.statuses(105, 300) == {Status.unknown}
    assert not mended.notices() and not mended.standing
    arced = failing(500).step(200, h2=100 / left, c2h2=20 / left).judge()
    assert day_of(arced.notices("acetylene")[0]) == 203


def test_a_weekly_monitors_fall_is_believed_once_work_or_returning_gas_explains_it():
    def degassed(**levels):
        return History(400, WEEKLY, **levels).degas(100)

    assert degassed().judge().statuses(105, 112) == {Status.unknown}
    assert degassed().judge().statuses(140) == {Status.normal}
    assert degassed().event(99, Source.degassing).judge().statuses(7) == {Status.normal}
    # As on any monitor, the fault that raised an alarm is still there.
    assert degassed(c2h4=500).judge().standing["level"] == Status.alarm


def test_the_end_of_a_spike_or_a_fall_over_a_year_is_no_collapse():
    spiked = History(200, WEEKLY).misread(100, 114, lambda ppm: 3 * ppm)
    yearly = History(2000, 365 * 24).misread(1000, 2000, lambda ppm: ppm / 2)
    for history in (spiked, yearly):
        assert Quality.collapse not in history.judge().assessments.quality
