"""The fleet as it is now: the one place where the clock meets the engine's states."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time
from functools import lru_cache
from itertools import batched, compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from models.engine.snapshot import Snapshot, snapshot
from models.gases import NO_FAULT
from models.readings import DAY_US, to_time_us
from models.units import Fleet
from models.verdicts import Status
from stream.messages import LIVE, UnitKey
from stream.stores.standing_alerts import LINGER_SECONDS, AlertRecord
from stream.stores.state_store import SEPARATOR, StateStore
from stream.stores.summaries import SUMMARY

KEY = {"namespace": pl.String, "transformer": pl.String}
IS_LIVE = pl.col("namespace") == LIVE
UNITS_PER_PART = 5000
CATCHING_UP_SECONDS = 120
"""A monitor that advanced this lately is working through a backlog, however old its last sample."""


@dataclass(frozen=True, slots=True)
class Overview:
    """Every transformer in service, of every namespace, without its state."""

    units: pl.DataFrame
    """The columns of `KEY` and `SUMMARY`, with `status` as it is to be shown, and two more.

    `silent` is as in `FleetView`, and `never_reported` marks a listed unit with no reading.
    """
    alerts: list[AlertRecord]
    """As in `FleetView`."""


@dataclass(frozen=True, slots=True)
class FleetView:
    """Some transformers in full. Each array, here and in the snapshot, has a row for each key."""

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


def read_overview(store: StateStore, fleet: Fleet, now: float) -> Overview:
    """Read the summaries, at `now` in epoch seconds."""
    names, summaries = store.summaries()
    keys = pl.concat(map(_key_columns, names), rechunk=True)
    columns = {
        name: np.concatenate([own[name] for own in summaries]) for name in SUMMARY.names or ()
    }
    clocked = (columns[n] for n in ("status", "has_monitor", "silent_after_us", "advanced_at"))
    silent, columns["status"] = by_the_clock(*clocked, now=now)
    units = keys.hstack(pl.DataFrame(columns | {"silent": silent})).filter("exists")
    units, retired = _in_service(_with_listed(units, fleet), now)
    alerts = store.alerts_shown(now)
    alerts = [record for record in alerts if record.unit not in retired] if retired else alerts
    status = pl.when(among(_alarmed(alerts))).then(Status.alarm.value).otherwise("status")
    units = units.with_columns(status=status.cast(pl.UInt8))
    return Overview(units, _worth_showing(alerts, now))


def read_units(store: StateStore, fleet: Fleet, now: float, keys: list[UnitKey]) -> FleetView:
    """Return these transformers, retired or not, in no particular order."""
    units = store.units(keys)
    judged = snapshot(units.states, [name for _, name in units.keys], fleet)
    silent, status = by_the_clock(
        judged.status, judged.has_monitor, judged.silent_after_us, units.advanced_at, now=now
    )
    alerts = store.alerts(*keys) if keys else []
    if alarmed := _alarmed(alerts):
        status[[key in alarmed for key in units.keys]] = Status.alarm
    # An operator's event creates a state, but is not a report.
    unheard = set(keys).difference(compress(units.keys, judged.last_time_us != 0))
    never = sorted(name for space, name in unheard if space == LIVE and name in fleet.transformers)
    shown = _worth_showing(alerts, now)
    return FleetView(units.keys, units.states, judged, silent, status, never, shown)


def read_in_parts(
    store: StateStore, fleet: Fleet, now: float, keys: Iterable[UnitKey]
) -> Iterator[FleetView]:
    """The same, a few at a time and in their order, since a whole fleet's states fill memory."""
    for some in batched(keys, UNITS_PER_PART, strict=False):
        yield read_units(store, fleet, now, list(some))


def among(keys: Iterable[UnitKey]) -> pl.Expr:
    names = defaultdict(list)
    for namespace, name in keys:
        names[namespace].append(name)
    return pl.any_horizontal(
        pl.lit(False),
        *(
            (pl.col("namespace") == n) & pl.col("transformer").is_in(own)
            for n, own in names.items()
        ),
    )


def _key_columns(names: bytes) -> pl.DataFrame:
    header = f"{SEPARATOR.join(KEY)}\n".encode()
    return pl.read_csv(header + names, separator=SEPARATOR, quote_char=None, schema=KEY)


def keys_of(units: pl.DataFrame) -> list[UnitKey]:
    return list(zip(*(units[name].to_list() for name in KEY), strict=True))


def by_the_clock(
    status: NDArray[np.uint8],
    has_monitor: NDArray[np.bool_],
    silent_after_us: NDArray[np.int64],
    advanced_at: NDArray[np.float64],
    *,
    now: float,
) -> tuple[NDArray[np.bool_], NDArray[np.uint8]]:
    """Return which transformers are silent or overdue, and the status to show for each."""
    catching_up = has_monitor & (now - advanced_at <= CATCHING_UP_SECONDS)
    silent = (now * 1e6 > silent_after_us) & ~catching_up
    return silent, np.where(silent, np.maximum(status, Status.unknown.value), status)


def _alarmed(alerts: list[AlertRecord]) -> set[UnitKey]:
    """A late reading's alarm may stand before its transformer can be judged again."""
    return {r.unit for r in alerts if r.ended_at is None and r.alert.status == "alarm"}


@lru_cache(maxsize=2)
def _listed(fleet: Fleet) -> pl.DataFrame:
    """`retires_us` is the end of the last day in service."""
    ends = [
        unit.retired and to_time_us(datetime.combine(unit.retired, time(), UTC)) + DAY_US
        for unit in fleet.transformers.values()
    ]
    schema = {"transformer": pl.String, "retires_us": pl.Int64}
    return pl.DataFrame([list(fleet.transformers), ends], schema, orient="col")


def _with_listed(units: pl.DataFrame, fleet: Fleet) -> pl.DataFrame:
    """Add what the fleet file says, and a row for each unit that only it knows."""
    if not fleet.transformers:
        return units.with_columns(retires_us=pl.lit(None, pl.Int64), never_reported=False)
    live, replayed = units.filter(IS_LIVE), units.filter(~IS_LIVE)
    live = live.join(
        _listed(fleet).with_columns(listed=True),
        "transformer",
        "full",
        coalesce=True,
        maintain_order="left",
    )
    unheard = {"namespace": LIVE, "status": Status.unknown.value, "fault": NO_FAULT}
    return (
        pl.concat([live, replayed], how="diagonal")
        .with_columns(pl.col(name).fill_null(value) for name, value in unheard.items())
        .with_columns(pl.col("days_to_limit").fill_null(np.inf))
        .with_columns(pl.exclude(*KEY, "retires_us").fill_null(strategy="zero"))
        .with_columns(never_reported=pl.col("listed") & (pl.col("last_us") == 0))
        .drop("listed")
    )


def _in_service(units: pl.DataFrame, now: float) -> tuple[pl.DataFrame, set[UnitKey]]:
    """Split off the retired transformers. Any sign of life outweighs the fleet file."""
    end_us, now_us = pl.col("retires_us"), int(now * 1e6)
    sampled_since = pl.col("newest_us") >= end_us
    punctual = now_us <= pl.min_horizontal("silent_after_us", end_us)
    arriving = now - pl.col("advanced_at") <= CATCHING_UP_SECONDS
    has_left = (now_us >= end_us - DAY_US) & ~(sampled_since | punctual | arriving)
    is_retired = units.select(has_left.fill_null(False)).to_series()
    units = units.drop("retires_us")
    if not is_retired.any():
        return units, set()
    return units.filter(~is_retired), set(keys_of(units.filter(is_retired)))


def _worth_showing(records: list[AlertRecord], now: float) -> list[AlertRecord]:
    """Leave out a warning that became an alarm: its later end would read as good news."""

    def story(record: AlertRecord) -> tuple[str, str, str]:
        return record.alert.namespace, record.alert.transformer, record.alert.kind

    shown = [record for record in records if record.ended_at is None]
    brief = [r for r in records if r.ended_at is not None and now - r.fired_at < LINGER_SECONDS]
    standing = {story(record): Status[record.alert.status] for record in shown} if brief else {}
    return shown + [r for r in brief if Status[r.alert.status] > standing.get(story(r), -1)]
