"""An alert's handling and its timeline, in words and as JSON."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import msgspec

from stream.handling.life_cycle import Entry, Handled
from stream.handling.reports import local_time
from stream.settings import Settings


def handling_in_words(alert: Handled, settings: Settings) -> str:
    words, entry = alert.state.capitalize(), None
    if alert.stands and not alert.closed:
        entry = alert.shelved or alert.acknowledged or alert.outage
    if entry:
        until = f" until {local_time(entry.until, settings)}" if entry.until else ""
        words += f"{until} {'as declared ' * (entry is alert.outage)}by {entry.author}"
    return f"{words}. With {alert.owner}" if alert.owner else words


def alert_record(alert: Handled, settings: Settings) -> dict[str, Any]:
    report = msgspec.structs.asdict(alert.report)
    shown = ("revision", "namespace", "transformer", "site", "kind", "status", "headline", "action")
    return {
        "id": alert.report.episode,
        **{name: report[name] for name in (*shown, "figures", "fault", "time", "ending")},
        "urgent": alert.was_urgent,
        "stands": alert.stands and not alert.closed,
        "raised": alert.raised,
        "handling": alert.state,
        "acknowledged_by": alert.acknowledged and alert.acknowledged.author,
        "shelved_until": alert.shelved and alert.shelved.until,
        "owner": alert.owner,
        "link": alert.report.link(settings),
    }


def timeline_records(entries: Sequence[Entry], settings: Settings) -> Iterator[dict[str, Any]]:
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
            "revision": entry.report and entry.report.revision,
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
