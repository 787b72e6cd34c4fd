"""Put a state into words: why an alert stands or ended, the likely fault, and what to do."""

import math
from datetime import datetime

import numpy as np

from models.engine.state import (
    ACETYLENE,
    ALARM,
    BY_TREND,
    COLLAPSE,
    DROPOUT,
    FROM_LAB,
    FROZEN,
    GAS_COUNT,
    GASSING,
    KINDS,
    LEVEL,
    MISSING,
    MONITOR,
    NORMAL,
    SILENCE,
    SUSPECT,
    UNKNOWN,
)
from models.gases import C2H2, CO, FAULT_MEANINGS, FAULTS, FORMULAS, NO_FAULT
from models.readings import DAY_US, to_datetime
from models.standards.limits import OWN_LIMIT, figure, level_sentence, limits_for
from models.units import UnitSettings

TROUBLES = {
    MISSING: "The monitor has sent no value for {gases} since {since}.",
    DROPOUT: "The monitor has read zero or almost zero for {gases} since {since}.",
    COLLAPSE: "Most gases fell together on {since}: a failing monitor, or degassing.",
    FROZEN: "The monitor was found repeating the same values for {gases} on {since}.",
    SUSPECT: "The monitor's readings have jumped about since {since}.",
    SILENCE: "The monitor sent nothing from {since} until {until}.",
}
MONITOR_ADVICE = (
    "Check the monitor's oil flow, gas supply and link, and take a laboratory sample if it stays "
    "out. After degassing or service, run `dgawatch record`."
)
WARNING_ADVICE = "Confirm with a laboratory sample within days, and review load and cooling."
ALARM_ADVICE = "Take a laboratory sample today, and consider reducing load or switching out."
ACETYLENE_ADVICE = (
    "Take a laboratory sample today and check the protection and gas relay. "
    "This alarm stands until `dgawatch acknowledge`."
)
RESOLUTIONS = {
    LEVEL: "The level of {gases} has fallen below the limit, or has proved steady.",
    GASSING: "The rise in {gases} has stopped.",
    MONITOR: "The monitor's readings can be trusted again.",
}


def alert_reasons(
    state: np.void, kind: int, settings: UnitSettings, remark: str | None = None
) -> list[str]:
    """Explain the alert of this kind that stands, or that has just been resolved."""
    alert = state["alerts"][kind]
    if alert["status"] == NORMAL:
        if remark or kind == ACETYLENE:
            return [f"Acknowledged: {remark}" if remark else "Acknowledged."]
        return [RESOLUTIONS[kind].format(gases=_names(alert["gases"]))]
    if kind == MONITOR:
        return [_trouble(state), MONITOR_ADVICE]
    return [*_evidence(state, kind, settings), *_conclusions(state, kind, settings)]


def _conclusions(state: np.void, kind: int, settings: UnitSettings) -> list[str]:
    alert = state["alerts"][kind]
    advice = ALARM_ADVICE if alert["status"] == ALARM else WARNING_ADVICE
    advice = ACETYLENE_ADVICE if kind == ACETYLENE else advice
    return [_fault(state, settings), advice]


def explain(state: np.void, settings: UnitSettings) -> list[str]:
    """Explain a transformer's status as of its last reading."""
    standing = [kind for kind in range(len(KINDS)) if state["alerts"][kind]["status"] != NORMAL]
    standing.sort(key=lambda kind: -int(state["alerts"][kind]["status"]))
    reasons = []
    for kind in standing:
        if kind == MONITOR:
            reasons += alert_reasons(state, kind, settings)
            continue
        date = f"{_time(state['alerts'][kind]['notified_day']):%Y-%m-%d}"
        now = _high_now(state, kind, settings)
        then = [f"As notified on {date}: {text}" for text in _evidence(state, kind, settings)]
        # Lead with what sets the status. New acetylene is an alarm at any level.
        reasons += then + now if kind == ACETYLENE else now + then
        reasons += _conclusions(state, kind, settings)
    if reasons:
        return list(dict.fromkeys(reasons))
    if state["status"] == UNKNOWN:
        heard = not np.isnan(state["gases"]).all()
        return ["The last reading could not be trusted." if heard else "No usable reading yet."]

    reasons = _over_typical(state, settings)
    for log in state["logs"]:
        if log["creeping"]:
            reasons.append(f"Creeping up faster than is typical: {_names(log['creeping'])}.")
        if log["unconfirmed"]:
            reasons.append(
                f"{_names(log['unconfirmed'])} jumped in the last sample. One sample alone can be "
                "wrong, so the next one decides."
            )
    if not reasons:
        return ["Every measured gas is within its typical level, and no alert stands."]
    return [*reasons, "No warning or alarm stands. Keep watching."]


def _over_typical(state: np.void, settings: UnitSettings) -> list[str]:
    """Set each gas that is at `caution` against its limit, worst first."""
    limits, ranked = limits_for(settings), []
    for source, log in enumerate(state["logs"]):
        ppm = log["ppm"][:, 0] if source == FROM_LAB else state["tracks"]["level"]
        for gas in _members(log["over_typical"]):
            over = [ppm[gas] > limit[gas] for limit in (limits.warning, limits.caution)]
            text = level_sentence(gas, ppm[gas], limits, "warning" if over[0] else "caution")
            if not any(over):
                text += " It was above that, and has yet to fall well below."
            prefix = "Laboratory: " if source == FROM_LAB else ""
            ranked.append((over, ppm[gas] / limits.warning[gas], prefix + text))
    return [text for *_, text in sorted(ranked, reverse=True)]


def _high_now(state: np.void, kind: int, settings: UnitSettings) -> list[str]:
    """Set the last trusted values of an alert's gases against their limits, worst first."""
    alert, limits = state["alerts"][kind], limits_for(settings)
    from_lab = alert["source"] == FROM_LAB
    ppm = state["logs"][FROM_LAB]["ppm"][:, 0] if from_lab else state["gases"]
    high = [gas for gas in _members(alert["gases"]) if ppm[gas] > limits.warning[gas]]
    return [
        level_sentence(
            gas, ppm[gas], limits, "alarm" if ppm[gas] >= limits.alarm[gas] else "warning"
        )
        for gas in sorted(high, key=lambda gas: -ppm[gas] / limits.alarm[gas])
    ]


def _evidence(state: np.void, kind: int, settings: UnitSettings) -> list[str]:
    alert, limits = state["alerts"][kind], limits_for(settings)
    reasons, tracks = [], state["tracks"]
    with np.errstate(invalid="ignore", divide="ignore"):
        strength = np.nan_to_num((tracks["rose_to"] - tracks["rose_from"]) / tracks["rose_limit"])
    for gas in sorted(_members(alert["gases"]), key=lambda gas: -strength[gas]):
        track = tracks[gas]
        if kind == LEVEL:
            ppm = state["level_ppm"][gas]
            tier = "alarm" if ppm >= limits.alarm[gas] else "lone_alarm"
            tier = tier if alert["status"] == ALARM else "warning"
            if ppm >= getattr(limits, tier)[gas]:
                reasons.append(level_sentence(gas, ppm, limits, tier))
        elif math.isnan(track["rose_from"]):
            reasons.append(level_sentence(gas, track["rose_to"], limits, "lone_alarm"))
        elif track["rose_to"] > 0:
            reasons.append(_rise(gas, track, alert["cause"], settings))
            if track["rose_to"] > limits.warning[gas]:
                tier = "alarm" if track["rose_to"] >= limits.alarm[gas] else "warning"
                reasons.append(level_sentence(gas, track["rose_to"], limits, tier))
    if alert["source"] == FROM_LAB:
        reasons.append("These figures come from laboratory samples.")
    return reasons


def _rise(gas: int, track: np.void, cause: int, settings: UnitSettings) -> str:
    before, after, days, limit = (
        float(track[f"rose_{name}"]) for name in ("from", "to", "days", "limit")
    )
    text = f"{FORMULAS[gas]} rose from {figure(before)} to {figure(after)} ppm"
    if days > 0:
        text += f" within {figure(days)} days ({figure((after - before) / days)} ppm/day)"
    if cause != BY_TREND:
        source = "based on IEEE C57.104 Tables 3 and 4"
    elif gas in settings.ppm_per_day.given():
        source = f"{OWN_LIMIT} and this monitor's noise"
    elif gas == C2H2:
        source = "dgawatch's limit for new acetylene"
    else:
        source = "dgawatch's limit, given this monitor's noise"
    text += f"; the limit is a rise of {figure(limit)} ppm ({source})"
    return text + (
        ", or about half that when CH4 and C2H4 rise together." if after - before < limit else "."
    )


def _fault(state: np.void, settings: UnitSettings) -> str:
    if state["fault"] != NO_FAULT:
        name, chance = FAULTS[state["fault"]], state["probabilities"][state["fault"]]
        rose = state["alerts"]["status"][[GASSING, ACETYLENE]].any()
        basis = "the gas that was added" if rose else "the total gas"
        return f"Likely fault: {name}, {FAULT_MEANINGS[name]} ({chance:.0%}, from {basis})."
    if not settings.is_mineral:
        return "No fault is named, because the diagnosis holds for mineral oil only."
    if np.isnan(state["gases"][:CO]).any():
        return "No fault is named, because that takes all of H2, CH4, C2H6, C2H4 and C2H2."
    alerts = state["alerts"][:MONITOR]
    if all(gas >= CO for mask in alerts["gases"][alerts["status"] > 0] for gas in _members(mask)):
        return "No fault is named: CO and CO2 alone point to hot or ageing paper."
    return "No fault could be named from these gases."


def _trouble(state: np.void) -> str:
    alert = state["alerts"][MONITOR]
    since, until = (
        f"{_time(day):%Y-%m-%d %H:%M} UTC" for day in (state["trouble_day"], alert["notified_day"])
    )
    gases = _names(alert["gases"]) or "all gases"
    return TROUBLES[int(alert["cause"])].format(gases=gases, since=since, until=until)


def _time(day: float) -> datetime:
    return to_datetime(int(round(float(day) * DAY_US, -6)))


def _members(mask: int) -> list[int]:
    return [gas for gas in range(GAS_COUNT) if mask >> gas & 1]


def _names(mask: int) -> str:
    return ", ".join(FORMULAS[gas] for gas in _members(mask))
