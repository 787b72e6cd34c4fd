"""Do the monitor and the laboratory disagree by more than both their errors?"""

from models.engine.compiled import compiled, has
from models.engine.evidence import highest_now
from models.engine.rules import LAB_SCATTER
from models.engine.state import (
    DAY_MINUTES,
    FROM_LAB,
    FROM_MONITOR,
    GAS_COUNT,
    UNKNOWN,
    Record,
)

# What monitor makers claim against a laboratory: so many ppm, plus this share.
MONITOR_ERROR_PPM = (15.0, 10.0, 10.0, 10.0, 1.0, 25.0, 100.0)
MONITOR_ERROR_SHARE = 0.15
SAME_TIME_DAYS = 2.0
"""A sample is compared with a reading this near to it, or a weekly monitor's last."""


@compiled
def judge_agreement(state: Record, seen: Record, finding: Record) -> None:
    """Each sample is compared once. A dispute ends when a later sample, or the monitor, agrees."""
    for gas in range(GAS_COUNT):
        if seen.source == FROM_LAB:
            _check_sample(state, seen, finding, gas)
        else:
            _check_reading(state, seen, finding, gas)
    finding.no &= state.disputed
    finding.new_event = finding.yes & ~state.disputed != 0
    state.disputed = state.disputed & ~finding.no | finding.yes


@compiled
def _check_sample(state: Record, seen: Record, finding: Record, gas: int) -> None:
    """Set a new sample against the monitor, or else leave it for the monitor's next readings."""
    ours, theirs = state.witnesses[FROM_MONITOR].gases[gas], state.witnesses[FROM_LAB].gases[gas]
    bit = 1 << gas
    state.uncompared &= ~bit
    if not has(seen.trusted, gas):
        return
    if not (ours.logged and _are_near(state, gas)):
        state.uncompared |= bit
        return
    # The monitor may have just seen the same jump, and be waiting to confirm it.
    gap = min(abs(ours.ppm - theirs.ppm), abs(state.tracks[gas].recent[0] - theirs.ppm))
    if gap <= _error_ppm(state, gas):
        finding.no |= bit
    else:
        _dispute(state, finding, gas)


@compiled
def _check_reading(state: Record, seen: Record, finding: Record, gas: int) -> None:
    """Set a new reading against the last sample, which it may be the first to meet."""
    ours, theirs = state.witnesses[FROM_MONITOR].gases[gas], state.witnesses[FROM_LAB].gases[gas]
    bit = 1 << gas
    if not ours.logged:
        state.uncompared &= ~bit  # The monitor does not measure it.
    if not (has(seen.trusted, gas) and theirs.logged):
        return
    error = _error_ppm(state, gas)
    if has(state.uncompared, gas):
        if not _are_near(state, gas):
            state.uncompared &= ~bit
        # Only more gas counts: a monitor that was away reads low while it warms up.
        elif state.tracks[gas].count > 1 and seen.least[gas] - theirs.ppm > error:
            state.uncompared &= ~bit
            _dispute(state, finding, gas)
    # Well inside, and not by one lucky reading.
    if max(abs(ours.ppm - theirs.ppm), abs(seen.level[gas] - theirs.ppm)) < error / 2:
        finding.no |= bit


@compiled
def _are_near(state: Record, gas: int) -> bool:
    monitor, lab = state.witnesses[FROM_MONITOR], state.witnesses[FROM_LAB]
    near_days = max(SAME_TIME_DAYS, min(monitor.interval_days, 7.0))
    return abs(monitor.gases[gas].minute - lab.gases[gas].minute) <= near_days * DAY_MINUTES


@compiled
def _error_ppm(state: Record, gas: int) -> float:
    error = (LAB_SCATTER + MONITOR_ERROR_SHARE) * highest_now(state, gas)
    return error + max(MONITOR_ERROR_PPM[gas], 3 * state.tracks[gas].noise)


@compiled
def _dispute(state: Record, finding: Record, gas: int) -> None:
    ours = state.witnesses[FROM_MONITOR].gases[gas]
    finding.yes, finding.status[gas] = finding.yes | 1 << gas, UNKNOWN
    state.disputed_ppm[gas], state.disputed_minute[gas] = ours.ppm, ours.minute
