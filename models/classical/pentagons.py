"""Duval's pentagons 1 and 2, based on IEEE C57.104-2019.

Corners that neighbouring zones share are identical here, so that the zones tile.
"""

import numpy as np
from numpy.typing import NDArray

from models.classical.zones import Polygon, Zones, first_match, in_polygon, percentages
from models.gases import C2H2, C2H4, C2H6, CH4, H2

PENTAGON_GASES = (H2, C2H6, CH4, C2H4, C2H2)
PENTAGON_CORNERS = [(0, 40), (-38, 12.4), (-23.5, -32.4), (23.5, -32.4), (38, 12.4)]
"""Where the axis of each of `PENTAGON_GASES` ends."""
_AXIS_ANGLES = np.radians([90, 162, 234, 306, 18])[:, np.newaxis]

_SHARED_ZONES: dict[str, Polygon] = {
    "PD": [(0, 33), (-1, 33), (-1, 24.5), (0, 24.5)],
    "D1": [(0, 40), (38, 12.4), (32, -6.1), (4, 16), (0, 1.5)],
    "D2": [(4, 16), (32, -6.1), (24.3, -30), (0, -3), (0, 1.5)],
    "S": [(0, 1.5), (-35, 3.1), (-38, 12.4), (0, 40), (0, 33), (-1, 33), (-1, 24.5), (0, 24.5)],
}
PENTAGON_1_ZONES: dict[str, Polygon] = _SHARED_ZONES | {
    "T3": [(0, -3), (24.3, -30), (23.5, -32.4), (1, -32.4), (-6, -4)],
    "T2": [(-6, -4), (1, -32.4), (-22.5, -32.4)],
    "T1": [(-6, -4), (-22.5, -32.4), (-23.5, -32.4), (-35, 3.1), (0, 1.5), (0, -3)],
}
PENTAGON_2_ZONES: dict[str, Polygon] = _SHARED_ZONES | {
    "T3-H": [(0, -3), (24.3, -30), (23.5, -32.4), (2.5, -32.4), (-3.5, -3)],
    "C": [(-3.5, -3), (2.5, -32.4), (-21.5, -32.4), (-11, -8)],
    "O": [(-3.5, -3), (-11, -8), (-21.5, -32.4), (-23.5, -32.4), (-35, 3.1), (0, 1.5), (0, -3)],
}


def pentagon_points(gases_ppm: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the area centroid of each row's five shares, shape (rows, 2).

    NaN where a gas is missing, or no two neighbouring axes have gas and so there is no area.
    """
    shares = percentages(gases_ppm, PENTAGON_GASES)
    # The shape is a fan of five triangles about the origin, all with the same angle there.
    areas = shares * np.roll(shares, -1, axis=0)
    tips = shares * np.array([np.cos(_AXIS_ANGLES), np.sin(_AXIS_ANGLES)])
    centroids = (tips + np.roll(tips, -1, axis=1)) / 3
    with np.errstate(invalid="ignore"):
        return ((centroids * areas).sum(axis=1) / areas.sum(axis=0)).T


def pentagon_zones(points: NDArray[np.float64], zones: dict[str, Polygon]) -> Zones:
    """Return the zone of each point. On an edge, the zone listed first wins."""
    return first_match((name, in_polygon(points, polygon)) for name, polygon in zones.items())
