"""Raise, escalate and resolve the gassing alert from a monitor's trends."""

from models.engine.compiled import compiled, has, median_of, notify, resolve
from models.engine.state import (
    ACETYLENE,
    ALARM,
    BY_TREND,
    FROM_MONITOR,
    GAS_COUNT,
    GASSING,
    MONTH,
    NORMAL,
    QUARTER,
    WARNING,
    WEEK,
    Record,
)
from models.engine.trends import SEED_READINGS, restart, scatter_of
from models.gases import C2H2, CO, CO2

# A gas's strength is its rise as a multiple of the rise allowed. One gas alerts at 1.
PAIR_STRENGTH = 0.65
CALM_STRENGTH = 0.3
FAST_STRENGTH = 4.0
# How long the gases must make no headway before the alert clears, by the window that raised it.
PATIENCE_DAYS = (10.0, 20.0, 40.0)
MAX_COMMON_GAIN = 1.3
ARC_SETTLING_DAYS = 3.0


@compiled
def common_gain(state: Record, window: int) -> float:
    """Return the factor by which CO and CO2 have both grown.

    Temperature and calibration move every gas alike, so that much of a rise is not a fault's.
    """
    co, co2 = state.tracks[CO], state.tracks[CO2]
    if co.count == 0 or co2.count == 0 or co.base[window] < 5 or co2.base[window] < 50:
        return 1.0
    return max(min(co.median / co.base[window], co2.median / co2.base[window]), 1.0)


@compiled
def _reference(state: Record, gas: int, window: int, gain: float, day: float) -> float:
    """Return the level above which gas counts as new."""
    track, co = state.tracks[gas], state.tracks[CO]
    base = track.base[window]
    reference = max(base * min(gain, MAX_COMMON_GAIN), track.explained)
    if window == WEEK:
        reference = max(reference, track.usual)
    if day - track.fell_day < 30:
        reference = max(reference, track.before_fall)
    if co.count > 0 and co.median > 2 * co.base[window] + 5:
        # The gases are coming back together, from a fade too slow to be seen as a collapse.
        reference = max(reference, min(base * co.median / max(co.base[window], 1), track.highest))
    return reference


@compiled
def _rise(track: Record, window: int, reference: float) -> tuple[float, float]:
    """Return a gas's strength over one window, and the value that shows it."""
    allowed = track.allowed[window]
    two = min(track.recent[0], track.recent[1])
    three = min(two, track.recent[2])
    # The smoothed level decides, provided that the last three readings all bear it out.
    value = min(track.level, track.median)
    strength = min(value - reference, 2 * (three - reference)) / allowed
    if window == WEEK:
        step = max(track.step, 1.5 * allowed)
        if max(three - reference, (two - reference) / 3) / step > max(strength, PAIR_STRENGTH):
            value = two if two - reference > 3 * step else three
            strength = (value - reference) / (allowed if value - reference > step else step)
    return strength, value


@compiled
def judge_gassing(state: Record, rules: Record, trusted: int, gap_days: float, day: float) -> None:
    alert = state.alerts[GASSING]
    if day - state.connected_day < 2 and common_gain(state, WEEK) > MAX_COMMON_GAIN:
        restart(state, day)  # The monitor is still warming up.
        return
    arc = state.alerts[ACETYLENE]
    if alert.status == NORMAL and arc.status and day - arc.notified_day < ARC_SETTLING_DAYS:
        explain_all(state)  # The arc's other gases belong to the notice already given.
        return

    for window in range(QUARTER + 1):
        # Slow rises need looking at only once a day, and only if there is no alert yet.
        if window > WEEK and (alert.status != NORMAL or state.opened_day < day):
            break
        gain = common_gain(state, window)
        strong = paired = pairs = fresh = 0
        status = WARNING
        for gas in range(GAS_COUNT):
            track = state.tracks[gas]
            if gas == C2H2 or not has(trusted, gas) or track.count <= SEED_READINGS:
                continue
            strength = value = 0.0
            if track.median - track.base[window] > CALM_STRENGTH * track.allowed[window]:
                strength, value = _rise(track, window, _reference(state, gas, window, gain, day))
            if strength < CALM_STRENGTH and window == WEEK:
                track.calm_day = day
            if strength >= 1:
                strong |= 1 << gas
            if gas < CO and strength >= PAIR_STRENGTH:
                paired |= 1 << gas
                pairs += 1
                fast = strength >= FAST_STRENGTH and window == WEEK
                if fast and value > rules.warning[gas]:
                    status = ALARM
                # A gas that takes off well after the last notice is a new event.
                if strength >= 1.2 and track.calm_day > max(alert.notified_day + 3, day - 10):
                    fresh |= 1 << gas
        rising = strong | paired if strong or (pairs >= 2 and window == WEEK) else 0
        if rising and (status > alert.status or fresh):
            _record_evidence(state, window, gain, rising, day)
            gases = rising | (alert.gases if alert.status != NORMAL else 0)
            notify(state, GASSING, max(status, alert.status), gases, FROM_MONITOR, day)
            alert.cause, state.patience_days = BY_TREND, PATIENCE_DAYS[window]
        elif rising and alert.source != FROM_MONITOR:
            alert.source, state.patience_days = FROM_MONITOR, PATIENCE_DAYS[window]
        elif rising:
            alert.gases |= rising
    if alert.status != NORMAL and alert.source == FROM_MONITOR:
        _wait_for_quiet(state, trusted, gap_days)


@compiled
def _record_evidence(state: Record, window: int, gain: float, rising: int, day: float) -> None:
    mark_onset(state, window)
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        if has(rising, gas):
            reference = _reference(state, gas, window, gain, day)
            track.rose_to = _rise(track, window, reference)[1]
            track.rose_from, track.rose_limit = track.base[window], track.allowed[window]
            track.rose_days = day - state.base_day[window]
        track.peak = max(track.level, track.median)


@compiled
def mark_onset(state: Record, window: int) -> None:
    """Note where the gases stood before a new event, so that the added gas can be diagnosed."""
    arcing = state.alerts[ACETYLENE].status != NORMAL
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        base = max(track.base[window], track.explained)
        if state.alerts[GASSING].status != NORMAL or (arcing and gas == C2H2):
            base = min(base, track.onset)
        track.onset = base


@compiled
def explain_all(state: Record) -> None:
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        track.explained = max(track.level, track.median)


@compiled
def _wait_for_quiet(state: Record, trusted: int, gap_days: float) -> None:
    alert = state.alerts[GASSING]
    watched = not state.degassing_unproven
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        if has(alert.gases, gas):
            watched = watched and (has(trusted, gas) or track.count == 0)
            if track.level > track.peak + track.allowed[WEEK] / 2:
                track.peak, alert.quiet_days = track.level, 0
            track.peak = min(track.peak, max(track.settled, track.level) + track.allowed[WEEK])
    if watched:
        alert.quiet_days += gap_days
        if alert.quiet_days >= max(state.patience_days, PATIENCE_DAYS[WEEK]):
            explain_all(state)
            resolve(state, GASSING)


@compiled
def creeping_gases(state: Record, rules: Record, day: float) -> int:
    """Return the gases that have outrun IEEE Table 4 for a quarter, by more than their noise."""
    creeping, days = 0, day - state.base_day[QUARTER]
    if days < 100 or day - state.degassed_day < 365:
        return 0
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        least = rules.rise[gas] if gas < CO else 0.0
        limit = max(rules.table_4[0, gas] * days, least, 2 * scatter_of(state, track))
        if has(state.logs[FROM_MONITOR].creeping, gas):
            limit *= 0.7
        level = median_of(track.settled, track.level, track.base[MONTH])
        if track.count > 0 and level - track.base[QUARTER] > max(limit, 0.1 * level):
            creeping |= 1 << gas
    return creeping
