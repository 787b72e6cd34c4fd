"""Water in the insulating fluid: its limits in service, and how near it is to saturation."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray

from models.standards.limits import OWN_LIMIT, figure
from models.units import UnitSettings

SATURATION = {
    "mineral": (7.0895, 1567.0),
    "natural_ester": (5.33, 693.0),
    "synthetic_ester": (5.42, 629.0),
    "silicone": (5.93, 1069.0),
}
"""A and B in log10(mg/kg) = A - B / kelvin, for new fluid: from IEC 60422 and IEC 62975."""
KELVIN = 273.15
VERY_WET_PERCENT = 30.0
PAPER_BY_SATURATION = (
    (5, "dry"),
    (20, "moderately wet"),
    (VERY_WET_PERCENT, "wet"),
    (np.inf, "very wet"),
)
"""Percent of saturation, as IEC 60422's guide to the paper."""

CLASS_TOPS_KV = (72.5, 170.0)
CLASS_NAMES = ("up to 72.5 kV", "72.5 to 170 kV", "above 170 kV")
GOOD_AND_POOR = {
    "mineral": ("IEC 60422", ((30, 40), (20, 30), (15, 20))),
    "natural_ester": ("IEC 62975", ((200, 400), (150, 350), (100, 300))),
}
"""By voltage class, in mg/kg: good is under the first, and poor is over the second."""
TAP_CHANGER_MG_KG = (30, 40)
SYNTHETIC_ESTER_MG_KG = (200, 400)
SILICONE_MG_KG = (40, 60)
"""We found no published limit. These are 20 and 30 % of saturation at 20 °C."""
MOISTURE_ADVICE = (
    "Sample again for water and breakdown voltage, with the oil's temperature. Check the breather "
    "and seals, and avoid sudden heavy load until it is dried."
)


@dataclass(frozen=True, slots=True)
class WaterLimits:
    caution: float
    warning: float
    source: str


def water_limits(settings: UnitSettings) -> WaterLimits:
    if settings.fluid == "silicone":
        limits, source = SILICONE_MG_KG, "dgawatch's limit for silicone"
    elif settings.fluid == "synthetic_ester":
        limits, source = SYNTHETIC_ESTER_MG_KG, "based on IEC 61203"
    elif settings.is_mineral and not settings.is_main_tank:
        limits, source = TAP_CHANGER_MG_KG, "IEC 60422, tap changers"
    else:
        standard, by_class = GOOD_AND_POOR[settings.fluid]
        index = sum((settings.kv or 0) > top for top in CLASS_TOPS_KV)
        unset = "" if settings.kv else ", as `kv` is not set"
        limits, source = by_class[index], f"{standard}, {CLASS_NAMES[index]}{unset}"
    if own := settings.water_warning:
        return WaterLimits(own * limits[0] / limits[1], own, OWN_LIMIT)
    return WaterLimits(*limits, source)


def relative_saturation(
    water_mg_kg: ArrayLike, oil_celsius: ArrayLike, fluid: str
) -> NDArray[np.float64]:
    """Return the percent of what the fluid can hold at that temperature. NaN passes through."""
    a, b = SATURATION[fluid]
    return 100 * np.asarray(water_mg_kg) / 10 ** (a - b / (np.asarray(oil_celsius) + KELVIN))


def water_sentence(water: float, celsius: float, settings: UnitSettings, when: str = "") -> str:
    limits = water_limits(settings)
    tier = "warning" if water > limits.warning else "caution"
    limit = getattr(limits, tier)
    text = (
        f"Water is {figure(water)} mg/kg{when}, {'above' if water > limit else 'within'} the "
        f"{tier} limit of {figure(limit)} mg/kg ({limits.source})."
    )
    if water <= limits.warning and not settings.kv:
        strictest = water_limits(replace(settings, kv=2 * CLASS_TOPS_KV[-1])).warning
        if water > strictest:
            text += f" That would be a warning in a unit {CLASS_NAMES[-1]}, so set `kv`."
    if np.isnan(percent := float(relative_saturation(water, celsius, settings.fluid))):
        return text
    paper = next(word for top, word in PAPER_BY_SATURATION if percent <= top)
    guide = f", which suggests {paper} paper" if settings.is_main_tank else ""
    return f"{text} Its relative saturation is {figure(percent)} % at {figure(celsius)} °C{guide}."
