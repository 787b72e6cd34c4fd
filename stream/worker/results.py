"""Put the engine's verdicts into messages."""

from collections.abc import Iterator
from itertools import chain, pairwise

import msgspec
import numpy as np
from numpy.typing import NDArray

from models.readings import Readings, to_datetime
from models.verdicts import Alert, Assessments
from stream.messages import ASSESSMENT_DTYPE, LIVE, AlertMessage, AssessmentMessage, UnitKey

MESSAGE_BYTES = 3_000_000
ASSESSED = (
    "weekly_rates",
    "probabilities",
    "status",
    "quality",
    "fault",
    "ieee_status",
    "confirms",
)


def assessment_messages(
    units: list[UnitKey],
    readings: Readings,
    assessments: Assessments,
    model_version: int,
    load_ids: NDArray[np.int32] | int = 0,
    revised: bool = False,
) -> Iterator[bytes]:
    """Yield messages that Kafka will take. It is quickest with each transformer's rows together."""
    load_ids = np.broadcast_to(load_ids, len(readings))
    longest_key = 2 * (4 * max(map(len, chain(*units)), default=0) + 4)  # In UTF-8.
    sizes = np.full(len(readings), ASSESSMENT_DTYPE.itemsize)
    sizes[np.diff(readings.unit, prepend=-1) != 0] += longest_key
    for row, remark in readings.remarks.items():
        sizes[row] += 4 * len(remark) + 100
    starts = np.flatnonzero(np.diff(sizes.cumsum() // MESSAGE_BYTES, prepend=-1)).tolist()
    for start, end in pairwise([*starts, len(readings)]):
        part, rows = slice(start, end), np.empty(end - start, ASSESSMENT_DTYPE)
        for name in ("time_us", "gases", "source"):
            rows[name] = getattr(readings, name)[part]
        for name in ASSESSED:
            rows[name] = getattr(assessments, name)[part]
        used, rows["unit"] = np.unique(readings.unit[part], return_inverse=True)
        rows["load_id"] = load_ids[part]
        rows["oil"] = np.nan if readings.oil is None else readings.oil[part]
        message = AssessmentMessage(
            model_version=model_version,
            units=[units[unit] for unit in used.tolist()],
            rows=rows.tobytes(),
            remarks={r - start: text for r, text in readings.remarks.items() if start <= r < end},
            kinds={r - start: kinds for r, kinds in readings.kinds.items() if start <= r < end},
            revised=revised,
        )
        yield msgspec.msgpack.encode(message)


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
