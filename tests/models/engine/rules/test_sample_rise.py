"""Rises between samples. Table 3 allows 25 ppm of H2, 10 of CH4 and 20 of C2H4."""

from models.engine.conditions import sample_rise
from models.engine.state import DEGASSING
from models.gases import CH4, H2
from models.readings import DAY_US
from tests.models.engine.rules.bench import LAB, Unit, days_ago, gases


def test_the_lower_the_gas_the_more_it_takes_to_be_clear():
    def clear(ppm, strength, twice=False, pace=0, **changes):
        unit = Unit(LAB | {"h2_ppm": ppm} | changes)
        return sample_rise._is_clear(unit.rules, unit.evidence[H2], H2, strength, twice, pace)

    assert clear(105, 1.1) and not clear(100, 1.1) and clear(85, 1.1, twice=True)
    assert clear(85, 2.1) and not clear(85, 1.9)
    assert clear(50, 2.1, pace=1.1) and not clear(50, 2.1, pace=0.9)
    assert clear(50, 2.6) and not clear(50, 2.4) and not clear(38, 9)
    for unsteady in ({"h2_log_ppm": (50, 20, 50)}, {"h2_logged": 2}):
        assert clear(50, 4.1, **unsteady) and not clear(50, 3.9, **unsteady)
    assert clear(50, 2.6, h2_logged=3)


def test_a_low_sample_does_not_lower_the_starting_level():
    def reference(*older, days=400, degassed=None, **changes):
        log = {"ch4_log_ppm": (300, 10, *older), "ch4_logged": 2 + len(older)}
        unit = Unit(LAB | log | {"ch4_log_minute": days_ago(0, 100, days, days + 1)} | changes)
        if degassed is not None:
            unit.state.last_us[DEGASSING] = -degassed * DAY_US
        return sample_rise._reference(unit.state, unit.rules, unit.witness, CH4, 1)

    assert [reference(45, days=days) for days in (1400, 1600)] == [45, 10]
    assert [reference(200, days=days) for days in (700, 800)] == [80, 50]
    assert [reference(200, co_ppm=ppm) for ppm in (390, 410)] == [80, 200]
    assert reference(200, co_ppm=410, co_logged=1) == 80
    assert reference(100, 120, days=1600) == 100
    assert [reference(45, degassed=day) for day in (50, 200, 500)] == [45, 18, 45]
    assert reference(45, degassed=200, days=800) == 10


def test_one_high_sample_between_two_low_ones_has_stopped_at_once():
    def after(ppm, **changes):
        lone = {"ch4_log_ppm": (ppm, 40, 10), "ch4_peak": 40, "ch4_from_ppm": 10, "ch4_limit": 10}
        unit = Unit(LAB | lone | {"ch4_ppm": ppm, "ch4_logged": 3} | changes)
        risen = sample_rise.has_risen_further(unit.state, unit.rules, unit.seen, CH4)
        return "rising" if risen else unit.evidence[CH4].quiet_days

    assert [after(ppm) for ppm in (14.5, 15.5, 45.5, 46.5)] == [120, 0, 0, "rising"]
    for doubt in ({"ch4_peak": 41}, {"ch4_from_ppm": 9}, {"ch4_logged": 2}, {"degassed": 1}):
        assert after(10, **doubt) == 0
    assert after(10, ch4_watched_days=0) == 0


def found(gas, log, days=(0, 100, 200), **changes):
    own = {"now": log[0], "log_ppm": log, "logged": len(log), "log_minute": days_ago(*days)}
    unit = Unit(LAB | {f"{gas}_{name}": value for name, value in own.items()} | changes)
    unit.rising, unit.fast = sample_rise.find(unit.state, unit.rules, unit.seen, unit.finding)
    return unit


def test_a_rise_that_is_not_clear_is_a_jump_or_a_creep():
    def marks(*arguments, **changes):
        unit = found(*arguments, **changes)
        return bool(unit.rising), bool(unit.witness.unconfirmed), bool(unit.witness.creeping)

    assert marks("c2h4", (31, 10)) == (False, True, False)
    assert marks("c2h4", (29, 10)) == marks("c2h4", (31, 10), trusted=0) == (False,) * 3
    assert marks("c2h4", (31, 17, 10)) == marks("co", (900, 200)) == (False, False, True)
    assert marks("c2h4", (31, 16, 10)) == (False,) * 3
    assert [marks("h2", (ppm, 1000))[0] for ppm in (1290, 1310)] == [False, True]
    assert marks("ch4", (60, 10), days=(0, 900))[0]
    assert [marks("ch4", (60, 55, 10), days=(0, 9, d))[0] for d in (740, 750)] == [True, False]


def test_four_weekly_limits_a_week_is_fast_and_a_quick_newcomer_is_a_new_event():
    assert [found("ch4", (ppm, 40), days=(0, 1)).fast for ppm in (59, 61)] == [0, gases("ch4")]
    for days, is_new in ((65, True), (75, False)):
        assert found("ch4", (60, 10), days=(0, days), rising=1).finding.new_event == is_new
    assert not found("ch4", (60, 55, 10), days=(0, 7, 14), rising=1).finding.new_event


def test_what_was_explained_falls_with_two_samples_or_a_degassing():
    for degassed, expected in ((0, 30), (1, 10)):
        unit = found("ch4", (10, 30), ch4_explained=80, degassed=degassed)
        assert unit.evidence[CH4].explained == expected


def test_a_gas_that_is_already_rising_counts_only_above_its_peak():
    going = {"rising": gases("ch4"), "ch4_from_ppm": 5, "ch4_onset": 5}
    assert not found("ch4", (60, 10), **going, ch4_peak=58).rising
    further = found("ch4", (60, 10), **going, ch4_peak=40)
    assert (
        further.rising and further.evidence[CH4].rise.from_ppm == further.evidence[CH4].onset == 5
    )


def test_the_added_gas_counts_from_the_sample_where_the_rise_began():
    assert found("ch4", (60, 55, 10), h2_log_ppm=(40, 30, 25)).evidence[H2].onset == 25
