"""What is true now, in Redis: each transformer's state and alerts, by partition."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import batched, chain, compress
from typing import Any

import msgspec
import numpy as np
import redis
from numpy.typing import NDArray

from models.engine.state import STATE_FORMAT
from models.errors import DgawatchError
from models.units import Fleet
from stream.kafka.decoding import Record
from stream.kafka.topics import home_partition
from stream.messages import UnitKey
from stream.stores.staleness import Stale, Waiting
from stream.stores.standing_alerts import AlertRecord, shown_until
from stream.stores.stored_units import NO_SLOT, StoredUnits, notes_of
from stream.stores.summaries import SUMMARY, summarise

PREFIX = f"dgawatch:{STATE_FORMAT}:"  # The number is the format of everything under it.
LAYOUT, COUNTERS, WORKERS = (PREFIX + name for name in ("partitions", "counters", "workers"))
SEPARATOR = "\x1f"  # Names hold no control characters.
WORKER_TIMEOUT_SECONDS = 30
LATENCY_BOUNDS_SECONDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 30.0, 300.0, float("inf"))

FIELDS_PER_COMMAND = 2000
# One command for each run of slots would cost the worker more than the state does.
_WRITE_RUNS = """
local from = 1
for run = 1, #ARGV[1], 8 do
    local start, size = struct.unpack('<i4i4', ARGV[1], run)
    redis.call('SETRANGE', KEYS[1], start, string.sub(ARGV[2], from, from + size - 1))
    from = from + size
end
"""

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
    slots: int = 0
    """How many summaries the partition has."""
    alerts: int = 0
    """Changes whenever its alerts may have."""

    def unsaved(self, records: Sequence[Record]) -> Sequence[Record]:
        """Drop redelivered records. A broker that lost its tail reuses offsets, but not times."""
        if records[0].offset >= (offset := self.offset or 0):
            return records
        return [r for r in records if r.offset >= offset or r.timestamp > self.received_ms]


@dataclass(slots=True)
class Update:
    """What to write to a partition in one step. None deletes a transformer's entry."""

    units: StoredUnits | None = None
    removed: list[UnitKey] = field(default_factory=list)
    """Some of `units`."""
    fleet: Fleet = field(default_factory=Fleet)
    """The settings under which to summarise `units`."""
    alerts: dict[UnitKey, list[AlertRecord]] = field(default_factory=dict)
    stale: dict[UnitKey, Stale | None] = field(default_factory=dict)
    waiting: dict[UnitKey, Waiting | None] = field(default_factory=dict)
    counts: dict[str, float] = field(default_factory=dict)


def _key(kind: str, partition: int) -> str:
    return f"{PREFIX}{kind}:{partition}"


def _unit_key(field: bytes) -> UnitKey:
    namespace, transformer = field.decode().split(SEPARATOR)
    return namespace, transformer


class StateStore:
    def __init__(self, client: redis.Redis) -> None:
        self.client: Any = client
        self._shown: dict[int, tuple[int, float, list[AlertRecord]]] = {}

    # What workers use. Each write names the revision that it is based on.

    def progress(self, partition: int) -> Progress:
        fields = self.client.hmget(_key("progress", partition), Progress.__match_args__)
        revision, offset, *numbers = fields
        return Progress(revision, int(offset) if offset else None, *(int(n or 0) for n in numbers))

    def load(self, partition: int, keys: list[UnitKey]) -> tuple[StoredUnits, list[UnitKey]]:
        """Return the units, and the keys of those that are new."""
        units = StoredUnits.from_records(keys, self._values("units", partition, keys))
        return units, [keys[row] for row in np.flatnonzero(units.slot == NO_SLOT).tolist()]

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
        for found in batched(self._scan_partition("units", partition), 2000, strict=False):
            keys, records = zip(*found, strict=True)
            notes = notes_of(records)
            yield from zip(keys, notes["settings"].tolist(), notes["rows"].tolist(), strict=True)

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
        with self.client.pipeline() as pipeline:
            pipeline.watch(progress_key)
            if pipeline.hget(progress_key, "revision") != based_on.revision:
                raise Overtaken
            pipeline.multi()
            if update.units and update.units.keys:
                slots = _write_units(pipeline, partition, update.units, update, based_on.slots)
                saved = replace(saved, slots=slots)
            if update.alerts:
                ends = {SEPARATOR.join(k): shown_until(v) for k, v in update.alerts.items()}
                pipeline.zadd(_key("shown", partition), ends)
                saved = replace(saved, alerts=time.time_ns())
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
        """Raise `Overtaken` if a worker wrote to the partition meanwhile."""
        progress = self.progress(partition)
        update = Update(self.load(partition, keys)[0], keys, alerts={key: [] for key in keys})
        update.stale, update.waiting = dict.fromkeys(keys), dict.fromkeys(keys)
        self.save(partition, progress, update)

    def drop_older_formats(self) -> None:
        for version in range(1, STATE_FORMAT):
            for key in self.client.scan_iter(f"dgawatch:{version}:*"):
                self.client.unlink(key)

    # What pages and metrics use.

    def summaries(self) -> tuple[list[bytes], list[NDArray[np.void]]]:
        """Return a line of namespace, `SEPARATOR` and name, and a `SUMMARY`, for each slot.

        Both are by partition.
        """
        names, rows = [], []
        for partition in range(self._whole_partitions()):
            found = self.client.mget(_key("names", partition), _key("summaries", partition))
            names.append(found[0] or b"")
            rows.append(found[1] or b"")
        self._whole_partitions()  # Redis may have been emptied meanwhile.
        return names, [np.frombuffer(own, SUMMARY) for own in rows]

    def units(self, keys: list[UnitKey] | None = None) -> StoredUnits:
        """Return those of these transformers that have a state, or all of every namespace."""
        found = dict(self._scan("units") if keys is None else self._find("units", keys))
        return StoredUnits.from_records(list(found), list(found.values()))

    def unit(self, namespace: str, transformer: str) -> StoredUnits:
        """Return one transformer, or none if it has never reported."""
        return self.units([(namespace, transformer)])

    def names(self, namespace: str) -> list[str]:
        partitions = range(self._whole_partitions())
        fields = chain.from_iterable(self.client.hkeys(_key("units", p)) for p in partitions)
        return [name for space, name in map(_unit_key, fields) if space == namespace]

    def alerts(self, *keys: UnitKey) -> list[AlertRecord]:
        """Return the standing and lately ended alerts of these transformers, or of all."""
        return _alert_records(self._find("alerts", keys) if keys else self._scan("alerts"))

    def alerts_shown(self, now: float) -> list[AlertRecord]:
        """Return those of the transformers that have any to show, or had at the last look."""
        found: list[AlertRecord] = []
        for partition in range(self._whole_partitions()):
            version, known = self.progress(partition).alerts, self._shown.get(partition)
            if not known or known[0] != version or known[1] > now:
                fields = self.client.zrangebyscore(_key("shown", partition), now, "inf")
                values = self.client.hmget(_key("alerts", partition), fields) if fields else []
                records = _alert_records(zip(fields, values, strict=True))
                known = self._shown[partition] = version, now, records
            found += known[2]
        self._whole_partitions()
        return found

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
        name, values = _key(kind, partition), []
        for fields in batched(map(SEPARATOR.join, keys), FIELDS_PER_COMMAND, strict=False):
            values += self.client.execute_command("HMGET", name, *fields)
        return values

    def _find(self, kind: str, keys: Iterable[UnitKey]) -> Iterator[tuple[UnitKey, bytes]]:
        partitions, by_partition = self._whole_partitions(), defaultdict(list)
        for key in keys:
            by_partition[home_partition(key[1], partitions)].append(key)
        for partition, own in by_partition.items():
            pairs = zip(own, self._values(kind, partition, own), strict=True)
            yield from ((key, value) for key, value in pairs if value)
        self._whole_partitions()

    def _scan(self, kind: str) -> Iterator[tuple[UnitKey, bytes]]:
        for partition in range(self._whole_partitions()):
            yield from self._scan_partition(kind, partition)
        self._whole_partitions()  # Redis may have been emptied during the scan.

    def _scan_partition(self, kind: str, partition: int) -> Iterator[tuple[UnitKey, bytes]]:
        for name, value in self.client.hscan_iter(_key(kind, partition), count=2000):
            yield _unit_key(name), value

    def _whole_partitions(self) -> int:
        partitions, pipeline = int(self.client.get(LAYOUT) or 0), self.client.pipeline(False)
        for partition in range(partitions):
            pipeline.hget(_key("progress", partition), "offset")
        if not partitions or not all(pipeline.execute()):
            raise StatesUnavailable(
                "Redis does not hold the fleet's states yet. A worker rebuilds them from history: "
                "check that a worker, the archiver and PostgreSQL are running."
            )
        return partitions


def _alert_records(entries: Iterable[tuple[object, bytes | None]]) -> list[AlertRecord]:
    return [record for _, text in entries if text for record in _DECODERS["alerts"](text)]


def _write_units(
    pipeline: Any, partition: int, units: StoredUnits, update: Update, slots: int
) -> int:
    """Queue the records and their summaries, and return how many slots there will then be."""
    fields, is_new = list(map(SEPARATOR.join, units.keys)), units.slot == NO_SLOT
    units = replace(units, slot=np.where(is_new, slots + is_new.cumsum() - 1, units.slot))
    if is_new.any():
        pipeline.append(_key("names", partition), "\n".join([*compress(fields, is_new), ""]))
    pairs = chain.from_iterable(zip(fields, units.to_records(), strict=True))
    for some in batched(pairs, 2 * FIELDS_PER_COMMAND, strict=False):
        pipeline.execute_command("HSET", _key("units", partition), *some)
    summaries = summarise(units, update.fleet)
    if removed := set(update.removed):
        pipeline.hdel(_key("units", partition), *map(SEPARATOR.join, removed))
        summaries["exists"] = [key not in removed for key in units.keys]
    order = np.argsort(units.slot)
    firsts = np.flatnonzero(np.diff(units.slot[order], prepend=-2) != 1)
    runs = np.column_stack([units.slot[order[firsts]], np.diff(firsts, append=len(order))])
    places = (runs * SUMMARY.itemsize).astype("<i4").tobytes()
    pipeline.eval(_WRITE_RUNS, 1, _key("summaries", partition), places, summaries[order].tobytes())
    return slots + int(is_new.sum())
