"""The one step that turns any source's points into readings. It has no I/O and no clock."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from models.channels import CHANNELS
from models.gases import GASES
from models.readings import EPOCH, MICROSECOND

REPEAT_AFTER_CYCLES = 1.25
OLDEST_SANE = timedelta(days=30)
FURTHEST_AHEAD = timedelta(minutes=1)
RANGES = {channel.name: (channel.lowest, channel.highest) for channel in CHANNELS}


class Point(NamedTuple):
    channel: str
    value: float | None
    """None if the source flags it as bad."""
    time: datetime | None = None
    """The device's own."""
    held: bool = False
    """Sent because we connected, as a retained message is, and not because it was measured."""


class Rules(NamedTuple):
    gases: frozenset[str]
    """Those that the source should send. Empty if only its points can tell."""
    cycle_hours: float
    """The longest that the monitor takes over one measurement."""
    continuous: frozenset[str] = frozenset()
    """Gases updated between cycles, whose change alone is not a new measurement."""
    settle_seconds: float = 0
    """The longest gap between the gases of one measurement."""


class Taken(NamedTuple):
    time: datetime
    values: dict[str, float]


class Gathering(msgspec.Struct, frozen=True):
    """A measurement of which only some gases have come."""

    gases: frozenset[str]
    heard: datetime
    """When the last of them came."""
    stamp: datetime | None
    """The newest of their sane times."""


class Latest(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that must be remembered of a monitor, even across a restart."""

    time: datetime = EPOCH
    """Of the last reading."""
    gases: dict[str, float] = {}
    """Of the last reading that had any."""
    current: dict[str, float | None] = {}
    """Each channel's last value, which stands until another comes."""
    stamps: dict[str, datetime] = {}
    """The device's time on each of those."""
    gathering: Gathering | None = None


Step = tuple[Latest, list[Taken]]


def receive(rules: Rules, latest: Latest, points: Iterable[Point], now: datetime) -> Step:
    """Take points that came together, and return the new memory and any finished readings."""
    points = [_checked(point) for point in points]
    fresh = {p.channel: p for p in points if p.channel in GASES and _is_fresh(latest, p, now)}
    stamps = [p.time for p in fresh.values() if p.time and p.time != latest.stamps.get(p.channel)]
    stamp = max((time for time in stamps if _is_sane(time, now)), default=None)
    latest, taken = settle(rules, latest, now)
    if latest.gathering and _starts_another(rules, latest, fresh.values(), stamp):
        latest, taken = _finish(rules, latest)

    latest = replace(
        latest,
        current=latest.current | {point.channel: point.value for point in points},
        stamps=latest.stamps | {point.channel: point.time for point in points if point.time},
    )
    starts = fresh.keys() - rules.continuous or (fresh and _is_overdue(rules, latest, stamp or now))
    gathering = latest.gathering or (Gathering(frozenset(), now, None) if starts else None)
    if gathering is None or fresh.keys() <= gathering.gases:
        return latest, taken
    stamp = max(filter(None, (stamp, gathering.stamp)), default=None)
    heard = gathering.gases.union(fresh)
    latest = replace(latest, gathering=Gathering(heard, now, stamp))
    expected = rules.gases | (latest.current.keys() & set(GASES))
    # With no list of gases, one alone may be the first of many.
    if heard >= expected and (rules.gases or len(heard) > 1):
        latest, finished = _finish(rules, latest)
        taken += finished
    return latest, taken


def news(latest: Latest, polled: Iterable[Point]) -> list[Point]:
    """Return a poll's points as a source that sends changes would have sent them.

    A poll can fall between two gases of one measurement, so the unchanged ones must not count as
    having come. When nothing is under way they all do, or a steady monitor would look silent.
    """
    polled = [
        _checked(point)._replace(held=bool(point.time) and point.channel not in latest.current)
        for point in polled
    ]
    changed = [
        point
        for point in polled
        if (point.channel, point.value) not in latest.current.items()
        or point.time not in (None, latest.stamps.get(point.channel))
    ]
    is_under_way = latest.gathering or any(point.channel in GASES for point in changed)
    return changed if is_under_way else polled


def settle(rules: Rules, latest: Latest, now: datetime) -> Step:
    """Finish a measurement whose other gases have had time to come. They have not changed."""
    if (
        latest.gathering
        and abs(now - latest.gathering.heard).total_seconds() >= rules.settle_seconds
    ):
        return _finish(rules, latest)
    return latest, []


def resume(latest: Latest, now: datetime) -> Latest:
    """Give an unfinished measurement's other gases time to come after a break."""
    return replace(latest, gathering=latest.gathering and replace(latest.gathering, heard=now))


def lose_track(rules: Rules, latest: Latest) -> Step:
    """Stop taking values as current, since changes may have been missed."""
    latest, taken = _finish(rules, latest) if latest.gathering else (latest, [])
    return replace(latest, current={}), taken


def _checked(point: Point) -> Point:
    lowest, highest = RANGES[point.channel]
    is_possible = point.value is not None and lowest <= point.value <= highest
    return point if is_possible else point._replace(value=None)


def _is_sane(time: datetime, now: datetime) -> bool:
    return now - OLDEST_SANE <= time <= now + FURTHEST_AHEAD


def _is_fresh(latest: Latest, point: Point, now: datetime) -> bool:
    """Tell whether a point shows that the monitor has been at work since we last heard."""
    if point.held:
        return bool(point.time and _is_sane(point.time, now) and point.time > latest.time)
    if point.time is None or point.time != latest.stamps.get(point.channel):
        return True
    return point.value != latest.current.get(point.channel)  # Its clock has stopped.


def _starts_another(
    rules: Rules, latest: Latest, fresh: Iterable[Point], stamp: datetime | None
) -> bool:
    """A backlog comes all at once, so only repeated gases and the device's times can part it."""
    assert latest.gathering
    earlier, heard = latest.gathering.stamp, latest.gathering.gases - rules.continuous
    if stamp and earlier and abs(stamp - earlier).total_seconds() > rules.settle_seconds:
        return True
    return any(p.channel in heard and p.value != latest.current.get(p.channel) for p in fresh)


def _is_overdue(rules: Rules, latest: Latest, time: datetime) -> bool:
    # The absolute value, in case the clock has been set back.
    return abs(time - latest.time) >= timedelta(hours=REPEAT_AFTER_CYCLES * rules.cycle_hours)


def same_measurement(rules: Rules, values: dict[str, float], known: dict[str, float]) -> bool:
    """Tell whether the gases are all from the known measurement. Some may have been lost."""
    cyclic = (gas for gas in values if gas in GASES and gas not in rules.continuous)
    return all(values[gas] == known.get(gas) for gas in cyclic)


def _finish(rules: Rules, latest: Latest) -> Step:
    """Make the current values a reading, unless they are the last measurement again.

    A monitor holds a measurement for a whole cycle, and taking it twice would let a spike confirm
    itself. Past the longest cycle, though, unchanged values are a reading: otherwise a steady
    monitor would look silent and a frozen one would never be called frozen. So are no values,
    which is how a monitor that stays unreliable comes to raise an alert.
    """
    assert latest.gathering
    time, latest = latest.gathering.stamp or latest.gathering.heard, replace(latest, gathering=None)
    values = {channel: value for channel, value in latest.current.items() if value is not None}
    if same_measurement(rules, values, latest.gases) and not _is_overdue(rules, latest, time):
        return latest, []
    # Workers keep only the first of two readings of one time.
    if abs(time - latest.time) < timedelta(milliseconds=1):
        time = latest.time + MICROSECOND
    gases = {gas: ppm for gas, ppm in values.items() if gas in GASES}
    return replace(latest, time=time, gases=gases or latest.gases), [Taken(time, values)]
