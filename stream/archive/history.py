"""Write results to PostgreSQL. Writing the same result twice changes nothing."""

import time
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

import numpy as np
import psycopg

from models.gases import GASES
from models.readings import DAY_US, Source, to_datetime
from models.verdicts import Quality
from stream.archive.columns import Rows
from stream.archive.copying import copy_columns
from stream.kafka.decoding import reject_reading
from stream.messages import (
    ASSESSMENT_DTYPE,
    MEASURED,
    AlertMessage,
    AssessmentMessage,
    Reading,
    RejectMessage,
    UnitKey,
)
from stream.stores.changes import ask_to_judge, gases_of
from stream.stores.reading_tables import (
    ASSESSED,
    CODED,
    PROBABILITIES,
    RATES,
    code_of,
    insertions,
    names_of,
    packed,
)

STAGED = (
    {"transformer_id": "int4", "time": "timestamptz", "model_version": "int4", "load_id": "int4"}
    | dict.fromkeys(MEASURED, "float8")
    | dict.fromkeys([*RATES, *PROBABILITIES], "float4")
    | dict.fromkeys(["source", *CODED, "ieee_status"], '"char"')
)
UNCODED = {
    "source": f"('{{{','.join(Source.__members__)}}}'::text[])[source::integer] COLLATE \"C\"",
    **{column: f"({names_of(column)})[{column}::integer]" for column in CODED},
    "ieee_status": "ieee_status::integer",
}
CREATE_STAGE = f"""
CREATE TEMPORARY TABLE staged ({", ".join(f"{c} {t}" for c, t in STAGED.items())})
ON COMMIT DELETE ROWS;
CREATE TEMPORARY VIEW new AS
SELECT {", ".join(f"{UNCODED.get(c, c)} AS {c}" for c in STAGED)} FROM staged;
SET jit = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_seqscan = off;
"""
SAME_PLACE = (
    "(old.transformer_id, old.time, old.source) = (new.transformer_id, new.time, new.source)"
)
IS_SET_ASIDE = (
    f"EXISTS (SELECT FROM set_aside old WHERE {SAME_PLACE} AND gases = {gases_of('new')})"
)
ANY_SET_ASIDE = "SELECT FROM wrong_values WHERE transformer_id = ANY(%s) AND time >= %s LIMIT 1"
COUNT_INSERTED = (
    "SELECT (SELECT count(*) FROM into_monitored) + (SELECT count(*) FROM into_samples)"
)
REPEATED_WRONG_VALUES = f"SELECT DISTINCT transformer_id FROM new WHERE {IS_SET_ASIDE}"
REVISE = f"""
UPDATE samples old SET {", ".join(f"{column} = new.{column}" for column in ASSESSED)}
FROM new WHERE {SAME_PLACE} AND {gases_of("old")} = {gases_of("new")};
UPDATE monitored old SET {", ".join(f"{c} = {value}" for c, value in packed(ASSESSED).items())}
FROM new WHERE (old.transformer_id, old.time, 'monitor') = (new.transformer_id, new.time, source)
    AND ARRAY[{", ".join(f"coalesce(old.{g}_small / 1000::float8, old.{g})" for g in GASES)}]
        = ARRAY[{", ".join(f"new.{gas}" for gas in GASES)}]
"""
CONTRADICTIONS = f"""
SELECT kafka_partition, transformer, time, {", ".join(GASES)}, source, namespace
FROM new JOIN transformers ON id = transformer_id
WHERE source <> 'lab' AND NOT {IS_SET_ASIDE} AND {gases_of("new")} <> (
    SELECT {gases_of("old")} FROM readings old WHERE {SAME_PLACE}
)
"""
DESCRIBE_EVENT = """
UPDATE samples SET remark = %(remark)s, kinds = CASE
    WHEN %(old)s AND source = 'close' THEN kinds_acknowledged(transformer_id, time) ELSE %(kinds)s
END
WHERE (transformer_id, time, source) = (%(unit)s, %(time)s, %(source)s) AND remark IS NULL
"""
SUSPECT, LATE = (code_of("quality", name) for name in ("suspect", "late"))
TRUST_CONFIRMED = f"""
UPDATE monitored SET quality = NULL  -- Good.
WHERE transformer_id = %(unit)s AND time < %(time)s AND time > coalesce((
    SELECT time FROM monitored
    WHERE transformer_id = %(unit)s AND time < %(time)s
        AND (quality IN ({SUSPECT}, {LATE})) IS NOT TRUE
    ORDER BY time DESC LIMIT 1
), '-infinity') AND quality = {SUSPECT}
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
            with self._connection.transaction(), self._connection.cursor() as cursor:
                copy_columns(cursor, "staged", self._rows([message]).plain())
                cursor.execute(REVISE)
        return [(home, _contradiction(Reading(*row))) for home, *row in (repeats if new else [])]

    def _insert(self, messages: list[AssessmentMessage]) -> list[Any]:
        rows = self._rows(messages)
        assessed, is_monitor = rows.assessed, rows.assessed["source"] == Source.monitor
        days = np.unique(assessed["time_us"][is_monitor] // DAY_US).astype("M8[D]")
        for month in np.unique(days.astype("M8[M]")).tolist():
            self._connection.execute("SELECT make_quarter(%s::date)", [month])
        with self._connection.transaction(), self._connection.cursor() as cursor:
            units, oldest = np.unique(rows.ids).tolist(), to_datetime(assessed["time_us"].min())
            has_set_aside = bool(cursor.execute(ANY_SET_ASIDE, [units, oldest]).rowcount)
            # Most rows are news, and need no looking at. The engine has said which.
            is_news = is_monitor & ~np.isin(assessed["quality"], (Quality.duplicate, Quality.late))
            others = rows
            if is_news.any() and not has_set_aside:
                with suppress(psycopg.errors.UniqueViolation), self._connection.transaction():
                    copy_columns(cursor, "monitored", rows.take(is_news.nonzero()[0]).packed())
                    others = rows.take(np.flatnonzero(~is_news))
            repeats = self._insert_carefully(cursor, others, has_set_aside) if len(others) else []
            cursor.executemany(DESCRIBE_EVENT, self._events(messages))
            confirming = np.flatnonzero(assessed["confirms"])
            cursor.executemany(
                TRUST_CONFIRMED, [_place(assessed[r], rows.ids[r]) for r in confirming]
            )
            return repeats

    def _insert_carefully(self, cursor: Any, rows: Rows, has_set_aside: bool) -> list[Any]:
        """Leave out repeats and values that were set aside. Return the contradictions."""
        copy_columns(cursor, "staged", rows.plain())
        resent = [u for (u,) in cursor.execute(REPEATED_WRONG_VALUES)] if has_set_aside else []
        if resent:  # The worker may have taken them for news.
            ask_to_judge(self._connection, resent)
        allowed = f"NOT {IS_SET_ASIDE}" if resent else "true"
        [(inserted,)] = cursor.execute(f"WITH {insertions(allowed)} {COUNT_INSERTED}")
        return [] if inserted == len(rows) else cursor.execute(CONTRADICTIONS).fetchall()

    def _rows(self, messages: list[AssessmentMessage]) -> Rows:
        tables = [message.records() for message in messages]
        ids = [
            np.array([self._ids[key] for key in message.units], np.int32)[rows["unit"]]
            for message, rows in zip(messages, tables, strict=True)
        ]
        versions = np.array([message.model_version for message in messages], np.int32)
        assessed = np.concatenate([rows.view(np.uint8) for rows in tables]).view(ASSESSMENT_DTYPE)
        return Rows(assessed, np.concatenate(ids), versions.repeat(list(map(len, tables))))

    def _events(self, messages: list[AssessmentMessage]) -> list[dict[str, Any]]:
        events = []
        for message in messages:
            rows = message.records()
            for row, remark in message.remarks.items():
                kinds = list(message.kinds[row]) if row in message.kinds else None
                told = {"remark": remark, "kinds": kinds, "old": message.format == 1}
                events.append(_place(rows[row], self._ids[message.units[rows["unit"][row]]]) | told)
        return events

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


def _place(row: np.void, unit: int) -> dict[str, Any]:
    source = Source(row["source"]).name
    return {"unit": int(unit), "time": to_datetime(row["time_us"]), "source": source}


def _contradiction(reading: Reading) -> RejectMessage:
    reason = (
        f"{reading.transformer} already has a {reading.source} reading at {reading.time} with "
        "other values, and the first one stands. `dgawatch correct` changes it."
    )
    return reject_reading(reading, int(time.time() * 1000), "conflict", reason)
