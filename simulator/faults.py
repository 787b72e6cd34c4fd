"""Faults: what gas each class makes, how fast, and what the inspection finds."""

from typing import NamedTuple

import numpy as np

from models.gases import C2H2, C2H4, CH4, CO, H2, JUDGED_GASES
from simulator.oil import degas
from simulator.scene import Finding, Onset, Scene


class Signature(NamedTuple):
    mix: tuple[float, ...]
    """Typical percentages of the five fault gases."""
    key_gas: int
    ppm_per_day: tuple[float, float]
    """Range of the key gas's rate."""
    burst_ppm: tuple[float, float]
    """Range of the key gas's step at a sudden onset."""


# More energy breaks stronger bonds: hydrogen, then methane and ethane, ethylene, acetylene.
# Each mix lies inside its class's zone in both Duval's triangle 1 and the IEC 60599 ratio table.
SIGNATURES = {
    "PD": Signature((93.0, 6.0, 0.9, 0.05, 0.01), H2, (3, 60), (100, 1500)),
    "D1": Signature((47.0, 10.0, 2.5, 7.5, 33.0), C2H2, (0.25, 3), (5, 100)),
    "D2": Signature((37.0, 13.0, 3.5, 20.0, 26.5), C2H2, (0.25, 3), (5, 150)),
    "T1": Signature((19.0, 45.0, 30.0, 6.0, 0.02), CH4, (0.8, 5), (30, 150)),
    "T2": Signature((14.0, 43.0, 15.0, 28.0, 0.1), C2H4, (0.8, 8), (30, 250)),
    "T3": Signature((12.0, 26.0, 8.0, 52.5, 1.5), C2H4, (0.8, 12), (30, 400)),
}
# Wide enough that a fault often strays into a neighbouring zone, as inspected faults do.
MIX_SPREAD = 0.45
LAB_ERROR = 0.08


def add_fault(
    scene: Scene, unit: int, start: int, fault: str, onset: Onset, *, repair: bool
) -> Finding:
    """Run a fault until its inspection. A repair then degasses the oil; otherwise the gas stays."""
    rng, signature = scene.rng, SIGNATURES[fault]
    mix = np.zeros(len(JUDGED_GASES))
    mix[:CO] = signature.mix * rng.lognormal(0, MIX_SPREAD, CO)
    mix /= mix[signature.key_gas]
    if fault != "PD" and rng.random() < 0.35:  # The fault reaches paper.
        mix[CO:] = scene.between(0.5, 3) * np.array([1, scene.between(1.5, 6)])

    active = scene.span(start, rng.uniform(45, 120))
    days = scene.days_since(start)[: active.stop - start, 0] + scene.step_days
    rate = scene.between(*signature.ppm_per_day) * (1 + 0.4 * scene.load[unit, active])
    if onset == "gradual":
        made = np.cumsum(rate * np.minimum(days / scene.between(1, 20), 1)) * scene.step_days
    else:
        mixing_days = scene.between(0.5, 3) / 24
        made = scene.between(*signature.burst_ppm) * -np.expm1(-days / mixing_days)
        flashover = signature.key_gas == C2H2 and rng.random() < 0.5
        if not flashover:  # A single flashover leaves the gas flat.
            made += np.cumsum(rate) * scene.step_days
    scene.gases[unit, active] += made[:, None] * mix
    scene.record(unit, fault, active, onset)

    last = active.stop - 1
    sample = scene.gases[unit, last, :CO] * rng.lognormal(0, LAB_ERROR, CO)
    remaining = np.ones(1)
    if repair and active.stop < scene.steps:
        degas(scene, unit, active.stop)
        # The paper gives back a tenth or so of the fault's gas.
        returned = -np.expm1(-scene.days_since(active.stop) / scene.between(50, 150))
        remaining = 0.03 + rng.uniform(0.05, 0.12) * returned
    scene.gases[unit, active.stop :] += made[-1] * mix * remaining
    time_us = int(scene.time_us[unit, last])
    return Finding(scene.names[unit], time_us, fault, tuple(sample.round(1).tolist()))
