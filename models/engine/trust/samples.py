"""Trust in a sample: a laboratory's, or that of a monitor that reads days apart."""

import math

from models.engine.compiled import Values, as_stored, compiled, has, median_of, push
from models.engine.evidence import days_back, log_reading
from models.engine.state import (
    ALL_GASES,
    COLLAPSE,
    DROPOUT,
    FAULT_GAS_MASK,
    FROM_LAB,
    FROM_MONITOR,
    FROZEN,
    GAS_COUNT,
    GOOD,
    MISSING,
    Record,
)
from models.engine.trust.dead import dead_gases
from models.engine.trust.falls import lower_old_acetylene
from models.engine.trust.monitor import FROZEN_READINGS
from models.engine.trust.sample_falls import has_collapsed, has_lost_co, risen_despite_collapse
from models.engine.trust.values import MANY_GASES, emptiness, take_values
from models.gases import C2H2, CO, N2, O2
from models.readings import MINUTE_US
from models.standards.limits import SEALED_O2_N2


@compiled
def screen_sample(state: Record, rules: Record, seen: Record, ppm: Values) -> int:
    """Return a sample's quality, and add the values that can be believed to the evidence."""
    witness = state.witnesses[seen.source]
    reported = take_values(witness, seen, ppm)
    quality, needed = emptiness(seen.ppm), FAULT_GAS_MASK
    if seen.source == FROM_MONITOR:
        needed = 0
        for gas in range(GAS_COUNT):
            needed |= (state.tracks[gas].reported_day > -math.inf) << gas
            state.tracks[gas].skipped = not has(reported, gas)
        quality = COLLAPSE if quality == GOOD and has_lost_co(state, seen) else quality
        quality = FROZEN if quality == GOOD and _is_frozen(state, seen, reported) else quality
    if quality != GOOD:
        witness.lacking = ALL_GASES
        return quality
    if seen.source == FROM_MONITOR and has_collapsed(state, seen, reported):
        quality, reported = COLLAPSE, risen_despite_collapse(state, rules, seen)
    dead = dead_gases(state, seen)
    if seen.degassed:
        lower_old_acetylene(state, seen)
    reported &= ~dead
    seen.trusted, witness.lacking = reported, needed & ~reported

    has_fault_gas = False
    for gas in range(CO):
        has_fault_gas |= seen.ppm[gas] > 0
    for gas in range(GAS_COUNT):
        own = witness.gases[gas]
        if not has(reported, gas):
            continue
        repeated = seen.source == FROM_MONITOR and own.ppm == as_stored(seen.ppm[gas])
        own.ppm, own.minute = seen.ppm[gas], seen.minute
        log_reading(own)
        seen.least[gas] = seen.most[gas] = seen.level[gas] = seen.ppm[gas]
        if gas >= CO and own.logged > 1:
            # Paper ages slowly, so a leap in these alone is a typing slip until it is repeated.
            seen.least[gas] = min(own.ppm, own.log_ppm[1])
        # No acetylene is what a laboratory finds in healthy oil. Other zeros are often blanks.
        live = own.ppm > 0 or (gas == C2H2 and seen.source == FROM_LAB and has_fault_gas)
        seen.watched_days[gas] = days_back(own, 1) if live and not repeated else 0.0
    if _has_air(ppm):
        _choose_column(state, ppm[O2] / ppm[N2])
    if quality == COLLAPSE:
        witness.lacking = ALL_GASES
        return quality
    return DROPOUT if dead else MISSING if witness.lacking else GOOD


@compiled
def repeats_last_gases(state: Record, ppm: Values) -> bool:
    """Whether these are the gases of the laboratory's last sample, which was of the same time."""
    witness = state.witnesses[FROM_LAB]
    for gas in range(GAS_COUNT):
        own = witness.gases[gas]
        was_read = own.minute == witness.last_us // MINUTE_US
        if not math.isnan(ppm[gas]) and not (was_read and as_stored(ppm[gas]) == own.ppm):
            return False
    return not _has_air(ppm) or as_stored(ppm[O2] / ppm[N2]) == state.o2_n2[0]


@compiled
def _has_air(ppm: Values) -> bool:
    return ppm[N2] > 0 and ppm[O2] >= 0


@compiled
def _is_frozen(state: Record, seen: Record, reported: int) -> bool:
    """One or two gases, or zeros, can truly stand still for months."""
    is_same, detected = True, 0
    for gas in range(GAS_COUNT):
        if has(reported, gas):
            is_same &= state.witnesses[FROM_MONITOR].gases[gas].ppm == as_stored(seen.ppm[gas])
            detected += seen.ppm[gas] > 0
    state.repeats = state.repeats + 1 if is_same and detected >= MANY_GASES else 0
    return state.repeats + 1 >= FROZEN_READINGS


@compiled
def _choose_column(state: Record, ratio: float) -> None:
    """Follow the median of the last three ratios, so that air in one sample changes nothing."""
    ratios = state.o2_n2
    push(ratios, ratio)
    median = ratios[0]
    if not math.isnan(ratios[2]):
        median = median_of(ratios[0], ratios[1], ratios[2])
    elif not math.isnan(ratios[1]):
        median = (ratios[0] + ratios[1]) / 2
    state.sealed = as_stored(median) <= as_stored(SEALED_O2_N2)
