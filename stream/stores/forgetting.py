"""Delete what a replay or a simulation left behind."""

from models.errors import DgawatchError
from stream.messages import LIVE
from stream.patience import patience
from stream.settings import Settings
from stream.stores.database import connect
from stream.stores.redis_client import connect_redis
from stream.stores.state_store import Overtaken, StateStore


def forget_namespace(settings: Settings, namespace: str) -> int:
    """Return the number of readings deleted. The names stay, as archivers cache their ids."""
    if namespace == LIVE:
        raise DgawatchError("The live namespace holds real history, and cannot be forgotten.")
    store = StateStore(connect_redis(settings))
    with connect(settings) as connection, connection.transaction():
        partitions = connection.execute(
            "SELECT kafka_partition, array_agg(transformer) FROM transformers "
            "WHERE namespace = %s GROUP BY 1",
            [namespace],
        ).fetchall()
        if not partitions:
            raise DgawatchError(f"There is no namespace {namespace!r}. The fleet page lists them.")
        connection.execute("DELETE FROM alerts WHERE namespace = %s", [namespace])
        theirs = "USING transformers WHERE id = transformer_id AND namespace = %s"
        connection.execute(f"DELETE FROM starting_states {theirs}", [namespace])
        deleted = sum(
            connection.execute(f"DELETE FROM {table} {theirs}", [namespace]).rowcount
            for table in ("monitored", "samples")
        )
        for partition, names in partitions:
            patience(Overtaken)(store.forget)(partition, [(namespace, name) for name in names])
    return deleted
