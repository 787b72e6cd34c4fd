"""Signs that add to a diagnosis but never set a status or name a fault."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.classical.triangles import triangle_2
from models.classical.zones import Zones, first_match
from models.gases import (
    C2H2,
    C2H4,
    CO,
    CO2,
    DETECTION_LIMITS_PPM,
    H2,
    N2,
    O2,
    drop_float_error,
    gas_ratio,
)
from models.standards.limits import SEALED_O2_N2
from models.units import UnitSettings

Flags = NDArray[np.bool_] | np.bool_ | bool

IEC_TYPICAL_PPM = (150, 130, 90, 280, 20, 600, 14_000)
"""The upper ends of IEC 60599's 90 % typical ranges, in the order of `JUDGED_GASES`."""
IEC_TYPICAL_TAP_CHANGER_C2H2_PPM = 280
ARCING_KEY_SHARE = 0.1
"""Our line between hydrogen alone and hydrogen with acetylene, as a share of the combustibles."""
PAPER_NOTES = {
    "involved": "CO is over 1,000 ppm and CO2/CO under 3, with hydrocarbons: the fault may involve "
    "paper. Confirm with furans.",
    "ageing": "CO2 is over 10,000 ppm and CO2/CO over 20: the paper may be ageing slowly, under "
    "140 °C. Confirm with furans.",
    "oxidation": "This CO comes without hydrocarbons, which points to the oil oxidising rather "
    "than to hot paper.",
}
TAP_CHANGER_NOTE = (
    "C2H2/H2 is as high as in a tap changer's gas, which may be reaching the main tank, "
    "although real sparking can look the same. Compare a sample from the tap changer."
)


def key_gas(gases_ppm: NDArray[np.float64]) -> Zones:
    """Return what the largest combustible gas suggests: PD, arcing, hot oil or hot paper.

    Applied by rote like this, the method is wrong or silent about half the time.
    """
    combustibles = np.nan_to_num(gases_ppm[:, :CO2])
    total, largest = combustibles.sum(axis=1), combustibles.argmax(axis=1)
    with_acetylene = gases_ppm[:, C2H2] >= ARCING_KEY_SHARE * total
    return first_match(
        [
            (None, ~(gases_ppm[:, :CO].sum(axis=1) > 0)),
            ("arcing", np.isin(largest, (H2, C2H2)) & with_acetylene),
            ("PD", largest == H2),
            ("hot oil", largest == C2H4),
            ("hot paper", largest == CO),
        ]
    )


def paper_sign(gases_ppm: NDArray[np.float64], has_hydrocarbons: Flags, has_co: Flags) -> Zones:
    """Return a key of `PAPER_NOTES`, based on IEEE C57.104's clause D.8.

    The two flags say where a hydrocarbon, and where CO, is high or rising.
    """
    co, co2 = gases_ppm[:, CO], gases_ppm[:, CO2]
    much_co, low_ratio = co > 1000, co2 < drop_float_error(3 * co)
    return first_match(
        [
            ("involved", much_co & low_ratio & has_hydrocarbons),
            ("ageing", (co2 > 10_000) & (co2 > drop_float_error(20 * co))),
            ("oxidation", (much_co | (low_ratio & has_co)) & np.logical_not(has_hydrocarbons)),
        ]
    )


def paper_note(sign: str, settings: UnitSettings) -> str:
    ester = " Overheated ester makes much CO and CO2 by itself." * settings.fluid.endswith("ester")
    return PAPER_NOTES[sign] + ester


def suggests_tap_changer(
    gases_ppm: NDArray[np.float64], detection_limits_ppm: ArrayLike = DETECTION_LIMITS_PPM
) -> NDArray[np.bool_]:
    """Return where a main tank's gas looks like a tap changer's, whose hydrogen escapes first.

    IEEE C57.104 takes C2H2/H2 from 3. From 2 will do if the mix is that of normal switching.
    """
    ratio = gas_ratio(gases_ppm, C2H2, H2, detection_limits_ppm)
    return (ratio >= 3) | ((ratio > 2) & (triangle_2(gases_ppm) == "N"))


def looks_sealed(gases_ppm: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return where O2/N2 points to the IEEE C57.104 tables' column for sealed units."""
    o2, n2 = gases_ppm[:, O2], gases_ppm[:, N2]
    return (n2 > 0) & (o2 <= drop_float_error(SEALED_O2_N2 * n2))


def oxygen_contradicts(gases_ppm: NDArray[np.float64], *, sealed: bool) -> NDArray[np.bool_]:
    """Return where O2/N2 points to the other column."""
    return (gases_ppm[:, O2] > 0) & (gases_ppm[:, N2] > 0) & (looks_sealed(gases_ppm) != sealed)


def above_iec_typical(gases_ppm: NDArray[np.float64], *, tap_changer: bool) -> NDArray[np.bool_]:
    """Return which of `JUDGED_GASES` exceed IEC 60599's typical values, shape (rows, 7)."""
    typical = np.array(IEC_TYPICAL_PPM)
    if tap_changer:
        typical[C2H2] = IEC_TYPICAL_TAP_CHANGER_C2H2_PPM
    return gases_ppm[:, :O2] > typical
