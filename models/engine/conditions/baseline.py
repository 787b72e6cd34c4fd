"""The levels that a person has accepted, from which only worse evidence is news."""

import math

from models.engine.compiled import Values, compiled, has
from models.engine.conditions.gassing import explain_gassing
from models.engine.evidence import highest_now
from models.engine.state import (
    ACETYLENE,
    CALIBRATION,
    FROM_LAB,
    FROM_MONITOR,
    GAS_COUNT,
    GASSING,
    LEVEL,
    MOISTURE,
    MONITOR,
    NORMAL,
    SLOTS,
    WATER_SLOT,
    Record,
)
from models.gases import C2H2
from models.readings import DAY_US

FALLEN_SHARE = 0.6
"""An accepted level follows the gas down once it is under this share, or has been degassed."""


@compiled
def accept(state: Record, kinds: int, levels: Values) -> None:
    """Take the trusted values, but none above `levels`, as the baseline of these conditions."""
    for source in range(len(state.witnesses)):
        witness = state.witnesses[source]
        if has(kinds, GASSING):
            explain_gassing(state, source)
            for gas in range(GAS_COUNT):
                own = witness.gases[gas]
                if source == FROM_LAB:  # A sample that confirms what the monitor showed is no news.
                    own.explained = highest_now(state, gas)
                own.explained = _at_most(own.explained, levels[gas])
        for gas in range(SLOTS):
            if has(kinds, MOISTURE if gas == WATER_SLOT else LEVEL):
                witness.gases[gas].high_status = NORMAL
                state.accepted[gas] = _at_most(highest_now(state, gas), levels[gas])
        if has(kinds, ACETYLENE) and witness.arced_day > -math.inf:
            present = witness.gases[C2H2].ppm
            if source == FROM_MONITOR:
                present = max(present, state.tracks[C2H2].level, state.tracks[C2H2].median)
            witness.old_acetylene = max(witness.old_acetylene, _at_most(present, levels[C2H2]))
            witness.arced_day = -math.inf
    if has(kinds, MONITOR):
        # A monitor can be exchanged for one with fewer gases, but a person has to say so.
        for gas in range(GAS_COUNT):
            track = state.tracks[gas]
            if track.skipped and track.reported_day <= state.last_us[CALIBRATION] / DAY_US:
                track.reported_day, state.gases[gas] = -math.inf, math.nan


@compiled
def lower_accepted(state: Record, seen: Record) -> None:
    for gas in range(SLOTS):
        if state.accepted[gas] and has(seen.trusted, gas) and seen.watched_days[gas] > 0:
            own = state.witnesses[seen.source].gases[gas]
            if seen.degassed or seen.day <= state.works_end_day:
                state.accepted[gas] = min(state.accepted[gas], seen.most[gas])
            present = max(highest_now(state, gas), seen.most[gas], own.log_ppm[1])
            if present < FALLEN_SHARE * state.accepted[gas]:
                state.accepted[gas] = present


@compiled
def _at_most(ppm: float, level: float) -> float:
    return level if level < ppm else ppm
