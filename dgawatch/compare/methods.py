"""Every method in the comparison. Each learns from a task's training cases and answers its test."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import QuantileTransformer
from sklearn.svm import SVC

from dgawatch.compare.paper_rule import RULE_CLASSES, paper_a_rule
from dgawatch.compare.swarms import SWARMS
from models.classical.ratio_methods import dl_t_722, iec_60599
from models.classical.triangles import triangle_1
from models.classical.zones import Zones
from models.gases import FAULTS, three_ratios
from models.learning.cases import Cases
from models.learning.features import FEATURE_SETS, Samples, has_gases
from models.learning.fitness import LeaveOutError
from models.learning.optimisers import Search, Vector
from models.learning.pnn import Pnn, class_votes
from models.learning.training import PAPER_SIGMA_RANGE, fit

PAPER_A_SPREAD = 0.07
# Neither paper gives the range of σ, BP's hidden units or BP's weight range. They are our choice.
BP_HIDDEN_UNITS = 10
BP_WEIGHT_BOUND = 2.0
ELM_HIDDEN_UNITS = 20
FOREST_TREES = 200


@dataclass(frozen=True)
class Task:
    """It holds no test labels, so no method can be tuned on them."""

    training: Cases
    test: Samples
    classes: tuple[str, ...]
    feature_set: str
    seed: int
    spread: float | None = None
    """Paper B's δ for the plain PNN. If set, every PNN takes paper B's form."""

    @property
    def labels(self) -> NDArray[np.intp]:
        return self.training.label_indices(self.classes)

    def features(self, name: str | None = None) -> list[Vector]:
        """Return the training features, then the test features."""
        compute = FEATURE_SETS[name or self.feature_set].compute
        return [compute(rows).astype(float) for rows in (self.training.samples, self.test)]

    def ranked_features(self) -> list[Vector]:
        """Return features as training-set ranks in [-1, 1]: raw ratios span six decades."""
        features = self.features()
        ranks = QuantileTransformer(n_quantiles=min(len(self.training), 200)).fit(features[0])
        return [2 * ranks.transform(rows) - 1 for rows in features]


class Answer(NamedTuple):
    outputs: NDArray[np.floating]
    """Shape (test cases, classes). A row of zeros is no answer."""
    search: Search | None = None


def pnn(task: Task, swarm: str | None = None) -> Answer:
    """Paper A's network has class means and a σ for each feature; paper B's has sums and one σ."""
    training, test = task.features()
    paper_a = task.spread is None
    search = None
    sigma = np.array([PAPER_A_SPREAD if task.spread is None else task.spread * np.sqrt(2)])
    if swarm:
        error = LeaveOutError(training, task.labels, task.training.groups, mean=paper_a)
        bounds = (
            np.full(training.shape[1] if paper_a else 1, bound) for bound in PAPER_SIGMA_RANGE
        )
        # Agents that stick at the bounds ask about the same σ again and again. Each call counts.
        remembered = cache(error)
        search = SWARMS[swarm](lambda sigma: remembered(tuple(sigma)), *bounds, seed=task.seed)
        sigma = search.best
    votes = class_votes(task.labels, len(task.classes), mean=paper_a)
    return Answer(Pnn(training, votes, sigma).probabilities(test), search)


def back_propagation(task: Task, swarm: str | None = None) -> Answer:
    """One hidden layer, trained from random weights or from the best that a swarm finds."""
    training, test = task.ranked_features()
    network = MLPClassifier(
        (BP_HIDDEN_UNITS,), "tanh", solver="lbfgs", warm_start=True, random_state=task.seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        search = _search_weights(network, training, task, swarm) if swarm else None
        network.set_params(max_iter=200).fit(training, task.labels)
    return Answer(_outputs(network, test, task), search)


def _search_weights(network: MLPClassifier, training: Vector, task: Task, swarm: str) -> Search:
    network.set_params(max_iter=1).fit(training, task.labels)  # Only to lay out the weights.
    layers = [*network.coefs_, *network.intercepts_]
    ends = np.cumsum([layer.size for layer in layers])
    targets = np.eye(len(task.classes))[task.labels]

    def load(weights: Vector) -> None:
        for layer, values in zip(layers, np.split(weights, ends[:-1]), strict=True):
            layer.flat = values

    def error(weights: Vector) -> float:
        load(weights)
        return float(np.square(_outputs(network, training, task) - targets).mean())

    bound = np.full(ends[-1], BP_WEIGHT_BOUND)
    search = SWARMS[swarm](error, -bound, bound, seed=task.seed)
    load(search.best)
    return search


def extreme_learning_machine(task: Task) -> Answer:
    """A fixed random layer of sigmoids, with output weights by least squares."""
    training, test = task.ranked_features()
    random = np.random.default_rng(task.seed)
    weights = random.uniform(-1, 1, (training.shape[1] + 1, ELM_HIDDEN_UNITS))

    def hidden(features: Vector) -> Vector:
        return 1 / (1 + np.exp(-features @ weights[1:] - weights[0]))

    readout = np.linalg.lstsq(hidden(training), np.eye(len(task.classes))[task.labels])[0]
    return Answer(hidden(test) @ readout)


def support_vector_machine(task: Task) -> Answer:
    training, test = task.ranked_features()
    return Answer(np.eye(len(task.classes))[SVC().fit(training, task.labels).predict(test)])


def random_forest(task: Task) -> Answer:
    """It gets the default model's features, as the rival that the default has to match."""
    training, test = task.features("gas-ratios" if has_gases(task.test) else "log-ratios")
    forest = RandomForestClassifier(FOREST_TREES, random_state=task.seed)
    return Answer(_outputs(forest.fit(training, task.labels), test, task))


def default_model(task: Task) -> Answer:
    model = fit(task.training, seed=task.seed)
    probabilities = np.nan_to_num(model.diagnose(task.test).probabilities)
    return Answer(probabilities @ np.equal.outer(model.classes, task.classes))


def iec_rule(task: Task) -> Answer:
    """IEC 60599's table, or paper A's own four-class version of it for paper A's classes."""
    if set(task.classes) <= set(RULE_CLASSES):
        return _by_rule(task, paper_a_rule, RULE_CLASSES)
    return ratio_table(task, iec_60599)


def ratio_table(task: Task, table: Callable[[Samples], Zones]) -> Answer:
    return _by_rule(task, lambda rows: table(three_ratios(rows) if has_gases(rows) else rows))


def _by_rule(
    task: Task, rule: Callable[[Samples], Zones], speaks: tuple[str, ...] = FAULTS
) -> Answer:
    """With labels that the rule does not speak, a zone means its commonest training label."""
    zones = rule(task.test)
    if not set(task.classes) <= set(speaks):
        training_zones, labels = rule(task.training.samples), task.labels
        meanings = {
            zone: task.classes[np.bincount(labels[training_zones == zone]).argmax()]
            for zone in set(training_zones) - {None}
        }
        zones = np.array([meanings.get(zone) for zone in zones], object)
    return Answer((zones[:, None] == np.array(task.classes, object)).astype(float))


def _outputs(classifier: Any, features: Vector, task: Task) -> Vector:
    """Return probabilities with a column for every class, even one that training lacked."""
    return classifier.predict_proba(features) @ np.eye(len(task.classes))[classifier.classes_]


METHODS: dict[str, Callable[[Task], Answer]] = {
    **{
        f"{swarm.upper()}-PNN": partial(pnn, swarm=swarm)
        for swarm in ("igwo", "gwo", "pso", "woa", "ssa", "mvo", "soa")
    },
    "IGWO-printed-PNN": partial(pnn, swarm="igwo-printed"),
    "PNN": pnn,
    **{
        f"{swarm.upper()}-BP": partial(back_propagation, swarm=swarm)
        for swarm in ("cs", "ba", "pso", "ga")
    },
    "BP": back_propagation,
    "ELM": extreme_learning_machine,
    "SVM": support_vector_machine,
    "IEC": iec_rule,
    "DL/T-722": partial(ratio_table, table=dl_t_722),
    "Duval": partial(_by_rule, rule=triangle_1),
    "Random-forest": random_forest,
    "dgawatch": default_model,
}
RULES = ("IEC", "DL/T-722", "Duval")
