"""The network and the papers' fitness, against their definitions written out plainly."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

from models.learning.fitness import LeaveOutError
from models.learning.pnn import Pnn, class_votes

RNG = np.random.default_rng(0)
PATTERNS, QUERIES = RNG.normal(5, 1, (400, 3)), RNG.normal(5, 1, (500, 3))
LABELS = RNG.choice(3, 400, p=[0.6, 0.3, 0.1])
SIGMA = np.array([0.4, 1.0, 2.0])


def squares(rows, sigma):
    return cdist(rows / sigma, PATTERNS / sigma, "sqeuclidean")


def shares(scores):
    return scores / scores.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(("mean", "first_share"), [(True, 1 / 2), (False, 2 / 3)])
def test_paper_a_averages_kernels_and_paper_b_sums_them(mean, first_share):
    votes = class_votes(np.array([0, 0, 1]), 2, mean=mean)
    network = Pnn(np.array([[-1.0], [-1.0], [1.0]]), votes, np.ones(1))
    assert network.probabilities(np.zeros((1, 1)))[0, 0] == pytest.approx(first_share, abs=1e-6)


@pytest.mark.parametrize("scale", [1, 1e-4])  # At 1e-4 every plain exp(-d²) is 0.
def test_gaussian_network_follows_its_formula(scale):
    votes = class_votes(LABELS, 3, mean=True)
    scores, distances = Pnn(PATTERNS, votes, SIGMA * scale).respond(QUERIES)
    apart = squares(QUERIES, SIGMA * scale)
    np.testing.assert_allclose(scores, shares(softmax(-apart, axis=1) @ votes), atol=1e-4)
    np.testing.assert_allclose(distances**2, apart.min(axis=1), rtol=1e-4, atol=1e-4)


def test_student_network_follows_its_formula_with_a_pattern_left_out():
    votes, widths = class_votes(LABELS, 3, mean=False), np.linspace(0.2, 0.6, 400)
    kernels = (1 + squares(PATTERNS, SIGMA) / widths**2) ** -2
    kernels[np.arange(300), np.arange(300)] = 0
    scores, _ = Pnn(PATTERNS, votes, SIGMA, widths).respond(PATTERNS, without=np.arange(300))
    np.testing.assert_allclose(scores, shares(kernels @ votes), atol=1e-3)


@pytest.mark.parametrize("mean", [True, False])
@pytest.mark.parametrize("scale", [1, 0.05, 1e-3])
def test_fitness_is_the_error_with_each_group_left_out(scale, mean):
    groups = np.random.default_rng(1).integers(150, size=400)
    apart = np.where(groups[:, None] == groups, np.inf, squares(PATTERNS, SIGMA * scale))
    outputs = shares(softmax(-apart, axis=1) @ class_votes(LABELS, 3, mean=mean))
    expected = np.square(outputs - np.eye(3)[LABELS]).mean()
    error = LeaveOutError(PATTERNS, LABELS, groups, mean=mean)
    assert error(SIGMA * scale) == pytest.approx(expected, rel=1e-4)


def test_copies_cannot_make_a_tiny_sigma_look_perfect():
    twice = np.tile(PATTERNS, (2, 1)), np.tile(LABELS, 2)
    assert LeaveOutError(*twice, np.arange(800))(1e-3) < 1e-6
    assert LeaveOutError(*twice, np.arange(800) % 400)(1e-3) > 0.2  # The labels are random.
