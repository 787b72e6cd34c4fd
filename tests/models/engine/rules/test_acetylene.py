"""New acetylene, on each side of each figure."""

from math import nan

from pytest import approx

from models.engine.conditions import acetylene
from models.gases import C2H2, H2
from tests.models.engine.rules.bench import LAB, Unit, days_ago, gases


def after(ppm, old=0, **changes):
    unit = Unit({"c2h2_was": old, "old_acetylene": old, "c2h2_now": ppm} | changes)
    unit.evidence[C2H2].log_ppm[0] = ppm
    acetylene.judge_acetylene(unit.state, unit.rules, unit.seen, unit.finding)
    return unit


def is_new(*arguments, **changes):
    return after(*arguments, **changes).witness.arced_day == 0


def step(ppm, old=0):
    return {"c2h2_recent": (ppm, ppm, old, old), "c2h2_level": old}


def test_a_step_takes_more_in_noise_or_on_much_old_gas():
    for old, noise, least in ((0, 0, 3.5), (0, 0.8, 4), (0, 2, 6), (100, 0, 112.5)):
        for ppm in (least - 0.1, least + 0.1):
            assert is_new(ppm, old, **step(ppm, old), c2h2_noise=noise) == (ppm > least)
    assert not is_new(9, trusted=0)


def test_a_gradual_rise_must_show_in_the_level_and_in_three_readings():
    assert is_new(2.1, c2h2_recent=(2.1, 2.1, 1.1))
    assert not is_new(2.1, c2h2_recent=(2.1, 2.1, 0.9)) and not is_new(2.1, c2h2_level=1.9)
    assert not is_new(2.9, c2h2_wander=1.2)
    assert is_new(14, 10) and not is_new(14, 10, co_now=260, co2_now=2600)


def test_under_a_standing_alarm_only_a_step_or_a_rise_after_a_rest_is_a_new_event():
    def is_event(ppm, old=10, **changes):
        return after(ppm, old, **{"arced_day": -30} | changes).finding.new_event

    assert is_event(14, **step(14, 10)) and not is_event(14)
    assert is_event(14, c2h2_calm_day=-20)
    assert is_event(14, c2h2_recent=(14, 14, 11.4)) and not is_event(14, c2h2_recent=(14, 14, 11.6))
    assert not is_event(14.5, c2h2_recent=(14.5, 14.5, 11), c2h2_base=5)
    assert is_event(15.5, c2h2_recent=(15.5, 15.5, 11), c2h2_base=5)
    for usual, is_still in ((12.4, False), (12.6, True)):
        assert is_new(13, 10, arced_day=-30, c2h2_usual=usual) != is_still


def test_the_pace_of_a_step_is_timed_from_the_reading_before_it():
    def pace(days, **changes):
        return after(14, 10, c2h2_recent_minute=days_ago(0, 0, days), **changes).finding.pace

    assert [pace(0.1, **step(14, 10)), pace(2, **step(14, 10)), pace(2)] == approx([14, 7, 2])


def test_acetylene_that_comes_up_with_a_new_monitors_other_gases_is_old():
    warming = {"co_log_ppm": 99, "co2_log_ppm": 999, "connected_day": -2.8}
    assert not is_new(4.9, 2, **warming) and is_new(5.1, 2, **warming)
    assert is_new(4.9, 2, **warming | {"connected_day": -3.2})
    assert is_new(24, 20, **warming | {"co_log_ppm": 159, "co_base": 200})
    assert is_new(36, 20, **warming)


def test_old_acetylene_falls_at_once_during_recorded_work():
    assert after(3, 10, works_end_day=1).witness.old_acetylene == 3
    assert after(3, 10).witness.old_acetylene == 10


def test_a_sample_alarms_at_5_ppm_and_30_percent_or_with_a_second_sign():
    assert is_new(5, **LAB) and not is_new(4.9, **LAB)
    assert is_new(26.5, 20, **LAB) and not is_new(25.5, 20, **LAB)
    assert is_new(2, **LAB, disputed=gases("c2h4")) and not is_new(1.9, **LAB, rising=1)
    assert is_new(2, **LAB, c2h2_log_ppm=1.1) and not is_new(2, **LAB, c2h2_log_ppm=0.9)
    assert [after(ppm, **LAB).witness.unconfirmed for ppm in (0.9, 1.1)] == [0, gases("c2h2")]


def test_a_sample_is_a_new_event_if_it_rose_by_5_ppm_and_by_half():
    def is_event(ppm, old):
        return after(ppm, old, **LAB, rising=1, arced_day=-100).finding.new_event

    assert is_event(31, 20) and is_event(9.1, 4)
    assert not (is_event(29, 20) or is_event(8.9, 4))
    paces = [after(20, **LAB, c2h2_log_minute=days_ago(0, d)).finding.pace for d in (1, 14)]
    assert paces == [10, 5]


def test_old_acetylene_in_samples_grows_slowly_and_falls_with_two_or_a_degassing():
    assert after(11, 10, **LAB).witness.old_acetylene == approx(10 + 200 / 365.25)
    assert after(11, 10, **LAB, c2h2_log_minute=days_ago(0, 400)).witness.old_acetylene == 10.75
    assert [after(2, 10, **LAB, degassed=d).witness.old_acetylene for d in (0, 1)] == [10, 2]


def test_a_first_value_is_old_unless_it_is_35_ppm_or_the_other_witness_had_less():
    def first(ppm, **changes):
        return is_new(ppm, **LAB, old_acetylene=nan, c2h2_logged=1, **changes)

    assert first(35) and not first(34)
    assert first(12.1, monitor_old_acetylene=4) and not first(11.9, monitor_old_acetylene=4)
    assert not first(40, monitor_old_acetylene=40)
    assert not is_new(9, old_acetylene=nan, lab_old_acetylene=0)


def test_a_sample_that_shows_what_the_monitor_has_told_is_no_news():
    told = {"monitor_old_acetylene": 20, "monitor_c2h2_limit": 2, "monitor_c2h2_to_minute": -9}
    assert not is_new(20, **LAB, **told)
    assert is_new(20, **LAB, **told | {"monitor_c2h2_to_minute": days_ago(150)[0]})
    assert is_new(20, **LAB, **told | {"monitor_c2h2_limit": 0})
    assert is_new(20, lab_old_acetylene=20, lab_c2h2_limit=2, lab_c2h2_to_minute=-9)


def test_a_rise_is_told_from_the_other_witness_if_its_own_past_has_no_low_reading():
    def told(own_past, theirs):
        rise = (
            after(20, 4, **LAB, c2h2_log_ppm=own_past, monitor_c2h2_ppm=theirs).evidence[C2H2].rise
        )
        return rise.from_ppm

    assert [told(4.9, 3), told(5.1, 3), told(5.1, 4.5)] == approx([4.9, 3, 5.1])


def test_the_added_gas_counts_from_before_the_arc():
    past = {"h2_base": (30, 20), "h2_log_ppm": (99, 25)}

    def onset(week_ago, **changes):
        return after(10, c2h2_base=week_ago, **past, **changes).evidence[H2].onset

    assert [onset(4.5), onset(5.5), onset(0, **LAB)] == [30, 20, 25]
    assert onset(0, **LAB, c2h2_logged=1) == 0
    assert [onset(0, arced_day=-9, h2_onset=7, c2h2_calm_day=day) for day in (-20, -1)] == [7, 30]


def test_a_dip_ends_within_1_ppm_and_four_months_of_a_level_that_was_held():
    def is_back(ppm=4, old=0, days=120, **changes):
        log = {"c2h2_log_ppm": (ppm, 0, 4, 4), "c2h2_log_minute": days_ago(0, 9, 20, days)}
        unit = Unit({"sparse": 1, "c2h2_now": ppm, "old_acetylene": old} | log | changes)
        return acetylene._is_back_from_dip(unit.state, unit.rules, unit.seen)

    assert is_back(4.9) and is_back(old=2)
    assert not (is_back(5.1) or is_back(old=2.1) or is_back(days=130))
    assert not is_back(1.5, c2h2_log_ppm=(1.5, 0, 1.5, 1.5))
    assert not is_back(days=130, c2h2_highest=4) and is_back(days=130, c2h2_highest=4, sparse=0)
    dip = {"c2h2_log_ppm": (6, 0, 6, 6), "c2h2_log_minute": days_ago(0, 9, 20, 30)}
    assert is_new(6, **dip, **LAB) and not is_new(6, **dip, sparse=1)
