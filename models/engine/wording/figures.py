"""Sentences that quote readings: a level, a rise, a jump."""

import math
from functools import cache

import numpy as np

from models.engine.rules import LAB_SCATTER
from models.engine.state import (
    BY_SAMPLES,
    DAY_MINUTES,
    FROM_LAB,
    FROM_MONITOR,
    GAS_COUNT,
    WATER_SLOT,
)
from models.engine.trust.water import has_lost_water
from models.gases import C2H2, C2H4, FORMULAS
from models.readings import MINUTE_US, YEAR_DAYS, to_datetime
from models.standards.limits import OWN_LIMIT, figure, level_sentence, limits_for, ratio_sentence
from models.standards.moisture import water_sentence
from models.units import UnitSettings

WITNESSES = ("monitor", "laboratory")
WINDOW_NAMES = ("a week", "a month", "a quarter")
LOST_WATER = (
    "The monitor has sent no usable water value since then, so it cannot show wet oil. Check its "
    "water sensor."
)
SLOW_PPM_PER_DAY = 0.1
QUICKER_FACTOR = 2.0
"""The latest pace gets a sentence of its own if it is this many times the whole rise's."""


@cache
def members(mask: int) -> tuple[int, ...]:
    return tuple(gas for gas in range(GAS_COUNT) if mask >> gas & 1)


def names(mask: int) -> str:
    return ", ".join(FORMULAS[gas] for gas in members(mask))


def when(minute: float, source: int = FROM_MONITOR) -> str:
    """A sample that has only a date keeps that date."""
    minute = round(float(minute))
    text = to_datetime(minute * MINUTE_US).isoformat(" ")
    return text[:10] if source == FROM_LAB and not minute % DAY_MINUTES else f"{text[:16]} UTC"


def reading(ppm: float, minute: int, source: int) -> str:
    return f"{figure(ppm)} ppm on {when(minute, source)}"


def level(state: np.void, source: int, gas: int, settings: UnitSettings, tier: str) -> str:
    """Set a witness's last trusted value against the limit that `tier` names."""
    witness, limits = state["witnesses"][source], limits_for(settings)
    own = witness["gases"][gas]
    if settings.breaks_arcs and gas == C2H4 and own["ppm"] <= getattr(limits, tier)[gas]:
        acetylene = witness["gases"][C2H2]["ppm"]
        return ratio_sentence(own["ppm"], acetylene, _taken(own, source), witness["usual_ratio"])
    return level_sentence(gas, own["ppm"], limits, tier, _taken(own, source))


def water(state: np.void, source: int, settings: UnitSettings) -> str:
    witness = state["witnesses"][source]
    own = witness["gases"][WATER_SLOT]
    text = water_sentence(own["ppm"], witness["water_celsius"], settings, _taken(own, source))
    return f"{text} {LOST_WATER}" if source == FROM_MONITOR and has_lost_water(state) else text


def _taken(own: np.void, source: int) -> str:
    return f" ({WITNESSES[source]}, {when(own['minute'], source)})"


def highest_tier(state: np.void, source: int, gas: int, settings: UnitSettings) -> str | None:
    ppm, limits = state["witnesses"][source]["gases"][gas]["ppm"], limits_for(settings)
    return "alarm" if ppm >= limits.alarm[gas] else "warning" if ppm > limits.warning[gas] else None


def rise(state: np.void, source: int, gas: int, settings: UnitSettings) -> list[str]:
    """Tell of a rise, of its latest pace, and of where the gas is now."""
    own = state["witnesses"][source]["gases"][gas]
    before, from_minute, after, to_minute, limit, window, from_source = own["rise"].item()
    if math.isnan(before):
        text = f"{FORMULAS[gas]} was {reading(after, to_minute, source)}"
        if gas == C2H2:
            limits = limits_for(settings)
            text += f", with no earlier result under {figure(limits.lone_alarm[gas])} ppm"
            text += f" ({limits.lone_alarm_sources[gas]})"
        sentences = [f"{text}."]
    else:
        other = f" by the {WITNESSES[from_source]}" if from_source != source else ""
        text = (
            f"{FORMULAS[gas]} rose from {reading(before, from_minute, from_source)}{other} to "
            f"{reading(after, to_minute, source)}"
            f"{' in the laboratory' if source == FROM_LAB else ''}"
            f"{'' if other else _pace(after - before, to_minute - from_minute)}"
        )
        sentences = [f"{text}; {_limit(gas, limit, window, after - before, settings)}."]
        sentences += _latest_pace(
            own, source, gas, (after - before) / max(to_minute - from_minute, 1)
        )
    if tier := highest_tier(state, source, gas, settings):
        sentences.append(level(state, source, gas, settings, tier))
    elif own["minute"] > to_minute:
        sentences.append(f"{FORMULAS[gas]} was last {reading(own['ppm'], own['minute'], source)}.")
    return sentences


def unconfirmed_jump(state: np.void) -> str:
    """Give the values of a jump in the monitor's last trusted reading, or "" if there was none."""
    witness, jumps, minute = state["witnesses"][FROM_MONITOR], [], 0
    for gas in members(witness["unconfirmed"]):
        own, track = witness["gases"][gas], state["tracks"][gas]
        minute = track["recent_minute"][0]
        before = own["ppm"] if own["minute"] < minute else own["log_ppm"][1]
        jumps.append(f"{FORMULAS[gas]} from {figure(before)} to {figure(track['recent'][0])} ppm")
    if not jumps:
        return ""
    return f"The reading of {when(minute)} jumped, and none has confirmed it: {', '.join(jumps)}."


def _pace(ppm: float, minutes: int) -> str:
    days = minutes / DAY_MINUTES
    if days >= 1 and ppm / days < SLOW_PPM_PER_DAY:
        return f" ({figure(YEAR_DAYS * ppm / days)} ppm/year)"
    if days >= 1:
        return f" ({figure(ppm / days)} ppm/day)"
    if minutes >= 60:
        return f" (within {figure(minutes / 60)} h)"
    return f" (within {minutes} min)" if minutes > 0 else ""


def _latest_pace(own: np.void, source: int, gas: int, ppm_per_minute: float) -> list[str]:
    _, from_minute, after, to_minute, limit, *_ = own["rise"].item()
    kept = slice(own["logged"])
    for ppm, minute in zip(
        own["log_ppm"][kept].tolist(), own["log_minute"][kept].tolist(), strict=True
    ):
        if from_minute < minute < to_minute and after - ppm > max(limit, LAB_SCATTER * ppm):
            if (after - ppm) / (to_minute - minute) < QUICKER_FACTOR * ppm_per_minute:
                break
            pace = _pace(after - ppm, to_minute - minute)
            return [f"{FORMULAS[gas]} has risen faster since {reading(ppm, minute, source)}{pace}."]
    return []


def _limit(gas: int, limit: float, window: int, risen: float, settings: UnitSettings) -> str:
    text = f"the limit is a rise of {figure(limit)} ppm"
    if gas == C2H2:
        return f"{text} (dgawatch's limit for new acetylene)"
    if window == BY_SAMPLES:
        return f"{text} (based on IEEE C57.104 Tables 3 and 4, and a laboratory's scatter)"
    own = OWN_LIMIT if gas in settings.ppm_per_day.given() else "dgawatch's limit"
    text += f" in {WINDOW_NAMES[window]} ({own}, given this monitor's noise)"
    return text + (", or less when several gases rise together" if risen < limit else "")
