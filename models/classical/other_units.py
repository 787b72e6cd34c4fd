"""Name the fault where the model does not apply: tap changers, esters and silicone."""

import numpy as np
from numpy.typing import NDArray

from models.classical.opinions import ZONE_MEANINGS
from models.classical.triangles import TRIANGLE_1_GASES, triangle_1, triangle_2
from models.classical.zones import Zones, is_one_of
from models.gases import C2H2, C2H4, C2H6, CH4, DISCHARGE_ACETYLENE_PPM, FAULTS, NO_FAULT
from models.units import UnitSettings

TAP_CHANGER_MEANINGS = {
    "N": "normal switching",
    "D1": "abnormal arcing",
    "X1": "abnormal arcing, or contacts beginning to overheat",
    "X3": "overheated contacts, or severe arcing",
    "T2": "overheated contacts, with coking",
    "T3": "overheated contacts, with heavy coking",
}
NOT_FOR_THE_MODEL = (
    "No fault is named: these gases give Duval's triangle too little to go on, and the neural "
    "network (PNN) was trained on main tanks with mineral oil."
)


def telling_gases(settings: UnitSettings) -> list[int]:
    """Return the gases of which one must be high or rising for the triangle to mean anything."""
    return [*TRIANGLE_1_GASES, *[C2H6] * settings.is_mineral]


def triangle_zones(gases_ppm: NDArray[np.float64], settings: UnitSettings) -> Zones:
    if settings.breaks_arcs:
        return triangle_2(gases_ppm)
    return triangle_1(gases_ppm, settings.fluid)


def triangle_faults(gases_ppm: NDArray[np.float64], settings: UnitSettings) -> NDArray[np.int8]:
    """Return indexes into `FAULTS`. A mixed zone names none, nor does a discharge without C2H2."""
    zones = triangle_zones(gases_ppm, settings)
    # X3 is T2 or T3 with the gas of switching mixed in, so the other two gases tell which.
    hotter = np.where(gases_ppm[:, C2H4] >= gases_ppm[:, CH4], "T3", "T2")
    zones = np.where(zones == "X3", hotter, zones)
    zones[is_one_of(zones, "D1", "D2") & (gases_ppm[:, C2H2] < DISCHARGE_ACETYLENE_PPM)] = None
    return np.select([zones == fault for fault in FAULTS], range(len(FAULTS)), NO_FAULT).astype(
        np.int8
    )


def triangle_sentence(zone: str, settings: UnitSettings) -> str:
    if settings.breaks_arcs:
        return f"Duval triangle 2 for tap changers gives {zone}: {TAP_CHANGER_MEANINGS[zone]}."
    answer = f"{zone} ({ZONE_MEANINGS[zone]})"
    if settings.is_mineral:
        heat = " In a selector, heat points to coked or overheated contacts." * zone.startswith("T")
        return f"Duval triangle 1 gives {answer}.{heat}"
    return (
        f"Duval triangle 3 for {settings.fluid.replace('_', ' ')} gives {answer}. The neural "
        "network (PNN) was trained on mineral oil, and is not used."
    )
