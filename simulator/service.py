"""Load, oil temperature and water, and the two troubles that show in them."""

import numpy as np
from numpy.typing import NDArray

from models.channels import LOAD, OIL_CHANNELS, OIL_TEMPERATURE, WATER
from models.gases import C2H4, CO
from models.readings import YEAR_DAYS
from simulator.faults import SIGNATURES
from simulator.scene import Scene

FULL_LOAD_RISE_C = 40.0
WATER_PER_DEGREE = 0.02
"""Warm paper gives its water to the oil."""


def in_service(scene: Scene) -> NDArray[np.float32]:
    """Return (units, steps, 3) in the order of `OIL_CHANNELS`. Busy spells last a few days."""
    rng, units = scene.rng, scene.units
    oil = np.empty((units, scene.steps, len(OIL_CHANNELS)), np.float32)
    spells = np.exp(0.25 * scene.wander(3, 1)[..., 0])
    load = oil[..., LOAD] = (
        rng.uniform(0.35, 0.7, (units, 1)) * (1 + 0.25 * scene.load) * spells
    ).clip(max=1.3)
    ambient = 22 + 9 * scene.cycle(YEAR_DAYS, rng.normal(205, 10, units))
    celsius = oil[..., OIL_TEMPERATURE] = ambient + FULL_LOAD_RISE_C * load**2
    dryness = rng.uniform(3, 11, (units, 1))
    oil[..., WATER] = dryness * np.exp(
        WATER_PER_DEGREE * (celsius - 40) + rng.normal(0, 0.03, load.shape)
    )
    return oil


def let_water_in(scene: Scene, oil: NDArray[np.float32], unit: int, start: int) -> None:
    """A failed seal or breather wets the oil over some weeks, and it stays wet."""
    wetted = -np.expm1(-scene.days_since(start)[:, 0] / scene.between(5, 20))
    oil[unit, start:, WATER] += scene.between(50, 80) * wetted
    scene.record(unit, "wet", slice(start, None))


def add_hot_joint(scene: Scene, oil: NDArray[np.float32], unit: int, start: int) -> None:
    """A joint heats with the square of the current, and gasses steeply with that heat."""
    heating = oil[unit, start:, LOAD] ** 2
    rate = scene.between(2, 6) * (heating / heating.mean()) ** 1.5
    mix = np.array(SIGNATURES["T3"].mix) / SIGNATURES["T3"].mix[C2H4]
    scene.gases[unit, start:, :CO] += (np.cumsum(rate) * scene.step_days)[:, None] * mix
    scene.record(unit, "hot_joint", slice(start, None))
