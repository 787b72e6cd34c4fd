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
from models.engine.trends import SEED_READINGS, SEEP_DAYS, restart, scatter_of
from models.gases import C2H2, C2H4, CH4, CO, CO2, H2

# A gas's strength is its rise as a multiple of the rise allowed.
SURE_STRENGTH = 2.0
REPEAT_STRENGTH = 1.3
# Hot oil makes methane and ethylene together, which noise does not, so less of them will do.
HOT_OIL_GASES = 1 << CH4 | 1 << C2H4
HOT_OIL_SHARE = 0.52
USUAL_WEEKLY_GAIN = 0.015
REPEAT_DAYS = 60.0
"""For so long after a notice, the same gases must rise by more to notify again."""
CALM_STRENGTH = 0.3
FAST_STRENGTH = 4.0
# How long the gases must make no headway before the alert clears, by the window that raised it.
PATIENCE_DAYS = (14.0, 25.0, 40.0)
MAX_COMMON_GAIN = 1.3
ARC_SETTLING_DAYS = 3.0
WARM_UP_DAYS = 3.0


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
    if day - track.fell_day < (30 if gas == H2 else 10):  # Hydrogen sensors recover slowly.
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
        if max(three - reference, (two - reference) / 3) / step > max(strength, 1.0):
            value = two if two - reference > 3 * step else three
            strength = (value - reference) / allowed
    return strength, value


@compiled
def _has_held(state: Record, rules: Record, gas: int, window: int, reference: float) -> bool:
    """Whether a modest rise shows in the last three days too, and is not a step that is fading."""
    track = state.tracks[gas]
    scatter = scatter_of(state, track)
    # A gas that is very noisy has heavy tails too, and its spikes come in runs.
    scatter *= median_of(1.0, scatter / rules.rise[gas], 1.5)
    held = track.settled - reference >= max(track.allowed[window] / 2, scatter)
    return held and (window > WEEK or track.level >= track.settled)


@compiled
def _is_oil_hot(state: Record, rules: Record, gain: float, told: int, day: float) -> bool:
    """Whether methane and ethylene have risen together this week. The quieter counts for more."""
    gain = max(gain - USUAL_WEEKLY_GAIN, 1.0)
    # They also seep back together after degassing.
    share = max(1 - (day - state.degassed_day) / (3 * SEEP_DAYS), HOT_OIL_SHARE)
    share = REPEAT_STRENGTH if told & HOT_OIL_GASES else share
    strength = weights = 0.0
    for gas in (CH4, C2H4):
        track, least = state.tracks[gas], rules.rise[gas] / 4
        if track.count <= SEED_READINGS or track.level - track.base[WEEK] < least:
            return False
        reference = _reference(state, gas, WEEK, gain, day)
        needed = max(share * track.allowed[WEEK], 0.8 * scatter_of(state, track))
        if min(track.level, track.median) - reference < max(least, needed / 5):
            return False
        strength += min((track.level - reference) / needed, 2.0) / needed
        weights += 1 / needed
    return strength >= weights


@compiled
def judge_gassing(state: Record, rules: Record, trusted: int, gap_days: float, day: float) -> None:
    alert = state.alerts[GASSING]
    if day - state.connected_day < WARM_UP_DAYS and common_gain(state, WEEK) > MAX_COMMON_GAIN:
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
        rising, status = _rising_gases(state, rules, trusted, window, gain, day)
        if not rising:
            continue
        fresh = alert.status == NORMAL or _has_taken_off(state, rising, day)
        if status > alert.status or fresh:
            _record_evidence(state, window, gain, rising, fresh, day)
            gases = rising | (alert.gases if alert.status != NORMAL else 0)
            notify(state, GASSING, max(status, alert.status), gases, FROM_MONITOR, day)
            alert.cause, state.patience_days = BY_TREND, PATIENCE_DAYS[window]
        elif alert.source != FROM_MONITOR:
            alert.source, state.patience_days = FROM_MONITOR, PATIENCE_DAYS[window]
        else:
            alert.gases |= rising
    if alert.status != NORMAL and alert.source == FROM_MONITOR:
        _wait_for_quiet(state, rules, trusted, gap_days)


@compiled
def _has_taken_off(state: Record, rising: int, day: float) -> bool:
    """Whether a gas that lay still under the standing alert has begun an event of its own."""
    alert = state.alerts[GASSING]
    for gas in range(CO):
        track = state.tracks[gas]
        rise = track.median - track.base[WEEK]
        if (
            has(rising, gas)
            and track.calm_day > max(alert.notified_day + 3, day - 10)
            and rise > 2 * (track.base[WEEK] - track.base[MONTH])
            and (not has(alert.gases, gas) or rise > FAST_STRENGTH * track.allowed[WEEK])
        ):
            return True
    return False


@compiled
def _rising_gases(
    state: Record, rules: Record, trusted: int, window: int, gain: float, day: float
) -> tuple[int, int]:
    """Return the gases whose rise over one window is confirmed, and the status they call for."""
    alert = state.alerts[GASSING]
    told = alert.gases if day - alert.notified_day < REPEAT_DAYS else 0
    rising, status, confirmed = 0, WARNING, False
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        if gas == C2H2 or not has(trusted, gas) or track.count <= SEED_READINGS:
            continue
        strength = value = reference = 0.0
        if track.median - track.base[window] > CALM_STRENGTH * track.allowed[window]:
            reference = _reference(state, gas, window, gain, day)
            strength, value = _rise(track, window, reference)
        if strength < CALM_STRENGTH and window == WEEK:
            track.calm_day = day
        if strength < (REPEAT_STRENGTH if has(told, gas) else 1.0):
            continue
        # Two gases confirm each other. One alone needs a third reading, as spikes come in pairs.
        thrice = track.recent[2] - reference >= track.allowed[window]
        confirmed |= rising != 0 or (strength >= SURE_STRENGTH and thrice)
        confirmed |= _has_held(state, rules, gas, window, reference)
        rising |= 1 << gas
        if gas < CO and window == WEEK and strength >= FAST_STRENGTH and value > rules.warning[gas]:
            status = ALARM
    rising = rising if confirmed else 0

    watched = window == WEEK and trusted & HOT_OIL_GASES == HOT_OIL_GASES
    if watched and _is_oil_hot(state, rules, gain, told, day):
        rising |= HOT_OIL_GASES
    return rising, status


@compiled
def _record_evidence(
    state: Record, window: int, gain: float, rising: int, fresh: bool, day: float
) -> None:
    mark_onset(state, window, fresh)
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        if has(rising, gas):
            reference = _reference(state, gas, window, gain, day)
            strength, value = _rise(track, window, reference)
            track.rose_to = value if strength >= 1 else track.level
            track.rose_from, track.rose_limit = track.base[window], track.allowed[window]
            track.rose_days = day - state.base_day[window]
        elif gas != C2H2:
            track.rose_to = 0
        track.peak = max(track.level, track.median)


@compiled
def mark_onset(state: Record, window: int, fresh: bool) -> None:
    """Note where the gases stood before a new event, so that the added gas can be diagnosed."""
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        base = max(track.base[window], track.explained)
        if track.count <= SEED_READINGS:
            base = min(base, track.recent[2])  # So young a baseline may hold the event's own gas.
        track.onset = base if fresh else min(base, track.onset)


@compiled
def explain_all(state: Record) -> None:
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        track.explained = max(track.level, track.median)


@compiled
def _wait_for_quiet(state: Record, rules: Record, trusted: int, gap_days: float) -> None:
    alert = state.alerts[GASSING]
    watched = not (state.degassing_unproven or state.collapsed)
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        if has(alert.gases, gas):
            watched = watched and (has(trusted, gas) or track.count == 0)
            # Not a share of the level, or a steady rise would in time pass for none.
            headway = max(rules.rise[gas], scatter_of(state, track)) / 2
            if state.degassed_day > alert.notified_day:
                headway = max(headway, track.allowed[WEEK])  # This leaves room for the seep back.
            if track.level > track.peak + headway:
                track.peak, alert.quiet_days = track.level, 0
            track.peak = min(track.peak, max(track.settled, track.level) + headway / 2)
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
