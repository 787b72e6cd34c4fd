"""Concentration and rate limits for one transformer, and the status of a lone sample.

The tables are based on public transcriptions of IEEE C57.104-2019, IEC 60599 and CIGRE TB 771.
Every row follows `JUDGED_GASES`: H2, CH4, C2H6, C2H4, C2H2, CO, CO2.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from models.gases import C2H2, C2H4, CH4, CO, FORMULAS, JUDGED_GASES
from models.standards.tap_changers import (
    CAUTION_RATIO,
    METHANE_PERCENT,
    RATIO_SOURCE,
    ethylene_limits,
    methane_limit,
)
from models.units import UnitSettings
from models.verdicts import Status

# Keyed by whether the unit is sealed, then by age: unknown, under 10, 10 to 30, over 30 years.
IEEE_TABLE_1_PPM = {
    True: (
        (80, 90, 90, 50, 1, 900, 9000),
        (75, 45, 30, 20, 1, 900, 5000),
        (75, 90, 90, 50, 1, 900, 10000),
        (100, 110, 150, 90, 1, 900, 10000),
    ),
    False: (
        (40, 20, 15, 50, 2, 500, 5000),
        (40, 20, 15, 25, 2, 500, 3500),
        (40, 20, 15, 60, 2, 500, 5500),
        (40, 20, 15, 60, 2, 500, 5500),
    ),
}
IEEE_TABLE_2_PPM = {
    True: (
        (200, 150, 175, 100, 2, 1100, 12500),
        (200, 100, 70, 40, 2, 1100, 7000),
        (200, 150, 175, 95, 2, 1100, 14000),
        (200, 200, 250, 175, 4, 1100, 14000),
    ),
    False: (
        (90, 50, 40, 100, 7, 600, 7000),
        (90, 60, 30, 80, 7, 600, 5000),
        (90, 60, 40, 125, 7, 600, 8000),
        (90, 30, 40, 125, 7, 600, 8000),
    ),
}
# For acetylene both tables say "any rise".
IEEE_TABLE_3_PPM = {
    True: (40, 30, 25, 20, 0, 250, 2500),
    False: (25, 10, 7, 20, 0, 175, 1750),
}
# Over 4 to 9 months, then over 10 to 24.
IEEE_TABLE_4_PPM_PER_YEAR = {
    True: ((50, 15, 15, 10, 0, 200, 1750), (20, 10, 9, 7, 0, 100, 1000)),
    False: ((25, 4, 3, 7, 0, 100, 1000), (10, 3, 2, 5, 0, 80, 800)),
}
SEALED_O2_N2 = 0.2
"""At this ratio or under, the tables' column for sealed units applies."""
CIGRE_PRE_FAILURE_PPM = (725, 400, 900, 800, 450, 2100, 50000)
IEC_TAP_CHANGER_ACETYLENE_PPM = (60, 280)
FLUID_THRESHOLDS_PPM = {
    "natural_ester": ("IEEE C57.155, soybean ester", (112, 20, 232, 18, 1, 161, None)),
    "synthetic_ester": ("IEEE C57.155, synthetic ester", (64, 104, 124, 150, 13, 1344, None)),
    "silicone": ("IEEE C57.146, silicone", (200, 100, 30, 30, 1, 3000, 30_000)),
}
"""Typical levels. These guides give no higher tier, nor any CO2 for esters."""
LONE_ACETYLENE_ALARM_PPM = 35
OWN_LIMIT = "the fleet file"


@dataclass(frozen=True, slots=True)
class Limits:
    """Concentrations in ppm over `JUDGED_GASES`, each with the name of its source."""

    caution: NDArray[np.float64]
    warning: NDArray[np.float64]
    alarm: NDArray[np.float64]
    lone_alarm: NDArray[np.float64]
    """The alarm level where there is no trend to show that the gas is steady."""
    caution_sources: tuple[str, ...]
    warning_sources: tuple[str, ...]
    alarm_sources: tuple[str, ...]
    lone_alarm_sources: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class IeeeTables:
    """One transformer's column of IEEE C57.104's Tables 1 to 4, whatever its own limits are."""

    column: str
    typical: tuple[float, ...]
    high: tuple[float, ...]
    change: tuple[float, ...]
    rate: tuple[tuple[float, ...], ...]


def ieee_tables(settings: UnitSettings) -> IeeeTables:
    age, sealed = settings.age_years, bool(settings.sealed)
    band = 0 if age is None else 1 if age < 10 else 2 if age <= 30 else 3
    return IeeeTables(
        "sealed" if sealed else "breathing",
        IEEE_TABLE_1_PPM[sealed][band],
        IEEE_TABLE_2_PPM[sealed][band],
        IEEE_TABLE_3_PPM[sealed],
        IEEE_TABLE_4_PPM_PER_YEAR[sealed],
    )


@cache
def in_column(settings: UnitSettings, looks_sealed: bool) -> UnitSettings:
    """Let O2/N2 choose the column of the IEEE tables, unless the fleet file has."""
    return replace(settings, sealed=bool(looks_sealed)) if settings.sealed is None else settings


@cache
def limits_for(settings: UnitSettings) -> Limits:
    columns = [_gas_limits(gas, settings) for gas in range(len(JUDGED_GASES))]
    tiers = list(zip(*columns, strict=True))
    caution, warning, alarm, lone = (np.array([ppm for ppm, _ in tier], float) for tier in tiers)
    sources = (tuple(source for _, source in tier) for tier in tiers)
    return Limits(caution, warning, alarm, lone, *sources)


def _gas_limits(gas: int, settings: UnitSettings) -> tuple[tuple[float, str], ...]:
    """Return one gas's caution, warning, alarm and lone-sample alarm as (ppm, source)."""
    tables = ieee_tables(settings)
    tiers: list[tuple[float, str]] = [
        (tables.typical[gas], f"IEEE C57.104 Table 1, {tables.column}"),
        (tables.high[gas], f"IEEE C57.104 Table 2, {tables.column}"),
        (CIGRE_PRE_FAILURE_PPM[gas], "CIGRE TB 771 pre-failure level"),
    ]
    lone = (tiers[2][0] / 2, "half the CIGRE TB 771 pre-failure level")
    if gas == C2H2 and settings.tap_changer_shares_oil:
        source = "IEC 60599, tap changer sharing oil"
        tiers[:2] = [(ppm, source) for ppm in IEC_TAP_CHANGER_ACETYLENE_PPM]
    elif gas == C2H2:
        lone = (LONE_ACETYLENE_ALARM_PPM, "dgawatch's limit for acetylene with no trend")

    if not settings.is_mineral:
        guide, thresholds = FLUID_THRESHOLDS_PPM[settings.fluid]
        if usual := thresholds[gas]:
            tiers[:2] = (usual, guide), (2 * usual, f"twice the threshold of {guide}")
            tiers[2] = max(tiers[2], (8 * usual, f"eight times the threshold of {guide}"))
            lone = max(lone, (4 * usual, f"four times the threshold of {guide}"))
    if settings.breaks_arcs:
        lone = (np.inf, RATIO_SOURCE)
        tiers = [lone] * 3

    own = [values.given().get(gas) for values in (settings.caution, settings.warning)]
    own.append(settings.alarm.given().get(gas))
    if own[1] and not settings.is_mineral and not settings.breaks_arcs:
        tiers[0] = (own[1] / 2, f"half the warning limit in {OWN_LIMIT}")
    for tier, ppm in enumerate(own):
        if ppm:
            # A published limit gives way to an own limit that would put the tiers out of order.
            for other in range(3):
                if other == tier or (other < tier and tiers[other][0] > ppm):
                    tiers[other] = (ppm, OWN_LIMIT)
                elif other > tier and tiers[other][0] <= ppm:
                    tiers[other] = (2 * ppm, f"twice the limit in {OWN_LIMIT}")
    # Half the pre-failure level of CO lies inside the range of healthy sealed units.
    if own[2] or gas >= CO or lone[0] <= tiers[1][0]:
        lone = tiers[2]
    return (*tiers, lone)


def gas_statuses(gases_ppm: NDArray[np.float64], settings: UnitSettings) -> NDArray[np.uint8]:
    """Return the `Status` that each of `JUDGED_GASES` would give a lone sample."""
    limits = limits_for(settings)
    judged = gases_ppm[..., : len(JUDGED_GASES)]
    count = judged.shape[-1]
    reached = [
        judged >= limits.lone_alarm[:count],
        judged > limits.warning[:count],
        judged > limits.caution[:count],
    ]
    if settings.breaks_arcs:
        caution, warning, alarm = ethylene_limits(judged[..., C2H2], 0.0)
        for flags, passed in zip(
            reached,
            (judged[..., C2H4] >= alarm, judged[..., C2H4] > warning, judged[..., C2H4] > caution),
            strict=True,
        ):
            flags[..., C2H4] |= passed
        reached[-1][..., CH4] |= judged[..., CH4] > methane_limit(
            judged[..., C2H4], judged[..., C2H2]
        )
    return np.select(reached, [Status.alarm, Status.warning, Status.caution]).astype(np.uint8)


def ratio_sentence(ethylene: float, acetylene: float, when: str = "", usual: float = 0) -> str:
    """Set a tap changer's ethylene against its acetylene."""
    ratio = f", a ratio of {figure(ethylene / acetylene)}" if acetylene else ""
    past = f", and this one's usually {figure(usual)}" if usual else ""
    return (
        f"C2H4 is {figure(ethylene)} ppm{when} and C2H2 {figure(acetylene)} ppm{ratio}. In a "
        f"healthy tap changer C2H4/C2H2 is under {CAUTION_RATIO}{past}; hot contacts raise it."
    )


def level_sentence(gas: int, ppm: float, limits: Limits, tier: str, when: str = "") -> str:
    """Set a gas against the limit that `tier`, a field of `Limits`, names."""
    limit, source = getattr(limits, tier)[gas], getattr(limits, f"{tier}_sources")[gas]
    if np.isinf(limit) and gas == CH4:
        return (
            f"CH4 is {figure(ppm)} ppm{when}, more than switching makes: over {METHANE_PERCENT} % "
            "of CH4, C2H4 and C2H2."
        )
    side = "above" if ppm > limit else "at" if ppm == limit else "below"
    finer = (f"{round(float(ppm), decimals):,.10g}" for decimals in range(1, 5))
    shown = next((text for text in (figure(ppm), *finer) if text != figure(limit)), figure(ppm))
    return (
        f"{FORMULAS[gas]} is {shown} ppm{when}, {side} the {tier.removeprefix('lone_')} limit of "
        f"{figure(limit)} ppm ({source})."
    )


def figure(value: float) -> str:
    """Write a concentration or a rate no more finely than it can be measured."""
    value = float(value)
    decimals = 2 if abs(value) < 1 else 1 if abs(value) < 1000 else 0
    return f"{round(value, decimals) + 0.0:,.10g}"
