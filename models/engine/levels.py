"""The alerts that rest on how much gas there is: new acetylene, and the level limits."""

import math

from models.engine.compiled import Values, compiled, has, notify, resolve
from models.engine.gassing import MAX_COMMON_GAIN, WARM_UP_DAYS, common_gain, mark_onset
from models.engine.state import (
    ACETYLENE,
    ALARM,
    FROM_MONITOR,
    GAS_COUNT,
    GASSING,
    LEVEL,
    MONTH,
    NORMAL,
    WARNING,
    WEEK,
    Record,
)
from models.engine.trends import SEED_READINGS, scatter_of
from models.gases import C2H2, CO, CO2

CLEAR_SHARE = 0.9
CLEAR_DAYS = 1.0
REPEAT_FACTOR = 3.0
ACETYLENE_NOISE_PPM = 0.5
TREND_DAYS = 14.0
"""How long a new monitor must watch before a high level counts as steady."""


@compiled
def _is_warming_up(state: Record, rules: Record) -> bool:
    """Whether acetylene has only grown as CO and CO2 have since a new monitor's first reading."""
    first, tracks = state.logs[FROM_MONITOR].ppm[:, 0], state.tracks
    gain = min(tracks[CO].median / (first[CO] + 1), tracks[CO2].median / (first[CO2] + 1))
    expected = gain * (first[C2H2] + ACETYLENE_NOISE_PPM)
    return gain > MAX_COMMON_GAIN and tracks[C2H2].median < min(expected, rules.lone_alarm[C2H2])


@compiled
def judge_acetylene(state: Record, rules: Record, day: float) -> None:
    track, log, alert = state.tracks[C2H2], state.logs[FROM_MONITOR], state.alerts[ACETYLENE]
    old = log.acetylene
    limit = max(rules.rise[C2H2], rules.share[C2H2] * old)
    if alert.status != NORMAL and max(track.level, track.recent[0]) - track.usual < limit / 4:
        # The gas has lain still for weeks, so what it has gained since the notice is old too.
        track.calm_day, log.acetylene = day, max(old, track.level)
        return
    if day - state.connected_day <= WARM_UP_DAYS and _is_warming_up(state, rules):
        log.acetylene = max(old, track.median)
        return
    if not track.median - old > limit:
        return
    old *= min(common_gain(state, WEEK), MAX_COMMON_GAIN)
    two = min(track.recent[0], track.recent[1])
    # Two readings confirm a step. A smaller rise has to show in the smoothed level.
    least = max(1.25 * limit, 1.75 * rules.rise[C2H2])
    sudden = two - old >= max(least, min(5 * track.noise, 2 * limit + track.noise))
    limit = max(limit, scatter_of(state, track))
    gradual = min(track.level, two) - old >= limit and track.recent[2] - old >= limit / 2
    if not (sudden or gradual):
        return
    # A standing alarm is repeated for a new step, a rise after a rest, or far more gas.
    step, earlier = two - track.recent[2], track.recent[2] - track.base[WEEK]
    stepped = step >= 1.25 * limit and (step > earlier or two >= 1.5 * old)
    rested = track.calm_day > alert.notified_day
    if alert.status == NORMAL or stepped or rested or two >= REPEAT_FACTOR * old:
        window = WEEK if two - track.base[WEEK] > (two - old) / 2 else MONTH
        mark_onset(state, window, alert.status == NORMAL or stepped or rested)
        days = day - state.base_day[window] if two - track.base[window] > limit * 0.8 else 0.0
        raise_acetylene(state, FROM_MONITOR, track.median, limit, days, day)


@compiled
def raise_acetylene(
    state: Record, source: int, ppm: float, limit: float, days: float, day: float
) -> None:
    track, log = state.tracks[C2H2], state.logs[source]
    track.rose_from, track.rose_to = log.acetylene, ppm
    track.rose_limit, track.rose_days = limit, days
    if state.alerts[ACETYLENE].status == NORMAL:
        track.onset = 0 if math.isnan(log.acetylene) else log.acetylene
    log.acetylene = ppm
    notify(state, ACETYLENE, ALARM, 1 << C2H2, source, day)


@compiled
def meet_acetylene(state: Record, rules: Record, source: int, ppm: float, day: float) -> None:
    """Take a source's first acetylene as old gas, unless there is too much for that."""
    known = state.logs[1 - source].acetylene
    if ppm >= rules.lone_alarm[C2H2] and not ppm < 1.5 * known:
        raise_acetylene(state, source, ppm, rules.lone_alarm[C2H2], 0.0, day)
    state.logs[source].acetylene = ppm


@compiled
def raise_level(state: Record, source: int, alarming: int, warning: int, day: float) -> None:
    """Raise the level alert, unless another alert already says as much."""
    status = ALARM if alarming else WARNING if warning else NORMAL
    standing = max(state.alerts[GASSING].status, state.alerts[ACETYLENE].status)
    if status > max(state.alerts[LEVEL].status, standing):
        notify(state, LEVEL, status, alarming if alarming else warning, source, day)


@compiled
def judge_levels(state: Record, rules: Record, trusted: int, gap_days: float, day: float) -> None:
    """Hold a monitor's trusted gases against the typical, own and pre-failure levels."""
    alert, log = state.alerts[LEVEL], state.logs[FROM_MONITOR]
    if state.no_trend_alarm and day - state.connected_day > TREND_DAYS:
        state.no_trend_alarm = state.alerts[GASSING].status != NORMAL
    alarming = warning = holding = 0
    for gas in range(GAS_COUNT):
        track, bit = state.tracks[gas], 1 << gas
        if not has(trusted, gas):
            holding |= bit if track.count > 0 else 0
            continue
        typical = rules.caution[gas] * (CLEAR_SHARE if has(log.over_typical, gas) else 1.0)
        log.over_typical = (
            log.over_typical | bit if track.level > typical else log.over_typical & ~bit
        )
        confirmed = min(track.recent[0], track.recent[1])
        limit = rules.alarm[gas]
        no_trend = state.baseline_day == state.connected_day and track.count <= SEED_READINGS
        if gas != C2H2 and (no_trend or state.no_trend_alarm):
            if no_trend and rules.lone_alarm[gas] <= confirmed < limit:
                state.no_trend_alarm = True
            limit = rules.lone_alarm[gas]
        if confirmed >= limit:
            alarming |= bit
        if min(confirmed, track.level) > rules.own_warning[gas]:
            warning |= bit
        if alert.status == WARNING:
            limit = rules.own_warning[gas]
        if max(track.level, track.recent[0]) >= CLEAR_SHARE * limit:
            holding |= bit
    if alert.status != NORMAL and alert.source == FROM_MONITOR:
        alert.gases |= alarming if alert.status == ALARM else warning
        held = holding & alert.gases or state.degassing_unproven
        alert.quiet_days = 0 if held else alert.quiet_days + min(gap_days, CLEAR_DAYS / 2)
        if alert.quiet_days >= CLEAR_DAYS:
            resolve(state, LEVEL)
    if alarming or warning:
        raise_level(state, FROM_MONITOR, alarming, warning, day)
        if has(state.announced, LEVEL):
            note_levels(state, state.gases)


@compiled
def note_levels(state: Record, ppm: Values) -> None:
    for gas in range(GAS_COUNT):
        state.level_ppm[gas] = ppm[gas]
