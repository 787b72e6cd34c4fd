"""Why an alert stands or has ended, the likely fault, and what to do."""

import numpy as np

from models.classical.other_units import NOT_FOR_THE_MODEL, triangle_sentence, triangle_zones
from models.engine.state import (
    ACETYLENE,
    ALARM,
    ALL_GASES,
    CLOSED,
    COLLAPSE,
    DAY_MINUTES,
    DROPOUT,
    EASED,
    FROM_LAB,
    FROM_MONITOR,
    FROZEN,
    GASSING,
    LEVEL,
    MISSING,
    MOISTURE,
    MONITOR,
    NORMAL,
    SILENCE,
    SUSPECT,
    WATER_SLOT,
)
from models.engine.wording import figures
from models.engine.wording.figures import members, names, reading, when
from models.engine.wording.notes import notes
from models.gases import CO, FAULT_MEANINGS, FAULTS, FORMULAS, NO_FAULT
from models.standards.limits import limits_for
from models.standards.moisture import MOISTURE_ADVICE
from models.units import UnitSettings

TROUBLES = {
    MISSING: "The monitor has sent no value for {gases} since {since}.",
    DROPOUT: "The monitor has read zero or almost zero for {gases} since {since}.",
    COLLAPSE: "Most gases fell together on {since}: a failing monitor, or degassing.",
    FROZEN: "The monitor was found repeating the same values for {gases} on {since}: it is "
    "frozen, or at the end of its range.",
    SUSPECT: "The monitor's readings have jumped about since {since}.",
    SILENCE: "The monitor sent nothing from {since} until {until}.",
}
MONITOR_ADVICE = (
    "Check the monitor's oil flow, gas supply and link, and take a laboratory sample if it stays "
    "out. After degassing or service, run `dgawatch record`."
)
DISPUTE_ADVICE = "Take another laboratory sample, and have the monitor's calibration checked."
MAIN_TANK_STEP, COMPARTMENT_STEP = "review load and cooling", "plan an inspection of the contacts"
WARNING_ADVICE = f"Confirm with a laboratory sample within days, and {MAIN_TANK_STEP}."
ALARM_ADVICE = "Take a laboratory sample today, and consider reducing load or switching out."
ACETYLENE_ADVICE = "Take a laboratory sample today and check the protection and gas relay."
UNTIL_CLOSED = "This alarm stands until `dgawatch close`."
DEGASSED = "The oil was degassed during this alarm, which removes the evidence and not the fault."


def alert_reasons(state: np.void, kind: int, settings: UnitSettings, remark: str = "") -> list[str]:
    """Explain, with today's figures, the alert of this kind that stands or has just ended."""
    alert = state["alerts"][kind]
    if alert["status"] == NORMAL:
        if alert["change"] == CLOSED:
            return [f"Closed: {remark}" if remark else "Closed."]
        return _ending(state, kind, settings)
    if kind == MONITOR:
        is_failing = alert["held"][FROM_MONITOR].any()
        return [*monitor_trouble(state), MONITOR_ADVICE if is_failing else DISPUTE_ADVICE]
    if kind == MOISTURE:
        sources = np.flatnonzero(alert["held"][:, WATER_SLOT]).tolist()
        return [*(figures.water(state, source, settings) for source in sources), MOISTURE_ADVICE]
    reasons = _levels(state, settings) if kind == LEVEL else _rises(state, kind, settings)
    advice = ALARM_ADVICE if alert["status"] == ALARM else WARNING_ADVICE
    advice = ACETYLENE_ADVICE if kind == ACETYLENE else advice
    if alert["change"] == EASED:
        reasons.append("This was an alarm, and has eased.")
    if alert["latched"]:
        reasons += [DEGASSED] * (kind != ACETYLENE)
        advice += f" {UNTIL_CLOSED}"
    advice = advice if settings.is_main_tank else advice.replace(MAIN_TANK_STEP, COMPARTMENT_STEP)
    return [*reasons, fault_sentence(state, settings), *notes(state, settings), advice]


def monitor_trouble(state: np.void) -> list[str]:
    """Say what is wrong with the monitor, and where the laboratory disagrees with it."""
    reasons = []
    if state["trouble"]:
        since, until = (when(state[day] * DAY_MINUTES) for day in ("trouble_day", "failed_day"))
        lacking = state["witnesses"][FROM_MONITOR]["lacking"] or state["troubled_gases"]
        gases = "all gases" if lacking == ALL_GASES else names(lacking)
        reasons.append(TROUBLES[state["trouble"]].format(gases=gases, since=since, until=until))
        reasons += filter(None, [figures.unconfirmed_jump(state)])
    for gas in members(state["disputed"]):
        sample = state["witnesses"][FROM_LAB]["gases"][gas]
        ours = reading(state["disputed_ppm"][gas], state["disputed_minute"][gas], FROM_MONITOR)
        reasons.append(
            f"The monitor and the laboratory disagree on {FORMULAS[gas]} by more than both their "
            f"errors: the laboratory found {reading(sample['ppm'], sample['minute'], FROM_LAB)}, "
            f"and the monitor read {ours}."
        )
    return reasons


def _named(state: np.void, kind: int) -> list[tuple[int, int]]:
    """Return each witness and gas that the alert has named."""
    masks = state["alerts"][kind]["gases"].tolist()
    return [(source, gas) for source, mask in enumerate(masks) for gas in members(mask)]


def _levels(state: np.void, settings: UnitSettings) -> list[str]:
    alert, limits, ranked = state["alerts"][LEVEL], limits_for(settings), []
    for source, gas in _named(state, LEVEL):
        own, held = state["witnesses"][source]["gases"][gas], alert["held"][source, gas]
        if held == NORMAL and not alert["latched"]:
            continue
        tier = figures.highest_tier(state, source, gas, settings) or "warning"
        tier = "lone_alarm" if held == ALARM and tier != "alarm" else tier
        tier = "alarm" if held == ALARM and own["high_limit"] >= limits.alarm[gas] else tier
        text = figures.level(state, source, gas, settings, tier)
        if held and own["ppm"] < min(
            getattr(limits, tier)[gas], own["high_limit"] if settings.breaks_arcs else np.inf
        ):
            text += " It was above a limit, and has yet to be shown well below."
        ranked.append((held, own["ppm"] / limits.alarm[gas], text))
    return [text for *_, text in sorted(ranked, reverse=True)]


def _rises(state: np.void, kind: int, settings: UnitSettings) -> list[str]:
    def strength(named: tuple[int, int]) -> float:
        before, _, after, _, limit, *_ = state["witnesses"][named[0]]["gases"][named[1]][
            "rise"
        ].item()
        return (after - before if before < after else after) / limit

    reasons = []
    for source, gas in sorted(_named(state, kind), key=strength, reverse=True):
        reasons += figures.rise(state, source, gas, settings)
    return reasons


def _ending(state: np.void, kind: int, settings: UnitSettings) -> list[str]:
    if kind == MONITOR:
        return ["The monitor's readings can be trusted again."]
    if kind == MOISTURE:
        sources = np.flatnonzero(state["alerts"][kind]["gases"]).tolist()
        return [figures.water(state, source, settings) for source in sources]
    gases = names(np.bitwise_or.reduce(state["alerts"][kind]["gases"]))
    reasons = [f"The rise in {gases} has stopped."]
    if kind == LEVEL:
        steady = ", or has proved steady" if state["alerts"][kind]["gases"][FROM_MONITOR] else ""
        reasons = [f"The level of {gases} has fallen below the limit{steady}."]
    if kind == LEVEL and settings.breaks_arcs:
        values = [
            figures.level(state, *named, settings, "warning") for named in _named(state, kind)
        ]
        return ["The gases are back within the limits for this tap changer.", *values]
    for source, gas in _named(state, kind):
        own = state["witnesses"][source]["gases"][gas]
        reasons.append(f"{FORMULAS[gas]} was {reading(own['ppm'], own['minute'], source)}.")
    return reasons


def fault_sentence(state: np.void, settings: UnitSettings) -> str:
    if not settings.suits_model:
        was_named = np.isfinite(state["diagnosed_day"]) or state["fault"] != NO_FAULT
        zone = triangle_zones(state["named_ppm"][None].astype(float), settings)[0]
        return triangle_sentence(zone, settings) if was_named and zone else NOT_FOR_THE_MODEL
    if state["fault"] != NO_FAULT:
        name, chance = FAULTS[state["fault"]], min(state["probabilities"][state["fault"]], 0.99)
        basis = "the gas that was added" if state["named_from_added"] else "the total gas"
        return f"Likely fault: {name}, {FAULT_MEANINGS[name]} ({chance:.0%}, from {basis})."
    standing = [kind for kind in (LEVEL, GASSING, ACETYLENE) if state["alerts"][kind]["status"]]
    if all(gas >= CO for kind in standing for _, gas in _named(state, kind)):
        return "No fault is named: CO and CO2 alone point to oxidising oil or ageing paper."
    if np.isnan(state["gases"][:CO]).any():
        return "No fault is named, because that takes all of H2, CH4, C2H6, C2H4 and C2H2."
    return "No fault could be named from these gases."
