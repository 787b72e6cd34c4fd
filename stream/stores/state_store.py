"""What is true now, in Redis: each transformer's state and alerts, by partition."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Any, Self
from urllib.parse import urlsplit

import msgspec
import numpy as np
import redis
from numpy.typing import NDArray
from redis.backoff import NoBackoff
from redis.retry import Retry

from models.engine.state import STATE_DTYPE, STATE_FORMAT, new_states
from models.errors import DgawatchError
from stream.kafka.decoding import Record
from stream.kafka.topics import home_partition
from stream.messages import UnitKey
from stream.settings import Settings
from stream.stores.standing_alerts import AlertRecord

PREFIX = f"dgawatch:{STATE_FORMAT}:"  # The number is the format of everything under it.
LAYOUT, COUNTERS, WORKERS = (PREFIX + name for name in ("partitions", "counters", "workers"))
SEPARATOR = "\x1f"  # Names hold no control characters.
WORKER_TIMEOUT_SECONDS = 30
LATENCY_BOUNDS_SECONDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 30.0, 300.0, float("inf"))

# The state is opaque here, because NumPy copies a structure field by field, which is slow.
_RECORD = np.dtype(
    [("advanced_at", "<f8"), ("holds_alerts", "?"), ("state", f"V{STATE_DTYPE.itemsize}")]
)
_NEW_RECORD = np.array([(0, False, new_states(1).tobytes())], _RECORD).tobytes()

_decode_alerts = msgspec.json.Decoder(list[AlertRecord]).decode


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
    holds_alerts: NDArray[np.bool_]
    """Whether any of its alerts is `held`."""

    @classmethod
    def from_records(cls, keys: list[UnitKey], values: Iterable[bytes | None]) -> Self:
        """None stands for a transformer that has never reported."""
        records = np.frombuffer(b"".join([value or _NEW_RECORD for value in values]), _RECORD)
        states = records["state"].copy().view(STATE_DTYPE)
        return cls(keys, states, records["advanced_at"].copy(), records["holds_alerts"].copy())

    def to_records(self) -> list[bytes]:
        records = np.empty(len(self.keys), _RECORD)
        records["advanced_at"], records["holds_alerts"] = self.advanced_at, self.holds_alerts
        records["state"] = self.states.view(_RECORD["state"])
        return records.view(f"V{_RECORD.itemsize}").tolist()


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


class StateStore:
    def __init__(self, client: redis.Redis) -> None:
        self.client: Any = client

    # What workers use. Each write names the revision that it is based on.

    def progress(self, partition: int) -> Progress:
        fields = ("revision", "offset", "received_ms")
        revision, offset, received_ms = self.client.hmget(_key("progress", partition), fields)
        return Progress(revision, int(offset) if offset else None, int(received_ms or 0))

    def load(self, partition: int, keys: list[UnitKey]) -> tuple[StoredUnits, list[UnitKey]]:
        """Return the units, and the keys of those that are new."""
        values = self._values("units", partition, keys)
        new = [key for key, value in zip(keys, values, strict=True) if value is None]
        return StoredUnits.from_records(keys, values), new

    def load_alerts(self, partition: int, keys: list[UnitKey]) -> list[list[AlertRecord]]:
        return [_decode_alerts(value or b"[]") for value in self._values("alerts", partition, keys)]

    def count(self, partitions: int) -> int:
        pipeline = self.client.pipeline(transaction=False)
        for partition in range(partitions):
            pipeline.hlen(_key("units", partition))
        return sum(pipeline.execute())

    def save(
        self,
        partition: int,
        based_on: Progress,
        offset: int | None,
        received_ms: int = 0,
        units: StoredUnits | None = None,
        alerts: Mapping[UnitKey, list[AlertRecord]] | None = None,
        counts: Mapping[str, float] | None = None,
    ) -> Progress:
        """Write everything or, raising `Overtaken`, nothing."""
        progress_key = _key("progress", partition)
        # A counter would repeat itself after Redis is emptied.
        saved = Progress(b"%d" % time.time_ns(), offset, received_ms)
        with self.client.pipeline() as pipeline:
            pipeline.watch(progress_key)
            if pipeline.hget(progress_key, "revision") != based_on.revision:
                raise Overtaken
            pipeline.multi()
            if units and units.keys:
                pairs = zip(map(SEPARATOR.join, units.keys), units.to_records(), strict=True)
                pipeline.execute_command("HSET", _key("units", partition), *chain(*pairs))
            if alerts:
                encoded = {SEPARATOR.join(k): msgspec.json.encode(v) for k, v in alerts.items()}
                pipeline.hset(_key("alerts", partition), mapping=encoded)
            for name, amount in (counts or {}).items():
                pipeline.hincrbyfloat(COUNTERS, name, amount)
            fields = {name: "" if value is None else value for name, value in asdict(saved).items()}
            pipeline.hset(progress_key, mapping=fields)
            try:
                pipeline.execute()
            except redis.WatchError:
                raise Overtaken from None
        return saved

    def announce(self, worker: str, partitions: int, model_version: int) -> None:
        """Record that a worker is alive, and forget those that are not."""
        gone = self.client.hgetall(WORKERS).keys() - {name.encode() for name in self.workers()}
        pipeline = self.client.pipeline()
        if gone:
            pipeline.hdel(WORKERS, *gone)
        pipeline.hset(WORKERS, worker, msgspec.json.encode([time.time(), model_version]))
        pipeline.set(LAYOUT, partitions).execute()

    def forget(self, partition: int, keys: list[UnitKey]) -> None:
        for kind in ("units", "alerts"):
            self.client.hdel(_key(kind, partition), *map(SEPARATOR.join, keys))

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

    def alerts(self, key: UnitKey | None = None) -> list[AlertRecord]:
        """Return the standing and lately ended alerts of one transformer, or of all."""
        if key:
            return self.load_alerts(home_partition(key[1], self._whole_partitions()), [key])[0]
        return [record for _, value in self._scan("alerts") for record in _decode_alerts(value)]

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
            for field, value in self.client.hscan_iter(_key(kind, partition), count=2000):
                namespace, transformer = field.decode().split(SEPARATOR)
                yield (namespace, transformer), value
        self._whole_partitions()  # Redis may have been emptied during the scan.

    def _whole_partitions(self) -> int:
        partitions = int(self.client.get(LAYOUT) or 0)
        if not partitions or any(self.progress(p).offset is None for p in range(partitions)):
            raise StatesUnavailable(
                "Redis does not hold the fleet's states yet. A worker rebuilds them from history: "
                "check that a worker, the archiver and PostgreSQL are running."
            )
        return partitions
