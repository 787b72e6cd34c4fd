"""What is true now, in Redis: each transformer's state and alerts, by partition."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain, compress
from typing import Any, Self
from urllib.parse import urlsplit

import msgspec
import numpy as np
import redis
from cramjam import lz4
from numpy.typing import NDArray
from redis.backoff import NoBackoff
from redis.retry import Retry

from models.engine.state import NEVER_US, STATE_DTYPE, STATE_FORMAT, new_states
from models.errors import DgawatchError
from stream.kafka.decoding import Record
from stream.kafka.topics import home_partition
from stream.messages import UnitKey
from stream.settings import Settings
from stream.stores.staleness import Stale, Waiting
from stream.stores.standing_alerts import AlertRecord

PREFIX = f"dgawatch:{STATE_FORMAT}:"  # The number is the format of everything under it.
LAYOUT, COUNTERS, WORKERS = (PREFIX + name for name in ("partitions", "counters", "workers"))
SEPARATOR = "\x1f"  # Names hold no control characters.
WORKER_TIMEOUT_SECONDS = 30
LATENCY_BOUNDS_SECONDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 30.0, 300.0, float("inf"))

# The state is opaque here, because NumPy copies a structure field by field, which is slow.
_RECORD = np.dtype(
    [
        ("advanced_at", "<f8"),
        ("settings", "<u8"),
        ("rows", "<i8"),
        ("set_aside_us", "<i8"),
        ("holds_alerts", "?"),
        ("in_backfill", "?"),
        ("state", f"V{STATE_DTYPE.itemsize}"),
    ]
)
_NOTES = (_RECORD.names or ())[:-1]
_NEW_RECORD = np.array([(0, 0, 0, NEVER_US, 0, 0, new_states(1).tobytes())], _RECORD).tobytes()
REMEMBERED_BYTES = 128 * 2**20

_DECODERS: dict[str, Any] = {
    "alerts": msgspec.json.Decoder(list[AlertRecord]).decode,
    "stale": msgspec.json.Decoder(Stale).decode,
    "waiting": msgspec.json.Decoder(Waiting).decode,
}


class StatesUnavailable(DgawatchError):
    """Redis does not hold the whole fleet, so what it holds must not be shown as the fleet."""


class Overtaken(Exception):
    """Another worker wrote to the partition first, or Redis was emptied meanwhile."""


@dataclass(frozen=True, slots=True)
class Progress:
    """How far a partition's states have come. `offset` is None until they are whole."""

    revision: bytes | None
    offset: int | None
    received_ms: int = 0
    requests: int = 0
    """The last id in PostgreSQL's `to_judge` that has been noted."""
    fleet: int = 0
    """A digest of the fleet settings for which the states were last checked."""

    def unsaved(self, records: Sequence[Record]) -> Sequence[Record]:
        """Drop redelivered records. A broker that lost its tail reuses offsets, but not times."""
        if records[0].offset >= (offset := self.offset or 0):
            return records
        return [r for r in records if r.offset >= offset or r.timestamp > self.received_ms]


@dataclass(frozen=True, slots=True)
class StoredUnits:
    """Each array has a row for each of `keys`."""

    keys: list[UnitKey]
    states: NDArray[np.void]
    advanced_at: NDArray[np.float64]
    """The wall time when the state last took a new reading from its `watched_source`."""
    settings: NDArray[np.uint64]
    """A digest of the settings under which its history was judged."""
    rows: NDArray[np.int64]
    """About how long its history is."""
    set_aside_us: NDArray[np.int64]
    """The time of its newest reading that was corrected or retracted."""
    holds_alerts: NDArray[np.bool_]
    """Whether any of its alerts is `held`."""
    in_backfill: NDArray[np.bool_]

    @classmethod
    def from_records(cls, keys: list[UnitKey], values: Iterable[bytes | None]) -> Self:
        """None stands for a transformer that has never reported."""
        records = np.frombuffer(
            b"".join([lz4.decompress_block(v) if v else _NEW_RECORD for v in values]), _RECORD
        )
        states = records["state"].copy().view(STATE_DTYPE)
        return cls(keys, states, *(records[name].copy() for name in _NOTES))

    def to_records(self) -> list[bytes]:
        records = np.empty(len(self.keys), _RECORD)
        for name in _NOTES:
            records[name] = getattr(self, name)
        records["state"] = self.states.view(_RECORD["state"])
        whole, size = records.view(np.uint8).data, _RECORD.itemsize
        # Compressed, a state costs Redis a fraction of the memory and time.
        return [
            bytes(lz4.compress_block(whole[at : at + size])) for at in range(0, len(whole), size)
        ]

    def take(self, kept: NDArray[np.bool_]) -> Self:
        arrays = (getattr(self, name)[kept] for name in ("states", *_NOTES))
        return type(self)(list(compress(self.keys, kept)), *arrays)


@dataclass(slots=True)
class Update:
    """What to write to a partition in one step. None deletes a transformer's entry."""

    units: StoredUnits | None = None
    removed: list[UnitKey] = field(default_factory=list)
    alerts: dict[UnitKey, list[AlertRecord]] = field(default_factory=dict)
    stale: dict[UnitKey, Stale | None] = field(default_factory=dict)
    waiting: dict[UnitKey, Waiting | None] = field(default_factory=dict)
    counts: dict[str, float] = field(default_factory=dict)


def connect_redis(settings: Settings) -> redis.Redis:
    try:
        # After a bare / ? or # in a password, its start is taken for the server, which errors name.
        if "@" in "".join(urlsplit(settings.redis_url)[2:]):
            raise ValueError
        return redis.Redis.from_url(
            settings.redis_url,
            socket_timeout=10,
            socket_connect_timeout=2,
            retry=Retry(NoBackoff(), 0),  # Callers decide what is safe to repeat.
        )
    except ValueError:  # Its text may quote the password.
        raise DgawatchError(
            "redis_url is not valid. Write redis://:PASSWORD@HOST:PORT/0, or rediss:// for TLS, "
            "with special characters percent-encoded."
        ) from None


def _key(kind: str, partition: int) -> str:
    return f"{PREFIX}{kind}:{partition}"


@dataclass(slots=True)
class _Written:
    """Records that this process saved, which Redis still holds while the revision is this one."""

    revision: bytes | None = None
    records: dict[UnitKey, bytes] = field(default_factory=dict)
    size: int = 0


class StateStore:
    def __init__(self, client: redis.Redis) -> None:
        self.client: Any = client
        self._written: dict[int, _Written] = {}

    # What workers use. Each write names the revision that it is based on.

    def progress(self, partition: int) -> Progress:
        fields = self.client.hmget(_key("progress", partition), Progress.__match_args__)
        revision, offset, *numbers = fields
        return Progress(revision, int(offset) if offset else None, *(int(n or 0) for n in numbers))

    def load(
        self, partition: int, keys: list[UnitKey], at: Progress | None = None
    ) -> tuple[StoredUnits, list[UnitKey]]:
        """Return the units, and the keys of those that are new.

        Given the partition's progress, ask Redis only for those that we did not write last.
        """
        written = self._written.get(partition)
        known = written.records if written and at and at.revision == written.revision else {}
        values = list(map(known.get, keys))
        if unknown := [key for key, value in zip(keys, values, strict=True) if value is None]:
            fetched = iter(self._values("units", partition, unknown))
            values = [value or next(fetched) for value in values]
        new = [key for key, value in zip(keys, values, strict=True) if value is None]
        return StoredUnits.from_records(keys, values), new

    def load_alerts(self, partition: int, keys: list[UnitKey]) -> dict[UnitKey, list[AlertRecord]]:
        found = self.entries("alerts", partition, keys)
        return {key: found.get(key, []) for key in keys}

    def entries(
        self, kind: str, partition: int, keys: list[UnitKey] | None = None
    ) -> dict[UnitKey, Any]:
        """Return the `alerts`, `stale` or `waiting` entries of these transformers, or of all."""
        pairs: Iterable[tuple[UnitKey, bytes | None]] = self._scan_partition(kind, partition)
        if keys is not None:
            pairs = zip(keys, self._values(kind, partition, keys), strict=True)
        return {key: _DECODERS[kind](value) for key, value in pairs if value}

    def each_settings(self, partition: int) -> Iterator[tuple[UnitKey, int, int]]:
        """Yield each transformer's key, `settings` and `rows`."""
        for key, value in self._scan_partition("units", partition):
            (record,) = np.frombuffer(bytes(lz4.decompress_block(value)), _RECORD)
            yield key, int(record["settings"]), int(record["rows"])

    def count(self, partitions: int) -> int:
        pipeline = self.client.pipeline(transaction=False)
        for partition in range(partitions):
            pipeline.hlen(_key("units", partition))
        return sum(pipeline.execute())

    def save(self, partition: int, based_on: Progress, update: Update, **reached: Any) -> Progress:
        """Write everything, with the `Progress` reached, or raise `Overtaken` and write nothing."""
        progress_key = _key("progress", partition)
        # A counter would repeat itself after Redis is emptied.
        saved = replace(based_on, revision=b"%d" % time.time_ns(), **reached)
        units = update.units
        records = dict(zip(units.keys, units.to_records(), strict=True)) if units else {}
        with self.client.pipeline() as pipeline:
            pipeline.watch(progress_key)
            if pipeline.hget(progress_key, "revision") != based_on.revision:
                raise Overtaken
            pipeline.multi()
            if records:
                pairs = zip(map(SEPARATOR.join, records), records.values(), strict=True)
                pipeline.execute_command("HSET", _key("units", partition), *chain(*pairs))
            if update.removed:
                pipeline.hdel(_key("units", partition), *map(SEPARATOR.join, update.removed))
            for kind in _DECODERS:
                entries = {SEPARATOR.join(k): v for k, v in getattr(update, kind).items()}
                if kept := {k: msgspec.json.encode(v) for k, v in entries.items() if v}:
                    pipeline.hset(_key(kind, partition), mapping=kept)
                if gone := entries.keys() - kept.keys():
                    pipeline.hdel(_key(kind, partition), *gone)
            for name, amount in update.counts.items():
                pipeline.hincrbyfloat(COUNTERS, name, amount)
            fields = {name: "" if value is None else value for name, value in asdict(saved).items()}
            pipeline.hset(progress_key, mapping=fields)
            try:
                pipeline.execute()
            except redis.WatchError:
                raise Overtaken from None
        written = self._written.get(partition)
        if not written or written.revision != based_on.revision or update.removed:
            written = self._written[partition] = _Written()
        written.revision = saved.revision
        if not update.removed:
            self._remember(written, records)
        return saved

    def _remember(self, written: _Written, records: dict[UnitKey, bytes]) -> None:
        replaced = [written.records.pop(key, b"") for key in records]
        written.size -= sum(map(len, replaced))
        if sum(each.size for each in self._written.values()) < REMEMBERED_BYTES:
            written.records |= records
            written.size += sum(map(len, records.values()))

    def announce(self, worker: str, partitions: int, model_version: int) -> None:
        """Record that a worker is alive, and forget those that are not."""
        gone = self.client.hgetall(WORKERS).keys() - {name.encode() for name in self.workers()}
        pipeline = self.client.pipeline()
        if gone:
            pipeline.hdel(WORKERS, *gone)
        pipeline.hset(WORKERS, worker, msgspec.json.encode([time.time(), model_version]))
        pipeline.set(LAYOUT, partitions).execute()

    def forget(self, partition: int, keys: list[UnitKey]) -> None:
        pipeline = self.client.pipeline()
        for kind in ("units", *_DECODERS):
            pipeline.hdel(_key(kind, partition), *map(SEPARATOR.join, keys))
        pipeline.hset(_key("progress", partition), "revision", time.time_ns()).execute()

    def drop_older_formats(self) -> None:
        for version in range(1, STATE_FORMAT):
            for key in self.client.scan_iter(f"dgawatch:{version}:*"):
                self.client.unlink(key)

    # What pages and metrics use.

    def units(self) -> StoredUnits:
        """Return every transformer of every namespace."""
        found = dict(self._scan("units"))
        return StoredUnits.from_records(list(found), found.values())

    def unit(self, namespace: str, transformer: str) -> StoredUnits:
        """Return one transformer, or none if it has never reported."""
        partition = home_partition(transformer, self._whole_partitions())
        units, new = self.load(partition, [(namespace, transformer)])
        return StoredUnits.from_records([], []) if new else units

    def names(self, namespace: str) -> list[str]:
        partitions = range(self._whole_partitions())
        fields = chain.from_iterable(self.client.hkeys(_key("units", p)) for p in partitions)
        keys = (field.decode().split(SEPARATOR) for field in fields)
        return [name for space, name in keys if space == namespace]

    def alerts(self, key: UnitKey | None = None) -> list[AlertRecord]:
        """Return the standing and lately ended alerts of one transformer, or of all."""
        if key:
            return self.load_alerts(home_partition(key[1], self._whole_partitions()), [key])[key]
        return [record for _, text in self._scan("alerts") for record in _DECODERS["alerts"](text)]

    def counters(self) -> dict[str, float]:
        """Return `assessed`, `alerts`, `latency_sum` and a `latency_BOUND` count per bucket."""
        return {name.decode(): float(n) for name, n in self.client.hgetall(COUNTERS).items()}

    def workers(self) -> dict[str, int]:
        """Return the model version in use by each worker that was lately alive."""
        beats = {
            k.decode(): msgspec.json.decode(v) for k, v in self.client.hgetall(WORKERS).items()
        }
        since = time.time() - WORKER_TIMEOUT_SECONDS
        return {name: version for name, (seen, version) in beats.items() if seen > since}

    def _values(self, kind: str, partition: int, keys: list[UnitKey]) -> list[bytes | None]:
        fields = list(map(SEPARATOR.join, keys))
        return self.client.hmget(_key(kind, partition), fields) if keys else []

    def _scan(self, kind: str) -> Iterator[tuple[UnitKey, bytes]]:
        for partition in range(self._whole_partitions()):
            yield from self._scan_partition(kind, partition)
        self._whole_partitions()  # Redis may have been emptied during the scan.

    def _scan_partition(self, kind: str, partition: int) -> Iterator[tuple[UnitKey, bytes]]:
        for name, value in self.client.hscan_iter(_key(kind, partition), count=2000):
            namespace, transformer = name.decode().split(SEPARATOR)
            yield (namespace, transformer), value

    def _whole_partitions(self) -> int:
        partitions = int(self.client.get(LAYOUT) or 0)
        if not partitions or any(self.progress(p).offset is None for p in range(partitions)):
            raise StatesUnavailable(
                "Redis does not hold the fleet's states yet. A worker rebuilds them from history: "
                "check that a worker, the archiver and PostgreSQL are running."
            )
        return partitions
