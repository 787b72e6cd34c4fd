"""Fit a model to labelled cases."""

import numpy as np

from models.cases import Cases
from models.features import FEATURE_SETS, has_gases
from models.fitness import LeaveOutError
from models.model import Model
from models.optimisers import OPTIMISERS
from models.pnn import Pnn
from models.prototypes import blend


def fit(
    cases: Cases, *, feature_set: str | None = None, optimiser: str = "igwo", seed: int = 0
) -> Model:
    feature_set = feature_set or ("gas-ratios" if has_gases(cases.samples) else "log-ratios")
    cases = cases.learnable().one_per_group()
    classes = cases.classes
    features = FEATURE_SETS[feature_set].compute(cases.samples).astype(np.float64)
    labels = cases.label_indices(classes)
    usual = 1.5 * features.std(axis=0) + 1e-3
    error = LeaveOutError(features, labels, cases.groups)
    reach = np.full(len(usual), 0.5)
    search = OPTIMISERS[optimiser](lambda x: error(usual * np.exp(x)), -reach, reach, seed=seed)
    sigma = usual * np.exp(search.best)
    patterns, votes = blend(features, labels, len(classes), sigma)
    return Model(feature_set, classes, Pnn(patterns.round(3), votes, sigma.round(4)))
