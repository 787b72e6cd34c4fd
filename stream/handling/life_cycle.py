"""An alert's timeline, and the handling state that follows from it (after ISA-18.2).

Nothing stores a state. It is folded from the entries, in whatever order they were written.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import msgspec

from models.units import Fleet
from stream.handling.reports import NEVER_REPORTED, SILENCE, Report, engine_report
from stream.messages import LIVE, AlertMessage, stable_id

Happening = Literal["raised", "worsened", "restated", "ended"]
Act = Literal["acknowledged", "shelved", "unshelved", "closed", "assigned", "noted", "outage"]
Delivery = Literal["delivered", "undelivered", "interrupted"]
DELIVERIES = ("delivered", "undelivered", "interrupted")
SEEING = ("acknowledged", "shelved", "closed")
OUTAGES_EPISODE = "outages"


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    """Writing an entry twice changes nothing."""
    episode: str
    time: datetime
    """By the wall clock."""
    what: Happening | Act | Delivery
    author: str = ""
    remark: str = ""
    """A person's words, or a page's title."""
    target: str = ""
    """The address, the new owner, or `unit NAME` or `site NAME` for an outage."""
    until: datetime | None = None
    report: Report | None = None
    """The revision that was raised, or that the author saw."""


def happening(report: Report, time: datetime) -> Entry:
    what: Happening = "worsened" if report.revision > 1 else "raised"
    if report.ending or not report.is_news:
        what = "ended" if report.ending else "restated"
    return Entry(
        id=stable_id(report.episode, report.revision, what),
        episode=report.episode,
        time=time,
        what=what,
        author=report.by,
        remark=report.reason,
        report=report,
    )


def belongs_on_a_timeline(alert: AlertMessage) -> bool:
    """A replay's alerts, and those that a loaded past raised and ended, concern nobody."""
    is_a_change = alert.already_told or alert.ending in ("closed", "withdrawn")
    return alert.namespace == LIVE and (alert.pages or is_a_change)


def alert_entries(alerts: Iterable[tuple[AlertMessage, int]], fleet: Fleet) -> list[Entry]:
    """Each alert comes with the time at which Kafka took it, in milliseconds."""
    return [
        happening(engine_report(alert, fleet), datetime.fromtimestamp(sent_ms / 1000, UTC))
        for alert, sent_ms in alerts
        if belongs_on_a_timeline(alert)
    ]


@dataclass(frozen=True, slots=True)
class Handled:
    """An alert's latest report, and what holds of people's actions on it."""

    report: Report
    stands: bool
    raised: datetime | None = None
    news: int = 0
    """The revision that last worsened it. Actions on earlier ones no longer count."""
    was_urgent: bool = False
    seen: Entry | None = None
    acknowledged: Entry | None = None
    shelved: Entry | None = None
    closed: Entry | None = None
    outage: Entry | None = None
    owner: str = ""

    @property
    def is_quiet(self) -> bool:
        """Whether people have asked not to be paged about it."""
        return bool(self.acknowledged or self.shelved or self.closed or self.outage)

    @property
    def since(self) -> datetime | None:
        """Only `notify` records when a silence was raised. Without it, the last reading serves."""
        return self.raised or (self.report.time if self.report.is_by_the_clock else None)

    @property
    def is_listed(self) -> bool:
        return not self.closed if self.stands else self.was_urgent and not self.seen

    @property
    def state(self) -> str:
        if self.closed or self.report.ending == "closed":
            return "closed"
        if not self.stands:
            return "ended unseen" if self.is_listed else "ended"
        held = "shelved" if self.shelved else "acknowledged" if self.acknowledged else ""
        return held or ("in outage" if self.outage else "unacknowledged")


def fold(
    entries: Iterable[Entry], report: Report, stands: bool, outages: dict[str, Entry], now: datetime
) -> Handled:
    entries = sorted(entries, key=lambda entry: entry.time)
    told = [report, *(entry.report for entry in entries if entry.report)]
    news = max((r.revision for r in told if r.is_news and not r.ending), default=0)
    seen = acknowledged = shelved = closed = None
    owner = ""
    for entry in entries:
        if entry.what == "assigned":
            owner = entry.target
        if not entry.report or entry.report.revision < news:
            continue
        if entry.what in SEEING or entry.report.ending == "closed":
            seen = entry
        if entry.what == "acknowledged":
            acknowledged = entry
        elif entry.what == "shelved":  # When that runs out, the alert needs acknowledging again.
            acknowledged, shelved = None, entry
        elif entry.what == "unshelved":
            shelved = None
        elif entry.what == "closed":
            closed = entry
    return Handled(
        report,
        stands,
        raised=min((e.time for e in entries if e.what in ("raised", "worsened")), default=None),
        news=news,
        was_urgent=any(r.urgent for r in told),
        seen=seen,
        acknowledged=acknowledged,
        shelved=shelved if shelved and shelved.until and shelved.until > now else None,
        closed=closed,
        outage=_outage_over(report, outages),
        owner=owner,
    )


def latest_report(entries: Iterable[Entry]) -> Report | None:
    reports = [entry.report for entry in entries if entry.report]
    return max(reports, key=lambda report: (report.revision, bool(report.ending)), default=None)


def current_outages(entries: Iterable[Entry], now: datetime) -> dict[str, Entry]:
    latest = {entry.target: entry for entry in sorted(entries, key=lambda entry: entry.time)}
    return {target: entry for target, entry in latest.items() if entry.until and entry.until > now}


def _outage_over(report: Report, outages: dict[str, Entry]) -> Entry | None:
    """An urgent silence is news of gas, which no outage holds back."""
    if report.kind not in (SILENCE, NEVER_REPORTED) or report.urgent:
        return None
    return outages.get(f"unit {report.transformer}") or outages.get(f"site {report.site}")
