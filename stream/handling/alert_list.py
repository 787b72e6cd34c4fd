"""The alerts that need people: those that stand, and the alarms that ended unseen."""

import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from models.units import Fleet
from models.verdicts import Status
from stream.handling.journal import MOST_KEPT, Journal
from stream.handling.life_cycle import (
    OUTAGES_EPISODE,
    Entry,
    Handled,
    current_outages,
    fold,
    latest_report,
)
from stream.handling.reports import Report
from stream.handling.standing import Standing
from stream.messages import LIVE, UnitKey
from stream.patience import OUTAGES
from stream.settings import Settings
from stream.stores.fleet_view import Overview, read_overview
from stream.stores.redis_client import connect_redis
from stream.stores.state_store import StateStore, StatesUnavailable

MOST_RECENT = 50


class AlertList:
    def __init__(self, settings: Settings, fleet: Callable[[], Fleet]) -> None:
        self.settings, self.fleet = settings, fleet
        self.store, self.journal = StateStore(connect_redis(settings)), Journal(settings)
        self.standing = Standing(self.store)
        self._folded: dict[str, tuple[list[Entry], Handled]] = {}

    def open(self, only: UnitKey | None = None, overview: Overview | None = None) -> list[Handled]:
        """Return the live fleet's and the pipeline's, or one unit's. The most pressing is first."""
        standing = [r for r in self._standing(only, overview) if only or r.namespace == LIVE]
        found = self.handled(standing, self.journal.unsettled(only))
        listed = [
            alert
            for alert in found
            if alert.is_listed
            and (not only or only == (alert.report.namespace, alert.report.transformer))
        ]
        return sorted(listed, key=_pressing_first)

    def open_and_recent(self, only: UnitKey | None) -> tuple[list[Handled], bool]:
        """Return the open alerts and then the latest others, and whether PostgreSQL gave those."""
        found = self.open(only)
        try:
            episodes = self.journal.episodes_of(only, len(found) + MOST_RECENT)
        except OUTAGES:
            return found, False
        listed = {alert.report.episode for alert in found}
        past = {a.report.episode: a for a in self.handled([], set(episodes) - listed)}
        return found + [past[episode] for episode in episodes if episode in past], True

    def one(self, episode: str) -> Handled | None:
        if not (episode.isascii() and episode.isalnum()) or episode == OUTAGES_EPISODE:
            return None
        last = latest_report(self.journal.entries([episode])[episode])
        try:
            standing = self._standing((last.namespace, last.transformer) if last else None)
        except (*OUTAGES, StatesUnavailable):
            if not last:
                raise
            standing = [] if last.ending else [last]  # Its page must work when Redis is the news.
        found = self.handled([r for r in standing if r.episode == episode], [episode])
        return found[0] if found else None

    def handled(self, standing: Iterable[Report], others: Iterable[str] = ()) -> list[Handled]:
        """Join these reports, and the last word on these other episodes, with their handling."""
        now, reports = datetime.now(UTC), {report.episode: report for report in standing}
        timelines = self.journal.entries([*{*reports, *others}, OUTAGES_EPISODE])
        outages = current_outages(timelines.pop(OUTAGES_EPISODE), now)
        found, folded = [], self._folded
        if len(folded) > MOST_KEPT:
            folded.clear()
        for episode, entries in timelines.items():
            if report := reports.get(episode) or latest_report(entries):
                # Only the journal knows of the pipeline's faults.
                stands = episode in reports or not (report.transformer or report.ending)
                old_entries, old = folded.get(episode, (None, None))
                is_same = old and old_entries is entries and old.report is report
                if not (old and is_same and old.stands == stands) or _is_timed(old, outages):
                    old = fold(entries, report, stands, outages, now)
                    folded[episode] = entries, old
                found.append(old)
        return found

    def outages(self) -> list[Entry]:
        entries = self.journal.entries([OUTAGES_EPISODE])[OUTAGES_EPISODE]
        return list(current_outages(entries, datetime.now(UTC)).values())

    def _standing(self, only: UnitKey | None, overview: Overview | None = None) -> list[Report]:
        fleet, now = self.fleet(), time.time()
        if only:
            return self.standing.of_unit(only, fleet, now)
        return self.standing.of_fleet(overview or read_overview(self.store, fleet, now), fleet, now)


def _is_timed(alert: Handled, outages: dict[str, Entry]) -> bool:
    """Whether its handling can change with no new entry of its own."""
    return bool(alert.shelved or alert.outage or (outages and alert.report.is_by_the_clock))


def _pressing_first(alert: Handled) -> tuple[object, ...]:
    """Among equals the newest leads, so that a backlog cannot push news off the fleet page."""
    report, since = alert.report, alert.since
    return (
        report.ending == "withdrawn",
        alert.is_quiet,
        not alert.was_urgent,
        not alert.stands,
        -Status[report.status],
        -since.timestamp() if since else 0,
        report.headline,
    )
