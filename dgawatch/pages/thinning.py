"""Choose which of a long series' points to draw, keeping every peak and trough."""

import numpy as np
from numpy.typing import NDArray

from models.readings import DAY_US

# People zoom in on the recent past, so each of these spans gets buckets of its own.
RECENT_SPANS_US = (365 * DAY_US, 30 * DAY_US)


def thin(time_us: NDArray[np.int64], values: NDArray[np.float64], buckets: int) -> NDArray[np.intp]:
    """Return the rows of the ends, and of the least and greatest value in each bucket of time.

    Times are in order and values are not NaN.
    """
    if len(time_us) <= 2 * buckets:
        return np.arange(len(time_us))
    first, last = time_us[0], time_us[-1]
    edges = [np.linspace(first, last, buckets, endpoint=False)]
    edges += [np.linspace(last - span, last, buckets // 3) for span in RECENT_SPANS_US]
    starts = np.union1d(np.searchsorted(time_us, np.concatenate(edges).astype(np.int64)), 0)
    bucket = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(values)))
    kept = [np.array([0, len(values) - 1])]
    for extreme in (np.minimum, np.maximum):
        rows = np.flatnonzero(values == extreme.reduceat(values, starts)[bucket])
        kept.append(rows[np.diff(bucket[rows], prepend=-1) > 0])
    return np.unique(np.concatenate(kept))
