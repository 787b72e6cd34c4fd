"""Do the monitor and the laboratory disagree by more than both their errors?"""

from models.engine.compiled import compiled, has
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
    monitor, lab = state.witnesses[FROM_MONITOR], state.witnesses[FROM_LAB]
    near_days = max(SAME_TIME_DAYS, min(monitor.interval_days, 7.0))
    for gas in range(GAS_COUNT):
        ours, theirs, bit = monitor.gases[gas], lab.gases[gas], 1 << gas
        if seen.source == FROM_LAB:
            state.uncompared = state.uncompared & ~bit | seen.trusted & bit
        elif not ours.logged:
            state.uncompared &= ~bit  # The monitor does not measure it.
        if not (has(seen.trusted, gas) and ours.logged and theirs.logged):
            continue
        error = (LAB_SCATTER + MONITOR_ERROR_SHARE) * max(ours.ppm, theirs.ppm)
        error += max(MONITOR_ERROR_PPM[gas], 3 * state.tracks[gas].noise)
        gap = abs(ours.ppm - theirs.ppm)
        is_near = abs(ours.minute - theirs.minute) <= near_days * DAY_MINUTES
        if seen.source == FROM_MONITOR and has(state.uncompared, gas):
            # A monitor that was away when the sample was taken. It reads low while it warms up.
            if is_near and state.tracks[gas].count > 1 and seen.least[gas] - theirs.ppm > error:
                _dispute(state, finding, gas)
            if has(finding.yes, gas) or not is_near:
                state.uncompared &= ~bit
        if seen.source == FROM_MONITOR:
            # Well inside, and not by one lucky reading.
            gap = max(gap, abs(seen.level[gas] - theirs.ppm))
            finding.no |= bit if gap < error / 2 else 0
        elif is_near:
            state.uncompared &= ~bit
            # The monitor may have just seen the same jump, and be waiting to confirm it.
            if gap <= error or abs(state.tracks[gas].recent[0] - theirs.ppm) <= error:
                finding.no |= bit
            else:
                _dispute(state, finding, gas)
    finding.no &= state.disputed
    finding.new_event = finding.yes & ~state.disputed != 0
    state.disputed = state.disputed & ~finding.no | finding.yes


@compiled
def _dispute(state: Record, finding: Record, gas: int) -> None:
    ours = state.witnesses[FROM_MONITOR].gases[gas]
    finding.yes, finding.status[gas] = finding.yes | 1 << gas, UNKNOWN
    state.disputed_ppm[gas], state.disputed_minute[gas] = ours.ppm, ours.minute
