"""Fit a model to labelled cases: tune σ, build the network, then calibrate it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from models.errors import DgawatchError
from models.gases import FAULTS
from models.learning.calibration import calibrate
from models.learning.cases import Cases, grouped_folds
from models.learning.features import FEATURE_SETS, has_gases
from models.learning.fitness import LeaveOutError
from models.learning.model import Model, References
from models.learning.optimisers import OPTIMISERS, Fitness, Vector
from models.learning.pnn import DECIMALS, Array, Pnn, class_votes
from models.learning.prototypes import MIN_BLEND, blend, clique_means, learn_prototypes

PAPER_FEATURE_SETS = ("raw-ratios", "codes")
PAPER_SIGMA_RANGE = (0.01, 3.0)
MIN_CASES, MAX_CASES, MAX_CLASSES = 10, 50_000, 50
MAX_TUNING_CASES = 2000
MAX_PROTOTYPES = 400
INNER_FOLDS = 5

# Chosen by cross-validation and by leaving out one source at a time: see docs/model-card.md.
BALANCE = 0.6
"""A case's vote is its class's size to this negative power: 0 sums kernels, 1 averages them."""
DUVAL_WEIGHT = 0.15
REACH = 0.4
"""How far each σ may move from where it starts, as a natural logarithm."""
PULL = 15.0
"""The cost of such a move, in squared error. It keeps few cases from being overfitted."""

Minimiser = Callable[[Fitness, Vector, Vector, Vector | None], Vector]


def fit(
    cases: Cases, *, feature_set: str | None = None, optimiser: str = "igwo", seed: int = 0
) -> Model:
    """Fit the default design or, on a paper's features, that paper's plain network."""
    feature_set = feature_set or ("gas-ratios" if has_gases(cases.samples) else "log-ratios")
    cases = cases.learnable().one_per_group()
    faults = len(set(cases.labels))
    if not (MIN_CASES <= len(cases) <= MAX_CASES and 2 <= faults <= MAX_CLASSES):
        raise DgawatchError(
            f"Found {len(cases):,} distinct cases of {faults:,} faults. Training needs "
            f"{MIN_CASES} to {MAX_CASES:,} cases and 2 to {MAX_CLASSES} faults."
        )
    design_type = _PaperDesign if feature_set in PAPER_FEATURE_SETS else _DefaultDesign
    design = design_type(cases, feature_set, seed)

    def minimise(fitness: Fitness, lower: Vector, upper: Vector, start: Vector | None) -> Vector:
        return OPTIMISERS[optimiser](fitness, lower, upper, seed=seed, start=start).best

    sigma = design.tune(minimise).round(DECIMALS)
    model = design.build(np.ones(len(cases), dtype=bool), sigma)
    scores, distances = np.empty((len(cases), len(cases.classes))), np.empty(len(cases))
    for held_out in design.folds:
        inner = design.build(~held_out, sigma)
        scores[held_out], distances[held_out] = inner.scores(cases.samples[held_out])
    calibration = calibrate(scores, model.possible(cases.samples), distances, design.labels)
    return replace(model, calibration=calibration, references=design.references(sigma))


class _Design:
    def __init__(self, cases: Cases, feature_set: str, seed: int) -> None:
        self.cases, self.feature_set, self.classes = cases, feature_set, cases.classes
        self.features = FEATURE_SETS[feature_set].compute(cases.samples)
        self.labels = cases.label_indices(self.classes)
        fold_of_row = grouped_folds(self.labels, cases.groups, INNER_FOLDS, seed)
        self.folds = [fold_of_row == fold for fold in range(INNER_FOLDS)]
        self.tuned_on = np.random.default_rng(seed).permutation(len(cases)) < MAX_TUNING_CASES

    def references(self, sigma: Array) -> References:
        return ()


class _PaperDesign(_Design):
    """Every case is a pattern. Paper A averages kernels, with a σ for each ratio; B sums them."""

    def tune(self, minimise: Minimiser) -> Array:
        rows, width = self.tuned_on, self.features.shape[1]
        error = LeaveOutError(
            self.features[rows], self.labels[rows], self.cases.groups[rows], mean=self.is_paper_a
        )
        lower, upper = np.outer(PAPER_SIGMA_RANGE, np.ones(width if self.is_paper_a else 1))
        return minimise(error, lower, upper, None) * np.ones(width)

    def build(self, rows: NDArray[np.bool_], sigma: Array) -> Model:
        votes = class_votes(self.labels[rows], len(self.classes), mean=self.is_paper_a)
        return Model(self.feature_set, self.classes, Pnn(self.features[rows], votes, sigma))

    @property
    def is_paper_a(self) -> bool:
        return self.feature_set == "raw-ratios"


class _DefaultDesign(_Design):
    """Patterns begin as blends of neighbouring cases, then learn their place, vote and width."""

    def __init__(self, cases: Cases, feature_set: str, seed: int) -> None:
        super().__init__(cases, feature_set, seed)
        self.targets = np.eye(len(self.classes))[self.labels]
        weights = np.bincount(self.labels)[self.labels] ** -BALANCE
        self.votes = self.targets * (weights / weights.mean())[:, None]
        self.blend_size = max(MIN_BLEND, len(cases) // MAX_PROTOTYPES)

    def tune(self, minimise: Minimiser) -> Array:
        """Score each fold's cases on prototypes made from the other folds."""
        spread = np.maximum(self.features.std(axis=0), 0.05)
        usual = spread * list(FEATURE_SETS[self.feature_set].usual_sigma.values())
        trials = [
            (self.build(~fold, usual).network, self.features[scored], self.targets[scored])
            for fold in self.folds
            for scored in [fold & self.tuned_on]
        ]

        def error(moves: Vector) -> float:
            sigma, total = usual * np.exp(moves), PULL * moves @ moves
            for network, features, targets in trials:
                outputs = replace(network, sigma=sigma).probabilities(features)
                total += np.square(outputs - targets).sum()
            return float(total)

        reach = np.full(len(usual), REACH)
        return usual * np.exp(minimise(error, -reach, reach, np.zeros(len(usual))))

    def build(self, rows: NDArray[np.bool_], sigma: Array) -> Model:
        features, votes = self.features[rows], self.votes[rows]
        blended, _ = blend(features, votes, sigma, self.blend_size)
        network = learn_prototypes(blended, features, votes).rounded()
        duval_applies = self.classes == FAULTS and self.feature_set == "gas-ratios"
        return Model(self.feature_set, self.classes, network, DUVAL_WEIGHT * duval_applies)

    def references(self, sigma: Array) -> References:
        """Return each prototype's label and the geometric mean of its samples."""
        network, clique_of_row = blend(self.features, self.votes, sigma, self.blend_size)
        samples = np.expm1(clique_means(np.log1p(self.cases.samples), clique_of_row)).round(1)
        labels = [self.classes[index] for index in network.votes.argmax(axis=1)]
        return tuple(zip(labels, map(tuple, samples.tolist()), strict=True))
