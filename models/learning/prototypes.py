"""Prototypes: patterns that stand for many cases, so that a model holds no case's own values."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from models.learning.pnn import CACHE_CELLS, Array, Pnn

Rows = NDArray[np.intp]

MIN_BLEND = 6
START_WIDTH = 0.4
"""In σ."""
CHANGE_PENALTY = 0.05
DESCENT_STEPS = 90


def cliques(points: Array, labels: Rows, size: int) -> Rows:
    """Number each row's set of near neighbours: `size` or more of its class, if it has so many.

    The most outlying row takes its neighbours first, which keeps the last sets tight.
    """
    clique_of_row, count = np.empty(len(points), np.intp), 0
    for label in np.unique(labels):
        left = np.flatnonzero(labels == label)
        while len(left) >= 2 * size:
            rest = points[left]
            outlier = rest[np.square(rest - rest.mean(axis=0)).sum(axis=1).argmax()]
            left = left[np.argsort(np.square(rest - outlier).sum(axis=1), kind="stable")]
            clique_of_row[left[:size]], left, count = count, left[size:], count + 1
        clique_of_row[left], count = count, count + 1
    return clique_of_row


def _sums(values: Array, clique_of_row: Rows) -> Array:
    return np.column_stack([np.bincount(clique_of_row, column) for column in values.T])


def clique_means(values: Array, clique_of_row: Rows) -> Array:
    return _sums(values, clique_of_row) / np.bincount(clique_of_row)[:, None]


def blend(features: Array, case_votes: Array, sigma: Array, size: int) -> tuple[Pnn, Rows]:
    """Return a network of the cliques' means, and each case's prototype."""
    clique_of_row = cliques(features / sigma, case_votes.argmax(axis=1), size)
    patterns, votes = clique_means(features, clique_of_row), _sums(case_votes, clique_of_row)
    return Pnn(patterns, votes, sigma, np.full(len(votes), START_WIDTH)), clique_of_row


def learn_prototypes(network: Pnn, features: Array, wanted: Array, doubt: Array) -> Pnn:
    """Move, reweigh and resize prototypes until the network gives each row its wanted classes.

    `wanted` has a weight for each row and class. A row's `doubt`, the chance that it is wrong, caps
    its pull where no prototype explains it. Penalties hold each prototype near where it began.
    """
    centre = features.mean(axis=0)
    points, patterns = ((rows - centre) / network.sigma for rows in (features, network.patterns))
    inputs = np.column_stack([points, np.ones(len(points)), np.square(points).sum(axis=1)])
    step = max(1, CACHE_CELLS // (2 * len(patterns)))
    chunks = [slice(start, start + step) for start in range(0, len(points), step)]

    def changed(flat: Array) -> tuple[Array, Array, Array]:
        changes = flat.reshape(len(patterns), -1)
        votes = network.votes * np.exp(changes[:, -2:-1])
        return patterns + changes[:, :-2], votes, START_WIDTH * np.exp(changes[:, -1] / 2)

    def loss_and_gradient(flat: Array) -> tuple[float, Array]:
        moved, votes, widths = changed(flat)
        spans = np.square(widths)
        # inputs @ layer is 1 + (d / width)², and the kernel is its inverse square.
        layer = np.vstack([-2 * moved.T, np.square(moved).sum(axis=1) + spans, np.ones(len(spans))])
        layer /= spans
        loss, by_class, moments = CHANGE_PENALTY * flat @ flat, np.zeros_like(votes), 0 * layer
        for rows in chunks:
            roots = np.reciprocal(inputs[rows] @ layer)
            kernels = np.square(roots)
            scores = kernels @ votes
            totals = scores.sum(axis=1, keepdims=True)
            chances = scores / totals
            hedged = chances + doubt[rows, None]
            loss -= (wanted[rows] * np.log(hedged)).sum()
            gains = wanted[rows] / hedged
            by_score = ((gains * chances).sum(axis=1, keepdims=True) - gains) / totals
            by_class += kernels.T @ by_score
            kernels *= roots
            kernels *= by_score @ votes.T
            moments += inputs[rows].T @ kernels
        by_vote, pulls = (by_class * votes).sum(axis=1), moments[-2]
        by_place = 4 * (moments[:-2].T - pulls[:, None] * moved) / spans[:, None]
        gradient = np.column_stack([by_place, by_vote, 2 * (by_vote - pulls)]).ravel()
        return float(loss), gradient + 2 * CHANGE_PENALTY * flat

    start, limits = np.zeros(patterns.size + 2 * len(patterns)), {"maxiter": DESCENT_STEPS}
    found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=limits)
    moved, votes, widths = changed(found.x)
    return Pnn(moved * network.sigma + centre, votes, network.sigma, widths)
