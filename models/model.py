"""A trained model: what it says about gases, and how it is stored."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from models.errors import DgawatchError
from models.features import FEATURE_SETS, Samples, has_gases
from models.gases import C2H2, FAULT_GASES, FAULTS, NO_FAULT
from models.pnn import Pnn

MODEL_FORMAT = 1
SHIPPED_MODEL = Path(__file__).with_name("default_model.json")


class Diagnosis(NamedTuple):
    fault: NDArray[np.int8]
    """Index into the model's classes. `NO_FAULT` if a gas is missing or there is no gas at all."""
    probabilities: NDArray[np.float32]
    plausible: NDArray[np.bool_]
    unfamiliar: NDArray[np.bool_]


@dataclass(frozen=True)
class Model:
    feature_set: str
    classes: tuple[str, ...]
    network: Pnn
    version: int = 1

    def smoothing_factors(self) -> dict[str, float]:
        names = FEATURE_SETS[self.feature_set].names
        return dict(zip(names, self.network.sigma.tolist(), strict=True))

    def diagnose(self, samples: Samples) -> Diagnosis:
        samples = samples[:, : len(FAULT_GASES)]
        known = samples.sum(axis=1) > 0
        features = FEATURE_SETS[self.feature_set].compute(np.where(known[:, None], samples, 1))
        probabilities, distance = self.network.respond(features)
        if self.classes == FAULTS and has_gases(samples):
            probabilities[samples[:, C2H2] < 0.5, 1:3] = 0
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        fault = np.where(known, probabilities.argmax(axis=1), NO_FAULT).astype(np.int8)
        probabilities[~known] = np.nan
        return Diagnosis(
            fault, probabilities.astype(np.float32), probabilities > 0.15, known & (distance > 4)
        )


def encode_model(model: Model) -> bytes:
    return msgspec.json.encode(
        {
            "format": MODEL_FORMAT,
            "version": model.version,
            "feature_set": model.feature_set,
            "classes": model.classes,
            "smoothing_factors": model.smoothing_factors(),
            "patterns": model.network.patterns.tolist(),
            "votes": model.network.votes.tolist(),
        }
    )


def decode_model(text: bytes | str) -> Model:
    stored = msgspec.json.decode(text)
    if stored["format"] != MODEL_FORMAT:
        raise DgawatchError("This model is from a newer dgawatch. Upgrade.")
    sigma = [stored["smoothing_factors"][n] for n in FEATURE_SETS[stored["feature_set"]].names]
    network = Pnn(np.array(stored["patterns"]), np.array(stored["votes"]), np.array(sigma))
    return Model(stored["feature_set"], tuple(stored["classes"]), network, stored["version"])


@cache
def default_model() -> Model:
    return decode_model(SHIPPED_MODEL.read_bytes())
