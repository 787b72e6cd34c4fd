"""What three classical methods say together, as variants of the cases for the network to learn.

Labelled cases are few and their sources disagree, so a network learns each source's quirks. The
zones have no quirks, and they reach mixtures that no case has. They cost nothing in prediction.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import softmax

from models.classical.pentagons import PENTAGON_1_ZONES, pentagon_points, pentagon_zones
from models.classical.ratio_methods import dl_t_722
from models.classical.triangles import triangle_1
from models.gases import FAULTS, three_ratios
from models.learning.features import FLOORS_PPM, Samples
from models.learning.physics import possible_faults
from models.learning.pnn import Array

ZONES = (*FAULTS, "DT", "S")
MEASUREMENT_ERROR, MEASUREMENTS = 0.1, 48
"""A case counts towards each zone that it falls in when measured again so often, so badly."""
WEIGHT_PENALTY = 0.7
WRONG_LABEL_CHANCE = 0.02
VARIANT_SPREAD = 0.6
"""How far each gas of a variant strays from its case, as a natural logarithm."""
FADED_VARIANTS, FADES_UNDER = 0.25, 0.1
"""So many variants lose every gas under this share of their largest, as a young fault's added gas
does while it is too little to detect."""


@dataclass(frozen=True)
class Committee:
    """A softmax regression of the fault on the zones of triangle 1, pentagon 1 and DL/T 722."""

    weights: Array

    def probabilities(self, gases_ppm: Samples) -> Array:
        chances = softmax(_zones(gases_ppm) @ self.weights, axis=1) * possible_faults(gases_ppm)
        return chances / chances.sum(axis=1, keepdims=True)


def blurred_zones(gases_ppm: Samples, rng: np.random.Generator) -> Array:
    """Return how often each row falls in each method's each zone, given measurement error."""
    errors = rng.normal(0, MEASUREMENT_ERROR, (MEASUREMENTS // 2, gases_ppm.shape[1]))
    zones = _zones(np.concatenate([gases_ppm * np.exp(error) for error in (*errors, *-errors)]))
    return zones.reshape(MEASUREMENTS, len(gases_ppm), -1).mean(axis=0)


def fit_committee(zones: Array, right: NDArray[np.bool_], weights: Array) -> Committee:
    """Learn what each zone is worth. `right` marks the one or two faults that each label allows."""

    def loss_and_gradient(flat: Array) -> tuple[float, Array]:
        chances = softmax(zones @ flat.reshape(-1, len(FAULTS)), axis=1)
        hit = (chances * right).sum(axis=1)
        pulls = chances * (hit[:, None] - right) * (weights / (hit + WRONG_LABEL_CHANCE))[:, None]
        loss = WEIGHT_PENALTY * flat @ flat - weights @ np.log(hit + WRONG_LABEL_CHANCE)
        return loss, (zones.T @ pulls).ravel() + 2 * WEIGHT_PENALTY * flat

    start = np.zeros(zones.shape[1] * len(FAULTS))
    found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 60})
    return Committee(found.x.reshape(-1, len(FAULTS)))


def variants(gases_ppm: Samples, rng: np.random.Generator) -> Samples:
    """Return an invented sample in the neighbourhood of each row."""
    varied = gases_ppm * rng.lognormal(0, VARIANT_SPREAD, gases_ppm.shape)
    faint = varied < FADES_UNDER * varied.max(axis=1, keepdims=True)
    return np.where(faint & (rng.random((len(varied), 1)) < FADED_VARIANTS), 0, varied)


def _zones(gases_ppm: Samples) -> Array:
    floored = gases_ppm + FLOORS_PPM / 10  # So that every method has an answer.
    answers = (
        triangle_1(floored),
        pentagon_zones(pentagon_points(floored), PENTAGON_1_ZONES),
        dl_t_722(three_ratios(floored, np.full(len(FLOORS_PPM), 0.01))),
    )
    constant = np.full(len(floored), 3.0)  # Large, so that the penalty spares each fault's bias.
    return np.column_stack([*(said == zone for said in answers for zone in ZONES), constant])
