"""Put the engine's verdicts into messages."""

import numpy as np

from models.gases import three_ratios
from models.readings import to_datetime
from models.verdicts import Alert, Assessments
from stream.kafka.decoding import Batch
from stream.messages import ASSESSMENT_DTYPE, LIVE, AlertMessage, AssessmentMessage, stable_id


def assessment_message(
    batch: Batch, assessments: Assessments, model_version: int
) -> AssessmentMessage:
    readings = batch.readings
    rows = np.empty(len(readings), ASSESSMENT_DTYPE)
    for name in ("unit", "time_us", "gases", "source"):
        rows[name] = getattr(readings, name)
    for name in ("weekly_rates", "probabilities", "status", "quality", "fault"):
        rows[name] = getattr(assessments, name)
    rows["ratios"] = three_ratios(readings.gases)
    return AssessmentMessage(
        model_version=model_version,
        units=batch.units,
        rows=rows.tobytes(),
        remarks=readings.remarks,
    )


def alert_message(batch: Batch, alert: Alert) -> AlertMessage:
    cause = batch.messages[alert.row]
    return AlertMessage(
        id=stable_id(cause.namespace, cause.transformer, cause.source, alert.time_us, alert.kind),
        namespace=cause.namespace,
        transformer=cause.transformer,
        time=to_datetime(alert.time_us),
        kind=alert.kind,
        state=alert.state,
        status=alert.status.name,
        fault=alert.fault,
        reasons=list(alert.reasons),
        pages=cause.namespace == LIVE and not cause.backfill,
        ending="" if alert.state == "firing" else "evidence",
    )
