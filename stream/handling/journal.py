"""Keep the timelines in Redis and in PostgreSQL, so that either can be down or emptied.

Entries are only ever added, each with its own id, so `sync` just copies what the other side lacks.
Redis leaves out deliveries once they are archived, since no state depends on them.
"""

import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec
import psycopg
import redis

from models.fleet_toml import parse_fleet
from models.units import Fleet
from stream.handling.life_cycle import (
    DELIVERIES,
    Entry,
    alert_entries,
    belongs_on_a_timeline,
    fold,
    latest_report,
)
from stream.messages import AlertMessage, UnitKey
from stream.patience import OUTAGES
from stream.settings import Settings
from stream.stores.database import DatabaseUnavailable, connect, migrate
from stream.stores.fleet_store import stored_fleet
from stream.stores.redis_client import connect_redis

PREFIX = "dgawatch:handling:1:"
UNARCHIVED, UNSETTLED, COPIED = (PREFIX + name for name in ("unarchived", "unsettled", "copied"))
ENDED, CHANGES, COPYING = (PREFIX + name for name in ("ended", "changes", "copying"))
ROWS_PER_COPY = 5000
LOGGED_CHANGES, MOST_KEPT = 1000, 300_000
HANGING = PREFIX + "hanging"
"""Set by whoever has waited for PostgreSQL in vain, so that the next person need not."""
SLOW_SECONDS, HANGING_SECONDS = 1, 60
ENDED_KEPT_SECONDS = 24 * 3600
WRITE_LOCK = 0xD6A0011
COLUMNS = ", ".join(Entry.__struct_fields__)
INSERT = f"""
    INSERT INTO handling ({COLUMNS})
    SELECT {COLUMNS} FROM jsonb_populate_recordset(NULL::handling, %s) ON CONFLICT DO NOTHING
"""
SELECT = "SELECT sequence, to_jsonb(handling)::text FROM handling WHERE "
NO_DELIVERY = f"what NOT IN {DELIVERIES}"

_decode = msgspec.json.Decoder(Entry).decode


class Journal:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._redis: Any = connect_redis(settings)
        self._is_migrated = False
        self._lock, self._last_change = threading.Lock(), b""
        self._kept: dict[str, list[Entry]] = {}

    def add(self, entries: Sequence[Entry]) -> None:
        """Return once a store has the entries: both, if both answer."""
        try:
            remember(self._redis, entries)
        except redis.RedisError:
            with self._database() as connection:
                archive(connection, entries)
        else:
            with suppress(*OUTAGES):
                if not self._redis.exists(HANGING):
                    self.sync()

    def sync(self) -> None:
        began = time.monotonic()
        try:
            self._exchange()
        except DatabaseUnavailable, psycopg.OperationalError:
            if time.monotonic() - began > SLOW_SECONDS:
                self._redis.set(HANGING, 1, ex=HANGING_SECONDS)
            raise
        self._redis.delete(HANGING)

    def _exchange(self) -> None:
        with self._database() as connection:
            if waiting := self._redis.hgetall(UNARCHIVED):
                archive(connection, list(map(_decode, waiting.values())))
                self._redis.hdel(UNARCHIVED, *waiting)
            while self._copy_some(connection):
                pass

    def _copy_some(self, connection: psycopg.Connection) -> bool:
        """Return whether there may be more. Redis counts as whole only after the last."""
        with self._redis.pipeline() as pipeline, suppress(redis.WatchError):
            pipeline.watch(COPIED, COPYING)  # If Redis is emptied meanwhile, the next starts over.
            copied = int(pipeline.get(COPYING) or 0)
            query = f"{SELECT} sequence > %s AND {NO_DELIVERY} ORDER BY 1 LIMIT {ROWS_PER_COPY}"
            rows: dict[int, str] = dict(connection.execute(query, [copied]).fetchall())
            if rows or not pipeline.exists(COPIED):
                pipeline.multi()
                _copy(pipeline, map(_decode, rows.values()))
                pipeline.set(COPYING, max(rows, default=copied))
                if len(rows) < ROWS_PER_COPY:
                    pipeline.set(COPIED, "")
                pipeline.execute()
            return len(rows) == ROWS_PER_COPY
        return False

    def entries(self, episodes: Sequence[str]) -> dict[str, list[Entry]]:
        """Return all but the deliveries, for each episode. The lists are shared: change none."""
        try:
            self._require_copy()
            with self._lock:
                kept = self._still_kept()
                unknown = [episode for episode in episodes if episode not in kept]
                pipeline = self._redis.pipeline(transaction=False)
                for episode in unknown:
                    pipeline.hvals(_key(episode))
                for episode, values in zip(unknown, pipeline.execute(), strict=True):
                    kept[episode] = list(map(_decode, values))
                return {episode: kept[episode] for episode in episodes}
        except redis.RedisError:
            grouped: dict[str, list[Entry]] = {episode: [] for episode in episodes}
            for entry in self._archived(f"episode = ANY(%s) AND {NO_DELIVERY}", list(episodes)):
                grouped[entry.episode].append(entry)
            return grouped

    def unsettled(self, only: UnitKey | None = None) -> list[str]:
        """Return the episodes that may yet need someone's attention."""
        self._require_copy()
        sets = [UNSETTLED, _unit_key(*only)] if only else [UNSETTLED]
        return [episode.decode() for episode in self._redis.sinter(sets)]

    def changes(self) -> str:
        """Return a text that differs after each new entry."""
        return str(self._redis.xrevrange(CHANGES, count=1)[:1])

    def ended_within(self, seconds: float) -> list[str]:
        return [e.decode() for e in self._redis.zrangebyscore(ENDED, time.time() - seconds, "inf")]

    def settle(self) -> None:
        """Keep `unsettled` short: drop the episodes that have ended and need nobody."""
        now = datetime.now(UTC)
        self._redis.zremrangebyscore(ENDED, "-inf", now.timestamp() - ENDED_KEPT_SECONDS)
        for episode, entries in self.entries(self.unsettled()).items():
            report = latest_report(entries)
            if report and report.ending and not fold(entries, report, False, {}, now).is_listed:
                self._redis.srem(UNSETTLED, episode)

    def timeline(self, episode: str) -> tuple[list[Entry], bool]:
        """Return every entry, oldest first, and whether PostgreSQL gave its part."""
        found, is_whole = [*self.entries([episode])[episode]], False
        with suppress(redis.RedisError):
            found += [
                e for e in map(_decode, self._redis.hvals(UNARCHIVED)) if e.episode == episode
            ]
        with suppress(*OUTAGES):
            found, is_whole = found + self._archived("episode = %s", episode), True
        return sorted({e.id: e for e in found}.values(), key=lambda entry: entry.time), is_whole

    def episodes_of(self, key: UnitKey | None, most: int) -> list[str]:
        """Return the episodes that were last heard of most lately, of one unit or of all."""
        unit = "report ->> 'namespace' = %s AND report ->> 'transformer' = %s"
        query = f"""
            SELECT episode FROM handling WHERE {unit if key else "report IS NOT NULL"}
            GROUP BY episode ORDER BY max(time) DESC LIMIT %s"""
        with self._database() as connection:
            return [episode for (episode,) in connection.execute(query, [*(key or ()), most])]

    def _still_kept(self) -> dict[str, list[Entry]]:
        """Drop the episodes that have changed, or all if the log no longer reaches back to ours."""
        log = self._redis.xrange(CHANGES, self._last_change or "-")
        if not log or log[0][0] != self._last_change or len(self._kept) > MOST_KEPT:
            self._kept.clear()
        for _, change in log[1:]:
            for episode in change[b"episodes"].decode().split():
                self._kept.pop(episode, None)
        self._last_change = log[-1][0] if log else b""
        return self._kept

    def _require_copy(self) -> None:
        """An emptied Redis must not pass for one in which nobody has done anything."""
        while not self._redis.exists(COPIED):
            self.sync()

    def _archived(self, condition: str, value: object) -> list[Entry]:
        with self._database() as connection:
            return [_decode(row) for _, row in connection.execute(SELECT + condition, [value])]

    def _database(self) -> psycopg.Connection:
        connection = connect(self._settings)
        if not self._is_migrated:
            migrate(connection)
            self._is_migrated = True
        connection.execute("SET statement_timeout = '10s'")
        return connection


def remember(client: Any, entries: Sequence[Entry]) -> None:
    """Write to Redis alone. The next `sync`, by any process, archives them."""
    pipeline = client.pipeline()
    for entry in entries:
        pipeline.hsetnx(UNARCHIVED, entry.id, msgspec.json.encode(entry))
    _copy(pipeline, (entry for entry in entries if entry.what not in DELIVERIES))
    pipeline.execute()


def archive(connection: psycopg.Connection, entries: Sequence[Entry]) -> None:
    """Write to PostgreSQL alone. The lock makes rows show in the order of their `sequence`."""
    if entries:
        with connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [WRITE_LOCK])
            connection.execute(INSERT, [msgspec.json.encode(entries).decode()])


def record_alerts(
    connection: psycopg.Connection, alerts: Iterable[tuple[AlertMessage, int]]
) -> None:
    """For the archiver, so that alerts have timelines even where no `notify` runs."""
    if live := [pair for pair in alerts if belongs_on_a_timeline(pair[0])]:
        archive(connection, alert_entries(live, _parsed(stored_fleet(connection)[1])))


@lru_cache(maxsize=1)
def _parsed(fleet_text: str) -> Fleet:
    return parse_fleet(fleet_text, "in force")


def has_paged(connection: psycopg.Connection) -> bool:
    query = f"SELECT FROM handling WHERE what IN {DELIVERIES} LIMIT 1"
    return bool(connection.execute(query).rowcount)


def _copy(pipeline: Any, entries: Iterable[Entry]) -> None:
    entries = list(entries)
    episodes = " ".join({entry.episode for entry in entries})
    pipeline.xadd(CHANGES, {"episodes": episodes}, maxlen=LOGGED_CHANGES)
    for entry in entries:
        pipeline.hsetnx(_key(entry.episode), entry.id, msgspec.json.encode(entry))
        if entry.what == "ended":
            pipeline.zadd(ENDED, {entry.episode: entry.time.timestamp()})
        if report := entry.report:
            pipeline.sadd(UNSETTLED, entry.episode)
            pipeline.sadd(_unit_key(report.namespace, report.transformer), entry.episode)


def _key(episode: str) -> str:
    return f"{PREFIX}episode:{episode}"


def _unit_key(namespace: str, transformer: str) -> bytes:
    return f"{PREFIX}unit:{namespace}:{transformer}".encode(errors="replace")
