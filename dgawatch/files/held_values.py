"""Keep current the values that a historian stored only when they changed."""

import itertools

import numpy as np
from numpy.typing import NDArray

from dgawatch.files.rows import Rows
from models.gases import CO, H2
from models.readings import DAY_US, HOUR_US, Source

UNSENT = -np.inf
"""Stands for a gas with no row in a reading. One whose row is flagged bad is NaN."""
LONGEST_BREAK_US = 7 * DAY_US
"""After so long with no reading at all, changes may have been missed."""
SHORTEST_CYCLE_US, LONGEST_CYCLE_US = HOUR_US, 26 * HOUR_US


def carry_forward(rows: Rows) -> NDArray[np.bool_]:
    """Give each `UNSENT` gas of a monitor its last value, and tell which rows took any.

    The rows are in order of time within each unit and source.
    """
    unsent = rows.values == UNSENT
    rows.values[unsent] = np.nan
    took = np.zeros(len(unsent), bool)
    breaks = (np.diff(rows.unit) != 0) | (np.diff(rows.source) != 0)
    breaks |= np.diff(rows.time_us) >= LONGEST_BREAK_US
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(unsent)]
    for run in itertools.starmap(slice, itertools.pairwise(edges)):
        if run.stop - run.start > 1 and rows.source[run.start] == Source.monitor:
            took[run] = _carry(rows.values[run], unsent[run], rows.time_us[run])
    return took


def _carry(
    values: NDArray[np.float64], unsent: NDArray[np.bool_], time_us: NDArray[np.int64]
) -> NDArray[np.bool_]:
    """A value repeated within its own cycle would pass as measured again, and confirm a spike.

    The engine knows that a change of hydrogen alone is no new cycle, so such rows take any value.
    """
    took = np.zeros(len(values), bool)
    if (unsent == unsent[0]).all():
        return took
    cycle_us = _cycle_us(unsent, time_us)
    is_hydrogen_alone = np.delete(unsent, H2, axis=1).all(axis=1)
    for ppm, lacking in zip(values.T, unsent.T, strict=True):
        sent, wanted = np.flatnonzero(~lacking), np.flatnonzero(lacking)
        if not len(sent):
            continue
        wanted = wanted[wanted > sent[0]]
        following = np.searchsorted(sent, wanted)
        last = sent[following - 1]
        since = time_us[wanted] - time_us[last]
        until = np.append(time_us[sent], np.inf)[following] - time_us[wanted]
        is_another_cycle = (since >= 0.75 * cycle_us) & (until >= 0.5 * cycle_us)
        carried = (is_another_cycle | is_hydrogen_alone[wanted]) & ~np.isnan(ppm[last])
        ppm[wanted[carried]] = ppm[last[carried]]
        took[wanted[carried]] = True
    return took


def _cycle_us(unsent: NDArray[np.bool_], time_us: NDArray[np.int64]) -> float:
    """Return how soon a gas comes again, leaving out those that may have a quicker sensor."""
    cyclic = np.delete(unsent, (H2, CO), axis=1).T
    gaps = np.concatenate([np.diff(time_us[~lacking]) for lacking in cyclic])
    gaps = gaps[(gaps > 0) & (gaps <= LONGEST_CYCLE_US)]
    return float(np.quantile(gaps, 0.1, method="lower")) if len(gaps) else SHORTEST_CYCLE_US
