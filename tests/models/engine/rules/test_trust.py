"""Values that are frozen, held, missing, leaping or no measurement at all."""

from math import inf, nan

from pytest import approx

from models.engine.state import ALL_GASES, COLLAPSE, DROPOUT, GOOD, MISSING, SUSPECT, WATER_SLOT
from models.engine.trust import monitor, samples, values
from models.engine.trust.water import screen_water
from models.gases import CH4, CO
from tests.models.engine.rules.bench import LAB, LEVELS, Unit, gases, trial

ONE_GAS = gases("h2")


def test_a_no_data_number_is_real_only_if_the_gas_was_near_it():
    assert values.is_no_data(9999, 7400) and not values.is_no_data(9999, 7600)
    assert values.is_no_data(999.908, nan) and not values.is_no_data(999.912, nan)


def test_a_reading_is_empty_if_it_is_all_one_number():
    def emptiness(*ppm):
        return values.emptiness([*ppm, *[nan] * (7 - len(ppm))])

    assert emptiness() == emptiness(*[5] * 7) == emptiness(*[5] * 6) == MISSING
    assert emptiness(0, 0, 0, 0) == emptiness(*[nan] * 6, 0) == emptiness(*[0] * 7) == DROPOUT
    assert emptiness(0, 0, 0) == emptiness(nan, nan, *[5] * 5) == GOOD


def measured(reported=ALL_GASES, **changes):
    """Compare a reading with the last, which it repeats unless told otherwise."""
    unit = Unit({"changed_day": -0.1, "all_trusted_day": -0.05, "all_changes": 8} | changes)
    unit.measured, unit.moved = monitor._compare_with_last(unit.state, unit.seen, reported)
    return unit


def test_six_identical_readings_over_12_hours_are_frozen():
    def is_frozen(days, repeats=4, **changes):
        return measured(changed_day=-days, repeats=repeats, **changes).measured < 0

    assert is_frozen(0.5) and not is_frozen(0.45) and not is_frozen(9, repeats=3)
    assert is_frozen(2.6, held_days=1) and not is_frozen(2.4, held_days=1)
    assert is_frozen(14, reported=0b111) and not is_frozen(13, reported=0b111)
    assert is_frozen(1, reported=0b1111)


def test_a_held_value_counts_again_only_after_any_cycle():
    def count(**changes):
        return measured(**changes).measured

    assert [count(), count(h2_ppm=21), count(ch4_ppm=11)] == [0, ONE_GAS, ALL_GASES]
    assert [count(h2_ppm=21, all_trusted_day=day) for day in (-1, -1.2)] == [ONE_GAS, ALL_GASES]
    quiet = {"all_trusted_day": -1.2, "all_changes": 7}
    assert [count(**quiet, ch4_level=ppm) for ppm in (7.4, 7.6)] == [ALL_GASES, 0]
    assert count(**quiet, ch4_level=7.4, h2_changes=8) == 0
    assert count(**quiet, ch4_level=7.4, repeats=9, changed_day=-2) == ALL_GASES
    for held, cycle in ((0, 2 / 24), (0.4, 0.6)):
        few = [count(reported=1, held_days=held, all_trusted_day=-f * cycle) for f in (0.9, 1.1)]
        assert few == [0, ONE_GAS]


def test_the_length_of_a_cycle_is_learned_from_repeats():
    def held_days(days, repeats=3):
        return measured(ch4_ppm=11, changed_day=-days, repeats=repeats).state.held_days

    assert [held_days(1), held_days(1.2), held_days(1, repeats=0)] == [1, 0, 0]


def test_a_change_is_weighed_and_proves_at_most_a_day_watched():
    assert [measured(ch4_ppm=ppm).moved for ppm in (14.9, 15.1)] == [0, 1]
    changes = ({}, {"ch4_changed_day": -0.25}, {"ch4_ppm": 0}, {"ch4_reported": 0})
    watched = [measured(**{"ch4_ppm": 11} | more).seen.watched_days[CH4] for more in changes]
    assert watched == [1, 0.25, 0, 0]
    for repeats, longest, expected in ((5, 1, 6), (99, 2, 20), (0, 100, 99)):
        unit = measured(ch4_ppm=11, ch4_repeats=repeats, ch4_longest_run=longest)
        assert unit.tracks[CH4].longest_run == approx(expected)


def test_a_gas_that_is_sent_less_often_is_learned():
    def usually(**changes):
        return measured(**changes).tracks[CH4].usually_skipped

    assert [usually(ch4_skipped=5, ch4_reported_day=day) for day in (-1.9, -2.1)] == [5, 0]
    assert usually(ch4_usually_skipped=5) == 4.75


def lacking(reported=ALL_GASES, **changes):
    unit = Unit({"all_changes": 8, "all_changed_day": -3} | changes)
    monitor._screen_gases(unit.state, unit.seen, reported, 0)
    return unit.witness.lacking


def test_a_gas_is_missing_if_it_is_usually_sent_by_now():
    def missing(skipped=10, day=-1, **changes):
        absence = {"ch4_skipped": skipped, "ch4_usually_skipped": 5, "ch4_reported_day": day}
        return lacking(ALL_GASES & ~gases("ch4"), **absence | changes)

    assert missing(11) and not (missing() or missing(11, ch4_learned=0) or missing(11, -inf))
    assert missing(day=-2.1) and not missing(day=-1.9)


def test_a_gas_is_stuck_after_16_readings_3_days_and_six_times_its_longest_run():
    assert lacking(ch4_repeats=16) == gases("ch4")
    assert not (lacking(ch4_repeats=15) or lacking(ch4_repeats=99, ch4_changed_day=-2.9))
    assert [bool(lacking(ch4_repeats=n, ch4_longest_run=5)) for n in (29, 30)] == [False, True]
    assert not lacking(ch4_repeats=16, ch4_changes=7)
    three = {"ch4_repeats": 8, "c2h6_repeats": 8, "c2h4_repeats": 8}
    assert lacking(**three) == gases("ch4 c2h6 c2h4")
    assert not (lacking(**three, ch4_changed_day=-1.4) or lacking(**three | {"ch4_repeats": 7}))
    assert lacking(**three, h2_repeats=8, h2_changed_day=-1.4) == gases("ch4 c2h6 c2h4")
    low = [(4, 0.38), (4, 0.42), (0, 0.42)]
    stuck = [lacking(ch4_repeats=16, ch4_reported=ppm, ch4_noise=noise) for ppm, noise in low]
    assert stuck == [0, gases("ch4"), 0]


def test_a_leap_takes_two_gases_up_by_half_and_three_steps_and_one_very_large():
    leapt = trial(
        lambda unit: monitor._leapt_gases(unit.state, unit.rules, unit.seen),
        ch4_ppm=110,
        c2h4_ppm=29,
    )
    assert leapt() == gases("ch4 c2h4")
    assert not (leapt(ch4_ppm=109) or leapt(c2h4_ppm=27) or leapt(c2h4_step=0))
    assert leapt(c2h4_level=100, c2h4_ppm=151) and not leapt(c2h4_level=100, c2h4_ppm=149)
    assert leapt(all_before_degassing=20) and not leapt(
        all_before_degassing=20, degassing_unproven=1
    )
    assert not leapt(trusted=gases("ch4"))
    assert leapt(co2_ppm=10_900) and not leapt(co2_ppm=11_100)
    assert not leapt(c2h4_ppm=10, c2h2_ppm=20) and leapt(c2h4_ppm=10, c2h2_ppm=20, h2_ppm=30)


def sampled(changes, **ppm):
    unit = Unit({"sparse": 1, "trusted": 0} | changes)
    reading = [*(LEVELS | ppm).values(), nan, nan]
    unit.quality = samples.screen_sample(unit.state, unit.rules, unit.seen, reading)
    return unit


def test_a_sample_counts_as_watching_only_where_it_is_live():
    def watched(changes, **ppm):
        seen = sampled(changes | {"all_log_minute": -1440}, **ppm).seen
        return [gas for gas, days in zip(LEVELS, seen.watched_days, strict=False) if days]

    assert watched(LAB, ch4=0) == ["h2", "c2h6", "c2h4", "c2h2", "co", "co2"]
    assert watched(LAB, h2=0, ch4=0, c2h6=0, c2h4=0) == ["co", "co2"]
    assert watched({"c2h2_ppm": 1}, ch4=11) == ["ch4"]


def test_carbon_oxides_count_only_when_repeated():
    assert [sampled(LAB | {"co_logged": n}, co=900).seen.least[CO] for n in (0, 1)] == [900, 200]


def test_a_sparse_monitor_that_loses_its_co_has_collapsed():
    assert [sampled({}, co=ppm).seen.trusted for ppm in (4.5, 5.5)] == [0, ALL_GASES]
    assert sampled({"recorded_work": 8}, co=4.5).seen.trusted
    assert sampled({"co_ppm": 19}, co=0).seen.trusted and sampled(LAB, co=0).seen.trusted


def test_water_is_new_if_it_changed_came_with_gases_or_six_hours_later():
    def water(value, **changes):
        usual = {"trusted": 0, "water_ppm": 20, "water_logged": 1, "water_minute": -350}
        unit = Unit(usual | changes)
        screen_water(unit.state, unit.seen, [value, nan, nan])
        seen = unit.seen
        if seen.trusted >> WATER_SLOT:
            return seen.least[WATER_SLOT], seen.watched_days[WATER_SLOT] > 0
        return None

    assert water(20) is water(0) is water(9999) is None
    assert water(20, water_minute=-370) == water(20, trusted=1) == (20, False)
    assert water(30) == water(20, **LAB) == (20, True)
    assert [water(30, water_logged=0), water(30, **LAB)] == [(0, False), (30, True)]


def test_even_the_smallest_no_data_number_is_missing():
    assert sampled(LAB, h2=999.9).witness.lacking == ONE_GAS


def test_a_sample_says_whether_its_gases_are_missing_or_dead():
    assert [sampled(LAB).quality, sampled(LAB, h2=nan).quality] == [GOOD, MISSING]
    assert sampled({"h2_ppm": 90}, h2=0).quality == DROPOUT
    assert sampled({}, **dict.fromkeys(LEVELS, 0)).quality == DROPOUT
    sent, unsent = sampled({"h2_reported_day": -7}, h2=nan), sampled({}, h2=nan)
    assert (sent.quality, unsent.quality) == (MISSING, GOOD)
    assert [track.skipped for track in sent.tracks[:2]] == [1, 0]
    for degassed, expected in ((0, 9), (1, 0)):
        assert sampled({"old_acetylene": 9, "degassed": degassed}).witness.old_acetylene == expected


def test_a_sample_repeats_the_last_only_if_all_that_it_has_is_the_same():
    def repeats(o2=10, n2=100, ch4=10, **changes):
        unit = Unit(LAB | {"last_us": 0, "o2_n2": 0.1} | changes)
        return samples.repeats_last_gases(unit.state, [*(LEVELS | {"ch4": ch4}).values(), o2, n2])

    assert repeats() and repeats(o2=nan) and repeats(n2=0) and repeats(ch4=nan)
    assert not (repeats(o2=11) or repeats(ch4=11) or repeats(ch4_minute=-9))


def screened(changes, **ppm):
    moved = {gas: level + 0.25 for gas, level in LEVELS.items()}
    unit = Unit({"trusted": 0, "opened_day": 0, "trusted_day": 0, "all_logged": 1} | changes)
    reading = [*(moved | ppm).values(), nan, nan]
    unit.quality = monitor.screen_reading(unit.state, unit.rules, unit.seen, reading)
    return unit


def test_a_jump_is_suspect_until_a_new_measurement_confirms_it():
    assert [screened({}).quality, screened({}, ch4=50).quality] == [GOOD, SUSPECT]
    assert screened({"h2_reported_day": -9}, ch4=50, h2=nan).quality == MISSING
    for before in (GOOD, SUSPECT):
        assert screened({"quality": before}, **LEVELS).quality == before
        assert screened({"quality": before}).seen.confirms == (before == SUSPECT)
    spike = screened({"quality": SUSPECT, "ch4_recent": (50, 10)})
    assert (spike.seen.confirms, spike.state.spike_share) == (0, approx(1 / 12))


def test_a_jump_is_not_yet_the_last_trusted_value():
    for recent in ((11, 10), (10, 11)):
        up = screened({"ch4_recent": recent}, ch4=50)
        assert (up.evidence[CH4].ppm, up.witness.unconfirmed) == (11, gases("ch4"))
    assert not screened({}, co2=500, co=200).witness.unconfirmed
    assert not screened({"ch4_step": 2}, ch4=7).witness.unconfirmed


def test_a_trend_is_logged_once_a_day():
    def logged(hours_ago, **changes):
        return screened({"all_log_minute": -60 * hours_ago} | changes).evidence[CH4].logged

    assert [logged(22), logged(23), logged(1, all_logged=0)] == [1, 2, 1]


def test_a_collapse_is_not_watching():
    low = {gas: 0.3 * ppm for gas, ppm in LEVELS.items()}
    unit = screened({}, **low | {"ch4": 50})
    assert (unit.quality, unit.seen.trusted) == (COLLAPSE, gases("ch4"))
    assert [unit.seen.watched_days[CH4], screened({}).seen.watched_days[CH4]] == [0, 1]


def test_zeros_are_dead_even_where_the_trend_is_low():
    zeros = dict.fromkeys(("h2", "ch4", "c2h6", "c2h4", "c2h2"), 0)
    assert screened({"all_was": 4}, **zeros).quality == DROPOUT
    assert screened({"all_was": 4}, **dict.fromkeys(LEVELS, 7)).quality == MISSING
