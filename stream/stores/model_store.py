"""Model versions: PostgreSQL keeps them all, and Redis holds the live one for the workers.

PostgreSQL is always written first. Redis is a copy, which `publish_live_model` can remake.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import msgspec
import psycopg
import redis
from psycopg.rows import dict_row

from models.errors import DgawatchError
from models.learning.model import Model, decode_model, default_model, encode_model
from stream.settings import Settings
from stream.stores.database import connect, migrate
from stream.stores.redis_client import connect_redis

log = logging.getLogger(__name__)

MODEL_KEY = "dgawatch:model"
"""A hash of `version` and each feature's smoothing factor."""
PATTERNS_KEY = "dgawatch:model:patterns"
"""The rest of the stored model."""
VERSIONS_LOCK = 0xD6A0002


def live_model(client: redis.Redis, current: Model | None) -> Model:
    """Return the model in Redis. If Redis has no sound one, keep `current`, or use the shipped."""
    current = current or default_model()
    try:
        if client.hgetall(MODEL_KEY) in ({}, _summary(current)):
            return current
        summary, rest = _read(client)
        version = int(summary.pop(b"version"))
        factors = {name.decode(): float(sigma) for name, sigma in summary.items()}
        stored = msgspec.json.decode(rest) | {"version": version, "smoothing_factors": factors}
        return decode_model(msgspec.json.encode(stored), "The model in Redis")
    except (
        DgawatchError,
        redis.ResponseError,
        AttributeError,
        KeyError,
        TypeError,
        ValueError,
    ) as error:
        log.warning("Keeping model %d, as the one in Redis is damaged: %s", current.version, error)
        return current


def restore_model(settings: Settings) -> None:
    with connect(settings) as connection, connect_redis(settings) as client:
        migrate(connection)
        publish_live_model(connection, client)


def publish_live_model(connection: psycopg.Connection, client: redis.Redis) -> None:
    """Make Redis hold the model that PostgreSQL calls live."""
    with versions_locked(connection):  # Or a slow copy could overwrite a newer one.
        model = stored_live_model(connection)
        stored = msgspec.json.decode(encode_model(model))
        del stored["version"], stored["smoothing_factors"]
        summary: dict[Any, Any] = _summary(model)
        rest = msgspec.json.encode(stored)
        if _read(client) != [summary, rest]:
            writes = client.pipeline()
            writes.delete(MODEL_KEY)
            writes.hset(MODEL_KEY, mapping=summary)
            writes.set(PATTERNS_KEY, rest)
            writes.execute()


@contextmanager
def versions_locked(connection: psycopg.Connection) -> Iterator[None]:
    """Open a transaction in which nobody else can change the live version.

    A new database gets the shipped model as version 1.
    """
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(%s)", [VERSIONS_LOCK])
        if connection.execute("SELECT FROM models LIMIT 1").fetchone() is None:
            add_live_version(connection, default_model(), 0, None, None)
        yield


def stored_live_model(connection: psycopg.Connection) -> Model:
    [(text,)] = connection.execute("SELECT model::text FROM models WHERE live")
    return decode_model(text, "The live model in PostgreSQL")


def add_live_version(
    connection: psycopg.Connection,
    model: Model,
    site_cases: int,
    site_accuracy: float | None,
    reference_accuracy: float | None,
) -> int:
    """Call it inside `versions_locked`. Return the new version's number."""
    [(version,)] = connection.execute("SELECT coalesce(max(version), 0) + 1 FROM models")
    text = encode_model(replace(model, version=version)).decode()
    connection.execute("UPDATE models SET live = false WHERE live")
    connection.execute(
        "INSERT INTO models (version, live, site_cases, site_accuracy, reference_accuracy, model) "
        "VALUES (%s, true, %s, %s, %s, %s)",
        [version, site_cases, site_accuracy, reference_accuracy, text],
    )
    return version


def list_versions(connection: psycopg.Connection) -> list[dict[str, Any]]:
    with versions_locked(connection), connection.cursor(row_factory=dict_row) as cursor:
        return cursor.execute(
            "SELECT version, created, live, site_cases, site_accuracy, reference_accuracy, "
            "model -> 'smoothing_factors' AS smoothing_factors FROM models ORDER BY version"
        ).fetchall()


def roll_back(connection: psycopg.Connection, version: int, who: str = "An operator") -> None:
    with versions_locked(connection):
        live = {each["version"]: each["live"] for each in list_versions(connection)}
        if version not in live:
            raise DgawatchError(
                f"There is no model version {version}. `dgawatch model` lists them."
            )
        if live[version]:
            return
        [(was,)] = connection.execute("UPDATE models SET live = false WHERE live RETURNING version")
        connection.execute("UPDATE models SET live = true WHERE version = %s", [version])
        connection.execute(
            "INSERT INTO retraining_runs (finished, outcome, reason, version) "
            "VALUES (now(), 'rolled back', %s, %s)",
            [f"{who} went from version {was} to version {version}.", version],
        )


def _read(client: redis.Redis) -> list[Any]:
    """Read both keys in one transaction, so that they are of one version.

    A key of the wrong type gives an exception in its place, so that it can be overwritten.
    """
    reads = client.pipeline()
    reads.hgetall(MODEL_KEY)
    reads.get(PATTERNS_KEY)
    return reads.execute(raise_on_error=False)


def _summary(model: Model) -> dict[bytes, bytes]:
    fields = {"version": model.version} | model.smoothing_factors()
    return {name.encode(): repr(value).encode() for name, value in fields.items()}
