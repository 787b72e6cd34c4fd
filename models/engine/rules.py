"""Each transformer's settings, laid out as the numbers that the compiled engine reads."""

from functools import lru_cache

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from models.classical.other_units import telling_gases
from models.engine.state import GAS_COUNT, SLOTS
from models.gases import C2H2, C2H6, CH4, CO, H2
from models.names import COMPARTMENT_NAME
from models.readings import YEAR_DAYS
from models.standards.limits import ieee_tables, in_column, limits_for
from models.standards.moisture import SATURATION, water_limits
from models.units import USUAL_CRITICALITY, Fleet, UnitSettings

# The least rise in a week that counts as gassing, however quiet the monitor. These are our own
# choices; for ethylene it is close to the 0.5 ppm/day that monitor makers suggest.
WEEKLY_RISE_PPM = (25.0, 5.0, 7.0, 4.0, 2.0, 100.0, 1750.0)
# The same as a share of the level, since load and temperature move a gas in proportion.
WEEKLY_RISE_SHARE = (0.25, 0.08, 0.10, 0.06, 0.10, 0.25, 0.50)
# Acetylene's ordinary growth is under IEC 60599's typical 4 ppm a year, or 37 with a tap changer.
ACETYLENE_PPM_PER_YEAR = 2.0
TAP_CHANGER_ACETYLENE_PPM_PER_YEAR = 75.0
TAP_CHANGER_ACETYLENE_RISE_PPM = 20.0
TRACE_PPM = 5.0
"""Less acetylene than CIGRE TB 771's typical value can be a dirty syringe."""
WATER_ERROR_MG_KG = 2.0
STRAY_GASES = [H2, CH4, C2H6]
LAB_SCATTER = 0.15
"""A laboratory's result can be out by this share, so two can differ by twice it."""

SPARSE_DAYS = 4.0
"""Readings this far apart are judged one by one, as laboratory samples are."""
SILENT_INTERVALS = 3.0
SMOOTHING_DAYS = 0.4

_LEVELS = ("caution", "warning", "alarm", "lone_alarm")
_PER_SLOT = (*_LEVELS, "own_warning", "lab_warning", "rise")
RULES_DTYPE = np.dtype(
    [(name, "f8", SLOTS) for name in _PER_SLOT]
    + [(name, "f8", GAS_COUNT) for name in ("stray", "share", "change")]
    + [
        ("per_day", "f8", (2, GAS_COUNT)),  # With `change`: IEEE Tables 4 and 3, for this fluid.
        ("ieee", "f8", (5, GAS_COUNT)),  # Tables 1, 2, 3 and both rows of 4, as published.
        ("saturation", "f8", 2),
        ("acetylene_per_day", "f8"),
        ("interval_days", "f8"),
        ("has_ieee_status", "i8"),
        ("breaks_arcs", "i8"),
        ("suits_model", "i8"),
        ("telling", "i8"),  # The gases that can give a fault a name.
    ]
)


def rules_for(fleet: Fleet, transformers: list[str]) -> tuple[NDArray[np.void], NDArray[np.intp]]:
    """Return distinct rules, and each transformer's row in them.

    The second column is for a transformer whose O2/N2 says that it is sealed.
    """
    table, listed = _tabulate(fleet)
    if listed:
        index = np.array([listed.get(name, 0) for name in transformers], np.intp)
    else:
        index = np.zeros(len(transformers), np.intp)
    if COMPARTMENT_NAME.search("\n".join(transformers)):
        more: dict[UnitSettings, int] = {}
        for unit, name in enumerate(transformers):
            if name not in listed and (settings := _unlisted_settings(fleet, name)):
                index[unit] = len(table) + more.setdefault(settings, len(more))
        table = _joined([table, *map(_columns, more)])
    return table, index


@lru_cache(maxsize=8)
def _tabulate(fleet: Fleet) -> tuple[NDArray[np.void], dict[str, int]]:
    distinct = {fleet.defaults: 0}
    listed = {
        name: distinct.setdefault(_essentials(settings), len(distinct))
        for name, settings in fleet.transformers.items()
    }
    return _joined(list(map(_columns, distinct))), listed


@lru_cache(maxsize=2**17)
def _unlisted_settings(fleet: Fleet, name: str) -> UnitSettings | None:
    settings = fleet.settings_for(name)
    return None if settings is fleet.defaults else _essentials(settings)


def _essentials(settings: UnitSettings) -> UnitSettings:
    """Leave out what the engine does not read, so that more units share their rules."""
    return replace(
        settings, site="", part_of="", mva=None, retired=None, criticality=USUAL_CRITICALITY
    )


def _joined(tables: list[NDArray[np.void]]) -> NDArray[np.void]:
    return np.concatenate([table.view(np.uint8) for table in tables]).view(RULES_DTYPE)


@lru_cache(maxsize=4096)
def _columns(settings: UnitSettings) -> NDArray[np.void]:
    columns = np.zeros((1, 2), RULES_DTYPE)
    for sealed in (False, True):
        _fill(columns[0, int(sealed)], in_column(settings, sealed))
    return columns


def _fill(rules: np.void, settings: UnitSettings) -> None:
    limits, tables = limits_for(settings), ieee_tables(settings)
    water = water_limits(settings)
    for tier, mg_kg in zip(_LEVELS, (water.caution, water.warning, np.inf, np.inf), strict=True):
        rules[tier] = (*getattr(limits, tier), mg_kg)
    rules["saturation"] = SATURATION[settings.fluid]
    rules["ieee"] = (tables.typical, tables.high, tables.change, *tables.rate)
    rules["own_warning"] = (*[np.inf] * GAS_COUNT, water.warning)
    rules["lab_warning"] = (*(1 + LAB_SCATTER) * limits.warning, water.warning)
    rules["lab_warning"][C2H2] = max(limits.warning[C2H2], TRACE_PPM)
    rules["lab_warning"][CO:GAS_COUNT] = np.inf
    rules["stray"] = limits.caution
    if settings.is_main_tank:
        # Healthy oil and paper make these by themselves, and a breathing unit's limits are so low
        # that such stray gas passes them. A sealed unit's show how far it goes.
        sealed = limits_for(replace(settings, sealed=True))
        rules["stray"][STRAY_GASES] = sealed.caution[STRAY_GASES]
        rules["lab_warning"][C2H6] = max(sealed.warning[C2H6], rules["lab_warning"][C2H6])
    rules["rise"], rules["share"] = (*WEEKLY_RISE_PPM, WATER_ERROR_MG_KG), WEEKLY_RISE_SHARE
    rules["change"], rules["per_day"] = tables.change, np.divide(tables.rate, YEAR_DAYS)
    rules["acetylene_per_day"] = ACETYLENE_PPM_PER_YEAR / YEAR_DAYS
    rules["interval_days"] = (settings.interval_hours or 0) / 24
    rules["breaks_arcs"], rules["suits_model"] = settings.breaks_arcs, settings.suits_model
    rules["has_ieee_status"] = settings.is_mineral and not settings.breaks_arcs
    rules["telling"] = sum(
        1 << gas for gas in (range(CO) if settings.suits_model else telling_gases(settings))
    )

    if settings.tap_changer_shares_oil:
        rules["rise"][C2H2] = TAP_CHANGER_ACETYLENE_RISE_PPM
        rules["share"][C2H2] = rules["share"][H2]
        rules["acetylene_per_day"] = TAP_CHANGER_ACETYLENE_PPM_PER_YEAR / YEAR_DAYS
    if not (settings.is_mineral or settings.breaks_arcs):
        # Healthy esters make far more ethane and hydrogen. Their own limits say how much more.
        scale = np.maximum(limits.warning / tables.high, 1)
        scale[C2H2] = 1
        for name in ("rise", "change", "per_day"):
            rules[name][..., :GAS_COUNT] *= scale
    for gas, ppm in settings.detection_limits.given().items():
        rules["rise"][gas] = max(rules["rise"][gas], ppm)
        rules["change"][gas] = max(rules["change"][gas], ppm)
    for gas, ppm in settings.warning.given().items():
        rules["own_warning"][gas] = rules["lab_warning"][gas] = ppm
    for gas, ppm_per_day in settings.ppm_per_day.given().items():
        rules["rise"][gas], rules["share"][gas] = 7 * ppm_per_day, 0
