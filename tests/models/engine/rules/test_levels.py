"""Levels, and what a person's `close` accepts."""

from math import inf, isnan, nan

from pytest import approx

from models.engine.conditions import baseline, gassing, level
from models.engine.state import (
    ACETYLENE,
    ALARM,
    CALIBRATION,
    FROM_LAB,
    GASSING,
    LEVEL,
    MOISTURE,
    MONITOR,
    NORMAL,
    WARNING,
    WATER_SLOT,
)
from models.gases import C2H2, C2H4, CH4
from models.readings import DAY_US
from tests.models.engine.rules.bench import LAB, Unit, gases


def after(compartment="main", **changes):
    unit = Unit(changes, compartment=compartment)
    level.judge_levels(unit.state, unit.rules, unit.seen, unit.finding)
    return unit


def status(**changes):
    return after(**changes).evidence[C2H4].high_status


def test_half_the_pre_failure_level_alarms_until_a_monitor_has_shown_it_steady():
    assert [status(c2h4_now=450, connected_day=day) for day in (-13, -15)] == [ALARM, NORMAL]
    high = {"c2h4_now": 450, "c2h4_high_status": ALARM, "c2h4_high_limit": 400, "c2h4_low_days": 1}
    assert [status(**high, c2h4_logged=count) for count in (4, 5)] == [ALARM, NORMAL]
    assert status(**high, rising=1) == ALARM
    assert status(**high | {"c2h4_high_limit": 800}, rising=1) == NORMAL
    assert status(c2h4_now=900, trusted=0) == NORMAL


def test_an_accepted_level_covers_30_percent_more_and_no_new_limit():
    def given(ppm, accepted):
        return status(**LAB, c2h4_now=ppm, c2h4_accepted=accepted)

    assert [given(263, 200), given(265, 200)] == [NORMAL, WARNING]
    assert [given(410, 365), given(410, 355)] == [NORMAL, ALARM]


def test_a_steep_fall_from_two_high_samples_needs_a_second():
    def fell(ppm=82, compartment="main", **changes):
        log = {"c2h4_now": ppm, "c2h4_log_ppm": (ppm, 140, 95), "c2h4_logged": 3}
        unit = Unit(LAB | log | changes, compartment=compartment)
        return level._has_fallen(unit.rules, unit.seen, unit.evidence[C2H4], C2H4, 100)

    assert fell(85) and not (fell() or fell(91) or fell(85, c2h4_watched_days=0))
    assert fell(c2h4_logged=2) and fell(c2h4_log_ppm=(82, 140, 85))
    assert fell(degassed=1) and fell(compartment="tap_changer") and fell(c2h4_low_days=0.5)
    assert not fell(c2h4_low_days=0.4)


def test_a_monitors_fall_takes_a_day_and_two_readings_or_a_week_for_water():
    for gas, expected in ((C2H4, 0.5), (WATER_SLOT, 1 / 14)):
        unit = Unit({"water_watched_days": 1})
        assert not level._has_fallen(unit.rules, unit.seen, unit.evidence[gas], gas, 100)
        assert unit.evidence[gas].low_days == approx(expected)


def test_only_a_monitor_must_fall_well_below_typical():
    over = {"over_typical": gases("c2h4"), "c2h4_now": 47}
    assert after(**over).witness.over_typical and not after(**over, **LAB).witness.over_typical
    assert not after(**over | {"c2h4_now": 44}).witness.over_typical


def test_water_over_30_percent_of_saturation_is_a_caution():
    # Mineral oil holds 55.5 mg/kg at 20 °C.
    for water in (16, 17.5):
        unit = Unit(LAB | {"water_now": water, "water_celsius": 20})
        level.judge_moisture(unit.state, unit.rules, unit.seen, unit.finding)
        assert bool(unit.witness.over_typical) == (water > 16.65)


def test_a_tap_changer_learns_its_usual_ratio_slowly_and_from_healthy_gas():
    def usual(c2h4, c2h2, **changes):
        return after("tap_changer", c2h4_now=c2h4, c2h2_now=c2h2, **changes).witness.usual_ratio

    assert [usual(33, 110), usual(27, 90), usual(40, 110)] == approx([0.3, 0, 0])
    learned = [usual(33, 110, usual_ratio=0.1, c2h4_watched_days=d) for d in (73, 2000)]
    assert learned == approx([0.12, 0.2])
    assert usual(33, 110, trusted=gases("c2h4")) == 0


def test_a_tap_changers_ratio_is_a_new_event_when_it_doubles():
    def is_event(c2h2):
        known = {"c2h4_high_status": WARNING, "high_ratio": 1, "c2h4_now": 600, "c2h2_now": c2h2}
        return after("tap_changer", **known).finding.new_event

    assert is_event(290) and not is_event(310)
    assert after("tap_changer", c2h4_now=600, high_ratio=999).witness.high_ratio == 600


def closed(*kinds, levels=nan, calibrated=None, **changes):
    unit = Unit(changes)
    if calibrated is not None:
        unit.state.last_us[CALIBRATION] = calibrated * DAY_US
    baseline.accept(unit.state, sum(1 << kind for kind in kinds), [levels] * 8)
    return unit


def test_a_close_accepts_only_its_own_kinds_and_no_more_than_was_seen():
    for kind, expected in ((LEVEL, [10, 0]), (MOISTURE, [0, 45]), (GASSING, [0, 0])):
        accepted = closed(kind, water_now=45).state.accepted
        assert [accepted[CH4], accepted[WATER_SLOT]] == expected
    assert [closed(LEVEL, levels=ppm).state.accepted[CH4] for ppm in (8, 12)] == [8, 10]
    assert [closed(kind, rising=1).witness.rising for kind in (LEVEL, GASSING)] == [1, 0]
    both = closed(GASSING, lab_ch4_ppm=30).state.witnesses
    assert [witness.gases[CH4].explained for witness in both] == [10, 30]


def test_a_close_takes_acetylene_as_old_only_where_it_was_new():
    def old(kind, **changes):
        return closed(kind, c2h2_now=8, c2h2_level=9, **changes).witness.old_acetylene

    assert [old(ACETYLENE, arced_day=-1), old(ACETYLENE, arced_day=-1, **LAB)] == [9, 8]
    assert old(ACETYLENE) == old(LEVEL, arced_day=-1) == 0


def test_a_gas_is_no_longer_expected_after_a_calibration_and_a_close():
    def is_forgotten(kind=MONITOR, calibrated=-2, skipped=5):
        unit = closed(kind, calibrated=calibrated, c2h2_skipped=skipped, c2h2_reported_day=-3)
        return unit.tracks[C2H2].reported_day == -inf and isnan(unit.state.gases[C2H2])

    assert is_forgotten()
    assert not (is_forgotten(LEVEL) or is_forgotten(calibrated=-4) or is_forgotten(skipped=0))


def test_an_accepted_level_follows_a_live_gas_down():
    def accepted(ppm, **changes):
        unit = Unit({"ch4_accepted": 100, "ch4_now": ppm} | changes)
        baseline.lower_accepted(unit.state, unit.seen)
        return unit.state.accepted[CH4]

    assert [accepted(55), accepted(65)] == [55, 100]
    assert accepted(80, degassed=1) == accepted(80, works_end_day=1) == 80
    assert accepted(55, trusted=0) == accepted(55, ch4_watched_days=0) == 100


def test_a_rise_is_an_alarm_if_it_is_high_or_fast_above_table_2():
    def given(**changes):
        unit = Unit(changes)
        gassing.judge_gassing(unit.state, unit.rules, unit.seen, unit.finding)
        return max(unit.finding.status)

    assert [given(ch4_now=ppm) for ppm in (49, 51)] == [WARNING, ALARM]
    assert [given(ch4_was=ppm - 15, ch4_now=ppm) for ppm in (199, 200)] == [WARNING, ALARM]
    assert given(co_now=5000) == WARNING
    assert given(ch4_now=49, leapt=gases("ch4")) == ALARM


def test_gassing_that_has_stopped_is_explained_by_each_witnesss_own_values():
    def explained(source, **changes):
        unit = Unit({"source": source, "ch4_level": 12} | changes)
        gassing.explain_gassing(unit.state, source)
        return unit.evidence[CH4].explained

    assert [explained(0), explained(0, ch4_count=0), explained(FROM_LAB)] == [12, 10, 10]
    assert explained(FROM_LAB, ch4_logged=0) == 0


def test_a_level_is_over_only_below_the_limit_that_it_passed():
    def sampled(ppm, given, limit, **changes):
        high = {"c2h4_high_status": given, "c2h4_high_limit": limit, "c2h4_now": ppm}
        return after(**LAB, **high, **changes).evidence[C2H4]

    assert sampled(100, WARNING, 60).high_status == WARNING
    assert sampled(120, WARNING, 60).high_limit == 60
    assert sampled(110, WARNING, 200).high_status == NORMAL
    assert sampled(300, ALARM, 5000, compartment="tap_changer", c2h2_now=100).high_status == WARNING
    assert sampled(170, WARNING, 50, compartment="tap_changer", c2h2_now=400).high_status == NORMAL
    assert (
        sampled(190, WARNING, 900, compartment="tap_changer", c2h2_now=400).high_status == WARNING
    )
    assert (
        status(c2h4_now=500, c2h4_high_status=ALARM, c2h4_high_limit=800, c2h4_low_days=1) == NORMAL
    )


def test_half_the_pre_failure_level_is_no_alarm_for_acetylene_or_a_known_monitor():
    assert after(**LAB, c2h2_now=300).evidence[C2H2].high_status == WARNING
    assert status(c2h4_now=450, rising=1) == NORMAL
    assert not after(c2h4_now=47, c2h4_high_status=WARNING).witness.over_typical


def test_gassing_has_stopped_only_when_each_of_its_own_gases_is_seen_to_have():
    def after_quiet(days=14, **changes):
        quiet = {
            "rising": gases("ch4"),
            "patience_days": 14,
            "ch4_quiet_days": days,
            "ch4_peak": 10,
        }
        unit = Unit(quiet | {"rose_day": -30} | changes)
        gassing.judge_gassing(unit.state, unit.rules, unit.seen, unit.finding)
        return unit

    assert after_quiet().finding.no == gases("ch4")
    assert not (after_quiet(12).finding.no or after_quiet(trusted=0).finding.no)
    taken_off = after_quiet(ch4_now=40, ch4_calm_day=-1, ch4_peak=99)
    assert (taken_off.witness.rose_day, taken_off.evidence[CH4].peak) == (0, 40)
    going_on = after_quiet(ch4_now=20, ch4_peak=19, patience_days=40)
    assert (going_on.witness.rose_day, going_on.evidence[CH4].quiet_days) == (-30, 15)
