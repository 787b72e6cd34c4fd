"""What is true of each transformer now, read from its state without running the engine."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.channels import CHANNELS, WATER
from models.engine.rules import SILENT_INTERVALS, SMOOTHING_DAYS, SPARSE_DAYS, rules_for
from models.engine.sampling import next_sample
from models.engine.state import (
    ACETYLENE,
    CLOSED,
    DAY_MINUTES,
    FROM_LAB,
    FROM_MONITOR,
    GAS_COUNT,
    GASSING,
    MONITOR,
    MONTH,
    NEVER_US,
    NORMAL,
    WATER_SLOT,
    WEEK,
)
from models.engine.trust.water import has_lost_water
from models.engine.wording.alerts import alert_reasons
from models.engine.wording.figures import members, unconfirmed_jump
from models.engine.wording.status import explain
from models.gases import FAULTS, GASES, NO_FAULT
from models.readings import DAY_US, SECOND_US
from models.standards.limits import in_column
from models.units import Fleet, UnitSettings
from models.verdicts import KINDS, Alert, Status

__all__ = [
    "Snapshot",
    "accepted_levels",
    "alert_of",
    "explain",
    "snapshot",
    "standing",
    "unconfirmed_jump",
    "watched_source",
]

RATE_WINDOWS_DAYS = (1, 7, 30)
ASSUMED_MONITOR_DAYS = 1.0
"""Until a second reading shows the interval."""
HORIZON_DAYS = 3650.0
OVERDUE_INTERVALS = 0.5


@dataclass(frozen=True, slots=True)
class Snapshot:
    """One row for each transformer. NaN is unknown."""

    status: NDArray[np.uint8]
    """As of the last reading: only a clock can tell that a transformer has since gone silent."""
    last_time_us: NDArray[np.int64]
    """The monitor's last reading, else the last laboratory sample, else 0."""
    interval_us: NDArray[np.int64]
    silent_after_us: NDArray[np.int64]
    """When the monitor counts as silent or, without one, the laboratory sample as overdue."""
    has_monitor: NDArray[np.bool_]
    next_sample_due_us: NDArray[np.int64]
    """When a laboratory sample is due, or 0 before any reading."""
    ieee_status: NDArray[np.uint8]
    """1 to 3, or 0 for none."""
    sealed: NDArray[np.bool_]
    """What O2/N2 says, for `in_column`."""
    readings: NDArray[np.uint32]
    """How many count in the judgement."""
    gases: NDArray[np.float64]
    """Shape (n, 9): the last trusted values."""
    oil: NDArray[np.float64]
    """Shape (n, 3): the last good value of each of `OIL_CHANNELS`, but no dead sensor's water."""
    rates: NDArray[np.float64]
    """Shape (n, 3, 7), in ppm/day over `RATE_WINDOWS_DAYS`. Sparse samples fill only the last."""
    next_limit: NDArray[np.float64]
    days_to_limit: NDArray[np.float64]
    """Shape (n, 7). NaN unless the gas is rising by more than its noise toward a limit."""
    fault: NDArray[np.int8]
    probabilities: NDArray[np.float32]


def watched_source(states: NDArray[np.void]) -> NDArray[np.int64]:
    """Return the source whose silence counts: the monitor, or without one the laboratory."""
    return np.where(
        states["witnesses"]["last_us"][:, FROM_MONITOR] == NEVER_US, FROM_LAB, FROM_MONITOR
    )


def snapshot(states: NDArray[np.void], transformers: list[str], fleet: Fleet) -> Snapshot:
    table, index = rules_for(fleet, transformers)
    column = index, states["sealed"]
    units, source = np.arange(len(states)), watched_source(states)
    has_monitor = source == FROM_MONITOR
    last_us = states["witnesses"]["last_us"][units, source]
    last_us[last_us == NEVER_US] = 0
    witnesses = states["witnesses"]

    configured, learned = (
        table["interval_days"][column],
        witnesses["interval_days"][:, FROM_MONITOR],
    )
    interval = np.where(
        configured > 0, configured, np.where(learned > 0, learned, ASSUMED_MONITOR_DAYS)
    )
    due, resample = next_sample(states, np.where(has_monitor, 0, configured))
    interval_us, due_us = (
        _whole_seconds(np.where(has_monitor, interval, resample)),
        _whole_seconds(due),
    )
    silent_after_us = np.where(
        has_monitor,
        last_us + (SILENT_INTERVALS * interval_us).astype(np.int64),
        due_us + (OVERDUE_INTERVALS * interval_us).astype(np.int64),
    )

    sparse = np.flatnonzero(~has_monitor | (learned >= SPARSE_DAYS))
    with np.errstate(invalid="ignore", divide="ignore"):
        rates, pace = _monitor_rates(states)
        rates[sparse] = np.nan
        rates[sparse, -1] = pace[sparse] = _sample_rates(
            witnesses["gases"][..., :GAS_COUNT], sparse, source[sparse]
        )
        gases = _as_measured(states["gases"])
        next_limit = np.full((len(states), GAS_COUNT), np.nan)
        for tier in ("alarm", "warning", "caution"):
            limit = table[tier][column][:, :GAS_COUNT]
            next_limit = np.where(limit > gases[:, :GAS_COUNT], limit, next_limit)
        days = (next_limit - gases[:, :GAS_COUNT]) / pace
    oil, lost = states["oil"].copy(), has_lost_water(states)
    oil[lost, WATER] = witnesses["gases"]["ppm"][lost, FROM_LAB, WATER_SLOT]
    return Snapshot(
        status=states["status"].copy(),
        last_time_us=last_us,
        interval_us=interval_us,
        silent_after_us=silent_after_us,
        has_monitor=has_monitor,
        next_sample_due_us=due_us,
        ieee_status=states["ieee_status"].copy(),
        sealed=states["sealed"].astype(bool),
        readings=states["readings"].copy(),
        gases=gases,
        oil=_as_measured(oil),
        rates=rates,
        next_limit=next_limit,
        days_to_limit=np.where((pace > 0) & (days <= HORIZON_DAYS), days, np.nan),
        fault=states["fault"].copy(),
        probabilities=states["probabilities"].copy(),
    )


def standing(state: np.void, transformer: str, settings: UnitSettings) -> list[Alert]:
    """Return the alerts that stand, with today's figures and the time of each one's last notice."""
    kinds = np.flatnonzero(state["alerts"]["status"]).tolist()
    return [alert_of(state, kind, transformer, settings) for kind in kinds]


def alert_of(
    state: np.void, kind: int, name: str, settings: UnitSettings, row: int = 0, remark: str = ""
) -> Alert:
    alert = state["alerts"][kind]
    firing = alert["status"] != NORMAL
    named = firing and kind < MONITOR and state["fault"] != NO_FAULT
    return Alert(
        row=row,
        transformer=name,
        time_us=int(alert["notified_us"]),
        kind=KINDS[kind],
        state="firing" if firing else "resolved",
        status=Status(alert["status"] if firing else state["status"]),
        fault=FAULTS[state["fault"]] if named else None,
        reasons=tuple(alert_reasons(state, kind, in_column(settings, state["sealed"]), remark)),
        since_us=int(alert["since_us"]),
        closed=bool(alert["change"] == CLOSED),
    )


def accepted_levels(state: np.void) -> NDArray[np.float64]:
    """Return a level for each of `CHANNELS` for a `close`: the most that its author was shown."""
    gases = state["witnesses"]["gases"]
    levels = np.full(len(CHANNELS), np.nan, np.float32)
    levels[[*range(GAS_COUNT), len(GASES) + WATER]] = np.fmax.reduce(gases["ppm"])
    for alert in state["alerts"][[GASSING, ACETYLENE]]:
        for source, mask in enumerate(alert["gases"] if alert["status"] else ()):
            for gas in members(mask):
                levels[gas] = max(levels[gas], gases["rise"]["to_ppm"][source, gas])
    return _as_measured(levels)


def _whole_seconds(days: NDArray[np.floating]) -> NDArray[np.int64]:
    return np.round(days * np.float64(DAY_US / SECOND_US)).astype(np.int64) * SECOND_US


def _as_measured(stored: NDArray[np.float32]) -> NDArray[np.float64]:
    """Seven significant digits give back the decimal that was measured."""
    values = stored.astype(np.float64)
    scale = 10.0 ** (6 - np.floor(np.log10(np.maximum(np.abs(values), 1e-3))))
    return np.round(values * scale) / scale


def _sample_rates(
    gases: NDArray[np.void], units: NDArray[np.intp], sources: NDArray[np.int64]
) -> NDArray[np.float64]:
    ppm, minute = (gases[name][..., :2][units, sources] for name in ("log_ppm", "log_minute"))
    days = (minute[..., 0] - minute[..., 1]) / DAY_MINUTES
    known = (gases["logged"][units, sources] > 1) & (days > 0)
    return np.where(known, (ppm[..., 0] - ppm[..., 1]) / days, np.nan)


def _monitor_rates(states: NDArray[np.void]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the three rates, and the shortest of the longer two that stands out from the noise."""
    tracks = states["tracks"]
    now = tracks["trusted_day"] - SMOOTHING_DAYS
    yesterday_will_do = now - states["daily_day"][:, :1] >= 0.75
    starts = [
        (
            np.where(yesterday_will_do, tracks["daily"][..., 0], tracks["daily"][..., 1]),
            np.where(yesterday_will_do, states["daily_day"][:, :1], states["daily_day"][:, 1:2]),
        ),
        *((tracks["base"][..., w], states["base_day"][:, w, None]) for w in (WEEK, MONTH)),
    ]
    rates = np.empty((len(states), len(starts), GAS_COUNT))
    pace = np.full((len(states), GAS_COUNT), np.nan)
    noise = np.maximum(2 * tracks["noise"], tracks["wander"])
    for window in reversed(range(len(starts))):
        base, day = starts[window]
        span, rise = now - day, tracks["level"] - base
        known = (
            (tracks["count"] > 0) & np.isfinite(span) & (span >= RATE_WINDOWS_DAYS[window] * 4 / 7)
        )
        rates[:, window] = np.where(known, rise / span, np.nan)
        if window > 0:
            pace = np.where(known & (np.abs(rise) > noise), rates[:, window], pace)
    return rates, pace
