"""Judge a whole history quickly and in bounded memory."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from models.engine.judge import judge
from models.engine.state import GAS_COUNT, new_states
from models.gases import FAULTS
from models.learning.model import Model
from models.readings import Readings
from models.units import Fleet
from models.verdicts import Alert, Assessments

ROWS_PER_PIECE = 2**18


def judge_history(
    readings: Readings, model: Model, fleet: Fleet
) -> tuple[NDArray[np.void], Assessments, list[Alert]]:
    """Answer as `judge` would for new transformers, less each row's probabilities and rates."""
    count, states = len(readings), new_states(len(readings.transformers))
    kept = Assessments(
        status=np.empty(count, np.uint8),
        quality=np.empty(count, np.uint8),
        fault=np.empty(count, np.int8),
        probabilities=np.broadcast_to(np.float32(np.nan), (count, len(FAULTS))),
        weekly_rates=np.broadcast_to(np.float32(np.nan), (count, GAS_COUNT)),
    )
    alerts: list[Alert] = []
    for start in range(0, count, ROWS_PER_PIECE):
        # Transformer by transformer, so that each state stays in the processor's cache.
        unit = readings.unit[start : start + ROWS_PER_PIECE].astype(np.min_scalar_type(len(states)))
        rows = start + np.argsort(unit, kind="stable")
        _, piece, raised = judge(states, readings.take(rows), model, fleet)
        kept.status[rows], kept.quality[rows] = piece.status, piece.quality
        kept.fault[rows] = piece.fault
        alerts += (replace(alert, row=int(rows[alert.row])) for alert in raised)
    return states, kept, sorted(alerts, key=lambda alert: alert.row)
