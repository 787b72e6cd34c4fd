"""When most of a monitor's gases fall together: a failing instrument, or work on the oil?"""

import math

from models.engine.compiled import compiled, fill, has
from models.engine.state import (
    CALIBRATION,
    DEGASSING,
    FROM_MONITOR,
    GAS_COUNT,
    MONTH,
    WEEK,
    Record,
)
from models.engine.trends import REBOUND_ENDS_DAYS, SEED_READINGS, restart, seed, set_allowances
from models.engine.trust.values import SUBSTANTIAL_PPM
from models.gases import C2H2, C2H6, CO, CO2, H2

COLLAPSED_SHARE, RECOVERED_SHARE, LOWER_SHARE = 0.6, 0.7, 0.8
FADED_SHARE = 0.5
TRACE_SHARE = 0.025
"""Degassing leaves at least this share of the CO, and is proved when the gases regain as much."""
STEADY_READINGS, STEADY_DAYS = 4, 2.0
"""An unrecorded fall that reads steadily for so long becomes the new baseline."""
WORKS_DAYS = 14.0
"""For so long after a recorded degassing, any fall is put down to it."""
CALIBRATION_FACTOR = 1.5
"""The most that a calibration can add: a monitor out by more is far outside its maker's figures."""
SURE_NOISES = 6.0


@compiled
def is_substantial(track: Record, gas: int) -> bool:
    """Whether there is so much of a gas that a steep fall cannot be noise."""
    return track.settled >= max(SUBSTANTIAL_PPM[gas], SURE_NOISES * track.noise)


@compiled
def has_collapsed(state: Record, seen: Record, moved: int) -> bool:
    """Whether most gases have fallen together. A fall that looks like degassing is accepted."""
    ppm, day = seen.ppm, seen.day
    share = RECOVERED_SHARE if state.collapsed else COLLAPSED_SHARE
    sure = fallen = lower = 0
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        if track.count > 0 and is_substantial(track, gas) and not math.isnan(ppm[gas]):
            sure += 1
            fallen += ppm[gas] < share * track.settled
            lower += ppm[gas] < LOWER_SHARE * track.settled
    was_collapsed = state.collapsed
    state.collapsed = fallen >= 2 and (2 * fallen >= sure or was_collapsed == 1)
    if not state.collapsed:
        state.dead_before_collapse = state.dead
        return False

    # Degassing lowers every gas but perhaps H2, leaves some CO and CO2, and then reads steadily.
    plausible = lower >= sure - (ppm[H2] >= LOWER_SHARE * state.tracks[H2].settled and sure > 4)
    plausible = plausible and not (
        ppm[CO] <= TRACE_SHARE * state.tracks[CO].settled or ppm[CO2] <= 0
    )
    if not (was_collapsed and plausible and moved < 2):
        state.steady_day, state.steady_count = day, 0
    state.steady_count += 1
    if day <= state.works_end_day:
        _take_as_degassed(state, seen, True)
    elif state.steady_count >= STEADY_READINGS and day - state.steady_day >= STEADY_DAYS:
        _take_as_degassed(state, seen, False)
        state.dead &= state.dead_before_collapse
    return state.collapsed == 1


@compiled
def risen_despite_collapse(state: Record, rules: Record, seen: Record) -> int:
    """Return the gases that stand well above their old level: a failure does not explain them."""
    risen = 0
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        believable = gas != C2H2 or could_be_arc(state, rules, seen)
        margin = track.step if gas != C2H2 else 0.0
        if believable and track.count > 0 and seen.ppm[gas] > 1.2 * track.usual + margin:
            risen |= 1 << gas
        else:
            # So that it takes two such readings in a row.
            own = state.witnesses[FROM_MONITOR].gases[gas]
            for index in range(2 if track.count > 0 else 0):
                track.recent[index], track.recent_minute[index] = own.ppm, own.minute
    return risen


@compiled
def could_be_arc(state: Record, rules: Record, seen: Record) -> bool:
    """An arc makes hydrogen as well as acetylene. A failing instrument makes acetylene alone."""
    hydrogen = state.tracks[H2]
    before = min(hydrogen.base[WEEK], hydrogen.base[MONTH])
    risen = seen.ppm[H2] > 1.3 * before + max(3.0, 4 * hydrogen.noise)
    return risen or seen.ppm[C2H2] >= rules.lone_alarm[C2H2]


@compiled
def apply_recorded_work(state: Record, seen: Record) -> None:
    """Start a new baseline, no higher than the work can explain."""
    calibrated = has(state.recorded_work, CALIBRATION)
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        if track.count >= SEED_READINGS:
            former = max(track.level, track.before_fall)
            if state.degassing_unproven:
                former = max(former, track.before_degassing)
            track.ceiling = former * (CALIBRATION_FACTOR if calibrated else 1.0) + track.step
    if has(state.recorded_work, DEGASSING):
        lower_old_acetylene(state, seen)
        _take_as_degassed(state, seen, True)
        state.works_end_day = seen.day + WORKS_DAYS
    if calibrated:
        state.collapsed = state.degassing_unproven = False
        restart(state, seen.day)
    state.recorded_work = 0


@compiled
def lower_old_acetylene(state: Record, seen: Record) -> None:
    """Degassing leaves no more of it than twice the share of the two other most soluble gases."""
    witness, left = state.witnesses[seen.source], 0.0
    for gas in (C2H6, CO2):
        before = witness.gases[gas].ppm
        if before >= SUBSTANTIAL_PPM[gas] and seen.ppm[gas] > 0:
            left = max(left, seen.ppm[gas] / before)
    if seen.sparse and witness.gases[C2H2].ppm < witness.old_acetylene:
        # A sample of the day of the work is taken as before it, but may have been after.
        witness.old_acetylene = witness.gases[C2H2].ppm
    if left:
        witness.old_acetylene *= min(2 * left, 1.0)


@compiled
def _take_as_degassed(state: Record, seen: Record, recorded: bool) -> None:
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        earlier = track.before_degassing if seen.day - state.degassed_day < 60 else 0.0
        track.before_degassing = max(earlier, track.settled)
    state.degassed_day, state.collapsed, state.degassing_unproven = seen.day, False, not recorded
    state.degassed_share, seen.degassed = 1, recorded
    restart(state, seen.day)


@compiled
def review_degassing(state: Record, rules: Record, seen: Record) -> None:
    """Gas returning from the paper proves a degassing. Gas leaping about shows an instrument."""
    ppm, day = seen.ppm, seen.day
    lately = state.works_end_day < day < state.degassed_day + REBOUND_ENDS_DAYS
    if not (state.degassing_unproven or lately):
        if state.opened_day == state.trusted_day and _has_faded(state):
            _take_as_degassed(state, seen, False)
            for gas in range(GAS_COUNT):
                state.tracks[gas].before_degassing = state.tracks[gas].highest
        return
    fallen = returned = 0
    weights = least = most = 0.0
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        former, daily = track.before_degassing, track.daily
        if former >= SUBSTANTIAL_PPM[gas] and track.count > 0:
            if track.usual >= RECOVERED_SHARE * former:
                continue
            fallen += 1
            back = RECOVERED_SHARE * former < ppm[gas] < former / RECOVERED_SHARE
            returned += back and RECOVERED_SHARE * ppm[gas] > track.settled
            weight = former / max(SUBSTANTIAL_PPM[gas], SURE_NOISES * track.noise)
            weights += weight
            least += weight * min(daily[0], daily[1], daily[2], track.level) / former
            most += weight * max(daily[0], daily[1], daily[2], track.level) / former
    co = state.tracks[CO].level
    erratic = state.degassing_unproven and (ppm[CO] < 0.7 * co - 2 or ppm[CO] > 1.5 * co + 10)
    # A fault can bring several gases back to their old levels, but not CO with them.
    with_co = not ppm[CO] < 1.2 * co
    if erratic or (with_co and returned >= 2 and 3 * returned >= 2 * fallen):
        _restore_old_levels(state, rules, seen)
    elif state.degassing_unproven and day - state.degassed_day >= 1:
        # Time alone proves nothing: a monitor can read steadily low for ever.
        if fallen:
            state.degassed_share = min(state.degassed_share, most / weights)
        if not fallen or least / weights > state.degassed_share + TRACE_SHARE:
            state.degassing_unproven, seen.degassed = False, fallen > 0


@compiled
def _restore_old_levels(state: Record, rules: Record, seen: Record) -> None:
    state.degassed_day, state.degassing_unproven = -math.inf, False
    restart(state, seen.day)
    witness = state.witnesses[FROM_MONITOR]
    witness.old_acetylene = max(witness.old_acetylene, state.tracks[C2H2].before_degassing)
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        if not math.isnan(seen.ppm[gas]):
            seed(state, gas, track.before_degassing)
            fill(track.recent, seen.ppm[gas])
            fill(track.recent_minute, seen.minute)
            track.count = SEED_READINGS
            set_allowances(state, rules, gas, seen.day)


@compiled
def _has_faded(state: Record) -> bool:
    """Whether CO and most other gases have halved in three months, too slowly for a collapse."""
    sure = faded = 0
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        former = math.inf
        for index in range(8, len(track.ten_daily)):
            former = min(former, track.ten_daily[index])
        if track.count > 0 and former >= max(SUBSTANTIAL_PPM[gas], SURE_NOISES * track.noise):
            sure += 1
            if track.settled < FADED_SHARE * former:
                faded += 1
            elif gas == CO:
                return False
    return faded >= 2 and 3 * faded >= 2 * sure
