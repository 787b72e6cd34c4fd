"""When most gases fall together on a monitor that reads days apart, and so has no trend."""

import math

from models.engine.compiled import compiled, has
from models.engine.rules import LAB_SCATTER
from models.engine.state import COLLAPSE, DEGASSING, FROM_MONITOR, GAS_COUNT, Record
from models.engine.trust.falls import COLLAPSED_SHARE, RECOVERED_SHARE, TRACE_SHARE, WORKS_DAYS
from models.engine.trust.values import SUBSTANTIAL_PPM, has_moved_sharply
from models.gases import CO
from models.readings import DAY_US

LONGEST_INTERVAL_DAYS = 45.0
"""Between readings further apart, so much gas can really leave the oil."""
REGAINED_SHARE, REGAINED_READINGS = 2 * TRACE_SHARE, 2
"""A degassing is proved when the gases have regained so much, with no leap, in so many readings."""


@compiled
def has_lost_co(state: Record, seen: Record) -> bool:
    """Even degassing leaves some, so a monitor that reads none has collapsed."""
    co = state.witnesses[FROM_MONITOR].gases[CO].ppm
    is_gone = co >= SUBSTANTIAL_PPM[CO] and seen.ppm[CO] <= TRACE_SHARE * co
    return is_gone and not state.recorded_work


@compiled
def has_collapsed(state: Record, seen: Record, reported: int) -> bool:
    """Whether most gases, CO among them, have fallen, and nothing shows that it was a degassing."""
    witness = state.witnesses[FROM_MONITOR]
    was_collapsed = witness.quality == COLLAPSE
    low_share = RECOVERED_SHARE if was_collapsed else COLLAPSED_SHARE
    sure = fallen = moved = 0
    left, has_kept_co = 0.0, False
    for gas in range(GAS_COUNT):
        own, track, ppm = witness.gases[gas], state.tracks[gas], seen.ppm[gas]
        if not has(reported, gas):
            continue
        moved += has_moved_sharply(gas, ppm, track.reported)
        track.reported = ppm
        # The lowest of three, so that the end of a spike is no fall.
        former = math.inf
        for index in range(min(own.logged, 3)):
            former = min(former, own.log_ppm[index])
        if own.logged > 1 and former >= SUBSTANTIAL_PPM[gas]:
            sure, left = sure + 1, left + ppm / former
            fallen += ppm < low_share * former
            has_kept_co |= gas == CO and ppm >= low_share * former
    if has_kept_co or fallen < 2 or 2 * fallen < sure or _is_explained(state, seen):
        return False

    left /= sure
    if moved >= 2 or not was_collapsed or not state.degassed_share < left:
        state.degassed_share = left
    state.steady_count = (
        state.steady_count + 1 if left > state.degassed_share + REGAINED_SHARE else 0
    )
    if state.steady_count < REGAINED_READINGS:
        return True
    state.degassed_day, seen.degassed = seen.day, True
    return False


@compiled
def risen_despite_collapse(state: Record, rules: Record, seen: Record) -> int:
    """Return the gases that stand well above their old level: a failure does not explain them."""
    risen = 0
    for gas in range(GAS_COUNT):
        former = state.witnesses[FROM_MONITOR].gases[gas].ppm
        risen |= (seen.ppm[gas] > former + max(LAB_SCATTER * former, rules.rise[gas])) << gas
    return risen


@compiled
def _is_explained(state: Record, seen: Record) -> bool:
    interval = state.witnesses[FROM_MONITOR].interval_days
    in_works = seen.day <= state.last_us[DEGASSING] / DAY_US + WORKS_DAYS + interval
    return state.recorded_work != 0 or in_works or interval > LONGEST_INTERVAL_DAYS
