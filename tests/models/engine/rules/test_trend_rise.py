"""A week allows 5 ppm of CH4, 7 of C2H6 and 4 of C2H4. Scatter is 2.5 times the wander."""

from pytest import approx

from models.engine.conditions import trend_rise
from models.engine.state import MONTH, WEEK
from models.gases import CH4, H2
from tests.models.engine.rules.bench import Unit, gases, trial


def test_the_common_gain_takes_both_carbon_oxides_and_enough_of_each():
    gain = trial(lambda u: trend_rise.common_gain(u.state, WEEK), co_now=240, co2_now=2600)
    assert [gain(), gain(co_base=5.5), gain(co2_base=55)] == approx([1.2, 1.3, 1.2])
    assert gain(co_count=0) == gain(co2_count=0) == gain(co_base=4.5) == gain(co2_base=45) == 1
    assert gain(co_now=100) == 1


def test_gas_is_new_only_above_all_that_explains_it():
    def reference(gas=CH4, window=WEEK, gain=1, **changes):
        return trend_rise._reference(Unit(changes).state, gas, window, gain, 0)

    assert [reference(gain=1.2), reference(gain=2)] == approx([12, 13])
    assert [reference(window=w, ch4_usual=16) for w in (WEEK, MONTH)] == [16, 10]
    assert [reference(all_before_fall=30, all_fell_day=day) for day in (-9, -11)] == [30, 10]
    assert [reference(H2, all_before_fall=30, all_fell_day=day) for day in (-28, -32)] == [30, 20]
    faded = {"co_base": 10, "ch4_highest": 100}
    assert [reference(**faded, co_median=ppm) for ppm in (24, 26)] == [10, 26]
    assert reference(**faded, co_median=26, co_count=0) == 10


def test_a_step_counts_before_the_smoothed_level_shows_it():
    def strength(recent, window=WEEK, **changes):
        track = Unit({"ch4_recent": recent, "ch4_step": 0} | changes).tracks[CH4]
        return trend_rise._strength(track, window, 10)

    assert strength((15, 15, 11), ch4_level=15, ch4_median=15) == approx(0.4)
    assert [strength(17), strength(18), strength(40, MONTH)] == approx([0, 1.6, 0])
    assert [strength((32, 32, 10)), strength((34, 34, 10))] == approx([0, 4.8])
    assert strength((32, 32, 18)) == approx(1.6)


def test_a_modest_rise_must_have_held_beyond_its_scatter():
    def held(settled, window=WEEK, level=40, wander=0):
        unit = Unit({"ch4_settled": settled, "ch4_level": level, "ch4_wander": wander})
        return trend_rise._has_held(unit.state, unit.rules, CH4, window, 10)

    for wander, least in ((0, 12.5), (1.6, 14), (2.4, 17.2), (4, 25)):
        assert held(least + 0.1, wander=wander) and not held(least - 0.1, wander=wander)
    assert held(16, MONTH, level=12) and not held(16, level=12)


def rising(window=WEEK, **changes):
    unit = Unit(changes)
    return trend_rise._rising_gases(unit.state, unit.rules, unit.seen, window, 1)


def test_two_gases_confirm_each_other_and_one_needs_twice_its_limit_or_time():
    both, methane = gases("ch4 c2h6"), gases("ch4")
    assert rising(ch4_now=15.5, c2h6_now=17.5) == (both, 0)
    assert rising(ch4_now=14.5, c2h6_now=17.5) == rising(ch4_now=19.5) == (0, 0)
    assert rising(ch4_now=20.5) == rising(ch4_now=15.5, ch4_settled=13) == (methane, 0)
    assert rising(ch4_now=40, ch4_recent=(40, 40, 14)) == rising(c2h2_now=50) == (0, 0)
    assert rising(ch4_now=29, trusted=0) == rising(ch4_now=29, ch4_count=3) == (0, 0)
    assert rising(ch4_now=29, ch4_count=4) == rising(MONTH, ch4_now=60) == (methane, 0)
    assert rising(ch4_now=31) == (methane, methane)


def test_the_same_gases_need_more_to_begin_again_within_60_days():
    lately = {"rose": gases("ch4 c2h6"), "c2h6_now": 20}
    assert not rising(**lately, rose_day=-55, ch4_now=16)[0]
    assert rising(**lately, rose_day=-55, ch4_now=17)[0]
    assert rising(**lately, rose_day=-65, ch4_now=16)[0]


def test_a_gas_is_calm_under_a_third_of_its_weekly_limit():
    for window, ppm, is_calm in ((WEEK, 11.4, True), (WEEK, 11.6, False), (MONTH, 10, False)):
        unit = Unit({"ch4_now": ppm})
        trend_rise._rising_gases(unit.state, unit.rules, unit.seen, window, 1)
        assert (unit.tracks[CH4].calm_day == 0) == is_calm


def test_methane_and_ethylene_together_need_under_half_of_their_limits():
    def hot(ch4, c2h4, window=WEEK, **changes):
        usual = {"ch4_now": ch4, "c2h4_now": c2h4, "ch4_daily": 11.1, "c2h4_daily": 10.9}
        return rising(window, **usual | changes)[0] == gases("ch4 c2h4")

    assert hot(12.4, 11.9) and not hot(12.1, 11.7)
    assert hot(11.6, 13.9) and not hot(11.4, 13.9)
    for lack in ({"ch4_daily": 10.9}, {"ch4_count": 3}, {"trusted": gases("ch4")}):
        assert not hot(12.4, 11.9, **lack)
    assert not hot(12.4, 11.9, MONTH)
    assert hot(13.1, 13.1, all_noise=1) and not hot(12.9, 12.9, all_noise=1)
    assert hot(14.1, 14.1, all_wander=4) and not hot(13.9, 13.9, all_wander=4)
    assert hot(12.5, 13.9, ch4_noise=4) and not hot(12.3, 13.9, ch4_noise=4)
    assert hot(14.6, 13.7, degassed_day=-36) and not hot(14.4, 13.5, degassed_day=-36)
    assert hot(13.4, 12.9, all_usual=12) and not hot(12.9, 12.5, all_usual=12)
    assert not hot(14.5, 13.5, rose=gases("ch4"), rose_day=-10)


def test_a_gas_that_lay_still_begins_an_event_of_its_own():
    def rule(unit):
        return trend_rise._has_taken_off(unit.state, unit.seen, gases("ch4"))

    took_off = trial(rule, rose_day=-30, all_calm_day=-9, ch4_now=16, h2_now=99)
    assert took_off() and not took_off(all_calm_day=-11)
    assert took_off(rose_day=-12.5) and not took_off(rose_day=-11.5)
    assert took_off(ch4_base=(10, 7.2)) and not took_off(ch4_base=(10, 6.8))
    assert took_off(rising=gases("ch4"), ch4_now=31)
    assert not took_off(rising=gases("ch4"), ch4_now=29)


def test_creeping_outruns_table_4_the_scatter_and_a_tenth_of_the_level():
    def creeps(ppm, gas="ch4", **changes):
        unit = Unit(changes | {f"{gas}_now": ppm, f"{gas}_settled": ppm})
        return trend_rise._creeping_gases(unit.state, unit.rules, 0) == gases(gas)

    assert creeps(15.5) and not creeps(14.5)
    assert creeps(235, "co") and not creeps(225, "co")
    assert creeps(13.7, creeping=gases("ch4")) and not creeps(13.3, creeping=gases("ch4"))
    assert creeps(16.1, ch4_wander=1.2) and not creeps(15.9, ch4_wander=1.2)
    assert creeps(112, ch4_was=100) and not creeps(110, ch4_was=100)
    assert creeps(20, degassed_day=-380) and not creeps(20, degassed_day=-350)
    assert not creeps(20, base_day=(-7, -30, -95)) and not creeps(20, ch4_count=0)


def test_two_creeping_gases_that_have_grown_by_half_are_gassing_if_one_is_high():
    def grown(ch4=52, c2h4=15.5, **changes):
        levels = {"ch4_now": ch4, "ch4_settled": ch4, "c2h4_now": c2h4, "c2h4_settled": c2h4}
        usual = {"creeping": gases("ch4 c2h4 c2h2"), "opened_day": 0, "all_allowed": 1000}
        unit = Unit(usual | levels | changes)
        return trend_rise._grown_gases(unit.state, unit.rules, unit.seen)

    assert grown() == gases("ch4 c2h4")
    assert not (grown(ch4=49) or grown(c2h4=14.5) or grown(creeping=gases("ch4")))


def test_a_rise_goes_on_by_half_a_weekly_limit_and_a_slow_one_is_watched_for_longer():
    def after(ppm, **changes):
        unit = Unit({"ch4_now": ppm, "ch4_peak": 10, "patience_days": 14, "rose_day": -9} | changes)
        risen = trend_rise.has_risen_further(unit.state, unit.rules, unit.seen, CH4)
        return risen, unit.witness.patience_days, unit.evidence[CH4].peak

    assert after(12.6)[0] and not after(12.4)[0]
    assert after(15.1, degassed_day=-5)[0] and not after(14.9, degassed_day=-5)[0]
    assert [after(20, ch4_quiet_days=days)[1] for days in (1, 10, 30)] == [14, 25, 60]
    assert after(10, ch4_peak=20, ch4_quiet_days=30) == (False, 14, 11.25)


def found(**changes):
    unit = Unit(changes)
    return trend_rise.find(unit.state, unit.rules, unit.seen, unit.finding)[0], unit


def test_a_new_monitor_starts_again_while_every_gas_is_still_coming_up():
    def restarts(**changes):
        usual = {"connected_day": -2.8, "co_now": 280, "co2_now": 2800}
        return found(**usual | changes)[1].tracks[CH4].count == 0

    assert restarts()
    assert not (restarts(connected_day=-3.2) or restarts(co_now=250) or restarts(leapt=3))


def test_a_slow_rise_is_sought_once_a_day_and_watched_for_longer():
    slow = {"ch4_now": 21, "ch4_settled": 21, "ch4_base": (20, 10, 10), "opened_day": 0}
    methane, unit = found(**slow)
    assert (methane, unit.witness.patience_days) == (gases("ch4"), 25)
    assert not found(**slow | {"opened_day": -0.5})[0] and not found(**slow, rising=1)[0]


def test_the_pace_of_a_new_event_is_timed_from_its_own_start():
    def pace(minutes_ago, **changes):
        step = {"ch4_now": 30, "ch4_recent": (30, 30, 30, 10), "ch4_recent_minute": -minutes_ago}
        return found(**step | changes)[1].finding.pace

    assert [pace(60), pace(2 * 1440)] == approx([28, 14])
    assert pace(60, rising=gases("ch4")) == approx(4)


def test_a_quarter_of_creeping_is_found_once_a_day():
    crept = {
        "ch4_now": 52,
        "ch4_settled": 52,
        "c2h4_now": 16,
        "c2h4_settled": 16,
        "all_allowed": 99,
    }
    both, unit = found(**crept, opened_day=0)
    assert (both, unit.witness.patience_days) == (gases("ch4 c2h4"), 40)
    assert not found(**crept, opened_day=-0.5)[1].witness.creeping


def test_only_a_new_event_moves_the_start_of_a_rise():
    def starts(**changes):
        _, unit = found(ch4_now=40, all_from_ppm=5, all_onset=5, rose_day=-30, **changes)
        return unit.evidence[CH4].rise.from_ppm, unit.evidence[CH4].onset

    assert starts(rising=gases("ch4")) == (5, 5)
    assert starts(rising=gases("h2")) == (10, 5)
    assert starts(rising=gases("ch4"), ch4_calm_day=-1) == starts() == (10, 10)
    assert found(ch4_now=40, all_from_ppm=5)[1].evidence[H2].rise.from_ppm == 5
    young = [found(ch4_now=40, h2_base=30, h2_count=count)[1] for count in (3, 4)]
    assert [unit.evidence[H2].onset for unit in young] == [20, 30]
