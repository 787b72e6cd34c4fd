"""The engine's entry point: states and readings in, assessments and alerts out."""

from dataclasses import fields

import numpy as np
from numpy.typing import NDArray

from models.classical.other_units import triangle_faults
from models.engine.kernel import Work, attach_faults, new_work
from models.engine.naming import ASK
from models.engine.running.background import runner
from models.engine.snapshot import alert_of
from models.learning.model import Model
from models.readings import Readings
from models.units import Fleet
from models.verdicts import KINDS, Alert, Assessments


def judge(
    states: NDArray[np.void], readings: Readings, model: Model, fleet: Fleet
) -> tuple[NDArray[np.void], Assessments, list[Alert]]:
    """Judge rows in order, updating in place `states`, one for each of `readings.transformers`."""
    work, kernels = new_work(states, readings, fleet, model.version), runner()
    progress = work.progress[0]
    noticed: list[tuple[int, np.void]] = []
    while progress["row"] < len(readings):
        kernels.judge_some(work)
        if filled := progress["noticed"]:
            copies = work.notice_states[:filled].copy()
            noticed += zip(work.notice_rows[:filled].tolist(), copies, strict=True)
    if progress["asked"]:
        _diagnose(work, progress["asked"], readings.transformers, model, fleet)
    kernels.run(attach_faults, work)
    if not np.may_share_memory(states, work.states):
        states[:] = work.states
    assessments = Assessments(*(getattr(work, field.name) for field in fields(Assessments)))
    alerts = [
        alert
        for row, state in noticed
        for alert in _alerts(row, state, readings, assessments, fleet)
    ]
    return states, assessments, alerts


def _diagnose(work: Work, asked: int, transformers: list[str], model: Model, fleet: Fleet) -> None:
    diagnosis = model.diagnose(work.to_diagnose[:asked])
    work.answered_fault[:asked] = diagnosis.fault
    work.answered_probabilities[:asked] = diagnosis.probabilities
    if work.rules["suits_model"].all():
        return
    units = work.unit[work.naming == ASK]
    for shared in np.unique(work.rule_index[units]):
        if not work.rules["suits_model"][shared, 0]:
            alike = np.flatnonzero(work.rule_index[units] == shared)
            settings = fleet.settings_for(transformers[units[alike[0]]])
            work.answered_fault[alike] = triangle_faults(work.to_diagnose[alike], settings)
            work.answered_probabilities[alike] = np.nan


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
