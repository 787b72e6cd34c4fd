"""The probabilistic neural network (Specht, Neural Networks 3(1), 1990)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]

LOG_KERNEL_FLOOR = -60.0
"""Smaller kernels change no answer, and would be denormal numbers, which are very slow."""
MAX_SINGLE_PRECISION_NORM = 2000.0
"""Beyond this squared length, in σ, single precision blurs the distance between neighbours."""
BLOCK_ROWS = 32
CACHE_CELLS = 65_536


def class_votes(labels: NDArray[np.intp], classes: int, *, mean: bool) -> NDArray[np.float64]:
    """Return the votes that make a class's score the mean (paper A) or sum (B) of its kernels."""
    votes = np.eye(classes)[labels]
    return votes / np.maximum(votes.sum(axis=0), 1) if mean else votes


def precision_for(scaled: Array) -> type[np.floating]:
    """Return the fastest type that can hold distances between these centred, scaled rows."""
    fits = np.einsum("ij,ij->i", scaled, scaled).max() < MAX_SINGLE_PRECISION_NORM
    return np.float32 if fits else np.float64


@dataclass(frozen=True)
class Pnn:
    """A class's score is the sum over patterns of vote × exp(-Σ (difference / σ)²)."""

    patterns: Array
    """Shape (patterns, features)."""
    votes: Array
    """Shape (patterns, classes)."""
    sigma: Array
    """The smoothing factors, one for each feature."""

    def probabilities(self, features: Array) -> Array:
        return self.respond(features)[0]

    def respond(
        self, features: Array, without: NDArray[np.intp] | None = None
    ) -> tuple[Array, Array]:
        """Return each row's class scores, summing to 1, and its distance in σ to any pattern.

        `without` names a pattern to leave out for each of the first rows.
        """
        centre, weights, votes = self._layers
        rows, width = features.shape
        # BLAS rounds differently for each shape, so every row is put in a block of one shape.
        blocks = np.zeros((-(-rows // BLOCK_ROWS), BLOCK_ROWS, width + 1), weights.dtype)
        inputs = blocks.reshape(-1, width + 1)[:rows]
        inputs[:, :width], inputs[:, width] = (features - centre) / self.sigma, 1
        scores = np.empty((len(blocks), BLOCK_ROWS, votes.shape[1]), weights.dtype)
        peaks = np.empty((len(blocks), BLOCK_ROWS, 1), weights.dtype)
        step = max(1, CACHE_CELLS // (BLOCK_ROWS * len(votes)))
        for start in range(0, len(blocks), step):
            chunk = slice(start, start + step)
            kernels = blocks[chunk] @ weights
            if without is not None:
                hidden = without[start * BLOCK_ROWS : (start + step) * BLOCK_ROWS]
                kernels.reshape(-1, len(votes))[np.arange(len(hidden)), hidden] = -np.inf
            # Relative to the nearest pattern, so that a small σ cannot underflow them all.
            kernels -= kernels.max(axis=2, keepdims=True, out=peaks[chunk])
            np.exp(np.maximum(kernels, LOG_KERNEL_FLOOR, out=kernels), out=kernels)
            np.matmul(kernels, votes, out=scores[chunk])
        scores = scores.reshape(-1, votes.shape[1])[:rows]
        nearest = np.square(inputs[:, :width]).sum(axis=1) - peaks.ravel()[:rows]
        return scores / scores.sum(axis=1, keepdims=True), np.sqrt(np.maximum(nearest, 0))

    @cached_property
    def _layers(self) -> tuple[Array, Array, Array]:
        """Expand -|x - p|² to 2x·p - |p|² - |x|², whose last term is the same for every pattern."""
        centre = self.patterns.mean(axis=0)
        scaled = (self.patterns - centre) / self.sigma
        dtype = precision_for(scaled)
        weights = np.vstack([2 * scaled.T, -np.square(scaled).sum(axis=1)])
        return centre, weights.astype(dtype, order="C"), self.votes.astype(dtype)
