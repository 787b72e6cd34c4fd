"""Blend cases into prototypes, so that a model holds no case's own values."""

import numpy as np
from numpy.typing import NDArray

from models.pnn import Array

MIN_BLEND = 5


def cliques(points: Array, size: int) -> list[NDArray[np.intp]]:
    """Split rows into sets of near neighbours, each of `size` or more if there are that many.

    The most outlying row takes its nearest neighbours first, which keeps the last sets tight.
    """
    left, sets = np.arange(len(points)), []
    while len(left) >= 2 * size:
        rest = points[left]
        outlier = rest[np.square(rest - rest.mean(axis=0)).sum(axis=1).argmax()]
        order = np.argsort(np.square(rest - outlier).sum(axis=1), kind="stable")
        sets.append(left[order[:size]])
        left = left[order[size:]]
    return [*sets, left]


def blend(
    features: Array, labels: NDArray[np.intp], classes: int, scale: Array, size: int = MIN_BLEND
) -> tuple[Array, Array]:
    """Return the mean of each clique of each class, and how many cases of each class it holds."""
    members = [
        rows[clique]
        for rows in (np.flatnonzero(labels == label) for label in np.unique(labels))
        for clique in cliques(features[rows] / scale, size)
    ]
    patterns = np.array([features[rows].mean(axis=0) for rows in members])
    return patterns, np.array([np.bincount(labels[rows], minlength=classes) for rows in members])
