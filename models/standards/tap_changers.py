"""Limits for a tap changer that breaks arcs in oil, whose gas grows with every operation.

Switching makes far more acetylene than ethylene, and a hot or coked contact turns that round. So
the one gas that is judged is ethylene, against limits that move with the acetylene.
"""

from typing import Any

import numpy as np

# C2H4/C2H2, from one utility's practice. Triangle 2's normal zone ends at about the first.
CAUTION_RATIO, WARNING_RATIO, ALARM_RATIO = 0.33, 2.5, 9.0
HEATING_RATIO = 0.5
"""Inside triangle 2's zone X3, heating under way, by more than a laboratory's scatter."""
OWN_PAST_FACTOR = 3.0
"""A ratio this many times the unit's usual one is a change, even if others run that high."""
# Ratios of a few ppm mean nothing, so the milder the ratio, the more ethylene it takes.
LITTLE_PPM, SOME_PPM, AMPLE_PPM, MUCH_PPM, SEVERE_PPM = 20.0, 50.0, 100.0, 400.0, 1000.0
METHANE_PERCENT = 19
RATIO_SOURCE = "set by the C2H2 in a tap changer that breaks arcs in oil"


def ethylene_limits(acetylene_ppm: Any, usual_ratio: float) -> tuple[Any, Any, Any]:
    """Return the caution, warning and alarm levels of C2H4. `usual_ratio` is 0 if not known.

    It takes numbers or arrays, and the engine compiles it.
    """
    changed = max(OWN_PAST_FACTOR * usual_ratio, CAUTION_RATIO) if usual_ratio else HEATING_RATIO
    caution = np.maximum(LITTLE_PPM, CAUTION_RATIO * acetylene_ppm)
    warning = np.minimum(
        np.maximum(SOME_PPM, WARNING_RATIO * acetylene_ppm),
        np.maximum(AMPLE_PPM, min(changed, HEATING_RATIO) * acetylene_ppm),
    )
    alarm = np.minimum(
        np.maximum(AMPLE_PPM, ALARM_RATIO * acetylene_ppm),
        np.maximum(SEVERE_PPM, WARNING_RATIO * acetylene_ppm),
    )
    return caution, np.minimum(warning, np.maximum(MUCH_PPM, caution)), alarm


def methane_limit(ethylene_ppm: Any, acetylene_ppm: Any) -> Any:
    """Return the caution level of CH4, where triangle 2's normal zone ends."""
    share = METHANE_PERCENT / (100 - METHANE_PERCENT)
    return np.maximum(MUCH_PPM, share * (ethylene_ppm + acetylene_ppm))
