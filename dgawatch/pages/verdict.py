"""What is said now about one transformer or one sample, and whose figures it rests on."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from models.gases import FAULTS, JUDGED_GASES, NO_FAULT
from models.readings import EPOCH
from models.standards.limits import gas_statuses, limits_for
from models.units import UnitSettings
from models.verdicts import Status

LABELS = {"monitor": "Monitor", "lab": "Laboratory", "sample": "Sample"}


@dataclass(frozen=True)
class Witness:
    """One source's last trusted value of each of `JUDGED_GASES`, each with its own time."""

    source: Literal["monitor", "lab", "sample"]
    """A `sample` is judged by itself, with no history."""
    gases: NDArray[np.float64]
    times: Sequence[datetime | None]
    settings: UnitSettings

    @property
    def label(self) -> str:
        return LABELS[self.source]

    @property
    def may_be_bare_date(self) -> bool:
        return self.source != "monitor"

    @property
    def newest(self) -> datetime | None:
        return max(filter(None, self.times), default=None)

    @property
    def levels(self) -> list[Status]:
        levels = gas_statuses(self.gases, self.settings)
        if self.source != "sample":
            # Where there is a history the alarm level is higher than a lone sample's.
            below = self.gases[: len(JUDGED_GASES)] < limits_for(self.settings).alarm
            levels[below & (levels == Status.alarm)] = Status.warning
        return list(map(Status, levels.tolist()))


@dataclass(frozen=True, kw_only=True)
class Verdict:
    name: str
    link: str
    """Where its own view is, or "" if it has none."""
    status: Status
    reasons: Sequence[str]
    """The weightiest first."""
    settings: UnitSettings
    witnesses: Sequence[Witness] = ()
    """The one whose readings give the rates is first."""
    fault: int = NO_FAULT
    probabilities: NDArray[np.floating] | None = None
    diagnosed: datetime | None = None
    since: datetime | None = None
    fault_sentence: str = ""
    advice: Sequence[str] = ()
    tags: Sequence[str] = ()
    """Short facts shown beside the name, such as its site."""
    ieee_status: int = 0
    """1 to 3, or 0 with no laboratory sample."""
    next_sample_due: datetime | None = None
    rates: NDArray[np.floating] | None = None
    days_to_limit: NDArray[np.floating] | None = None
    methods: dict[str, str | None] | None = None
    """Of a lone sample. Otherwise they are worked out for each witness."""

    @property
    def fault_name(self) -> str | None:
        return None if self.fault == NO_FAULT else FAULTS[self.fault]

    @property
    def has_probabilities(self) -> bool:
        """A Duval triangle names the fault where the model does not apply, and gives none."""
        return self.probabilities is not None and bool(np.isfinite(self.probabilities).all())

    @property
    def details(self) -> list[str]:
        """The reasons that the lead lines have not given."""
        led = {*self.reasons[:1], self.fault_sentence, *self.advice}
        return [reason for reason in self.reasons if reason not in led]

    @property
    def worst_witness(self) -> Witness | None:
        """The one that is furthest past its limits or, between equals, the newer."""
        return max(
            self.witnesses,
            key=lambda one: (sorted(one.levels, reverse=True), one.newest or EPOCH),
            default=None,
        )
