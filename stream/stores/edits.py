"""Change history by taking rows out and putting rows in, with both kept in `changed_readings`.

Call these inside `changes_locked`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import psycopg

from stream.stores.changes import gases_of

IS_LOGGED = (
    "(logged.transformer_id, logged.time, logged.source) = "
    "(readings.transformer_id, readings.time, readings.source) "
    f"AND {gases_of('logged')} = {gases_of('readings')}"
)
"""SQL that pairs a row of `readings` with its copy in `changed_readings AS logged`."""


def take_out(connection: psycopg.Connection, change: int, where: str, values: Sequence[Any]) -> int:
    """Return how many rows matched."""
    return connection.execute(
        f"WITH gone AS (DELETE FROM readings WHERE {where} RETURNING *) "
        "INSERT INTO changed_readings SELECT %s, false, * FROM gone",
        [*values, change],
    ).rowcount


def put_in(
    connection: psycopg.Connection, change: int, taken_by: int, new: Mapping[str, Any]
) -> int:
    """Put in the rows that a change took out, with these columns replaced.

    Return how many went in. The others' places were taken.
    """
    columns = [c.name for c in connection.execute("TABLE readings LIMIT 0").description or ()]
    values = ", ".join(f"%({column})s" if column in new else column for column in columns)
    return connection.execute(
        f"WITH put AS (INSERT INTO readings OVERRIDING SYSTEM VALUE SELECT {values} "
        "FROM changed_readings WHERE change = %(taken_by)s AND NOT added "
        "ON CONFLICT DO NOTHING RETURNING *) "
        "INSERT INTO changed_readings SELECT %(change)s, true, * FROM put",
        {**new, "change": change, "taken_by": taken_by},
    ).rowcount


def mark_wrong(connection: psycopg.Connection, change: int) -> None:
    """Keep the values that this change took out from coming back when they are sent again."""
    connection.execute(
        f"INSERT INTO wrong_values SELECT transformer_id, time, source, {gases_of('old')}, change, "
        "load_id FROM changed_readings old WHERE change = %s AND NOT added",
        [change],
    )
    connection.execute(  # A value that is put right after all is wrong no longer.
        "DELETE FROM wrong_values USING changed_readings new WHERE new.change = %s AND new.added "
        "AND (new.transformer_id, new.time, new.source) = "
        "(wrong_values.transformer_id, wrong_values.time, wrong_values.source) "
        f"AND gases = {gases_of('new')}",
        [change],
    )


def changed_units(connection: psycopg.Connection, change: int) -> dict[int, str]:
    """Return the id and name of each transformer whose rows the change touched."""
    found = connection.execute(
        "SELECT id, transformer FROM transformers "
        "WHERE id IN (SELECT transformer_id FROM changed_readings WHERE change = %s)",
        [change],
    )
    return dict(found.fetchall())
