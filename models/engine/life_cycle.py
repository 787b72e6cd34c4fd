"""Step 3: raise, worsen, ease and end alerts. Nothing else in the engine changes one."""

import numpy as np

from models.engine.compiled import Values, compiled, fill, has
from models.engine.evidence import highest_now
from models.engine.rules import LAB_SCATTER
from models.engine.state import (
    ACETYLENE,
    ALARM,
    CLOSED,
    EASED,
    ENDED,
    FROM_MONITOR,
    LATCH,
    LEVEL,
    MOISTURE,
    MONITOR,
    NORMAL,
    NOTHING,
    RAISED,
    SLOTS,
    WORSENED,
    Record,
)
from models.gases import C2H2

LEVELS = (LEVEL, MOISTURE)
WORSE_FACTOR = 2.0
FASTER_FACTOR = 3.0

WORSE, SAME, MILDER, GONE, CLOSE, DEGASSED_IN_ALARM = range(6)
NO_ALERT, STANDING, LATCHED = range(3)
# "Cannot tell" has no column: it leaves each gas as it was, which is SAME.
TRANSITIONS = np.array(
    [  # WORSE    SAME     MILDER   GONE     CLOSE    DEGASSED_IN_ALARM
        [RAISED, NOTHING, NOTHING, NOTHING, NOTHING, NOTHING],  # NO_ALERT
        [WORSENED, NOTHING, EASED, ENDED, CLOSED, LATCH],  # STANDING
        [WORSENED, NOTHING, NOTHING, NOTHING, CLOSED, NOTHING],  # LATCHED
    ]
)


@compiled
def weigh(
    state: Record, rules: Record, kind: int, source: int, seen: Record, finding: Record, now_us: int
) -> None:
    """Apply one witness's finding. An alert holds while either witness holds any of its gases."""
    alert = state.alerts[kind]
    worse = finding.yes != 0 and _is_worse(state, rules, kind, seen, finding)
    if alert.status == NORMAL:
        fill(alert.gases, 0)
    alert.gases[source] |= finding.yes
    status = NORMAL
    for gas in range(SLOTS):
        if has(finding.yes, gas):
            # A level can ease. A rise that was an alarm stays one until it stops.
            floor = NORMAL if kind in LEVELS else alert.held[source][gas]
            alert.held[source][gas] = max(finding.status[gas], floor)
        elif has(finding.no, gas):
            alert.held[source][gas] = NORMAL
        status = max(status, alert.held[0][gas], alert.held[1][gas])

    answer = SAME
    if worse or status > alert.status:
        answer = WORSE
        alert.told_pace = finding.pace
    elif status < alert.status:
        answer = MILDER if status != NORMAL else GONE
    elif 0 < finding.pace < alert.told_pace:
        alert.told_pace = max(finding.pace, min(alert.told_pace, 1.0))
    _move(state, kind, answer, status, now_us)


@compiled
def close(state: Record, rules: Record, kinds: int, levels: Values, now_us: int) -> int:
    """End the alerts that a person's `close` covers, and return the kinds that it accepts."""
    for kind in range(len(state.alerts)):
        if has(kinds, kind) and not _is_covered(state, rules, kind, levels, now_us):
            kinds &= ~(1 << kind)
        if has(kinds, kind):
            _move(state, kind, CLOSE, NORMAL, now_us)
    return kinds


@compiled
def note_degassing(state: Record, now_us: int) -> None:
    """Degassing removes the evidence and not the fault, so a person must end an alarm."""
    for kind in range(len(state.alerts)):
        alert = state.alerts[kind]
        if alert.status == ALARM and alert.since_us <= now_us:
            _move(state, kind, DEGASSED_IN_ALARM, ALARM, now_us)


@compiled
def _move(state: Record, kind: int, answer: int, status: int, now_us: int) -> None:
    alert = state.alerts[kind]
    change = TRANSITIONS[NO_ALERT if not alert.status else STANDING + alert.latched, answer]
    if change == NOTHING:
        return
    if change == LATCH:
        alert.latched = True
        return
    if change == RAISED:
        alert.since_us, alert.latched = now_us, kind == ACETYLENE
    if change == CLOSED:
        fill(alert.held[0], NORMAL)
        fill(alert.held[1], NORMAL)
    alert.status = max(status, alert.status) if change == WORSENED else status
    alert.change, alert.notified_us = change, now_us
    for gas in range(SLOTS):
        alert.told_ppm[gas] = highest_now(state, gas)
        if has(state.witnesses[FROM_MONITOR].unconfirmed, gas):
            # A jump in the reading that was told of is no second piece of news once confirmed.
            alert.told_ppm[gas] = max(alert.told_ppm[gas], state.tracks[gas].recent[0])
    state.announced |= 1 << kind


@compiled
def _is_worse(state: Record, rules: Record, kind: int, seen: Record, finding: Record) -> bool:
    """Whether, since the last notice, a gas has passed a level, doubled or sped up."""
    alert = state.alerts[kind]
    if finding.new_event or kind == MONITOR:
        return finding.new_event != 0
    named = alert.gases[0] | alert.gases[1]
    if kind == LEVEL and finding.yes & ~named:
        return True
    passed = told_passed = 0
    has_grown = False
    for gas in range(SLOTS):
        ppm, told = seen.least[gas], alert.told_ppm[gas]
        if has(named, gas):
            told_passed = max(told_passed, _levels_passed(rules, gas, told))
        if not has(finding.yes, gas):
            continue
        # Small amounts double all the time.
        if ppm >= WORSE_FACTOR * told and (
            gas == C2H2 or kind in LEVELS or ppm > rules.caution[gas]
        ):
            return True
        has_grown |= ppm - told > max(rules.rise[gas], LAB_SCATTER * told)
        if ppm - told > rules.rise[gas] / 2:
            passed = max(passed, _levels_passed(rules, gas, ppm))
    faster = has_grown and finding.pace >= FASTER_FACTOR * alert.told_pace > 0
    return faster or (kind not in LEVELS and passed > told_passed)


@compiled
def _levels_passed(rules: Record, gas: int, ppm: float) -> int:
    return int(ppm > rules.warning[gas]) + int(ppm >= rules.alarm[gas])


@compiled
def _is_covered(state: Record, rules: Record, kind: int, levels: Values, now_us: int) -> bool:
    """A `close` covers only what its author saw: no later notice, and no clearly higher gas."""
    alert = state.alerts[kind]
    if alert.status == NORMAL:
        return True
    for source in range(len(alert.gases) if kind != MONITOR else 0):
        for gas in range(SLOTS):
            own = state.witnesses[source].gases[gas]
            shown = own.ppm if kind in LEVELS else own.rise.to_ppm
            seen = (1 + LAB_SCATTER) * levels[gas] + rules.rise[gas] / 2
            if has(alert.gases[source], gas) and shown > seen:
                return False
    return alert.notified_us <= now_us
