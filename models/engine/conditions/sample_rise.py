"""Measure rises between samples taken days or months apart, based on IEEE Tables 3 and 4."""

from models.engine.compiled import compiled, has, median_of
from models.engine.conditions.trend_rise import FAST_STRENGTH
from models.engine.evidence import NEWEST_KEPT, days_back, note_rise
from models.engine.rules import LAB_SCATTER
from models.engine.state import BY_SAMPLES, DEGASSING, GAS_COUNT, Record
from models.gases import C2H2, CO
from models.readings import MINUTE_US

LOOK_BACK_DAYS = 745.0
"""IEEE Table 4's 24 months, and a fortnight for a yearly sample that is a little late."""
PATIENCE_DAYS = 120.0
"""Table 4's shortest span: samples closer together cannot show that a rise has stopped."""
REBOUND_SHARE = 0.4
"""After degassing, the paper gives back up to this share of the gas."""
CLEAR_STRENGTH = 2.0
"""One sample will do if a gas rises by this many times its limit. A lesser rise needs two."""
STEADY_STRENGTH, SCATTERED_STRENGTH = 2.5, 4.0
"""The same at the levels of stray gassing, by how the earlier samples ran."""


@compiled
def find(state: Record, rules: Record, seen: Record, finding: Record) -> tuple[int, int]:
    """Return the gases whose rise is clear, and those of them that are rising fast."""
    witness = state.witnesses[seen.source]
    rising = fast = 0
    since = seen.minute
    for gas in range(GAS_COUNT):
        own, bit = witness.gases[gas], 1 << gas
        if gas == C2H2 or not has(seen.trusted, gas):
            continue
        witness.unconfirmed &= ~bit
        witness.creeping &= ~bit
        present = own.ppm if seen.degassed else max(own.ppm, own.log_ppm[1])
        own.explained = min(own.explained, present)
        if has(witness.rising, gas) and own.ppm <= own.peak + _margin(rules, own, gas):
            continue
        for index in range(1, own.logged):
            days = days_back(own, index)
            if days == 0:  # Two samples of one time show scatter, not a rise.
                continue
            if days > LOOK_BACK_DAYS and days_back(own, index - 1) > 0:
                break
            before = _reference(state, rules, witness, gas, index)
            limit = max(rules.change[gas], rules.per_day[1][gas] * days, 2 * LAB_SCATTER * before)
            rise = own.ppm - before
            if rise <= limit:
                continue
            twice = own.log_ppm[1] - before > limit / 3
            pace = (own.ppm - own.log_ppm[index]) / max(days / 7, 1.0) / rules.rise[gas]
            if gas >= CO or not _is_clear(rules, own, gas, rise / limit, twice, pace):
                witness.creeping |= bit if twice or gas >= CO else 0
                witness.unconfirmed |= bit if days_back(own, index - 1) == 0 and gas < CO else 0
                continue
            rising, fast = rising | bit, fast | (pace >= FAST_STRENGTH) << gas
            finding.pace, since = max(finding.pace, pace), min(since, own.log_minute[index])
            if not has(witness.rising, gas):
                note_rise(state, seen, gas, own.log_ppm[index], limit, BY_SAMPLES)
                # Among gases that have been rising for a while, a newcomer is a new event.
                finding.new_event |= not witness.rising or (index == 1 and pace >= 1)
            break
    witness.unconfirmed &= ~rising
    witness.creeping &= ~rising & ~witness.unconfirmed
    if finding.new_event:
        witness.patience_days = PATIENCE_DAYS
        mark_onset(witness, since)
    return rising, fast


@compiled
def _is_clear(
    rules: Record, own: Record, gas: int, strength: float, twice: bool, pace: float
) -> bool:
    """The lower and slower the gas, the more it takes to tell a rise from stray gassing."""
    if own.ppm > rules.lab_warning[gas]:
        return True
    if own.ppm > rules.stray[gas] or pace >= 1:
        return twice or strength >= CLEAR_STRENGTH
    lowest = highest = own.log_ppm[1]
    for index in range(2, min(own.logged, NEWEST_KEPT)):
        lowest, highest = min(lowest, own.log_ppm[index]), max(highest, own.log_ppm[index])
    was_steady = own.logged > 2 and highest - lowest <= rules.change[gas]
    needed = STEADY_STRENGTH if was_steady else SCATTERED_STRENGTH
    return own.ppm > rules.caution[gas] and strength >= needed


@compiled
def _reference(state: Record, rules: Record, witness: Record, gas: int, index: int) -> float:
    """Return the level that a rise must start from, at one of the earlier samples.

    Real samples often read low and then recover, as gas escapes from a syringe more easily than
    it gets in. So a low sample does not lower it, nor do several while the gas is moderate.
    """
    own, co = witness.gases[gas], witness.gases[CO]
    # When CO leaps back as well, the low samples were the instrument's or the sampler's doing.
    share = 1.0 if index < co.logged and co.ppm > 2 * co.log_ppm[index] else REBOUND_SHARE
    degassed = state.last_us[DEGASSING] // MINUTE_US
    reference, count, second = max(own.log_ppm[index], own.explained), 0, 0.0
    for older in range(index + 1, own.logged):
        ppm = own.log_ppm[older]
        if own.log_minute[older] > degassed or own.log_minute[index] <= degassed:
            count += 1
            if count == 2:
                reference = max(reference, median_of(own.log_ppm[index], second, ppm))
            second = ppm
            if days_back(own, older) < 2 * LOOK_BACK_DAYS:
                reference = max(reference, min(ppm, rules.warning[gas]))
            reference = max(reference, share * ppm if days_back(own, older) < LOOK_BACK_DAYS else 0)
        elif days_back(own, older) < LOOK_BACK_DAYS:
            reference = max(reference, REBOUND_SHARE * ppm)
    return reference


@compiled
def _margin(rules: Record, own: Record, gas: int) -> float:
    days = own.quiet_days + days_back(own, 1)
    return max(rules.per_day[1][gas] * days, min(LAB_SCATTER * own.peak, rules.change[gas]))


@compiled
def has_risen_further(state: Record, rules: Record, seen: Record, gas: int) -> bool:
    own = state.witnesses[seen.source].gases[gas]
    risen = own.ppm > own.peak + _margin(rules, own, gas)
    # One high sample between two low ones was wrong, which takes no months to see.
    was_lone = own.logged > 2 and own.log_ppm[1] == own.peak and own.log_ppm[2] <= own.rise.from_ppm
    is_back = own.ppm <= own.rise.from_ppm + own.rise.limit / 2
    if was_lone and is_back and seen.watched_days[gas] > 0 and not seen.degassed:
        own.quiet_days = PATIENCE_DAYS
    own.peak = own.ppm if risen else min(own.peak, max(own.ppm, own.log_ppm[1]))
    return risen


@compiled
def mark_onset(witness: Record, minute: int) -> None:
    """Note where the gases stood before an event, so that the added gas can be diagnosed."""
    for gas in range(GAS_COUNT):
        own = witness.gases[gas]
        own.onset = 0
        for index in range(own.logged - 1, 0, -1):
            if own.log_minute[index] <= minute:
                own.onset = own.log_ppm[index]
