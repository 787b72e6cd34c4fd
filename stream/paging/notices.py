"""The words that people are paged with."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC
from typing import Literal

from stream.messages import AlertMessage, stable_id

KIND_MEANINGS = {
    "level": "gas level",
    "gassing": "gassing",
    "acetylene": "acetylene",
    "monitor": "monitor fault",
}
MOST_LISTED = 50


@dataclass(frozen=True)
class Notice:
    id: str
    subject: str
    """Notices on one subject arrive in order, so an old all-clear never follows a new alarm."""
    title: str
    body: str
    tone: Literal["failure", "warning", "success", "info"]
    """Apprise's notification type. `failure` is the urgent one."""


TRIAL = Notice("trial", "trial", "dgawatch: trial message", "Alerts will arrive here.", "info")


@dataclass(frozen=True)
class Condition:
    """Something wrong that Prometheus has found."""

    rule: str
    summary: str
    description: str
    urgent: bool


def headline(alert: AlertMessage) -> str:
    what = KIND_MEANINGS[alert.kind]
    if alert.state == "resolved":
        return f"{alert.transformer}: {what} alert resolved"
    if alert.kind == "monitor":
        return f"{alert.transformer}: {what}"
    return f"{alert.transformer}: {what} {alert.status}"


def explanation(alert: AlertMessage) -> list[str]:
    return [*alert.reasons, f"Sample time: {alert.time.astimezone(UTC):%Y-%m-%d %H:%M} UTC."]


def alert_notice(alert: AlertMessage) -> Notice:
    tone: Literal["failure", "warning", "success"] = "success"
    if alert.state == "firing":
        tone = "failure" if alert.status == "alarm" and alert.kind != "monitor" else "warning"
    body = "\n".join(explanation(alert))
    return Notice(alert.id, f"transformer {alert.transformer}", headline(alert), body, tone)


def condition_notice(conditions: Sequence[Condition], over: bool, now: float) -> Notice:
    """Put one rule's conditions in one notice: a dead gateway silences hundreds of units."""
    first = conditions[0]
    summaries = sorted(condition.summary for condition in conditions)
    title, lines = summaries[0], [first.description]
    if len(summaries) > 1:
        title += f" (and {len(summaries) - 1} more)"
        lines += summaries[:MOST_LISTED]
    if len(summaries) > MOST_LISTED:
        lines.append(f"The fleet page shows the other {len(summaries) - MOST_LISTED}.")
    tone: Literal["failure", "warning", "success"] = "failure" if first.urgent else "warning"
    if over:
        title, lines[0], tone = f"Resolved: {title}", "This is no longer so.", "success"
    return Notice(stable_id(title, now), f"rule {first.rule}", title, "\n".join(lines), tone)
