"""Add a site's findings to the shipped networks, and retune their smoothing factors with IGWO."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from models.cases import Cases
from models.features import FEATURE_SETS
from models.model import Model
from models.optimisers import Vector, igwo
from models.pnn import Array, Pnn
from models.prototypes import clique_means, clique_sums, cliques
from models.training import DECIMALS, MAX_PROTOTYPES, MAX_TUNING_CASES, PULL, REACH

MAX_SITE_VOTE = 8.0
"""A finding counts for one to this many shipped cases, as the search decides."""
LEAST_SUPPORT = 0.05
ITERATIONS = 25


def adapt(shipped: Model, findings: Cases) -> Model:
    """Return the shipped model with these findings, of which no two may be duplicates.

    The search scores each finding with its own pattern left out, and counts any change in the
    answers on the shipped prototypes as error too.
    """
    site = _Site(shipped, findings)
    anchors, sigma = shipped.networks[0].patterns, shipped.networks[0].sigma
    scored = np.random.default_rng(0).permutation(len(findings))[:MAX_TUNING_CASES]
    queries = np.vstack([site.features[scored], anchors])
    wanted = np.vstack([site.targets[scored], _outputs(shipped.networks, anchors)])

    def networks_at(moves: Vector) -> tuple[Pnn, ...]:
        return site.networks(sigma * np.exp(moves[:-1]), np.exp(moves[-1]))

    def error(moves: Vector) -> float:
        misses = _outputs(networks_at(moves), queries, site.pattern_of_row[scored]) - wanted
        return float(np.square(misses).sum() + PULL * moves[:-1] @ moves[:-1])

    reach = np.full(len(sigma), REACH)
    lower, upper = np.append(-reach, 0), np.append(reach, np.log(MAX_SITE_VOTE))
    search = igwo(error, lower, upper, iterations=ITERATIONS, start=np.zeros(len(lower)))
    return replace(shipped, networks=networks_at(search.best), references=())


def is_supported(shipped: Model, findings: Cases) -> NDArray[np.bool_]:
    """Return which labels the shipped cases or the site's other findings make at all likely."""
    site = _Site(shipped, findings)
    networks = site.networks(shipped.networks[0].sigma, MAX_SITE_VOTE)
    outputs = _outputs(networks, site.features, site.pattern_of_row)
    return (outputs * site.targets).sum(axis=1) >= LEAST_SUPPORT


class _Site:
    """Findings as patterns: one each, or blends once there are many."""

    def __init__(self, shipped: Model, findings: Cases) -> None:
        self.shipped = shipped.networks
        self.features = FEATURE_SETS[shipped.feature_set].compute(findings.samples)
        labels = findings.label_indices(shipped.classes)
        self.targets = np.eye(len(shipped.classes))[labels]
        blend_size = -(-len(findings) // MAX_PROTOTYPES)
        self.pattern_of_row = cliques(self.features / self.shipped[0].sigma, labels, blend_size)
        self.patterns = clique_means(self.features, self.pattern_of_row).round(DECIMALS)
        self.counts = clique_sums(self.targets, self.pattern_of_row)

    def networks(self, sigma: Array, vote: float) -> tuple[Pnn, ...]:
        votes, sigma = (self.counts * vote).round(DECIMALS), sigma.round(DECIMALS)
        return tuple(
            Pnn(np.vstack([self.patterns, each.patterns]), np.vstack([votes, each.votes]), sigma)
            for each in self.shipped
        )


def _outputs(
    networks: tuple[Pnn, ...], features: Array, without: NDArray[np.intp] | None = None
) -> Array:
    return np.mean([network.respond(features, without)[0] for network in networks], axis=0)
