"""Which alerts stand for a transformer, and which of them people are told about."""

import msgspec
from msgspec.structs import replace

from stream.messages import LIVE, AlertMessage

LINGER_SECONDS = 15 * 60
"""How long after firing a resolved alert is remembered, so that a scrape cannot miss it."""


class AlertRecord(msgspec.Struct, frozen=True):
    """A firing alert. Times are by the wall clock, in seconds."""

    alert: AlertMessage
    fired_at: float
    ended_at: float | None = None
    """When it was resolved, or replaced by an escalation."""

    @property
    def held(self) -> bool:
        """Whether it stands on a real transformer, but a backfill has kept it from paging."""
        return self.ended_at is None and self.alert.namespace == LIVE and not self.alert.pages


def apply_alert(records: list[AlertRecord], alert: AlertMessage, now: float) -> AlertMessage:
    """Update one transformer's records in place, and return the alert as it should be sent."""
    alert = replace(alert, revision=1, since=alert.time)
    for index, record in enumerate(records):
        if record.ended_at is None and (told := record.alert).kind == alert.kind:
            alert = replace(
                alert, episode=told.episode, revision=told.revision + 1, since=told.since
            )
            records[index] = replace(record, ended_at=now)
            # People hear of the end of an alert exactly if they heard of its start.
            escalates_aloud = alert.state == "firing" and alert.pages
            alert = replace(alert, pages=record.alert.pages or escalates_aloud)
    if alert.state == "firing":
        same = (alert.kind, alert.status)
        records[:] = [r for r in records if (r.alert.kind, r.alert.status) != same]
        records.append(AlertRecord(alert, now))
    records[:] = [r for r in records if r.ended_at is None or now - r.fired_at < LINGER_SECONDS]
    return alert


def release_held(records: list[AlertRecord], now: float) -> list[AlertMessage]:
    """Let the alerts that outlasted a backfill page, and return them."""
    released = []
    for index, record in enumerate(records):
        if record.held:
            records[index] = AlertRecord(replace(record.alert, pages=True), now)
            released.append(records[index].alert)
    return released
