"""Every classical method's answer, side by side."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.classical.pentagons import (
    PENTAGON_1_ZONES,
    PENTAGON_2_ZONES,
    pentagon_points,
    pentagon_zones,
)
from models.classical.ratio_methods import (
    above_dl_t_attention,
    dl_t_722,
    doernenburg,
    iec_60599,
    rogers,
)
from models.classical.triangles import triangle_1, triangle_4, triangle_5
from models.classical.zones import Zones, is_one_of
from models.gases import CO, DETECTION_LIMITS_PPM, FAULT_MEANINGS, three_ratios

METHOD_TITLES = {
    "duval_triangle_1": "Duval triangle 1",
    "duval_triangle_4": "Duval triangle 4",
    "duval_triangle_5": "Duval triangle 5",
    "duval_pentagon_1": "Duval pentagon 1",
    "duval_pentagon_2": "Duval pentagon 2",
    "iec_60599": "IEC 60599",
    "rogers": "Rogers",
    "doernenburg": "Doernenburg",
    "dl_t_722": "DL/T 722",
}
SUBTYPE_METHODS = ("duval_triangle_4", "duval_triangle_5", "duval_pentagon_2")
ZONE_MEANINGS = FAULT_MEANINGS | {
    "DT": "discharge mixed with overheating",
    "S": "stray gassing of the oil",
    "O": "mild overheating, paper not charred",
    "C": "overheating, paper possibly charred",
    "T3-H": "overheating above 700 °C in oil only",
    "ND": "not determined",
    "case 0": "no fault pattern",
}


def second_opinions(
    gases_ppm: NDArray[np.float64], detection_limits_ppm: ArrayLike = DETECTION_LIMITS_PPM
) -> dict[str, Zones]:
    """Return each method's answer for each row, whatever the gas levels, by `METHOD_TITLES` key.

    None means that the method lacks a gas, does not apply or has no zone for the row. Triangles 4
    and 5 answer only where they refine triangle 1.
    """
    ratios = three_ratios(gases_ppm, detection_limits_ppm)
    main_zone = triangle_1(gases_ppm)
    points = pentagon_points(gases_ppm)
    complete = ~np.isnan(gases_ppm[:, :CO].sum(axis=1))
    return {
        "duval_triangle_1": main_zone,
        "duval_triangle_4": only(is_one_of(main_zone, "PD", "T1", "T2"), triangle_4(gases_ppm)),
        "duval_triangle_5": only(is_one_of(main_zone, "T2", "T3"), triangle_5(gases_ppm)),
        "duval_pentagon_1": pentagon_zones(points, PENTAGON_1_ZONES),
        "duval_pentagon_2": pentagon_zones(points, PENTAGON_2_ZONES),
        "iec_60599": only(complete, iec_60599(ratios)),
        "rogers": only(complete, rogers(ratios)),
        "doernenburg": only(complete, doernenburg(gases_ppm, detection_limits_ppm)),
        "dl_t_722": only(complete, dl_t_722(ratios)),
    }


def votes(
    gases_ppm: NDArray[np.float64],
    opinions: dict[str, Zones],
    triangle_1_on_traces: NDArray[np.bool_],
) -> dict[str, Zones]:
    """Return those of the `second_opinions` that count for or against a fault type.

    Where none of triangle 1's own gases is high, triangle 4 takes its place.
    """
    subtype, rogers_case = opinions["duval_triangle_4"], opinions["rogers"]
    return {
        "duval_triangle_1": only(~triangle_1_on_traces, opinions["duval_triangle_1"]),
        "duval_triangle_4": only(triangle_1_on_traces & (subtype != "ND"), subtype),
        "duval_pentagon_1": opinions["duval_pentagon_1"],
        "iec_60599": opinions["iec_60599"],
        "rogers": only(rogers_case != "case 0", rogers_case),
        "doernenburg": opinions["doernenburg"],
        "dl_t_722": only(above_dl_t_attention(gases_ppm), opinions["dl_t_722"]),
    }


def only(where: NDArray[np.bool_], zones: Zones) -> Zones:
    """Return the zones where the condition holds, and None elsewhere."""
    return np.where(where, zones, np.array(None))
