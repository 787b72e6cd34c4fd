"""Duval's triangle 1 as a vote, blurred by measurement noise: physics to temper the data."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from models.classical.triangles import triangle_1
from models.gases import C2H2, C2H4, CH4, FAULT_GASES, FAULTS

STEP, REACH, NOISE = 0.04, 80, 0.08
"""The table's step in decades, its steps each way from 1, and the blur in decades."""
MIXED_ZONE = {"D1": 0.1, "D2": 0.4, "T2": 0.1, "T3": 0.4}
FLOORS_PPM = np.array([0.5, 0.01, 0.001])
MUCH_GAS_FROM_PPM = 1000.0
"""The five gases' total from which the triangle gains weight, until there is ten times as much."""

_TRIANGLE = np.array([CH4, C2H4, C2H2])


def much_gas(gases_ppm: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return 0 to 1: how surely a fault's own gas has swamped what the oil held before.

    The triangle reads all gas as the fault's, so it is at its best there, where cases are fewest.
    """
    decades = np.log10(np.maximum(gases_ppm.sum(axis=1) / MUCH_GAS_FROM_PPM, 1))
    return np.minimum(decades, 1)


def duval_vote(gases_ppm: NDArray[np.float64]) -> NDArray[np.float32]:
    """Return the chance of each of `FAULTS` by the triangle alone, shape (rows, 6)."""
    logs = np.log10(gases_ppm.T.take(_TRIANGLE, axis=0) + FLOORS_PPM[:, None])
    steps = np.rint((logs[1:] - logs[0]) / STEP)
    cells = np.minimum(np.maximum(steps, -REACH), REACH).astype(np.intp) + REACH
    return _table()[cells[0], cells[1]]


@cache
def _table() -> NDArray[np.float32]:
    """Return the vote over a grid of C2H4/CH4 and C2H2/CH4."""
    axis = STEP * np.arange(-REACH, REACH + 1)
    gases = np.ones((len(axis), len(axis), len(FAULT_GASES)))
    gases[..., C2H4], gases[..., C2H2] = 10 ** axis[:, None], 10**axis
    zones = triangle_1(gases.reshape(-1, len(FAULT_GASES))).reshape(len(axis), -1)
    mixed = zones == "DT"
    votes = np.array([(zones == fault) + MIXED_ZONE.get(fault, 0) * mixed for fault in FAULTS])
    blur = np.exp(-0.5 * np.square((axis[:, None] - axis) / NOISE).clip(max=100))
    blur /= blur.sum(axis=1, keepdims=True)
    return np.moveaxis(blur @ votes @ blur.T, 0, -1).astype(np.float32, order="C")
