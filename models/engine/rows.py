"""Take one row through the three steps: a reading, a laboratory sample or an operator event."""

import math

from models.channels import LOAD, OIL_TEMPERATURE, WATER
from models.engine.compiled import Values, compiled, has, push
from models.engine.conditions.acetylene import judge_acetylene
from models.engine.conditions.baseline import accept, lower_accepted
from models.engine.conditions.disagreement import judge_agreement
from models.engine.conditions.gassing import judge_gassing
from models.engine.conditions.instrument import judge_instrument
from models.engine.conditions.level import judge_levels, judge_moisture
from models.engine.conditions.load import follow_load
from models.engine.ieee_status import judge_ieee
from models.engine.life_cycle import close, note_degassing, weigh
from models.engine.rules import SPARSE_DAYS
from models.engine.state import (
    ACETYLENE,
    ACKNOWLEDGE,
    ALL_GASES,
    CAUTION,
    CLOSE,
    COLLAPSE,
    DEGASSING,
    DUPLICATE,
    FROM_LAB,
    FROM_MONITOR,
    GAP_POINTS,
    GAS_COUNT,
    GASSING,
    GOOD,
    LATE,
    LEVEL,
    MOISTURE,
    MONITOR,
    NEVER_US,
    NORMAL,
    SLOTS,
    UNKNOWN,
    WATER_SLOT,
    Record,
)
from models.engine.trends import begin_reading, follow, restart
from models.engine.trust.monitor import screen_reading
from models.engine.trust.samples import repeats_last_gases, screen_sample
from models.engine.trust.water import screen_water
from models.gases import C2H2, C2H4, CO
from models.readings import DAY_US, MINUTE_US

RATIO_GASES = 1 << C2H4 | 1 << C2H2
OVERDUE_INTERVALS = 1.5
AGREEMENT = MOISTURE + 1
FINDINGS = AGREEMENT + 1
"""One for each kind of alert, and one more that can also hold a `monitor` alert."""


@compiled
def place_in_order(state: Record, source: int, time_us: int, severity: float) -> tuple[int, bool]:
    """Return GOOD, DUPLICATE or LATE, and whether a row that follows this one has been judged."""
    last_us = state.last_us[source]
    if time_us == last_us and (source != FROM_LAB or severity == state.last_severity):
        return DUPLICATE, False
    if source == ACKNOWLEDGE:
        return GOOD, False
    if time_us < last_us or (time_us == last_us and severity < state.last_severity):
        return LATE, True
    for other in range(ACKNOWLEDGE):
        if state.last_us[other] > time_us or (state.last_us[other] == time_us and other > source):
            return GOOD, True
    return GOOD, False


@compiled
def judge_reading(
    state: Record,
    columns: Values,
    source: int,
    time_us: int,
    values: tuple[Values, Values],
    seen: Record,
    findings: Values,
) -> int:
    """Update the state and return the reading's quality. `columns` holds both sets of rules."""
    (ppm, oil), witness = values, state.witnesses[source]
    gap_days = 0.0 if witness.last_us == NEVER_US else (time_us - witness.last_us) / DAY_US
    of_gas = _is_of_gas(witness, source, ppm, oil, gap_days)
    if source == FROM_LAB and time_us == witness.last_us and repeats_last_gases(state, ppm):
        of_gas = False  # Only its water is new, and a result must not confirm itself.
    expected_days = _follow_interval(witness, columns[0], source, gap_days) if of_gas else 0.0
    seen.source, seen.day, seen.minute = source, time_us / DAY_US, time_us // MINUTE_US
    seen.sparse = source == FROM_LAB or witness.interval_days >= SPARSE_DAYS
    seen.trusted = seen.leapt = 0
    seen.degassed = seen.sparse and witness.last_us <= state.last_us[DEGASSING] < time_us
    seen.degassed &= state.last_us[DEGASSING] != NEVER_US
    for index in range(FINDINGS):
        finding = findings[index]
        finding.yes = finding.no = finding.new_event = finding.pace = 0

    # 1. Trust.
    if of_gas and seen.sparse:
        witness.quality = screen_sample(state, columns[state.sealed], seen, ppm)
    elif of_gas:
        witness.quality = screen_reading(state, columns[state.sealed], seen, ppm)
    rules, has_gas = columns[state.sealed], seen.trusted != 0
    screen_water(state, seen, oil)
    _keep_values(state, rules, seen, ppm, oil)

    # 2. Conditions.
    lower_accepted(state, seen)
    if has_gas:
        if source == FROM_LAB or state.disputed or state.uncompared:
            judge_agreement(state, seen, findings[AGREEMENT])
        if not rules.breaks_arcs:  # There every gas rises, with each operation.
            judge_gassing(state, rules, seen, findings[GASSING])
            judge_acetylene(state, rules, seen, findings[ACETYLENE])
        judge_levels(state, rules, seen, findings[LEVEL])
        if source == FROM_LAB and rules.has_ieee_status:
            judge_ieee(state, rules, seen)
    if has(seen.trusted, WATER_SLOT):
        judge_moisture(state, rules, seen, findings[MOISTURE])
    if source == FROM_MONITOR:
        follow_load(state, seen, oil[LOAD])
        if of_gas:
            judge_instrument(state, seen, findings[MONITOR], gap_days, expected_days)

    # 3. Life cycle.
    if seen.degassed and (not seen.sparse or state.degassed_day == seen.day):
        note_degassing(state, int(state.degassed_day * DAY_US))
    for index in range(FINDINGS):
        if findings[index].yes or findings[index].no:
            kind, holder = (MONITOR, FROM_LAB) if index == AGREEMENT else (index, source)
            weigh(state, rules, kind, holder, seen, findings[index], time_us)
    state.readings += 1
    if not of_gas:
        return GOOD
    witness.last_us = time_us
    return witness.quality


@compiled
def judge_event(
    state: Record,
    rules: Record,
    source: int,
    time_us: int,
    values: tuple[Values, Values],
    seen: Record,
    kinds: int,
) -> None:
    """An acknowledgement says only that a person has seen an alert, and changes nothing here."""
    if source == CLOSE:
        levels = seen.most
        for gas in range(SLOTS):
            levels[gas] = values[1][WATER] if gas == WATER_SLOT else values[0][gas]
        accept(state, close(state, rules, kinds, levels, time_us), levels)
    elif source != ACKNOWLEDGE:
        state.recorded_work |= 1 << source
        if source == DEGASSING:
            note_degassing(state, time_us)


@compiled
def update_status(state: Record, rules: Record, day: float) -> None:
    status = NORMAL
    for witness in state.witnesses:
        if witness.over_typical or witness.creeping or witness.unconfirmed:
            status = CAUTION
    if state.trouble or state.disputed or not has_enough_evidence(state, rules):
        status = UNKNOWN
    for alert in state.alerts:
        status = max(status, alert.status)
    if status > state.status:
        state.worsened_day = day
    state.status = status


@compiled
def has_enough_evidence(state: Record, rules: Record) -> bool:
    """A monitor must show the gases that it usually sends, and a laboratory all five."""
    monitor, lab = state.witnesses[FROM_MONITOR], state.witnesses[FROM_LAB]
    if monitor.last_us != NEVER_US:
        if monitor.lacking:
            return False
        sent = 0
        for gas in range(CO):
            sent |= (not math.isnan(state.gases[gas]) and monitor.gases[gas].logged > 0) << gas
        if sent & RATIO_GASES == RATIO_GASES if rules.breaks_arcs else sent != 0:
            return True
    return lab.last_us != NEVER_US and not lab.lacking


@compiled
def _is_of_gas(witness: Record, source: int, ppm: Values, oil: Values, gap_days: float) -> bool:
    """Water, temperature or load may come alone. That is missing gas only once gas is overdue."""
    for gas in range(GAS_COUNT):
        if not math.isnan(ppm[gas]):
            return True
    if math.isnan(oil[WATER]) and math.isnan(oil[OIL_TEMPERATURE]) and math.isnan(oil[LOAD]):
        return True
    overdue = (
        witness.lacking == ALL_GASES or gap_days > OVERDUE_INTERVALS * witness.interval_days > 0
    )
    return source == FROM_MONITOR and overdue


@compiled
def _keep_values(state: Record, rules: Record, seen: Record, ppm: Values, oil: Values) -> None:
    for channel in range(len(oil)):
        if has(seen.trusted, WATER_SLOT) if channel == WATER else not math.isnan(oil[channel]):
            state.oil[channel] = oil[channel]
    has_monitor = state.witnesses[FROM_MONITOR].last_us != NEVER_US
    if not seen.trusted & ALL_GASES or (seen.source == FROM_LAB and has_monitor):
        return
    is_collapsed = state.witnesses[seen.source].quality == COLLAPSE
    for gas in range(len(ppm)):
        if gas >= GAS_COUNT:
            state.gases[gas] = ppm[gas]
        elif (seen.sparse or not has_monitor) and (has(seen.trusted, gas) or not is_collapsed):
            state.gases[gas] = seen.ppm[gas]
    if seen.sparse and seen.source == FROM_MONITOR:
        # Keep the trends ready for the day when readings come more often.
        begin_reading(state, rules, seen.day)
        restart(state, seen.day)
        state.collapsed = state.degassing_unproven = state.recorded_work = 0
        for gas in range(GAS_COUNT):
            if has(seen.trusted, gas):
                own = state.witnesses[FROM_MONITOR].gases[gas]
                explained, state.tracks[gas].reported_day = own.explained, seen.day
                follow(state, rules, seen, gas)
                own.explained = explained


@compiled
def _follow_interval(witness: Record, rules: Record, source: int, gap_days: float) -> float:
    """Return the interval that was expected. Unless set, it is the median of the last few gaps."""
    if source == FROM_MONITOR and rules.interval_days:
        witness.interval_days = rules.interval_days
        return rules.interval_days
    expected, gaps = witness.interval_days, witness.gap_days
    push(gaps, gap_days)
    if gaps[0] == witness.interval_days:
        return expected
    known = 0
    for index in range(GAP_POINTS):
        known += gaps[index] > 0
    witness.interval_days = 0
    for index in range(GAP_POINTS):
        shorter = 0
        for other in range(GAP_POINTS):
            shorter += 0 < gaps[other] < gaps[index]
        if shorter <= known // 2:
            witness.interval_days = max(witness.interval_days, gaps[index])
    return expected
