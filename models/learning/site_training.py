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
from models.learning.training import MAX_PROTOTYPES, MAX_TUNING_CASES, PULL, REACH

MAX_SITE_VOTE, FINDINGS_PER_VOTE = 16.0, 10
"""The search may count a finding as several shipped cases: one for every ten findings."""
LEAST_SITE_VOTES = 50.0
"""Or so little that all findings together count for this many, lest they drown unseen faults."""
ANCHOR_WEIGHT = 3
SITE_WIDTHS = (START_WIDTH / 3, START_WIDTH)
LEAST_SUPPORT = 0.05


def adapt(shipped: Model, findings: Cases) -> Model:
    """Return the shipped model with these findings, of which no two may be duplicates.

    The search scores each finding with its own pattern left out, and counts any change in the
    answers on the shipped prototypes as error too.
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

    def error(moves: Vector, log_vote_and_width: Vector) -> float:
        network = site.network(sigma * np.exp(moves), *np.exp(log_vote_and_width))
        outputs, _ = network.respond(queries, site.pattern_of_row[scored])
        return float(weights @ np.square(outputs - wanted).sum(axis=1) + PULL * moves @ moves)

    # Two searches: in one, the many σ would hide the two numbers that matter most.
    still, reach = np.zeros(len(sigma)), np.full(len(sigma), REACH)
    least_vote = min(1, LEAST_SITE_VOTES / len(findings))
    most_vote = np.clip(len(findings) / FINDINGS_PER_VOTE, 1, MAX_SITE_VOTE)
    lower, upper = np.log([(least_vote, most_vote), SITE_WIDTHS]).T
    best = igwo(lambda tried: error(still, tried), lower, upper, iterations=10).best
    moves = igwo(lambda tried: error(tried, best), -reach, reach, start=still).best
    network = site.network(sigma * np.exp(moves), *np.exp(best))
    return replace(shipped, network=network.rounded(), references=())


def is_supported(shipped: Model, findings: Cases) -> NDArray[np.bool_]:
    """Return which labels the shipped cases or the site's other findings make at all likely."""
    site = _Site(shipped, findings)
    network = site.network(shipped.network.sigma, MAX_SITE_VOTE, SITE_WIDTHS[0])
    outputs, _ = network.respond(site.features, site.pattern_of_row)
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
