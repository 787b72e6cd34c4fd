"""The two compiled loops that Python calls: judge the rows, then attach the model's answers."""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path

import numba

from models.engine.compiled import LEAN, Values, fill
from models.engine.naming import ASK, FORGET, KEEP, choose_gas
from models.engine.rows import judge_event, judge_reading, place_in_order, update_status
from models.engine.rules import SMOOTHING_DAYS
from models.engine.state import ALL_GASES, FROM_LAB, FROM_MONITOR, GAS_COUNT, GOOD, WEEK
from models.gases import NO_FAULT
from models.readings import DAY_US


def _build(sources: str) -> tuple[Callable[..., tuple[int, int, int]], Callable[..., None]]:
    """Numba's cache ignores edits to other files, but its key covers closed-over values."""

    @numba.njit(cache=True, nogil=True, **LEAN)
    def judge_rows(
        states: Values,
        rules: Values,
        rule_index: Values,
        readings: tuple[Values, ...],
        results: tuple[Values, ...],
        scratch: tuple[Values, Values],
        notices: tuple[Values, Values],
        version: int,
        first_row: int,
        asked: int,
    ) -> tuple[int, int, int]:
        """Judge until the rows end or `notices` is full of copies of states that alerted.

        Return the next row, the number of diagnoses asked for and the number of notices.
        """
        _ = sources
        unit, times_us, gases, oil, sources_of, severity, kinds = readings
        status, quality, weekly_rates, ieee_status, out_of_order, confirms = results[:6]
        naming, to_diagnose = results[6:]
        notice_rows, notice_states = notices
        seen, findings = scratch[0][0], scratch[1]
        noticed = 0
        for row in range(first_row, len(unit)):
            if noticed == len(notice_rows):
                return row, asked, noticed
            state, columns = states[unit[row]], rules[rule_index[unit[row]]]
            source, time_us = numba.int64(sources_of[row]), times_us[row]
            day, naming[row], seen.trusted, seen.confirms = time_us / DAY_US, KEEP, 0, 0
            quality[row], out_of_order[row] = place_in_order(state, source, time_us, severity[row])
            if quality[row] == GOOD:
                values = gases[row], oil[min(row, len(oil) - 1)]
                if source <= FROM_LAB:
                    quality[row] = judge_reading(
                        state, columns, source, time_us, values, seen, findings
                    )
                else:
                    judge_event(
                        state, columns[state.sealed], source, time_us, values, seen, kinds[row]
                    )
                state.last_us[source] = max(state.last_us[source], time_us)
                if source == FROM_LAB:
                    state.last_severity = severity[row]
                update_status(state, columns[0], day)
                if seen.trusted & ALL_GASES or state.announced:
                    naming[row] = choose_gas(
                        state, columns[state.sealed], source, seen, version, to_diagnose[asked]
                    )
                    asked += naming[row] == ASK
            status[row], ieee_status[row] = state.status, state.ieee_status
            confirms[row] = seen.confirms
            span = day - SMOOTHING_DAYS - state.base_day[WEEK]
            current = seen.trusted if span >= 4 and source == FROM_MONITOR else 0
            per_day = 1 / span
            for gas in range(GAS_COUNT):
                track = state.tracks[gas]
                weekly_rates[row, gas] = (
                    (track.level - track.base[WEEK]) * per_day if current >> gas & 1 else math.nan
                )
            if state.announced:
                notice_rows[noticed], notice_states[noticed] = row, state
                noticed += 1
                state.announced = 0
        return len(unit), asked, noticed

    @numba.njit(cache=True, nogil=True, **LEAN)
    def attach_faults(
        states: Values,
        unit: Values,
        naming: Values,
        answers: tuple[Values, Values],
        results: tuple[Values, Values],
    ) -> None:
        _ = sources
        answered = 0
        for row in range(len(unit)):
            state = states[unit[row]]
            if naming[row] == ASK:
                state.fault = answers[0][answered]
                for fault in range(len(state.probabilities)):
                    state.probabilities[fault] = answers[1][answered, fault]
                answered += 1
            elif naming[row] == FORGET:
                state.fault = NO_FAULT
                fill(state.probabilities, math.nan)
            results[0][row] = state.fault
            for fault in range(len(state.probabilities)):
                results[1][row, fault] = state.probabilities[fault]

    return judge_rows, attach_faults


_MODELS = Path(__file__).parents[1]
_COMPILED_IN = ("*.py", "standards/*.py", "engine/**/*.py")
_SOURCES = b"".join(p.read_bytes() for name in _COMPILED_IN for p in sorted(_MODELS.glob(name)))
judge_rows, attach_faults = _build(hashlib.sha256(_SOURCES).hexdigest())
