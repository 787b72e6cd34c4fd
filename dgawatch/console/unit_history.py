"""Read one transformer's readings quickly enough for a page.

Each column comes as one string of bytes, on the connection that the page already has. That takes
less than half the time of `read_columns`, which must first connect.
"""

from enum import IntEnum

import numpy as np
import psycopg

from dgawatch.pages.history import History
from models.gases import JUDGED_GASES
from models.readings import Source
from models.verdicts import Quality, Status
from stream.messages import OIL

YEAR_2000_US = 946_684_800_000_000
"""PostgreSQL counts time from then."""


def _code(column: str, codes: type[IntEnum]) -> str:
    cases = " ".join(f"WHEN '{code.name}' THEN {code.value}" for code in codes)
    return f"int4send(CASE {column} {cases} END)"


TYPES = {
    "timestamptz_send(time)": ">i8",
    "int8send(arrival)": ">i8",
    "int4send(coalesce(load_id, 0))": ">i4",
    _code("source", Source): ">i4",
    _code("status", Status): ">i4",
    _code("quality", Quality): ">i4",
    **{f"float8send(coalesce({name}, 'NaN'))": ">f8" for name in (*JUDGED_GASES, *OIL)},
}
READINGS = f"""
    SELECT jsonb_object_agg(arrival, remark) FILTER (WHERE remark IS NOT NULL),
        {", ".join(f"string_agg({column}, '')" for column in TYPES)}
    FROM readings WHERE transformer_id = %s
"""


def read_history(database: psycopg.Connection, unit: int) -> tuple[History, list[int]]:
    """Return its history, and the changes that loaded any of it."""
    [(remarks, *packed)] = database.execute(READINGS, [unit], binary=True)
    columns = list(map(_unpacked, packed, TYPES.values(), strict=True))
    order = np.lexsort(columns[1::-1])
    time_us, arrival, loads, source, status, quality, *values = (each[order] for each in columns)
    remarked = np.flatnonzero(np.isin(arrival, list(map(int, remarks or ())))).tolist()
    history = History(
        time_us=time_us + YEAR_2000_US,
        gases=np.array(values[: len(JUDGED_GASES)]).T,
        source=source.astype(np.uint8),
        status=status.astype(np.uint8),
        quality=quality.astype(np.uint8),
        oil=np.array(values[len(JUDGED_GASES) :]).T,
        remarks={row: remarks[str(arrival[row])] for row in remarked},
    )
    return history, np.unique(loads[loads != 0]).tolist()


def _unpacked(column: bytes | None, kind: str) -> np.ndarray:
    return np.frombuffer(column or b"", kind).astype(kind.removeprefix(">"))
