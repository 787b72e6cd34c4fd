"""Put the engine's verdicts into messages."""

from collections.abc import Sequence

import msgspec
import numpy as np

from models.gases import three_ratios
from models.readings import Readings, to_datetime
from models.verdicts import Alert, Assessments
from stream.messages import ASSESSMENT_DTYPE, LIVE, AlertMessage, AssessmentMessage, UnitKey

ASSESSED = (
    "weekly_rates",
    "probabilities",
    "status",
    "quality",
    "fault",
    "ieee_status",
    "confirms",
)


def assessment_message(
    units: list[UnitKey],
    readings: Readings,
    assessments: Assessments,
    model_version: int,
    load_ids: Sequence[int] | int = 0,
    revised: bool = False,
) -> bytes:
    rows = np.empty(len(readings), ASSESSMENT_DTYPE)
    for name in ("unit", "time_us", "gases", "source"):
        rows[name] = getattr(readings, name)
    for name in ASSESSED:
        rows[name] = getattr(assessments, name)
    rows["ratios"], rows["load_id"] = three_ratios(readings.gases), load_ids
    rows["oil"] = np.nan if readings.oil is None else readings.oil
    message = AssessmentMessage(
        model_version=model_version,
        units=units,
        rows=rows.tobytes(),
        remarks=readings.remarks,
        kinds=dict(readings.kinds),
        revised=revised,
    )
    return msgspec.msgpack.encode(message)


def draft(key: UnitKey, alert: Alert, backfill: bool = False, remark: str = "") -> AlertMessage:
    """Return a notice that has yet to get its ids from `tell`. A close's remark is "WHO: WHY"."""
    by, _, reason = remark.partition(": ") if ": " in remark else ("", "", remark)
    return AlertMessage(
        id="",
        namespace=key[0],
        transformer=key[1],
        time=to_datetime(alert.time_us),
        kind=alert.kind,
        state=alert.state,
        status=alert.status.name,
        fault=alert.fault,
        reasons=list(alert.reasons),
        pages=key[0] == LIVE and not backfill,
        since=to_datetime(alert.since_us),
        ending="" if alert.state == "firing" else "closed" if alert.closed else "evidence",
        by=by if alert.closed else "",
        reason=reason if alert.closed else "",
    )
