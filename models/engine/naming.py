"""Choose the rows and the gas to diagnose, and keep the answers. Status never depends on them."""

import math

from models.engine.compiled import Values, compiled
from models.engine.state import (
    ACETYLENE,
    FROM_LAB,
    FROM_MONITOR,
    GASSING,
    LEVEL,
    NORMAL,
    WARNING,
    WEEK,
    Record,
)
from models.engine.trends import scatter_of
from models.gases import C2H2, CO

KEEP, ASK, FORGET = range(3)
FAULT_GAS_MASK = (1 << CO) - 1
STEADY_REFRESH_DAYS, ALERT_REFRESH_DAYS = 7.0, 0.45
# A few ppm of added gas are scaled up to the amounts in known cases. Only their shares matter.
TYPICAL_FAULT_PPM = 200.0


@compiled
def choose_gas(
    state: Record,
    rules: Record,
    source: int,
    ppm: Values,
    day: float,
    version: int,
    gas_out: Values,
) -> int:
    """Return what to do about the fault's name after a trusted row, writing the gas if ASK."""
    arc, gassing, level = state.alerts[ACETYLENE], state.alerts[GASSING], state.alerts[LEVEL]
    high = state.logs[FROM_MONITOR].over_typical | state.logs[FROM_LAB].over_typical
    high |= level.gases if level.status != NORMAL else 0
    event = arc if arc.notified_day >= gassing.notified_day or not gassing.status else gassing
    event = event if event.status != NORMAL else gassing
    added = event.status != NORMAL and event.gases & FAULT_GAS_MASK != 0
    carbon_oxides_only = state.status >= WARNING and event.status != NORMAL and not added
    if not (rules.mineral and (added or high & FAULT_GAS_MASK)) or carbon_oxides_only:
        state.diagnosed_day = -math.inf
        return FORGET
    if source > FROM_LAB:
        state.diagnosed_day = -math.inf
        return FORGET if state.announced and not added else KEEP
    refresh_days = STEADY_REFRESH_DAYS if state.status < WARNING else ALERT_REFRESH_DAYS
    fresh = day - state.diagnosed_day < refresh_days and version == state.model_version
    if fresh and source == FROM_MONITOR and not state.announced:
        return KEEP

    sample = state.logs[source].day[0] == day
    for gas in range(CO):
        if math.isnan(ppm[gas]):
            return KEEP
        track = state.tracks[gas]
        gas_out[gas] = ppm[gas] if sample else track.median
    if added and not (event.source == source and _keep_added(state, rules, sample, gas_out)):
        return KEEP
    state.diagnosed_day, state.model_version = day, version
    return ASK


@compiled
def _keep_added(state: Record, rules: Record, sample: bool, ppm: Values) -> bool:
    """Take away the old gas and the noise. Return whether anything is left."""
    largest = 0.0
    for gas in range(CO):
        track = state.tracks[gas]
        value = ppm[gas]
        if not sample and abs(value - track.level) < track.allowed[WEEK]:
            value = (value + track.level) / 2
        noise = 0.1 * track.onset if sample else scatter_of(state, track) / 2
        least = rules.rise[gas] * (0.5 if gas == C2H2 else 0.3)
        added = value if math.isnan(track.onset) else value - track.onset
        ppm[gas] = 0.0 if added < least or added < noise else added
        largest = max(largest, ppm[gas])
    for gas in range(CO):
        ppm[gas] *= max(TYPICAL_FAULT_PPM / largest, 1.0)
    return largest > 0
