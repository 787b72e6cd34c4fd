"""The gas in a healthy transformer's oil. Tuples are in the order of `JUDGED_GASES`."""

import numpy as np

from models.gases import C2H2, C2H6, CO, CO2, H2, JUDGED_GASES
from models.readings import DAY_US, YEAR_DAYS, Source
from simulator.scene import Scene

# About one unit in twenty is then above IEEE C57.104 Table 1 (sealed) in each of the first four.
MEDIAN_PPM = (18.0, 16.0, 14.0, 10.0, 0.15, 260.0, 2300.0)
LEVEL_SPREAD = (0.9, 1.0, 1.1, 1.0, 0.9, 0.5, 0.5)
HIGHEST_PPM = (180.0, 110.0, 280.0, 150.0, 1.0, 750.0, 9000.0)
SLOW_DRIFT = (0.16, 0.08, 0.08, 0.1, 0.1, 0.08, 0.07)
AGEING_DAYS = 1500.0
SATURDAY = 2  # 1970 began on a Thursday.


def fill_healthy(scene: Scene) -> None:
    """Give each unit its own levels, which follow load and season, drift, and age."""
    rng, units, gases = scene.rng, scene.units, len(JUDGED_GASES)
    gassiness = 0.6 * rng.standard_normal((units, 1)) + 0.8 * rng.standard_normal((units, gases))
    levels = np.minimum(MEDIAN_PPM * np.exp(gassiness * LEVEL_SPREAD), HIGHEST_PPM)

    weekend = (scene.time_us // DAY_US - SATURDAY) % 7 < 2
    scene.load[:] = scene.cycle(1, rng.normal(17 / 24, 0.08, units))
    scene.load[weekend] = 0.6 * scene.load[weekend] - 0.4

    # Warmth moves gas between paper and oil, so all gases follow it together.
    warmth = scene.load * rng.uniform(0.002, 0.02, (units, 1)).astype(np.float32)
    warmth += scene.cycle(YEAR_DAYS, rng.normal(215, 40, units)) * rng.uniform(0, 0.1, (units, 1))
    warmth += 0.006 * scene.wander(4, 1)[..., 0] + 0.025 * scene.wander(40, 1)[..., 0]
    change = scene.wander(100, gases) * np.array(SLOW_DRIFT, np.float32)
    change += 0.012 * scene.wander(18, gases)
    change += warmth[..., None]
    np.multiply(np.exp(change), levels.astype(np.float32)[:, None], out=scene.gases)

    # Ageing paper makes CO and CO2 for years, until the tank loses them as fast.
    aged_days = -AGEING_DAYS * np.expm1(-scene.days_since(0)[:, 0] / AGEING_DAYS)
    co_per_day = 0.8 * rng.random((units, 1), np.float32) ** 3
    scene.gases[..., CO] += co_per_day * aged_days
    scene.gases[..., CO2] += co_per_day * rng.uniform(3, 9, (units, 1)) * aged_days


def degas(scene: Scene, unit: int, start: int) -> None:
    """Strip most of the gas, often in an outage. Much of it is back within months."""
    rng, gases = scene.rng, len(JUDGED_GASES)
    left = scene.between(0.08, 0.3) * rng.uniform(0.7, 1.3, gases)
    regained = rng.uniform(0.4, 1.0, gases)
    still_out = np.exp(-scene.days_since(start) / scene.between(50, 200))
    scene.gases[unit, start:] *= regained + (left - regained) * still_out
    outage = scene.span(start, scene.between(2, 30))
    scene.record(unit, "degassing", scene.span(start, 0))
    if rng.random() < 0.5:
        scene.sent[unit, outage] = False
        scene.record(unit, "silence", outage)
    if rng.random() < 0.5:
        scene.events.append((unit, start, Source.degassing))


def add_stray_gassing(scene: Scene, unit: int, start: int) -> None:
    """Let warm oil make hydrogen with some methane and ethane, and level off."""
    settling_days = scene.between(60, 180)
    mix = np.array([1.0, scene.between(0.03, 0.3), scene.between(0.03, 0.4)])
    grown = -np.expm1(-scene.days_since(start) / settling_days)
    scene.gases[unit, start:, : C2H6 + 1] += scene.between(20, 120) * mix * grown
    scene.record(unit, "stray_gassing", scene.span(start, 3 * settling_days))


def share_oil_with_tap_changer(scene: Scene, unit: int) -> None:
    """Add the acetylene of ordinary switching, which follows the last weeks' tap changes."""
    busy_spells = np.sin(scene.days_since(0)[:, 0] / scene.between(5, 30) + scene.rng.uniform(0, 7))
    acetylene = scene.between(8, 80) * (1 + 0.12 * busy_spells + 0.01 * scene.load[unit])
    scene.gases[unit, :, H2] *= 0.3
    scene.gases[unit, :, : C2H2 + 1] += acetylene[:, None] * (0.2, 0.1, 0.03, 0.2, 1.0)


def fill_with_ester(scene: Scene, unit: int) -> None:
    """Add the ethane and hydrogen that a healthy natural ester holds."""
    settling = 1 - 0.3 * np.exp(-scene.days_since(0) / 400)
    scene.gases[unit][:, [H2, C2H6]] += settling * (scene.between(20, 90), scene.between(80, 400))
