"""The messages on each topic. Users keep them, so a changed layout needs a new format number."""

import hashlib
from datetime import datetime
from itertools import repeat
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from models.channels import CHANNELS, GAS_CHANNELS
from models.gases import FAULTS, GASES, JUDGED_GASES, RATIOS
from models.readings import Readings, Source
from models.verdicts import KINDS, AlertKind, AlertState

LIVE = "live"
LOAD_FIELD = "dgawatch_load"  # No sender's own field is named so.
MAX_MESSAGE_BYTES = 512 * 1024
MAX_REMARK_LENGTH = 2000
UNDECODABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
"""What decoding a message can raise."""

UnitKey = tuple[str, str]
"""Namespace and transformer."""
MEASURED = tuple(channel.name for channel in CHANNELS)
OIL = MEASURED[len(GASES) :]

_Gases: Any = msgspec.defstruct(
    "_Gases",
    [
        ("transformer", str),
        ("time", Annotated[datetime, Meta(tz=True)]),
        *(
            (c.name, Annotated[float, Meta(ge=c.lowest, le=c.highest)] | None, None)
            for c in GAS_CHANNELS
        ),
        ("source", Literal[*Source.__members__], Source.monitor.name),
        ("namespace", str, LIVE),
        *((name, float | None, None) for name in OIL),
    ],
    gc=False,
    omit_defaults=True,
    forbid_unknown_fields=True,
)


class Reading(_Gases):
    """One reading or operator event. A message holds one, or an array of them, as JSON."""

    backfill: bool = False
    """Part of a unit's past: its alerts page only if they still stand when the past ends."""
    load_id: Annotated[int, Meta(ge=0, lt=2**31)] = msgspec.field(default=0, name=LOAD_FIELD)
    """The change that is loading it from a file."""
    remark: str = ""
    """Who recorded an operator event, and why."""
    kinds: Annotated[tuple[AlertKind, ...], Meta(max_length=len(KINDS))] | None = None
    """What a close ends, if not every kind. Its gases are the levels that it accepts."""


def as_messages(
    readings: Readings, namespace: str, backfill: bool = False, load_id: int = 0
) -> list[Reading]:
    names = np.array(readings.transformers, dtype=object)[readings.unit].tolist()
    # Text encodes to the same JSON as a datetime, and is much quicker to make.
    unit: Literal["us", "s"] = "us" if (readings.time_us % 1_000_000).any() else "s"
    times = np.datetime_as_string(readings.time_us.astype("M8[us]"), unit, "UTC").tolist()
    sources = np.array([source.name for source in Source], dtype=object)[readings.source].tolist()
    gases = _columns(readings.gases)
    oil = [repeat(None)] * len(OIL) if readings.oil is None else _columns(readings.oil)
    rest = repeat(namespace), *oil, repeat(backfill), repeat(load_id)
    messages = list(map(Reading, names, times, *gases, sources, *rest, strict=False))
    for row, remark in readings.remarks.items():
        messages[row].remark = remark
    for row, kinds in readings.kinds.items():
        messages[row].kinds = kinds
    return messages


def _columns(values: NDArray[np.float64]) -> list[Any]:
    columns: list[Any] = []
    for column, is_missing in zip(values.T, np.isnan(values).T, strict=True):
        if is_missing.all():
            columns.append([None] * len(column))
            continue
        columns.append(column.tolist())
        for row in np.flatnonzero(is_missing).tolist():
            columns[-1][row] = None
    return columns


_FORMAT_1: list[Any] = [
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
ASSESSMENT_DTYPE = np.dtype(
    [
        *(field for field in _FORMAT_1 if field[0] != "ratios"),
        ("oil", "<f8", len(OIL)),
        ("load_id", "<i4"),
        ("ieee_status", "u1"),
        ("confirms", "?"),
    ]
)


class AssessmentMessage(msgspec.Struct, kw_only=True):
    """Many assessed readings, as MessagePack."""

    format: Literal[1, 2] = 2
    model_version: int
    units: list[UnitKey]
    rows: bytes
    remarks: dict[int, str]
    kinds: dict[int, tuple[str, ...]] = {}
    revised: bool = False
    """The rows are in history already, and these assessments replace theirs."""

    def records(self) -> NDArray[np.void]:
        """Return the rows as `ASSESSMENT_DTYPE`. In format 1, a `close` was an acknowledgement."""
        if self.format == 2:
            return np.frombuffer(self.rows, ASSESSMENT_DTYPE)
        old = np.frombuffer(self.rows, np.dtype(_FORMAT_1))
        rows = np.zeros(len(old), ASSESSMENT_DTYPE)
        kept = [field[0] for field in _FORMAT_1 if field[0] != "ratios"]
        rows[kept], rows["oil"] = old[kept], np.nan
        return rows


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
    cause: str = "other"
    """A few words that rejects of one kind share."""
    namespace: str | None = None
    transformer: str | None = None
    """Whose it is, where that could be read."""


def stable_id(*parts: object) -> str:
    """Return an id that is the same however often these parts are processed."""
    return hashlib.blake2b(msgspec.json.encode(parts), digest_size=16).hexdigest()
