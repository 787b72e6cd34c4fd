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
CACHE_CELLS = 65_536
DECIMALS = 4


def class_votes(labels: NDArray[np.intp], classes: int, *, mean: bool) -> NDArray[np.float64]:
    """Return the votes that make a class's score the mean (paper A) or sum (B) of its kernels."""
    votes = np.eye(classes)[labels]
    return votes / np.maximum(votes.sum(axis=0), 1) if mean else votes


def precision_for(scaled: Array) -> type[np.floating]:
    """Return the fastest type that can hold distances between these centred, scaled rows."""
    fits = np.einsum("ij,ij->i", scaled, scaled).max() < MAX_SINGLE_PRECISION_NORM
    return np.float32 if fits else np.float64


def floored_exp(logs: Array) -> Array:
    """Works in place. NumPy clips three times as fast as it takes a maximum."""
    return np.exp(logs.clip(LOG_KERNEL_FLOOR, 0.0, out=logs), out=logs)


@dataclass(frozen=True)
class Pnn:
    """A class's score is the sum over patterns of vote × kernel, where d² = Σ (difference / σ)².

    The kernel is the papers' exp(-d²) or, given widths, Student's 1 / (1 + (d / width)²)².
    """

    patterns: Array
    """Shape (patterns, features)."""
    votes: Array
    """Shape (patterns, classes)."""
    sigma: Array
    """The smoothing factors, one for each feature."""
    widths: Array | None = None
    """In σ, one for each pattern."""

    def rounded(self) -> Pnn:
        """Drop the digits in which one processor's training differs from another's."""
        widths = None if self.widths is None else self.widths.round(DECIMALS)
        patterns, votes, sigma = (
            a.round(DECIMALS) for a in (self.patterns, self.votes, self.sigma)
        )
        return Pnn(patterns, votes, sigma, widths)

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
        inputs = np.ones((rows, width + 2), weights.dtype)
        inputs[:, :width] = (features - centre) / self.sigma
        inputs[:, width] = np.einsum("ij,ij->i", inputs[:, :width], inputs[:, :width])
        scores = np.empty((rows, len(votes)), weights.dtype)
        nearest = np.empty((rows, 1), weights.dtype)
        step = max(1, CACHE_CELLS // weights.shape[1])
        for start in range(0, rows, step):
            chunk = slice(start, start + step)
            # A product for each row: within one big product, BLAS rounds a row by its position.
            squares = (inputs[chunk, None] @ weights)[:, 0]
            if without is not None:
                squares[np.arange(len(without[chunk])), without[chunk]] = np.inf
            squares.min(axis=1, out=nearest[chunk, 0])
            kernels = self._kernels(squares, nearest[chunk])
            np.matmul(votes, kernels[..., None], out=scores[chunk, :, None])
        return scores / scores.sum(axis=1, keepdims=True), np.sqrt(np.abs(nearest[:, 0]))

    def _kernels(self, squares: Array, nearest: Array) -> Array:
        if self.widths is not None:
            return np.divide(1, np.square(squares, out=squares), out=squares)
        # Relative to the nearest pattern, so that a small σ cannot underflow them all.
        logs = np.subtract(nearest, squares, out=squares)
        return floored_exp(logs)

    @cached_property
    def _layers(self) -> tuple[Array, Array, Array]:
        """Expand d² to |x|² - 2x·p + |p|², so that one product finds all of a row's distances."""
        centre = self.patterns.mean(axis=0)
        scaled = (self.patterns - centre) / self.sigma
        norms, votes = np.square(scaled).sum(axis=1), self.votes
        if self.widths is not None:  # The kernel is also width⁴ / (width² + d²)².
            norms, votes = norms + self.widths**2, votes * self.widths[:, None] ** 4
        weights, dtype = (
            np.vstack([-2 * scaled.T, np.ones(len(norms)), norms]),
            precision_for(scaled),
        )
        return centre, weights.astype(dtype, order="C"), votes.T.astype(dtype, order="C")
