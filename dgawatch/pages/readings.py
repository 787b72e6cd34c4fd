"""A stretch of one transformer's readings: the chart's points as a table, and for the API."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from dgawatch.pages.history import History
from models.channels import OIL_CHANNELS
from models.gases import JUDGED_GASES
from models.readings import Source, to_datetime, to_time_us
from models.verdicts import Quality, Status
from stream.site_clock import SiteClock


@dataclass(frozen=True)
class Reading:
    time: datetime
    source: str
    sample: int
    """Counts from 1 among that source's readings of that time, as a correction takes it."""
    status: str
    quality: str
    values: dict[str, float]
    """Those that were measured, by the names that messages use."""


@dataclass(frozen=True)
class Stretch:
    total: int
    skipped: int
    """How many are newer than these."""
    readings: list[Reading]
    """Newest first."""


def stretch(
    history: History, clock: SiteClock, most: int, skip: int = 0, until: datetime | None = None
) -> Stretch:
    rows = np.flatnonzero(history.sampled)[::-1]
    if until:
        skip += int(np.count_nonzero(history.time_us[rows] > to_time_us(until)))
    shown = rows[skip : skip + most].tolist()
    return Stretch(
        len(rows), min(skip, len(rows)), [_reading(history, row, clock) for row in shown]
    )


def _reading(history: History, row: int, clock: SiteClock) -> Reading:
    values = dict(zip(JUDGED_GASES, history.gases[row].tolist(), strict=False))
    if history.oil is not None:
        values |= zip((c.name for c in OIL_CHANNELS), history.oil[row].tolist(), strict=True)
    first_then = np.searchsorted(history.time_us, history.time_us[row])
    return Reading(
        time=clock.keeping_date(to_datetime(history.time_us[row])),
        source=Source(history.source[row]).name,
        sample=int(np.count_nonzero(history.source[first_then : row + 1] == history.source[row])),
        status=Status(history.status[row]).name,
        quality=Quality(history.quality[row]).name,
        values={name: value for name, value in values.items() if np.isfinite(value)},
    )
