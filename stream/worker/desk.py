"""What the live flow and the judging of history share, and the one way that either has effect."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import msgspec

from models.learning.model import default_model
from models.units import Fleet
from stream.kafka.batch import Batch
from stream.kafka.outbox import Letter, Outbox
from stream.kafka.topics import ALERTS
from stream.messages import AlertMessage, Reading, UnitKey
from stream.settings import Settings
from stream.stores.fleet_store import LiveFleet
from stream.stores.model_store import live_model
from stream.stores.redis_client import connect_redis
from stream.stores.state_store import Overtaken, Progress, StateStore, Update


@dataclass(eq=False)
class Meanwhile:
    """The readings that some transformers get while their history is being judged."""

    partition: int
    keys: set[UnitKey]
    revision: bytes | None
    """It is complete only while this is the partition's: another worker may have taken over."""
    messages: list[Reading] = field(default_factory=list)


@dataclass(slots=True)
class Outcome:
    """What one piece of work on a partition has to publish and to save."""

    partition: int
    based_on: Progress
    update: Update
    alerts: Sequence[AlertMessage] = ()
    letters: Iterable[Letter] = ()
    judged: Batch | None = None
    reached: dict[str, Any] = field(default_factory=dict)
    """The fields of `Progress` that change."""


class Desk:
    """Hold `lock` from reading a partition's progress until `commit` returns."""

    def __init__(self, settings: Settings, fleet: Fleet, on_progress: Callable[[], None]) -> None:
        self.settings, self.on_progress = settings, on_progress
        self.store = StateStore(connect_redis(settings))
        self.outbox = Outbox(settings)
        self.model, self.fleet = default_model(), fleet
        self.live_fleet = LiveFleet(self.store.client, fleet)
        self.lock = threading.RLock()
        self.meanwhile: list[Meanwhile] = []
        self.interrupted: dict[int, int] = {}
        """By partition, the offset up to which results may be published but were not saved."""
        self.has_stale = threading.Event()
        self.history_is_down = False
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._refreshed_at = float("-inf")

    def refresh(self, every_seconds: float = 1) -> None:
        """Switch to the live model and settings, and say that this worker is alive."""
        with self.lock:
            if time.monotonic() - self._refreshed_at >= every_seconds:
                self.model = live_model(self.store.client, self.model)
                self.fleet = self.live_fleet()
                self.store.announce(self._name, self.settings.partitions, self.model.version)
                self._refreshed_at = time.monotonic()

    def commit(self, *outcomes: Outcome) -> list[Progress]:
        """Publish, then save, for partitions that all differ. The order makes a crash harmless.

        1. Alerts, so that every reading in history has had its own sent.
        2. Assessments and rejects.
        3. States. Saved any earlier, one could say "already alarmed" of an alarm never sent.
        """
        if any(self.store.progress(each.partition) != each.based_on for each in outcomes):
            raise Overtaken  # What was loaded may be incomplete.
        self.interrupted |= {o.partition: o.reached["offset"] for o in outcomes if o.judged}
        self.outbox.deliver(
            (ALERTS, each.partition, alert.transformer, msgspec.json.encode(alert))
            for each in outcomes
            for alert in each.alerts
        )
        self.outbox.deliver(chain.from_iterable(each.letters for each in outcomes))
        return list(map(self._save, outcomes))

    def _save(self, outcome: Outcome) -> Progress:
        partition, update, judged = outcome.partition, outcome.update, outcome.judged
        if outcome.alerts:
            update.counts["alerts"] = len(outcome.alerts)
        update.fleet = self.fleet
        saved = self.store.save(partition, outcome.based_on, update, **outcome.reached)

        if judged:
            del self.interrupted[partition]
        for kept in self.meanwhile:
            if (kept.partition, kept.revision) == (partition, outcome.based_on.revision):
                kept.revision = saved.revision
                kept.messages += judged.split(kept.keys)[0].messages() if judged else []
        if any(update.stale.values()):
            self.has_stale.set()
        return saved
