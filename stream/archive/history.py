"""Write results to PostgreSQL. Writing the same result twice changes nothing."""

import time
from collections.abc import Sequence

import msgspec
import numpy as np
import psycopg
from numpy.typing import NDArray

from models.gases import FAULTS, GASES, JUDGED_GASES, RATIOS
from models.readings import Source, to_datetime
from models.verdicts import Quality, Status
from stream.kafka.decoding import reject
from stream.messages import (
    ASSESSMENT_DTYPE,
    AlertMessage,
    AssessmentMessage,
    Reading,
    RejectMessage,
    UnitKey,
    stable_id,
)

NUMBERS = {
    "gases": GASES,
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

# Rows are staged at a fixed width, with NaN for null, so NumPy can write COPY's binary format.
STAGED = (
    {"transformer_id": "int4", "model_version": "int4", "time": "timestamptz"}
    | {column: "float8" if column in GASES else "float4" for column in MEASURES}
    | dict.fromkeys(NAMES, "int2")
)
WIRE_TYPES = {"int2": ">i2", "int4": ">i4", "timestamptz": ">i8", "float4": ">f4", "float8": ">f8"}
COPY_ROW = np.dtype(
    [("fields", ">i2")]
    + [f for c, t in STAGED.items() for f in ((f"{c} length", ">i4"), (c, WIRE_TYPES[t]))]
)
POSTGRES_EPOCH_US = 946_684_800_000_000  # Its binary times count from 2000.
COPY_HEADER, COPY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"


def _name_of(column: str) -> str:
    return f"('{{{','.join(NAMES[column])}}}'::text[])[staged.{column} + 1]"


CREATE_STAGE = f"""
CREATE TEMPORARY TABLE staged ({", ".join(f"{c} {t}" for c, t in STAGED.items())})
ON COMMIT DELETE ROWS
"""
INSERT_STAGED = f"""
INSERT INTO readings ({", ".join(STAGED)})
SELECT transformer_id, model_version, time,
    {", ".join(f"nullif({column}, 'NaN')" for column in MEASURES)},
    {", ".join(map(_name_of, NAMES))}
FROM staged ON CONFLICT DO NOTHING
"""
CONTRADICTIONS = f"""
SELECT kafka_partition, transformer, time, {", ".join(GASES)}, {_name_of("source")}, namespace
FROM staged JOIN transformers ON id = transformer_id
WHERE ({", ".join(f"nullif({gas}, 'NaN')" for gas in GASES)}) IS DISTINCT FROM (
    SELECT ROW({", ".join(GASES)}) FROM readings
    WHERE transformer_id = staged.transformer_id AND time = staged.time
        AND source = {_name_of("source")}
)
"""


class History:
    def __init__(self, connection: psycopg.Connection) -> None:
        self._connection = connection
        self._ids: dict[UnitKey, int] = {}
        connection.execute(CREATE_STAGE)

    def add_assessments(
        self, messages: Sequence[tuple[int, AssessmentMessage]]
    ) -> list[tuple[int, RejectMessage]]:
        """Store each reading once. Return a reject for each repeat that has other values.

        Messages and rejects come paired with their partitions.
        """
        for partition, message in messages:
            self._register(partition, message.units)
        remarks, staged = [], 0
        with self._connection.transaction(), self._connection.cursor() as cursor:
            with cursor.copy("COPY staged FROM STDIN (FORMAT binary)") as copy:
                copy.write(COPY_HEADER)
                for _, message in messages:
                    rows = np.frombuffer(message.rows, ASSESSMENT_DTYPE)
                    ids = np.array([self._ids[key] for key in message.units])[rows["unit"]]
                    copy.write(_copy_rows(rows, ids, message.model_version))
                    staged += len(rows)
                    remarks += [
                        (
                            text,
                            int(ids[r]),
                            to_datetime(rows["time_us"][r]),
                            Source(rows["source"][r]).name,
                        )
                        for r, text in message.remarks.items()
                    ]
                copy.write(COPY_TRAILER)
            inserted = cursor.execute(INSERT_STAGED).rowcount
            cursor.executemany(
                "UPDATE readings SET remark = coalesce(remark, %s) "
                "WHERE (transformer_id, time, source) = (%s, %s, %s)",
                remarks,
            )
            repeats = cursor.execute(CONTRADICTIONS).fetchall() if inserted < staged else []
        return [(partition, _contradiction(Reading(*fields))) for partition, *fields in repeats]

    def add_alerts(self, alerts: Sequence[AlertMessage]) -> None:
        with self._connection.transaction():
            self._connection.cursor().executemany(
                "INSERT INTO alerts (id, namespace, transformer, time, kind, state, status, fault, "
                "reasons, pages) VALUES (%(id)s, %(namespace)s, %(transformer)s, %(time)s, "
                "%(kind)s, %(state)s, %(status)s, %(fault)s, %(reasons)s, %(pages)s) "
                "ON CONFLICT (id) DO UPDATE SET pages = alerts.pages OR excluded.pages",
                map(msgspec.structs.asdict, alerts),
            )

    def add_rejects(self, rejects: Sequence[RejectMessage]) -> None:
        with self._connection.transaction():
            self._connection.cursor().executemany(
                "INSERT INTO rejects VALUES (%(id)s, %(received)s, %(reason)s, %(payload)s) "
                "ON CONFLICT DO NOTHING",
                map(msgspec.structs.asdict, rejects),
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
    for column in NAMES:
        wire[column] = rows[column]
    return wire.tobytes()


def _contradiction(reading: Reading) -> RejectMessage:
    payload = msgspec.json.encode(reading)
    reason = (
        f"{reading.transformer} already has a {reading.source} reading at {reading.time} with "
        "other values, and the first one stands. Send a correction with another time."
    )
    return reject(stable_id(payload), int(time.time() * 1000), reason, payload)
