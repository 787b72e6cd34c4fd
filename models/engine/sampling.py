"""When each transformer's next laboratory sample is due."""

import numpy as np
from numpy.typing import NDArray

from models.engine.rules import SPARSE_DAYS
from models.engine.state import FROM_LAB, FROM_MONITOR, NEVER_US
from models.readings import DAY_US

type Days = NDArray[np.float64]

ROUTINE_DAYS = 365.0
SOONER_DAYS = np.array([np.inf, 90.0, 30.0, 30.0, 7.0])
"""By `Status`. These are one utility's practice; `unknown` and an unconfirmed jump are ours."""
UNCONFIRMED_DAYS = 30.0


def next_sample(states: NDArray[np.void], own_days: Days) -> tuple[Days, Days]:
    """Return the day when each sample is due, or 0 before any reading, and the interval behind it.

    A unit's `own_days`, unless 0, replaces the routine interval.
    """
    lab = states["witnesses"][:, FROM_LAB]
    was_sampled = lab["last_us"] != NEVER_US
    last = np.where(was_sampled, lab["last_us"] / DAY_US, _monitor_start(states))
    routine = np.where(own_days > 0, own_days, ROUTINE_DAYS)
    to_confirm = np.where(lab["unconfirmed"], UNCONFIRMED_DAYS, np.inf)
    interval = np.minimum.reduce([routine, SOONER_DAYS[states["status"]], to_confirm])
    # It was not due before there was a reason for it, unless the routine one was.
    routine_due = np.where(was_sampled, last + routine, np.inf)
    due = np.clip(states["worsened_day"], last + interval, routine_due)
    return np.nan_to_num(due, neginf=0), interval


def _monitor_start(states: NDArray[np.void]) -> Days:
    """Return a monitor's first day, or its last if its readings are samples in all but name."""
    monitor = states["witnesses"][:, FROM_MONITOR]
    is_sparse = monitor["interval_days"] >= SPARSE_DAYS
    return np.where(is_sparse, monitor["last_us"] / DAY_US, states["connected_day"])
