"""What people have been told of a transformer's alerts.

The engine's state alone says which alerts stand. These records only give its notices their ids,
and PostgreSQL's `alerts` table is their log.
"""

from math import inf

import msgspec
from msgspec.structs import replace

from models.verdicts import Status
from stream.messages import LIVE, AlertMessage, UnitKey, stable_id

LINGER_SECONDS = 15 * 60
"""How long after firing an ended alert is still shown, so that a scrape cannot miss it."""


class AlertRecord(msgspec.Struct, frozen=True):
    """A firing notice, with `pages` set if people know of it. Times are wall seconds."""

    alert: AlertMessage
    fired_at: float
    ended_at: float | None = None
    """When it was resolved, or replaced by a later notice."""

    @property
    def unit(self) -> UnitKey:
        return self.alert.namespace, self.alert.transformer

    @property
    def held(self) -> bool:
        """Whether it stands on a real transformer, but a backfill has kept it from paging."""
        return self.ended_at is None and self.alert.namespace == LIVE and not self.alert.pages


def shown_until(records: list[AlertRecord]) -> float:
    """Return the wall time after which none of one transformer's records need be shown."""
    ends = (inf if r.ended_at is None else r.fired_at + LINGER_SECONDS for r in records)
    return max(ends, default=0)


def open_alerts(records: list[AlertRecord]) -> dict[str, AlertMessage]:
    """Return, by kind, the latest notice of each alert that has not been told as ended."""
    return {record.alert.kind: record.alert for record in records if record.ended_at is None}


def tell(records: list[AlertRecord], draft: AlertMessage, now: float) -> list[AlertMessage]:
    """Enter a notice in one transformer's records, and return it, if any, as it should be sent.

    Its ids follow from the notice before it. So they are the same after a crash, and new when an
    alert that was withdrawn comes back.
    """
    firing = draft.state == "firing"
    if told := open_alerts(records).get(draft.kind):
        eased = firing and Status[draft.status] < Status[told.status]
        quiet = told.pages and (eased or draft.already_told)
        # People hear of the end of an alert exactly if they heard of its start.
        pages = not quiet and (told.pages or (firing and draft.pages))
        notice = replace(draft, pages=pages, already_told=quiet, since=told.since or draft.since)
        episode, revision = told.episode, told.revision + 1
    elif firing:
        earlier = [r.alert.episode for r in records if r.alert.kind == draft.kind][-1:]
        episode = stable_id(draft.namespace, draft.transformer, draft.kind, draft.since, earlier)
        notice, revision = replace(draft, pages=draft.pages and not draft.already_told), 1
    else:
        return []
    identity = stable_id(episode, revision, notice.time, notice.state, notice.status)
    notice = replace(notice, id=identity, episode=episode, revision=revision)

    same_kind = [r for r in records if r.alert.kind == notice.kind]
    kept = [replace(r, ended_at=r.ended_at or now) for r in same_kind]
    if firing:
        kept = [r for r in kept if r.alert.status != notice.status]
        kept.append(AlertRecord(as_known(notice), now))
    kept = [r for r in kept[:-1] if now - r.fired_at < LINGER_SECONDS] + kept[-1:]
    records[:] = [r for r in records if r.alert.kind != notice.kind] + kept
    return [notice]


def as_known(notice: AlertMessage) -> AlertMessage:
    return replace(notice, pages=notice.pages or (notice.already_told and notice.namespace == LIVE))


def release_held(records: list[AlertRecord], now: float) -> list[AlertMessage]:
    """Let the alerts that outlasted a backfill page, and return them."""
    released = []
    for index, record in enumerate(records):
        if record.held:
            records[index] = AlertRecord(replace(record.alert, pages=True), now)
            released.append(records[index].alert)
    return released
