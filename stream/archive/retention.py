"""Look after the quarters of monitors' readings that are over: pack them, and drop old ones."""

import logging
import time
from datetime import UTC, datetime, timedelta
from typing import NoReturn

import numpy as np
import psycopg
from psycopg import sql

from models.engine.backtest import judge_history
from models.engine.state import STATE_FORMAT
from models.fleet_toml import parse_fleet
from models.learning.model import default_model
from models.readings import to_time_us
from stream.messages import UnitKey
from stream.patience import OUTAGES, patience
from stream.settings import Settings
from stream.stores.changes import changes_locked
from stream.stores.database import connect
from stream.stores.fleet_store import stored_fleet
from stream.stores.histories import in_groups
from stream.stores.starting_states import read_since_start

log = logging.getLogger(__name__)

LOOK_EVERY_SECONDS = 3600
RETENTION_LOCK = 0xD6A0018
PACKED = "packed"
QUARTERS = """
SELECT relname, indexrelid::regclass::text, obj_description(pg_class.oid, 'pg_class'),
    make_timestamptz(substr(relname, 11, 4)::int, 3 * right(relname, 1)::int, 1, 0, 0, 0, 'UTC')
        + interval '1 month'
FROM pg_inherits JOIN pg_class ON pg_class.oid = inhrelid JOIN pg_index ON indrelid = inhrelid
WHERE inhparent = 'monitored'::regclass AND indisprimary ORDER BY relname
"""
NOT_YET_TAKEN_IN = """
SELECT namespace, transformer, id, count(*) FROM {} JOIN transformers ON id = transformer_id
WHERE NOT EXISTS (
    SELECT FROM starting_states WHERE starting_states.transformer_id = id AND before >= %s
) GROUP BY id
"""
SAVE_START = """
INSERT INTO starting_states VALUES (%s, %s, %s, %s, %s) ON CONFLICT (transformer_id)
DO UPDATE SET before = excluded.before, rows = excluded.rows, state = excluded.state
"""
NOTE_LOADS = """
INSERT INTO dropped_loads SELECT DISTINCT load_id FROM {} WHERE load_id IS NOT NULL
ON CONFLICT DO NOTHING
"""


@patience(*OUTAGES, psycopg.Error, seconds=600)
def look_after_quarters(settings: Settings) -> NoReturn:
    """Run beside the archiver, in a thread of its own."""
    while True:
        tend_quarters(settings, datetime.now(UTC))
        time.sleep(LOOK_EVERY_SECONDS)


def tend_quarters(settings: Settings, now: datetime) -> None:
    with connect(settings) as connection:
        [(is_ours,)] = connection.execute("SELECT pg_try_advisory_lock(%s)", [RETENTION_LOCK])
        days = settings.keep_monitor_days
        for name, index, note, end in connection.execute(QUARTERS).fetchall() if is_ours else ():
            if days and end + timedelta(days) <= now:
                _drop(settings, connection, name, end)
            elif end + timedelta(7) <= now and note != PACKED:
                # Readings that arrive side by side leave an index half empty.
                connection.execute(f"REINDEX INDEX CONCURRENTLY {index}")
                connection.execute(f"COMMENT ON TABLE {name} IS '{PACKED}'")


def _drop(settings: Settings, connection: psycopg.Connection, name: str, end: datetime) -> None:
    """After a crash this starts again, and leaves out the transformers that are done."""
    table = sql.Identifier(name)
    waiting = sql.SQL(NOT_YET_TAKEN_IN).format(table)
    while found := connection.execute(waiting, [end]).fetchall():
        ids = {(namespace, unit): number for namespace, unit, number, _ in found}
        for keys in in_groups({(namespace, unit): rows for namespace, unit, _, rows in found}):
            with changes_locked(connection):
                _advance(settings, connection, {key: ids[key] for key in keys}, end)
    with changes_locked(connection):
        connection.execute(sql.SQL(NOTE_LOADS).format(table))
        connection.execute("SET LOCAL lock_timeout = '2s'")  # All queue behind a wait for a backup.
        connection.execute("LOCK monitored")
        if not connection.execute(waiting, [end]).rowcount:
            connection.execute(sql.SQL("DROP TABLE {}").format(table))
            log.warning("Dropped monitors' readings before %s, by keep_monitor_days", end.date())


def _advance(
    settings: Settings, connection: psycopg.Connection, ids: dict[UnitKey, int], end: datetime
) -> None:
    keys, fleet = list(ids), parse_fleet(stored_fleet(connection)[1], "in force")
    starts, _, readings = read_since_start(settings, connection, keys, ids, (), to_time_us(end))
    states, _, _ = judge_history(readings, default_model(), fleet, starts.states)
    counts = starts.rows + np.bincount(readings.unit, minlength=len(keys))
    connection.cursor().executemany(
        SAVE_START,
        [
            (ids[key], end, int(count), STATE_FORMAT, state.tobytes())
            for key, count, state in zip(keys, counts, states, strict=True)
            if count  # Its rows may have been renamed meanwhile.
        ],
    )
