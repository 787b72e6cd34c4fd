"""The papers' baseline optimisers, from mealpy, called the way ours are.

Four of mealpy's do not do what their descriptions say. They are put right here, since beating a
broken baseline would prove nothing.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from mealpy import BA, CSA, GA, MVO, SOA, SSO, WOA, FloatVar, Optimizer

from models.learning.optimisers import OPTIMISERS, Fitness, Search, Vector

POPULATION = 10
ITERATIONS = 50


class Whale(WOA.OriginalWOA):
    """mealpy's whales draw A and C from one number, and explore towards no whale at all."""

    def evolve(self, epoch: int) -> None:
        best, random = self.g_best.solution, self.generator
        factor = 2 * (1 - epoch / self.epoch)
        for index, whale in enumerate(self.pop):
            step, reach, turn = random.uniform((-factor, 0, -1), (factor, 2, 1))
            if random.random() < 0.5:
                prey = best if abs(step) < 1 else self.pop[random.integers(self.pop_size)].solution
                position = prey - step * np.abs(reach * prey - whale.solution)
            else:
                spiral = np.exp(turn) * np.cos(2 * np.pi * turn)
                position = best + spiral * np.abs(best - whale.solution)
            self.pop[index] = self.generate_agent(self.correct_solution(position))


class MultiVerse(MVO.OriginalMVO):
    """mealpy's normalising yields zeros, which it replaces by random inflation rates."""

    def normalize__(self, fitness: Vector, to_sum: bool = True) -> Vector:
        return fitness / (np.linalg.norm(fitness) or 1)


class Cuckoo(CSA.OriginalCSA):
    """mealpy's Lévy flight is one number for all dimensions, so small that nests stand still."""

    def get_levy_flight_step(self, **_: float) -> Vector:
        return super().get_levy_flight_step(1.5, multiplier=1, size=self.problem.n_dims, case=-1)


class Bat(BA.OriginalBA):
    """mealpy's bats never change velocity, and their local walk goes the same way every time."""

    def initialize_variables(self) -> None:
        self.velocities = np.zeros((self.pop_size, self.problem.n_dims))

    def evolve(self, epoch: int) -> None:
        best, random = self.g_best.solution, self.generator
        for index, bat in enumerate(self.pop):
            self.velocities[index] += (bat.solution - best) * random.uniform(0, 2)
            position = bat.solution + self.velocities[index]
            if random.random() > self.pulse_rate:
                position = best + self.loudness * random.uniform(-1, 1, len(best))
            moved = self.generate_agent(self.correct_solution(position))
            if moved.target.fitness < bat.target.fitness and random.random() < self.loudness:
                self.pop[index] = moved


def _run(
    swarm: Callable[..., Optimizer], fitness: Fitness, lower: Vector, upper: Vector, *, seed: int
) -> Search:
    search = Search(fitness, lower, upper)
    optimiser = swarm(epoch=ITERATIONS, pop_size=POPULATION)
    problem = {
        "obj_func": lambda position: search.evaluate(position[np.newaxis])[0],
        "bounds": FloatVar(lower, upper),
        "log_to": None,
    }
    optimiser.solve(problem, seed=seed)
    search.curve = list(optimiser.history.list_global_best_fit)
    return search


SWARMS: dict[str, Callable[..., Search]] = OPTIMISERS | {
    "woa": partial(_run, Whale),
    "ssa": partial(_run, SSO.OriginalSSO),  # The salp swarm. mealpy's SSA is the sparrow search.
    "mvo": partial(_run, MultiVerse),
    "soa": partial(_run, SOA.OriginalSOA),  # The seagull.
    "cs": partial(_run, partial(Cuckoo, p_a=0.25)),
    "ba": partial(_run, partial(Bat, loudness=0.5, pulse_rate=0.5)),
    # The default tournament of two picks both entrants, which is no selection at all.
    "ga": partial(_run, partial(GA.BaseGA, pc=0.7, pm=0.01, k_way=0.4)),
}
