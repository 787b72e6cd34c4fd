"""Prototypes: patterns that stand for many cases, so that a model holds no case's own values."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from models.learning.pnn import Array, Pnn

Rows = NDArray[np.intp]

MIN_BLEND = 5
START_WIDTH = 0.35
"""In σ."""
CHANGE_PENALTY = 0.3
DESCENT_STEPS = 30
WRONG_LABEL_CHANCE = 0.1
"""Caps the pull of a case that no prototype explains."""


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


def learn_prototypes(network: Pnn, features: Array, case_votes: Array) -> Pnn:
    """Move, reweigh and resize prototypes until the network gives the cases their own classes.

    Penalties hold each prototype near where it began.
    """
    centre = features.mean(axis=0)
    points, patterns = ((rows - centre) / network.sigma for rows in (features, network.patterns))
    norms, weights = np.square(points).sum(axis=1, keepdims=True), case_votes.sum(axis=1)
    same_class = case_votes.argmax(axis=1)[:, None] == network.votes.argmax(axis=1)

    def changed(flat: Array) -> tuple[Array, Array, Array]:
        changes = flat.reshape(len(patterns), -1)
        votes = network.votes * np.exp(changes[:, -2:-1])
        return patterns + changes[:, :-2], votes, START_WIDTH * np.exp(changes[:, -1] / 2)

    def loss_and_gradient(flat: Array) -> tuple[float, Array]:
        moved, votes, widths = changed(flat)
        spans = np.square(widths)
        roots = spans / (points @ (-2 * moved.T) + norms + (np.square(moved).sum(axis=1) + spans))
        shares = np.square(roots) * votes.sum(axis=1)
        shares /= shares.sum(axis=1, keepdims=True)
        right = (shares * same_class).sum(axis=1)
        shares *= right[:, None] - same_class
        shares *= (weights / (right + WRONG_LABEL_CHANCE))[:, None]
        by_vote = shares.sum(axis=0)
        shares *= roots
        pulls = shares.sum(axis=0)
        by_place = 4 * (shares.T @ points - pulls[:, None] * moved) / spans[:, None]
        gradient = np.column_stack([by_place, by_vote, 2 * (by_vote - pulls)]).ravel()
        loss = CHANGE_PENALTY * flat @ flat - weights @ np.log(right + WRONG_LABEL_CHANCE)
        return loss, gradient + 2 * CHANGE_PENALTY * flat

    start, limits = np.zeros(patterns.size + 2 * len(patterns)), {"maxiter": DESCENT_STEPS}
    found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=limits)
    moved, votes, widths = changed(found.x)
    return Pnn(moved * network.sigma + centre, votes, network.sigma, widths)
