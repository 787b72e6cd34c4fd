"""The words that people are paged with."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from stream.handling.reports import Report, local_time, one_line
from stream.settings import Settings

Tone = Literal["failure", "warning", "success", "info"]
Occasion = Literal["raised", "worsened", "reminder", "escalated", "back", "ended"]
MOST_LISTED = 50
TITLE_ENDS = {
    "worsened": ", now worse",
    "reminder": ", not yet acknowledged",
    "escalated": ", escalated to you",
    "back": ", still standing",
}


class Notice(msgspec.Struct, frozen=True):
    id: str
    subject: str
    """Notices on one subject are tried in order, and an old all-clear never follows a new alarm."""
    title: str
    body: str
    tone: Tone
    """Apprise's notification type. `failure` is the urgent one."""
    link: str = ""
    occasion: str = ""
    reports: tuple[Report, ...] = ()

    def fields(self) -> dict[str, Any]:
        """What a webhook gets beside the text."""
        alerts = msgspec.to_builtins(self.reports)
        return {"id": self.id, "occasion": self.occasion, "link": self.link, "alerts": alerts}


TRIAL = Notice("trial", "trial", "dgawatch: trial message", "Alerts will arrive here.", "info")


def subject_of(report: Report) -> str:
    return f"{report.kind} {report.transformer or report.episode}"


def notice_of(
    notice_id: str, reports: Sequence[Report], occasion: Occasion, settings: Settings
) -> Notice:
    """Several reports of one kind make one notice: a dead gateway silences hundreds of units."""
    first, *others = reports = sorted(reports, key=lambda r: (not r.standing, r.headline))
    title, lines = first.headline + TITLE_ENDS.get(occasion, ""), first.lines(settings)
    subject, link = subject_of(first), first.link(settings)
    if others:
        title += f" (and {len(others)} more)"
        lines = [one_line(first.action), *(_in_brief(r, settings) for r in reports[:MOST_LISTED])]
        if len(reports) > MOST_LISTED:
            lines.append(f"The link shows the other {len(reports) - MOST_LISTED}.")
        subject, link = notice_id, settings.pages_url + "alerts"
    tone: Tone = "failure" if first.urgent else "warning"
    if first.ending:
        tone = "success" if first.ending == "evidence" else "info"
    return Notice(notice_id, subject, title, "\n".join(lines), tone, link, occasion, tuple(reports))


def _in_brief(report: Report, settings: Settings) -> str:
    since = f", last read {local_time(report.time, settings)}" if report.time else ""
    return one_line(f"{report.headline}{since}. {report.standing}")
