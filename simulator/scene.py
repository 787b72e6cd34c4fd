"""The fleet under construction, and the record of what really happened in it."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from models.readings import DAY_US, YEAR_DAYS, Source

Onset = Literal["gradual", "sudden"]


@dataclass(frozen=True, slots=True)
class Episode:
    """Something that happened to one transformer, from its first reading to its last."""

    transformer: str
    kind: str
    """One of `FAULTS`, or an artefact such as "dropout"."""
    start_us: int
    end_us: int
    onset: Onset | None = None


@dataclass(frozen=True, slots=True)
class Finding:
    """What an inspection found, with a laboratory's sample of the five fault gases."""

    transformer: str
    time_us: int
    fault: str
    gases: tuple[float, ...]


@dataclass(slots=True)
class Scene:
    """A grid of transformers by reading steps, which each stage changes in place."""

    rng: np.random.Generator
    names: list[str]
    time_us: NDArray[np.int64]
    """Shape (units, steps)."""
    step_days: float
    gases: NDArray[np.float32]
    """Shape (units, steps, 7): first what is in the oil, later what the monitor says."""
    load: NDArray[np.float32]
    """Shape (units, steps): -1 in a light night to 1 at a weekday's peak."""
    sent: NDArray[np.bool_]
    """Shape (units, steps): false while the monitor is silent."""
    events: list[tuple[int, int, Source]] = field(default_factory=list)
    """Operator events, each just before the reading at (unit, step)."""
    truth: list[Episode] = field(default_factory=list)

    @property
    def units(self) -> int:
        return self.time_us.shape[0]

    @property
    def steps(self) -> int:
        return self.time_us.shape[1]

    def span(self, start: int, days: float) -> slice:
        """Return the steps that these days cover: at least one, and none past the end."""
        return slice(start, min(start + max(1, round(days / self.step_days)), self.steps))

    def days_since(self, start: int) -> NDArray[np.float32]:
        """Return a column of the days from this step to each one from it on."""
        return np.arange(self.steps - start, dtype=np.float32)[:, None] * self.step_days

    def between(self, low: float, high: float) -> float:
        """Draw evenly on a log scale, so that small sizes are as common as large ones."""
        return low * (high / low) ** self.rng.random()

    def occurrences(self, per_year: float) -> list[tuple[int, int]]:
        """Draw the unit and step of things that happen at random, so often per transformer."""
        count = self.rng.poisson(per_year * self.time_us.size * self.step_days / YEAR_DAYS)
        units = self.rng.integers(self.units, size=count)
        steps = self.rng.integers(self.steps, size=count)
        return list(zip(units.tolist(), steps.tolist(), strict=True))

    def wander(self, every_days: float, series: int) -> NDArray[np.float32]:
        """Return (units, steps, series) of lines joining standard normal points so far apart."""
        position = np.arange(self.steps) * min(self.step_days / every_days, 1.0)
        before = position.astype(np.intp)
        points = self.rng.standard_normal((self.units, before[-1] + 2, series), np.float32)
        lines = np.diff(points, axis=1).take(before, axis=1)
        lines *= (position - before).astype(np.float32)[:, None]
        lines += points.take(before, axis=1)
        return lines

    def cycle(self, period_days: float, peak_day: NDArray[np.float64]) -> NDArray[np.float32]:
        """Return (units, steps) of a cosine that peaks so many days into each period."""
        turns = (self.time_us / DAY_US - peak_day[:, None]) / period_days
        return np.cos((2 * np.pi * (turns - np.floor(turns))).astype(np.float32))

    def record(self, unit: int, kind: str, span: slice, onset: Onset | None = None) -> None:
        times = self.time_us[unit, span]
        self.truth.append(Episode(self.names[unit], kind, int(times[0]), int(times[-1]), onset))
