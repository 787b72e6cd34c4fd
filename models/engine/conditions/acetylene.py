"""Is there new acetylene? The answer is never no: an arc can stop and leave the gas flat."""

import math

from models.engine.compiled import compiled, has
from models.engine.conditions import sample_rise, trend_rise
from models.engine.conditions.disagreement import MONITOR_ERROR_PPM
from models.engine.conditions.trend_rise import MAX_COMMON_GAIN, WARM_UP_DAYS, common_gain
from models.engine.evidence import days_back, extend_rise, note_rise
from models.engine.rules import LAB_SCATTER, TRACE_PPM
from models.engine.state import (
    ALARM,
    BY_SAMPLES,
    DAY_MINUTES,
    DEGASSING,
    FROM_LAB,
    FROM_MONITOR,
    MONTH,
    WEEK,
    Record,
)
from models.engine.trends import scatter_of
from models.engine.trust.falls import COLLAPSED_SHARE, FADED_SHARE, could_be_arc
from models.gases import C2H2, C2H4, CO, CO2, H2
from models.readings import DAY_US

NOISE_PPM = 0.5
OTHER_WITNESS_FACTOR = 1.5
"""A monitor and a laboratory can differ by this much over the same old acetylene."""
STEP_LIMITS, STEP_FACTOR = 1.25, 1.5
ARC_GASES = 1 << H2 | 1 << C2H4
DIP_DAYS = 125.0
"""Four months. Over longer, acetylene can really have left the oil."""


@compiled
def judge_acetylene(state: Record, rules: Record, seen: Record, finding: Record) -> None:
    if not has(seen.trusted, C2H2):
        return
    witness, other = state.witnesses[seen.source], state.witnesses[1 - seen.source]
    own, limit = witness.gases[C2H2], 0.0
    is_first = math.isnan(witness.old_acetylene)
    # Gas that the other witness has shown already is old to this one too.
    told = other.gases[C2H2].rise.to_minute > own.log_minute[1] and other.gases[C2H2].rise.limit > 0
    if is_first or (seen.source == FROM_LAB and told):
        known = OTHER_WITNESS_FACTOR * other.old_acetylene + MONITOR_ERROR_PPM[C2H2]
        known = known if known < own.ppm else own.ppm
        witness.old_acetylene = known if is_first else max(known, witness.old_acetylene)
    if seen.source == FROM_MONITOR and _is_back_from_dip(state, rules, seen):
        witness.old_acetylene = own.ppm
    if is_first and math.isnan(other.old_acetylene) and own.ppm >= rules.lone_alarm[C2H2]:
        limit, witness.old_acetylene = rules.lone_alarm[C2H2], 0
    elif seen.sparse:
        limit = _new_in_sample(state, rules, seen, finding)
    elif not is_first:
        limit = _new_in_trend(state, rules, seen, finding)

    if limit > 0:
        if witness.arced_day == -math.inf or finding.new_event:
            _record(state, seen, limit)
        witness.old_acetylene, witness.arced_day = max(own.ppm, seen.least[C2H2]), seen.day
    if seen.sparse and seen.source == FROM_MONITOR:
        _remember_held_level(state, rules, seen)
    if witness.arced_day > -math.inf:
        extend_rise(own)
        finding.yes, finding.status[C2H2] = 1 << C2H2, ALARM


@compiled
def _is_back_from_dip(state: Record, rules: Record, seen: Record) -> bool:
    """Whether a monitor's acetylene, and it alone, has returned to what it read before it fell.

    Oil cannot lose half of one gas so soon and keep the rest, so the low readings were wrong.
    """
    witness = state.witnesses[FROM_MONITOR]
    own, co, tolerance = witness.gases[C2H2], witness.gases[CO], rules.rise[C2H2] / 2
    if own.ppm < rules.rise[C2H2] or witness.old_acetylene > FADED_SHARE * own.ppm:
        return False
    if _is_accompanied(state, seen) if seen.sparse else could_be_arc(state, rules, seen):
        return False
    degassed_day = max(state.last_us[DEGASSING] / DAY_US, state.degassed_day)
    since = max(seen.day - DIP_DAYS, degassed_day) * DAY_MINUTES
    # One reading can be wrong: it takes two samples in a row, or a level that the trend held.
    is_borne_out = not seen.sparse and state.tracks[C2H2].highest > own.ppm - tolerance
    held_minute = state.tracks[C2H2].fell_day * DAY_MINUTES
    was_held = seen.sparse and held_minute > since and abs(own.peak - own.ppm) < tolerance
    has_dipped = False
    for index in range(own.logged):
        ppm = own.log_ppm[index]
        if co.ppm < COLLAPSED_SHARE * co.log_ppm[index]:
            break
        if was_held and own.log_minute[index] <= held_minute + 1:
            return True
        if own.log_minute[index] <= since:
            break
        is_alike = has_dipped and abs(ppm - own.ppm) < tolerance
        if is_alike and is_borne_out:
            return True
        is_borne_out = is_alike if seen.sparse else is_borne_out
        has_dipped |= ppm <= FADED_SHARE * own.ppm
    return False


@compiled
def _remember_held_level(state: Record, rules: Record, seen: Record) -> None:
    """Keep the last level that two samples in a row showed, as the log thins out after six."""
    witness, tolerance = state.witnesses[FROM_MONITOR], rules.rise[C2H2] / 2
    own, track = witness.gases[C2H2], state.tracks[C2H2]
    is_steady = own.logged > 1 and abs(own.ppm - own.log_ppm[1]) < tolerance
    is_old = own.ppm < witness.old_acetylene + tolerance
    is_dip = own.ppm <= FADED_SHARE * own.peak and seen.day - track.fell_day < DIP_DAYS
    if is_steady and is_old and not is_dip:
        own.peak, track.fell_day = (own.ppm + own.log_ppm[1]) / 2, seen.day


@compiled
def _is_accompanied(state: Record, seen: Record) -> bool:
    """Whether a sample shows more of another gas that an arc makes."""
    witness = state.witnesses[seen.source]
    return (witness.rising | witness.unconfirmed | state.disputed) & ARC_GASES != 0


@compiled
def _record(state: Record, seen: Record, limit: float) -> None:
    witness = state.witnesses[seen.source]
    own, theirs = witness.gases[C2H2], state.witnesses[1 - seen.source].gases[C2H2]
    old, rise = witness.old_acetylene, own.rise
    note_rise(state, seen, C2H2, old, limit, BY_SAMPLES)
    if not rise.from_ppm <= old + limit / 2 and theirs.ppm <= old:
        rise.from_ppm, rise.from_minute = theirs.ppm, theirs.minute
        rise.from_source = 1 - seen.source
    if seen.sparse:
        sample_rise.mark_onset(witness, rise.from_minute)
    else:
        sudden = seen.least[C2H2] - state.tracks[C2H2].base[WEEK] > (seen.least[C2H2] - old) / 2
        trend_rise.mark_onset(state, WEEK if sudden else MONTH)
    if math.isnan(rise.from_ppm):
        for gas in range(CO):
            witness.gases[gas].onset = 0
    own.onset = min(own.onset, old)


@compiled
def _new_in_trend(state: Record, rules: Record, seen: Record, finding: Record) -> float:
    """Return the limit that new acetylene has passed, or 0."""
    witness, track, day = state.witnesses[FROM_MONITOR], state.tracks[C2H2], seen.day
    if day <= state.works_end_day:
        witness.old_acetylene = min(witness.old_acetylene, max(track.recent[0], track.recent[1]))
    old, arced = witness.old_acetylene, witness.arced_day > -math.inf
    limit = max(rules.rise[C2H2], rules.share[C2H2] * old)
    if arced and max(track.level, track.recent[0]) - track.usual < limit / 4:
        # The gas has lain still for weeks, so the little that it has gained is old too.
        track.calm_day, witness.old_acetylene = day, max(old, track.level)
        return 0.0
    if day - state.connected_day <= WARM_UP_DAYS and _is_warming_up(state, rules):
        witness.old_acetylene = max(old, track.median)
        return 0.0
    if not track.median - old > limit:
        return 0.0
    old *= min(common_gain(state, WEEK), MAX_COMMON_GAIN)
    two = seen.least[C2H2]
    # Two readings confirm a step. A smaller rise has to show in the smoothed level.
    least = max(STEP_LIMITS * limit, 1.75 * rules.rise[C2H2])
    sudden = two - old >= max(least, min(5 * track.noise, 2 * limit + track.noise))
    limit = max(limit, scatter_of(state, track))
    gradual = min(track.level, two) - old >= limit and track.recent[2] - old >= limit / 2
    if not (sudden or gradual):
        return 0.0
    step, earlier = two - track.recent[2], track.recent[2] - track.base[WEEK]
    stepped = step >= STEP_LIMITS * limit and (step > earlier or two >= STEP_FACTOR * old)
    finding.new_event = arced and (stepped or track.calm_day > witness.arced_day)
    days = day - state.base_day[WEEK]
    if not arced or finding.new_event:
        days = min(days, (seen.minute - track.recent_minute[2]) / DAY_MINUTES if stepped else days)
    finding.pace = 7 * (two - track.base[WEEK]) / max(days, 1.0) / rules.rise[C2H2]
    return limit


@compiled
def _is_warming_up(state: Record, rules: Record) -> bool:
    """Whether acetylene has only grown as CO and CO2 have since a new monitor's first reading."""
    gases, tracks = state.witnesses[FROM_MONITOR].gases, state.tracks
    gain = math.inf
    for gas in (CO, CO2):
        own = gases[gas]
        gain = min(gain, tracks[gas].median / (own.log_ppm[max(own.logged, 1) - 1] + 1))
    expected = gain * (gases[C2H2].log_ppm[gases[C2H2].logged - 1] + NOISE_PPM)
    return gain > MAX_COMMON_GAIN and tracks[C2H2].median < min(expected, rules.lone_alarm[C2H2])


@compiled
def _new_in_sample(state: Record, rules: Record, seen: Record, finding: Record) -> float:
    """Return the limit that new acetylene has passed, or 0. A lone trace waits for a second."""
    witness, bit = state.witnesses[seen.source], 1 << C2H2
    own, old = witness.gases[C2H2], witness.old_acetylene
    ppm, last = own.ppm, own.log_ppm[1] if own.logged > 1 else old
    days = days_back(own, 1) if own.logged > 1 else 0.0
    limit = max(rules.rise[C2H2], 2 * LAB_SCATTER * old)
    witness.unconfirmed &= ~bit
    if ppm - old >= limit:
        accompanied = _is_accompanied(state, seen)
        if ppm - old >= max(TRACE_PPM, limit) or accompanied or last - old >= limit / 2:
            finding.new_event = ppm - last >= TRACE_PPM and ppm >= STEP_FACTOR * last
            finding.pace = (ppm - last) / max(days / 7, 1.0) / rules.rise[C2H2]
            return limit
        witness.unconfirmed |= bit
        return 0.0
    witness.unconfirmed |= bit if ppm - max(old, last) >= limit / 2 else 0
    grown = old + min(rules.acetylene_per_day * days, limit / 4)
    witness.old_acetylene = min(grown, ppm if seen.degassed else max(ppm, last))
    return 0.0
