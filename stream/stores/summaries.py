"""A few bytes on each transformer, saved with its state: enough to count and rank a whole fleet."""

import time

import numpy as np
from numpy.typing import NDArray

from models.engine.rules import rules_for
from models.engine.snapshot import snapshot
from models.gases import JUDGED_GASES
from models.units import Fleet
from stream.stores.stored_units import StoredUnits

SUMMARY = np.dtype(
    [
        ("last_us", "<i8"),  # Of the watched source, or 0.
        ("newest_us", "<i8"),  # Of any row.
        ("due_us", "<i8"),
        ("silent_after_us", "<i8"),
        ("advanced_at", "<f8"),
        ("saved_at", "<f8"),
        ("days_to_limit", "<f4"),  # The soonest, or infinity.
        ("status", "u1"),
        ("ieee_status", "u1"),
        ("fault", "i1"),
        ("limits_passed", "u1"),  # Each gas's three count, in monitor or sample.
        ("has_monitor", "?"),
        ("exists", "?"),  # A removed transformer leaves its slot empty.
    ]
)


def summarise(units: StoredUnits, fleet: Fleet) -> NDArray[np.void]:
    names = [name for _, name in units.keys]
    now, summaries = snapshot(units.states, names, fleet), np.zeros(len(names), SUMMARY)
    for name in ("silent_after_us", "status", "ieee_status", "fault", "has_monitor"):
        summaries[name] = getattr(now, name)
    summaries["last_us"], summaries["due_us"] = now.last_time_us, now.next_sample_due_us
    summaries["newest_us"] = units.states["last_us"].max(axis=1)
    summaries["advanced_at"], summaries["exists"] = units.advanced_at, True
    summaries["saved_at"] = time.time()
    summaries["days_to_limit"] = np.fmin.reduce(now.days_to_limit, axis=1, initial=np.inf)
    table, index = rules_for(fleet, names)
    judged = slice(len(JUDGED_GASES))
    ppm = np.fmax.reduce(units.states["witnesses"]["gases"]["ppm"][..., judged], axis=1)
    for tier in ("caution", "warning", "alarm"):
        limits = table[tier][index, units.states["sealed"], judged]
        summaries["limits_passed"] += (ppm > limits).sum(axis=1, dtype=np.uint8)
    return summaries
