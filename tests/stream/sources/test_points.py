"""However a source sends a monitor's measurements, each becomes one reading."""

import itertools
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream.sources.points import Latest, Point, Rules, lose_track, news, receive, resume, settle

START = datetime(2026, 3, 1, tzinfo=UTC)
GASES = ("h2", "ch4", "c2h2")
RULES = Rules(frozenset(GASES), cycle_hours=4, settle_seconds=60)


def at(seconds):
    return START + timedelta(seconds=seconds)


def readings(*events, rules=RULES, latest=None):
    """Feed (arrival in seconds, points) through the step, restarting from disk after each."""
    latest, taken = latest or Latest(), []
    for seconds, points in [*events, (events[-1][0] + 100, [])]:
        latest, new = receive(rules, latest, points, at(seconds))
        latest = msgspec.json.decode(msgspec.json.encode(latest), type=Latest)
        taken += new
    return [((time - START).total_seconds(), values) for time, values in taken]


def whole(*values, **options):
    return [Point(gas, ppm, **options) for gas, ppm in zip(GASES, values, strict=True)]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    measured=st.lists(st.tuples(*[st.integers(0, 2)] * 3), min_size=1, max_size=6),
    on_change=st.booleans(),
    stamped=st.booleans(),
    backlog=st.booleans(),
    chance=st.randoms(use_true_random=False),
)
def test_each_measurement_is_one_reading_whatever_the_delivery(
    measured, on_change, stamped, backlog, chance
):
    measured = [dict(zip(GASES, values, strict=True)) for values, _ in itertools.groupby(measured)]
    backlog &= stamped or not on_change  # Nothing could part unstamped changes that come at once.
    events, before = [], {}
    for hour, values in enumerate(measured):
        sent = [gas for gas in GASES if not on_change or values[gas] != before.get(gas)]
        chance.shuffle(sent)
        second, before = hour * 3600, values
        for gas in sent:
            second += chance.randrange(50)
            point = Point(gas, values[gas], at(second) if stamped else None)
            # A broker sends again what it does not know that we have.
            events += [(second, [point])] * (1 + (stamped and chance.random() < 0.3))
        if not backlog:  # A gateway repeats what it holds, and so does a broker on reconnecting.
            again = whole(*values.values(), time=at(second + 600) if stamped else None)
            retained = whole(*values.values(), held=True)
            events += chance.sample(
                [(second + 600, again), (second + 600, retained)], chance.randrange(3)
            )
    if backlog:
        events = [(86_400 + n / 100, points) for n, (_, points) in enumerate(events)]

    taken = readings(*events)

    assert [values for _, values in taken] == measured
    times = [time for time, _ in taken]
    assert times == sorted(set(times))
    if stamped or not backlog:
        assert [time // 3600 for time in times] == list(range(len(measured)))


def test_a_whole_measurement_waits_for_nothing_and_part_of_one_for_the_rest():
    latest, taken = receive(RULES, Latest(), whole(1, 2, 3), START)
    assert len(taken) == 1
    latest, taken = receive(RULES, latest, [Point("h2", 9)], at(3600))
    assert taken == settle(RULES, latest, at(3659))[1] == []
    assert settle(RULES, resume(latest, at(3650)), at(3660))[1] == []
    assert settle(RULES, latest, at(3660))[1] == [(at(3600), {"h2": 9, "ch4": 2, "c2h2": 3})]


@pytest.mark.parametrize("values", [(1, 2, 3), (None, None, None)], ids=["unchanged", "unreliable"])
@pytest.mark.parametrize(("hours", "count"), [(4, 1), (5, 2), (-24, 2)])
def test_no_change_is_a_reading_only_once_the_longest_cycle_is_over(values, hours, count):
    assert len(readings((0, whole(1, 2, 3)), (hours * 3600, whole(*values)))) == count


def test_a_dead_monitor_behind_a_live_gateway_is_silent():
    held = whole(1, 2, 3, time=START)
    later = [(86_400, held), (90_000, whole(1, 2, 3, held=True)), (99_000, [Point("water", 5)])]
    assert len(readings((0, held), *later)) == 1


def test_a_retained_value_is_current_but_is_a_reading_only_by_its_own_time():
    retained = (0, whole(1, 2, 3, held=True))
    assert readings(retained) == readings((0, whole(1, 2, 3, held=True, time=at(-9e6)))) == []
    assert readings(retained, (9, [Point("h2", 5)])) == [(9, {"h2": 5, "ch4": 2, "c2h2": 3})]
    assert [time for time, _ in readings((0, whole(1, 2, 3, held=True, time=at(-500))))] == [-500]


@pytest.mark.parametrize("bad", [None, -1, float("nan"), 2e6])
def test_a_bad_value_is_missing_and_not_the_value_before(bad):
    taken = readings((0, whole(1, 2, 3)), (999, [*whole(5, 2, bad), Point("water", bad)]))
    assert taken[1][1] == {"h2": 5, "ch4": 2}


@pytest.mark.parametrize(("stamp", "used"), [(-3600, -3600), (30, 30), (3600, 0), (-9e8, 0)])
def test_the_devices_time_is_used_when_it_is_sane(stamp, used):
    assert readings((0, whole(1, 2, 3, time=at(stamp))))[0][0] == used


def test_a_stopped_clock_loses_no_reading():
    taken = readings((0, whole(1, 2, 3, time=START)), (3600, whole(9, 2, 3, time=START)))
    assert [(time, values["h2"]) for time, values in taken] == [(0, 1), (3600, 9)]


def test_values_are_not_current_once_changes_may_have_been_missed():
    latest, _ = lose_track(RULES, receive(RULES, Latest(), whole(1, 2, 0), START)[0])
    assert readings((999, [Point("h2", 500)]), latest=latest) == [(999, {"h2": 500})]


def test_a_continuous_gas_is_read_with_the_others_or_when_they_are_overdue():
    rules = RULES._replace(continuous=frozenset(["h2"]))
    ticks = [(600 * n, [Point("h2", n)]) for n in range(2, 32)]
    taken = readings((0, whole(1, 2, 3)), *ticks, rules=rules)
    assert [(time, values["h2"]) for time, values in taken] == [(0, 1), (18_000, 30)]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    measured=st.lists(st.tuples(*[st.integers(0, 2)] * 3), min_size=1, max_size=5),
    stamped=st.booleans(),
    chance=st.randoms(use_true_random=False),
)
def test_polls_that_fall_within_a_measurement_do_not_split_it(measured, stamped, chance):
    measured = [values for values, _ in itertools.groupby(measured)]
    held = {p.channel: p for p in whole(*measured[0], time=at(0) if stamped else None)}
    changes = {
        600 * cycle + 20 * chance.randrange(3) + position: point
        for cycle, values in enumerate(measured[1:], 1)
        for position, point in enumerate(whole(*values))
    }
    latest, taken = Latest(), []
    for second in range(600 * len(measured)):
        if (point := changes.get(second)) and point.value != held[point.channel].value:
            held[point.channel] = point._replace(time=at(second) if stamped else None)
        if second % 10 == 0:
            latest, new = receive(RULES, latest, news(latest, held.values()), at(second))
            taken += new
    assert [tuple(values[gas] for gas in GASES) for _, values in taken] == measured


def test_a_steady_polled_monitor_is_not_silent_though_its_oil_keeps_changing():
    latest, taken = Latest(), []
    for hour in range(11):
        polled = [*whole(1, 2, 3), Point("water", hour)]
        latest, new = receive(RULES, latest, news(latest, polled), at(3600 * hour))
        taken += new
    assert [time for time, _ in taken] == [at(0), at(5 * 3600), at(10 * 3600)]
