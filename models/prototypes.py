"""Prototypes: patterns that stand for many cases, so that a model holds no case's own values."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from models.pnn import LOG_KERNEL_FLOOR, Array

MIN_BLEND = 5
MOVE_PENALTY, VOTE_PENALTY = 0.1, 0.3
DESCENT_STEPS = 30
WRONG_LABEL_CHANCE = 0.01
"""Caps the pull of a case that no prototype explains."""


def cliques(points: Array, labels: NDArray[np.intp], size: int) -> NDArray[np.intp]:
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


def clique_sums(values: Array, clique_of_row: NDArray[np.intp]) -> Array:
    return np.column_stack([np.bincount(clique_of_row, column) for column in values.T])


def clique_means(values: Array, clique_of_row: NDArray[np.intp]) -> Array:
    return clique_sums(values, clique_of_row) / np.bincount(clique_of_row)[:, None]


def learn_prototypes(
    points: Array, case_votes: Array, patterns: Array, votes: Array
) -> tuple[Array, Array]:
    """Move and reweigh prototypes until the network gives the cases their own classes.

    Points and patterns are in units of σ. Penalties hold each prototype near where it began.
    """
    centre = points.mean(axis=0)
    points, patterns = points - centre, patterns - centre
    same_class = case_votes.argmax(axis=1)[:, None] == votes.argmax(axis=1)
    weights, log_votes = case_votes.sum(axis=1), np.log(votes.sum(axis=1))
    penalties = np.append(np.full(points.shape[1], MOVE_PENALTY), VOTE_PENALTY)

    def loss_and_gradient(flat: Array) -> tuple[float, Array]:
        changes = flat.reshape(len(patterns), -1)
        moved = patterns + changes[:, :-1]
        logs = points @ (2 * moved.T) + (log_votes + changes[:, -1] - np.square(moved).sum(axis=1))
        logs -= logs.max(axis=1, keepdims=True)
        shares = np.exp(logs.clip(LOG_KERNEL_FLOOR), out=logs)
        shares /= shares.sum(axis=1, keepdims=True)
        right = (shares * same_class).sum(axis=1)
        shares *= right[:, None] - same_class
        shares *= (weights / (right + WRONG_LABEL_CHANCE))[:, None]
        by_vote = shares.sum(axis=0)
        by_place = 2 * (shares.T @ points - by_vote[:, None] * moved)
        loss = (penalties * np.square(changes)).sum() - weights @ np.log(right + WRONG_LABEL_CHANCE)
        return loss, (np.column_stack([by_place, by_vote]) + 2 * penalties * changes).ravel()

    start, limits = np.zeros(len(patterns) * len(penalties)), {"maxiter": DESCENT_STEPS}
    found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=limits)
    changes = found.x.reshape(len(patterns), -1)
    return patterns + changes[:, :-1] + centre, votes * np.exp(changes[:, -1:])
