"""The engine's entry point: states and readings in, assessments and alerts out."""

import numpy as np
from numpy.typing import NDArray

from models.channels import OIL_CHANNELS
from models.classical.other_units import triangle_faults
from models.engine.kernel import attach_faults, judge_rows
from models.engine.naming import ASK
from models.engine.rows import FINDINGS
from models.engine.rules import rules_for
from models.engine.snapshot import alert_of
from models.engine.state import FINDING_DTYPE, GAS_COUNT, SEEN_DTYPE, STATE_DTYPE
from models.gases import FAULT_GASES, FAULTS
from models.learning.model import Model
from models.readings import Readings
from models.units import Fleet
from models.verdicts import KINDS, Alert, Assessments

NOTICES_PER_CALL = 256
_NO_OIL = np.full((1, len(OIL_CHANNELS)), np.nan)


def judge(
    states: NDArray[np.void], readings: Readings, model: Model, fleet: Fleet
) -> tuple[NDArray[np.void], Assessments, list[Alert]]:
    """Judge rows in order, updating in place `states`, one for each of `readings.transformers`."""
    count = len(readings)
    # The compiled loops check no bounds, and would be compiled again for each other layout.
    if len(states) != len(readings.transformers):
        raise ValueError(f"{len(states)} states for {len(readings.transformers)} transformers")
    unit = np.require(readings.unit, np.int32, ("C", "W"))
    columns = (
        unit,
        np.require(readings.time_us, np.int64, ("C", "W")),
        np.require(readings.gases, np.float64, ("C", "W")),
        _NO_OIL if readings.oil is None else np.require(readings.oil, np.float64, ("C", "W")),
        np.require(readings.source, np.uint8, ("C", "W")),
        readings.severity(),
        _closed_kinds(readings),
    )
    assessments = Assessments(
        status=np.empty(count, np.uint8),
        quality=np.empty(count, np.uint8),
        fault=np.empty(count, np.int8),
        probabilities=np.empty((count, len(FAULTS)), np.float32),
        weekly_rates=np.empty((count, GAS_COUNT), np.float32),
        ieee_status=np.empty(count, np.uint8),
        out_of_order=np.empty(count, bool),
        confirms=np.empty(count, bool),
    )
    naming, to_diagnose = np.empty(count, np.uint8), np.empty((count, len(FAULT_GASES)))
    results = (assessments.status, assessments.quality, assessments.weekly_rates)
    marks = (assessments.ieee_status, assessments.out_of_order, assessments.confirms)
    scratch = np.zeros(1, SEEN_DTYPE), np.zeros(FINDINGS, FINDING_DTYPE)
    rules = rules_for(fleet, readings.transformers)

    noticed: list[tuple[int, np.void]] = []
    row = asked = 0
    while row < count:
        room = min(count, NOTICES_PER_CALL)
        rows, copies = np.empty(room, np.int64), np.empty(room, STATE_DTYPE)
        row, asked, filled = judge_rows(
            states,
            *rules,
            columns,
            (*results, *marks, naming, to_diagnose),
            scratch,
            (rows, copies),
            model.version,
            row,
            asked,
        )
        noticed += zip(rows[:filled].tolist(), copies[:filled], strict=True)

    answers = _diagnose(model, to_diagnose[:asked])
    if asked and not rules[0]["suits_model"].all():
        units = unit[naming == ASK]
        for shared in np.unique(rules[1][units]):
            if not rules[0]["suits_model"][shared, 0]:
                alike = np.flatnonzero(rules[1][units] == shared)
                settings = fleet.settings_for(readings.transformers[units[alike[0]]])
                answers[0][alike] = triangle_faults(to_diagnose[alike], settings)
                answers[1][alike] = np.nan
    attach_faults(states, unit, naming, answers, (assessments.fault, assessments.probabilities))
    alerts = [
        alert
        for row, state in noticed
        for alert in _alerts(row, state, readings, assessments, fleet)
    ]
    return states, assessments, alerts


def _closed_kinds(readings: Readings) -> NDArray[np.uint8]:
    """Return, for each row, the kinds that it ends if it is a `close`, as a bit mask."""
    masks = np.full(len(readings), 2 ** len(KINDS) - 1, np.uint8)
    for row, kinds in readings.kinds.items():
        masks[row] = sum(1 << KINDS.index(kind) for kind in set(kinds))
    return masks


def _diagnose(
    model: Model, gases_ppm: NDArray[np.float64]
) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    if not len(gases_ppm):
        return np.empty(0, np.int8), np.empty((0, len(FAULTS)), np.float32)
    diagnosis = model.diagnose(gases_ppm)
    return diagnosis.fault, np.ascontiguousarray(diagnosis.probabilities)


def _alerts(
    row: int, state: np.void, readings: Readings, assessments: Assessments, fleet: Fleet
) -> list[Alert]:
    transformer = readings.transformers[readings.unit[row]]
    state["fault"], state["probabilities"] = assessments.fault[row], assessments.probabilities[row]
    settings, remark = fleet.settings_for(transformer), readings.remarks.get(row, "")
    return [
        alert_of(state, kind, transformer, settings, row, remark)
        for kind in range(len(KINDS))
        if state["announced"] >> kind & 1
    ]
