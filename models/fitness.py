"""The papers' fitness: the network's mean squared error, each case's group being left out."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.pnn import CACHE_CELLS, LOG_KERNEL_FLOOR, Array, class_votes, precision_for

RELIABLE_TOTAL = np.exp(LOG_KERNEL_FLOOR + 20)
"""A row whose kernels sum to less than this has felt their floor."""


class LeaveOutError:
    """Call it with σ, one number or one for each feature. It needs two groups or more.

    Scored on itself, every case would match itself and σ → 0 would look perfect.
    """

    def __init__(
        self, features: Array, labels: NDArray[np.intp], groups: ArrayLike, *, mean: bool = False
    ) -> None:
        order = np.argsort(groups, kind="stable")  # Left-out pairs then hug the diagonal.
        self.groups = np.unique(groups, return_inverse=True)[1][order]
        self.features = (features - np.median(features, axis=0))[order]
        classes = labels.max() + 1
        self.targets = np.eye(classes)[labels[order]]
        votes = class_votes(labels[order], classes, mean=mean)
        self.votes = votes / votes.max()
        step = max(16, CACHE_CELLS // len(labels))
        self.strips = [self._strip(start, start + step) for start in range(0, len(labels), step)]

    def __call__(self, sigma: ArrayLike) -> float:
        return float(np.square(self.probabilities(sigma) - self.targets).mean())

    def probabilities(self, sigma: ArrayLike) -> Array:
        """Return the outputs, in the order of `targets`."""
        scaled = self.features / np.asarray(sigma, dtype=float)
        dtype = precision_for(scaled)
        norms, ones = np.square(scaled).sum(axis=1), np.ones(len(scaled))
        left = np.column_stack([2 * scaled, -norms, ones]).astype(dtype)
        right = np.vstack([scaled.T, ones, -norms]).astype(dtype)
        votes = self.votes.astype(np.float32)
        scores = np.zeros_like(votes)
        # Kernels are symmetric, so each strip right of the diagonal serves its mirror image too.
        for start, stop, left_out in self.strips:
            kernels = _exp(left[start:stop] @ right[:, start:])
            kernels.put(left_out, 0)
            scores[start:stop] += kernels @ votes[start:]
            scores[stop:] += kernels[:, stop - start :].T @ votes[start:stop]
        isolated = np.flatnonzero(scores.sum(axis=1) < RELIABLE_TOTAL)
        step = self.strips[0][1]
        for start in range(0, len(isolated), step):
            rows = isolated[start : start + step]
            logs = left[rows] @ right
            logs[self.groups[rows, None] == self.groups] = -np.inf
            scores[rows] = _exp(logs - logs.max(axis=1, keepdims=True)) @ votes
        return scores / scores.sum(axis=1, keepdims=True)

    def _strip(self, start: int, stop: int) -> tuple[int, int, NDArray[np.intp]]:
        return start, stop, np.flatnonzero(self.groups[start:stop, None] == self.groups[start:])


def _exp(logs: Array) -> NDArray[np.float32]:
    kernels = logs.astype(np.float32, copy=False)
    return np.exp(np.maximum(kernels, LOG_KERNEL_FLOOR, out=kernels), out=kernels)
