"""Has a gas gone from a reading, though it cannot have gone from the oil?"""

from models.engine.compiled import compiled, has
from models.engine.state import FAULT_GAS_MASK, FROM_LAB, GAS_COUNT, Record
from models.engine.trust.falls import TRACE_SHARE, is_substantial
from models.engine.trust.values import SUBSTANTIAL_PPM
from models.gases import CO

DEAD_SHARE = 0.2
"""A gas is dead under this share of its level. This share of substantial is next to nothing."""
PLENTY, DEGASSED_AWAY = 5.0, 20.0
"""In substantial levels: more than a sample can miss, and more than degassing can take away."""
TOGETHER = 3
"""So many gases gone at once are dead even if there was not plenty of any."""


@compiled
def dead_gases(state: Record, seen: Record) -> int:
    """Return the gases that read far too low, for either witness at any spacing."""
    witness, zeros = state.witnesses[seen.source], zero_fault_gases(seen)
    dead = faded = faded_count = zero_count = 0
    had_gas = False
    for gas in range(GAS_COUNT):
        last, substantial = witness.gases[gas].ppm, SUBSTANTIAL_PPM[gas]
        if not seen.sparse:
            dead |= _is_under_trend(state, seen, gas) << gas
        elif last >= substantial and not seen.degassed:
            is_gone = seen.ppm[gas] < max(DEAD_SHARE * substantial, TRACE_SHARE * last)
            dead |= (is_gone and last >= PLENTY * substantial) << gas
            faded, faded_count = faded | is_gone << gas, faded_count + is_gone
        if has(zeros, gas):
            zero_count += 1
            had_gas |= max(state.tracks[gas].before_degassing, last) >= substantial
    if seen.source == FROM_LAB:
        # A laboratory writes 0 for any gas that it does not detect, so there it takes all five.
        return FAULT_GAS_MASK if zeros and dead & FAULT_GAS_MASK else 0
    dead |= faded if faded_count >= TOGETHER else 0
    return dead | zeros if had_gas and zero_count >= TOGETHER else dead


@compiled
def zero_fault_gases(seen: Record) -> int:
    """Return the fault gases that a reading has, if every one of them is zero."""
    zeros = 0
    for gas in range(CO):
        if seen.ppm[gas] > 0:
            return 0
        zeros |= (seen.ppm[gas] == 0) << gas
    return zeros


@compiled
def _is_under_trend(state: Record, seen: Record, gas: int) -> bool:
    """Also remember a gas that reads next to nothing. Only a real value revives it, not work."""
    track, ppm, bit = state.tracks[gas], seen.ppm[gas], 1 << gas
    in_works, level = seen.day <= state.works_end_day, min(track.settled, track.usual)
    if ppm < DEAD_SHARE * SUBSTANTIAL_PPM[gas]:
        degassed = in_works or track.trusted_day < state.degassed_day
        least = DEGASSED_AWAY * SUBSTANTIAL_PPM[gas] if degassed else 0.0
        if is_substantial(track, gas) and level >= least and ppm < DEAD_SHARE * track.usual:
            state.dead |= bit
    elif ppm > 0:
        state.dead &= ~bit
        is_low = ppm < DEAD_SHARE * level and not in_works
        return is_low and track.count > 0 and is_substantial(track, gas)
    return False
