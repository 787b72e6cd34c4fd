"""The record of what people changed, and the queue that brings each change to the workers."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

import msgspec
import psycopg
from psycopg.rows import class_row

from models.gases import GASES
from stream.messages import UnitKey
from stream.stores.staleness import Handover

CHANGES_LOCK = 0xD6A0004


@dataclass(frozen=True)
class Change:
    id: int
    made: datetime
    made_by: str
    reason: str
    action: str
    summary: str
    undoes: int | None
    in_force: bool

    def __str__(self) -> str:
        return f"change {self.id}, {self.summary}" + (f" ({self.reason})" if self.reason else "")


def gases_of(table: str) -> str:
    """Return SQL for a row's gases. In an array, two missing values are equal.

    Water comes last, and counts only in a laboratory sample or a reading with nothing else.
    """
    gases = ", ".join(f"{table}.{gas}" for gas in GASES)
    counts = f"{table}.source = 'lab' OR coalesce({gases}) IS NULL"
    return f"ARRAY[{gases}, CASE WHEN {counts} THEN {table}.water END]"


@contextmanager
def changes_locked(connection: psycopg.Connection) -> Iterator[None]:
    """Open a transaction beside which no other change is made, so ids commit in their order."""
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(%s)", [CHANGES_LOCK])
        yield


def add_change(
    connection: psycopg.Connection,
    action: str,
    summary: str,
    by: str,
    reason: str,
    undoes: int | None = None,
) -> Change:
    [(number,)] = connection.execute(
        "INSERT INTO changes (action, summary, made_by, reason, undoes) "
        "VALUES (%s, %s, %s, %s, %s) RETURNING id",
        [action, summary, by, reason, undoes],
    )
    return read_changes(connection, [number])[number]


def read_changes(
    connection: psycopg.Connection, ids: Iterable[int] | None = None
) -> dict[int, Change]:
    found = connection.cursor(row_factory=class_row(Change)).execute(
        "SELECT * FROM changes WHERE %s OR id = ANY(%s::bigint[]) ORDER BY id",
        [ids is None, list(ids or ())],
    )
    return {change.id: change for change in found}


def ask_to_judge(
    connection: psycopg.Connection,
    transformer_ids: Iterable[int],
    change: int | None = None,
    handover: Handover | None = None,
) -> None:
    with changes_locked(connection):
        connection.execute(
            "INSERT INTO to_judge (transformer_id, change, handover) "
            "SELECT unnest(%s::integer[]), %s, %s",
            [list(transformer_ids), change, handover and msgspec.json.encode(handover).decode()],
        )


def last_request(connection: psycopg.Connection) -> int:
    [(number,)] = connection.execute("SELECT coalesce(max(id), 0) FROM to_judge")
    return number


def requests(
    connection: psycopg.Connection, partition: int, after: int, through: int
) -> Iterator[tuple[UnitKey, int | None, Handover | None]]:
    for namespace, name, change, handover in connection.execute(
        "SELECT namespace, transformer, change, handover FROM to_judge "
        "JOIN transformers ON transformers.id = transformer_id "
        "WHERE to_judge.id > %s AND to_judge.id <= %s AND kafka_partition = %s "
        "ORDER BY to_judge.id",
        [after, through, partition],
    ):
        yield (namespace, name), change, msgspec.convert(handover, Handover | None)
