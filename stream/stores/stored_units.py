"""A transformer's record in Redis: a few notes of the worker's, then its compressed state."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
from cramjam import lz4
from numpy.typing import NDArray

from models.engine.state import NEVER_US, STATE_DTYPE, new_states
from stream.messages import UnitKey

NO_SLOT = -1
_NOTES = np.dtype(
    [
        ("advanced_at", "<f8"),
        ("settings", "<u8"),
        ("rows", "<i8"),
        ("set_aside_us", "<i8"),
        ("slot", "<i4"),
        ("holds_alerts", "?"),
        ("in_backfill", "?"),
    ]
)
_NOTE_NAMES, _NOTE_BYTES = _NOTES.names or (), _NOTES.itemsize
# NumPy copies a structure field by field, which is slow, and an opaque one at once.
_OPAQUE_STATE = np.dtype(f"V{STATE_DTYPE.itemsize}")
_NEW_RECORD = np.array([(0, 0, 0, NEVER_US, NO_SLOT, 0, 0)], _NOTES).tobytes() + bytes(
    lz4.compress_block(new_states(1).tobytes())
)


@dataclass(frozen=True, slots=True)
class StoredUnits:
    """Each array has a row for each of `keys`."""

    keys: list[UnitKey]
    states: NDArray[np.void]
    advanced_at: NDArray[np.float64]
    """The wall time when the state last took a new reading from its `watched_source`."""
    settings: NDArray[np.uint64]
    """A digest of the settings under which its history was judged."""
    rows: NDArray[np.int64]
    """About how long its history is."""
    set_aside_us: NDArray[np.int64]
    """The time of its newest reading that was corrected or retracted."""
    slot: NDArray[np.int32]
    """Its place among its partition's summaries, or `NO_SLOT` if it has never been saved."""
    holds_alerts: NDArray[np.bool_]
    """Whether any of its alerts is `held`."""
    in_backfill: NDArray[np.bool_]

    @classmethod
    def from_records(cls, keys: list[UnitKey], values: Sequence[bytes | None]) -> Self:
        """None stands for a transformer that has never reported."""
        records = [value or _NEW_RECORD for value in values]
        states = np.empty(len(records), STATE_DTYPE)
        for record, state in zip(records, _each_state(states), strict=True):
            lz4.decompress_block_into(record[_NOTE_BYTES:], state)
        notes = notes_of(records)
        return cls(keys, states, *(notes[name].copy() for name in _NOTE_NAMES))

    def to_records(self) -> list[bytes]:
        notes = np.empty(len(self.keys), _NOTES)
        for name in _NOTE_NAMES:
            notes[name] = getattr(self, name)
        # Compressed, a state costs Redis a third of the memory and time.
        states = map(lz4.compress_block, _each_state(self.states))
        return list(map(b"".join, zip(notes.view(f"V{_NOTE_BYTES}").tolist(), states, strict=True)))

    def take(self, kept: NDArray[np.bool_]) -> Self:
        states = self.states.view(_OPAQUE_STATE)[kept].view(STATE_DTYPE)
        notes = (getattr(self, name)[kept] for name in _NOTE_NAMES)
        return type(self)(list(compress(self.keys, kept)), states, *notes)


def notes_of(records: Sequence[bytes]) -> NDArray[np.void]:
    """Return the notes alone, which is much quicker."""
    return np.frombuffer(b"".join([record[:_NOTE_BYTES] for record in records]), _NOTES)


def _each_state(states: NDArray[np.void]) -> NDArray[np.uint8]:
    return states.view(np.uint8).reshape(len(states), STATE_DTYPE.itemsize)
