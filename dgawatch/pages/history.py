"""One transformer's past, as its chart, its timeline and its table of readings take it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from models.readings import Source
from models.verdicts import Quality, Status

FEW_READINGS = 60
GAP_INTERVALS = 8


@dataclass(frozen=True)
class History:
    """Readings and operator events, oldest first."""

    time_us: NDArray[np.int64]
    gases: NDArray[np.float64]
    source: NDArray[np.uint8]
    status: NDArray[np.uint8]
    quality: NDArray[np.uint8]
    oil: NDArray[np.float64] | None = None
    """A column for each of `OIL_CHANNELS`."""
    remarks: Mapping[int, str] = field(default_factory=dict)
    """Who recorded an operator event and why, by row."""
    knows_sources: bool = True
    """`diagnose` does not ask who measured a sample."""

    @cached_property
    def trusted(self) -> NDArray[np.bool_]:
        return (self.quality == Quality.good) | (self.quality == Quality.late)

    @cached_property
    def sampled(self) -> NDArray[np.bool_]:
        """A close carries levels too, which are no readings."""
        return self.source <= Source.lab

    @cached_property
    def lab_times_us(self) -> set[int]:
        return set(self.time_us[self.source == Source.lab].tolist())

    @cached_property
    def statuses(self) -> tuple[NDArray[np.intp], NDArray[np.uint8]]:
        """Return rows in the order of judging, and the status from each until the next."""
        # A late reading carries the status of when it arrived, not of when it was taken.
        rows = np.flatnonzero(self.quality != Quality.late)
        rows = rows[np.lexsort((self.status[rows], self.source[rows], self.time_us[rows]))]
        time_us, status = self.time_us[rows], self.status[rows]
        heard_us = self.time_us[self.source == Source.monitor]
        is_silent = np.isin(np.searchsorted(heard_us, time_us, "right") - 1, silences(heard_us))
        status[is_silent] = np.maximum(status[is_silent], Status.unknown.value)
        return rows, status


def silences(time_us: NDArray[np.int64]) -> NDArray[np.intp]:
    """Return the places of a monitor's readings after which it stopped for a time."""
    if len(time_us) <= FEW_READINGS:
        return np.empty(0, np.intp)
    steps = np.diff(time_us)
    return np.flatnonzero(steps > GAP_INTERVALS * np.percentile(steps, 90))
