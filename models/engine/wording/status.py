"""Why a transformer has its status, and its IEEE status, as of its last reading."""

import numpy as np

from models.engine.ieee_status import CHANGE, HIGH, LONG_DAYS, RATE, TYPICAL
from models.engine.state import (
    ALL_GASES,
    DAY_MINUTES,
    FAULT_GAS_MASK,
    FROM_LAB,
    MOISTURE,
    MONITOR,
    NEVER_US,
    NORMAL,
    UNKNOWN,
    WATER_SLOT,
)
from models.engine.wording import figures
from models.engine.wording.alerts import alert_reasons, fault_sentence, monitor_trouble
from models.engine.wording.figures import members, names, reading, when
from models.engine.wording.notes import notes
from models.gases import C2H2, C2H4, CO, FORMULAS
from models.standards.limits import figure, ieee_tables, in_column, limits_for
from models.units import UnitSettings

ALL_TYPICAL = "Every measured gas is within its typical level, and no alert stands."
ALL_SWITCHING = "The gases are those of normal switching, or too little to judge."


def explain(state: np.void, settings: UnitSettings) -> list[str]:
    settings = in_column(settings, state["sealed"])
    statuses = state["alerts"]["status"].tolist()
    # Among equals, new acetylene leads and a level follows the rise that brought it.
    standing = sorted(np.flatnonzero(statuses).tolist(), key=lambda k: (statuses[k], k))[::-1]
    reasons, advice = [], []
    for kind in standing:
        *facts, action = alert_reasons(state, kind, settings)
        reasons += facts
        # The most urgent advice about the gas covers the rest.
        advice += [action] * (
            kind in (MONITOR, MOISTURE)
            or kind == standing[0]
            or bool(state["alerts"][kind]["latched"])
        )
    reasons += advice
    if statuses[MONITOR] == NORMAL:
        reasons += monitor_trouble(state) or _missing_evidence(state, settings)
    if state["status"] <= UNKNOWN:
        cautions = _cautions(state, settings)
        if cautions and not reasons:
            if not settings.suits_model and np.isfinite(state["diagnosed_day"]):
                cautions.append(fault_sentence(state, settings))
            cautions.append("No warning or alarm stands. Keep watching.")
        reasons += cautions
    all_well = ALL_SWITCHING if settings.breaks_arcs else ALL_TYPICAL
    reasons = reasons or [all_well]
    measured = np.flatnonzero(state["witnesses"]["gases"]["logged"][:, WATER_SLOT]).tolist()
    water = [figures.water(state, source, settings) for source in measured]
    # Water leads where it alone is the reason for a caution.
    is_wet = any(state["witnesses"]["over_typical"] >> WATER_SLOT)
    reasons = water + reasons if is_wet and reasons == [all_well] else reasons + water
    return list(dict.fromkeys(reasons + notes(state, settings) + ieee_reasons(state, settings)))


def ieee_reasons(state: np.void, settings: UnitSettings) -> list[str]:
    """Give the IEEE status of the last laboratory sample, with the tables and figures behind it."""
    lacking = state["witnesses"][FROM_LAB]["lacking"] & FAULT_GAS_MASK
    if not state["ieee_status"]:
        is_covered = settings.is_mineral and not settings.breaks_arcs
        return (
            [f"There is no IEEE status without {names(lacking)}."] if lacking and is_covered else []
        )
    tables = ieee_tables(in_column(settings, state["sealed"]))
    gases, beyond = (
        state["witnesses"][FROM_LAB]["gases"][:WATER_SLOT],
        state["ieee_findings"].tolist(),
    )
    parts = []
    for table, limits, mask in (
        (2, tables.high, beyond[HIGH]),
        (1, tables.typical, beyond[TYPICAL] & ~beyond[HIGH]),
    ):
        parts += [
            f"{FORMULAS[gas]} is {figure(gases[gas]['ppm'])} ppm, above Table {table}'s "
            f"{figure(limits[gas])}"
            for gas in members(mask)
        ]
    for gas in members(beyond[RATE]):
        count, minutes = state["ieee_samples"][gas], gases[gas]["log_minute"]
        limit = tables.rate[int(minutes[0] - minutes[count - 1] >= LONG_DAYS * DAY_MINUTES)][gas]
        parts.append(
            f"{FORMULAS[gas]} is rising by {figure(state['ieee_rates'][gas])} ppm a year over the "
            f"{count} samples since {when(minutes[count - 1], FROM_LAB)}, and Table 4 allows "
            f"{figure(limit) if limit else 'no rise'}"
        )
    for gas in members(beyond[CHANGE]):
        own = gases[gas]
        parts.append(
            f"{FORMULAS[gas]} is up by {figure(own['ppm'] - own['log_ppm'][1])} ppm from "
            f"{reading(own['log_ppm'][1], own['log_minute'][1], FROM_LAB)}, and Table 3 allows "
            f"{figure(tables.change[gas]) if tables.change[gas] else 'no rise'}"
        )
    text = (
        f"IEEE C57.104 status {state['ieee_status']} for the sample of "
        f"{when(gases['minute'][gases['logged'] > 0].max(), FROM_LAB)}, by the {tables.column} "
        f"column: {'; '.join(parts) or 'no measured gas is beyond a table'}."
    )
    if lacking:
        text += f" It could not judge {names(lacking)}."
    if gases["logged"].max() == 1:
        text += " With one sample, Tables 3 and 4 (change and rate) were skipped."
    elif np.isnan(state["ieee_rates"]).all():
        text += " Table 4 (rate) was skipped: it needs three samples over 4 to 24 months."
    return [text]


def _missing_evidence(state: np.void, settings: UnitSettings) -> list[str]:
    has_monitor, has_lab = state["witnesses"]["last_us"] != NEVER_US
    monitor, lab = state["witnesses"]["lacking"].tolist()
    if has_monitor and monitor:
        lacking = "" if monitor == ALL_GASES else f" for {names(monitor)}"
        jump = figures.unconfirmed_jump(state)
        return [f"The monitor's last reading could not be trusted{lacking}.", *filter(None, [jump])]
    if has_lab and lab == ALL_GASES:
        return ["The last laboratory sample has no usable result. Sample again."]
    if has_lab and lab:
        return [
            f"The last laboratory sample has no result for {names(lab)}, so a fault can be missed."
        ]
    if (
        has_monitor
        and not has_lab
        and settings.breaks_arcs
        and np.isnan(state["gases"][[C2H4, C2H2]]).any()
    ):
        return ["A tap changer is judged by C2H4 and C2H2, and the monitor does not send both."]
    if has_lab or not np.isnan(state["gases"][:CO]).all():
        return []
    if has_monitor:
        return [f"The monitor sends none of {names(FAULT_GAS_MASK)}, so a fault would be missed."]
    return ["No usable reading yet."]


def _cautions(state: np.void, settings: UnitSettings) -> list[str]:
    limits, ranked, reasons = limits_for(settings), [], []
    for source, witness in enumerate(state["witnesses"]):
        for gas in members(witness["over_typical"]):
            ppm = witness["gases"][gas]["ppm"]
            tier = figures.highest_tier(state, source, gas, settings)
            text = figures.level(state, source, gas, settings, tier or "caution")
            if ppm <= limits.caution[gas] and not settings.breaks_arcs:
                text += " It was above that, and has yet to fall well below."
            elif tier and state["accepted"][gas] > limits.warning[gas]:
                text += " This level was accepted when an alert was closed."
            ranked.append((bool(tier), ppm > limits.caution[gas], ppm / limits.warning[gas], text))
        if witness["creeping"]:
            reasons.append(f"Creeping up faster than is typical: {names(witness['creeping'])}.")
    jumps = list(filter(None, [figures.unconfirmed_jump(state)]))
    lab = state["witnesses"][FROM_LAB]
    for gas in members(lab["unconfirmed"]):
        own = lab["gases"][gas]
        what = "is a new trace" if gas == C2H2 else "has jumped"
        jumps.append(
            f"{FORMULAS[gas]} {what}, at {reading(own['ppm'], own['minute'], FROM_LAB)}. One "
            "sample alone can be wrong, so sample again early."
        )
    return jumps + [text for *_, text in sorted(ranked, reverse=True)] + reasons
