"""Tap changers that break arcs in oil, as a laboratory's samples show them."""

import numpy as np

from models.channels import OIL_CHANNELS
from models.gases import CO, GASES
from models.readings import Readings, Source
from simulator.scene import Episode, Scene

SAMPLE_DAYS = 30
SWITCHING_MIX = (1.2, 0.1, 0.01, 0.13, 1.0)
"""The five fault gases for each ppm of acetylene: the middle of triangle 2's normal zone."""
COKING_MIX = (0.3, 0.45, 0.25, 1.0, 0.02)
LAB_ERROR = 0.1


def with_tap_changers(
    scene: Scene, readings: Readings, units: list[int], heating: float
) -> Readings:
    """Add a compartment to each of these units. A share `heating` of them coke their contacts."""
    rng = scene.rng
    steps = np.arange(0, scene.steps, max(1, round(SAMPLE_DAYS / scene.step_days)))
    names, days = [f"{scene.names[unit]} tap changer" for unit in units], steps * scene.step_days
    gases = np.full((len(units), len(steps), len(GASES)), np.nan)
    for index, unit in enumerate(units):
        usual = scene.between(100, 5000)
        ppm = np.outer(usual * rng.lognormal(0, 0.25, len(steps)), SWITCHING_MIX)
        if index < round(heating * len(units)) and len(steps) > 1:
            first = max(len(steps) // 2, 1)
            coked = usual * np.maximum(days - days[first - 1], 0) / scene.between(10, 30)
            ppm += np.outer(coked, COKING_MIX)
            times = scene.time_us[unit, steps[[first, -1]]].tolist()
            scene.truth.append(Episode(names[index], "contact_heating", *times))
        gases[index, :, :CO] = (ppm * rng.lognormal(0, LAB_ERROR, ppm.shape)).round()

    time_us = scene.time_us[units][:, steps].ravel()
    order = np.argsort(time_us, kind="stable")
    at = np.searchsorted(np.maximum.accumulate(readings.time_us), time_us[order])
    rows = np.insert(np.arange(len(readings)), at, len(readings) + order)
    no_oil = np.full((len(time_us), len(OIL_CHANNELS)), np.nan)
    return Readings(
        readings.transformers + names,
        np.r_[
            readings.unit, scene.units + np.arange(len(units), dtype=np.int32).repeat(len(steps))
        ],
        np.r_[readings.time_us, time_us],
        np.vstack([readings.gases, gases.reshape(-1, len(GASES))]),
        np.r_[readings.source, np.full(len(time_us), Source.lab, np.uint8)],
        readings.remarks,
        None if readings.oil is None else np.vstack([readings.oil, no_oil]),
    ).take(rows)
