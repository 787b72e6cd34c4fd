"""Judge a whole history quickly and in bounded memory."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from models.engine.judge import judge
from models.engine.state import GAS_COUNT, new_states
from models.gases import FAULTS
from models.learning.model import Model
from models.readings import Readings, Source
from models.units import Fleet
from models.verdicts import Alert, Assessments, Quality

ROWS_PER_PIECE = 2**18


def judge_history(
    readings: Readings, model: Model, fleet: Fleet, states: NDArray[np.void] | None = None
) -> tuple[NDArray[np.void], Assessments, list[Alert]]:
    """Answer as `judge` would, less each row's probabilities and rates. States start as new.

    With hindsight, a suspect reading that later ones confirmed is given as good.
    """
    count = len(readings)
    states = new_states(len(readings.transformers)) if states is None else states
    kept = Assessments(
        status=np.empty(count, np.uint8),
        quality=np.empty(count, np.uint8),
        fault=np.empty(count, np.int8),
        probabilities=np.broadcast_to(np.float32(np.nan), (count, len(FAULTS))),
        weekly_rates=np.broadcast_to(np.float32(np.nan), (count, GAS_COUNT)),
        ieee_status=np.empty(count, np.uint8),
        out_of_order=np.empty(count, bool),
        confirms=np.empty(count, bool),
    )
    alerts: list[Alert] = []
    for start in range(0, count, ROWS_PER_PIECE):
        # Transformer by transformer, so that each state stays in the processor's cache.
        unit = readings.unit[start : start + ROWS_PER_PIECE].astype(np.min_scalar_type(len(states)))
        rows = start + np.argsort(unit, kind="stable")
        _, piece, raised = judge(states, readings.take(rows), model, fleet)
        for name in ("status", "quality", "fault", "ieee_status", "out_of_order", "confirms"):
            getattr(kept, name)[rows] = getattr(piece, name)
        alerts += (replace(alert, row=int(rows[alert.row])) for alert in raised)
    trust_confirmed(readings, kept)
    return states, kept, sorted(alerts, key=lambda alert: alert.row)


def trust_confirmed(readings: Readings, assessments: Assessments) -> None:
    """Mark as good, in place, each run of suspect readings that the next one confirmed."""
    quality = assessments.quality
    units = np.unique(readings.unit[assessments.confirms])
    judged = (quality != Quality.duplicate) & (quality != Quality.late)
    rows = np.flatnonzero(
        judged & (readings.source == Source.monitor) & np.isin(readings.unit, units)
    )
    rows = rows[
        np.argsort(
            readings.unit[rows].astype(np.min_scalar_type(units.max(initial=0))), kind="stable"
        )
    ]
    is_suspect = quality[rows] == Quality.suspect
    before = np.flatnonzero(assessments.confirms[rows]) - 1
    while len(before := before[(before >= 0) & is_suspect[before]]):
        before = before[readings.unit[rows[before]] == readings.unit[rows[before + 1]]]
        quality[rows[before]], is_suspect[before] = Quality.good, False
        before -= 1
