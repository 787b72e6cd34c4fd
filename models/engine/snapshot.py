"""What is true of each transformer now, read from its state without running the engine."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.engine.rules import SILENT_INTERVALS, SMOOTHING_DAYS, SPARSE_DAYS, rules_for
from models.engine.sentences import explain
from models.engine.state import FROM_LAB, FROM_MONITOR, GAS_COUNT, MONTH, NEVER_US, WEEK
from models.readings import DAY_US
from models.units import Fleet

__all__ = ["Snapshot", "explain", "snapshot", "watched_source"]

RATE_WINDOWS_DAYS = (1, 7, 30)
# Until a second reading shows the interval.
ASSUMED_MONITOR_DAYS, ASSUMED_LAB_DAYS = 1.0, 365.0
HORIZON_DAYS = 3650.0


@dataclass(frozen=True, slots=True)
class Snapshot:
    """One row for each transformer. NaN is unknown."""

    status: NDArray[np.uint8]
    """As of the last reading: only a clock can tell that a transformer has since gone silent."""
    last_time_us: NDArray[np.int64]
    """The monitor's last reading, else the last laboratory sample, else 0."""
    interval_us: NDArray[np.int64]
    silent_after_us: NDArray[np.int64]
    gases: NDArray[np.float64]
    """Shape (n, 9): the last trusted values."""
    rates: NDArray[np.float64]
    """Shape (n, 3, 7), in ppm/day over `RATE_WINDOWS_DAYS`. Sparse samples fill only the last."""
    next_limit: NDArray[np.float64]
    days_to_limit: NDArray[np.float64]
    """Shape (n, 7). NaN unless the gas is rising by more than its noise toward a limit."""
    fault: NDArray[np.int8]
    probabilities: NDArray[np.float32]


def watched_source(states: NDArray[np.void]) -> NDArray[np.int64]:
    """Return the source whose silence counts: the monitor, or without one the laboratory."""
    return np.where(states["last_us"][:, FROM_MONITOR] == NEVER_US, FROM_LAB, FROM_MONITOR)


def snapshot(states: NDArray[np.void], transformers: list[str], fleet: Fleet) -> Snapshot:
    table, index = rules_for(fleet, transformers)
    units = np.arange(len(states))
    source = watched_source(states)
    last_us = states["last_us"][units, source]
    last_us[last_us == NEVER_US] = 0
    logs = states["logs"][units, source]

    interval = np.where(source == FROM_LAB, ASSUMED_LAB_DAYS, ASSUMED_MONITOR_DAYS)
    # Laboratory samples bunch up around an incident, which does not make the next one due sooner.
    learned = np.where(source == FROM_LAB, logs["gap_days"].max(axis=1), logs["interval_days"])
    for known in (learned, table["interval_days"][index]):
        interval = np.where(known > 0, known, interval)
    interval_us = np.round(interval * DAY_US / 1e6).astype(np.int64) * 1_000_000

    sparse = (source == FROM_LAB) | (logs["interval_days"] >= SPARSE_DAYS)
    with np.errstate(invalid="ignore", divide="ignore"):
        rates, pace = _monitor_rates(states)
        change = logs["ppm"][:, :, 0] - logs["ppm"][:, :, 1]
        between = change / (logs["day"][:, :1] - logs["day"][:, 1:2])
        rates[sparse] = np.nan
        rates[sparse, -1] = pace[sparse] = between[sparse]

        # Seven significant digits give back the decimal that was measured.
        stored = states["gases"].astype(np.float64)
        scale = 10.0 ** (6 - np.floor(np.log10(np.maximum(stored, 1e-3))))
        gases = np.round(stored * scale) / scale
        next_limit = np.full((len(states), GAS_COUNT), np.nan)
        for tier in ("alarm", "warning", "caution"):
            limit = table[tier][index]
            next_limit = np.where(limit > gases[:, :GAS_COUNT], limit, next_limit)
        days = (next_limit - gases[:, :GAS_COUNT]) / pace
    return Snapshot(
        status=states["status"].copy(),
        last_time_us=last_us,
        interval_us=interval_us,
        silent_after_us=last_us + (SILENT_INTERVALS * interval_us).astype(np.int64),
        gases=gases,
        rates=rates,
        next_limit=next_limit,
        days_to_limit=np.where((pace > 0) & (days <= HORIZON_DAYS), days, np.nan),
        fault=states["fault"].copy(),
        probabilities=states["probabilities"].copy(),
    )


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
