"""The faults that a mixture of gases rules out, whatever any model has learned.

Acetylene needs the heat of a spark, ethylene a hot spot, and partial discharge makes mostly
hydrogen. The lines are drawn wide: none rules out the finding in any of the 117 inspected IEC TC 10
cases.
"""

import numpy as np
from numpy.typing import NDArray

from models.gases import C2H2, DETECTION_LIMITS_PPM, DISCHARGE_ACETYLENE_PPM, FAULT_GASES, FAULTS
from models.learning.features import Samples, has_gases

# Shares of the four hydrocarbons.
LEAST_DISCHARGE_ACETYLENE = 0.01
DOMINANT_ACETYLENE = 0.25
"""The largest of the four always has this much."""
LEAST_HOT_SPOT_ETHYLENE = 0.02

# Shares of all five gases.
CLEAR_ACETYLENE = 0.1
"""A trace is within a monitor's error, so it counts only where little else has formed."""
LEAST_PD_HYDROGEN = 0.1
LEAST_THERMAL_HYDROCARBONS = 0.01
DOMINANT_ETHYLENE = 0.5


def possible_faults(samples: Samples) -> NDArray[np.bool_]:
    """Return which of `FAULTS` each row could have, shape (rows, 6). One at least always can."""
    possible = np.ones((len(FAULTS), len(samples)), dtype=bool)
    if not has_gases(samples):  # Three ratios tell only whether there is acetylene.
        possible[1:3] = samples[:, 0] > 0
        return possible.T
    h2, ch4, c2h6, c2h4, c2h2 = samples.T[: len(FAULT_GASES)]
    hydrocarbons = ch4 + c2h6 + c2h4 + c2h2
    total = h2 + hydrocarbons
    clear = np.minimum(CLEAR_ACETYLENE * total, DISCHARGE_ACETYLENE_PPM)
    least = np.maximum(LEAST_DISCHARGE_ACETYLENE * hydrocarbons, DETECTION_LIMITS_PPM[C2H2])
    discharge = c2h2 >= np.maximum(clear, least)
    other = ~discharge | (c2h2 < DOMINANT_ACETYLENE * hydrocarbons)
    cool = other & (c2h4 <= DOMINANT_ETHYLENE * total)
    heat = hydrocarbons >= LEAST_THERMAL_HYDROCARBONS * total
    possible[0] = cool & (h2 >= LEAST_PD_HYDROGEN * total)
    possible[1:3] = discharge
    possible[3] = cool & heat
    possible[4:] = other & heat & (c2h4 >= LEAST_HOT_SPOT_ETHYLENE * hydrocarbons)
    return possible.T
