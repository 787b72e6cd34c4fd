"""Fit a model to labelled cases: tune σ, build the network, then calibrate it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from models.errors import DgawatchError
from models.gases import FAULTS
from models.learning.calibration import calibrate
from models.learning.cases import Cases, grouped_folds
from models.learning.committee import blurred_zones, fit_committee, variants
from models.learning.evaluation import is_right, squared_error
from models.learning.features import FEATURE_SETS, gas_ratios, has_gases
from models.learning.fitness import LeaveOutError
from models.learning.model import Model, References
from models.learning.optimisers import OPTIMISERS, Fitness, Vector
from models.learning.physics import possible_faults
from models.learning.pnn import DECIMALS, Array, Pnn, class_votes
from models.learning.prototypes import MIN_BLEND, blend, clique_means, learn_prototypes

PAPER_FEATURE_SETS = ("raw-ratios", "codes")
PAPER_SIGMA_RANGE = (0.01, 3.0)
MIN_CASES, MAX_CASES, MAX_CLASSES = 10, 50_000, 50
MAX_TUNING_CASES = 2000
MAX_PROTOTYPES = 400
INNER_FOLDS = 5
LEAST_SOUND_SHARE = 0.3
"""Random labels are possible more often than this."""

# Chosen by cross-validation and by leaving out one source at a time: see docs/model-card.md.
BALANCE = 0.6
"""A case's vote is its class's size to this negative power: 0 sums kernels, 1 averages them."""
INSPECTED_WEIGHT = 2.0
DUVAL_WEIGHT_IN_MUCH_GAS = 0.6
VARIANTS_PER_CASE = 4
"""Together they weigh as much as their case."""
LABEL_DOUBT, VARIANT_DOUBT = 0.2, 0.02
REACH = 0.4
"""How far each σ may move from where it starts, as a natural logarithm."""
PULL = 15.0
"""The cost of such a move, in squared error. It keeps few cases from being overfitted."""

Minimiser = Callable[[Fitness, Vector, Vector, Vector | None], Vector]


def fit(
    cases: Cases, *, feature_set: str | None = None, optimiser: str = "igwo", seed: int = 0
) -> Model:
    """Fit the default design or, on a paper's features, that paper's plain network."""
    feature_set, design_type = _choose_design(cases, feature_set)
    cases = design_type.usable(cases)
    faults = len(set(cases.learnable().labels))
    if not (MIN_CASES <= len(cases) <= MAX_CASES and 2 <= faults <= MAX_CLASSES):
        raise DgawatchError(
            f"Found {len(cases):,} distinct cases of {faults:,} faults. Training needs "
            f"{MIN_CASES} to {MAX_CASES:,} cases and 2 to {MAX_CLASSES} faults."
        )
    design = design_type(cases, feature_set, seed)

    def minimise(fitness: Fitness, lower: Vector, upper: Vector, start: Vector | None) -> Vector:
        return OPTIMISERS[optimiser](fitness, lower, upper, seed=seed, start=start).best

    sigma = design.tune(minimise).round(DECIMALS)
    model = design.build(np.ones(len(cases), dtype=bool), sigma)
    scores, distances = np.empty((len(cases), len(cases.classes))), np.empty(len(cases))
    for held_out in design.folds:
        inner = design.build(~held_out, sigma)
        scores[held_out], distances[held_out] = inner.scores(cases.samples[held_out])
    calibration = calibrate(scores, model.possible(cases.samples), distances, design.right)
    return replace(model, calibration=calibration, references=design.references(sigma))


def usable_cases(cases: Cases, feature_set: str | None = None) -> Cases:
    """Return those that `fit` learns from."""
    return _choose_design(cases, feature_set)[1].usable(cases)


class _Design:
    def __init__(self, cases: Cases, feature_set: str, seed: int) -> None:
        self.cases, self.feature_set, self.classes = cases, feature_set, cases.classes
        self.features = FEATURE_SETS[feature_set].compute(cases.samples)
        self.right = is_right(cases.labels[:, None], np.array(self.classes))
        self.labels = self.right.argmax(axis=1)
        fold_of_row = grouped_folds(self.labels, cases.groups, INNER_FOLDS, seed)
        self.folds = [fold_of_row == fold for fold in range(INNER_FOLDS)]
        self.tuned_on = np.random.default_rng(seed).permutation(len(cases)) < MAX_TUNING_CASES

    @staticmethod
    def usable(cases: Cases) -> Cases:
        return cases.learnable().one_per_group()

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


class _PrototypeDesign(_Design):
    """Patterns begin as blends of neighbouring cases, then learn their place, vote and width."""

    def __init__(self, cases: Cases, feature_set: str, seed: int) -> None:
        super().__init__(cases, feature_set, seed)
        weights = np.bincount(self.labels)[self.labels] ** -BALANCE
        if cases.inspected is not None:
            weights[cases.inspected] *= INSPECTED_WEIGHT
        self.weights = weights / weights.mean()
        self.blend_size = max(MIN_BLEND, len(cases) // MAX_PROTOTYPES)

    def tune(self, minimise: Minimiser) -> Array:
        """Score each fold's cases on prototypes made from the other folds."""
        spread = np.maximum(self.features.std(axis=0), 0.05)
        usual = spread * list(FEATURE_SETS[self.feature_set].usual_sigma.values())
        trials = [
            (self.build(~fold, usual).network, self.features[scored], self.right[scored])
            for fold in self.folds
            for scored in [fold & self.tuned_on]
        ]

        def error(moves: Vector) -> float:
            sigma, total = usual * np.exp(moves), PULL * moves @ moves
            for network, features, right in trials:
                outputs = replace(network, sigma=sigma).probabilities(features)
                total += squared_error(outputs, right).sum()
            return float(total)

        reach = np.full(len(usual), REACH)
        return usual * np.exp(minimise(error, -reach, reach, np.zeros(len(usual))))

    def build(self, rows: NDArray[np.bool_], sigma: Array) -> Model:
        features, votes = self.features[rows], self.right[rows] * self.weights[rows, None]
        blended, _ = blend(features, votes, sigma, self.blend_size)
        network = learn_prototypes(blended, features, votes, np.full(len(votes), LABEL_DOUBT))
        return Model(self.feature_set, self.classes, network.rounded())


class _FaultDesign(_PrototypeDesign):
    """The default: prototypes of dgawatch's own faults, which the classical methods teach too."""

    def __init__(self, cases: Cases, feature_set: str, seed: int) -> None:
        super().__init__(cases, feature_set, seed)
        # A label that the physics rules out teaches nothing, though calibration counts it a miss.
        self.sound = (self.right & possible_faults(cases.samples)).any(axis=1)
        if self.sound.mean() < LEAST_SOUND_SHARE:
            raise DgawatchError(
                f"The gases rule out the labels of {(~self.sound).sum():,} of {len(cases):,} "
                "cases, such as a discharge with no acetylene. Check the labels and the columns."
            )
        rng, gases = np.random.default_rng(seed), cases.samples[self.tuned_on]
        self.zones = blurred_zones(gases, rng)
        self.origins = np.flatnonzero(self.tuned_on).repeat(VARIANTS_PER_CASE)
        self.variants = variants(cases.samples[self.origins], rng)

    @staticmethod
    def usable(cases: Cases) -> Cases:
        return cases.teachable()

    def build(self, rows: NDArray[np.bool_], sigma: Array) -> Model:
        rows = rows & self.sound
        taught, varied = rows & self.tuned_on, rows[self.origins]
        committee = fit_committee(
            self.zones[rows[self.tuned_on]], self.right[taught], self.weights[taught]
        )
        # The committee shares out a label that allows two faults.
        votes = committee.probabilities(self.cases.samples[rows]) * self.right[rows]
        votes *= (self.weights[rows] / votes.sum(axis=1))[:, None]
        variant_votes = committee.probabilities(self.variants[varied])
        variant_votes *= self.weights[self.origins[varied], None] / VARIANTS_PER_CASE
        blended, _ = blend(self.features[rows], votes, sigma, self.blend_size)
        network = learn_prototypes(
            blended,
            np.vstack([self.features[rows], gas_ratios(self.variants[varied])]),
            np.vstack([votes, variant_votes]),
            np.repeat([LABEL_DOUBT, VARIANT_DOUBT], [len(votes), len(variant_votes)]),
        )
        return Model(
            self.feature_set,
            self.classes,
            network.rounded(),
            duval_weight_in_much_gas=DUVAL_WEIGHT_IN_MUCH_GAS,
        )

    def references(self, sigma: Array) -> References:
        """Return the label and the geometric mean of each blend of cases that name one fault."""
        rows = self.sound & (self.right.sum(axis=1) == 1)
        network, clique_of_row = blend(
            self.features[rows], self.right[rows].astype(float), sigma, self.blend_size
        )
        samples = np.expm1(clique_means(np.log1p(self.cases.samples[rows]), clique_of_row))
        labels = [self.classes[index] for index in network.votes.argmax(axis=1)]
        return tuple(zip(labels, map(tuple, samples.round(1).tolist()), strict=True))


def _choose_design(
    cases: Cases, feature_set: str | None
) -> tuple[str, type[_PaperDesign | _PrototypeDesign]]:
    feature_set = feature_set or ("gas-ratios" if has_gases(cases.samples) else "log-ratios")
    if feature_set in PAPER_FEATURE_SETS:
        return feature_set, _PaperDesign
    own_faults = feature_set == "gas-ratios" and cases.classes == FAULTS
    return feature_set, _FaultDesign if own_faults else _PrototypeDesign
