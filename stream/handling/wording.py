"""An alert's handling and its timeline, in words and as JSON."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TypedDict

from stream.handling.life_cycle import Entry, Handled
from stream.handling.reports import local_time
from stream.settings import Settings


class AlertLine(TypedDict):
    id: str
    revision: int
    namespace: str
    transformer: str
    site: str
    kind: str
    status: str
    headline: str
    action: str
    figures: tuple[str, ...]
    fault: str | None
    time: datetime | None
    ending: str
    urgent: bool
    stands: bool
    raised: datetime | None
    handling: str
    acknowledged_by: str | None
    shelved_until: datetime | None
    owner: str
    link: str


class TimelineRecord(TypedDict):
    time: datetime
    what: str
    by: str
    to: str
    until: datetime | None
    revision: int | None
    remark: str
    text: str


def handling_in_words(alert: Handled, settings: Settings) -> str:
    words, entry = alert.state.capitalize(), None
    if alert.stands and not alert.closed:
        entry = alert.shelved or alert.acknowledged or alert.outage
    if entry:
        until = f" until {local_time(entry.until, settings)}" if entry.until else ""
        words += f"{until} {'as declared ' * (entry is alert.outage)}by {entry.author}"
    return f"{words}. With {alert.owner}" if alert.owner else words


def alert_line(alert: Handled, settings: Settings) -> AlertLine:
    report = alert.report
    return {
        "id": report.episode,
        "revision": report.revision,
        "namespace": report.namespace,
        "transformer": report.transformer,
        "site": report.site,
        "kind": report.kind,
        "status": report.status,
        "headline": report.headline,
        "action": report.action,
        "figures": report.figures,
        "fault": report.fault,
        "time": report.time,
        "ending": report.ending,
        "urgent": alert.was_urgent,
        "stands": alert.stands and not alert.closed,
        "raised": alert.raised,
        "handling": alert.state,
        "acknowledged_by": alert.acknowledged.author if alert.acknowledged else None,
        "shelved_until": alert.shelved.until if alert.shelved else None,
        "owner": alert.owner,
        "link": report.link(settings),
    }


def timeline_records(entries: Sequence[Entry], settings: Settings) -> Iterator[TimelineRecord]:
    is_first = True
    for entry in entries:
        what = entry.what
        if what in ("raised", "worsened"):  # It may have worsened in a past that paged nobody.
            what, is_first = "raised" if is_first else "worsened", False
        yield {
            "time": entry.time,
            "what": what,
            "by": entry.author,
            "to": entry.target,
            "until": entry.until,
            "revision": entry.report.revision if entry.report else None,
            "remark": entry.remark,
            "text": _sentence(entry, what, settings),
        }


def _sentence(entry: Entry, what: str, settings: Settings) -> str:
    if entry.report and what in ("raised", "worsened", "restated", "ended"):
        return " ".join([f"{entry.report.headline}.", *entry.report.lines(settings)])
    to = f"to {entry.target or 'nobody'}" if entry.target or what == "assigned" else ""
    parts = [to, _until(entry.until, settings), entry.author and f"by {entry.author}"]
    words = " ".join(filter(None, parts))
    return words[:1].upper() + words[1:] + (f": {entry.remark}" if entry.remark else "")


def _until(time: datetime | None, settings: Settings) -> str:
    return f"until {local_time(time, settings)}" if time else ""
