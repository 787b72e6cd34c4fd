"""The papers' fitness: the network's mean squared error, each case's group being left out."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.learning.pnn import CACHE_CELLS, LOG_KERNEL_FLOOR, Array, floored_exp, precision_for

Indices = NDArray[np.intp]

RELIABLE_TOTAL = np.exp(LOG_KERNEL_FLOOR + 20)
"""A row whose kernels sum to less than this has felt their floor."""


class LeaveOutError:
    """Call it with σ, one number or one for each feature. It needs two groups or more.

    Scored on itself, every case would match itself and σ → 0 would look perfect.
    """

    def __init__(
        self, features: Array, labels: NDArray[np.intp], groups: ArrayLike, *, mean: bool = False
    ) -> None:
        order = np.argsort(labels, kind="stable")  # A class's kernels then lie side by side.
        self.groups = np.unique(groups, return_inverse=True)[1][order]
        self.features = (features - np.median(features, axis=0))[order]
        _, self.firsts, counts = np.unique(labels[order], return_index=True, return_counts=True)
        self.targets = np.eye(len(counts)).repeat(counts, axis=0)
        self.outputs = len(labels) * (labels.max() + 1)
        self.votes = 1 / counts if mean else np.ones(len(counts))
        self.step = max(16, CACHE_CELLS // len(labels))
        self.strips = [
            self._strip(label, start, min(start + self.step, end))
            for label, end in enumerate(counts.cumsum().tolist())
            for start in range(self.firsts[label], end, self.step)
        ]

    def __call__(self, sigma: ArrayLike) -> float:
        scores = self._kernel_sums(self.features / np.asarray(sigma, dtype=float)) * self.votes
        misses = scores / scores.sum(axis=1, keepdims=True) - self.targets
        return float(np.square(misses).sum() / self.outputs)

    def _kernel_sums(self, scaled: Array) -> Array:
        """Return the sum of each class's kernels at each case, up to a factor for the case."""
        dtype = precision_for(scaled)
        norms, ones = np.einsum("ij,ij->i", scaled, scaled), np.ones(len(scaled))
        left = np.column_stack([2 * scaled, -norms, ones]).astype(dtype)
        right = np.vstack([scaled.T, ones, -norms]).astype(dtype, order="C")
        sums = np.zeros(self.targets.shape, np.float32, order="F")
        room, units = np.empty(self.step * len(scaled), dtype), np.ones(self.step, np.float32)
        # Kernels are symmetric, so each strip right of the diagonal serves its mirror image too.
        for label, start, stop, class_starts, left_out in self.strips:
            rows = stop - start
            logs = room[: rows * (len(scaled) - start)].reshape(rows, -1)
            kernels = _exp(np.matmul(left[start:stop], right[:, start:], out=logs))
            kernels.put(left_out, 0)
            sums[start:stop, label:] += np.add.reduceat(kernels, class_starts, axis=1)
            sums[stop:, label] += units[:rows] @ kernels[:, rows:]
        isolated = np.flatnonzero(sums.sum(axis=1) < RELIABLE_TOTAL)
        for start in range(0, len(isolated), self.step):
            lone = isolated[start : start + self.step]
            logs = np.matmul(left[lone], right, out=room.reshape(self.step, -1)[: len(lone)])
            logs[self.groups[lone, None] == self.groups] = -np.inf
            logs -= logs.max(axis=1, keepdims=True)
            sums[lone] = np.add.reduceat(_exp(logs), self.firsts, axis=1)
        return sums

    def _strip(self, label: int, start: int, stop: int) -> tuple[int, int, int, Indices, Indices]:
        left_out = np.flatnonzero(self.groups[start:stop, None] == self.groups[start:])
        return label, start, stop, (self.firsts[label:] - start).clip(0), left_out


def _exp(logs: Array) -> Array:
    return floored_exp(logs.astype(np.float32, copy=False))
