"""A trained model: what it says about gases, and its stored form, which is plain JSON."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from models.errors import DgawatchError
from models.gases import (
    C2H2,
    DETECTION_LIMITS_PPM,
    DISCHARGE_ACETYLENE_PPM,
    DISCHARGES,
    FAULT_GASES,
    FAULTS,
    NO_FAULT,
)
from models.learning.calibration import Calibration, Share
from models.learning.duval_prior import duval_vote
from models.learning.features import FEATURE_SETS, Samples, has_gases
from models.learning.pnn import Array, Pnn

MODEL_FORMAT = 1
SHIPPED_MODEL = Path(__file__).with_name("default_model.json")

CLEAR_ACETYLENE_SHARE = 0.1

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
    """A network's answer, mixed with Duval's vote, then calibrated."""

    feature_set: str
    classes: tuple[str, ...]
    network: Pnn
    duval_weight: float = 0.0
    calibration: Calibration = field(default_factory=Calibration)
    references: References = ()
    """Labelled blends of the training samples, on which a retrained model is checked."""
    version: int = 1

    def smoothing_factors(self) -> dict[str, float]:
        names = FEATURE_SETS[self.feature_set].usual_sigma
        return dict(zip(names, self.network.sigma.tolist(), strict=True))

    def diagnose(self, samples: Samples) -> Diagnosis:
        """Name the likeliest fault of each row of gases in ppm (or of ratios), however low."""
        samples = np.maximum(samples[:, : len(FAULT_GASES)], 0.0)
        totals = samples.sum(axis=1)
        known = np.isfinite(totals) & (totals > 0)
        samples[~known] = 1
        scores, distances = self.scores(samples)
        chances = self.calibration.probabilities(scores, self.possible(samples)).astype(np.float32)
        chances[~known] = np.nan
        least = np.minimum(chances.max(axis=1, keepdims=True), self.calibration.plausible_from)
        return Diagnosis(
            fault=np.where(known, chances.argmax(axis=1), NO_FAULT).astype(np.int8),
            probabilities=chances,
            plausible=(chances >= least) & (chances > 0),
            unfamiliar=known & (distances > self.calibration.familiar_within),
        )

    def scores(self, samples: Samples) -> tuple[Array, Array]:
        """Return the uncalibrated class scores, and the distance in σ to the nearest prototype."""
        features = FEATURE_SETS[self.feature_set].compute(samples)
        scores, distances = self.network.respond(features)
        if self.duval_weight:
            scores = scores + self.duval_weight * (duval_vote(samples) - scores)
        return scores, distances

    def possible(self, samples: Samples) -> NDArray[np.bool_]:
        """Return which classes each row could have: there is no discharge without acetylene."""
        possible = np.ones((len(samples), len(self.classes)), dtype=bool)
        if self.classes == FAULTS:
            possible[:, DISCHARGES] = _has_acetylene(samples)[:, None]
        return possible


def _has_acetylene(samples: Samples) -> NDArray[np.bool_]:
    """A trace is within a monitor's error, so it counts only where little else has formed."""
    if not has_gases(samples):
        return samples[:, 0] > 0
    enough = CLEAR_ACETYLENE_SHARE * samples.sum(axis=1)
    return samples[:, C2H2] >= enough.clip(DETECTION_LIMITS_PPM[C2H2], DISCHARGE_ACETYLENE_PPM)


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
    )
    return msgspec.json.encode(stored).replace(b"],[", b"],\n[") + b"\n"


def decode_model(text: bytes | str, origin: str) -> Model:
    try:
        if (found := msgspec.json.decode(text, type=_Format).format) != MODEL_FORMAT:
            raise DgawatchError(f"{origin} has model format {found}. Upgrade dgawatch to read it.")
        stored = msgspec.json.decode(text, type=_Stored)
        names = FEATURE_SETS[stored.feature_set].usual_sigma
        sigma = np.array([stored.smoothing_factors[name] for name in names])
        widths = None if stored.widths is None else np.array(stored.widths)
        model = Model(
            stored.feature_set,
            stored.classes,
            Pnn(np.array(stored.patterns), np.array(stored.votes), sigma, widths),
            stored.duval_weight,
            stored.calibration,
            stored.references,
            stored.version,
        )
        with np.errstate(all="raise", under="ignore"):  # Fails if the parts do not fit together.
            model.diagnose(np.ones((1, len(FAULT_GASES))))
    except (ValueError, LookupError, FloatingPointError) as error:
        raise DgawatchError(
            f"{origin} is not a dgawatch model ({error}). `dgawatch train` writes one."
        ) from None
    return model


@cache
def default_model() -> Model:
    return decode_model(SHIPPED_MODEL.read_bytes(), str(SHIPPED_MODEL))
