"""Leave out the readings that a rebuild has already judged, when Kafka delivers them again.

They would pass for late readings, and an alarm that ended long ago could page again.
"""

from contextlib import suppress

import numpy as np
import polars as pl
import psycopg

from models.readings import Source
from stream.kafka.batch import Batch
from stream.stores.database import DatabaseUnavailable, connect
from stream.stores.histories import in_groups, not_repeating, read_rows, to_rows, unit_ids
from stream.worker.desk import Desk


def not_in_history(desk: Desk, partition: int, batch: Batch) -> Batch:
    """Without PostgreSQL, return them all: an alarm cannot wait for it."""
    readings, (units, _) = batch.readings, desk.store.load(partition, batch.units)
    is_old = readings.time_us <= units.states["last_us"].max(axis=1)[readings.unit]
    is_old &= readings.source != Source.acknowledge  # What it did was kept in Redis.
    if not is_old.any():
        return batch
    old = to_rows(readings).with_row_index("row").filter(pl.Series(is_old))
    lengths = {batch.units[unit]: int(units.rows[unit]) for unit in old["unit"].unique()}
    since_us = int(readings.time_us[is_old].min())
    with (
        suppress(DatabaseUnavailable, psycopg.OperationalError),
        connect(desk.settings) as database,
    ):
        for group in in_groups(lengths):
            history = read_rows(
                desk.settings, batch.units, unit_ids(database, group), since_us=since_us
            )
            old = not_repeating(old, history) if len(old) else old
    is_old[old["row"].to_numpy()] = False
    return batch.take(np.flatnonzero(~is_old))
