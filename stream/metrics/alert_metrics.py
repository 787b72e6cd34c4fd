"""The alerts as series, worded and marked so that Grafana's rules can page as `notify` does."""

from contextlib import suppress

from models.units import Fleet
from stream.handling.alert_list import AlertList
from stream.handling.life_cycle import Handled
from stream.handling.reports import Report, engine_report, inert, unit_at_site
from stream.memo import Memo
from stream.messages import AlertMessage
from stream.metrics.exposition import flags, labels
from stream.patience import OUTAGES
from stream.settings import Settings
from stream.stores.fleet_view import Overview
from stream.stores.standing_alerts import LINGER_SECONDS, AlertRecord


class AlertMetrics:
    def __init__(self, alerts: AlertList) -> None:
        self._alerts, self._settings = alerts, alerts.settings
        self._engine, self._silences = Memo[str](), Memo[str]()

    def of(self, overview: Overview, fleet: Fleet, now: float) -> str:
        alerts, settings = self._alerts, self._settings
        standing = alerts.standing.of_fleet(overview, fleet, now)
        handled: dict[str, Handled] = {}
        ended: list[str] = []
        with suppress(*OUTAGES):  # Better a page too many than a scrape that fails.
            ended = alerts.journal.ended_within(LINGER_SECONDS)
            others = [*ended, *(record.alert.episode for record in overview.alerts)]
            handled = {alert.report.episode: alert for alert in alerts.handled(standing, others)}
        engine = self._engine.each(
            (((r.alert.id, r.alert.pages, r.ended_at is None), r) for r in overview.alerts),
            lambda records: [_engine_labels(record, fleet, settings) for record in records],
            fleet,
        )
        silences = self._silences.each(
            ((report, report) for report in standing if report.is_by_the_clock),
            lambda reports: [_silence_labels(report, settings) for report in reports],
        )
        quiet = [
            labels(episode=episode, handling=alert.state)
            for episode, alert in handled.items()
            if alert.is_quiet or (alert.seen and not alert.stands)
        ]
        ends = [
            labels(
                **_page(alert.report, settings), about="alarm" if alert.was_urgent else "warning"
            )
            for episode in ended
            if (alert := handled.get(episode)) and alert.report.ending and not alert.shelved
            if alert.report.transformer and not alert.report.is_by_the_clock
        ]
        families = (
            flags("alert", "Present while an alert stands, and for 15 minutes at least.", engine),
            flags("silence", "Present while a live unit's readings are awaited.", silences),
            flags("handled", "Present while people have asked for no pages of an alert.", quiet),
            flags("alert_ended", "Present for 15 minutes after an alert has ended.", ends),
        )
        return "".join(families)


def _engine_labels(record: AlertRecord, fleet: Fleet, settings: Settings) -> str:
    return labels(
        **_page(engine_report(record.alert, fleet), settings),
        status=record.alert.status,
        id=record.alert.id,
        pages=str(_pages(record.alert)).lower(),
        standing=str(record.ended_at is None).lower(),
    )


def _silence_labels(report: Report, settings: Settings) -> str:
    unit = inert(unit_at_site(report.transformer, report.site))
    return labels(**_page(report, settings), urgent=str(report.urgent).lower(), unit=unit)


def _pages(alert: AlertMessage) -> bool:
    """What is only restated is no news, but an alarm must go on being repeated."""
    return alert.pages and (alert.status == "alarm" or not alert.already_told)


def _page(report: Report, settings: Settings) -> dict[str, str]:
    return {
        "namespace": report.namespace,
        "transformer": report.transformer,
        "site": report.site,
        "kind": report.kind,
        "episode": report.episode,
        "headline": inert(report.headline),
        "explanation": inert(" ".join(report.lines(settings))),
        "link": report.link(settings),
    }
