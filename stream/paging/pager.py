"""Decide whom to page and when: first pages, reminders, escalations and endings.

It is told the time, and touches nothing but the ledger.
"""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Literal

import msgspec
from msgspec.structs import replace

from stream.handling.life_cycle import Entry, Handled, happening
from stream.handling.reports import Report
from stream.messages import stable_id
from stream.paging.conditions import Findings
from stream.paging.notice_ledger import Changes, NoticeLedger
from stream.paging.notices import Occasion, notice_of, subject_of
from stream.paging.routing import Routing
from stream.settings import Settings

Source = Literal["engine", "clock", "pipeline"]
ENDED_KEPT_SECONDS = 86_400
"""Long enough for the two halves of a rename, which may come in either order."""
UPGRADE_SECONDS = 600


class Followed(msgspec.Struct):
    source: Source
    report: Report
    since: float
    """When the present round of pages began. Escalation counts from here."""
    news: int = 0
    """The revision that this round is about."""
    occasion: Occasion = "raised"
    paged: dict[str, float] = {}
    """When each address was last paged in this round."""
    told: set[str] = set()
    """The addresses that have ever been paged, and so hear of the end."""
    is_quiet: bool = False
    is_shelved: bool = False
    heard_at: float = 0
    """When it last changed without a page. A rename ends it, and then takes it up again."""


class Pager:
    def __init__(self, settings: Settings, routing: Routing, ledger: NoticeLedger, now: float):
        self._settings, self._routing, self._ledger = settings, routing, ledger
        self._lock = threading.Lock()
        stored = ledger.followed().items()
        self._followed = {key: msgspec.json.decode(state, type=Followed) for key, state in stored}
        self._told_before, self._started = ledger.told_by_format_1(), now
        self._gone: set[str] = set()
        self._changes = Changes()
        self._pages: dict[tuple[str, Occasion, object], list[tuple[str, Report]]] = defaultdict(
            list
        )

    def hear(self, alerts: Iterable[tuple[str, Report, bool]], now: float) -> None:
        """Take the engine's alerts: each one's id, its report, and whether it pages."""
        with self._deciding():
            for alert_id, report, pages in alerts:
                if alert_id in self._changes.heard or self._ledger.has_heard(alert_id):
                    continue
                known = self._followed.get(report.episode)
                if known and report.revision < known.report.revision:
                    continue
                if pages:
                    self._changes.heard.append(alert_id)
                    self._take(report.episode, "engine", report, now, alert_id)
                elif known:
                    known.report, known.heard_at = report, now
                    self._changes.followed[report.episode] = known

    def observe(
        self, source: Source, findings: Findings, now: float, reporting: Collection[str] = ()
    ) -> None:
        """Take what the clock or Prometheus finds. Units in `reporting` are on time."""
        with self._deciding():
            standing = {k: f.report for k, f in self._standing() if f.source == source}
            for key, report in findings.firing.items():
                if (old := standing.get(key)) is None:
                    report = replace(report, episode=report.episode or stable_id(key, now))
                elif _is_worse(report, old):
                    report = replace(report, episode=old.episode, revision=old.revision + 1)
                else:
                    if source == "clock":
                        self._followed[key].report = replace(report, revision=old.revision)
                    continue
                self._take(key, source, report, now)
            if findings.complete:
                for key in standing.keys() - findings.firing.keys() - findings.pending:
                    self._take(key, source, _end_of(standing[key], reporting), now)

    def check_standing(self, episodes: Collection[str] | None) -> None:
        """Stop repeating an alert that left with no word, as a retired unit's does."""
        with self._lock:
            engine = (key for key, followed in self._standing() if followed.source == "engine")
            self._gone = {key for key in engine if episodes is not None and key not in episodes}

    def standing(self) -> list[Report]:
        with self._lock:
            return [followed.report for _, followed in self._standing()]

    def heed(self, alerts: Iterable[Handled], now: float) -> None:
        """Take what people have done. The ledger keeps it, for when the journal cannot be read."""
        handling = {alert.report.episode: alert for alert in alerts}
        with self._deciding():
            for key, followed in self._standing():
                alert = handling.get(followed.report.episode)
                if not alert or alert.report.revision < followed.news:
                    continue
                closed = alert.closed if followed.source != "engine" else None  # It tells its own.
                state = alert.is_quiet, bool(alert.shelved or closed)
                if state == (followed.is_quiet, followed.is_shelved):
                    continue
                if closed:
                    report = _closed(followed.report, closed)
                    for address in self._hearers_of_the_end(report, followed):
                        self._queue(address, "ended", report, followed.source, now, "")
                if followed.is_quiet and not alert.is_quiet:
                    followed.since, followed.paged = now, {}
                    followed.occasion = "back" if followed.told else "raised"
                followed.is_quiet, followed.is_shelved = state
                self._changes.followed[key] = followed
                self._changes.hushed.append(subject_of(followed.report))

    def tick(self, now: float, heeded: Collection[str]) -> None:
        """Queue the pages that have come due, for the episodes that `heed` has had a chance at."""
        with self._deciding():
            for key, followed in list(self._followed.items()):
                if not followed.report.ending:
                    if key not in self._gone and followed.report.episode in heeded:
                        self._page_those_due(key, followed, now)
                elif now - max(followed.since, followed.heard_at) > ENDED_KEPT_SECONDS:
                    del self._followed[key]
                    self._changes.followed[key] = None

    def _take(
        self, key: str, source: Source, report: Report, now: float, alert_id: str = ""
    ) -> None:
        old = self._followed.get(key)
        if old and old.report.ending and not report.ending:
            old = None
        new = Followed(source, report, now, report.revision, told=old.told if old else set())
        self._followed[key] = self._changes.followed[key] = new
        self._gone.discard(key)
        self._changes.hushed.append(subject_of(report))
        if source != "engine":
            self._changes.entries.append(happening(report, datetime.fromtimestamp(now, UTC)))
        if report.ending:
            for address in self._hearers_of_the_end(report, old):
                self._queue(address, "ended", report, source, now, alert_id)
            return
        if old:
            new.occasion = "worsened"
            if old.report.urgent and not old.is_quiet:  # A worsening must not put escalation off.
                new.since = old.since
        if source != "engine" and now - self._started < UPGRADE_SECONDS:
            new.told |= {address for address, said in self._told_before if said == report.headline}
            new.paged = {} if old else dict.fromkeys(new.told, now)
        if source != "clock":  # An outage may hold a silence back, so that waits for `heed`.
            self._page_those_due(key, new, now, alert_id)

    def _hearers_of_the_end(self, report: Report, old: Followed | None) -> Iterable[str]:
        if old is None:  # Raised before this ledger followed alerts.
            return [key for key, wait in self._routing.waits(report).items() if not wait]
        present = [address.key for address in self._routing.addresses]
        return [] if old.is_shelved else [key for key in present if key in old.told]

    def _page_those_due(self, key: str, followed: Followed, now: float, alert_id: str = "") -> None:
        report = followed.report
        if followed.is_quiet:
            return
        for address, wait in self._routing.waits(report).items():
            if now < followed.since + wait:
                continue
            occasion = followed.occasion
            if address not in followed.paged:
                if wait and not (alert_id and address in followed.told):
                    occasion = "escalated"
            elif (
                report.urgent
                and now >= followed.paged[address] + 60 * self._settings.remind_minutes
            ):
                occasion = "reminder"
            else:
                continue
            followed.paged[address] = now
            followed.told.add(address)
            self._changes.followed[key] = followed
            self._queue(address, occasion, report, followed.source, now, alert_id)

    def _queue(
        self, address: str, occasion: Occasion, report: Report, source: Source, now: float, id: str
    ) -> None:
        notice_id = id or stable_id(report.episode, report.revision, occasion, now)
        is_alone = source == "engine" or report.urgent
        group = notice_id if is_alone else (report.kind, report.ending)
        self._pages[address, occasion, group].append((notice_id, report))

    def _standing(self) -> list[tuple[str, Followed]]:
        return [pair for pair in self._followed.items() if not pair[1].report.ending]

    @contextmanager
    def _deciding(self) -> Iterator[None]:
        with self._lock:
            yield
            for (address, occasion, _), pages in self._pages.items():
                reports = [report for _, report in pages]
                notice = notice_of(pages[0][0], reports, occasion, self._settings)
                self._changes.pages.append((address, notice))
            self._ledger.write(self._changes)
            self._changes = Changes()
            self._pages.clear()


def _is_worse(report: Report, old: Report) -> bool:
    """A pipeline fault's figures are its causes."""
    has_new_cause = not report.transformer and bool(set(report.figures) - set(old.figures))
    return report.urgent and (has_new_cause or not old.urgent)


def _closed(report: Report, entry: Entry) -> Report:
    words = {
        "headline": f"Closed by {entry.author}: {report.headline}",
        "action": f"Why: {entry.remark}",
    }
    return replace(
        report,
        ending="closed",
        by=entry.author,
        reason=entry.remark,
        urgent=False,
        figures=(),
        **words,
    )


def _end_of(report: Report, reporting: Collection[str]) -> Report:
    ending, headline, action = "evidence", f"Resolved: {report.headline}", "This is no longer so."
    if report.transformer and report.transformer not in reporting:
        ending, headline = "withdrawn", f"Withdrawn: {report.headline}"
        action = "The unit is retired or renamed, or another alert takes this one's place."
    return replace(
        report,
        revision=report.revision + 1,
        ending=ending,
        urgent=False,
        headline=headline,
        action=action,
        figures=(),
        time=None,
    )
