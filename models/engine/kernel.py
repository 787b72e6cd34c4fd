"""The two compiled loops that Python calls: judge the rows, then attach the model's answers."""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path

import numba

from models.engine.compiled import LEAN, Values, fill
from models.engine.naming import ASK, FORGET, KEEP, choose_gas
from models.engine.rows import judge_row
from models.engine.rules import SMOOTHING_DAYS
from models.engine.state import GAS_COUNT, GOOD, LATE, SUSPECT, WEEK
from models.gases import NO_FAULT
from models.readings import DAY_US


def _build(sources: str) -> tuple[Callable[..., tuple[int, int, int]], Callable[..., None]]:
    """Numba's cache ignores edits to other files, but its key covers closed-over values."""

    @numba.njit(cache=True, nogil=True, **LEAN)
    def judge_rows(
        states: Values,
        rules: Values,
        rule_index: Values,
        readings: tuple[Values, Values, Values, Values],
        results: tuple[Values, Values, Values, Values, Values],
        notices: tuple[Values, Values],
        version: int,
        first_row: int,
        asked: int,
    ) -> tuple[int, int, int]:
        """Judge until the rows end or `notices` is full of copies of states that alerted.

        Return the next row, the number of diagnoses asked for and the number of notices.
        """
        _ = sources
        unit, time_us, gases, source = readings
        status, quality, weekly_rates, naming, to_diagnose = results
        notice_rows, notice_states = notices
        noticed = 0
        for row in range(first_row, len(unit)):
            if noticed == len(notice_rows):
                return row, asked, noticed
            state, unit_rules = states[unit[row]], rules[rule_index[unit[row]]]
            origin, day = numba.int64(source[row]), time_us[row] / DAY_US
            quality[row] = judge_row(state, unit_rules, origin, time_us[row], gases[row])
            status[row], naming[row] = state.status, KEEP
            if quality[row] == GOOD or quality[row] == SUSPECT or state.announced:
                naming[row] = choose_gas(
                    state, unit_rules, origin, gases[row], day, version, to_diagnose[asked]
                )
                asked += naming[row] == ASK
            span = day - SMOOTHING_DAYS - state.base_day[WEEK]
            current = span >= 4 and (quality[row] == GOOD or quality[row] > LATE)
            for gas in range(GAS_COUNT):
                track = state.tracks[gas]
                known = current and track.trusted_day == day
                weekly_rates[row, gas] = (
                    (track.level - track.base[WEEK]) / span if known else math.nan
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


_HERE = Path(__file__).parent
_SHAPES = [_HERE.parent / f"{name}.py" for name in ("gases", "readings", "verdicts")]
_SOURCES = b"".join(path.read_bytes() for path in sorted(_HERE.glob("*.py")) + _SHAPES)
judge_rows, attach_faults = _build(hashlib.sha256(_SOURCES).hexdigest())
