"""The messages on each topic. Users keep them, so a changed layout needs a new format number."""

import hashlib
from datetime import datetime
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta

from models.channels import MAX_PPM
from models.gases import FAULTS, GASES, JUDGED_GASES, RATIOS
from models.readings import Readings, Source
from models.verdicts import AlertKind, AlertState

LIVE = "live"
MAX_MESSAGE_BYTES = 512 * 1024
MAX_REMARK_LENGTH = 2000
UNDECODABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
"""What decoding a message can raise."""

Ppm = Annotated[float, Meta(ge=0, le=MAX_PPM)] | None
UnitKey = tuple[str, str]
"""Namespace and transformer."""


class Reading(msgspec.Struct, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """One reading or operator event. A message holds one, or an array of them, as JSON."""

    transformer: str
    time: Annotated[datetime, Meta(tz=True)]
    h2: Ppm = None
    ch4: Ppm = None
    c2h6: Ppm = None
    c2h4: Ppm = None
    c2h2: Ppm = None
    co: Ppm = None
    co2: Ppm = None
    o2: Ppm = None
    n2: Ppm = None
    source: Literal["monitor", "lab", "close", "acknowledge", "degassing", "calibration"] = (
        "monitor"
    )
    namespace: str = LIVE
    backfill: bool = False
    """Part of a unit's past: its alerts page only if they still stand when the past ends."""
    remark: str = ""
    """Who recorded an operator event, and why."""


def as_messages(readings: Readings, namespace: str, backfill: bool = False) -> list[Reading]:
    names = np.array(readings.transformers, dtype=object)[readings.unit].tolist()
    # Text encodes to the same JSON as a datetime, and is much quicker to make.
    unit: Literal["us", "s"] = "us" if (readings.time_us % 1_000_000).any() else "s"
    times = np.datetime_as_string(readings.time_us.astype("M8[us]"), unit, "UTC").tolist()
    gases = np.where(np.isnan(readings.gases), None, readings.gases).T.tolist()  # type: ignore[call-overload]
    sources = np.array([source.name for source in Source], dtype=object)[readings.source].tolist()
    rows = len(readings)
    messages = list(
        map(Reading, names, times, *gases, sources, [namespace] * rows, [backfill] * rows)
    )
    for row, remark in readings.remarks.items():
        messages[row].remark = remark
    return messages


ASSESSMENT_DTYPE = np.dtype(
    [
        ("unit", "<i4"),
        ("time_us", "<i8"),
        ("gases", "<f8", len(GASES)),
        ("ratios", "<f4", len(RATIOS)),
        ("weekly_rates", "<f4", len(JUDGED_GASES)),
        ("probabilities", "<f4", len(FAULTS)),
        ("source", "u1"),
        ("status", "u1"),
        ("quality", "u1"),
        ("fault", "i1"),
    ]
)


class AssessmentMessage(msgspec.Struct, kw_only=True):
    """Many assessed readings, as MessagePack. `rows` holds records of `ASSESSMENT_DTYPE`."""

    format: Literal[1] = 1
    model_version: int
    units: list[UnitKey]
    rows: bytes
    remarks: dict[int, str]


class AlertMessage(msgspec.Struct, kw_only=True, frozen=True):
    """An alert raised, escalated or resolved, as JSON. It may be repeated with the same `id`."""

    format: Literal[1] = 1
    id: str
    namespace: str
    transformer: str
    time: datetime
    kind: AlertKind
    state: AlertState
    status: str
    fault: str | None
    reasons: list[str]
    pages: bool
    """Whether to tell people. An alert held back in a backfill is sent again with this set."""
    episode: str = ""
    """The same on each notice of an alert, through worsening, restarts, re-judging and renames."""
    revision: int = 0
    """Counts the episode's notices from 1, and the highest is its latest. 0 before episodes."""
    since: datetime | None = None
    """The sample time at which the episode was raised."""
    ending: Literal["", "evidence", "closed", "withdrawn"] = ""
    """What resolved it: readings that show health, a person, or a change to history or settings."""
    by: str = ""
    reason: str = ""
    """Who closed it and why, or whose change withdrew it and what that was."""
    already_told: bool = False
    """It stands but is no news, so it does not page: it has a new name, say, or is milder."""

    def __post_init__(self) -> None:
        if not self.episode:
            msgspec.structs.force_setattr(self, "episode", self.id)


class RejectMessage(msgspec.Struct, kw_only=True, frozen=True):
    """What could not be accepted and why, as JSON, with the payload in Base64."""

    format: Literal[1] = 1
    id: str
    received: datetime
    reason: str
    payload: bytes


def stable_id(*parts: object) -> str:
    """Return an id that is the same however often these parts are processed."""
    return hashlib.blake2b(msgspec.json.encode(parts), digest_size=16).hexdigest()
