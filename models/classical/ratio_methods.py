"""The methods that look gas ratios up in a table.

An undefined ratio (NaN) fails every comparison, so it matches only a cell that allows anything.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.classical.zones import Zones, between, first_match
from models.gases import (
    C2H2,
    C2H4,
    C2H6,
    CH4,
    CO,
    DETECTION_LIMITS_PPM,
    H2,
    gas_ratio,
    ratio_codes,
)

DOERNENBURG_L1_PPM = np.array([100, 120, 65, 50, 1, 350])
"""H2, CH4, C2H6, C2H4, C2H2 and CO, from IEEE C57.104."""
DOERNENBURG_RATIOS = ((CH4, H2), (C2H2, C2H4), (C2H2, CH4), (C2H6, C2H2))


def iec_60599(ratios: NDArray[np.float64]) -> Zones:
    """Return PD, D1, D2, T1, T2 or T3 from `three_ratios`. Where D1 and D2 overlap, D2."""
    c2h2_c2h4, ch4_h2, c2h4_c2h6 = ratios.T
    sparking, arcing = _iec_discharges(ratios)
    return first_match(
        [
            ("PD", (ch4_h2 < 0.1) & (c2h4_c2h6 < 0.2)),
            ("D2", arcing),
            ("D1", sparking),
            ("T1", (ch4_h2 > 1) & (c2h4_c2h6 < 1)),
            ("T2", (c2h2_c2h4 < 0.1) & (ch4_h2 > 1) & between(c2h4_c2h6, 1, 4)),
            ("T3", (c2h2_c2h4 < 0.2) & (ch4_h2 > 1) & (c2h4_c2h6 > 4)),
        ]
    )


def in_iec_overlap(ratios: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return where IEC 60599's table fits both D1 and D2."""
    sparking, arcing = _iec_discharges(ratios)
    return sparking & arcing


def _iec_discharges(ratios: NDArray[np.float64]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    c2h2_c2h4, ch4_h2, c2h4_c2h6 = ratios.T
    return (
        (c2h2_c2h4 > 1) & between(ch4_h2, 0.1, 0.5) & (c2h4_c2h6 > 1),
        between(c2h2_c2h4, 0.6, 2.5) & between(ch4_h2, 0.1, 1) & (c2h4_c2h6 > 2),
    )


def rogers(ratios: NDArray[np.float64]) -> Zones:
    """Return PD, D2, T1, T2, T3 or "case 0" from `three_ratios`, based on IEEE C57.104.

    Rogers calls case 0 normal, but it says nothing of how much gas there is.
    """
    c2h2_c2h4, ch4_h2, c2h4_c2h6 = ratios.T
    no_arc = c2h2_c2h4 < 0.1
    return first_match(
        [
            ("case 0", no_arc & between(ch4_h2, 0.1, 1) & (c2h4_c2h6 < 1)),
            ("PD", no_arc & (ch4_h2 < 0.1) & (c2h4_c2h6 < 1)),
            ("D2", between(c2h2_c2h4, 0.1, 3) & between(ch4_h2, 0.1, 1) & (c2h4_c2h6 > 3)),
            ("T1", no_arc & between(ch4_h2, 0.1, 1) & between(c2h4_c2h6, 1, 3)),
            ("T2", no_arc & (ch4_h2 > 1) & between(c2h4_c2h6, 1, 3)),
            ("T3", no_arc & (ch4_h2 > 1) & (c2h4_c2h6 > 3)),
        ]
    )


def doernenburg(
    gases_ppm: NDArray[np.float64], detection_limits_ppm: ArrayLike = DETECTION_LIMITS_PPM
) -> Zones:
    """Return thermal, PD or arcing, where there is enough gas for the method to apply."""
    ch4_h2, c2h2_c2h4, c2h2_ch4, c2h6_c2h2 = (
        gas_ratio(gases_ppm, *pair, detection_limits_ppm) for pair in DOERNENBURG_RATIOS
    )
    no_arc = (c2h2_ch4 < 0.3) & (c2h6_c2h2 > 0.4)
    arc = (c2h2_c2h4 > 0.75) & (c2h2_ch4 > 0.3) & (c2h6_c2h2 < 0.4)
    return first_match(
        [
            (None, ~_doernenburg_applies(gases_ppm)),
            ("thermal", no_arc & (ch4_h2 > 1) & (c2h2_c2h4 < 0.75)),
            ("PD", no_arc & (ch4_h2 < 0.1)),
            ("arcing", arc & (ch4_h2 > 0.1) & (ch4_h2 < 1)),
        ]
    )


def _doernenburg_applies(gases_ppm: NDArray[np.float64]) -> NDArray[np.bool_]:
    gases_ppm = gases_ppm[:, : CO + 1]
    multiples = (gases_ppm / DOERNENBURG_L1_PPM[: gases_ppm.shape[1]]).T
    above = multiples > 1
    return np.logical_and.reduce(
        [
            (multiples[[H2, CH4, C2H4, C2H2]] > 2).any(axis=0),
            above[C2H6] | above[CO:].any(axis=0),
            *(above[top] | above[bottom] for top, bottom in DOERNENBURG_RATIOS),
        ]
    )


def dl_t_722(ratios: NDArray[np.float64]) -> Zones:
    """Return PD, D1, D2, T1, T2 or T3 from `three_ratios`, based on DL/T 722's code table."""
    first, second, third = ratio_codes(ratios).T
    return first_match(
        [
            ("D1", (first == 2) & ~np.isnan(second)),
            ("D2", (first == 1) & ~np.isnan(second)),
            (None, first != 0),
            ("T3", third == 2),
            ("T2", (second == 2) & (third == 1)),
            ("T1", ((second == 0) & (third <= 1)) | ((second == 2) & (third == 0))),
            ("PD", (second == 1) & (third == 0)),
        ]
    )


def above_dl_t_attention(gases_ppm: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return where there is enough gas for DL/T 722's code to count, for units up to 220 kV."""
    hydrocarbons = gases_ppm[:, CH4:CO].sum(axis=1)
    return (gases_ppm[:, H2] > 150) | (hydrocarbons > 150) | (gases_ppm[:, C2H2] > 5)
