"""Duval's triangles 1 to 5, based on IEC 60599, IEEE C57.104-2019 and Duval's own figures.

Only the second has a normal zone. The rest name a fault for any healthy unit: judge severity first.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.classical.zones import Zones, first_match, percentages
from models.gases import C2H2, C2H4, C2H6, CH4, H2

TRIANGLE_1_GASES = (CH4, C2H4, C2H2)
TRIANGLE_1_CORNERS = np.array([(50, 50 * np.sqrt(3)), (100, 0), (0, 0)])
"""Where 100 % of each of `TRIANGLE_1_GASES` is drawn: top, right and left."""
ETHYLENE_LINES = {
    "mineral": (20, 23, 50),
    "natural_ester": (43, 25, 63),  # Measured in soybean ester.
    "synthetic_ester": (39, 26, 68),
    "silicone": (16, 9, 46),
}
"""The % of C2H4 that parts T1 from T2, D1 from D2 and T2 from T3. Another fluid's: triangle 3."""


def triangle_1(gases_ppm: NDArray[np.float64], fluid: str = "mineral") -> Zones:
    """Return PD, D1, D2, DT (mixed), T1, T2 or T3."""
    t1_t2, d1_d2, t2_t3 = ETHYLENE_LINES[fluid]
    ch4, c2h4, c2h2 = percentages(gases_ppm, TRIANGLE_1_GASES)
    return first_match(
        [
            (None, np.isnan(ch4)),
            ("PD", ch4 >= 98),
            ("T1", (c2h2 < 4) & (c2h4 < t1_t2)),
            ("T2", (c2h2 < 4) & (c2h4 < t2_t3)),
            ("T3", (c2h2 < 15) & (c2h4 >= t2_t3)),
            ("D1", (c2h2 >= 13) & (c2h4 < d1_d2)),
            ("D2", (c2h2 >= 29) | ((c2h2 >= 13) & (c2h4 < 40))),
            ("DT", ~np.isnan(ch4)),
        ]
    )


def triangle_2(gases_ppm: NDArray[np.float64]) -> Zones:
    """Return N (normal), D1, X1, X3, T2 or T3, for a tap changer that breaks arcs in oil."""
    ch4, c2h4, c2h2 = percentages(gases_ppm, TRIANGLE_1_GASES)
    return first_match(
        [
            (None, np.isnan(ch4)),
            ("X3", (c2h4 > 23) & (c2h2 > 15)),
            ("T3", c2h4 >= 50),
            ("T2", c2h4 > 23),
            ("X1", ch4 > 19),
            ("N", (ch4 >= 2) & (c2h4 >= 6)),
            ("D1", ~np.isnan(ch4)),
        ]
    )


def triangle_4(gases_ppm: NDArray[np.float64]) -> Zones:
    """Return the subtype of a low-energy fault: PD, S, O, C or ND."""
    h2, ch4, c2h6 = percentages(gases_ppm, (H2, CH4, C2H6))
    return first_match(
        [
            (None, np.isnan(ch4)),
            ("PD", (c2h6 < 1) & (ch4 >= 2) & (ch4 < 15)),
            ("O", (c2h6 >= 30) & (h2 < 9)),
            ("ND", c2h6 >= 46),
            ("C", (c2h6 < 24) & (ch4 >= 36)),
            ("C", (c2h6 >= 24) & (c2h6 < 30) & (h2 < 15)),
            ("S", ~np.isnan(ch4)),
        ]
    )


def triangle_5(gases_ppm: NDArray[np.float64]) -> Zones:
    """Return the subtype of a hot fault: PD, S, O, C, T2, T3 or ND."""
    ch4, c2h4, c2h6 = percentages(gases_ppm, (CH4, C2H4, C2H6))
    return first_match(
        [
            (None, np.isnan(ch4)),
            ("PD", (c2h4 < 1) & (c2h6 >= 2) & (c2h6 < 14)),
            ("S", (c2h4 < 10) & (c2h6 >= 14) & (c2h6 < 54)),
            ("O", c2h4 < 10),
            ("T2", (c2h4 < 35) & (c2h6 < 12)),
            ("ND", (c2h4 < 35) & (c2h6 >= 30)),
            ("T3", (c2h6 < 12) | (c2h6 >= 30) | (c2h4 >= 70) | ((c2h4 >= 50) & (c2h6 < 14))),
            ("C", ~np.isnan(ch4)),
        ]
    )


def triangle_1_points(gases_ppm: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return where each row is drawn, shape (rows, 2). NaN where the triangle has no answer."""
    return _project(percentages(gases_ppm, TRIANGLE_1_GASES).T)


def _project(shares: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(shares) @ TRIANGLE_1_CORNERS / 100


_ZONE_SHARES = {
    "PD": [(100, 0, 0), (98, 2, 0), (98, 0, 2)],
    "T1": [(98, 2, 0), (80, 20, 0), (76, 20, 4), (96, 0, 4), (98, 0, 2)],
    "T2": [(80, 20, 0), (50, 50, 0), (46, 50, 4), (76, 20, 4)],
    "T3": [(50, 50, 0), (0, 100, 0), (0, 85, 15), (35, 50, 15)],
    "D1": [(87, 0, 13), (64, 23, 13), (0, 23, 77), (0, 0, 100)],
    "D2": [(64, 23, 13), (47, 40, 13), (31, 40, 29), (0, 71, 29), (0, 23, 77)],
    "DT": [
        *[(96, 0, 4), (46, 50, 4), (35, 50, 15), (0, 85, 15)],
        *[(0, 71, 29), (31, 40, 29), (47, 40, 13), (87, 0, 13)],
    ],
}
TRIANGLE_1_ZONES = {
    zone: [(x, y) for x, y in _project(shares).tolist()] for zone, shares in _ZONE_SHARES.items()
}
"""Outlines for drawing. A test holds them to `triangle_1`."""
