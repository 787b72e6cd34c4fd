"""Correct a reading's values, or take readings out of the judgement."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from psycopg.rows import dict_row

from dgawatch.actions.site import Site, require_author
from dgawatch.actions.time_option import Span
from models.channels import CHANNELS
from models.errors import DgawatchError
from stream.messages import LIVE, MEASURED
from stream.retraining.cases import follow_change
from stream.settings import Settings
from stream.site_clock import site_clock
from stream.stores.changes import Change, add_change, ask_to_judge
from stream.stores.edits import mark_wrong, put_in, take_out
from stream.stores.histories import unit_ids
from stream.stores.starting_states import require_kept

WITHIN = "transformer_id = %s AND source = %s AND {} BETWEEN %s AND %s"
NOON_IF_DATED = "time + CASE WHEN time::time = '00:00' THEN interval '12 hours' ELSE '0' END"
MOST_LISTED = 10


def correct(
    settings: Settings,
    name: str,
    when: Span,
    values: Mapping[str, float | None],
    by: str,
    reason: str,
    source: str | None = None,
    sample: int | None = None,
) -> Change:
    """Change one reading. `sample` counts from 1 among those at `when`, in order of arrival."""
    require_author(by, reason)
    _check_values(values)
    with Site(settings) as site, site.changing() as database:
        name, unit, source = _find(site, name, source)
        if source not in ("monitor", "lab"):
            raise DgawatchError(f"A {source} measures nothing. Retract it, and record another.")
        place = [unit, source, *when.bounds(source == "monitor")]
        within = _within(source, when, when)
        query = f"SELECT * FROM readings WHERE {within} ORDER BY time, arrival"
        found = database.cursor(row_factory=dict_row).execute(query, place).fetchall()
        if not found:
            raise _nothing_there(site, name, place)
        if not 1 <= (sample or (1 if len(found) == 1 else 0)) <= len(found):
            listed = [
                f"\n  {n}: {_described(site, row)}" for n, row in enumerate(found[:MOST_LISTED], 1)
            ]
            raise DgawatchError(
                f"{name} has {len(found)} {source} reading(s) then. Choose with --sample N, "
                f"or give the exact time.{''.join(listed)}"
            )
        old = found[(sample or 1) - 1]
        if not (changed := {c: value for c, value in values.items() if old[c] != value}):
            raise DgawatchError(f"That reading already has those values: {_described(site, old)}.")

        moves = ", ".join(f"{c} from {_text(old[c])} to {_text(v)}" for c, v in changed.items())
        summary = f"correction of {name}'s {source} reading of {_when(site, old['time'])}: {moves}"
        change = add_change(database, "correct", summary, by, reason)
        take_out(database, change.id, f"{within} AND arrival = %s", [*place, old["arrival"]])
        put_in(database, change.id, change.id, {**changed, "quality": "late"})
        require_kept(database, change.id)
        mark_wrong(database, change.id)
        follow_change(database, change.id)
        ask_to_judge(database, [unit], change.id)
    return change


def retract(
    settings: Settings,
    name: str,
    start: Span,
    end: Span,
    by: str,
    reason: str,
    source: str | None = None,
    sample: int | None = None,
) -> Change:
    """Take out one source's rows from `start` through `end`, or only the `sample`th of them."""
    require_author(by, reason)
    with Site(settings) as site, site.changing() as database:
        name, unit, source = _find(site, name, source)
        timed = source == "monitor"
        place = [unit, source, start.bounds(timed)[0], end.bounds(timed)[1]]
        within = _within(source, start, end)
        query = f"SELECT time, arrival FROM readings WHERE {within} ORDER BY time, arrival"
        found = database.execute(query, place).fetchall()
        if not (found := found[sample - 1 : sample] if sample else found):
            raise _nothing_there(site, name, place)
        period = " to ".join(dict.fromkeys(_when(site, found[end][0]) for end in (0, -1)))
        summary = f"retraction of {len(found):,} of {name}'s {source} rows, {period}"
        change = add_change(database, "retract", summary, by, reason)
        if sample:
            take_out(database, change.id, f"{within} AND arrival = %s", [*place, found[0][1]])
        else:
            take_out(database, change.id, within, place)
        require_kept(database, change.id)
        mark_wrong(database, change.id)
        follow_change(database, change.id)
        ask_to_judge(database, [unit], change.id)
    return change


def _within(source: str, start: Span, end: Span) -> str:
    """A date that was stored as midnight UTC is, further west, in the day before."""
    are_days = start.start != start.end and end.start != end.end
    is_west = (start.start.utcoffset() or timedelta()) < timedelta()
    return WITHIN.format(NOON_IF_DATED if source == "lab" and are_days and is_west else "time")


def _check_values(values: Mapping[str, float | None]) -> None:
    channels = {channel.name: channel for channel in CHANNELS}
    for name, value in values.items():
        if not (channel := channels.get(name)):
            raise DgawatchError(f"Cannot set {name!r}. Use {', '.join(channels)}.")
        if value is not None and not channel.lowest <= value <= channel.highest:
            raise DgawatchError(
                f"{name} is {value:g}, but must be from {channel.lowest:,.0f} to "
                f"{channel.highest:,.0f} {channel.unit}."
            )


def _find(site: Site, name: str, source: str | None) -> tuple[str, int, str]:
    """With no source given, take the monitor, or the laboratory where there is none."""
    name = site.stored_name(name)
    unit = unit_ids(site.database, [(LIVE, name)]).get((LIVE, name), 0)
    if source is None:
        monitored = "SELECT FROM readings WHERE transformer_id = %s AND source = 'monitor' LIMIT 1"
        source = "monitor" if site.database.execute(monitored, [unit]).rowcount else "lab"
    return name, unit, source


def _nothing_there(site: Site, name: str, place: list) -> DgawatchError:
    unit, source, start, end = place
    nearest = site.database.execute(
        "SELECT source, time FROM readings WHERE transformer_id = %s "
        "ORDER BY abs(extract(epoch FROM time - %s)) LIMIT 3",
        [unit, start],
    )
    period = " to ".join(dict.fromkeys(_when(site, time) for time in (start, end)))
    return DgawatchError(
        f"{name} has no such {source} row at {period}. The nearest are "
        f"{', '.join(f'{kind} {_when(site, time)}' for kind, time in nearest)}. "
        "Check the time and --source."
    )


def _described(site: Site, row: Mapping) -> str:
    values = ", ".join(f"{name} {_text(row[name])}" for name in MEASURED if row[name] is not None)
    return f"{_when(site, row['time'])} {values}"


def _text(value: float | None) -> str:
    return "not measured" if value is None else f"{value:.10g}"


def _when(site: Site, time: datetime) -> str:
    return site_clock(site.settings.timezone).keeping_date(time).isoformat().replace("+00:00", "Z")
