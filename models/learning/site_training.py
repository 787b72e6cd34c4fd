"""Add a site's findings to the shipped network, and retune its smoothing factors with IGWO."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from models.learning.cases import Cases
from models.learning.features import FEATURE_SETS
from models.learning.model import Model
from models.learning.optimisers import Vector, igwo
from models.learning.pnn import Array, Pnn
from models.learning.prototypes import START_WIDTH, blend
from models.learning.training import MAX_PROTOTYPES, MAX_TUNING_CASES

MAX_SITE_VOTE, FINDINGS_PER_VOTE = 16.0, 10
"""The search may count a finding as several shipped cases: one for every ten findings."""
LEAST_SITE_VOTES = 50.0
"""Or so little that all findings together count for this many, lest they drown unseen faults."""
ANCHOR_WEIGHT = 3
REACH, PULL = 0.1, 3.0
"""As in training, but σ starts tuned, and in a wider space the search finds nothing better."""
DUVAL_PULL = 5.0
"""The cost, in squared error, of taking away the vote that the triangle has in much gas."""
SITE_WIDTHS = (START_WIDTH / 3, START_WIDTH)
LEAST_SUPPORT = 0.05
STRENGTHS = (1, 0.3, 0.1, 0.03)
"""How much of the tuned change to make, if the whole of it proves worse."""
CREDULOUS_VOTES = 3000.0
"""What all findings together count for when they are believed: over twice the shipped cases."""


def adapt(shipped: Model, findings: Cases) -> list[Model]:
    """Return the shipped model with these findings, at each of `STRENGTHS`.

    No two findings may be duplicates. The search scores each with its own pattern left out, and
    counts any change in the answers on the shipped prototypes as error too.
    """
    site = _Site(shipped, findings)
    anchors, sigma = shipped.network.patterns, shipped.network.sigma
    scored = np.random.default_rng(0).permutation(len(findings))[:MAX_TUNING_CASES]
    queries = np.vstack([site.features[scored], anchors])
    wanted = np.vstack([site.targets[scored], shipped.network.probabilities(anchors)])
    # However many findings there are, they never matter more than the shipped knowledge.
    weights = np.repeat(
        [min(1, len(anchors) / len(scored)), ANCHOR_WEIGHT], [len(scored), len(anchors)]
    )

    gases, usual_duval = findings.samples[scored], shipped.duval_weight_in_much_gas

    def changed(moves: Vector, settings: Vector, strength: float = 1) -> Model:
        log_vote, log_width, duval_cut = settings
        vote, width = strength * np.exp(log_vote), np.exp(log_width)
        return replace(
            shipped,
            network=site.network(sigma * np.exp(strength * moves), vote, width),
            duval_weight_in_much_gas=round(float(usual_duval * (1 - strength * duval_cut)), 3),
            references=(),
        )

    def error(moves: Vector, settings: Vector) -> float:
        model = changed(moves, settings)
        outputs, _ = model.network.respond(queries, site.pattern_of_row[scored])
        outputs[: len(scored)] = model.with_duval_vote(outputs[: len(scored)], gases)
        penalty = PULL * moves @ moves + DUVAL_PULL * settings[-1] ** 2
        return float(weights @ np.square(outputs - wanted).sum(axis=1) + penalty)

    # Two searches: in one, the many σ would hide the three numbers that matter most.
    still, reach = np.zeros(len(sigma)), np.full(len(sigma), REACH)
    least_vote = min(1, LEAST_SITE_VOTES / len(findings))
    most_vote = np.clip(len(findings) / FINDINGS_PER_VOTE, 1, MAX_SITE_VOTE)
    lower, upper = np.array([np.log([least_vote, most_vote]), np.log(SITE_WIDTHS), (0, 1)]).T
    best = igwo(lambda tried: error(still, tried), lower, upper, iterations=15).best
    moves = igwo(lambda tried: error(tried, best), -reach, reach, start=still).best
    models = (changed(moves, best, strength) for strength in STRENGTHS)
    return [replace(model, network=model.network.rounded()) for model in models]


def credulous(shipped: Model, findings: Cases) -> Model:
    """Return a model that believes the findings over the shipped cases wherever they meet."""
    vote = CREDULOUS_VOTES / len(findings)
    network = _Site(shipped, findings).network(shipped.network.sigma, vote, START_WIDTH)
    return replace(shipped, network=network, duval_weight=0.0, duval_weight_in_much_gas=0.0)


def is_supported(shipped: Model, findings: Cases) -> NDArray[np.bool_]:
    """Return which labels are possible, and at all likely by the shipped or the other findings."""
    site = _Site(shipped, findings)
    network = site.network(shipped.network.sigma, MAX_SITE_VOTE, SITE_WIDTHS[0])
    outputs, _ = network.respond(site.features, site.pattern_of_row)
    outputs = shipped.with_duval_vote(outputs, findings.samples) * shipped.possible(
        findings.samples
    )
    return (outputs * site.targets).sum(axis=1) >= LEAST_SUPPORT


class _Site:
    """Findings as patterns: one each, or blends once there are many."""

    def __init__(self, shipped: Model, findings: Cases) -> None:
        self.shipped = shipped.network
        self.features = FEATURE_SETS[shipped.feature_set].compute(findings.samples)
        self.targets = np.eye(len(shipped.classes))[findings.label_indices(shipped.classes)]
        size = -(-len(findings) // MAX_PROTOTYPES)
        self.own, self.pattern_of_row = blend(self.features, self.targets, self.shipped.sigma, size)

    def network(self, sigma: Array, vote: float, width: float) -> Pnn:
        assert self.shipped.widths is not None
        return Pnn(
            np.vstack([self.own.patterns, self.shipped.patterns]),
            np.vstack([self.own.votes * vote, self.shipped.votes]),
            sigma,
            np.append(np.full(len(self.own.votes), width), self.shipped.widths),
        )
