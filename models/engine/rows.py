"""Judge one row: a monitor's reading, a laboratory sample or an operator event."""

import math

from models.engine.compiled import Values, compiled, fill, has, push, resolve, silent_days
from models.engine.gassing import creeping_gases, judge_gassing
from models.engine.levels import (
    judge_acetylene,
    judge_levels,
    meet_acetylene,
    note_levels,
    raise_level,
)
from models.engine.quality import emptiness, judge_monitor, screen, screen_sample
from models.engine.rules import SPARSE_DAYS
from models.engine.samples import judge_sample, log_sample
from models.engine.state import (
    ACETYLENE,
    ACKNOWLEDGE,
    CAUTION,
    COLLAPSE,
    DUPLICATE,
    FROM_LAB,
    FROM_MONITOR,
    GAP_POINTS,
    GAS_COUNT,
    GASSING,
    GOOD,
    LATE,
    LEVEL,
    MONITOR,
    NEVER_US,
    NORMAL,
    SILENCE,
    SUSPECT,
    UNKNOWN,
    Record,
)
from models.engine.trends import begin_reading, follow, restart
from models.gases import C2H2
from models.readings import DAY_US

ERRATIC_SPIKE_SHARE = 0.4
STALE_WORK_DAYS = 30.0


@compiled
def judge_row(state: Record, rules: Record, source: int, time_us: int, ppm: Values) -> int:
    """Update the state and return the row's quality. A duplicate or late row changes nothing."""
    last_us, day = state.last_us[source], time_us / DAY_US
    if time_us <= last_us:
        return DUPLICATE if time_us == last_us else LATE
    quality = GOOD
    if source == ACKNOWLEDGE:
        if state.alerts[ACETYLENE].status and day < state.alerts[ACETYLENE].notified_day:
            return LATE
        _acknowledge(state, rules, day)
    elif source > FROM_LAB:
        # Work recorded long afterwards must not wipe the trends that have built up since.
        if day > state.trusted_day - STALE_WORK_DAYS or state.alerts[MONITOR].status:
            state.recorded_work |= 1 << source
    else:
        log = state.logs[source]
        gap_days = 0.0 if last_us == NEVER_US else (time_us - last_us) / DAY_US
        configured = rules.interval_days if source == FROM_MONITOR else 0.0
        expected = configured if configured else log.interval_days
        _learn_interval(log, gap_days)
        log.interval_days = configured if configured else log.interval_days
        if source == FROM_LAB or log.interval_days >= SPARSE_DAYS:
            quality = _judge_sparse(state, rules, source, ppm, gap_days, day)
        else:
            quality = _judge_reading(state, rules, ppm, gap_days, expected, day)
    state.last_us[source] = time_us
    state.status = _status(state)
    return quality


@compiled
def _learn_interval(log: Record, gap_days: float) -> None:
    """The interval is the median of the last few gaps."""
    gaps = log.gap_days
    push(gaps, gap_days)
    if gaps[0] == log.interval_days:
        return
    known = 0
    for gap in gaps:
        known += gap > 0
    for index in range(GAP_POINTS):
        shorter = 0
        for gap in gaps:
            shorter += 0 < gap < gaps[index]
        if shorter <= known // 2 and (index == 0 or gaps[index] > log.interval_days):
            log.interval_days = gaps[index]
        elif index == 0:
            log.interval_days = 0


@compiled
def _judge_reading(
    state: Record, rules: Record, ppm: Values, gap_days: float, expected_days: float, day: float
) -> int:
    log = state.logs[FROM_MONITOR]
    quality, trusted = screen(state, rules, ppm, day)
    if trusted:
        begin_reading(state, rules, day)
        jumped = spiked = False
        log.unconfirmed = 0
        watched_days = 0.0
        for gas in range(GAS_COUNT):
            track = state.tracks[gas]
            if has(trusted, gas):
                watched_days = max(watched_days, min(day - track.trusted_day, 1.0))
                spiked |= follow(state, rules, gas, ppm[gas], day)
                if abs(ppm[gas] - track.median) > track.step:
                    jumped = True
                    log.unconfirmed |= (ppm[gas] > track.median) << gas
                else:
                    state.gases[gas] = ppm[gas]
        for gas in range(GAS_COUNT, len(ppm)):
            state.gases[gas] = ppm[gas]
        state.spike_share += (spiked - state.spike_share) / 12
        quality = SUSPECT if jumped and quality == GOOD else quality
        if quality == GOOD and (gap_days == 0 or gap_days >= SPARSE_DAYS):
            log_sample(log, ppm, day)  # In case the readings turn out to be sparse.

        if has(trusted, C2H2) and math.isnan(log.acetylene):
            meet_acetylene(state, rules, FROM_MONITOR, ppm[C2H2], day)
        elif has(trusted, C2H2):
            judge_acetylene(state, rules, day)
        judge_gassing(state, rules, trusted, watched_days, day)
        judge_levels(state, rules, trusted, watched_days, day)
        if state.opened_day == day:
            log.creeping = creeping_gases(state, rules, day)

    trouble = GOOD if quality == SUSPECT else quality
    log.untrusted = trouble != GOOD
    if trouble == GOOD and state.degassing_unproven:
        trouble = COLLAPSE
    elif trouble == GOOD and state.spike_share > ERRATIC_SPIKE_SHARE:
        trouble = SUSPECT
    if expected_days > 0 and gap_days > silent_days(expected_days):
        judge_monitor(state, SILENCE, gap_days, day)
        if trouble == GOOD:
            return quality
    judge_monitor(state, trouble, gap_days, day)
    return quality


@compiled
def _judge_sparse(
    state: Record, rules: Record, source: int, ppm: Values, gap_days: float, day: float
) -> int:
    log = state.logs[source]
    watched = source == FROM_MONITOR and not state.recorded_work
    quality = screen_sample(log, ppm) if watched else emptiness(ppm)
    log.untrusted = quality != GOOD
    if source == FROM_MONITOR:
        state.troubled_gases = 0
        judge_monitor(state, quality, gap_days, day)
    if quality != GOOD:
        return quality
    if source == FROM_MONITOR and state.recorded_work:
        state.recorded_work = 0
        for gas in range(GAS_COUNT):
            fill(log.ppm[gas], math.nan)
    log_sample(log, ppm, day)
    judge_sample(state, rules, source, ppm, day)

    if source == FROM_MONITOR:
        # Keep the trends ready for the day when readings come more often.
        begin_reading(state, rules, day)
        restart(state, day)
        state.collapsed = state.degassing_unproven = state.no_trend_alarm = False
        for gas in range(GAS_COUNT):
            if not math.isnan(ppm[gas]):
                follow(state, rules, gas, ppm[gas], day)
    if source == FROM_MONITOR or state.last_us[FROM_MONITOR] == NEVER_US:
        for gas in range(len(ppm)):
            state.gases[gas] = ppm[gas]
    return quality


@compiled
def _acknowledge(state: Record, rules: Record, day: float) -> None:
    """Clear the alerts that readings alone would not: an arc's, and a laboratory sample's."""
    track, log = state.tracks[C2H2], state.logs[FROM_MONITOR]
    if state.alerts[ACETYLENE].status != NORMAL and track.count > 0:
        log.acetylene = max(log.acetylene, track.level, track.median)
    resolve(state, ACETYLENE)
    for kind in (LEVEL, GASSING):
        alert = state.alerts[kind]
        if alert.source == FROM_LAB and day >= alert.notified_day:
            resolve(state, kind)
    # The acetylene alarm may have stood in for a level alarm.
    alarming = 0
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        alarming |= (min(track.recent[0], track.recent[1]) >= rules.alarm[gas]) << gas
    if alarming and not has(state.announced, LEVEL):
        raise_level(state, FROM_MONITOR, alarming, 0, day)
        note_levels(state, state.gases)


@compiled
def _status(state: Record) -> int:
    status = NORMAL
    for log in state.logs:
        if log.over_typical or log.creeping or log.unconfirmed:
            status = CAUTION
    source = FROM_LAB if state.last_us[FROM_MONITOR] == NEVER_US else FROM_MONITOR
    if state.last_us[source] == NEVER_US or state.logs[source].untrusted:
        status = UNKNOWN
    for alert in state.alerts:
        status = max(status, alert.status)
    return status
