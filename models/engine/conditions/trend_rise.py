"""Measure rises in the trends of a monitor that reads every few days or more often."""

from models.engine.compiled import compiled, has, median_of
from models.engine.conditions.load import HOT_OIL_GASES
from models.engine.evidence import note_rise
from models.engine.state import (
    DAY_MINUTES,
    FAULT_GAS_MASK,
    FROM_MONITOR,
    GAS_COUNT,
    MONTH,
    QUARTER,
    WEEK,
    Record,
)
from models.engine.trends import REBOUND_DAYS, REBOUND_ENDS_DAYS, SEED_READINGS, restart, scatter_of
from models.gases import C2H2, C2H4, CH4, CO, CO2, H2

# A gas's strength is its rise as a multiple of the rise allowed.
CALM_STRENGTH, REPEAT_STRENGTH, SURE_STRENGTH, FAST_STRENGTH = 0.3, 1.3, 2.0, 4.0
REPEAT_DAYS = 60.0
"""For so long after gassing begins, the same gases need `REPEAT_STRENGTH` to begin it again."""
# Hot oil makes methane and ethylene together, which noise does not, so less of them will do.
HOT_OIL_SHARE, HOT_OIL_SCATTER, HOT_OIL_NOISES = 0.45, 0.4, 3.0
"""Of their weekly limits, scatter and noise. Less gave notices on steady units."""
HOT_OIL_LEAST, HOT_OIL_YESTERDAY = 0.3, 0.2
"""Each must show this share of its least weekly rise, and have shown that share by yesterday."""
PATIENCE_DAYS, LONGEST_PATIENCE_DAYS = (14.0, 25.0, 40.0), 60.0
"""How long the gases must rise no further to have stopped, by the window that showed the rise."""
MAX_COMMON_GAIN = 1.3
WARM_UP_DAYS = 3.0
CREEP_DAYS = 100.0
CREEP_FACTOR = 1.5
"""Two fault gases that have crept up by this factor, one past its warning level, are gassing.

So is one alone, past the level at which a sample is an alarm.
"""


@compiled
def find(state: Record, rules: Record, seen: Record, finding: Record) -> tuple[int, int]:
    """Return the gases whose rise is confirmed, and those of them that are rising fast."""
    witness, day = state.witnesses[FROM_MONITOR], seen.day
    is_young = day - state.connected_day < WARM_UP_DAYS and not seen.leapt
    if is_young and common_gain(state, WEEK) > MAX_COMMON_GAIN:
        restart(state, day)  # The monitor is still warming up.
        return 0, 0
    is_new_day = state.opened_day == day
    if is_new_day:
        witness.creeping = _creeping_gases(state, rules, day)
    # Slow rises need looking at only once a day, and only until one is found.
    for window in range(QUARTER + 1 if is_new_day and not witness.rising else 1):
        gain = common_gain(state, window)
        rising, fast = _rising_gases(state, rules, seen, window, gain)
        if window == QUARTER and not rising:
            rising = _grown_gases(state, rules, seen)
        if rising:
            finding.new_event = not witness.rising or _has_taken_off(state, seen, rising)
            _record(state, rules, seen, finding, rising, window)
            return rising, fast
    return 0, 0


@compiled
def has_risen_further(state: Record, rules: Record, seen: Record, gas: int) -> bool:
    witness, track = state.witnesses[FROM_MONITOR], state.tracks[gas]
    own = witness.gases[gas]
    # Not a share of the level, or a steady rise would in time pass for none.
    margin = max(rules.rise[gas], scatter_of(state, track)) / 2
    if state.degassed_day > witness.rose_day:
        margin = max(margin, track.allowed[WEEK])  # Room for gas that returns from the paper.
    risen = track.level > own.peak + margin
    if risen:
        # A rise that is slow against the noise needs longer to be seen to have stopped.
        patience = max(witness.patience_days, 2.5 * own.quiet_days)
        own.peak, witness.patience_days = track.level, min(patience, LONGEST_PATIENCE_DAYS)
    own.peak = min(own.peak, max(track.settled, track.level) + margin / 2)
    return risen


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
def mark_onset(state: Record, window: int) -> None:
    """Note where the gases stood before an event, so that the added gas can be diagnosed."""
    for gas in range(GAS_COUNT):
        track, own = state.tracks[gas], state.witnesses[FROM_MONITOR].gases[gas]
        base = max(track.base[window], own.explained)
        if track.count <= SEED_READINGS:
            base = min(base, track.recent[2])  # So young a baseline may hold the event's own gas.
        own.onset = base


@compiled
def _record(
    state: Record, rules: Record, seen: Record, finding: Record, rising: int, window: int
) -> None:
    witness = state.witnesses[FROM_MONITOR]
    if finding.new_event:
        witness.patience_days = PATIENCE_DAYS[window]
        mark_onset(state, window)
    for gas in range(GAS_COUNT):
        track, own = state.tracks[gas], witness.gases[gas]
        if not has(rising, gas):
            continue
        ppm, days = track.median - track.base[window], seen.day - state.base_day[window]
        if finding.new_event or not has(witness.rising, gas):
            base = max(track.base[window], own.explained)
            note_rise(state, seen, gas, min(base, own.ppm), track.allowed[window], window)
        if finding.new_event:
            # The rise may have begun long after the window did.
            days = min(days, (own.minute - own.rise.from_minute) / DAY_MINUTES)
        finding.pace = max(finding.pace, 7 * ppm / max(days, 1.0) / rules.rise[gas])


@compiled
def _reference(state: Record, gas: int, window: int, gain: float, day: float) -> float:
    """Return the level above which gas counts as new."""
    track, co = state.tracks[gas], state.tracks[CO]
    base, explained = track.base[window], state.witnesses[FROM_MONITOR].gases[gas].explained
    reference = max(base * min(gain, MAX_COMMON_GAIN), explained)
    if window == WEEK:
        reference = max(reference, track.usual)
    if day - track.fell_day < (30 if gas == H2 else 10):  # Hydrogen sensors recover slowly.
        reference = max(reference, track.before_fall)
    if co.count > 0 and co.median > 2 * co.base[window] + 5:
        # The gases are coming back together, from a fade too slow to be seen as a collapse.
        reference = max(reference, min(base * co.median / max(co.base[window], 1), track.highest))
    return reference


@compiled
def _strength(track: Record, window: int, reference: float) -> float:
    allowed = track.allowed[window]
    two = min(track.recent[0], track.recent[1])
    three = min(two, track.recent[2])
    # The smoothed level decides, provided that the last three readings all bear it out.
    strength = min(min(track.level, track.median) - reference, 2 * (three - reference)) / allowed
    if window == WEEK:
        step = max(track.step, 1.5 * allowed)
        if max(three - reference, (two - reference) / 3) / step > max(strength, 1.0):
            strength = ((two if two - reference > 3 * step else three) - reference) / allowed
    return strength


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
def _rising_gases(
    state: Record, rules: Record, seen: Record, window: int, gain: float
) -> tuple[int, int]:
    witness, day = state.witnesses[FROM_MONITOR], seen.day
    lately = witness.rose if day - witness.rose_day < REPEAT_DAYS else 0
    rising, fast, confirmed = 0, 0, False
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        if gas == C2H2 or not has(seen.trusted, gas) or track.count <= SEED_READINGS:
            continue
        strength = reference = 0.0
        if track.median - track.base[window] > CALM_STRENGTH * track.allowed[window]:
            reference = _reference(state, gas, window, gain, day)
            strength = _strength(track, window, reference)
        if strength < CALM_STRENGTH and window == WEEK:
            track.calm_day = day
        if strength < (REPEAT_STRENGTH if has(lately, gas) else 1.0):
            continue
        # Two gases confirm each other. One alone needs a third reading, as spikes come in pairs.
        thrice = track.recent[2] - reference >= track.allowed[window]
        confirmed |= rising != 0 or (strength >= SURE_STRENGTH and thrice)
        confirmed |= _has_held(state, rules, gas, window, reference)
        rising |= 1 << gas
        fast |= (window == WEEK and strength >= FAST_STRENGTH) << gas
    rising = (rising if confirmed else 0) | seen.leapt & ~(1 << C2H2)

    watched = window == WEEK and seen.trusted & HOT_OIL_GASES == HOT_OIL_GASES
    if watched and _is_oil_hot(state, rules, gain, lately, day):
        rising |= HOT_OIL_GASES
    return rising, fast & rising


@compiled
def _is_oil_hot(state: Record, rules: Record, gain: float, lately: int, day: float) -> bool:
    """Whether methane and ethylene have risen together this week. The quieter counts for more."""
    # They also return together from the paper after degassing.
    share = max(1 - (day - state.degassed_day) / (3 * REBOUND_DAYS), HOT_OIL_SHARE)
    share = REPEAT_STRENGTH if lately & HOT_OIL_GASES else share
    strength = weights = 0.0
    for gas in (CH4, C2H4):
        track, least = state.tracks[gas], HOT_OIL_LEAST * rules.rise[gas]
        base, own = track.base[WEEK], state.witnesses[FROM_MONITOR].gases[gas]
        begun = track.daily[0] - base >= HOT_OIL_YESTERDAY * rules.rise[gas]
        if track.count <= SEED_READINGS or track.level - base < least or not begun:
            return False
        # A return to the usual level counts for half, when both gases make it.
        reference = max(base * min(gain, MAX_COMMON_GAIN), own.explained)
        reference = (reference + _reference(state, gas, WEEK, gain, day)) / 2
        needed = max(share * track.allowed[WEEK], HOT_OIL_SCATTER * scatter_of(state, track))
        needed = max(needed, HOT_OIL_NOISES * track.noise)
        if min(track.level, track.median) - reference < max(least, needed / 5):
            return False
        # The smoothed level lags by half a day, and these two do not.
        latest = (min(track.recent[0], track.recent[1]) + track.median) / 2
        strength += min((latest - reference) / needed, 2.0) / needed
        weights += 1 / needed
    return strength >= weights


@compiled
def _has_taken_off(state: Record, seen: Record, rising: int) -> bool:
    """Whether a gas that lay still while others rose has begun an event of its own."""
    witness = state.witnesses[FROM_MONITOR]
    for gas in range(CO):
        track = state.tracks[gas]
        rise = track.median - track.base[WEEK]
        if (
            has(rising, gas)
            and track.calm_day > max(witness.rose_day + 3, seen.day - 10)
            and rise > 2 * (track.base[WEEK] - track.base[MONTH])
            and (not has(witness.rising, gas) or rise > FAST_STRENGTH * track.allowed[WEEK])
        ):
            return True
    return False


@compiled
def _creeping_gases(state: Record, rules: Record, day: float) -> int:
    """Return the gases that have outrun IEEE Table 4 for a quarter, by more than their noise."""
    creeping, days = 0, day - state.base_day[QUARTER]
    if days < CREEP_DAYS or day - state.degassed_day < REBOUND_ENDS_DAYS:
        return 0
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        least = rules.rise[gas] if gas < CO else 0.0
        limit = max(rules.per_day[0][gas] * days, least, 2 * scatter_of(state, track))
        if has(state.witnesses[FROM_MONITOR].creeping, gas):
            limit *= 0.7
        level = median_of(track.settled, track.level, track.base[MONTH])
        if track.count > 0 and level - track.base[QUARTER] > max(limit, 0.1 * level):
            creeping |= 1 << gas
    return creeping


@compiled
def _grown_gases(state: Record, rules: Record, seen: Record) -> int:
    """Return the creeping fault gases, once they add up to a fault however slow they are."""
    witness = state.witnesses[FROM_MONITOR]
    grown = count = 0
    high = very_high = False
    for gas in range(CO):
        own, track = witness.gases[gas], state.tracks[gas]
        if gas == C2H2 or not has(witness.creeping & seen.trusted & FAULT_GAS_MASK, gas):
            continue
        oldest = max(own.log_ppm[own.logged - 1], own.explained)
        level = min(track.level, track.settled)
        if level >= CREEP_FACTOR * oldest:
            grown, count = grown | 1 << gas, count + 1
            high |= level > rules.warning[gas]
            very_high |= min(level, seen.least[gas]) >= rules.lone_alarm[gas]
    return grown if very_high or (high and count >= 2) else 0
