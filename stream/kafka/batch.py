"""Reading messages as columns."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from itertools import count, filterfalse, islice, repeat
from typing import Any

import numpy as np
from msgspec import msgpack
from msgspec.structs import astuple
from numpy.typing import NDArray

from models.channels import OIL_CHANNELS
from models.gases import GASES
from models.names import clean_name
from models.readings import SECOND_US, VALID_NAME, Readings, Source, to_datetime
from stream.messages import OIL, Reading, UnitKey, as_messages

SOURCE_CODES = {source.name: source.value for source in Source}
PACKED_SECONDS = np.dtype([("marker", ">u2"), ("value", ">u4")])
PACKED_FLOAT = np.dtype([("marker", "u1"), ("value", ">f8")])
MARKERS = {PACKED_SECONDS: 0xD6FF, PACKED_FLOAT: 0xCB}
OIL_RANGES = np.array([(channel.lowest, channel.highest) for channel in OIL_CHANNELS]).T


@dataclass(frozen=True, slots=True)
class Batch:
    """Accepted readings. `units[i]` is the key of `readings.transformers[i]`."""

    readings: Readings
    units: list[UnitKey]
    load_ids: NDArray[np.int32]
    backfill: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.readings)

    def take(self, rows: NDArray[np.intp]) -> Batch:
        """Return these rows, in this order, with only their own transformers."""
        readings = self.readings.take(rows)
        is_used = np.bincount(readings.unit, minlength=len(self.units)) > 0
        units = self.units
        if not is_used.all():
            units = [units[unit] for unit in np.flatnonzero(is_used).tolist()]
            unit = (is_used.cumsum(dtype=np.int32) - 1)[readings.unit]
            readings = replace(readings, transformers=[name for _, name in units], unit=unit)
        return Batch(readings, units, self.load_ids[rows], self.backfill[rows])

    def split(self, keys: Collection[UnitKey]) -> tuple[Batch, Batch]:
        """Return the rows of these transformers, and the others."""
        theirs = np.array([key in keys for key in self.units], bool)[self.readings.unit]
        return self.take(np.flatnonzero(theirs)), self.take(np.flatnonzero(~theirs))

    def messages(self) -> list[Reading]:
        messages, readings = as_messages(self.readings, ""), self.readings
        for row, message in enumerate(messages):
            message.namespace = self.units[readings.unit[row]][0]
            message.time = to_datetime(readings.time_us[row])
            message.backfill, message.load_id = bool(self.backfill[row]), int(self.load_ids[row])
        return messages


class Batcher:
    """Gathers lots of messages. In small lots, they stay in the processor's cache."""

    def __init__(self) -> None:
        self._index: dict[UnitKey, int] = defaultdict(count().__next__)
        self._by_name: dict[str, _Numbering] = {}
        self._lots: list[Batch] = []
        self._checked, self.rows = 0, 0
        self._badly_named: list[int] = []

    @property
    def units(self) -> Collection[UnitKey]:
        """Every transformer met so far, in order."""
        return self._index.keys()

    def to_lot(self, messages: Sequence[Reading]) -> Batch:
        """Return columns for `add`. Their `unit` counts in `units`, which they do not repeat."""
        # A message may have a sender's own fields after ours.
        columns = zip(*map(astuple, messages), strict=False) if messages else repeat(())
        fields: dict[str, Any] = dict(zip(Reading.__struct_fields__, columns, strict=False))
        sources = _column(fields["source"], np.uint8, SOURCE_CODES.__getitem__)
        events = np.flatnonzero(sources >= Source.close).tolist()
        gases, oil = (_numbers(fields, names) for names in (GASES, OIL))
        gases[sources > Source.close] = np.nan
        oil[(oil < OIL_RANGES[0]) | (oil > OIL_RANGES[1])] = np.nan
        readings = Readings(
            transformers=[],
            unit=self._number(fields["namespace"], fields["transformer"]),
            time_us=_times_us(fields["time"]),
            gases=gases,
            source=sources,
            remarks={row: messages[row].remark for row in events},
            oil=oil,
            kinds={row: kinds for row in events if (kinds := messages[row].kinds) is not None},
        )
        return Batch(
            readings, [], _column(fields["load_id"], np.int32), _column(fields["backfill"], bool)
        )

    def has_good_names(self, lot: Batch) -> bool:
        """Whether none of its transformers or namespaces needs cleaning or refusing."""
        unchecked = islice(reversed(self._index), len(self._index) - self._checked)
        self._badly_named += [self._index[key] for key in filterfalse(_is_good_key, unchecked)]
        self._checked = len(self._index)
        return not (self._badly_named and np.isin(lot.readings.unit, self._badly_named).any())

    def add(self, lot: Batch) -> None:
        self._lots.append(lot)
        self.rows += len(lot)

    def finish(self, by_unit: bool = False) -> Batch:
        """Return all that was added: in that order, or with each transformer's rows together."""
        lots = self._lots or [self.to_lot([])]
        parts, units = [lot.readings for lot in lots], list(self._index)
        starts = np.cumsum([0, *map(len, lots[:-1])]).tolist()

        def joined(parts: Sequence[object], name: str) -> Any:
            return np.concatenate([getattr(part, name) for part in parts])

        def by_row(name: str) -> dict[int, Any]:
            pairs = zip(starts, parts, strict=True)
            return {at + row: v for at, part in pairs for row, v in getattr(part, name).items()}

        oil = joined(parts, "oil")
        readings = Readings(
            transformers=[name for _, name in units],
            **{name: joined(parts, name) for name in ("unit", "time_us", "gases", "source")},
            remarks=by_row("remarks"),
            oil=None if np.isnan(oil).all() else oil,
            kinds=by_row("kinds"),
        )
        batch = Batch(readings, units, joined(lots, "load_ids"), joined(lots, "backfill"))
        unit = readings.unit.astype(np.min_scalar_type(len(units)))  # Small ones sort in one pass.
        return batch.take(np.argsort(unit, kind="stable") if by_unit else np.arange(len(unit)))

    def _number(self, namespaces: Sequence[str], names: Sequence[str]) -> NDArray[np.int32]:
        if _all_alike(namespaces):  # Saves making a key for every row.
            numbering = self._by_name.setdefault(
                namespaces[0], _Numbering(namespaces[0], self._index)
            )
            numbers = map(numbering.__getitem__, names)
        else:
            numbers = map(self._index.__getitem__, zip(namespaces, names, strict=True))
        return np.fromiter(numbers, np.int32, len(names))


class _Numbering(dict[str, int]):
    """One namespace's part of an index, by name."""

    def __init__(self, namespace: str, index: dict[UnitKey, int]) -> None:
        self._namespace, self._index = namespace, index

    def __missing__(self, name: str) -> int:
        number = self[name] = self._index[self._namespace, name]
        return number


def to_batch(messages: Sequence[Reading]) -> Batch:
    batcher = Batcher()
    batcher.add(batcher.to_lot(messages))
    return batcher.finish()


@lru_cache(maxsize=2**17)
def _is_good_key(key: UnitKey) -> bool:
    return all(VALID_NAME.fullmatch(name) and clean_name(name) == name for name in key)


def _all_alike(values: Sequence[Any]) -> bool:
    return bool(values) and values[0] == values[-1] and values.count(values[0]) == len(values)


def _column(values: Sequence[Any], dtype: Any, code: Any = None) -> NDArray[Any]:
    """Most fields are left out of most messages, and cost almost nothing then."""
    if _all_alike(values):
        return np.full(len(values), np.array(code(values[0]) if code else values[0], dtype))
    return np.fromiter(map(code, values) if code else values, dtype, len(values))


def _times_us(times: Sequence[datetime]) -> NDArray[np.int64]:
    with suppress(OverflowError):  # Near the year 1.
        if (seconds := _packed(times, PACKED_SECONDS)) is not None:
            return seconds * np.int64(SECOND_US)
    return np.rint(np.fromiter(map(datetime.timestamp, times), float) * SECOND_US).astype(np.int64)


def _numbers(fields: dict[str, Any], names: Sequence[str]) -> NDArray[np.float64]:
    return np.column_stack([_floats(fields[name]) for name in names])


def _floats(values: Sequence[float | None]) -> NDArray[np.float64]:
    if not values or values[0] is None or (packed := _packed(values, PACKED_FLOAT)) is None:
        return _column(values, np.float64)
    return packed.astype(np.float64)


def _packed(values: Sequence[Any], form: np.dtype[np.void]) -> NDArray[Any] | None:
    """MessagePack fills an array many times as quickly as NumPy, if every value takes one form."""
    packed = msgpack.encode(values)
    start = 1 if len(values) < 16 else 3 if len(values) < 2**16 else 5  # The array's own header.
    if len(packed) != start + len(values) * form.itemsize:
        return None
    items = np.frombuffer(packed, form, offset=start)
    return items["value"] if (items["marker"] == MARKERS[form]).all() else None
