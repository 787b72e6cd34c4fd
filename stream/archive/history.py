"""Write results to PostgreSQL. Writing the same result twice changes nothing."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import numpy as np
import psycopg
from numpy.typing import NDArray

from models.gases import FAULTS, GASES, JUDGED_GASES, RATIOS
from models.readings import Source, to_datetime
from models.verdicts import Quality, Status
from stream.kafka.decoding import reject_reading
from stream.messages import (
    MEASURED,
    OIL,
    AlertMessage,
    AssessmentMessage,
    Reading,
    RejectMessage,
    UnitKey,
)
from stream.stores.changes import ask_to_judge, gases_of

NUMBERS = {
    "gases": GASES,
    "oil": OIL,
    "ratios": RATIOS,
    "weekly_rates": [f"{gas}_rate" for gas in JUDGED_GASES],
    "probabilities": [f"p_{fault.lower()}" for fault in FAULTS],
}
NAMES = {
    "source": [member.name for member in Source],
    "status": [member.name for member in Status],
    "quality": [member.name for member in Quality],
    "fault": list(FAULTS),
}
MEASURES = [column for columns in NUMBERS.values() for column in columns]
COUNTS = ("ieee_status", "load_id")

# Rows are staged at a fixed width, with NaN or 0 for null, so NumPy can write COPY's binary
# format. ADBC could, but not within the transaction that moves them on.
STAGED = (
    {"transformer_id": "int4", "model_version": "int4", "time": "timestamptz"}
    | {column: "float8" if column in MEASURED else "float4" for column in MEASURES}
    | dict.fromkeys(NAMES, "int2")
    | dict.fromkeys(COUNTS, "int4")
)
WIRE_TYPES = {"int2": ">i2", "int4": ">i4", "timestamptz": ">i8", "float4": ">f4", "float8": ">f8"}
COPY_ROW = np.dtype(
    [("fields", ">i2")]
    + [f for c, t in STAGED.items() for f in ((f"{c} length", ">i4"), (c, WIRE_TYPES[t]))]
)
POSTGRES_EPOCH_US = 946_684_800_000_000  # Its binary times count from 2000.
COPY_HEADER, COPY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"


def _value(column: str) -> str:
    if column in NAMES:
        return f"('{{{','.join(NAMES[column])}}}'::text[])[{column} + 1]"
    if column in MEASURES:
        return f"nullif({column}, 'NaN')"
    return f"nullif({column}, 0)" if column in COUNTS else column


CREATE_STAGE = f"""
CREATE TEMPORARY TABLE staged ({", ".join(f"{c} {t}" for c, t in STAGED.items())})
ON COMMIT DELETE ROWS;
CREATE TEMPORARY VIEW new AS SELECT {", ".join(f"{_value(c)} AS {c}" for c in STAGED)} FROM staged;
SET jit = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_seqscan = off;
"""
SAME_PLACE = (
    "(old.transformer_id, old.time, old.source) = (new.transformer_id, new.time, new.source)"
)
IS_SET_ASIDE = (
    f"EXISTS (SELECT FROM set_aside old WHERE {SAME_PLACE} AND gases = {gases_of('new')})"
)
ANY_SET_ASIDE = "SELECT FROM wrong_values WHERE transformer_id = ANY(%s) AND time >= %s LIMIT 1"
INSERT = f"INSERT INTO readings ({', '.join(STAGED)}) SELECT * FROM new {{}} ON CONFLICT DO NOTHING"
REPEATED_WRONG_VALUES = f"SELECT DISTINCT transformer_id FROM new WHERE {IS_SET_ASIDE}"
ASSESSED = [
    c for c in STAGED if c not in ("transformer_id", "time", "source", "load_id", *MEASURED)
]
REVISE = f"""
UPDATE readings old SET {", ".join(f"{column} = new.{column}" for column in ASSESSED)}
FROM new WHERE {SAME_PLACE} AND {gases_of("old")} = {gases_of("new")}
"""
CONTRADICTIONS = f"""
SELECT kafka_partition, transformer, time, {", ".join(GASES)}, source, namespace
FROM new JOIN transformers ON id = transformer_id
WHERE source <> 'lab' AND NOT {IS_SET_ASIDE} AND {gases_of("new")} <> (
    SELECT {gases_of("old")} FROM readings old WHERE {SAME_PLACE}
)
"""
DESCRIBE_EVENT = """
UPDATE readings SET remark = %(remark)s, kinds = CASE
    WHEN %(old)s AND source = 'close' THEN kinds_acknowledged(transformer_id, time) ELSE %(kinds)s
END
WHERE (transformer_id, time, source) = (%(unit)s, %(time)s, %(source)s) AND remark IS NULL
"""
TRUST_CONFIRMED = """
UPDATE readings SET quality = 'good'
WHERE transformer_id = %(unit)s AND source = 'monitor' AND time < %(time)s AND time > coalesce((
    SELECT time FROM readings
    WHERE transformer_id = %(unit)s AND source = 'monitor' AND time < %(time)s
        AND quality NOT IN ('suspect', 'late')
    ORDER BY time DESC LIMIT 1
), '-infinity') AND quality = 'suspect'
"""
ALERT_COLUMNS = [name for name in AlertMessage.__struct_fields__ if name != "format"]
REJECT_COLUMNS = [name for name in RejectMessage.__struct_fields__ if name != "format"]

Placed = tuple[int, AssessmentMessage]
"""A message with its partition."""


class History:
    def __init__(self, connection: psycopg.Connection) -> None:
        self._connection = connection
        self._ids: dict[UnitKey, int] = {}
        connection.execute(CREATE_STAGE)

    def add_assessments(self, messages: Sequence[Placed]) -> list[tuple[int, RejectMessage]]:
        """Store each reading once. Return a reject for each repeat that has other values."""
        for partition, message in messages:
            self._register(partition, message.units)
        if new := [message for _, message in messages if not message.revised]:
            repeats = self._insert(new)
        for message in (message for _, message in messages if message.revised):
            with self._staged([message]) as (cursor, _):
                cursor.execute(REVISE)
        return [(home, _contradiction(Reading(*row))) for home, *row in (repeats if new else [])]

    def _insert(self, messages: list[AssessmentMessage]) -> list[Any]:
        with self._staged(messages) as (cursor, tables):
            units = list({self._ids[key] for message in messages for key in message.units})
            oldest = to_datetime(min(rows["time_us"].min() for rows, _ in tables))
            resent = []
            if cursor.execute(ANY_SET_ASIDE, [units, oldest]).rowcount:
                resent = [unit for (unit,) in cursor.execute(REPEATED_WRONG_VALUES)]
            if resent:  # The worker may have taken them for news.
                ask_to_judge(self._connection, resent)
            cursor.execute(INSERT.format(f"WHERE NOT {IS_SET_ASIDE}" if resent else ""))
            all_new = cursor.rowcount == sum(len(rows) for rows, _ in tables)
            events: list[dict[str, Any]] = []
            confirmations: list[dict[str, Any]] = []
            for message, (rows, ids) in zip(messages, tables, strict=True):
                for row, remark in message.remarks.items():
                    kinds = list(message.kinds[row]) if row in message.kinds else None
                    told = {"remark": remark, "kinds": kinds, "old": message.format == 1}
                    events.append(_place(rows[row], ids[row]) | told)
                confirmations += map(
                    _place, rows[rows["confirms"]], ids[rows["confirms"]], strict=True
                )
            cursor.executemany(DESCRIBE_EVENT, events)
            cursor.executemany(TRUST_CONFIRMED, confirmations)
            return [] if all_new else cursor.execute(CONTRADICTIONS).fetchall()

    @contextmanager
    def _staged(self, messages: list[AssessmentMessage]) -> Iterator[tuple[Any, list[Any]]]:
        """Open a transaction in which `new` holds their rows. Also yield those, with their ids."""
        tables = []
        with self._connection.transaction(), self._connection.cursor() as cursor:
            with cursor.copy("COPY staged FROM STDIN (FORMAT binary)") as copy:
                copy.write(COPY_HEADER)
                for message in messages:
                    rows = message.records()
                    ids = np.array([self._ids[key] for key in message.units])[rows["unit"]]
                    copy.write(_copy_rows(rows, ids, message.model_version))
                    tables.append((rows, ids))
                copy.write(COPY_TRAILER)
            yield cursor, tables

    def add_alerts(self, alerts: Sequence[AlertMessage]) -> None:
        update = "(id) DO UPDATE SET pages = alerts.pages OR excluded.pages"
        self._add("alerts", ALERT_COLUMNS, alerts, update)

    def add_rejects(self, rejects: Sequence[RejectMessage]) -> None:
        self._add("rejects", REJECT_COLUMNS, rejects, "DO NOTHING")

    def _add(self, table: str, columns: list[str], rows: Sequence[Any], on_conflict: str) -> None:
        names, values = '", "'.join(columns), ", ".join(["%s"] * len(columns))
        with self._connection.transaction():
            self._connection.cursor().executemany(
                f'INSERT INTO {table} ("{names}") VALUES ({values}) ON CONFLICT {on_conflict}',
                map(attrgetter(*columns), rows),
            )

    def _register(self, partition: int, keys: list[UnitKey]) -> None:
        if not (unknown := [key for key in keys if key not in self._ids]):
            return
        columns = list(map(list, zip(*unknown, strict=True)))
        wanted = "unnest(%s::text[], %s::text[]) AS wanted (namespace, transformer)"
        self._connection.execute(
            "INSERT INTO transformers (namespace, transformer, kafka_partition) "
            f"SELECT *, %s FROM {wanted} ON CONFLICT DO NOTHING",
            [partition, *columns],
        )
        found = self._connection.execute(
            f"SELECT namespace, transformer, id FROM {wanted} "
            "JOIN transformers USING (namespace, transformer)",
            columns,
        )
        self._ids |= {(namespace, name): number for namespace, name, number in found}


def _copy_rows(rows: NDArray[np.void], ids: NDArray[np.int64], model_version: int) -> bytes:
    wire = np.empty(len(rows), COPY_ROW)
    wire["fields"] = len(STAGED)
    for column in STAGED:
        wire[f"{column} length"] = COPY_ROW[column].itemsize
    wire["transformer_id"], wire["model_version"] = ids, model_version
    wire["time"] = rows["time_us"] - POSTGRES_EPOCH_US
    for field, columns in NUMBERS.items():
        for index, column in enumerate(columns):
            wire[column] = rows[field][:, index]
    for column in (*NAMES, *COUNTS):
        wire[column] = rows[column]
    return wire.tobytes()


def _place(row: np.void, unit: np.int64) -> dict[str, Any]:
    source = Source(row["source"]).name
    return {"unit": int(unit), "time": to_datetime(row["time_us"]), "source": source}


def _contradiction(reading: Reading) -> RejectMessage:
    reason = (
        f"{reading.transformer} already has a {reading.source} reading at {reading.time} with "
        "other values, and the first one stands. `dgawatch correct` changes it."
    )
    return reject_reading(reading, int(time.time() * 1000), "conflict", reason)
