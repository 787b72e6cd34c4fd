"""A batch of readings and operator events, as columns: the engine's input."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from models.channels import WATER
from models.verdicts import AlertKind

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
SECOND_US = 1_000_000
MINUTE_US = 60 * SECOND_US
HOUR_US = 60 * MINUTE_US
DAY_US = 24 * HOUR_US
YEAR_DAYS = 365.25
EARLIEST_US = (datetime(1900, 1, 1, tzinfo=UTC) - EPOCH) // MICROSECOND
MAX_NAME_LENGTH = 200
VALID_NAME = re.compile(rf"(?!\s*$)[^\x00-\x1f\x7f-\x9f]{{1,{MAX_NAME_LENGTH}}}")
NAME_RULE = f"must have 1 to {MAX_NAME_LENGTH} characters and no control characters"
_EQUALLY_SEVERE_PPM = (101, 97, 199, 53, 2.3, 10_007, 100_003, 1e8, 3e8)
_WATER_SEVERITY = 1e-12  # For each mg/kg: less than any gas adds, and more than rounding loses.


class Source(IntEnum):
    """What a row is. From `close` on they are operator events, which measure nothing."""

    monitor = 0
    lab = 1
    close = 2
    degassing = 3
    calibration = 4
    acknowledge = 5


@dataclass(frozen=True, slots=True)
class Readings:
    """Rows in order of arrival, for any mix of transformers."""

    transformers: list[str]
    unit: NDArray[np.int32]
    """Each row's index into `transformers`."""
    time_us: NDArray[np.int64]
    """Sample time, in microseconds since 1970 UTC."""
    gases: NDArray[np.float64]
    """Shape (rows, 9), in ppm, in the order of `GASES`. NaN is missing.

    On a `close` these are the levels accepted, and NaN accepts whatever was read before it.
    """
    source: NDArray[np.uint8]
    remarks: dict[int, str] = field(default_factory=dict)
    """Who recorded an operator event and why, by row."""
    oil: NDArray[np.float64] | None = None
    """Shape (rows, 3), in the order of `OIL_CHANNELS`. None if no row has any of them."""
    kinds: dict[int, tuple[AlertKind, ...]] = field(default_factory=dict)
    """The kinds of alert that a `close` ends, by row. One with no entry ends every kind."""

    def __len__(self) -> int:
        return len(self.unit)

    def take(self, rows: NDArray[np.intp]) -> Readings:
        """Return these rows, in this order, keeping the list of transformers."""

        def moved[Entry](by_row: dict[int, Entry]) -> dict[int, Entry]:
            kept = np.flatnonzero(np.isin(rows, list(by_row))) if by_row else ()
            return {int(row): by_row[int(rows[row])] for row in kept}

        return Readings(
            self.transformers,
            self.unit[rows],
            self.time_us[rows],
            self.gases[rows],
            self.source[rows],
            moved(self.remarks),
            None if self.oil is None else self.oil[rows],
            moved(self.kinds),
        )

    def severity(self) -> NDArray[np.float64]:
        """Rank laboratory samples: by gas and then by water. Only equal samples rank equal."""
        severity, samples = np.zeros(len(self)), np.flatnonzero(self.source == Source.lab)
        for gas, ppm in enumerate(_EQUALLY_SEVERE_PPM if len(samples) else ()):
            share = (self.gases[samples, gas] + np.pi) / ppm
            severity[samples] += np.nan_to_num(np.log1p(share))
        if self.oil is not None:
            severity[samples] += _WATER_SEVERITY * np.nan_to_num(self.oil[samples, WATER] + np.pi)
        return severity

    def in_sample_order(self) -> Readings:
        """Sort by time, then by source. Of laboratory samples of one time, the worst is last."""
        if (self.time_us[1:] >= self.time_us[:-1]).all() and self._has_ties_in_order():
            return self  # A copy would double the memory of a long history.
        return self.take(np.lexsort((self.severity(), self.source, self.time_us)))

    def rows_at(self, times_us: NDArray[np.int64]) -> NDArray[np.intp]:
        """Return every row that has one of these times. The rows must be oldest first."""
        times = np.unique(times_us)
        starts, ends = (np.searchsorted(self.time_us, times, side) for side in ("left", "right"))
        counts = ends - starts
        return np.repeat(ends - np.cumsum(counts), counts) + np.arange(counts.sum())

    def _has_ties_in_order(self) -> bool:
        """Whether each transformer's rows of one time are in order. The times must be sorted."""
        tied = self.take(self.rows_at(self.time_us[self.source != Source.monitor]))
        wanted = np.lexsort((tied.severity(), tied.source, tied.time_us, tied.unit))
        return bool((wanted == np.argsort(tied.unit, kind="stable")).all())


def to_time_us(time: datetime) -> int:
    return (time - EPOCH) // MICROSECOND


def to_datetime(time_us: int | np.integer) -> datetime:
    return EPOCH + int(time_us) * MICROSECOND
