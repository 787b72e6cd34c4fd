"""Where retention has dropped readings, judging starts from the state that they led to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl
import psycopg
from numpy.typing import NDArray

from models.engine.state import NEVER_US, STATE_DTYPE, STATE_FORMAT, new_states
from models.errors import DgawatchError
from models.readings import Readings, to_time_us
from stream.messages import UnitKey
from stream.settings import Settings
from stream.stores.histories import in_sample_order, read_rows

TOO_OLD = """
SELECT transformer, before FROM changed_readings JOIN starting_states USING (transformer_id)
JOIN transformers ON id = transformer_id WHERE change = %s AND time < before LIMIT 1
"""
# Its old samples may come along, but no others.
MOVE = """
UPDATE starting_states SET transformer_id = %(new)s
WHERE transformer_id = %(old)s AND before = %(before)s
    AND NOT EXISTS (SELECT FROM starting_states WHERE transformer_id = %(new)s)
    AND (SELECT count(*) FROM readings WHERE transformer_id = %(new)s AND time < before)
        = (SELECT count(*) FROM changed_readings
            WHERE change = %(change)s AND added AND time < before)
"""


@dataclass(frozen=True)
class Starts:
    """A row for each transformer. One that has all of its history starts as new."""

    states: NDArray[np.void]
    before_us: NDArray[np.int64]
    rows: NDArray[np.int64]
    """How many the state has taken in."""

    def covers(self, rows: pl.DataFrame) -> NDArray[np.bool_]:
        """Return which of these rows, as `read_rows` gives them, are from before the start."""
        return rows["time"].to_numpy() < self.before_us[rows["unit"].to_numpy()]

    def after(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(~self.covers(rows)) if self.rows.any() else rows


def read_starts(
    connection: psycopg.Connection, keys: list[UnitKey], ids: Mapping[UnitKey, int]
) -> Starts:
    """Call this after reading the rows, so that a quarter dropped in between leaves no gap."""
    count, units = len(keys), {ids[key]: unit for unit, key in enumerate(keys) if key in ids}
    starts = Starts(new_states(count), np.full(count, NEVER_US), np.zeros(count, np.int64))
    query = "SELECT * FROM starting_states WHERE transformer_id = ANY(%s)"
    for number, before, rows, state_format, state in connection.execute(query, [list(units)]):
        if state_format != STATE_FORMAT:
            raise DgawatchError("History has starting states from a newer dgawatch. Upgrade.")
        unit = units[number]
        starts.states[unit] = np.frombuffer(state, STATE_DTYPE)[0]
        starts.before_us[unit], starts.rows[unit] = to_time_us(before), rows
    return starts


def read_since_start(
    settings: Settings,
    connection: psycopg.Connection,
    keys: list[UnitKey],
    ids: Mapping[UnitKey, int],
    more: Sequence[str] = (),
    before_us: int | None = None,
) -> tuple[Starts, pl.DataFrame, Readings]:
    """Return where judging starts, and what `in_sample_order` gives of the rows from there on."""
    rows = read_rows(settings, keys, ids, more, before_us)
    starts = read_starts(connection, keys, ids)
    return starts, *in_sample_order(starts.after(rows), keys)


def require_kept(connection: psycopg.Connection, change: int) -> None:
    """Refuse a change to rows that a starting state has taken in, as it would have no effect."""
    if found := connection.execute(TOO_OLD, [change]).fetchone():
        raise DgawatchError(
            f"Nothing was changed: retention has dropped the readings of {found[0]} before "
            f"{found[1]:%Y-%m-%d}, so that time cannot be judged again. If an alert from then "
            "should not stand, `close` it."
        )


def start_of(connection: psycopg.Connection, unit: int) -> datetime | None:
    query = "SELECT max(before) FROM starting_states WHERE transformer_id = %s"
    [(before,)] = connection.execute(query, [unit])
    return before


def move_start(
    connection: psycopg.Connection, change: int, old: int, new: int, before: datetime
) -> None:
    """Follow a history to its new name."""
    move = {"change": change, "old": old, "new": new, "before": before}
    if not connection.execute(MOVE, move).rowcount:
        raise DgawatchError(
            "Nothing was changed: both names have history from a time that retention has "
            "dropped, which cannot be judged again. Retire one of them instead."
        )
