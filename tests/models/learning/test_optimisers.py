import numpy as np
import pytest

from models.learning.optimisers import OPTIMISERS, falling_factor, igwo, printed_factor

LOWER, UPPER, BOTTOM = np.zeros(3), np.full(3, 4.0), np.array([0.5, 1.0, 3.0])
every_optimiser = pytest.mark.parametrize("optimise", OPTIMISERS.values(), ids=OPTIMISERS)


def bowl(position):
    return float(np.square(position - BOTTOM).sum())


@every_optimiser
def test_finds_the_bottom_of_a_bowl_and_reports_the_best_it_saw(optimise):
    tried = []
    search = optimise(lambda x: tried.append(x.copy()) or bowl(x), LOWER, UPPER)
    np.testing.assert_allclose(search.best, BOTTOM, atol=0.05)
    assert search.fitness == bowl(search.best) == min(map(bowl, tried))
    assert search.evaluations == len(tried)
    assert len(search.curve) == 50
    assert search.curve == sorted(search.curve, reverse=True)


@every_optimiser
def test_stays_in_bounds_when_the_bottom_is_outside(optimise):
    search = optimise(lambda x: bowl(x + np.array([9, 0, -9])), LOWER, UPPER)
    assert ((search.best >= LOWER) & (search.best <= UPPER)).all()
    assert search.best[[0, 2]] == pytest.approx([0, 4], abs=0.01)


@every_optimiser
def test_the_seed_decides_the_search(optimise):
    first, again, other = (optimise(bowl, LOWER, UPPER, seed=seed).curve for seed in (1, 1, 2))
    assert first == again != other


@every_optimiser
def test_never_ends_worse_than_its_start(optimise):
    needle = optimise(lambda x: float((x != BOTTOM).any()), LOWER, UPPER, start=BOTTOM)
    assert needle.best.tolist() == BOTTOM.tolist()


def test_a_pack_on_one_spot_has_no_neighbours_and_still_ends():
    assert igwo(bowl, BOTTOM, BOTTOM, iterations=3).fitness == 0


def test_convergence_factors_run_as_paper_a_says_and_as_it_prints():
    assert [falling_factor(0), falling_factor(1)] == pytest.approx([2, 0.74], abs=0.005)
    assert [printed_factor(0), printed_factor(1)] == pytest.approx([0, 1.26], abs=0.005)
