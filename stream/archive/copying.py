"""Send columns to PostgreSQL in COPY's binary format.

ADBC could, but not within the transaction that goes on to use them.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import psycopg
from numpy.typing import NDArray

POSTGRES_EPOCH_US = 946_684_800_000_000  # Its binary times count from 2000.
HEADER, TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
ROWS_PER_WRITE = 4000

type Column = tuple[NDArray[Any], NDArray[np.bool_] | bool]
"""Values of exactly the column's type, and where they are not null."""


def copy_columns(cursor: psycopg.Cursor, table: str, columns: Mapping[str, Column]) -> None:
    columns = {name: column for name, column in columns.items() if np.any(column[1])}
    layout: list[tuple[str, Any]] = [("fields", ">i2")]
    for name, (values, _) in columns.items():
        layout += [(f"{name} length", ">i4"), (name, values.dtype.newbyteorder(">"))]
    wire = np.empty(len(next(iter(columns.values()))[0]), layout)
    wire["fields"] = len(columns)
    is_sent = np.ones((len(wire), wire.itemsize), bool)
    for name, (values, is_known) in columns.items():
        wire[name], wire[f"{name} length"] = values, np.where(is_known, values.itemsize, -1)
        if not np.all(is_known):
            start = wire.dtype.fields[name][1]  # type: ignore[index]
            is_sent[:, start : start + values.itemsize] = np.c_[is_known]
    whole = wire.view(np.uint8).reshape(is_sent.shape)
    with cursor.copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN (FORMAT binary)") as copy:
        copy.write(HEADER)
        for start in range(0, len(wire), ROWS_PER_WRITE):
            part = slice(start, start + ROWS_PER_WRITE)
            copy.write(whole[part][is_sent[part]].data)
        copy.write(TRAILER)
