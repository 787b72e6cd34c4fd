"""What an online monitor makes of the oil: noise, a limited range, and its own failures."""

from collections.abc import Callable

import numpy as np

from models.gases import C2H2, CH4, CO, CO2, H2, JUDGED_GASES
from models.readings import Source
from simulator.scene import Scene

# Noise is a floor plus a share of the level, in the order of `JUDGED_GASES`.
NOISE_FLOOR_PPM = np.array([0.15, 0.7, 0.7, 0.25, 0.1, 0.5, 4.0], np.float32)
NOISE_SHARE = np.array([0.007, 0.005, 0.018, 0.01, 0.02, 0.0015, 0.002], np.float32)
# The part of the noise that lasts a few days, relative to the part new in each reading.
LASTING_NOISE = np.array([1.7, 0.7, 0.6, 1.0, 0.4, 1.0, 1.3], np.float32)
WILD_SHARE, WILD_FACTOR = 0.05, 4
FULL_SCALE_PPM = np.array([5e3, 1e4, 1e4, 1e4, 5e3, 1e4, 1e4], np.float32)  # Vaisala OPT100.


def add_noise(scene: Scene) -> None:
    rng, shape = scene.rng, scene.gases.shape
    noise = rng.standard_normal(shape, np.float32)
    wild = rng.integers(noise.size, size=rng.binomial(noise.size, WILD_SHARE))
    noise.ravel()[wild[wild % shape[2] != C2H2]] *= WILD_FACTOR
    noise += scene.wander(2.5, shape[2]) * LASTING_NOISE
    noise *= np.exp(rng.uniform(-0.7, 0.7, (shape[0], 1, shape[2]))).astype(np.float32)
    noise *= NOISE_FLOOR_PPM + NOISE_SHARE * scene.gases
    scene.gases += noise


def pin_to_range(scene: Scene) -> None:
    over = scene.gases > FULL_SCALE_PPM
    for unit in np.flatnonzero(over.any(axis=(1, 2))).tolist():
        steps = over[unit].nonzero()[0]
        scene.record(unit, "over_range", slice(steps[0], steps[-1] + 1))
    np.clip(scene.gases, 0, FULL_SCALE_PPM, out=scene.gases)


def keep_hydrogen_and_co(scene: Scene, unit: int) -> None:
    scene.gases[unit, :, CH4:CO] = scene.gases[unit, :, CO2] = np.nan


def calibration(scene: Scene, unit: int, start: int) -> slice:
    """Step every gas the same way, each by its own amount. The operator may record it."""
    rng = scene.rng
    step = rng.choice([-1, 1]) * scene.between(0.05, 0.2) * rng.uniform(0.3, 1.5, len(JUDGED_GASES))
    scene.gases[unit, start:] *= np.exp(step)
    if rng.random() < 0.5:
        scene.events.append((unit, start, Source.calibration))
    return scene.span(start, 0)


def noisy_methane(scene: Scene, unit: int, start: int) -> slice:
    """Scatter methane upwards for months, as a poorly resolved chromatograph peak does."""
    span = scene.span(start, scene.between(60, 700))
    scatter = scene.rng.lognormal(0, 1.1, span.stop - start) - 1
    scene.gases[unit, span, CH4] += scene.between(1, 2.5) * scatter
    return span


def spike(scene: Scene, unit: int, start: int) -> slice:
    gas = scene.rng.choice(CO + 1, p=(0.25, 0.45, 0.1, 0.1, 0.03, 0.07))
    scene.gases[unit, start, gas] += scene.between(2, 10) if gas == C2H2 else scene.between(10, 150)
    return scene.span(start, 0)


def dip(scene: Scene, unit: int, start: int) -> slice:
    """Extract too little gas for one reading."""
    scene.gases[unit, start] *= scene.rng.uniform(0.3, 0.8)
    return scene.span(start, 0)


def collapse(scene: Scene, unit: int, start: int) -> slice:
    """Lose most of the hydrocarbons and CO, erratically. Hydrogen has its own sensor."""
    span = scene.span(start, scene.between(2, 100))
    rng, length = scene.rng, span.stop - start
    seen = np.minimum(scene.between(0.02, 0.2) * rng.lognormal(0, 0.7, (length, 1)), 0.9)
    scene.gases[unit, span, CH4:CO2] *= seen
    scene.gases[unit, span, CO2] *= rng.uniform(0.4, 1.1, length)
    scene.gases[unit, span, H2] *= rng.lognormal(0, 0.15, length) * rng.choice([seen.mean(), 1])
    return span


def false_acetylene(scene: Scene, unit: int, start: int) -> slice:
    """Collapse, while the failing instrument reads more and more acetylene that is not there."""
    span = collapse(scene, unit, start)
    length = span.stop - start
    creep = np.linspace(0.3, 1, length) * scene.rng.uniform(0.4, 1, length)
    scene.gases[unit, span, C2H2] += scene.between(1.5, 6) * creep
    return span


def silence(scene: Scene, unit: int, start: int) -> slice:
    """Send nothing. Back on, the hydrogen sensor reads low until it has settled."""
    span = scene.span(start, scene.between(0.5, 30))
    scene.sent[unit, span] = False
    unsettled = np.exp(-scene.days_since(span.stop)[:, 0] / scene.between(1, 10))
    scene.gases[unit, span.stop :, H2] *= 1 - scene.rng.uniform(0, 0.4) * unsettled
    return span


def dropout(scene: Scene, unit: int, start: int) -> slice:
    span = scene.span(start, scene.between(0.05, 4))
    scene.gases[unit, span] = 0
    return span


def missing_gas(scene: Scene, unit: int, start: int) -> slice:
    span = scene.span(start, scene.between(0.1, 15))
    lost = scene.rng.choice(len(JUDGED_GASES), scene.rng.integers(1, 4), replace=False)
    scene.gases[unit, span, lost] = np.nan
    return span


def frozen(scene: Scene, unit: int, start: int) -> slice:
    span = scene.span(start, scene.between(1, 14))
    scene.gases[unit, span] = scene.gases[unit, start]
    return span


# Times per transformer-year. Applied in this order, so where two overlap the later one shows.
ARTEFACTS: dict[Callable[[Scene, int, int], slice], float] = {
    calibration: 0.3,
    noisy_methane: 0.05,
    spike: 3.0,
    dip: 0.4,
    collapse: 0.08,
    false_acetylene: 0.06,
    silence: 0.6,
    dropout: 1.5,
    missing_gas: 0.3,
    frozen: 0.2,
}


def add_artefacts(scene: Scene, frequency: float) -> None:
    frequency /= max(1, scene.step_days)  # Most would come and go between sparse readings.
    for artefact, per_year in ARTEFACTS.items():
        for unit, start in scene.occurrences(per_year * frequency):
            scene.record(unit, artefact.__name__, artefact(scene, unit, start))
