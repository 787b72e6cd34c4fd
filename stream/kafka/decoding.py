"""Turn messages from the readings topic into columns, setting aside what cannot be accepted."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import filterfalse
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np

from models.channels import MAX_PPM
from models.gases import GASES
from models.names import bare_name, clean_name
from models.readings import (
    EARLIEST_US,
    NAME_RULE,
    SECOND_US,
    VALID_NAME,
    Source,
    to_datetime,
    to_time_us,
)
from stream.kafka.batch import SOURCE_CODES, Batch, Batcher
from stream.kafka.mistaken_fields import is_mistaken
from stream.kafka.quick_decoder import QuickDecoder
from stream.messages import (
    LIVE,
    LOAD_FIELD,
    MAX_MESSAGE_BYTES,
    MAX_REMARK_LENGTH,
    OIL,
    UNDECODABLE,
    Reading,
    RejectMessage,
    UnitKey,
    stable_id,
)

CLOCK_TOLERANCE_US = 600 * SECOND_US
MAX_KEPT_BYTES = 2**20
SHORTEST_READING_BYTES = len('{"transformer":"a","time":"2026-03-01T08:00:00Z"}')
LOT_BYTES = 300_000
STEP_ROWS, STEP_UNITS = 120_000, 13_000
NOT_A_READING = (
    "Not a valid reading: {}. Send JSON with lower-case names, a time with a zone, and gases "
    f"from 0 to {MAX_PPM:.0f} ppm, or null for a gas that was not measured."
)
GAS_WORDS = "hydrogen|methane|ethane|ethylene|acetylene|carbon(mon|di)oxide|oxygen|nitrogen"
LIKE_A_GAS = re.compile(rf"(ppm)?({'|'.join(GASES)}|{GAS_WORDS})(ppmv?)?")

_quick = QuickDecoder()
_as_json = json.JSONEncoder(separators=(",", ":")).encode


class Record(Protocol):
    """A Kafka record. Its timestamp is the broker's, in milliseconds."""

    offset: int
    timestamp: int
    value: bytes | None


type Fetch = Mapping[int, Sequence[Record]]
"""By partition."""


class Step(NamedTuple):
    records: Sequence[Record]
    batch: Batch
    """With each transformer's rows together, in their order."""
    rejects: list[RejectMessage]
    is_full: bool
    """If not, it is its partition's last."""


class _Lot(NamedTuple):
    records: Sequence[Record]
    values: list[bytes]


class Refusal(NamedTuple):
    cause: str
    reason: str
    payload: bytes = b""
    unit: UnitKey | tuple[None, None] = (None, None)


def decode_in_steps(records: Sequence[Record], partition: int) -> Iterator[Step]:
    """Yield the acceptable readings, and a reject for everything else.

    Steps are as large as memory allows, since a step loads and saves each state once.
    """
    batcher, rejects, start, end = Batcher(), [], 0, 0
    for lot in _lots(records):
        rejects += _decode_lot(lot, partition, batcher)
        end += len(lot.records)
        is_full = batcher.rows + len(rejects) >= STEP_ROWS or len(batcher.units) >= STEP_UNITS
        if is_full or end == len(records):
            step = Step(records[start:end], batcher.finish(by_unit=True), rejects, is_full)
            batcher, rejects, start = Batcher(), [], end
            yield step


def _lots(records: Sequence[Record]) -> Iterator[_Lot]:
    values = [record.value or b"" for record in records]
    sizes = np.r_[0, np.fromiter(map(len, values), np.int64, len(values)).cumsum()]
    start = 0
    while start < len(records):
        end = min(int(sizes.searchsorted(sizes[start] + LOT_BYTES)), len(records))
        yield _Lot(records[start:end], values[start:end])
        start = end


def _decode_lot(lot: _Lot, partition: int, batcher: Batcher) -> list[RejectMessage]:
    if _add_clean(lot, batcher):
        return []
    accepted, rejects = [], []
    for record in lot.records:
        for position, item in enumerate(_decode_carefully(record)):
            if isinstance(item, Refusal):
                origin = (partition, record.offset, record.timestamp, position)
                rejects.append(reject(stable_id(*origin), record.timestamp, item))
            else:
                accepted.append(item)
    batcher.add(batcher.to_lot(accepted))
    return rejects


def reject(identity: str, received_ms: int, refusal: Refusal) -> RejectMessage:
    return RejectMessage(
        id=identity,
        received=to_datetime(received_ms * 1000),
        # It may quote the payload.
        reason=refusal.reason[:1000].replace("\0", "�").encode(errors="replace").decode(),
        payload=refusal.payload[:MAX_KEPT_BYTES],
        cause=refusal.cause,
        namespace=refusal.unit[0],
        transformer=refusal.unit[1],
    )


def reject_reading(reading: Reading, received_ms: int, cause: str, reason: str) -> RejectMessage:
    payload, unit = msgspec.json.encode(reading), (reading.namespace, reading.transformer)
    return reject(stable_id(payload), received_ms, Refusal(cause, reason, payload, unit))


def _add_clean(lot: _Lot, batcher: Batcher) -> bool:
    """Decode the usual lot, in which nothing is wrong, without looking at each reading."""
    if len(lot.values[-1]) > MAX_MESSAGE_BYTES:  # One so large always ends its lot.
        return False
    try:
        messages: list[Any] = list(map(_quick.decode, lot.values))
    except UNDECODABLE:
        return False
    if list in set(map(type, messages)):
        messages = [m for item in messages for m in (item if type(item) is list else (item,))]
    columns = batcher.to_lot(messages)
    times, received_ms = columns.readings.time_us, lot.records[0].timestamp
    is_clean = (
        not any(refusal(messages[row], received_ms) for row in columns.readings.remarks)
        and ((times >= EARLIEST_US) & (times <= received_ms * 1000 + CLOCK_TOLERANCE_US)).all()
        and batcher.has_good_names(columns)
    )
    if is_clean:
        batcher.add(columns)
    return bool(is_clean)


def _decode_carefully(record: Record) -> list[Reading | Refusal]:
    """Return each reading of one message, or what stands against it."""
    value = record.value or b""
    if len(value) > MAX_MESSAGE_BYTES:
        sizes = f"The message has {len(value)} bytes; the limit is {MAX_MESSAGE_BYTES}."
        return [Refusal("too large", f"{sizes} Split it.", value)]
    try:
        return _decode_items(_parse(value), value, record.timestamp)
    except (ValueError, RecursionError) as error:  # Any step may find the nesting too deep.
        return [Refusal("malformed", NOT_A_READING.format(error), value)]


def _decode_items(items: Any, value: bytes, received_ms: int) -> list[Reading | Refusal]:
    if not isinstance(items, list):
        return [_decode_one(items, value, received_ms)]
    results, scraps = [], []
    for item in items:
        if len(payload := _as_json(item).encode()) < SHORTEST_READING_BYTES:
            scraps.append((item, payload))
        else:
            results.append(_decode_one(item, payload, received_ms))
    if len(scraps) < 2:
        return results + [_decode_one(*scrap, received_ms) for scrap in scraps]
    # With a reject for each item, an array of bare numbers would grow 150-fold.
    reason = (
        f"{len(scraps)} items of an array are too short to be readings. Send objects that each "
        "have a transformer and a time."
    )
    return [*results, Refusal("malformed", reason, _as_json([s[0] for s in scraps]).encode())]


def decode_each(body: bytes, received_ms: int, most: int) -> list[Reading | Refusal]:
    """Return an outcome for each item, in order, or one refusal for the whole."""
    try:
        items = _parse(body)
        if len(items := items if isinstance(items, list) else [items]) > most:
            return [Refusal("too large", f"Send at most {most:,} readings at a time.", body)]
        return [_decode_one(item, _as_json(item).encode(), received_ms) for item in items]
    except (ValueError, RecursionError) as error:
        return [Refusal("malformed", NOT_A_READING.format(error), body)]


def _parse(value: bytes) -> Any:
    """Unlike msgspec, this gets past NaN and broken text, so a flaw costs only its own reading."""
    return json.loads(value.decode(errors="surrogateescape"), strict=False)


def _decode_one(item: Any, payload: bytes, received_ms: int) -> Reading | Refusal:
    if isinstance(item, dict):
        for name in filterfalse(_quick.knows, item):
            if not (_is_meant(name, 0) or is_mistaken(name, 0, {})):
                _quick.allow(name)
        item = {
            name: value
            for name, value in item.items()
            if _is_meant(name, value) or is_mistaken(name, value, item)
        }
    try:
        reading = msgspec.convert(item, Reading)
        msgspec.json.encode(reading)  # Refuses broken text.
    except ValueError as error:
        return Refusal("malformed", NOT_A_READING.format(error), payload, _sender(item))
    reading.transformer = clean_name(reading.transformer)
    refused = refusal(reading, received_ms)
    return refused._replace(payload=payload, unit=_sender(item)) if refused else reading


def _sender(item: Any) -> UnitKey | tuple[None, None]:
    key = (item.get("namespace", LIVE), item.get("transformer")) if type(item) is dict else (0, 0)
    if all(type(name) is str and VALID_NAME.fullmatch(name) for name in key):
        namespace, name = (str(name).encode(errors="replace").decode() for name in key)
        return namespace, clean_name(name)
    return None, None


def _is_meant(field: str, value: object) -> bool:
    if field.strip().lower() in OIL:  # Nothing in these may cost a reading its gases.
        return field in OIL and type(value) in (int, float) and abs(value) < MAX_PPM  # type: ignore[arg-type]
    if field == LOAD_FIELD:
        return type(value) is int and 0 <= value < 2**31
    return _is_like_ours(field[:40])


@lru_cache(maxsize=1024)
def _is_like_ours(field: str) -> bool:
    """Extra fields are ignored, but a misspelt gas must be refused, and not pass as unmeasured."""
    is_ours = field.strip().lower() in Reading.__struct_encode_fields__
    return is_ours or bool(LIKE_A_GAS.fullmatch(bare_name(field)))


def refusal(reading: Reading, received_ms: int) -> Refusal | None:
    """Return why a well-formed reading cannot be accepted, if it cannot."""
    for field in ("transformer", "namespace"):
        if not VALID_NAME.fullmatch(getattr(reading, field)):
            return Refusal("bad name", f"The {field} name {NAME_RULE}.")
    time_us, when = to_time_us(reading.time), f"The time {reading.time} is"
    if time_us > received_ms * 1000 + CLOCK_TOLERANCE_US:
        return Refusal("future time", f"{when} in the future. Check the monitor's clock and zone.")
    if time_us < EARLIEST_US:
        return Refusal("time before 1900", f"{when} before 1900. Check the monitor's clock.")
    if SOURCE_CODES[reading.source] >= Source.close and not (
        reading.remark.strip()
        and len(reading.remark) <= MAX_REMARK_LENGTH
        and "\0" not in reading.remark
    ):
        return Refusal(
            "no remark",
            f"An operator event needs a remark of 1 to {MAX_REMARK_LENGTH} characters that says "
            "who recorded it and why.",
        )
    return None
