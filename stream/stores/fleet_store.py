"""Fleet settings: PostgreSQL keeps each version of the file, and Redis the one in force.

PostgreSQL is always written first. Redis is a copy, which `publish_fleet` can remake.
"""

import hashlib
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
import psycopg
import redis

from models.fleet_toml import parse_fleet
from models.units import USUAL_CRITICALITY, Fleet, UnitSettings
from stream.stores.changes import changes_locked

FLEET_KEY = "dgawatch:fleet"
"""A hash of `version`, which is the id of its change, and `text`."""


class LiveFleet:
    """Call it for the settings in force. `fallback` serves until the stores have any."""

    def __init__(self, client: redis.Redis, fallback: Fleet) -> None:
        self._client: Any = client
        self._known = 0, fallback

    @property
    def version(self) -> int:
        return self._known[0]

    def __call__(self) -> Fleet:
        with suppress(redis.RedisError):  # Pages must go out all the same, on the last known.
            if int(self._client.hget(FLEET_KEY, "version") or self.version) != self.version:
                version, text = self._client.hmget(FLEET_KEY, "version", "text")
                if version:
                    self._known = int(version), parse_fleet(text.decode(), "in Redis")
        return self._known[1]


def stored_fleet(connection: psycopg.Connection, before: int = 2**31 - 1) -> tuple[int, str]:
    """Return the version and text in force, or those before a change. Version 0 is no file."""
    newest = "SELECT change, text FROM fleet_versions WHERE change < %s ORDER BY 1 DESC LIMIT 1"
    return connection.execute(newest, [before]).fetchone() or (0, "")


def add_fleet_version(connection: psycopg.Connection, change: int, text: str) -> None:
    connection.execute("INSERT INTO fleet_versions VALUES (%s, %s)", [change, text])


def publish_fleet(connection: psycopg.Connection, client: Any) -> None:
    [(version,)] = connection.execute("SELECT max(change) FROM fleet_versions")
    if version and version != int(client.hget(FLEET_KEY, "version") or 0):
        with changes_locked(connection):  # Or a slow copy could overwrite a newer one.
            version, text = stored_fleet(connection)
            client.hset(FLEET_KEY, mapping={"version": version, "text": text})


@lru_cache(maxsize=4096)
def settings_digest(settings: UnitSettings) -> int:
    """A unit is judged again when this changes, which its place in the ranking does not need."""
    return _digest(msgspec.structs.replace(settings, criticality=USUAL_CRITICALITY))


@lru_cache(maxsize=4)
def fleet_digest(fleet: Fleet) -> int:
    listed = {name: settings_digest(unit) for name, unit in fleet.transformers.items()}
    return _digest([fleet.defaults, listed])


def _digest(value: object) -> int:
    return int.from_bytes(hashlib.blake2b(msgspec.json.encode(value), digest_size=7).digest())
