"""Keep the real readings, with their times, that conditions weigh and sentences quote."""

import math

from models.engine.compiled import compiled, push_within
from models.engine.state import (
    BY_SAMPLES,
    DAY_MINUTES,
    FROM_MONITOR,
    LOG_POINTS,
    RECENT_POINTS,
    Record,
)

NEWEST_KEPT = 6
"""As many as IEEE C57.104 takes for a rate."""
OLDER_SPACING_DAYS = (6.0, 25.0, 80.0, 200.0)
"""How far apart the rest of a log's readings are, so that it reaches back a year or so."""
FURTHER_SHARE = 0.1
BEFORE_RISE_SHARE = 0.2
"""A reading was taken before a rise if it shows no more than this much of it."""


@compiled
def log_reading(own: Record) -> None:
    """Add the last trusted reading to the log, which thins out with age."""
    kept = NEWEST_KEPT
    while kept < LOG_POINTS:
        gap = own.log_minute[kept - 1] - own.log_minute[kept]
        if kept < own.logged and gap < OLDER_SPACING_DAYS[kept - NEWEST_KEPT] * DAY_MINUTES:
            break
        kept += 1
    push_within(own.log_ppm, own.ppm, kept)
    push_within(own.log_minute, own.minute, kept)
    own.logged = max(own.logged, min(own.logged + 1, kept))


@compiled
def days_back(own: Record, index: int) -> float:
    return (own.log_minute[0] - own.log_minute[index]) / DAY_MINUTES


@compiled
def note_rise(
    state: Record, seen: Record, gas: int, base: float, limit: float, window: int
) -> None:
    """Record a rise from the newest reading near `base`, or else from the lowest that is kept."""
    own, track = state.witnesses[seen.source].gases[gas], state.tracks[gas]
    rise, near = own.rise, base + BEFORE_RISE_SHARE * (own.ppm - base)
    rise.to_ppm, rise.to_minute, rise.limit, rise.window = own.ppm, own.minute, limit, window
    rise.from_ppm, rise.from_source = math.nan, seen.source
    recent = RECENT_POINTS if seen.source == FROM_MONITOR else 0
    for index in range(recent + own.logged):
        if index < recent:
            ppm, minute = track.recent[index], track.recent_minute[index]
        else:
            ppm, minute = own.log_ppm[index - recent], own.log_minute[index - recent]
        if ppm < own.ppm and minute <= own.minute and not ppm >= rise.from_ppm:
            rise.from_ppm, rise.from_minute = ppm, minute
            if ppm <= near:
                return
        if window < BY_SAMPLES and minute < state.base_day[window] * DAY_MINUTES:
            near = math.inf  # Any lower reading is better than one from long before the window.
            if not math.isnan(rise.from_ppm):
                return


@compiled
def extend_rise(own: Record) -> None:
    """Not for a little more, or noise would stretch a sudden step over weeks."""
    if own.ppm > own.rise.to_ppm + max(own.rise.limit / 2, FURTHER_SHARE * own.rise.to_ppm):
        own.rise.to_ppm, own.rise.to_minute = own.ppm, own.minute


@compiled
def highest_now(state: Record, gas: int) -> float:
    """Return the higher of the two witnesses' last trusted values, or 0 if neither has one."""
    highest = 0.0
    for witness in state.witnesses:
        if witness.gases[gas].ppm > highest:
            highest = witness.gases[gas].ppm
    return highest
