"""The gases, the fault classes and the three diagnostic ratios."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.channels import GAS_CHANNELS

GASES = tuple(channel.name for channel in GAS_CHANNELS)
H2, CH4, C2H6, C2H4, C2H2, CO, CO2, O2, N2 = range(len(GASES))
FAULT_GASES = GASES[:CO]
JUDGED_GASES = GASES[:O2]
FORMULAS = tuple(channel.label for channel in GAS_CHANNELS)

FAULTS = ("PD", "D1", "D2", "T1", "T2", "T3")
NO_FAULT = -1
DISCHARGES = [FAULTS.index("D1"), FAULTS.index("D2")]
DISCHARGE_ACETYLENE_PPM = 2.0
"""Less acetylene than this is within a monitor's error, and no ground for naming a discharge."""
FAULT_MEANINGS = {
    "PD": "partial discharge",
    "D1": "sparking",
    "D2": "arcing",
    "T1": "overheating below 300 °C",
    "T2": "overheating at 300 to 700 °C",
    "T3": "overheating above 700 °C",
}

RATIOS = ("c2h2_c2h4", "ch4_h2", "c2h4_c2h6")
DETECTION_LIMITS_PPM = (5.0, 1.0, 1.0, 1.0, 0.5)


def drop_float_error(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Put values that belong on a boundary back on it: 0.3 / 3 is 0.1, not 0.09999999999999999.

    Twelve decimals is far finer than any measurement, so nothing else crosses a boundary.
    """
    return values.round(12)


def gas_ratio(
    gases_ppm: NDArray[np.float64],
    top: int,
    bottom: int,
    detection_limits_ppm: ArrayLike = DETECTION_LIMITS_PPM,
) -> NDArray[np.float64]:
    """Return one ratio for rows of gases: NaN if either is missing or neither is detected.

    An undetected gas counts as its detection limit, so x/0 is large and never 0. The exceptions
    keep an absent gas from suggesting a fault: undetected acetylene counts as 0, and so does
    undetected ethylene over ethane.
    """
    limits = np.asarray(detection_limits_ppm)
    above, below = gases_ppm[:, top], gases_ppm[:, bottom]
    top_absent, bottom_absent = above < limits[..., top], below < limits[..., bottom]
    ratio = np.maximum(above, limits[..., top]) / np.maximum(below, limits[..., bottom])
    ratio[top_absent & bottom_absent] = np.nan
    if top == C2H2 or (top, bottom) == (C2H4, C2H6):
        ratio[top_absent & ~np.isnan(below)] = 0.0
    elif bottom == C2H2:
        ratio[bottom_absent & ~np.isnan(above)] = np.inf
    return drop_float_error(ratio)


def three_ratios(
    gases_ppm: NDArray[np.float64], detection_limits_ppm: ArrayLike = DETECTION_LIMITS_PPM
) -> NDArray[np.float64]:
    """Return C2H2/C2H4, CH4/H2 and C2H4/C2H6, shape (rows, 3)."""
    pairs = ((C2H2, C2H4), (CH4, H2), (C2H4, C2H6))
    return np.column_stack([gas_ratio(gases_ppm, *pair, detection_limits_ppm) for pair in pairs])


def ratio_codes(ratios: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the DL/T 722 digit, 0, 1 or 2, of each of the three ratios. NaN passes through."""
    digits_by_band = np.array([(0, 1, 0), (1, 0, 0), (1, 2, 1), (2, 2, 2)])
    codes = digits_by_band[np.digitize(ratios, (0.1, 1, 3)), (0, 1, 2)]
    return np.where(np.isnan(ratios), np.nan, codes)
