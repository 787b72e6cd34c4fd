"""Turn the network's scores into honest probabilities, and say which classes stay plausible."""

from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from models.learning.pnn import Array

COVERAGE = 0.95
"""Aimed for on cases like the training ones, so that 90 % still holds on other sources."""
FAMILIAR_SHARE = 0.99

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Calibration(msgspec.Struct, frozen=True):
    floor: Share = 0.0
    power: Annotated[float, msgspec.Meta(gt=0, le=10)] = 1.0
    plausible_from: Share = 0.0
    """The least probability of a plausible class."""
    familiar_within: float = 0.0
    """The furthest, in σ, that a familiar sample lies from every prototype."""

    def probabilities(self, scores: Array, possible: NDArray[np.bool_]) -> Array:
        raised = (scores + self.floor) ** self.power * possible
        return raised / raised.sum(axis=1, keepdims=True)


def calibrate(
    scores: Array, possible: NDArray[np.bool_], distances: Array, right: NDArray[np.bool_]
) -> Calibration:
    """Fit to the network's answers on cases that it was not built from.

    `right` marks the classes that each case's label allows.
    """

    def chance_of_truth(calibration: Calibration) -> Array:
        return (calibration.probabilities(scores, possible) * right).sum(axis=1)

    options = [
        Calibration(floor, power / 10)
        for floor in (0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
        for power in range(3, 31)
    ]
    best = max(options, key=lambda option: np.log(chance_of_truth(option) + 1e-6).sum())
    return msgspec.structs.replace(
        best,
        plausible_from=round(float(np.quantile(chance_of_truth(best), 1 - COVERAGE)), 3),
        familiar_within=round(float(np.quantile(distances, FAMILIAR_SHARE)), 2),
    )
