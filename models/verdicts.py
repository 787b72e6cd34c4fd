"""What the engine says about readings: assessments and alerts."""

from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

AlertKind = Literal["level", "gassing", "acetylene", "monitor", "moisture"]
KINDS: tuple[AlertKind, ...] = get_args(AlertKind)
AlertState = Literal["firing", "resolved"]


class Status(IntEnum):
    """Ordered by how much attention a transformer needs."""

    normal = 0
    caution = 1
    unknown = 2
    warning = 3
    alarm = 4


class Quality(IntEnum):
    """Whether a reading could be trusted, and if not, why."""

    good = 0
    duplicate = 1
    late = 2
    missing = 3
    dropout = 4
    collapse = 5
    frozen = 6
    suspect = 7
    """A jump that the next readings have yet to confirm."""


@dataclass(frozen=True, slots=True)
class Assessments:
    """One row for each row of the readings."""

    status: NDArray[np.uint8]
    """The transformer's `Status` once this row is taken into account."""
    quality: NDArray[np.uint8]
    fault: NDArray[np.int8]
    """Index into `FAULTS`, or `NO_FAULT`."""
    probabilities: NDArray[np.float32]
    """Shape (rows, 6), in the order of `FAULTS`. NaN where no fault is named."""
    weekly_rates: NDArray[np.float32]
    """Shape (rows, 7): the 7-day rate of each of `JUDGED_GASES` in ppm/day. NaN if unknown."""
    ieee_status: NDArray[np.uint8]
    """The IEEE C57.104 status of the latest laboratory sample, 1 to 3, or 0 for none."""
    out_of_order: NDArray[np.bool_]
    """The row came after one that follows it in sample order: judge its transformer again."""
    confirms: NDArray[np.bool_]
    """The `suspect` readings that the monitor sent just before this row have proved true."""


@dataclass(frozen=True, slots=True)
class Alert:
    """An alert raised, worsened, eased or ended by one row. At most one of each kind."""

    row: int
    transformer: str
    time_us: int
    kind: AlertKind
    state: AlertState
    status: Status
    fault: str | None
    reasons: tuple[str, ...]
    """While it is firing, the figures come first and what to do comes last."""
    since_us: int = 0
    """When it was first raised."""
    closed: bool = False
    """A person ended it, not the evidence."""


def by_transformer(alerts: list[Alert]) -> defaultdict[str, list[Alert]]:
    grouped = defaultdict(list)
    for alert in alerts:
        grouped[alert.transformer].append(alert)
    return grouped
