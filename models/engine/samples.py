"""Judge samples taken days or months apart, based on IEEE C57.104 Tables 3 and 4."""

import math

from models.engine.compiled import Values, compiled, has, median_of, notify, push, resolve
from models.engine.levels import (
    CLEAR_SHARE,
    meet_acetylene,
    note_levels,
    raise_acetylene,
    raise_level,
)
from models.engine.state import (
    ACETYLENE,
    ALARM,
    BY_TABLE_3,
    BY_TABLE_4,
    FROM_LAB,
    FROM_MONITOR,
    GAS_COUNT,
    GASSING,
    LEVEL,
    NORMAL,
    SAMPLE_POINTS,
    WARNING,
    Record,
)
from models.engine.trends import RISE_EXPONENT
from models.gases import C2H2, CO

REPEATABILITY = 0.15
"""Two samples of the same oil can differ by this share."""
SEEP_SHARE = 0.4
TABLE_4_DAYS = (118.0, 290.0, 745.0)
OLD_SAMPLE_SPACING_DAYS = 25.0


@compiled
def log_sample(log: Record, ppm: Values, day: float) -> None:
    """Keep the last three samples, and older ones far enough apart to span months."""
    kept = 3 if log.day[2] - log.day[3] < OLD_SAMPLE_SPACING_DAYS else SAMPLE_POINTS
    push(log.day[:kept], day)
    for gas in range(GAS_COUNT):
        push(log.ppm[gas][:kept], ppm[gas])


@compiled
def _earlier(log: Record, gas: int, skip: int) -> int:
    """Return the index of an earlier sample that has this gas, or the last there is, or 0."""
    found = 0
    for index in range(1, SAMPLE_POINTS):
        if not math.isnan(log.ppm[gas, index]):
            found = index
            if skip == 0:
                break
            skip -= 1
    return found


@compiled
def _reference(log: Record, gas: int, skip: int) -> float:
    """Return the level before a sample. One low sample does not lower it, nor does seep count."""
    ppm = log.ppm[gas]
    last = ppm[_earlier(log, gas, skip)]
    usual = median_of(last, ppm[_earlier(log, gas, skip + 1)], ppm[_earlier(log, gas, skip + 2)])
    reference = max(last, usual)
    # When CO leaps back as well, the low samples were the instrument's doing.
    share = 1.0 if log.ppm[CO, 0] > 2 * log.ppm[CO, _earlier(log, CO, skip)] else SEEP_SHARE
    for index in range(1 + skip, SAMPLE_POINTS):
        if log.day[0] - log.day[index] < TABLE_4_DAYS[2] and share * ppm[index] > reference:
            reference = share * ppm[index]
    return reference


@compiled
def _table_4(log: Record, rules: Record, gas: int) -> tuple[int, float]:
    """Return the sample from which a gas has risen faster than Table 4, or 0, and that limit."""
    ppm = log.ppm[gas]
    count = days = total = squares = products = 0.0
    oldest = 0
    for index in range(SAMPLE_POINTS):
        age = log.day[0] - log.day[index]
        if age <= TABLE_4_DAYS[2] and not math.isnan(ppm[index]):
            if ppm[index] > ppm[0]:
                return 0, 0.0
            count, days, total = count + 1, days - age, total + ppm[index]
            squares, products, oldest = squares + age * age, products - age * ppm[index], index
    span = log.day[0] - log.day[oldest]
    if count < 3:
        return 0, 0.0
    slope = (count * products - days * total) / (count * squares - days * days)
    limit = rules.table_4[0 if span < TABLE_4_DAYS[1] else 1, gas] * span
    # Over fewer months than Table 4 asks for, the samples must add up to a Table 3 change.
    limit = max(limit, rules.table_3[gas] / (1 if span < TABLE_4_DAYS[0] else 2))
    limit = max(limit, 2 * REPEATABILITY * total / count)
    return (oldest if slope * span > limit else 0), limit


@compiled
def _has_made_headway(log: Record, rules: Record, gas: int) -> bool:
    """Whether a gas stands above the last sample that is old enough to show a slow rise."""
    ppm, since = log.ppm[gas], 0
    for index in range(1, SAMPLE_POINTS):
        if log.day[0] - log.day[since] < OLD_SAMPLE_SPACING_DAYS and not math.isnan(ppm[index]):
            since = index
    pace = rules.table_4[1, gas] * (log.day[0] - log.day[since])
    return ppm[0] - ppm[since] > max(pace, min(REPEATABILITY / 3 * ppm[0], rules.table_3[gas]))


@compiled
def judge_sample(state: Record, rules: Record, source: int, ppm: Values, day: float) -> None:
    """Judge the sample that was just logged."""
    log, alert = state.logs[source], state.alerts[GASSING]
    unconfirmed = log.unconfirmed
    log.unconfirmed = log.creeping = 0
    rising = still_rising = evident = 0
    status, cause = WARNING, BY_TABLE_4
    for gas in range(GAS_COUNT):
        track, last, bit = state.tracks[gas], _earlier(log, gas, 0), 1 << gas
        if math.isnan(ppm[gas]) or last == 0 or gas == C2H2:
            still_rising |= bit if math.isnan(ppm[gas]) else 0
            continue
        skip = 1 if has(unconfirmed, gas) else 0
        before, since = _reference(log, gas, skip), _earlier(log, gas, skip)
        limit = max(rules.table_3[gas], rules.table_4[1, gas] * (day - log.day[since]))
        rise = ppm[gas] - before
        jumped = rise > max(limit, 2 * REPEATABILITY * before)
        # IEEE asks for a second sample. A jump that is large or leaves a gas high cannot wait.
        sure = jumped and (skip == 1 or rise > 2 * limit or ppm[gas] > rules.warning[gas])
        if jumped and not sure:
            log.unconfirmed |= bit
        if not sure:
            since, limit = _table_4(log, rules, gas)
            before = log.ppm[gas, since]
        headway = _has_made_headway(log, rules, gas)
        if headway:
            still_rising |= bit
        if not (sure or (since > 0 and headway)):
            continue
        days = day - log.day[since]
        brisk = ppm[gas] - before > rules.rise[gas] * max(days / 7, 1.0) ** RISE_EXPONENT
        if gas >= CO or not (sure or brisk or ppm[gas] > rules.caution[gas]):
            log.creeping |= bit
            continue
        rising |= bit
        fast = ppm[gas] - before > 4 * rules.rise[gas] * max(days / 7, 1.0)
        if sure and ppm[gas] > rules.warning[gas] and (fast or ppm[gas] >= rules.lone_alarm[gas]):
            status = ALARM
        cause = BY_TABLE_3 if sure else cause
        if status > alert.status:
            evident |= bit
            track.rose_from, track.rose_to = before, ppm[gas]
            track.rose_limit, track.rose_days = limit, days

    arcing = _judge_sample_acetylene(state, rules, source, ppm[C2H2], day)
    if arcing or (rising and alert.status == NORMAL):
        for gas in range(CO):
            since = _earlier(log, gas, 0 if arcing else 1 if cause == BY_TABLE_3 else 2)
            if gas != C2H2 or state.alerts[ACETYLENE].status == NORMAL:
                state.tracks[gas].onset = log.ppm[gas, since]
    if rising and status > alert.status and not arcing:
        notify(state, GASSING, status, evident, source, day)
        alert.cause = cause
    elif alert.status != NORMAL and alert.source == source:
        alert.gases |= rising
        if not (rising or still_rising & alert.gases):
            resolve(state, GASSING)
    _judge_sample_levels(state, rules, source, ppm, rising, day)


@compiled
def _judge_sample_acetylene(
    state: Record, rules: Record, source: int, ppm: float, day: float
) -> bool:
    log, alert = state.logs[source], state.alerts[ACETYLENE]
    if math.isnan(ppm):
        return False
    if math.isnan(log.acetylene):
        meet_acetylene(state, rules, source, ppm, day)
        return False
    last = _earlier(log, C2H2, 0)
    days, old = day - log.day[last], log.acetylene
    if source == FROM_LAB and alert.source == FROM_MONITOR and alert.notified_day > log.day[last]:
        old = max(old, 1.5 * state.logs[FROM_MONITOR].acetylene)  # The monitor has told of it.
    limit = max(rules.rise[C2H2], 2 * REPEATABILITY * old)
    if ppm - old >= limit:
        raise_acetylene(state, source, ppm, limit, days, day)
        return True
    grown = old + min(rules.acetylene_per_day * days, limit / 4)
    log.acetylene = min(grown, max(ppm, log.ppm[C2H2, last]))
    return False


@compiled
def _judge_sample_levels(
    state: Record, rules: Record, source: int, ppm: Values, rising: int, day: float
) -> None:
    log, alert = state.logs[source], state.alerts[LEVEL]
    alarming = warning = 0
    holding = rising
    for gas in range(GAS_COUNT):
        track, bit = state.tracks[gas], 1 << gas
        if math.isnan(ppm[gas]):
            holding |= bit
            continue
        log.over_typical &= ~bit
        log.over_typical |= bit if ppm[gas] > rules.caution[gas] else 0
        alarm, warn = rules.alarm[gas], rules.own_warning[gas]
        # A first sample stands alone, unless the monitor has been showing much the same.
        watched = track.count > 0 and ppm[gas] < 1.5 * track.level + rules.rise[gas]
        if source == FROM_LAB and _earlier(log, gas, 0) == 0 and not watched:
            alarm, warn = rules.lone_alarm[gas], rules.warning[gas]
        alarming |= bit if ppm[gas] >= alarm else 0
        warning |= bit if ppm[gas] > warn else 0
        holding |= (
            bit if ppm[gas] >= CLEAR_SHARE * (alarm if alert.status == ALARM else warn) else 0
        )
    if alert.source == source and not holding & alert.gases:
        resolve(state, LEVEL)
    raise_level(state, source, alarming, warning, day)
    if has(state.announced, LEVEL):
        note_levels(state, ppm)
