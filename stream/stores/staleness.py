"""The notes that Redis keeps on a transformer whose state no longer follows from its history."""

import time
from enum import IntEnum

import msgspec

from stream.messages import AlertMessage


class Need(IntEnum):
    """What is still to do, most urgent first."""

    judgement = 0
    """Its history has changed."""
    new_settings = 1
    revised_rows = 2
    """Its state is right again, but the assessments stored on its old rows may not be."""
    revised_rows_at_leisure = 3
    """The same after new settings or a rebuild, which touch too many for anyone to wait."""


class Handover(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a rename asks of one of its two names."""

    leaves: bool = False
    """Its alerts go on under the other name."""
    takes: list[AlertMessage] = []


class Stale(msgspec.Struct, frozen=True, omit_defaults=True):
    need: Need
    rows: int
    marked_ns: int = msgspec.field(default_factory=time.time_ns)
    """Tells this mark from a later one, which makes any judgement under way worthless."""
    changes: tuple[int, ...] = ()
    """The ids of the changes that led to it. Late readings have none."""
    backfill: bool = False
    """More of its past is on the way."""
    asked: bool = False
    """A command waits for it, which ends any backfill."""
    rebuilt: bool = False
    handover: Handover | None = None

    def after(self, earlier: Stale | None) -> Stale:
        """Return this mark, with whatever an earlier one has yet to get done."""
        if earlier is None or earlier.need >= Need.revised_rows:
            return self
        return msgspec.structs.replace(
            self,
            need=min(self.need, earlier.need),
            changes=tuple(sorted({*earlier.changes, *self.changes})),
            asked=self.asked or earlier.asked,
            rebuilt=self.rebuilt or earlier.rebuilt,
            handover=self.handover or earlier.handover,
        )


class Waiting(msgspec.Struct, frozen=True):
    """Alerts from readings that came out of order. They page only if history cannot decide soon."""

    since: float
    alerts: list[AlertMessage]
