"""Bring what people were told into line with a transformer that has been judged again."""

from dataclasses import dataclass

from msgspec.structs import replace

from models.verdicts import Status
from stream.messages import AlertMessage, UnitKey
from stream.stores.changes import Change
from stream.stores.staleness import Handover, Stale
from stream.stores.standing_alerts import AlertRecord, open_alerts, release_held, tell


@dataclass(frozen=True)
class Judgement:
    """What a transformer's history says, with its alerts as drafts."""

    key: UnitKey
    status: Status
    standing: list[AlertMessage]
    past: list[AlertMessage]
    """Every notice that the history would have given in order."""
    mark: Stale
    changes: list[Change]
    in_backfill: bool

    @property
    def by_hand(self) -> bool:
        """Whether more has happened than readings arriving."""
        return any(change.action != "load" for change in self.changes)


def reconcile(records: list[AlertRecord], judged: Judgement, now: float) -> list[AlertMessage]:
    """Make the open records exactly the alerts that stand, and return the notices that say so."""
    handover = judged.mark.handover or Handover()
    taken = _take_over(records, judged.key, handover, now)
    told = open_alerts(records)
    # An upgrade may give other kinds to the same trouble. Released notices have no revision.
    upgraded = judged.mark.rebuilt and any(not alert.revision for alert in told.values())
    known = max((Status[a.status] for a in told.values() if a.pages), default=Status.normal)

    notices = []
    for alert in judged.standing:
        before = told.pop(alert.kind, None)
        if upgraded and Status[alert.status] <= known:
            notices += tell(records, replace(alert, already_told=True), now)
        elif before is None or _is_worse(alert, before, judged):
            notices += tell(records, alert, now)
        elif not before.pages and not judged.in_backfill and alert.pages:
            notices += tell(records, alert, now)  # It was held, and pages with today's figures.
        elif alert.status != before.status or alert.kind in taken or _has_new_figures(judged):
            notices += tell(records, replace(alert, already_told=before.pages), now)
    for alert in told.values():
        goes_on = handover.leaves or (
            upgraded and any(Status[a.status] >= Status[alert.status] for a in judged.standing)
        )
        ending = _ending(alert, judged, upgraded)
        notices += tell(records, replace(ending, already_told=goes_on), now)
    return notices if judged.in_backfill else notices + release_held(records, now)


def _take_over(
    records: list[AlertRecord], key: UnitKey, handover: Handover, now: float
) -> set[str]:
    """Carry on the other name's alerts, past the revision that ends them there."""
    taken = [alert for alert in handover.takes if alert.kind not in open_alerts(records)]
    for alert in taken:
        moved = replace(alert, transformer=key[1], revision=alert.revision + 1)
        records.append(AlertRecord(moved, now))
    return {alert.kind for alert in taken}


def _is_worse(alert: AlertMessage, before: AlertMessage, judged: Judgement) -> bool:
    if alert.status != before.status:
        return Status[alert.status] > Status[before.status]
    # Readings that came late may have shown it growing since people were last told.
    notices = sum(a.kind == alert.kind and a.since == alert.since for a in judged.past)
    grew = alert.time > before.time and notices > before.revision
    return grew and not judged.by_hand and not judged.mark.rebuilt


def _has_new_figures(judged: Judgement) -> bool:
    return any(change.action in ("correct", "retract", "undo") for change in judged.changes)


def _ending(alert: AlertMessage, judged: Judgement, upgraded: bool) -> AlertMessage:
    """Only readings or a close in the history resolve an alert. Otherwise it is withdrawn."""
    ends = [a for a in judged.past if (a.kind, a.state) == (alert.kind, "resolved")]
    if ends and ends[-1].time >= alert.time and not judged.by_hand and not upgraded:
        return ends[-1]
    by = ", ".join(dict.fromkeys(change.made_by for change in judged.changes))
    cause = "readings that came late"
    if judged.mark.rebuilt:
        cause = "an upgrade of dgawatch" if upgraded else "a rebuild from history"
    cause = "; ".join(map(str, judged.changes[-3:])) or cause
    return replace(
        alert,
        state="resolved",
        status=judged.status.name,
        fault=None,
        ending="withdrawn",
        by=by,
        reason=cause,
        reasons=[
            f"Withdrawn after {cause}{f', by {by}' if by else ''}.",
            "Judged again, the history no longer gives this alert here. That is not a recovery.",
        ],
    )
