"""What a worker does with a batch of Kafka records, from decoding to saving the states."""

import bisect
import os
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

import msgspec
import numpy as np
from msgspec.json import encode as to_json

from models.engine.judge import judge
from models.engine.snapshot import watched_source
from models.engine.state import new_states
from models.learning.model import default_model
from models.readings import EPOCH
from models.units import Fleet
from models.verdicts import Alert, Quality
from stream.kafka.decoding import Batch, Record, decode, reject, to_batch
from stream.kafka.outbox import Letter, Outbox
from stream.kafka.topics import ALERTS, ASSESSMENTS, READINGS, REJECTS, home_partition
from stream.messages import AlertMessage, Reading, UnitKey, stable_id
from stream.settings import Settings
from stream.stores.model_store import live_model
from stream.stores.standing_alerts import AlertRecord, apply_alert, release_held
from stream.stores.state_store import (
    LATENCY_BOUNDS_SECONDS,
    Overtaken,
    Progress,
    StateStore,
    StoredUnits,
    connect_redis,
)
from stream.worker import results
from stream.worker.rebuild import rebuild_partition

STEP_BYTES = 1_500_000  # Bounds memory, and keeps a step's assessments within one message.
STEP_TRANSFORMERS = 2500  # Each state is copied several times on its way from and to Redis.


def compile_engine() -> None:
    """The engine compiles on first use, which must not look like a stall or delay an alarm."""
    judge(new_states(1), to_batch([Reading("", EPOCH)]).readings, default_model(), Fleet())


class Processor:
    """Any call may be repeated after an error, by this worker or another, with no harm."""

    def __init__(
        self, settings: Settings, fleet: Fleet, on_progress: Callable[[], None] = lambda: None
    ) -> None:
        self._settings, self._fleet, self._on_progress = settings, fleet, on_progress
        self._store = StateStore(connect_redis(settings))
        self._outbox = Outbox(settings)
        self._model = default_model()
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._refreshed_at = -np.inf
        compile_engine()

    def refresh(self) -> None:
        """Once a second, switch to the live model and say that this worker is alive."""
        if time.monotonic() - self._refreshed_at >= 1:
            self._model = live_model(self._store.client, self._model)
            self._store.announce(self._name, self._settings.partitions, self._model.version)
            self._refreshed_at = time.monotonic()

    def ensure_states(self, partition: int, finished: int) -> Progress:
        """Rebuild the partition if Redis has lost any of the work before offset `finished`."""
        progress = self._store.progress(partition)
        if progress.offset is not None and progress.offset >= finished:
            return progress
        judging = (self._model, self._fleet)
        return rebuild_partition(
            self._settings, self._store, *judging, partition, finished, self._on_progress
        )

    def process(self, partition: int, records: Sequence[Record], finished: int = 0) -> None:
        """Take consecutive records of a partition from decoding to saving.

        The caller commits their offsets afterwards. The order of effects makes a crash harmless:
        records that were not saved are judged again from the old states, and give the same ids.
        """
        self.refresh()
        progress = self.ensure_states(partition, finished)
        steps = list(_steps(progress.unsaved(records)))
        while steps:
            step, now = steps.pop(0), time.time()

            # 1. Decode.
            batch, rejects = decode(step, partition)
            if len(batch.units) > STEP_TRANSFORMERS and (half := len(step) // 2):
                steps[:0] = step[:half], step[half:]
                continue
            letters: list[Letter] = [(REJECTS, partition, None, to_json(r)) for r in rejects]

            # 2. Load.
            batch, units = self._admit(partition, batch, step[-1].timestamp, letters)
            readings = batch.readings

            # 3. Judge.
            _, assessed, raised = judge(units.states, readings, self._model, self._fleet)
            is_news = (assessed.quality != Quality.duplicate) & (assessed.quality != Quality.late)
            is_news &= readings.source == watched_source(units.states)[readings.unit]
            units.advanced_at[readings.unit[is_news]] = now
            alerts, told = self._track_alerts(partition, batch, units, raised, now)
            if len(readings):
                message = results.assessment_message(batch, assessed, self._model.version)
                letters.append((ASSESSMENTS, partition, None, msgspec.msgpack.encode(message)))

            # 4. Publish. Alerts go first, so that every reading in history has had its own sent.
            if self._store.progress(partition) != progress:  # What was loaded may be incomplete.
                raise Overtaken
            self._outbox.deliver((ALERTS, partition, a.transformer, to_json(a)) for a in alerts)
            self._outbox.deliver(letters)

            # 5. Save. Any earlier, a state could say "already alarmed" of an alarm never sent.
            counts = _counts(len(readings), len(alerts), time.time() - step[0].timestamp / 1000)
            reached = step[-1].offset + 1, step[-1].timestamp
            progress = self._store.save(partition, progress, *reached, units, told, counts)
            self._on_progress()

    def _admit(
        self, partition: int, batch: Batch, received_ms: int, letters: list[Letter]
    ) -> tuple[Batch, StoredUnits]:
        """Return the readings to judge here with their states, adding letters for the others."""
        partitions, limit = self._settings.partitions, self._settings.max_transformers
        # Client libraries disagree on where a key belongs, and a state must have one home.
        if strays := {u for u in batch.units if home_partition(u[1], partitions) != partition}:
            batch, moved = _without(batch, strays)
            for m in moved:
                home = home_partition(m.transformer, partitions)
                letters.append((READINGS, home, m.transformer, to_json(m)))
        units, new = self._store.load(partition, batch.units)
        if new:
            room = max(0, limit - self._store.count(partitions))
            if surplus := set(new[room:]):
                batch, refused = _without(batch, surplus)
                units, _ = self._store.load(partition, batch.units)
                reason = f"There are already {limit} transformers. Raise max_transformers."
                for payload in map(to_json, refused):
                    message = reject(stable_id(payload), received_ms, reason, payload)
                    letters.append((REJECTS, partition, None, to_json(message)))
        return batch, units

    def _track_alerts(
        self, partition: int, batch: Batch, units: StoredUnits, raised: list[Alert], now: float
    ) -> tuple[list[AlertMessage], dict[UnitKey, list[AlertRecord]]]:
        """Return the alerts to publish, and the changed records of which alerts stand."""
        unit_of_row = batch.readings.unit
        holding = np.flatnonzero(units.holds_alerts).tolist()
        touched = list({*holding, *(int(unit_of_row[alert.row]) for alert in raised)})
        keys = [batch.units[unit] for unit in touched]
        records = dict(zip(touched, self._store.load_alerts(partition, keys), strict=True))
        alerts = [
            apply_alert(records[unit_of_row[alert.row]], results.alert_message(batch, alert), now)
            for alert in raised
        ]
        if held := {unit for unit in touched if any(record.held for record in records[unit])}:
            last_messages = dict(zip(unit_of_row.tolist(), batch.messages, strict=True))
            for unit in [unit for unit in held if not last_messages[unit].backfill]:
                alerts += release_held(records[unit], now)
                held.remove(unit)
        units.holds_alerts[touched] = [unit in held for unit in touched]
        return alerts, dict(zip(keys, records.values(), strict=True))


def _steps(records: Sequence[Record]) -> Iterator[Sequence[Record]]:
    sizes = list(accumulate([len(record.value or b"") for record in records], initial=0))
    start = 0
    while start < len(records):
        end = bisect.bisect_left(sizes, sizes[start] + STEP_BYTES, start + 1, len(records))
        yield records[start:end]
        start = end


def _without(batch: Batch, keys: set[UnitKey]) -> tuple[Batch, list[Reading]]:
    """Return the batch less these transformers, and their readings."""
    kept: list[Reading] = []
    removed: list[Reading] = []
    for message in batch.messages:
        (removed if (message.namespace, message.transformer) in keys else kept).append(message)
    return to_batch(kept), removed


def _counts(readings: int, alerts: int, latency_seconds: float) -> dict[str, float]:
    """Every reading is charged the latency of the oldest in its step."""
    bound = next(bound for bound in LATENCY_BOUNDS_SECONDS if latency_seconds <= bound)
    return {
        "assessed": readings,
        "alerts": alerts,
        "latency_sum": readings * max(latency_seconds, 0),
        f"latency_{bound}": readings,
    }
