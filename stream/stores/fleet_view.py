"""The fleet as it is now: the one place where the clock meets the engine's states."""

from dataclasses import dataclass
from datetime import UTC, datetime, time
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from models.engine.snapshot import Snapshot, snapshot
from models.readings import DAY_US, to_time_us
from models.units import Fleet
from models.verdicts import Status
from stream.messages import LIVE, UnitKey
from stream.stores.standing_alerts import LINGER_SECONDS, AlertRecord
from stream.stores.state_store import StateStore, StoredUnits

CATCHING_UP_SECONDS = 120
"""A monitor that advanced this lately is working through a backlog, however old its last sample."""


@dataclass(frozen=True, slots=True)
class FleetView:
    """Each array, and each of the snapshot's, has a row for each of `keys`."""

    keys: list[UnitKey]
    states: NDArray[np.void]
    snapshot: Snapshot
    silent: NDArray[np.bool_]
    """Its monitor is silent or, without one, its laboratory sample is overdue."""
    status: NDArray[np.uint8]
    """The `Status` to show. Unlike the snapshot's, it takes silence into account."""
    never_reported: list[str]
    """Transformers in the fleet file with no reading in the live namespace."""
    alerts: list[AlertRecord]
    """Those that stand, with `ended_at` None, and those too brief for a scrape to have seen."""

    def worst_first(self) -> NDArray[np.intp]:
        """Return the rows by status, then by how soon a gas will reach its next limit."""
        soonest = np.fmin.reduce(self.snapshot.days_to_limit, axis=1, initial=np.inf)
        return np.lexsort((soonest, -self.status.astype(np.int8)))


def read_fleet(
    store: StateStore, fleet: Fleet, now: float, only: UnitKey | None = None
) -> FleetView:
    """Return `only` one transformer, or all that are not retired, at `now` in epoch seconds."""
    units = store.unit(*only) if only else store.units()
    retirements = {} if only else _retirements_us(fleet, now)
    units, retired = _in_service(units, retirements, fleet, now)
    judged = snapshot(units.states, [name for _, name in units.keys], fleet)
    silent, status = by_the_clock(judged, units.advanced_at, now)
    # An operator's event creates a state, but is not a report.
    reported = set(compress(units.keys, judged.last_time_us != 0))
    listed = [(LIVE, name) for name in fleet.transformers if only in (None, (LIVE, name))]
    alerts = [record for record in store.alerts(only) if record.unit not in retired]
    # A late reading's alarm may stand before its transformer can be judged again.
    if alarmed := {r.unit for r in alerts if r.ended_at is None and r.alert.status == "alarm"}:
        status[[key in alarmed for key in units.keys]] = Status.alarm
    return FleetView(
        keys=units.keys,
        states=units.states,
        snapshot=judged,
        silent=silent,
        status=status.astype(np.uint8),
        never_reported=[key[1] for key in listed if key not in reported and key not in retired],
        alerts=_worth_showing(alerts, now),
    )


def by_the_clock(
    judged: Snapshot, advanced_at: NDArray[np.float64], now: float
) -> tuple[NDArray[np.bool_], NDArray[np.uint8]]:
    """Return which transformers are silent or overdue, and the status to show for each."""
    catching_up = judged.has_monitor & (now - advanced_at <= CATCHING_UP_SECONDS)
    silent = (now * 1e6 > judged.silent_after_us) & ~catching_up
    return silent, np.where(silent, np.maximum(judged.status, Status.unknown), judged.status)


def _retirements_us(fleet: Fleet, now: float) -> dict[UnitKey, int]:
    """Return the end of the last day in service, for each transformer that has reached that day."""
    today = datetime.fromtimestamp(now, UTC).date()
    return {
        (LIVE, name): to_time_us(datetime.combine(unit.retired, time(), UTC)) + DAY_US
        for name, unit in fleet.transformers.items()
        if unit.retired and unit.retired <= today
    }


def _in_service(
    units: StoredUnits, retirements_us: dict[UnitKey, int], fleet: Fleet, now: float
) -> tuple[StoredUnits, set[UnitKey]]:
    """Split off the retired transformers. Any sign of life outweighs the fleet file."""
    if not retirements_us:
        return units, set()
    retired = set(retirements_us)
    rows = [row for row, key in enumerate(units.keys) if key in retired]
    judged = snapshot(units.states[rows], [units.keys[row][1] for row in rows], fleet)
    for row, silent_after_us in zip(rows, judged.silent_after_us, strict=True):
        end_us = retirements_us[units.keys[row]]
        sampled_since = units.states["last_us"][row].max() >= end_us
        punctual = now * 1e6 <= min(silent_after_us, end_us)
        if sampled_since or punctual or now - units.advanced_at[row] <= CATCHING_UP_SECONDS:
            retired.remove(units.keys[row])
    kept = np.array([key not in retired for key in units.keys], dtype=bool)
    return units.take(kept), retired


def _worth_showing(records: list[AlertRecord], now: float) -> list[AlertRecord]:
    """Leave out a warning that became an alarm: its later end would read as good news."""

    def story(record: AlertRecord) -> tuple[str, str, str]:
        return record.alert.namespace, record.alert.transformer, record.alert.kind

    standing = {story(r): Status[r.alert.status] for r in records if r.ended_at is None}
    return [
        record
        for record in records
        if record.ended_at is None
        or (
            now - record.fired_at < LINGER_SECONDS
            and Status[record.alert.status] > standing.get(story(record), -1)
        )
    ]
