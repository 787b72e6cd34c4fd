"""The readings that the benchmarks of a worker send, and the states before them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from models.engine.judge import judge
from models.engine.state import new_states
from models.learning.model import default_model
from models.readings import HOUR_US, Readings, to_time_us
from models.units import Fleet
from simulator.fleet import simulate_fleet
from stream.kafka.outbox import Letter
from stream.kafka.topics import READINGS, home_partition
from stream.messages import LIVE, as_messages
from stream.settings import Settings
from stream.stores.fleet_store import settings_digest
from stream.stores.redis_client import connect_redis
from stream.stores.standing_alerts import tell
from stream.stores.state_store import StateStore, Update
from stream.stores.stored_units import StoredUnits
from stream.worker.results import draft

SIMULATED = 1000
LOT_READINGS = 200_000
UNKNOWN_FIELD = b'"gateway":"rtu-7",'


@dataclass(frozen=True)
class Workload:
    transformers: int = SIMULATED
    per_message: int = 1
    has_extras: bool = False
    """Water, oil temperature and a field that is not ours."""
    past_days: int = 0
    """How much history the states have already."""


WORKLOADS = {
    "narrow": Workload(),
    "wide": Workload(transformers=100_000, past_days=120),
    "extra": Workload(has_extras=True),
    "packed": Workload(per_message=100),
}


class Feed:
    """Hourly readings up to `end`. Past 1,000 transformers, the simulated ones are repeated."""

    def __init__(self, workload: Workload, days: float, end: datetime, **simulated: Any) -> None:
        self.workload, self._copies = workload, workload.transformers // SIMULATED
        readings = simulate_fleet(
            SIMULATED,
            workload.past_days + days,
            seed=6,
            end=end,
            interval_hours=1,
            oil_channels=workload.has_extras,
            **simulated,
        ).readings
        if readings.oil is not None:
            readings.oil[:, 2] = np.nan  # No load.
        is_past = readings.time_us <= to_time_us(end - timedelta(days=days))
        self._past = readings.take(np.flatnonzero(is_past)).in_sample_order()
        self._coming = readings.take(np.flatnonzero(~is_past))
        self.names = [
            f"{name}-{copy}" if copy else name
            for copy in range(self._copies)
            for name in readings.transformers
        ]

    def save_states(self, settings: Settings) -> None:
        """Put the past's states and alerts into an empty Redis, as workers would have."""
        store, fleet, now = StateStore(connect_redis(settings)), Fleet(), 0.0
        states, _, alerts = judge(new_states(SIMULATED), self._past, default_model(), fleet)
        notices: list[list[object]] = [[] for _ in range(SIMULATED)]
        for alert in alerts:
            notices[self._past.unit[alert.row]].append(alert)
        opaque = f"V{states.itemsize}"  # Many times quicker to copy.
        homes = np.array([home_partition(name, settings.partitions) for name in self.names])
        for partition in range(settings.partitions):
            own = np.flatnonzero(homes == partition)
            for rows in np.array_split(own, len(own) // 10_000 + 1):
                keys = [(LIVE, self.names[row]) for row in rows]
                update = Update(StoredUnits.from_records(keys, [None] * len(keys)))
                update.units.states.view(opaque)[:] = states.view(opaque)[rows % SIMULATED]
                update.units.settings[:] = settings_digest(fleet.defaults)
                for key, row in zip(keys, rows, strict=True):
                    for alert in notices[row % SIMULATED]:
                        tell(update.alerts.setdefault(key, []), draft(key, alert), now)
                store.save(partition, store.progress(partition), update, offset=0)

    def letters(self, partitions: int) -> Iterator[list[Letter]]:
        """Yield the coming messages in lots."""
        packs: dict[str, list[object]] = {}
        for readings in self._lots():
            lot = []
            for reading in as_messages(readings, LIVE):
                name = reading.transformer
                (pack := packs.setdefault(name, [])).append(reading)
                if len(pack) == self.workload.per_message:
                    value = msgspec.json.encode(packs.pop(name) if pack[1:] else packs.pop(name)[0])
                    if self.workload.has_extras:
                        value = value.replace(b'"time"', UNKNOWN_FIELD + b'"time"')
                    lot.append((READINGS, home_partition(name, partitions), name, value))
            yield lot

    def _lots(self) -> Iterator[Readings]:
        coming, random = self._coming, np.random.default_rng(6)
        for start in range(0, len(coming), size := max(SIMULATED, LOT_READINGS // self._copies)):
            rows = np.arange(start, min(start + size, len(coming)))
            if self._copies == 1:
                yield coming.take(rows)
                continue
            # Each copy is a random part of an hour behind, so the order is random but in time.
            lag = random.integers(HOUR_US, size=(self._copies, SIMULATED))
            arrival = np.maximum.accumulate(coming.time_us[rows]) + lag[:, coming.unit[rows]]
            copy, place = np.divmod(np.argsort(arrival, axis=None, kind="stable"), len(rows))
            lot = coming.take(rows[place])
            unit: NDArray[np.int32] = (lot.unit + copy * SIMULATED).astype(np.int32)
            yield replace(lot, transformers=self.names, unit=unit)
