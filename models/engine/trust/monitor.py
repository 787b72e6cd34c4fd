"""Trust in the reading of a monitor that reads often enough to be held against its own trend."""

import math

from models.engine.compiled import (
    NEXT_TO_NOTHING,
    Values,
    as_stored,
    compiled,
    divide,
    has,
    silent_days,
)
from models.engine.evidence import log_reading
from models.engine.state import (
    ALL_GASES,
    COLLAPSE,
    DROPOUT,
    FROM_MONITOR,
    FROZEN,
    GAS_COUNT,
    GOOD,
    MISSING,
    SUSPECT,
    Record,
)
from models.engine.trends import begin_reading, follow
from models.engine.trust.dead import dead_gases, zero_fault_gases
from models.engine.trust.falls import (
    RECOVERED_SHARE,
    apply_recorded_work,
    could_be_arc,
    has_collapsed,
    review_degassing,
    risen_despite_collapse,
)
from models.engine.trust.values import (
    MANY_GASES,
    SUBSTANTIAL_PPM,
    emptiness,
    has_moved_sharply,
    take_values,
)
from models.gases import C2H2, CO, CO2, H2

# A whole reading is frozen after so many repeats, if they outlast any cycle of measurement. One or
# two gases in whole ppm can honestly stay the same for far longer.
FROZEN_READINGS, FROZEN_DAYS, FEW_GASES_FROZEN_DAYS = 6, 0.5, 14.0
LONGEST_CYCLE_DAYS, SHORTEST_CYCLE_DAYS = 1.1, 2 / 24
# One gas is stuck when a value lasts this many times its longest run, and these readings and days.
# Three gases together need half of each.
STUCK_RUNS, STUCK_READINGS, STUCK_DAYS = 6.0, 16.0, 3.0
LIVELY_CHANGES = 8
"""A gas that has changed less often than this may simply be steady."""
OVERDUE_DAYS = 2.0
# A leap: two fault gases rise by this many sudden steps and by half, one of them by this share of
# its lone-sample alarm level. That is far beyond any spike that we have seen in several gases.
LEAP_STEPS, LEAP_FACTOR, LEAP_ALARM_SHARE = 3.0, 1.5, 0.5
SPIKE_MEMORY_READINGS = 12
LOG_EVERY_MINUTES = 23 * 60


@compiled
def screen_reading(state: Record, rules: Record, seen: Record, ppm: Values) -> int:
    """Return a reading's quality, and add the values that can be believed to the trends."""
    witness = state.witnesses[FROM_MONITOR]
    reported = take_values(witness, seen, ppm)
    quality, witness.lacking = emptiness(seen.ppm), ALL_GASES
    if quality != GOOD:
        return quality
    measured, moved = _compare_with_last(state, seen, reported)
    if measured < 0:
        return FROZEN
    if state.recorded_work:
        apply_recorded_work(state, seen)
    review_degassing(state, rules, seen)
    is_low = _is_anything_low(state, seen)
    dead = dead_gases(state, seen) if is_low else 0
    if is_low and has_collapsed(state, seen, moved):
        quality, believed = COLLAPSE, risen_despite_collapse(state, rules, seen)
    else:
        dead = 0 if state.degassed_day == seen.day and state.degassing_unproven else dead
        quality = _screen_gases(state, seen, reported, dead | state.dead)
        believed = reported & ~witness.lacking
        if state.degassing_unproven and not could_be_arc(state, rules, seen):
            believed &= ~(1 << C2H2)
    seen.trusted = believed & measured
    if not seen.trusted:
        return SUSPECT if quality == GOOD and witness.quality == SUSPECT else quality
    jumped = _follow_trusted(state, rules, seen)
    return SUSPECT if jumped and quality == GOOD else quality


@compiled
def _compare_with_last(state: Record, seen: Record, reported: int) -> tuple[int, int]:
    """Return the gases newly measured, or -1 if all are frozen, and how many moved sharply."""
    day, changed, count, moved = seen.day, 0, 0, 0
    for gas in range(GAS_COUNT):
        track, value = state.tracks[gas], as_stored(seen.ppm[gas])
        seen.watched_days[gas] = 0.0
        if not has(reported, gas):
            track.skipped += 1
            continue
        count += 1
        if track.skipped or track.usually_skipped:
            routine = track.skipped if day - track.reported_day < OVERDUE_DAYS else 0
            track.usually_skipped, track.skipped = max(routine, track.usually_skipped - 0.25, 0), 0
        last, track.reported, track.reported_day = track.reported, value, day
        if value == last:
            track.repeats += 1
            continue
        changed |= 1 << gas
        moved += has_moved_sharply(gas, value, last)
        if last > 0:
            run = min(track.repeats + 1, 2 * track.longest_run + STUCK_READINGS)
            track.longest_run = max(run, 0.99 * track.longest_run)
            track.changes = min(track.changes + 1, LIVELY_CHANGES)
            # Time counts as watched only when a change proves that the value was not stuck.
            seen.watched_days[gas] = min(day - track.changed_day, 1.0) if value > 0 else 0.0
        track.repeats, track.changed_day = 0, day

    outlasted = not changed & ~(1 << H2) and _has_outlasted_cycle(state, day, changed != 0)
    if changed:
        # Some sources repeat a measurement until the next cycle, which can take a day.
        held_days = day - state.changed_day
        state.held_days = held_days if state.repeats and held_days < LONGEST_CYCLE_DAYS else 0
        state.repeats, state.changed_day = 0, day
    else:
        state.repeats += 1
        patience = max(FROZEN_DAYS, 2.5 * state.held_days)
        patience = patience if count >= MANY_GASES else FEW_GASES_FROZEN_DAYS
        if state.repeats + 1 >= FROZEN_READINGS and day - state.changed_day >= patience:
            return reported if outlasted else -1, moved
    # Hydrogen often has a quicker sensor of its own. Any other change marks a new cycle.
    if changed & ~(1 << H2) or outlasted:
        return reported, moved
    if count < MANY_GASES:
        cycle = max(1.5 * state.held_days, SHORTEST_CYCLE_DAYS)
        for gas in range(GAS_COUNT):
            changed |= (day - state.tracks[gas].trusted_day >= cycle) << gas
    return changed & reported, moved


@compiled
def _has_outlasted_cycle(state: Record, day: float, hydrogen_moved: bool) -> bool:
    """Whether repeated values have outlasted any cycle, and so must have been measured again.

    That holds while hydrogen moves, and for a rise on a monitor so quiet that it always repeats.
    """
    lasted = risen = is_lively = False
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        is_lively |= track.changes == LIVELY_CHANGES
        if track.reported_day == day and day - track.trusted_day >= LONGEST_CYCLE_DAYS:
            lasted = True
            risen |= track.reported > track.level + SUBSTANTIAL_PPM[gas] / 2
    return lasted and (hydrogen_moved or (risen and not is_lively))


@compiled
def _is_anything_low(state: Record, seen: Record) -> bool:
    """Spare the usual reading the search for dead and collapsed gases."""
    is_low = state.dead | state.dead_before_collapse | state.collapsed != 0
    is_low |= zero_fault_gases(seen) != 0
    for gas in range(GAS_COUNT):
        settled = state.tracks[gas].settled
        is_low |= (seen.ppm[gas] < RECOVERED_SHARE * settled) & (settled >= SUBSTANTIAL_PPM[gas])
    return is_low


@compiled
def _screen_gases(state: Record, seen: Record, reported: int, dead: int) -> int:
    """Note the gases that are missing, dead or stuck, and return the last such trouble."""
    witness = state.witnesses[FROM_MONITOR]
    missing = stuck = half_stuck = company = 0
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        if not has(reported, gas):
            days = seen.day - track.reported_day
            overdue = days > max(OVERDUE_DAYS, silent_days(witness.interval_days))
            unusual = track.learned > 0 and track.skipped > 2 * track.usually_skipped
            missing |= (days < math.inf and (overdue or unusual)) << gas
        elif 2 * track.repeats >= STUCK_READINGS and track.changes == LIVELY_CHANGES:
            if track.reported < SUBSTANTIAL_PPM[gas] and not (
                track.reported and track.noise >= 0.4
            ):
                continue
            usual = max(STUCK_RUNS * track.longest_run, STUCK_READINGS)
            excess = min(track.repeats / usual, (seen.day - track.changed_day) / STUCK_DAYS)
            stuck |= (excess >= 1) << gas
            half_stuck |= (excess >= 0.5) << gas
            company += excess >= 0.5
    stuck = half_stuck if company >= 3 else stuck
    witness.lacking = missing | dead & reported | stuck
    return DROPOUT if dead & reported else FROZEN if stuck else MISSING if missing else GOOD


@compiled
def _leapt_gases(state: Record, rules: Record, seen: Record) -> int:
    """Return the fault gases that have leapt together, as they do just before a trip."""
    leapt = count = 0
    large, factor = False, 0.0
    for gas in range(CO):
        track = state.tracks[gas]
        if not (seen.ppm[gas] > track.median + track.step and has(seen.trusted, gas)):
            continue
        before = max(track.median, track.level, track.before_fall)
        if state.degassing_unproven:
            before = max(before, track.before_degassing)
        rise = seen.ppm[gas] - before
        if gas == C2H2 and not could_be_arc(state, rules, seen):
            continue
        if track.step > 0 and rise > max(LEAP_STEPS * track.step, (LEAP_FACTOR - 1) * before):
            leapt, count = leapt | 1 << gas, count + 1
            large |= rise >= LEAP_ALARM_SHARE * rules.lone_alarm[gas]
            factor = max(factor, divide(seen.ppm[gas], before))
    # No fault multiplies CO2 like that, but a wrong scale does.
    rescaled = seen.ppm[CO2] > max(factor / 2, LEAP_FACTOR) * state.tracks[CO2].median > 0
    return leapt if count >= 2 and large and not rescaled else 0


@compiled
def _follow_trusted(state: Record, rules: Record, seen: Record) -> bool:
    """Take in the trusted values. Return whether any has jumped, and so awaits the next."""
    witness = state.witnesses[FROM_MONITOR]
    seen.leapt = _leapt_gases(state, rules, seen)
    begin_reading(state, rules, seen.day)
    jumped = spiked = False
    trusted, leapt, unconfirmed = seen.trusted, seen.leapt, 0
    is_blind = state.collapsed or state.degassing_unproven
    for gas in range(GAS_COUNT):
        if not has(trusted, gas):
            continue
        track, own, ppm = state.tracks[gas], witness.gases[gas], seen.ppm[gas]
        for _ in range(2 if has(leapt, gas) else 1):
            spiked |= follow(state, rules, seen, gas)
        newest = 0
        if abs(ppm - track.median) > track.step:
            jumped, newest = True, 1 if track.recent[1] == track.median else 2
            unconfirmed |= (ppm > track.median) << gas
        own.ppm, own.minute = track.recent[newest], track.recent_minute[newest]
        if not own.logged or own.minute - own.log_minute[0] >= LOG_EVERY_MINUTES:
            log_reading(own)
        state.gases[gas] = own.ppm
        seen.least[gas] = min(track.recent[0], track.recent[1])
        seen.most[gas], seen.level[gas] = max(track.level, ppm), track.level
        if is_blind:
            seen.watched_days[gas] = 0.0
    witness.unconfirmed = witness.unconfirmed & ~trusted | unconfirmed
    state.spike_share += (spiked + NEXT_TO_NOTHING - state.spike_share) / SPIKE_MEMORY_READINGS
    seen.confirms = witness.quality == SUSPECT and not spiked
    return jumped
