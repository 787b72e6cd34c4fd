"""The two loops that Python calls: judge the rows, then attach the model's answers."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from models.channels import OIL_CHANNELS
from models.engine.compiled import Values, compiled, divide, fill, has
from models.engine.naming import ASK, FORGET, KEEP, choose_gas
from models.engine.rows import FINDINGS, judge_event, judge_reading, place_in_order, update_status
from models.engine.rules import SMOOTHING_DAYS, rules_for
from models.engine.state import (
    ALL_GASES,
    FINDING_DTYPE,
    FROM_LAB,
    FROM_MONITOR,
    GAS_COUNT,
    GOOD,
    SEEN_DTYPE,
    STATE_DTYPE,
    WEEK,
    Record,
)
from models.gases import FAULT_GASES, FAULTS, GASES, NO_FAULT
from models.readings import DAY_US, Readings
from models.units import Fleet
from models.verdicts import KINDS

NOTICES_PER_CALL = 256
_PROGRESS_DTYPE = np.dtype([(name, "i8") for name in ("version", "row", "asked", "noticed")])
_NO_OIL = np.full((1, len(OIL_CHANNELS)), np.nan)


class Work(NamedTuple):
    """All that the kernels read and write."""

    states: Values
    rules: Values
    rule_index: Values
    # The readings.
    unit: Values
    time_us: Values
    gases: Values
    oil: Values
    source: Values
    severity: Values
    closed_kinds: Values
    # Their `Assessments`.
    status: Values
    quality: Values
    fault: Values
    probabilities: Values
    weekly_rates: Values
    ieee_status: Values
    out_of_order: Values
    confirms: Values
    # What each row asks of the model, and the gas and the answer for each that asks.
    naming: Values
    to_diagnose: Values
    answered_fault: Values
    answered_probabilities: Values
    # The rows that alerted, each with a copy of its state.
    notice_rows: Values
    notice_states: Values
    seen: Values
    findings: Values
    progress: Values


def new_work(states: NDArray[np.void], readings: Readings, fleet: Fleet, version: int) -> Work:
    """Lay out a batch. Machine code checks no types and no bounds, so this does."""
    count, units = len(readings), len(readings.transformers)
    if len(states) != units:
        raise ValueError(f"{len(states)} states for {units} transformers")
    rules, rule_index = rules_for(fleet, readings.transformers)
    room = min(count, NOTICES_PER_CALL)
    oil = readings.oil
    return Work(
        states=_laid_out(states, STATE_DTYPE, units),
        rules=rules,
        rule_index=rule_index,
        unit=_laid_out(readings.unit, np.int32, count),
        time_us=_laid_out(readings.time_us, np.int64, count),
        gases=_laid_out(readings.gases, np.float64, count, len(GASES)),
        oil=_NO_OIL if oil is None else _laid_out(oil, np.float64, count, len(OIL_CHANNELS)),
        source=_laid_out(readings.source, np.uint8, count),
        severity=readings.severity(),
        closed_kinds=_closed_kinds(readings),
        status=np.empty(count, np.uint8),
        quality=np.empty(count, np.uint8),
        fault=np.empty(count, np.int8),
        probabilities=np.empty((count, len(FAULTS)), np.float32),
        weekly_rates=np.empty((count, GAS_COUNT), np.float32),
        ieee_status=np.empty(count, np.uint8),
        out_of_order=np.empty(count, bool),
        confirms=np.empty(count, bool),
        naming=np.empty(count, np.uint8),
        to_diagnose=np.empty((count, len(FAULT_GASES))),
        answered_fault=np.empty(count, np.int8),
        answered_probabilities=np.empty((count, len(FAULTS)), np.float32),
        notice_rows=np.empty(room, np.int64),
        notice_states=np.empty(room, STATE_DTYPE),
        seen=np.zeros(1, SEEN_DTYPE),
        findings=np.zeros(FINDINGS, FINDING_DTYPE),
        progress=np.array([(version, 0, 0, 0)], _PROGRESS_DTYPE),
    )


def _laid_out(array: Values, dtype: DTypeLike, *shape: int) -> Values:
    return np.require(array, dtype, ("C", "W", "A")).reshape(shape)


def _closed_kinds(readings: Readings) -> NDArray[np.uint8]:
    """Return, for each row, the kinds that it ends if it is a `close`, as a bit mask."""
    masks = np.full(len(readings), 2 ** len(KINDS) - 1, np.uint8)
    for row, kinds in readings.kinds.items():
        masks[row] = sum(1 << KINDS.index(kind) for kind in set(kinds))
    return masks


@compiled
def judge_rows(work: Work) -> None:
    """Go on from `progress` until the rows end, or there is no room for another notice."""
    progress, seen = work.progress[0], work.seen[0]
    progress.noticed = 0
    while progress.row < len(work.unit) and progress.noticed < len(work.notice_rows):
        row, unit = progress.row, work.unit[progress.row]
        state, columns = work.states[unit], work.rules[work.rule_index[unit]]
        source, time_us = work.source[row], work.time_us[row]
        day, naming, seen.trusted, seen.confirms = time_us / DAY_US, KEEP, 0, 0
        quality, work.out_of_order[row] = place_in_order(state, source, time_us, work.severity[row])
        if quality == GOOD:
            values = work.gases[row], work.oil[min(row, len(work.oil) - 1)]
            if source <= FROM_LAB:
                quality = judge_reading(
                    state, columns, source, time_us, values, seen, work.findings
                )
            else:
                kinds = work.closed_kinds[row]
                judge_event(state, columns[state.sealed], source, time_us, values, seen, kinds)
            state.last_us[source] = max(state.last_us[source], time_us)
            if source == FROM_LAB:
                state.last_severity = work.severity[row]
            update_status(state, columns[0], day)
            if seen.trusted & ALL_GASES or state.announced:
                rules, gas_out = columns[state.sealed], work.to_diagnose[progress.asked]
                naming = choose_gas(state, rules, source, seen, progress.version, gas_out)
                progress.asked += naming == ASK
        work.status[row], work.ieee_status[row] = state.status, state.ieee_status
        work.quality[row], work.confirms[row], work.naming[row] = quality, seen.confirms, naming
        _write_rates(
            state, seen.trusted if source == FROM_MONITOR else 0, day, work.weekly_rates[row]
        )
        if state.announced:
            work.notice_rows[progress.noticed], work.notice_states[progress.noticed] = row, state
            progress.noticed += 1
            state.announced = 0
        progress.row += 1


@compiled
def _write_rates(state: Record, trusted: int, day: float, ppm_per_day: Values) -> None:
    span = day - SMOOTHING_DAYS - state.base_day[WEEK]
    current, per_day = trusted if span >= 4 else 0, divide(1.0, span)
    for gas in range(GAS_COUNT):
        track = state.tracks[gas]
        rate = (track.level - track.base[WEEK]) * per_day
        ppm_per_day[gas] = rate if has(current, gas) else math.nan


@compiled
def attach_faults(work: Work) -> None:
    answered = 0
    for row in range(len(work.unit)):
        state = work.states[work.unit[row]]
        if work.naming[row] == ASK:
            state.fault = work.answered_fault[answered]
            for fault in range(len(state.probabilities)):
                state.probabilities[fault] = work.answered_probabilities[answered][fault]
            answered += 1
        elif work.naming[row] == FORGET:
            state.fault = NO_FAULT
            fill(state.probabilities, math.nan)
        work.fault[row] = state.fault
        for fault in range(len(state.probabilities)):
            work.probabilities[row][fault] = state.probabilities[fault]


KERNELS: tuple[Callable[[Work], None], ...] = (judge_rows, attach_faults)
