"""Swarm searches for the smoothing factors: improved grey wolf, grey wolf and particle swarm."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Fitness = Callable[[Vector], float]

PSO_ACCELERATION = 1.49445  # Paper A's value for both pulls.
PSO_INERTIA = 0.729  # Neither paper gives one; this is its usual partner.


@dataclass
class Search:
    """A minimisation within bounds, and its record so far."""

    function: Fitness
    lower: Vector
    upper: Vector
    best: Vector = field(default_factory=lambda: np.empty(0))
    fitness: float = np.inf
    evaluations: int = 0
    curve: list[float] = field(default_factory=list)
    """The best fitness after each iteration."""

    def scatter(self, count: int, rng: np.random.Generator, start: Vector | None) -> Vector:
        """Return positions uniform inside the bounds. `start` takes the place of the first."""
        positions = rng.uniform(self.lower, self.upper, (count, len(self.lower)))
        if start is not None:
            positions[0] = self.inside(start)
        return positions

    def inside(self, positions: Vector) -> Vector:
        return np.clip(positions, self.lower, self.upper)

    def evaluate(self, positions: Vector) -> Vector:
        values = np.array([self.function(position) for position in positions])
        self.evaluations += len(values)
        fittest = values.argmin()
        if values[fittest] < self.fitness:
            self.best, self.fitness = positions[fittest].copy(), float(values[fittest])
        return values


def falling_factor(progress: float) -> float:
    """The convergence factor that paper A's text describes: from 2 down to 0.74."""
    return 2 * np.exp(-progress)


def printed_factor(progress: float) -> float:
    """The convergence factor that paper A prints: from 0 up to 1.26."""
    return 2 - 2 * np.exp(-progress)


def igwo(
    fitness: Fitness,
    lower: Vector,
    upper: Vector,
    *,
    seed: int = 0,
    population: int = 10,
    iterations: int = 50,
    start: Vector | None = None,
    factor: Callable[[float], float] = falling_factor,
) -> Search:
    """Paper A's improved grey wolf optimiser, which spends two evaluations a wolf an iteration."""
    rng, search = np.random.default_rng(seed), Search(fitness, lower, upper)
    wolves = search.scatter(population, rng, start)
    values = search.evaluate(wolves)
    for iteration in range(iterations):
        hunted = search.inside(_follow_leaders(wolves, values, factor(iteration / iterations), rng))
        learned = search.inside(_learn_from_neighbours(wolves, hunted, rng))
        hunted_values, learned_values = search.evaluate(hunted), search.evaluate(learned)
        wolves = np.where((hunted_values <= learned_values)[:, None], hunted, learned)
        values = np.minimum(hunted_values, learned_values)
        search.curve.append(search.fitness)
    return search


def gwo(
    fitness: Fitness,
    lower: Vector,
    upper: Vector,
    *,
    seed: int = 0,
    population: int = 10,
    iterations: int = 50,
    start: Vector | None = None,
) -> Search:
    """The plain grey wolf optimiser, whose convergence factor falls in a line from 2 to 0."""
    rng, search = np.random.default_rng(seed), Search(fitness, lower, upper)
    wolves = search.scatter(population, rng, start)
    values = search.evaluate(wolves)
    for iteration in range(iterations):
        factor = 2 * (1 - iteration / iterations)
        wolves = search.inside(_follow_leaders(wolves, values, factor, rng))
        values = search.evaluate(wolves)
        search.curve.append(search.fitness)
    return search


def pso(
    fitness: Fitness,
    lower: Vector,
    upper: Vector,
    *,
    seed: int = 0,
    population: int = 10,
    iterations: int = 50,
    start: Vector | None = None,
) -> Search:
    """Paper B's particle swarm."""
    rng, search = np.random.default_rng(seed), Search(fitness, lower, upper)
    particles = search.scatter(population, rng, start)
    velocities = np.zeros_like(particles)
    own_best, own_values = particles.copy(), search.evaluate(particles)
    for _ in range(iterations):
        own_pull, swarm_pull = PSO_ACCELERATION * rng.random((2, *particles.shape))
        velocities *= PSO_INERTIA
        velocities += own_pull * (own_best - particles) + swarm_pull * (search.best - particles)
        particles = search.inside(particles + velocities)
        values = search.evaluate(particles)
        better = values < own_values
        own_best[better], own_values[better] = particles[better], values[better]
        search.curve.append(search.fitness)
    return search


def _follow_leaders(
    wolves: Vector, values: Vector, factor: float, rng: np.random.Generator
) -> Vector:
    leaders = wolves[np.argsort(values, kind="stable")[:3], None]
    u, v = rng.random((2, len(leaders), *wolves.shape))
    return (leaders - factor * (2 * u - 1) * np.abs(2 * v * leaders - wolves)).mean(axis=0)


def _learn_from_neighbours(wolves: Vector, hunted: Vector, rng: np.random.Generator) -> Vector:
    """Move each dimension by a random neighbour's difference from a random wolf."""
    count, dimensions = wolves.shape
    apart = np.linalg.norm(wolves[:, None] - wolves, axis=2)
    np.fill_diagonal(apart, np.inf)
    # The paper is silent on a wolf with nobody in reach: it learns from the nearest.
    reach = np.maximum(np.linalg.norm(wolves - hunted, axis=1), apart.min(axis=1))
    draws = rng.random((count, count, dimensions)) + (apart <= reach[:, None])[:, :, None]
    neighbours, anyone = draws.argmax(axis=1), rng.integers(count, size=wolves.shape)
    columns = np.arange(dimensions)
    step = wolves[neighbours, columns] - wolves[anyone, columns]
    return wolves + rng.random(wolves.shape) * step


OPTIMISERS: dict[str, Callable[..., Search]] = {
    "igwo": igwo,
    "igwo-printed": partial(igwo, factor=printed_factor),
    "gwo": gwo,
    "pso": pso,
}
