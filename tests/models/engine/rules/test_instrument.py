"""When a monitor's trouble, or a dispute with the laboratory, is an alert. And the note on load."""

import numpy as np
from pytest import approx

from models.engine.conditions.disagreement import judge_agreement
from models.engine.conditions.instrument import judge_instrument
from models.engine.conditions.load import follow_load
from models.engine.state import COLLAPSE, DROPOUT, FROZEN, GOOD, SILENCE, SUSPECT
from models.gases import CH4
from tests.models.engine.rules.bench import LAB, Unit, days_ago, gases, trial

MARKS = {".": GOOD, "x": DROPOUT, "f": FROZEN, "s": SUSPECT}


def told(readings, hours=4, **changes):
    """Mark each reading with ! for a notice and - for an end. `_` is two days' silence first."""
    unit, marks, gap = Unit(changes), "", hours / 24
    for mark in readings:
        if mark == "_":
            gap, marks = 2, marks + mark
            continue
        unit.set(day=unit.seen.day + gap, quality=MARKS[mark])
        unit.finding.yes = unit.finding.no = unit.finding.new_event = 0
        judge_instrument(unit.state, unit.seen, unit.finding, gap, hours / 24)
        marks += "!" if unit.finding.yes else "-" if unit.finding.no else mark
        gap = hours / 24
    return marks


def test_three_bad_readings_over_two_hours_raise_the_alert_and_good_ones_end_it():
    assert told("xxxxx.......") == "xx!xx.....-."
    assert told("xxxxxx", hours=0.5) == "xxxx!x"
    assert told("xx..xx") == "xx..x!" and told("ff") == "f!" and told("ssssss") == "ssssss"
    assert told("xxx...", hours=24) == "xx!.-." and told("xxx.....", hours=12) == "xx!...-."
    assert told("xxx...", hours=72) == "xx!.-." and told("xx.x", hours=24) == "xx.x"


def test_silence_is_told_at_once_and_a_failure_after_it_is_told_again():
    assert told("._..") == "._!-"
    assert told("._.xxxx") == "._!xx!x"
    assert told("xxx_xx") == "xx!_xx"


def test_a_monitor_that_fails_again_within_ten_days_must_stay_well_for_five():
    assert told("xxx......", hours=24, failed_day=-6) == "xx!....-."
    assert told("xxx......", hours=24, failed_day=-8) == "xx!.-...."


def test_many_spikes_and_an_unproven_degassing_are_trouble_too():
    def trouble(quality=GOOD, gap=0.2, **changes):
        unit = Unit({"quality": quality, "trouble_score": 6, "trouble_day": -1} | changes)
        judge_instrument(unit.state, unit.seen, unit.finding, gap, 0.2)
        return unit.state.trouble

    assert [trouble(spike_share=share) for share in (0.38, 0.42)] == [GOOD, SUSPECT]
    assert trouble(degassing_unproven=1) == COLLAPSE
    assert trouble(DROPOUT, degassing_unproven=1, spike_share=1) == DROPOUT
    assert [trouble(gap=2), trouble(gap=2, trouble=DROPOUT)] == [SILENCE, DROPOUT]


def test_another_gas_failing_is_news():
    def is_news(lacking):
        failing = {"trouble": DROPOUT, "trouble_score": 6, "troubled_gases": 1, "trouble_day": -1}
        unit = Unit(failing | {"quality": DROPOUT, "lacking": lacking})
        judge_instrument(unit.state, unit.seen, unit.finding, 0.2, 0.2)
        return unit.finding.yes

    assert is_news(3) and not is_news(1)


def compared(unit):
    judge_agreement(unit.state, unit.seen, unit.finding)
    return unit.state.disputed, unit.state.uncompared & gases("ch4"), unit.finding.new_event


AGREED, DISPUTED, WAITING = (0, 0, 0), (gases("ch4"), 0, 1), (0, gases("ch4"), 0)


def test_a_sample_disagrees_beyond_30_percent_and_10_ppm_of_a_reading_within_two_days():
    usual = {"ch4_ppm": 100, "monitor_ch4_logged": 1, "monitor_ch4_ppm": 59}
    sample = trial(compared, **LAB, **usual)
    assert [sample(), sample(monitor_ch4_ppm=61), sample(ch4_recent=61)] == [
        DISPUTED,
        *[AGREED] * 2,
    ]
    assert [sample(ch4_noise=noise) for noise in (3.5, 3.8)] == [DISPUTED, AGREED]
    for interval, days in ((0, 2), (5, 5), (30, 7)):
        for ago, expected in zip(days_ago(days, days + 0.1), (DISPUTED, WAITING), strict=True):
            assert sample(monitor_interval_days=interval, monitor_ch4_minute=ago) == expected
    assert [sample(monitor_ch4_logged=0), sample(trusted=0)] == [WAITING, AGREED]
    assert sample(disputed=gases("ch4")) == (gases("ch4"), 0, 0)


def test_a_monitor_that_was_away_disputes_only_by_reading_more_and_agrees_only_well_inside():
    usual = {"ch4_now": 100, "lab_ch4_logged": 1, "lab_ch4_ppm": 59}
    back = trial(compared, **usual, uncompared=gases("ch4"))
    assert [back(), back(lab_ch4_minute=days_ago(3)[0]), back(ch4_logged=0, trusted=0)] == [
        DISPUTED,
        AGREED,
        AGREED,
    ]
    assert back(lab_ch4_ppm=61) == back(lab_ch4_ppm=300) == WAITING
    assert back(ch4_count=1) == back(trusted=0) == WAITING
    assert back(uncompared=0) == AGREED
    later = trial(compared, **usual, disputed=gases("ch4"))
    assert later(lab_ch4_ppm=81) == AGREED != later(lab_ch4_ppm=79)
    assert later(lab_ch4_ppm=81, ch4_level=110) != AGREED


def with_load(days=30, swing=0.3, scatter=0.0, gap=1, **changes):
    """The heating swings about 1. Each day's gain follows it, with unrelated scatter."""
    unit = Unit({"rising": gases("ch4"), "daily_day": (0, -gap)} | changes)
    turns = 2 * np.pi * np.arange(days + 2) / 10
    heating, before = 1 + swing * np.sin(turns), 1
    for day, now in enumerate(heating):
        unit.set(day=day, opened_day=day)
        if day > 1:
            gain = (heating[day - 1] + before) / 2 + scatter * swing * np.cos(3 * turns[day])
            unit.tracks[CH4].daily[0] = 10 + gain
        follow_load(unit.state, unit.seen, now**0.5)
        unit.set(day=day + 0.5)
        follow_load(unit.state, unit.seen, np.nan)
        before = heating[day - 1]
    return unit.state.load


def test_gassing_follows_the_load_after_ten_days_of_sure_correlation():
    assert with_load(10).is_followed and not with_load(9).is_followed
    assert with_load(swing=0.17).is_followed and not with_load(swing=0.13).is_followed
    # These scatters give correlations of 0.65 and 0.56, and then t of 4.5 and 3.6.
    assert with_load(44, scatter=1.1).is_followed and not with_load(44, scatter=1.4).is_followed
    assert with_load(10, scatter=0.6).is_followed and not with_load(10, scatter=0.75).is_followed
    assert [with_load(gap=gap).days for gap in (0.45, 0.55, 1.45, 1.55)] == [0, 30, 30, 0]
    assert [with_load(60).days, with_load(rising=gases("h2")).days] == [45, 0]
    assert with_load().heating == approx(1, abs=1e-3)
