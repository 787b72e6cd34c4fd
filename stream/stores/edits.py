"""Change history by taking rows out and putting rows in, with both kept in `changed_readings`.

Call these inside `changes_locked`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import psycopg

from stream.stores.changes import gases_of
from stream.stores.reading_tables import insertions, making_quarters

IS_LOGGED = (
    "(logged.transformer_id, logged.time, logged.source) = "
    "(readings.transformer_id, readings.time, readings.source) "
    f"AND {gases_of('logged')} = {gases_of('readings')}"
)
"""SQL that pairs a row of `readings` with its copy in `changed_readings AS logged`."""
TAKE_OUT = """
WITH gone AS (
    INSERT INTO changed_readings SELECT %s, false, * FROM readings WHERE {}
    RETURNING transformer_id, time, source, arrival
), from_monitored AS (
    DELETE FROM monitored old USING gone
    WHERE (old.transformer_id, old.time, 'monitor') = (gone.transformer_id, gone.time, gone.source)
), from_samples AS (
    DELETE FROM samples old USING gone
    WHERE (old.transformer_id, old.time, old.source, old.arrival)
        = (gone.transformer_id, gone.time, gone.source, gone.arrival)
)
SELECT count(*) FROM gone
"""
PUT_IN = f"""{insertions(more=("arrival", "remark", "kinds"))}
INSERT INTO changed_readings
SELECT %(change)s, true, new.* FROM new JOIN into_monitored USING (transformer_id, time)
WHERE source = 'monitor'
UNION ALL
SELECT %(change)s, true, new.* FROM new JOIN into_samples USING (arrival) WHERE source <> 'monitor'
"""


def take_out(connection: psycopg.Connection, change: int, where: str, values: Sequence[Any]) -> int:
    """Return how many rows matched."""
    [(count,)] = connection.execute(TAKE_OUT.format(where), [change, *values])
    _tell_planner(connection)
    return count


def put_in(
    connection: psycopg.Connection, change: int, taken_by: int, new: Mapping[str, Any]
) -> int:
    """Put in the rows that a change took out, with these columns replaced.

    Return how many went in. The others' places were taken.
    """
    columns = [c.name for c in connection.execute("TABLE readings LIMIT 0").description or ()]
    values = ", ".join(
        # The first branch gives the parameter its column's type.
        f"CASE WHEN false THEN {c} ELSE %({c})s END AS {c}" if c in new else c
        for c in columns
    )
    taken = "(SELECT * FROM changed_readings WHERE change = %(taken_by)s AND NOT added) AS taken"
    parameters = {**new, "change": change, "taken_by": taken_by}
    connection.execute(making_quarters(taken), parameters)
    query = f"WITH new AS (SELECT {values} FROM {taken}), {PUT_IN}"
    count = connection.execute(query, parameters).rowcount
    _tell_planner(connection)
    return count


def _tell_planner(connection: psycopg.Connection) -> None:
    """Taking a large change for one row, PostgreSQL would compare each row with every other."""
    connection.execute("ANALYZE changed_readings (change, added, transformer_id, time, source)")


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
