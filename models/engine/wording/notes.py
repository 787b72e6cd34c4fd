"""Signs of where to look: the paper, a joint, a tap changer. None changes a status."""

import numpy as np

from models.classical.supporting import (
    TAP_CHANGER_NOTE,
    paper_note,
    paper_sign,
    suggests_tap_changer,
)
from models.engine.state import ACETYLENE, FROM_MONITOR, GASSING
from models.gases import C2H2, CH4, CO, CO2, H2
from models.units import UnitSettings

HYDROCARBONS = (1 << CO) - (1 << CH4)
LOAD_NOTE = (
    "The gassing follows the load: CH4 and C2H4 have risen fastest on the days of highest load, "
    "which points to a current-carrying joint or contact."
)


def notes(state: np.void, settings: UnitSettings) -> list[str]:
    found = []
    if state["load"]["is_followed"] and state["alerts"][GASSING]["held"][FROM_MONITOR].any():
        found.append(LOAD_NOTE)
    witnesses = state["witnesses"]
    notable = (witnesses["over_typical"] | witnesses["rising"]).tolist()
    arced = (
        state["alerts"]["gases"][ACETYLENE] * bool(state["alerts"]["status"][ACETYLENE])
    ).tolist()
    for source, gases in enumerate(np.bitwise_or(notable, arced).tolist()):
        if not (gases and settings.is_main_tank):
            continue
        ppm = witnesses["gases"]["ppm"][source, None].astype(float)
        if gases >> C2H2 & 1 and ppm[0, C2H2] > ppm[0, H2]:
            found += [TAP_CHANGER_NOTE] * int(
                suggests_tap_changer(ppm, settings.detection_limits_ppm)[0]
            )
        has_co = bool(gases >> CO & 1)
        if has_co or gases >> CO2 & 1 or ppm[0, CO] > 1000:
            sign = paper_sign(ppm, bool(gases & HYDROCARBONS), has_co)[0]
            found += [paper_note(sign, settings)] if sign else []
    return list(dict.fromkeys(found))
