"""One transformer's past, as its chart, its timeline and its table of readings take it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from models.readings import Source
from models.verdicts import Quality


@dataclass(frozen=True)
class History:
    """Readings and operator events, oldest first."""

    time_us: NDArray[np.int64]
    gases: NDArray[np.float64]
    source: NDArray[np.uint8]
    status: NDArray[np.uint8]
    quality: NDArray[np.uint8]
    oil: NDArray[np.float64] | None = None
    """A column for each of `OIL_CHANNELS`."""
    remarks: Mapping[int, str] = field(default_factory=dict)
    """Who recorded an operator event and why, by row."""
    knows_sources: bool = True
    """`diagnose` does not ask who measured a sample."""

    @cached_property
    def trusted(self) -> NDArray[np.bool_]:
        return (self.quality == Quality.good) | (self.quality == Quality.late)

    @cached_property
    def sampled(self) -> NDArray[np.bool_]:
        """A close carries levels too, which are no readings."""
        return self.source <= Source.lab

    @cached_property
    def lab_times_us(self) -> set[int]:
        return set(self.time_us[self.source == Source.lab].tolist())
