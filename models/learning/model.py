"""A trained model: what it says about gases, and its stored form, which is plain JSON."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from models.errors import DgawatchError
from models.gases import FAULT_GASES, FAULTS, NO_FAULT
from models.learning.calibration import Calibration, Share
from models.learning.duval_prior import duval_vote, much_gas
from models.learning.features import FEATURE_SETS, Samples
from models.learning.physics import possible_faults
from models.learning.pnn import Array, Pnn

MODEL_FORMAT = 1
SHIPPED_MODEL = Path(__file__).with_name("default_model.json")

LEAST_PLAUSIBLE = 1e-30
"""Keeps a class with no chance out of the plausible set."""

Positive = Annotated[float, msgspec.Meta(ge=1e-6, le=1e6)]
References = tuple[tuple[str, tuple[float, ...]], ...]


class Diagnosis(NamedTuple):
    fault: NDArray[np.int8]
    """Index into the model's classes. `NO_FAULT` if a gas is missing or there is no gas at all."""
    probabilities: NDArray[np.float32]
    """Shape (rows, classes). NaN where no fault is named."""
    plausible: NDArray[np.bool_]
    """Shape (rows, classes): a set that holds the true class nine times in ten or more."""
    unfamiliar: NDArray[np.bool_]
    """Whether the row is far from everything that the model has learned."""


@dataclass(frozen=True, eq=False)
class Model:
    """A network's answer, mixed with Duval's vote, held to the physics, then calibrated."""

    feature_set: str
    classes: tuple[str, ...]
    network: Pnn
    duval_weight: float = 0.0
    calibration: Calibration = field(default_factory=Calibration)
    references: References = ()
    """Labelled blends of the training samples, on which a retrained model is checked."""
    version: int = 1
    duval_weight_in_much_gas: float = 0.0
    """The further share of the vote that the triangle takes as `much_gas` nears 1."""

    def smoothing_factors(self) -> dict[str, float]:
        names = FEATURE_SETS[self.feature_set].usual_sigma
        return dict(zip(names, self.network.sigma.tolist(), strict=True))

    def diagnose(self, samples: Samples) -> Diagnosis:
        """Name the likeliest fault of each row of gases in ppm (or of ratios), however low."""
        # With each gas's column in one piece, sums over the gases are several times as fast.
        samples = np.maximum(samples[:, : len(FAULT_GASES)], 0.0, order="F")
        totals = samples.sum(axis=1)
        known = np.isfinite(totals) & (totals > 0)
        unknown = np.flatnonzero(~known)
        samples[unknown] = 1
        scores, distances = self.scores(samples)
        chances = self.calibration.probabilities(scores, self.possible(samples))
        chances = chances.astype(np.float32, order="C", copy=False)
        fault = chances.argmax(axis=1).astype(np.int8)
        plausible = chances >= max(self.calibration.plausible_from, LEAST_PLAUSIBLE)
        plausible[np.arange(len(fault)), fault] = True
        fault[unknown], chances[unknown], plausible[unknown] = NO_FAULT, np.nan, False
        unfamiliar = known & (distances > self.calibration.familiar_within)
        return Diagnosis(fault, chances, plausible, unfamiliar)

    def scores(self, samples: Samples) -> tuple[Array, Array]:
        """Return the uncalibrated class scores, and the distance in σ to the nearest prototype."""
        features = FEATURE_SETS[self.feature_set].compute(samples)
        scores, distances = self.network.respond(features)
        return self.with_duval_vote(scores, samples), distances

    def with_duval_vote(self, scores: Array, samples: Samples) -> Array:
        if not (self.duval_weight or self.duval_weight_in_much_gas):
            return scores
        weights = self.duval_weight + self.duval_weight_in_much_gas * much_gas(samples)
        if not weights.any():
            return scores
        return scores + weights.astype(np.float32)[:, None] * (duval_vote(samples) - scores)

    def possible(self, samples: Samples) -> NDArray[np.bool_]:
        """Return which classes each row could have. The physics knows only dgawatch's own."""
        if self.classes == FAULTS:
            return possible_faults(samples)
        return np.ones((len(samples), len(self.classes)), dtype=bool)


class _Format(msgspec.Struct):
    format: int


class _Stored(_Format):
    version: int
    feature_set: str
    classes: tuple[str, ...]
    smoothing_factors: dict[str, Positive]
    duval_weight: Share
    calibration: Calibration
    patterns: Annotated[list[list[float]], msgspec.Meta(min_length=1)]
    votes: list[list[Annotated[float, msgspec.Meta(ge=0)]]]
    widths: list[Positive] | None
    references: References
    duval_weight_in_much_gas: Share = 0.0


def encode_model(model: Model) -> bytes:
    stored = _Stored(
        MODEL_FORMAT,
        model.version,
        model.feature_set,
        model.classes,
        model.smoothing_factors(),
        model.duval_weight,
        model.calibration,
        model.network.patterns.tolist(),
        model.network.votes.tolist(),
        None if model.network.widths is None else model.network.widths.tolist(),
        model.references,
        model.duval_weight_in_much_gas,
    )
    return msgspec.json.encode(stored).replace(b"],[", b"],\n[") + b"\n"


def decode_model(text: bytes | str, origin: str) -> Model:
    try:
        if (found := msgspec.json.decode(text, type=_Format).format) != MODEL_FORMAT:
            raise DgawatchError(f"{origin} has model format {found}. Upgrade dgawatch to read it.")
        stored = msgspec.json.decode(text, type=_Stored)
        names = FEATURE_SETS[stored.feature_set].usual_sigma
        sigma = np.array([stored.smoothing_factors[name] for name in names])
        if stored.duval_weight + stored.duval_weight_in_much_gas > 1:
            raise ValueError("the triangle has more than the whole vote")
        widths = None if stored.widths is None else np.array(stored.widths)
        model = Model(
            stored.feature_set,
            stored.classes,
            Pnn(np.array(stored.patterns), np.array(stored.votes), sigma, widths),
            stored.duval_weight,
            stored.calibration,
            stored.references,
            stored.version,
            stored.duval_weight_in_much_gas,
        )
        with np.errstate(all="raise", under="ignore"):  # Fails if the parts do not fit together.
            model.diagnose(np.outer([1, 1e4], [5, 4, 3, 2, 1]))
    except (ValueError, LookupError, FloatingPointError) as error:
        raise DgawatchError(
            f"{origin} is not a dgawatch model ({error}). `dgawatch train` writes one."
        ) from None
    return model


@cache
def default_model() -> Model:
    return decode_model(SHIPPED_MODEL.read_bytes(), str(SHIPPED_MODEL))
