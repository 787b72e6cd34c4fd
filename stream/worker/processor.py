"""What a worker does with a fetch of Kafka records, from decoding to saving the states."""

import time
from collections.abc import Callable, Mapping
from itertools import chain

import numpy as np
from msgspec.json import encode as to_json

from models.engine.judge import judge
from models.engine.snapshot import watched_source
from models.readings import Source
from models.units import Fleet
from models.verdicts import Assessments, Quality
from stream.handling.acknowledge_rows import acknowledgements
from stream.handling.journal import remember
from stream.kafka.batch import Batch
from stream.kafka.decoding import Fetch, Step, decode_in_steps, reject_reading
from stream.kafka.outbox import Letter
from stream.kafka.topics import ASSESSMENTS, READINGS, REJECTS, home_partition
from stream.settings import Settings
from stream.stores.fleet_store import settings_digest
from stream.stores.fleet_view import CATCHING_UP_SECONDS
from stream.stores.standing_alerts import open_alerts
from stream.stores.state_store import LATENCY_BOUNDS_SECONDS, Progress, Update
from stream.stores.stored_units import NO_SLOT, StoredUnits
from stream.worker.caretaker import Caretaker
from stream.worker.desk import Desk, Outcome
from stream.worker.live_alerts import stop_waiting, track_alerts
from stream.worker.redelivery import not_in_history
from stream.worker.results import assessment_messages

SHARED_ROWS = 5000
"""Up to so many readings of several partitions share their waits for Kafka."""


class Processor:
    """Any call may be repeated after an error, by this worker or another, with no harm."""

    def __init__(
        self, settings: Settings, fleet: Fleet, on_progress: Callable[[], None] = lambda: None
    ) -> None:
        self.desk = Desk(settings, fleet, on_progress)
        self.caretaker = Caretaker(self.desk)
        self._store = self.desk.store
        self._just_rebuilt: set[int] = set()

    def refresh(self) -> None:
        self.desk.refresh()

    def ensure_states(self, partition: int, finished: int) -> Progress:
        """Rebuild the partition if Redis has lost any of the work before offset `finished`."""
        with self.desk.lock:
            progress = self._store.progress(partition)
            if progress.offset is not None and progress.offset >= finished:
                return progress
            self._just_rebuilt.add(partition)
            return self.caretaker.rebuild(partition, finished)

    def tend(self, partition: int, finished: int) -> None:
        """Do what cannot wait for the partition's next reading."""
        self.ensure_states(partition, finished)
        stop_waiting(self.desk, partition, time.time())

    def process(self, fetch: Fetch, finished: Mapping[int, int] | None = None) -> None:
        """Take each partition's consecutive records from decoding to saving.

        The caller commits their offsets afterwards. After a crash, records that were not saved are
        judged again from the old states, and give the same ids.
        """
        desk, done = self.desk, list[Outcome]()
        with desk.lock:
            self.refresh()
            starts = {p: self.ensure_states(p, (finished or {}).get(p, 0)) for p in fetch}
            for partition, progress in starts.items():
                for step in decode_in_steps(progress.unsaved(fetch[partition]), partition):
                    done.append(self._judge(partition, progress, step, done))
                    if step.is_full or sum(len(each.judged or ()) for each in done) >= SHARED_ROWS:
                        *_, progress = desk.commit(*done)
                        done.clear()
                        desk.on_progress()
            desk.commit(*done)
            desk.on_progress()
            if desk.history_is_down:
                for partition in fetch:
                    stop_waiting(desk, partition, time.time())

    def _judge(
        self, partition: int, progress: Progress, step: Step, unsaved: list[Outcome]
    ) -> Outcome:
        """Load the states of a decoded step, judge it, and word its results."""
        desk, now, batch, last = self.desk, time.time(), step.batch, step.records[-1]
        letters: list[Letter] = [(REJECTS, partition, None, to_json(r)) for r in step.rejects]

        if partition in self._just_rebuilt:
            batch = not_in_history(desk, partition, batch)
            if 0 < len(batch) == len(step.batch):
                self._just_rebuilt.remove(partition)
        batch, units = self._load(partition, batch, last.timestamp, letters, unsaved)

        _, assessed, raised = judge(units.states, batch.readings, desk.model, desk.fleet)
        _note_arrivals(units, batch, assessed, now)
        alerts, update = track_alerts(desk, partition, batch, units, assessed, raised, now)
        update.counts = _counts(len(batch), time.time() - step.records[0].timestamp / 1000)
        self._acknowledge(partition, batch, update)

        results = assessment_messages(
            batch.units, batch.readings, assessed, desk.model.version, batch.load_ids
        )
        outgoing = chain(letters, ((ASSESSMENTS, partition, None, r) for r in results))
        reached = {"offset": last.offset + 1, "received_ms": last.timestamp}
        return Outcome(partition, progress, update, alerts, outgoing, batch, reached)

    def _acknowledge(self, partition: int, batch: Batch, update: Update) -> None:
        if not (rows := np.flatnonzero(batch.readings.source == Source.acknowledge)).size:
            return
        for row in batch.take(rows).messages():
            key = row.namespace, row.transformer
            records = update.alerts.get(key) or self._store.load_alerts(partition, [key])[key]
            standing = open_alerts(records).values()
            remember(self._store.client, acknowledgements(row, standing, self.desk.fleet))

    def _load(
        self,
        partition: int,
        batch: Batch,
        received_ms: int,
        letters: list[Letter],
        unsaved: list[Outcome],
    ) -> tuple[Batch, StoredUnits]:
        """Return the readings to judge here with their states, adding letters for the others."""
        partitions, limit = self.desk.settings.partitions, self.desk.settings.max_transformers
        # Client libraries disagree on where a key belongs, and a state must have one home.
        if strays := {u for u in batch.units if home_partition(u[1], partitions) != partition}:
            moved, batch = batch.split(strays)
            for m in moved.messages():
                home = home_partition(m.transformer, partitions)
                letters.append((READINGS, home, m.transformer, to_json(m)))
        units, new = self._store.load(partition, batch.units)
        if new:
            coming = sum((o.update.units.slot == NO_SLOT).sum() for o in unsaved if o.update.units)
            room = max(0, limit - self._store.count(partitions) - coming)
            if surplus := set(new[room:]):
                refused, batch = batch.split(surplus)
                units, _ = self._store.load(partition, batch.units)
                reason = f"There are already {limit} transformers. Raise max_transformers."
                for m in refused.messages():
                    rejected = reject_reading(m, received_ms, "too many transformers", reason)
                    letters.append((REJECTS, partition, None, to_json(rejected)))
            for unit in np.flatnonzero(units.settings == 0).tolist():
                settings = self.desk.fleet.settings_for(units.keys[unit][1])
                units.settings[unit] = settings_digest(settings)
        return batch, units


def _note_arrivals(units: StoredUnits, batch: Batch, assessed: Assessments, now: float) -> None:
    unit = batch.readings.unit
    is_news = (assessed.quality != Quality.duplicate) & (assessed.quality != Quality.late)
    is_news &= batch.readings.source == watched_source(units.states)[unit]
    # A file's old readings are no sign of life, though its unit is not silent before they end.
    is_loaded = batch.load_ids != 0
    is_arriving = (units.rows == 0) | (now - units.advanced_at <= CATCHING_UP_SECONDS)
    units.advanced_at[unit[is_news & (~is_loaded | is_arriving[unit])]] = now
    units.rows[:] += np.bincount(unit, minlength=len(units.keys))
    last_rows = np.zeros(len(units.keys), np.intp)
    last_rows[unit] = np.arange(len(unit))
    units.in_backfill[:] = batch.backfill[last_rows]
    units.advanced_at[is_loaded[last_rows] & ~units.in_backfill] = 0


def _counts(readings: int, latency_seconds: float) -> dict[str, float]:
    """Every reading is charged the latency of the oldest in its step."""
    bound = next(bound for bound in LATENCY_BOUNDS_SECONDS if latency_seconds <= bound)
    return {
        "assessed": readings,
        "latency_sum": readings * max(latency_seconds, 0),
        f"latency_{bound}": readings,
    }
