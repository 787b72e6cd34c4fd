"""Dead gases, collapses and degassing. Substantial is 5 ppm, or 10 of H2, 20 of CO, 100 of CO2."""

from math import inf, nan

from pytest import approx

from models.engine.state import CALIBRATION, DEGASSING, FAULT_GAS_MASK
from models.engine.trust import falls
from models.engine.trust.dead import dead_gases
from models.gases import C2H2, CH4
from tests.models.engine.rules.bench import LAB, LEVELS, Unit, gases, trial


def read(unit, share=1, **ppm):
    unit.seen.ppm[:] = [ppm.get(gas, share * level) for gas, level in LEVELS.items()]
    return unit


def dead(ppm, **changes):
    unit = read(Unit(changes), **ppm)
    return dead_gases(unit.state, unit.seen) | unit.state.dead


def test_a_monitors_gas_is_dead_under_a_fifth_unless_work_explains_it():
    def is_dead(ppm, was=100, **changes):
        return dead({"ch4": ppm}, ch4_was=was, **changes) == gases("ch4")

    assert is_dead(19) and not is_dead(21) and is_dead(0, 5) and not is_dead(0, 4.9)
    assert is_dead(0, ch4_noise=16) and not (is_dead(0, ch4_noise=17) or is_dead(9, ch4_noise=17))
    assert not (is_dead(19, works_end_day=1) or is_dead(19, ch4_count=0))
    for work in ({"works_end_day": 1}, {"degassed_day": -1}):
        assert is_dead(0.9, **work) and not is_dead(0.9, 99, **work)
    assert not is_dead(0.9, 10, ch4_usual=4)
    assert [is_dead(ppm, 3, dead=gases("ch4")) for ppm in (0.9, nan, 1.1)] == [True, True, False]


def test_a_sparse_monitors_gas_is_dead_if_plenty_has_gone_or_three_gases_have():
    def gone(ppm, last, **changes):
        return dead({"ch4": ppm}, sparse=1, ch4_ppm=last, **changes)

    assert gone(0.9, 25) and not (gone(1.1, 25) or gone(0.9, 24) or gone(0, 25, degassed=1))
    assert gone(9, 400) and not gone(11, 400)
    three = {"ch4": 0, "c2h6": 0, "c2h4": 0}
    assert dead(three, sparse=1) == gases("ch4 c2h6 c2h4")
    assert not dead(three | {"ch4": 10}, sparse=1) and not dead(three, sparse=1, ch4_ppm=4)


def test_fault_gases_that_are_all_zero_are_dead_in_oil_that_had_them():
    zeros = dict.fromkeys(("h2", "ch4", "c2h6", "c2h4"), 0)
    little = {"all_ppm": 4, "all_was": 4}
    assert not dead(zeros, **little)
    assert dead(zeros, **little, ch4_before_degassing=5) == FAULT_GAS_MASK
    assert dead(zeros | {"h2": nan, "c2h6": nan}, **little, ch4_ppm=5) == gases("ch4 c2h4 c2h2")
    assert not dead(zeros | {"h2": nan, "c2h6": nan, "c2h4": nan}, **little, ch4_ppm=5)
    assert dead(zeros, **LAB, ch4_ppm=25) == FAULT_GAS_MASK
    assert not dead(zeros | {"h2": 1}, **LAB, ch4_ppm=25)


def fallen(share, ppm=None, moved=0, **changes):
    unit = read(Unit(changes), share, **ppm or {})
    falls.has_collapsed(unit.state, unit.seen, moved)
    return unit.state


def test_a_collapse_is_half_the_gases_under_60_percent_and_lasts_until_70():
    assert fallen(0.58).collapsed and not fallen(0.62).collapsed
    assert fallen(0.68, collapsed=1).collapsed and not fallen(0.72, collapsed=1).collapsed
    two = {"ch4": 5, "c2h6": 5}
    assert fallen(1, two | {"c2h4": 5}).collapsed and not fallen(1, two).collapsed
    assert fallen(1, two, collapsed=1).collapsed
    assert not fallen(1, {"ch4": 5}, collapsed=1).collapsed
    assert fallen(1, two | {"h2": nan}, co_count=0).collapsed


def test_a_collapse_that_looks_like_degassing_and_reads_steadily_is_a_new_baseline():
    def is_baseline(ppm=None, **changes):
        steady = {"collapsed": 1, "steady_count": 3, "steady_day": -2}
        return fallen(0.3, ppm, **steady | changes).degassing_unproven

    assert is_baseline() and is_baseline({"h2": 20}) and is_baseline(moved=1)
    assert not (is_baseline(steady_count=2) or is_baseline(steady_day=-1.9))
    assert not (is_baseline(moved=2) or is_baseline(collapsed=0) or is_baseline({"co2": 0}))
    assert is_baseline({"ch4": 7.8}) and not is_baseline({"ch4": 8.2})
    assert is_baseline({"co": 5.5}) and not is_baseline({"co": 4.5})
    assert is_baseline({"h2": 20, "ch4": nan})
    assert not is_baseline({"h2": 20, "ch4": nan, "c2h6": nan})
    during_work = fallen(0.3, works_end_day=1)
    assert (during_work.degassed_day, during_work.degassing_unproven) == (0, 0)


def test_a_gas_well_above_its_old_level_is_believed_in_a_collapse():
    def risen(ppm, **changes):
        unit = read(Unit(changes), 0.3, **ppm)
        return falls.risen_despite_collapse(unit.state, unit.rules, unit.seen)

    assert risen({"ch4": 20}) == gases("ch4")
    assert not (risen({"ch4": 19}) or risen({"ch4": 20}, ch4_count=0) or risen({"c2h2": 34}))
    assert risen({"c2h2": 35}) == risen({"c2h2": 1, "h2": 29.5}) == gases("c2h2")
    assert not risen({"c2h2": 1, "h2": 28.5})
    assert [bool(risen({"c2h2": 1, "h2": ppm}, h2_noise=2)) for ppm in (33, 35)] == [False, True]
    for count, expected in ((120, [10, 10, 50]), (0, [50, 50, 50])):
        unit = read(Unit({"ch4_recent": 50, "ch4_count": count}), 0.3)
        falls.risen_despite_collapse(unit.state, unit.rules, unit.seen)
        assert unit.tracks[CH4].recent[:3] == expected


def test_a_calibration_explains_half_as_much_again_and_a_degassing_no_rise():
    def after(work, **changes):
        unit = Unit({"recorded_work": 1 << work, "ch4_before_degassing": 40} | changes)
        falls.apply_recorded_work(unit.state, unit.seen)
        return unit.tracks[CH4].ceiling, unit.state.works_end_day, unit.tracks[CH4].before_degassing

    assert [after(CALIBRATION), after(DEGASSING)] == [(22.5, -inf, 40), (17.5, 14, 10)]
    assert after(CALIBRATION, degassing_unproven=1)[0] == 67.5
    assert [after(DEGASSING, ch4_count=count)[0] for count in (2, 3)] == [inf, 17.5]
    assert [after(DEGASSING, degassed_day=day)[2] for day in (-55, -65)] == [40, 10]


def test_degassing_leaves_old_acetylene_twice_the_share_of_the_most_soluble_gases():
    def old(ppm, **changes):
        unit = read(Unit({"old_acetylene": 10, "c2h2_ppm": 5} | changes), **ppm)
        falls.lower_old_acetylene(unit.state, unit.seen)
        return unit.witness.old_acetylene

    assert [old({"c2h6": 2, "co2": 200}), old({}), old({"c2h6": 0, "co2": 0})] == [4, 10, 10]
    assert old({"c2h6": 2, "co2": 200}, c2h6_ppm=4) == 2
    assert [old({}, sparse=1), old({}, sparse=1, c2h2_ppm=20)] == [5, 10]


def reviewed(share=0.3, ppm=None, level=0.3, **changes):
    """Review a reading five days after every gas fell, unrecorded, to 30 %."""
    usual = {"degassing_unproven": 1, "degassed_day": -5, "degassed_share": 0.3}
    for gas, former in LEVELS.items():
        usual |= {f"{gas}_{field}": level * former for field in ("now", "was")}
        usual[f"{gas}_before_degassing"] = former
    unit = read(Unit(usual | changes), share, **ppm or {})
    falls.review_degassing(unit.state, unit.rules, unit.seen)
    if unit.state.degassed_day == -inf:
        return "instrument"
    return "unproven" if unit.state.degassing_unproven else "degassed" * unit.seen.degassed


def test_gas_that_returns_slowly_proves_a_degassing():
    assert [reviewed(level=level) for level in (0.32, 0.33)] == ["unproven", "degassed"]
    assert [reviewed(level=0.33, degassed_day=d) for d in (-0.9, -1.1)] == ["unproven", "degassed"]
    assert [reviewed(share, level=share) for share in (0.68, 0.72)] == ["degassed", ""]
    assert reviewed(level=0.33, all_count=0) == ""


def test_gas_that_leaps_about_or_back_shows_an_instrument():
    outcomes = [reviewed(ppm={"co": ppm}) for ppm in (39, 41, 99, 101)]
    assert outcomes == ["instrument", "unproven", "unproven", "instrument"]

    def is_back(share, ppm=None, **changes):
        recorded = {"degassing_unproven": 0, "works_end_day": -1}
        return reviewed(share, ppm, **recorded | changes) == "instrument"

    assert [is_back(share) for share in (0.68, 0.72, 1.4, 1.45)] == [False, True, True, False]
    assert is_back(1, {"co": 73}) and not is_back(1, {"co": 71})
    assert is_back(1, {"ch4": 3, "c2h6": 3}) and not is_back(1, {"ch4": 3, "c2h6": 3, "c2h4": 3})
    assert is_back(1, degassed_day=-360) and not is_back(1, degassed_day=-370)
    assert not is_back(1, works_end_day=1) and not is_back(0.9, level=0.65)


def test_a_fade_is_co_and_two_thirds_of_the_gases_halving_in_three_months():
    def faded(share, **changes):
        settled = {f"{gas}_settled": share * ppm for gas, ppm in LEVELS.items()}
        return trial(lambda unit: falls._has_faded(unit.state))(**settled | changes)

    two = {"ch4_settled": 10, "c2h6_settled": 10}
    assert faded(0.48) and not faded(0.52) and not faded(0.48, co_settled=200)
    assert faded(0.48, **two) and not faded(0.48, **two, c2h4_settled=10)
    assert faded(0.48, **two, c2h4_settled=10, ch4_noise=2, c2h6_count=0)
    assert faded(0.48, all_count=0, co_count=9, h2_count=9)
    assert not faded(0.48, all_count=0, co_count=9)


def test_old_acetylene_comes_back_with_the_old_levels():
    unit = read(Unit({"c2h2_before_degassing": 8}), ch4=nan)
    falls._restore_old_levels(unit.state, unit.rules, unit.seen)
    assert unit.witness.old_acetylene == approx(8) == unit.tracks[C2H2].level
    assert unit.tracks[CH4].count == 0


def test_gases_that_come_back_count_only_if_two_were_substantial_and_had_fallen():
    recorded = {"degassing_unproven": 0, "works_end_day": -1}
    others = {f"{gas}_before_degassing": 1 for gas in ("c2h6", "c2h4", "co", "co2")}
    assert reviewed(1, **recorded, **others) == "instrument"
    assert reviewed(1, **recorded, **others, h2_before_degassing=9) == ""
    assert reviewed(level=0.33, **recorded) == ""
    assert reviewed(ppm={"co": 101}, works_end_day=1) == "instrument"
