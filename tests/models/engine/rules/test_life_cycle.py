"""What makes a standing alert worse, and what a `close` covers."""

from math import nan

import pytest

from models.engine import life_cycle
from models.engine.state import (
    ACETYLENE,
    ALARM,
    CLOSED,
    EASED,
    ENDED,
    GASSING,
    LEVEL,
    MONITOR,
    NOTHING,
    WARNING,
    WORSENED,
)
from models.gases import C2H2, C2H4, CH4
from tests.models.engine.rules.bench import SLOTS, Unit, gases


def standing(kind, gas=C2H4, told=60, status=WARNING, **changes):
    unit = Unit(changes)
    alert = unit.state.alerts[kind]
    alert.status = alert.held[0][gas] = status
    alert.gases[0], alert.told_ppm[gas] = 1 << gas, told
    return unit, alert


def weighed(ppm, told, kind=GASSING, gas=C2H4, paces=(0, 0), yes=None, **changes):
    unit, alert = standing(kind, gas, told, **{f"{SLOTS[gas]}_now": ppm} | changes)
    unit.finding.yes, unit.finding.status[:] = yes or 1 << gas, [WARNING] * len(SLOTS)
    alert.told_pace, unit.finding.pace = paces
    life_cycle.weigh(unit.state, unit.rules, kind, 0, unit.seen, unit.finding, 0)
    return alert


def is_worse(*arguments, **options):
    return weighed(*arguments, **options).change == WORSENED


def test_doubling_is_worse_unless_the_gas_is_still_typical():
    assert is_worse(60, 30) and not is_worse(59, 30) and not is_worse(49, 20)
    assert is_worse(49, 20, LEVEL) and is_worse(1.8, 0.9, ACETYLENE, C2H2)
    assert not is_worse(60, 30, MONITOR)


def test_passing_a_level_is_worse_if_the_gas_has_really_moved():
    assert is_worse(101, 98.8) and not is_worse(101, 99.2)
    assert is_worse(800, 700) and not is_worse(799, 700) and not is_worse(101, 90, LEVEL)
    assert is_worse(60, 60, LEVEL, yes=gases("c2h4 ch4"))
    assert not is_worse(60, 60, yes=gases("c2h4 ch4"))


def test_three_times_the_pace_is_worse_once_the_gas_has_grown():
    assert is_worse(70, 60, paces=(2, 6)) and not is_worse(70, 60, paces=(2, 5.9))
    assert not is_worse(68, 60, paces=(2, 9)) and not is_worse(70, 60, paces=(0, 9))
    paces = [(4, 2), (4, 0.5), (4, 0), (4, 5)]
    assert [weighed(60, 60, paces=pair).told_pace for pair in paces] == [2, 1, 4, 4]


def test_a_jump_that_was_told_of_is_no_news_when_it_is_confirmed():
    for unconfirmed, expected in ((gases("ch4"), 80), (0, 10)):
        assert weighed(60, 30, ch4_recent=80, unconfirmed=unconfirmed).told_ppm[CH4] == expected


@pytest.mark.parametrize(
    ("kind", "latched", "answer", "expected"),
    [
        (LEVEL, False, "yes", EASED),
        (GASSING, False, "yes", NOTHING),
        (LEVEL, True, "yes", NOTHING),
        (GASSING, False, "no", ENDED),
        (GASSING, True, "no", NOTHING),
    ],
)
def test_only_a_level_eases_and_nothing_latched_moves(kind, latched, answer, expected):
    unit, alert = standing(kind, status=ALARM)
    alert.latched, unit.finding.status[C2H4] = latched, WARNING
    setattr(unit.finding, answer, gases("c2h4"))
    life_cycle.weigh(unit.state, unit.rules, kind, 0, unit.seen, unit.finding, 0)
    assert alert.change == expected


def test_a_degassing_latches_only_an_alarm_that_already_stood():
    for status, since_us, expected in ((ALARM, -1, 1), (ALARM, 1, 0), (WARNING, -1, 0)):
        unit, alert = standing(GASSING, status=status)
        alert.since_us = since_us
        life_cycle.note_degassing(unit.state, 0)
        assert (alert.latched, unit.state.announced) == (expected, 0)


def test_a_close_covers_15_percent_more_than_its_author_saw():
    def closes(kind, level=100, now_us=0, **changes):
        unit, alert = standing(kind, **changes)
        life_cycle.close(unit.state, unit.rules, 1 << kind, [level] * len(SLOTS), now_us)
        return alert.change == CLOSED

    assert closes(LEVEL, c2h4_ppm=116.8) and not closes(LEVEL, c2h4_ppm=117.2)
    assert closes(GASSING, c2h4_ppm=200) and not closes(GASSING, c2h4_to_ppm=200)
    assert closes(MONITOR, c2h4_to_ppm=200) and closes(LEVEL, nan, c2h4_ppm=200)
    assert not closes(LEVEL, now_us=-1)


def test_a_new_alert_forgets_the_last_one_and_only_acetylene_is_latched():
    for kind in (ACETYLENE, GASSING):
        unit, alert = standing(kind, CH4, status=0)
        unit.finding.yes, unit.finding.status[C2H4] = gases("c2h4"), WARNING
        life_cycle.weigh(unit.state, unit.rules, kind, 0, unit.seen, unit.finding, 5)
        assert (alert.gases[0], alert.since_us) == (gases("c2h4"), 5)
        assert alert.latched == (kind == ACETYLENE)


def test_a_level_notifies_for_another_gas_however_little_it_has_moved():
    unit, alert = standing(LEVEL)
    alert.told_ppm[CH4], unit.finding.yes, unit.finding.status[CH4] = 10, gases("ch4"), WARNING
    life_cycle.weigh(unit.state, unit.rules, LEVEL, 0, unit.seen, unit.finding, 0)
    assert alert.change == WORSENED


def test_a_high_gas_outside_the_alert_does_not_hide_a_level_being_passed():
    unit, alert = standing(GASSING, told=90, c2h4_now=101)
    alert.told_ppm[CH4], unit.finding.yes, unit.finding.status[C2H4] = 60, gases("c2h4"), WARNING
    life_cycle.weigh(unit.state, unit.rules, GASSING, 0, unit.seen, unit.finding, 0)
    assert alert.change == WORSENED


def test_each_gas_is_held_until_a_close_and_worse_news_never_lowers_the_status():
    unit, alert = standing(LEVEL, status=ALARM)
    life_cycle._move(unit.state, LEVEL, life_cycle.WORSE, WARNING, 0)
    assert (alert.status, alert.held[0][C2H4]) == (ALARM, ALARM)
    life_cycle.close(unit.state, unit.rules, 1 << LEVEL, [nan] * len(SLOTS), 0)
    assert not any(alert.held[0])
    assert life_cycle.close(unit.state, unit.rules, 1 << LEVEL, [1] * len(SLOTS), 0) == 1 << LEVEL


def test_nothing_but_worse_news_raises_an_alert():
    unit = Unit({})
    for answer in range(life_cycle.SAME, life_cycle.DEGASSED_IN_ALARM + 1):
        life_cycle._move(unit.state, LEVEL, answer, WARNING, 0)
    assert not unit.state.announced
