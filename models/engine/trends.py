"""Follow each gas: its level, its noise, where it stood before, and how far it may rise."""

import math

from models.engine.compiled import (
    NEXT_TO_NOTHING,
    Values,
    as_stored,
    compiled,
    fill,
    median_of,
    push,
)
from models.engine.rules import SMOOTHING_DAYS
from models.engine.state import (
    DAILY_POINTS,
    FROM_MONITOR,
    GAS_COUNT,
    MONTH,
    QUARTER,
    RECENT_POINTS,
    WEEK,
    Record,
)
from models.gases import C2H2

SEED_READINGS = 3
NOISE_READINGS = 120
WANDER_DAYS = 45.0
# A slower rise must be larger, but less than in proportion: 2.4 times in a month, 5.5 in a quarter.
RISE_EXPONENT = 0.6
# After degassing, the paper gives gas back to the oil, toward this share of the former level.
REBOUND_SHARE = 0.6
REBOUND_PER_DAY = 0.02
REBOUND_DAYS, REBOUND_ENDS_DAYS = 120.0, 365.0
# Acetylene is given less room, since a repaired arc may strike again.
ACETYLENE_REBOUND_SHARE = 0.3
ACETYLENE_REBOUND_PER_DAY = 0.004


@compiled
def seed(state: Record, gas: int, ppm: float) -> None:
    """Give a gas a flat past at this level."""
    track = state.tracks[gas]
    fill(track.daily, ppm)
    fill(track.ten_daily, ppm)
    fill(track.base, ppm)
    track.median = track.level = track.settled = track.usual = track.highest = ppm
    track.day_total = track.day_count = track.before_fall = 0
    state.witnesses[FROM_MONITOR].gases[gas].explained = 0


@compiled
def restart(state: Record, day: float) -> None:
    """Start a new baseline at the next trusted values. The learned noise is kept."""
    fill(state.daily_day, -math.inf)
    fill(state.ten_daily_day, -math.inf)
    fill(state.base_day, day)
    fill(state.stretch, 1.0)
    state.daily_day[0] = state.ten_daily_day[0] = day
    state.opened_day = state.trusted_day = day
    for gas in range(GAS_COUNT):
        state.tracks[gas].count = 0


@compiled
def follow(state: Record, rules: Record, seen: Record, gas: int) -> bool:
    """Take in a trusted value. Return whether the value before it has proved a lone spike."""
    track, own = state.tracks[gas], state.witnesses[FROM_MONITOR].gases[gas]
    ppm, day = seen.ppm[gas], seen.day
    if track.count < SEED_READINGS and day <= state.works_end_day:
        # Once a reading has shown the degassed oil, the next ones cannot raise its baseline far.
        track.ceiling = min(track.ceiling, 2 * (ppm + rules.rise[gas]))
    if track.count == 0:
        seed(state, gas, min(ppm, track.ceiling))
        if ppm <= track.ceiling:  # Otherwise it is a jump, which the next reading must confirm.
            fill(track.recent, ppm)
            fill(track.recent_minute, seen.minute)
    last, before = track.recent[0], track.recent[1]
    ppm = as_stored(ppm)
    for index in range(RECENT_POINTS - 1, 0, -1):  # Not `push`, which becomes a slow library call.
        track.recent[index], track.recent_minute[index] = (
            track.recent[index - 1],
            track.recent_minute[index - 1],
        )
    track.recent[0], track.recent_minute[0] = ppm, seen.minute
    track.median = median = median_of(ppm, last, before)
    weight = 1 - SMOOTHING_DAYS / (day - track.trusted_day + SMOOTHING_DAYS)
    track.trusted_day = day

    if track.count >= 2 and (track.repeats < 4 or track.noise < 0.4):
        # Measured against both neighbours, so that a steady rise is not learned as noise.
        scatter = min(abs(last - (ppm + before) / 2), max(5 * track.noise, rules.rise[gas] / 2))
        track.learned = min(track.learned + 1, NOISE_READINGS)
        track.noise += (scatter + NEXT_TO_NOTHING - track.noise) / track.learned
    if track.count < NOISE_READINGS:
        track.count += 1
        if track.count == SEED_READINGS:
            seed(state, gas, min(median, track.ceiling))
            track.median, track.ceiling = median, math.inf
        if track.count <= 12:
            set_allowances(state, rules, gas, day)

    level, step = track.level, track.step
    if (
        max(ppm, last, before) < min(track.settled, track.usual) - step
        and day > state.works_end_day
    ):
        track.before_fall, track.fell_day = track.usual, day
    back_again = abs(median - track.before_fall) < 0.15 * track.before_fall
    if back_again and median > track.settled + step and day - track.fell_day < 365:
        own.explained, track.before_fall = max(median, track.before_fall), 0
    if min(ppm, last, before) > level + step or max(ppm, last, before) < level - step:
        track.level = median
    else:
        median = median_of(level - step, median, level + step)
        track.level += weight * (median + NEXT_TO_NOTHING - level)
    track.day_total += median
    track.day_count += 1
    return abs(last - track.median) > step and (last - ppm) * (last - before) > 0


@compiled
def begin_reading(state: Record, rules: Record, day: float) -> None:
    """Before the first trusted value of a new day, file the last day and move the windows on."""
    if state.trusted_day == -math.inf:
        state.connected_day = day
        restart(state, day)
    elif math.floor(day) > math.floor(state.opened_day):
        _close_day(state, rules, day)
        state.opened_day = day
    state.trusted_day = day


@compiled
def _close_day(state: Record, rules: Record, day: float) -> None:
    push(state.daily_day, (state.opened_day + state.trusted_day) / 2)
    tenth = state.daily_day[1] - state.ten_daily_day[0] >= 9.5
    if tenth:
        push(state.ten_daily_day, state.daily_day[1])
    week = _point_aged(state.daily_day, day, 6.0)
    # After a gap the week starts afresh, and the longer windows look across the gap.
    if week > 0 and day - state.daily_day[week] > 12:
        week -= 1
    month = _point_aged(state.ten_daily_day, day, 25.0)
    quarter = _point_aged(state.ten_daily_day, day, 110.0)
    state.base_day[WEEK] = state.daily_day[week]
    state.base_day[MONTH] = state.ten_daily_day[month]
    state.base_day[QUARTER] = state.ten_daily_day[quarter]
    for window in range(len(state.stretch)):
        days = day - state.base_day[window]
        state.stretch[window] = (days / 7) ** RISE_EXPONENT if days > 8 else 1.0
    learned_days = min(max(day - state.connected_day - DAILY_POINTS, 5.0), WANDER_DAYS)

    witness = state.witnesses[FROM_MONITOR]
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        if track.count == 0:
            continue
        daily = track.daily
        push(daily, track.day_total / track.day_count if track.day_count else track.level)
        track.day_total = track.day_count = 0
        track.settled = median_of(daily[0], daily[1], daily[2])
        own = witness.gases[gas]
        own.explained = min(own.explained, max(daily[0], track.settled, track.median))
        if tenth:
            push(track.ten_daily, track.settled)
            track.highest = 0
            for index in range(1, len(track.ten_daily)):
                track.highest = max(track.highest, track.ten_daily[index])
        if day - state.daily_day[-1] < 4 * DAILY_POINTS and not witness.rising:
            # The newest days are left out, or the start of a fault would be learned as wander.
            bend = abs(daily[3] - 2 * daily[6] + daily[9])
            bend = min(bend, 3 * track.wander + rules.rise[gas] / 4)
            track.wander += (bend + NEXT_TO_NOTHING - track.wander) / learned_days
        track.base[WEEK] = _level_at(daily, state.daily_day, week)
        track.base[MONTH] = _level_at(track.ten_daily, state.ten_daily_day, month)
        track.base[QUARTER] = _level_at(track.ten_daily, state.ten_daily_day, quarter)
        track.usual = median_of(track.base[WEEK], track.ten_daily[1], track.base[MONTH])
        set_allowances(state, rules, gas, day)

    acetylene = state.tracks[C2H2]
    if acetylene.count >= SEED_READINGS:
        per_day, former = rules.acetylene_per_day, acetylene.before_degassing
        if witness.old_acetylene < ACETYLENE_REBOUND_SHARE * former:
            fading = math.exp((state.degassed_day - day) / (2 * REBOUND_DAYS))
            per_day += ACETYLENE_REBOUND_PER_DAY * former * fading
        grown = witness.old_acetylene + per_day * (day - state.opened_day)
        present = max(acetylene.usual, acetylene.settled, acetylene.median)
        witness.old_acetylene = min(grown, present)


@compiled
def _point_aged(days: Values, day: float, age: float) -> int:
    """Return the newest point that is at least this old, or else the oldest."""
    index = 0
    while day - days[index] < age and index + 1 < len(days) and days[index + 1] > -math.inf:
        index += 1
    return index


@compiled
def _level_at(levels: Values, days: Values, index: int) -> float:
    if index == 0 or index + 1 == len(days) or days[index + 1] == -math.inf:
        return levels[index]
    return median_of(levels[index - 1], levels[index], levels[index + 1])


@compiled
def scatter_of(state: Record, track: Record) -> float:
    """Return the largest change of level that noise alone is expected to make."""
    interval = max(state.witnesses[FROM_MONITOR].interval_days, state.held_days)
    unsmoothed = interval / (interval + SMOOTHING_DAYS)
    return max((2.5 + 3 * unsmoothed) * track.noise, 2.5 * track.wander)


@compiled
def set_allowances(state: Record, rules: Record, gas: int, day: float) -> None:
    track = state.tracks[gas]
    scatter = scatter_of(state, track)
    inexperience = 1 + 6 / (track.learned + 1)
    for window in range(len(track.base)):
        base, days = track.base[window], day - state.base_day[window]
        stretch = state.stretch[window]
        least = rules.share[gas] * max(base, state.witnesses[FROM_MONITOR].gases[gas].explained)
        if day - state.connected_day > 30:
            # By now a high gas has shown its own wander, and need not be presumed to have much.
            least = median_of(least / 3, 3 * rules.rise[gas], least)
        least = max(rules.rise[gas], least)
        allowed = max(least * stretch, scatter * math.sqrt(stretch)) * inexperience
        rebound = REBOUND_SHARE * track.before_degassing - base
        if rebound > 0 and day - state.degassed_day < REBOUND_ENDS_DAYS:
            fading = math.exp(min(state.degassed_day - state.base_day[window], 0.0) / REBOUND_DAYS)
            allowed += rebound * min(REBOUND_PER_DAY * (days + 1), 1.0) * fading
        track.allowed[window] = allowed
    least = max(rules.rise[gas], rules.share[gas] * track.level)
    track.step = max(1.5 * least, 6 * track.noise) * inexperience
