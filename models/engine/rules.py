"""Each transformer's settings, laid out as the numbers that the compiled engine reads."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from models.engine.state import GAS_COUNT
from models.gases import C2H2, H2
from models.readings import YEAR_DAYS
from models.standards.limits import IEEE_TABLE_3_PPM, IEEE_TABLE_4_PPM_PER_YEAR, limits_for
from models.units import Fleet, UnitSettings

# The least rise in a week that counts as gassing, however quiet the monitor. These are our own
# choices; for ethylene it is close to the 0.5 ppm/day that monitor makers suggest.
WEEKLY_RISE_PPM = (25.0, 5.0, 7.0, 4.0, 2.0, 100.0, 1750.0)
# The same as a share of the level, since load and temperature move a gas in proportion.
WEEKLY_RISE_SHARE = (0.25, 0.08, 0.10, 0.06, 0.10, 0.25, 0.50)
# Acetylene's ordinary growth is under IEC 60599's typical 4 ppm a year, or 37 with a tap changer.
ACETYLENE_PPM_PER_YEAR = 2.0
TAP_CHANGER_ACETYLENE_PPM_PER_YEAR = 75.0
TAP_CHANGER_ACETYLENE_RISE_PPM = 20.0

SPARSE_DAYS = 4.0
"""Readings this far apart are judged one by one, as laboratory samples are."""
SILENT_INTERVALS = 3.0
SMOOTHING_DAYS = 0.4

_PER_GAS = ("caution", "warning", "alarm", "lone_alarm", "own_warning", "rise", "share", "table_3")
RULES_DTYPE = np.dtype(
    [(name, "f8", GAS_COUNT) for name in _PER_GAS]
    + [
        ("table_4", "f8", (2, GAS_COUNT)),
        ("acetylene_per_day", "f8"),
        ("interval_days", "f8"),
        ("mineral", "i8"),
    ]
)


def rules_for(fleet: Fleet, transformers: list[str]) -> tuple[NDArray[np.void], NDArray[np.intp]]:
    """Return the fleet's distinct rules, and each transformer's index into them."""
    table, listed = _tabulate(fleet)
    if not listed:
        return table, np.zeros(len(transformers), np.intp)
    return table, np.array([listed.get(name, 0) for name in transformers], np.intp)


@lru_cache(maxsize=8)
def _tabulate(fleet: Fleet) -> tuple[NDArray[np.void], dict[str, int]]:
    distinct = {fleet.defaults: 0}
    listed = {
        name: distinct.setdefault(settings, len(distinct))
        for name, settings in fleet.transformers.items()
    }
    table = np.zeros(len(distinct), RULES_DTYPE)
    for settings, index in distinct.items():
        _fill(table[index], settings)
    return table, listed


def _fill(rules: np.void, settings: UnitSettings) -> None:
    limits = limits_for(settings)
    for tier in ("caution", "warning", "alarm", "lone_alarm"):
        rules[tier] = getattr(limits, tier)
    rules["own_warning"] = np.inf
    rules["rise"], rules["share"] = WEEKLY_RISE_PPM, WEEKLY_RISE_SHARE
    rules["table_3"] = IEEE_TABLE_3_PPM[settings.sealed]
    rules["table_4"] = np.divide(IEEE_TABLE_4_PPM_PER_YEAR[settings.sealed], YEAR_DAYS)
    rules["acetylene_per_day"] = ACETYLENE_PPM_PER_YEAR / YEAR_DAYS
    rules["interval_days"] = (settings.interval_hours or 0) / 24
    rules["mineral"] = settings.is_mineral

    if settings.tap_changer_shares_oil:
        rules["rise"][C2H2] = TAP_CHANGER_ACETYLENE_RISE_PPM
        rules["share"][C2H2] = rules["share"][H2]
        rules["acetylene_per_day"] = TAP_CHANGER_ACETYLENE_PPM_PER_YEAR / YEAR_DAYS
    if not settings.is_mineral:
        # Healthy esters make far more ethane and hydrogen. Their own limits say how much more.
        mineral = limits_for(UnitSettings(age_years=settings.age_years, sealed=settings.sealed))
        scale = np.maximum(limits.warning / mineral.warning, 1)
        scale[C2H2] = 1
        for name in ("rise", "table_3", "table_4"):
            rules[name] *= scale
    for gas, ppm in settings.detection_limits.given().items():
        rules["rise"][gas] = max(rules["rise"][gas], ppm)
        rules["table_3"][gas] = max(rules["table_3"][gas], ppm)
    for gas, ppm in settings.warning.given().items():
        rules["own_warning"][gas] = ppm
    for gas, ppm_per_day in settings.ppm_per_day.given().items():
        rules["rise"][gas], rules["share"][gas] = 7 * ppm_per_day, 0
