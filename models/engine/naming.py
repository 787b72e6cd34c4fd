"""Choose the rows and the gas to diagnose, and keep the answers. Status never depends on them."""

import math

from models.engine.compiled import Values, compiled, divide
from models.engine.rules import LAB_SCATTER
from models.engine.state import (
    ACETYLENE,
    ALL_GASES,
    FROM_LAB,
    FROM_MONITOR,
    GASSING,
    WARNING,
    WEEK,
    Record,
)
from models.engine.trends import scatter_of
from models.gases import C2H2, CO

KEEP, ASK, FORGET = range(3)
STEADY_REFRESH_DAYS, ALERT_REFRESH_DAYS = 7.0, 0.45
# A few ppm of added gas are scaled up to the amounts in known cases. Only their shares matter.
TYPICAL_FAULT_PPM = 200.0


@compiled
def choose_gas(
    state: Record, rules: Record, source: int, seen: Record, version: int, gas_out: Values
) -> int:
    """Return what to do about the fault's name after a row, writing the gas if ASK."""
    high = risen = 0
    for witness in range(len(state.witnesses)):
        high |= _high_gases(state, witness)
        risen |= _risen_gases(state, witness)
    if not (risen if risen else high) & rules.telling:
        state.diagnosed_day = -math.inf
        return FORGET
    if source > FROM_LAB:
        state.diagnosed_day = -math.inf
        return FORGET if state.announced and state.named_from_added and not risen else KEEP
    # The witness that shows the trouble names it.
    if not (_risen_gases(state, source) if risen else _high_gases(state, source)) & rules.telling:
        return KEEP
    refresh_days = STEADY_REFRESH_DAYS if state.status < WARNING else ALERT_REFRESH_DAYS
    fresh = seen.day - state.diagnosed_day < refresh_days and version == state.model_version
    if not seen.trusted & ALL_GASES or (fresh and source == FROM_MONITOR and not state.announced):
        return KEEP

    for gas in range(CO):
        if math.isnan(seen.ppm[gas]):
            return KEEP
        gas_out[gas] = seen.ppm[gas] if seen.sparse else state.tracks[gas].median
    if risen and not _is_any_left(state, seen, risen):
        return KEEP
    added = risen != 0 and (not seen.sparse or _is_added_gas_clear(state, rules, seen))
    if added and not _keep_added(state, rules, seen, gas_out):
        return KEEP
    state.diagnosed_day, state.model_version, state.named_from_added = seen.day, version, added
    for gas in range(CO):
        state.named_ppm[gas] = gas_out[gas]
    return ASK


@compiled
def _is_any_left(state: Record, seen: Record, risen: int) -> bool:
    """Once the gas that raised a latched alarm has gone, later gas cannot rename its fault."""
    for gas in range(CO):
        own = state.witnesses[seen.source].gases[gas]
        if risen >> gas & 1 and seen.ppm[gas] - own.onset > (own.rise.to_ppm - own.onset) / 4:
            return True
    return False


@compiled
def _high_gases(state: Record, source: int) -> int:
    witness = state.witnesses[source]
    high = witness.over_typical
    for gas in range(CO if state.status >= WARNING else 0):
        high |= (witness.gases[gas].high_status > 0) << gas
    return high


@compiled
def _risen_gases(state: Record, source: int) -> int:
    risen = 0
    for kind in (GASSING, ACETYLENE):
        risen |= state.alerts[kind].gases[source] if state.alerts[kind].status else 0
    return risen


@compiled
def _is_added_gas_clear(state: Record, rules: Record, seen: Record) -> bool:
    """Whether what was added dwarfs all that a laboratory's scatter could hide in the rest."""
    clear = hidden = apparent = before = 0.0
    arcing = False
    for gas in range(CO):
        onset = state.witnesses[seen.source].gases[gas].onset
        added, before = seen.ppm[gas] - onset, before + onset
        if added > max(2 * LAB_SCATTER * onset, rules.rise[gas] / 2):
            clear, arcing = max(clear, added), arcing or gas == C2H2
        else:
            hidden, apparent = max(hidden, 2 * LAB_SCATTER * onset), max(apparent, added)
    # A small arc would be lost among the totals of an old hot spot that has not moved.
    return before > 0 and clear > 2 * (apparent if arcing else max(hidden, apparent))


@compiled
def _keep_added(state: Record, rules: Record, seen: Record, ppm: Values) -> bool:
    """Take away the old gas and the noise. Return whether anything is left."""
    largest = 0.0
    for gas in range(CO):
        track, onset = state.tracks[gas], state.witnesses[seen.source].gases[gas].onset
        value = ppm[gas]
        if not seen.sparse and abs(value - track.level) < track.allowed[WEEK]:
            value = (value + track.level) / 2
        noise = LAB_SCATTER * onset if seen.sparse else scatter_of(state, track) / 2
        least = rules.rise[gas] * (0.5 if gas == C2H2 else 0.3)
        ppm[gas] = 0.0 if value - onset < max(least, noise) else value - onset
        largest = max(largest, ppm[gas])
    for gas in range(CO):
        ppm[gas] *= max(divide(TYPICAL_FAULT_PPM, largest), 1.0)
    return largest > 0
