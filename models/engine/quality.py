"""Decide which of a monitor's values can be trusted, and when the monitor needs attention."""

import math

from models.engine.compiled import Values, compiled, has, notify, resolve, silent_days
from models.engine.state import (
    CALIBRATION,
    COLLAPSE,
    DEGASSING,
    DROPOUT,
    FROM_MONITOR,
    FROZEN,
    GAS_COUNT,
    GOOD,
    MISSING,
    MONITOR,
    MONTH,
    NORMAL,
    SILENCE,
    UNKNOWN,
    WEEK,
    Record,
)
from models.engine.trends import SEED_READINGS, restart, seed, set_allowances
from models.gases import C2H2, CO, CO2, H2

# Below these levels a gas may vanish without the instrument being at fault.
SUBSTANTIAL_PPM = (10.0, 5.0, 5.0, 5.0, 5.0, 20.0, 100.0)
COLLAPSED_SHARE, RECOVERED_SHARE, DEAD_SHARE = 0.6, 0.7, 0.2
MANY_GASES = 4
FROZEN_READINGS = 6
WORKS_DAYS = 14.0
FADED_SHARE = 0.5
# Degassing leaves at least this share of the CO, and is proved when the gases regain as much.
TRACE_SHARE = 0.025
RELAPSE_DAYS, CONVALESCENT_DAYS = 10.0, 5.0
# A bad reading adds 2 and a good one takes off 1, so an intermittent failure adds up too.
TROUBLE_SCORE = 6.0


@compiled
def emptiness(ppm: Values) -> int:
    """Return MISSING or DROPOUT if a reading holds no measurement at all, else GOOD."""
    reported = zeros = 0
    for gas in range(GAS_COUNT):
        reported += not math.isnan(ppm[gas])
        zeros += ppm[gas] <= 0
    if reported == 0:
        return MISSING
    return DROPOUT if zeros == reported and (zeros >= MANY_GASES or ppm[CO2] <= 0) else GOOD


@compiled
def screen_sample(log: Record, ppm: Values) -> int:
    """Return the quality of a sparse reading, which has no trend to be held against."""
    quality, co = emptiness(ppm), log.ppm[CO, 0]
    dead = co >= SUBSTANTIAL_PPM[CO] and ppm[CO] <= TRACE_SHARE * co
    return COLLAPSE if quality == GOOD and dead else quality


@compiled
def screen(state: Record, rules: Record, ppm: Values, day: float) -> tuple[int, int]:
    """Return a reading's quality and the gases in it that may enter the trends."""
    state.troubled_gases = 0
    quality = emptiness(ppm)
    if quality != GOOD:
        return quality, 0
    reported, moved, frozen = _compare_with_last(state, ppm, day)
    if frozen:
        return FROZEN, 0
    if state.recorded_work:
        _apply_recorded_work(state, day)
    if state.degassing_unproven or state.works_end_day < day < state.degassed_day + 365:
        _review_degassing(state, rules, ppm, day)
    elif state.opened_day == state.trusted_day and _has_faded(state):
        _start_seep(state, day)
        state.degassing_unproven = True
        for gas in range(GAS_COUNT):
            state.tracks[gas].before_degassing = state.tracks[gas].highest
    if _has_collapsed(state, ppm, moved, day):
        return COLLAPSE, _risen_despite_collapse(state, rules, ppm)

    trusted = reported
    overdue = max(2.0, silent_days(state.logs[FROM_MONITOR].interval_days))
    for gas in range(GAS_COUNT):
        track, trouble = state.tracks[gas], GOOD
        if not has(reported, gas):
            if overdue < day - track.reported_day < math.inf:
                trouble = MISSING
        elif ppm[gas] < DEAD_SHARE * min(track.settled, track.usual) and _is_sure(track, gas):
            trouble = DROPOUT if day > state.works_end_day else GOOD
        elif track.repeats >= 24 and _is_stuck(state, track):
            trouble = FROZEN
        if trouble != GOOD:
            quality = trouble
            state.troubled_gases |= 1 << gas
            trusted &= ~(1 << gas)
    if state.degassing_unproven and not _could_be_arc(state, rules, ppm):
        trusted &= ~(1 << C2H2)
    return quality, trusted


@compiled
def _is_sure(track: Record, gas: int) -> bool:
    """Whether there is so much of a gas that a steep fall cannot be noise."""
    return track.count > 0 and track.settled >= max(SUBSTANTIAL_PPM[gas], 6 * track.noise)


@compiled
def _is_stuck(state: Record, track: Record) -> bool:
    days = track.repeats * state.logs[FROM_MONITOR].interval_days
    return days >= 3 and track.reported > 0 and track.noise >= 0.4


@compiled
def _compare_with_last(state: Record, ppm: Values, day: float) -> tuple[int, int, bool]:
    """Return the gases reported, how many moved sharply, and whether the monitor is frozen."""
    reported = count = changed = moved = 0
    for gas in range(GAS_COUNT):
        if math.isnan(ppm[gas]):
            continue
        track = state.tracks[gas]
        last = track.reported
        track.reported, track.reported_day = ppm[gas], day
        track.repeats = track.repeats + 1 if track.reported == last else 0
        reported |= 1 << gas
        count += 1
        changed += track.repeats == 0
        moved += abs(ppm[gas] - last) > 0.25 * last + SUBSTANTIAL_PPM[gas] / 2
    if changed:
        # Some sources repeat a measurement until the next cycle, which can take a day.
        held_days = day - state.changed_day
        state.held_days = held_days if state.repeats and held_days < 1.1 else 0
        state.repeats, state.changed_day = 0, day
        return reported, moved, False
    state.repeats += 1
    # One or two gases in whole ppm can honestly stay the same for days.
    patience_days = max(0.5, 2.5 * state.held_days) if count >= MANY_GASES else 14.0
    frozen = state.repeats + 1 >= FROZEN_READINGS and day - state.changed_day >= patience_days
    return reported, moved, frozen


@compiled
def _has_collapsed(state: Record, ppm: Values, moved: int, day: float) -> bool:
    """Whether most gases have fallen together. A fall that looks like degassing is accepted."""
    share = RECOVERED_SHARE if state.collapsed else COLLAPSED_SHARE
    sure = fallen = lower = 0
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        if _is_sure(track, gas) and not math.isnan(ppm[gas]):
            sure += 1
            fallen += ppm[gas] < share * track.settled
            lower += ppm[gas] < 0.8 * track.settled
    was_collapsed = state.collapsed
    state.collapsed = fallen >= 2 and (2 * fallen >= sure or was_collapsed == 1)
    if not state.collapsed:
        return False

    # Degassing lowers every gas but perhaps H2, leaves some CO and CO2, and then reads steadily.
    plausible = lower >= sure - (ppm[H2] >= 0.8 * state.tracks[H2].settled and sure > 4)
    plausible = plausible and not (
        ppm[CO] <= TRACE_SHARE * state.tracks[CO].settled or ppm[CO2] <= 0
    )
    if not (was_collapsed and plausible and moved < 2):
        state.steady_day, state.steady_count = day, 0
    state.steady_count += 1
    recorded = day <= state.works_end_day
    if recorded or (state.steady_count >= 4 and day - state.steady_day >= 2):
        _start_seep(state, day)
        state.degassing_unproven = not recorded
    return state.collapsed == 1


@compiled
def _has_faded(state: Record) -> bool:
    """Whether CO and most other gases have halved in three months, too slowly for a collapse."""
    sure = faded = 0
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        former = math.inf
        for ppm in track.ten_daily[8:]:
            former = min(former, ppm)
        if track.count > 0 and former >= max(SUBSTANTIAL_PPM[gas], 6 * track.noise):
            sure += 1
            if track.settled < FADED_SHARE * former:
                faded += 1
            elif gas == CO:
                return False
    return faded >= 2 and 3 * faded >= 2 * sure


@compiled
def _risen_despite_collapse(state: Record, rules: Record, ppm: Values) -> int:
    """Return the gases that stand well above their old level: a failure does not explain them."""
    risen = 0
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        believable = gas != C2H2 or _could_be_arc(state, rules, ppm)
        margin = track.step if gas != C2H2 else 0.0
        if believable and track.count > 0 and ppm[gas] > 1.2 * track.usual + margin:
            risen |= 1 << gas
        else:
            track.recent[0] = track.recent[1] = track.level
    return risen


@compiled
def _could_be_arc(state: Record, rules: Record, ppm: Values) -> bool:
    """An arc makes hydrogen as well as acetylene. A failing instrument makes acetylene alone."""
    hydrogen = state.tracks[H2]
    before = min(hydrogen.base[WEEK], hydrogen.base[MONTH])
    risen = ppm[H2] > 1.3 * before + max(3.0, 4 * hydrogen.noise)
    return risen or ppm[C2H2] >= rules.lone_alarm[C2H2]


@compiled
def _start_seep(state: Record, day: float) -> None:
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        earlier = track.before_degassing if day - state.degassed_day < 60 else 0.0
        track.before_degassing = max(earlier, track.settled)
    state.degassed_day, state.collapsed, state.degassing_unproven = day, False, False
    state.degassed_share = 1
    restart(state, day)


@compiled
def _apply_recorded_work(state: Record, day: float) -> None:
    if has(state.recorded_work, DEGASSING):
        _start_seep(state, day)
        state.works_end_day = day + WORKS_DAYS
    if has(state.recorded_work, CALIBRATION):
        state.collapsed = state.degassing_unproven = False
        restart(state, day)
        for gas in range(GAS_COUNT):
            # The monitor may have been exchanged for one with fewer gases.
            if state.tracks[gas].reported_day < day:
                state.tracks[gas].reported_day = -math.inf
                state.gases[gas] = math.nan
    state.recorded_work = 0


@compiled
def _review_degassing(state: Record, rules: Record, ppm: Values, day: float) -> None:
    """Gas seeping back proves a degassing. Gas leaping about shows that it was the instrument."""
    fallen = returned = 0
    weights = least = most = 0.0
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        former, daily = track.before_degassing, track.daily
        if former >= SUBSTANTIAL_PPM[gas] and track.count > 0 and track.usual < 0.7 * former:
            fallen += 1
            returned += 0.7 * former < ppm[gas] < 1.4 * former and ppm[gas] > 1.4 * track.settled
            weight = former / max(SUBSTANTIAL_PPM[gas], 6 * track.noise)
            weights += weight
            least += weight * min(daily[0], daily[1], daily[2], track.level) / former
            most += weight * max(daily[0], daily[1], daily[2], track.level) / former
    co = state.tracks[CO].level
    erratic = state.degassing_unproven and (ppm[CO] < 0.7 * co - 2 or ppm[CO] > 1.5 * co + 10)
    if erratic or (returned >= 2 and 3 * returned >= 2 * fallen):
        state.degassed_day, state.degassing_unproven = -math.inf, False
        restart(state, day)
        for gas in range(GAS_COUNT):
            track = state.tracks[gas]
            if not math.isnan(ppm[gas]):
                seed(track, track.before_degassing)
                track.count = SEED_READINGS
                set_allowances(state, rules, gas, day)
    elif state.degassing_unproven and day - state.degassed_day >= 1:
        # Time alone proves nothing: a monitor can read steadily low for ever.
        if fallen:
            state.degassed_share = min(state.degassed_share, most / weights)
        if not fallen or least / weights > state.degassed_share + TRACE_SHARE:
            state.degassing_unproven = False


@compiled
def judge_monitor(state: Record, trouble: int, gap_days: float, day: float) -> None:
    """Raise the monitor alert once trouble has lasted, and resolve it once health has."""
    alert = state.alerts[MONITOR]
    if trouble == GOOD:
        credit = 1.0 if alert.status == NORMAL else min(max(3 * gap_days, 1.0), 3.0)
        state.trouble_score = max(state.trouble_score - credit, 0.0)
        alert.quiet_days += gap_days
        if state.trouble_score == 0 and not (
            state.relapsed and alert.quiet_days < CONVALESCENT_DAYS
        ):
            resolve(state, MONITOR)
        return
    if state.trouble_score == 0 and alert.status == NORMAL:
        state.trouble_day = day - gap_days if trouble == SILENCE else day
    # Silence has lasted by the time it is seen, and is over as soon as readings return.
    state.trouble_score = min(state.trouble_score + (1 if trouble == SILENCE else 2), TROUBLE_SCORE)
    if trouble == FROZEN:
        state.trouble_score = TROUBLE_SCORE
    lasting = state.trouble_score == TROUBLE_SCORE and day - state.trouble_day >= 0.08
    if alert.status != NORMAL:
        alert.quiet_days = 0
    if alert.status == NORMAL:
        alert.cause = trouble
        # A monitor that keeps failing is one event, so it must then stay well for longer.
        state.relapsed = day - alert.notified_day < RELAPSE_DAYS
        if lasting or trouble == SILENCE:
            notify(state, MONITOR, UNKNOWN, state.troubled_gases, FROM_MONITOR, day)
    elif alert.cause == SILENCE and lasting:
        alert.cause = trouble
        notify(state, MONITOR, UNKNOWN, state.troubled_gases, FROM_MONITOR, day)
