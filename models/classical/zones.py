"""What the methods share: percentages, tables of zones, and points in polygons."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.gases import drop_float_error

Zones = NDArray[Any]
"""One zone or class name for each row, or None where the method has no answer."""
Polygon = Sequence[tuple[float, float]]

ON_EDGE = 1e-9


def first_match(rules: Iterable[tuple[str | None, NDArray[np.bool_]]]) -> Zones:
    """Return, for each row, the name of the first rule that holds there."""
    names, holds = zip(*rules, strict=True)
    choice = np.full(len(holds[0]), len(names))
    for index in reversed(range(len(names))):
        choice[holds[index]] = index
    return np.array([*names, None], dtype=object)[choice]


def is_one_of(zones: Zones, *names: str) -> NDArray[np.bool_]:
    return np.logical_or.reduce([zones == name for name in names])


def between(values: NDArray[np.float64], low: float, high: float) -> NDArray[np.bool_]:
    """Both ends count."""
    return (values >= low) & (values <= high)


def percentages(gases_ppm: NDArray[np.float64], columns: ArrayLike) -> NDArray[np.float64]:
    """Return each gas's share of these gases, a row for each gas.

    All are NaN where one is missing or all are zero.
    """
    chosen = gases_ppm.T[np.asarray(columns)]
    with np.errstate(invalid="ignore"):
        return drop_float_error(100 * chosen / chosen.sum(axis=0))


def in_polygon(points: NDArray[np.float64], polygon: Polygon) -> NDArray[np.bool_]:
    """Return which points, shape (rows, 2), lie inside the polygon or on its edge."""
    x, y = np.ascontiguousarray(points.T)
    inside, on_edge = np.zeros((2, len(points)), dtype=bool)
    for (x0, y0), (x1, y1) in zip(polygon, [*polygon[1:], polygon[0]], strict=True):
        leftness = (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)
        inside ^= ((y0 <= y) != (y1 <= y)) & ((leftness > 0) == (y1 > y0))
        in_line = np.abs(leftness) < ON_EDGE
        if in_line.any():
            on_edge |= in_line & ((x - x0) * (x - x1) + (y - y0) * (y - y1) < ON_EDGE)
    return inside | on_edge
