"""Put a transformer's state into the words and figures that the views show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np

from dgawatch.pages.history import History
from dgawatch.pages.verdict import Verdict, Witness
from models.engine.snapshot import Snapshot, explain, standing
from models.engine.state import DAY_MINUTES, FROM_LAB, FROM_MONITOR, GAS_COUNT
from models.engine.wording.alerts import fault_sentence
from models.readings import MINUTE_US, to_datetime
from models.standards.limits import in_column
from models.units import Fleet, UnitSettings
from models.verdicts import Status


def verdict_of(
    name: str, link: str, now: Snapshot, row: int, state: np.void, fleet: Fleet, tags: Sequence[str]
) -> Verdict:
    """Return enough for a row of the fleet. `with_lead` adds what its own view starts with."""
    settings, due_us = in_column(fleet.settings_for(name), now.sealed[row]), now.next_sample_due_us
    return Verdict(
        name=name,
        link=link,
        status=Status(now.status[row]),
        reasons=explain(state, settings),
        settings=settings,
        witnesses=list(_witnesses(state, settings)),
        fault=now.fault[row],
        probabilities=now.probabilities[row],
        tags=tags,
        ieee_status=int(now.ieee_status[row]),
        next_sample_due=to_datetime(due_us[row]) if due_us[row] else None,
        rates=now.rates[row],
        days_to_limit=now.days_to_limit[row],
    )


def with_lead(verdict: Verdict, state: np.void) -> Verdict:
    """Pick out of the reasons the likely fault and what to do, and say since when."""
    alerts = standing(state, verdict.name, verdict.settings)
    advice = {alert.reasons[-1] for alert in alerts}
    fault = fault_sentence(state, verdict.settings)
    since = [to_datetime(alert.since_us) for alert in alerts if alert.status == verdict.status]
    return replace(
        verdict,
        since=min(since, default=None),
        diagnosed=_time_of(state["diagnosed_day"] * DAY_MINUTES),
        fault_sentence=fault if verdict.fault_name or fault in verdict.reasons else "",
        advice=[*(reason for reason in verdict.reasons if reason in advice), *verdict.advice],
    )


def with_since(verdict: Verdict, history: History) -> Verdict:
    """Where no alert says since when, take the first reading of the present run of its status."""
    rows, statuses = history.statuses
    if verdict.since or not len(statuses) or statuses[-1] != verdict.status:
        return verdict
    start = np.flatnonzero(statuses != verdict.status).max(initial=-1) + 1
    return replace(verdict, since=to_datetime(history.time_us[rows[start]]))


def _witnesses(state: np.void, settings: UnitSettings) -> Iterator[Witness]:
    for source in (FROM_MONITOR, FROM_LAB):
        evidence = state["witnesses"][source]["gases"][:GAS_COUNT]
        # By way of text, so that 0.1 kept in 32 bits comes back as 0.1.
        gases = evidence["ppm"].astype(str).astype(np.float64)
        if (known := np.isfinite(gases)).any():
            minutes = np.where(known, evidence["minute"], np.nan).tolist()
            times = list(map(_time_of, minutes))
            yield Witness("lab" if source == FROM_LAB else "monitor", gases, times, settings)


def _time_of(minute: float) -> datetime | None:
    return to_datetime(round(minute) * MINUTE_US) if np.isfinite(minute) else None
