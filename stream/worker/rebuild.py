"""Rebuild a partition's states from history, when Redis has lost them."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

import msgspec
import psycopg
from psycopg.rows import dict_row

from models.engine.judge import judge
from models.gases import GASES
from models.learning.model import Model
from models.units import Fleet
from stream.kafka.decoding import Batch, to_batch
from stream.kafka.topics import ARCHIVERS, consumer_lag
from stream.messages import AlertMessage, Reading, UnitKey
from stream.settings import Settings
from stream.stores.database import connect
from stream.stores.standing_alerts import AlertRecord
from stream.stores.state_store import Progress, StateStore, StoredUnits

log = logging.getLogger(__name__)

ROWS_PER_STEP = 10_000

JUDGED_READINGS = f"""
SELECT transformer, time, {", ".join(GASES)}, source, namespace, false, coalesce(remark, '')
FROM transformers, LATERAL (
    SELECT * FROM readings WHERE transformer_id = id AND quality NOT IN ('late', 'duplicate')
    ORDER BY arrival
) AS judged
WHERE kafka_partition = %s ORDER BY id, arrival
"""
STANDING_ALERTS = """
SELECT * FROM (
    SELECT DISTINCT ON (namespace, transformer, kind) alerts.*
    FROM alerts JOIN transformers USING (namespace, transformer)
    WHERE kafka_partition = %s ORDER BY namespace, transformer, kind, sequence DESC
) AS latest WHERE state = 'firing'
"""


class HistoryBehind(Exception):
    """The archiver has yet to store results that a rebuild needs."""


def rebuild_partition(
    settings: Settings,
    store: StateStore,
    model: Model,
    fleet: Fleet,
    partition: int,
    finished: int,
    on_progress: Callable[[], None],
) -> Progress:
    """Judge the partition's history again, publishing nothing.

    History may reach past offset `finished`. Those readings will be delivered again, and the
    engine will find them to be repeats. Until the last step the partition is marked as not
    whole, so that nobody reads it.
    """
    progress = store.save(partition, store.progress(partition), offset=None)
    lags = consumer_lag(settings)[ARCHIVERS]
    if any(lag for tp, lag in lags.items() if tp.partition == partition):
        raise HistoryBehind(f"Partition {partition} waits for the archiver before its rebuild")
    with connect(settings) as connection, connection.transaction():
        if connection.execute("SELECT to_regclass('readings')").fetchall() == [(None,)]:
            return store.save(partition, progress, finished)  # A new database.
        standing = _standing_alerts(connection, partition)
        unfinished: dict[UnitKey, bytes] = {}
        for batch in _history(connection, partition):
            units = StoredUnits.from_records(batch.units, map(unfinished.get, batch.units))
            judge(units.states, batch.readings, model, fleet)
            alerts = {key: standing.get(key, []) for key in batch.units}
            units.holds_alerts[:] = [any(r.held for r in records) for records in alerts.values()]
            progress = store.save(partition, progress, None, 0, units, alerts)
            unfinished = {batch.units[-1]: units.to_records()[-1]}  # It may go on in the next step.
            on_progress()
    if unfinished:
        log.warning("Rebuilt partition %d from history", partition)
    return store.save(partition, progress, finished)


def _history(connection: psycopg.Connection, partition: int) -> Iterator[Batch]:
    with connection.cursor("history", binary=True) as cursor:
        cursor.execute(JUDGED_READINGS, [partition])
        while rows := cursor.fetchmany(ROWS_PER_STEP):
            yield to_batch([Reading(*row) for row in rows])


def _standing_alerts(
    connection: psycopg.Connection, partition: int
) -> dict[UnitKey, list[AlertRecord]]:
    standing = defaultdict(list)
    for row in connection.cursor(row_factory=dict_row).execute(STANDING_ALERTS, [partition]):
        alert = msgspec.convert(row, AlertMessage)
        standing[alert.namespace, alert.transformer].append(AlertRecord(alert, time.time()))
    return standing
