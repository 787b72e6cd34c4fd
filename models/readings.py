"""A batch of readings and operator events, as columns: the engine's input."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
SECOND_US = 1_000_000
HOUR_US = 3600 * SECOND_US
DAY_US = 24 * HOUR_US
YEAR_DAYS = 365.25
EARLIEST_US = (datetime(1900, 1, 1, tzinfo=UTC) - EPOCH) // MICROSECOND
MAX_NAME_LENGTH = 200
VALID_NAME = re.compile(rf"(?!\s*$)[^\x00-\x1f\x7f-\x9f]{{1,{MAX_NAME_LENGTH}}}")
NAME_RULE = f"must have 1 to {MAX_NAME_LENGTH} characters and no control characters"


class Source(IntEnum):
    """What a row is. The last three are operator events, whose gases are all missing."""

    monitor = 0
    lab = 1
    acknowledge = 2
    degassing = 3
    calibration = 4


@dataclass(frozen=True, slots=True)
class Readings:
    """Rows in order of arrival, for any mix of transformers."""

    transformers: list[str]
    unit: NDArray[np.int32]
    """Each row's index into `transformers`."""
    time_us: NDArray[np.int64]
    """Sample time, in microseconds since 1970 UTC."""
    gases: NDArray[np.float64]
    """Shape (rows, 9), in ppm, in the order of `GASES`. NaN is missing."""
    source: NDArray[np.uint8]
    remarks: dict[int, str] = field(default_factory=dict)
    """Who recorded an operator event and why, by row."""
    oil: NDArray[np.float64] | None = None
    """Shape (rows, 3), in the order of `OIL_CHANNELS`. None if no row has any of them."""

    def __len__(self) -> int:
        return len(self.unit)

    def take(self, rows: NDArray[np.intp]) -> "Readings":
        """Return these rows, in this order, keeping the list of transformers."""
        remarked = np.flatnonzero(np.isin(rows, list(self.remarks))) if self.remarks else ()
        return Readings(
            self.transformers,
            self.unit[rows],
            self.time_us[rows],
            self.gases[rows],
            self.source[rows],
            {int(row): self.remarks[int(rows[row])] for row in remarked},
            None if self.oil is None else self.oil[rows],
        )


def to_time_us(time: datetime) -> int:
    return (time - EPOCH) // MICROSECOND


def to_datetime(time_us: int | np.integer) -> datetime:
    return EPOCH + int(time_us) * MICROSECOND
