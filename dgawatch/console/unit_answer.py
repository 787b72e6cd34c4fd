"""A transformer's page as the API gives it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

from dgawatch.pages.timeline import Moment, newest_first
from dgawatch.pages.verdict import Verdict
from models.engine.snapshot import RATE_WINDOWS_DAYS
from models.gases import FAULTS, JUDGED_GASES
from stream.site_clock import SiteClock


@dataclass(frozen=True)
class Figure:
    """One source's last trusted value of a gas, and the limit that it has passed."""

    gas: str
    source: str
    ppm: float
    time: datetime
    level: str


@dataclass(frozen=True)
class Rate:
    gas: str
    source: str
    days: int
    ppm_per_day: float


@dataclass(frozen=True, kw_only=True)
class UnitAnswer:
    """`timeline` is null while PostgreSQL does not answer. `compartments` gives their statuses."""

    transformer: str
    site: str
    criticality: int
    status: str
    ieee_status: int | None
    now: str
    since: datetime | None
    fault: str | None
    likely_fault: str
    probabilities: dict[str, float]
    what_to_do: list[str]
    details: list[str]
    next_sample_due: date | None
    gases: list[Figure]
    rates: list[Rate]
    compartments: dict[str, str]
    timeline: list[Moment] | None


def unit_answer(
    verdict: Verdict, moments: Sequence[Moment] | None, others: list[Verdict], clock: SiteClock
) -> UnitAnswer:
    chances = verdict.probabilities.tolist() if verdict.probabilities is not None else []
    rates = verdict.rates.tolist() if verdict.rates is not None and verdict.witnesses else []
    return UnitAnswer(
        transformer=verdict.name,
        site=verdict.settings.site,
        criticality=verdict.settings.criticality,
        status=verdict.status.name,
        ieee_status=verdict.ieee_status or None,
        now=clock.in_text(verdict.reasons[0]),
        since=verdict.since and clock.keeping_date(verdict.since),
        fault=verdict.fault_name,
        likely_fault=verdict.fault_sentence,
        probabilities=dict(zip(FAULTS, chances, strict=True)) if verdict.has_probabilities else {},
        what_to_do=list(verdict.advice),
        details=list(map(clock.in_text, verdict.details)),
        next_sample_due=verdict.next_sample_due and clock.due_date(verdict.next_sample_due),
        gases=[
            Figure(gas, witness.source, ppm, clock.keeping_date(time), level.name)
            for witness in verdict.witnesses
            for gas, ppm, time, level in zip(
                JUDGED_GASES, witness.gases.tolist(), witness.times, witness.levels, strict=True
            )
            if time
        ],
        rates=[
            Rate(gas, verdict.witnesses[0].source, days, ppm_per_day)
            for days, row in zip(RATE_WINDOWS_DAYS, rates, strict=False)
            for gas, ppm_per_day in zip(JUDGED_GASES, row, strict=True)
            if math.isfinite(ppm_per_day)
        ],
        compartments={other.name: other.status.name for other in others},
        timeline=None if moments is None else [_local(m, clock) for m in newest_first(moments)],
    )


def _local(moment: Moment, clock: SiteClock) -> Moment:
    text = list(map(clock.in_text, moment.text))
    return replace(moment, time=clock.keeping_date(moment.time), text=text)
