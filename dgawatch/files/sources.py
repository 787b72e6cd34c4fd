"""Tell a laboratory's samples from a monitor's readings."""

import numpy as np
import polars as pl

from dgawatch.files.points import ONE_READING_US
from dgawatch.files.times import NO_TIME
from dgawatch.files.vocabulary import LAB, ONLINE, fold
from models.readings import DAY_US, Source

DAYS_BETWEEN_DATED_SAMPLES = 4
"""A monitor's daily means also have bare dates."""
DAYS_BETWEEN_TIMED_SAMPLES, FEWEST_GAPS = 20, 3
ROWS_JUDGED = 20_000


def source_in(cell: str, usual: Source) -> Source:
    text = fold(cell)
    if text in Source.__members__:
        return Source[text]
    return Source.lab if LAB.search(text) else Source.monitor if ONLINE.search(text) else usual


def are_samples(rows: pl.DataFrame) -> bool:
    """Tell whether times are those of sampling by hand: with no zone, and far apart.

    Each row has its `series` and `time_us`, and the `us` and `local` of `TimeReader.read`.
    """
    sizes = np.bincount(rows["series"].to_numpy())
    last = int(np.searchsorted(sizes.cumsum(), ROWS_JUDGED))
    rows = rows.filter(pl.col("series") <= last, pl.col("time_us") != NO_TIME)
    if rows.is_empty() or not rows["local"].all():
        return False
    gap = pl.col("time_us").sort().diff().over("series") / DAY_US
    days = rows.select(gap).to_series()
    days = days.filter(days > ONE_READING_US / DAY_US)
    usual = np.median(days.to_numpy()) if len(days) else np.inf
    if (rows["us"] % DAY_US == 0).all():
        return bool(usual >= DAYS_BETWEEN_DATED_SAMPLES)
    return len(days) >= FEWEST_GAPS and bool(usual >= DAYS_BETWEEN_TIMED_SAMPLES)
