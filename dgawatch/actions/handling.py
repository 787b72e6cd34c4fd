"""What people do about alerts. The commands, the pages and the API all call these."""

import uuid
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from dgawatch.actions.events import close_alerts
from dgawatch.actions.site import Site
from models.errors import DgawatchError
from models.names import clean_name
from stream.handling.alert_list import AlertList
from stream.handling.life_cycle import OUTAGES_EPISODE, Act, Entry, Handled
from stream.handling.reports import local_time, one_line
from stream.messages import LIVE, MAX_REMARK_LENGTH

LONGEST_SHELF = timedelta(days=30)
LONGEST_OUTAGE = timedelta(days=366)


class Choice(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """One alert by its `id`, or a unit's open alerts: all of them, or one `kind`."""

    id: str = ""
    revision: int | None = None
    """The one that the author saw. The action is refused if the alert has worsened since."""
    transformer: str = ""
    namespace: str = LIVE
    kind: str = ""


def acknowledge(alerts: AlertList, choice: Choice, by: str, reason: str = "") -> list[Handled]:
    """Say that the alerts have been seen. They stand, and are no longer repeated or escalated."""
    return _record(alerts, _chosen(alerts, choice), "acknowledged", by, reason)


def shelve(
    alerts: AlertList, choice: Choice, by: str, reason: str, until: datetime
) -> list[Handled]:
    _require_within(until, LONGEST_SHELF, "A shelf", alerts)
    chosen = _standing(_chosen(alerts, choice))
    return _record(alerts, chosen, "shelved", by, _said(reason, "reason"), until=until)


def unshelve(alerts: AlertList, choice: Choice, by: str, reason: str = "") -> list[Handled]:
    if not (shelved := [alert for alert in _chosen(alerts, choice) if alert.shelved]):
        raise DgawatchError("No such alert is shelved.")
    return _record(alerts, shelved, "unshelved", by, reason)


def assign(
    alerts: AlertList, choice: Choice, by: str, owner: str, reason: str = ""
) -> list[Handled]:
    """An empty `owner` leaves the alerts with nobody."""
    return _record(alerts, _chosen(alerts, choice), "assigned", by, reason, target=_text(owner))


def note(alerts: AlertList, choice: Choice, by: str, text: str) -> list[Handled]:
    chosen = _chosen(alerts, msgspec.structs.replace(choice, revision=None))
    return _record(alerts, chosen, "noted", by, _said(text, "note"))


def close(alerts: AlertList, choice: Choice, by: str, reason: str) -> list[Handled]:
    """End the alerts. The engine ends its own, and takes the present levels as accepted."""
    by, reason = _said(by, "author"), _said(reason, "reason")
    if choice.transformer:  # The author means the alerts of all that has been sent so far.
        with Site(alerts.settings) as site:
            name = known_name(alerts, choice.namespace, choice.transformer)
            site.wait_for_workers("Nothing was closed", [site.home(name)])
    chosen = _standing(_chosen(alerts, choice))
    if engines := [
        a.report for a in chosen if a.report.transformer and not a.report.is_by_the_clock
    ]:
        unit, seen = engines[0], {report.episode: report.revision for report in engines}
        kinds = [report.kind for report in engines]
        close_alerts(alerts.settings, unit.transformer, kinds, by, reason, unit.namespace, seen)
    return _record(alerts, chosen, "closed", by, reason)


def declare_outage(
    alerts: AlertList, by: str, reason: str, until: datetime | None, unit: str = "", site: str = ""
) -> Entry:
    """Hold back a unit's or a site's silence pages. With no `until`, end its outage."""
    if bool(unit) == bool(site):
        raise DgawatchError("An outage is of one transformer or of one site. Name one of the two.")
    unit, fleet = clean_name(unit), alerts.fleet()
    target = f"unit {unit}" if unit else f"site {site}"
    if until is None:
        if target not in [outage.target for outage in alerts.outages()]:
            raise DgawatchError(f"No outage is declared for the {target}.")
    else:
        _require_within(until, LONGEST_OUTAGE, "An outage", alerts)
        if unit:
            known_name(alerts, LIVE, unit)
        elif site not in fleet.sites():
            raise DgawatchError(f"No transformer in the fleet file has the site {site!r}.")
        reason = _said(reason, "reason")
    entry = _entry(OUTAGES_EPISODE, "outage", by, reason, target=target, until=until)
    alerts.journal.add([entry])
    return entry


def _chosen(alerts: AlertList, choice: Choice) -> list[Handled]:
    if bool(choice.id) == bool(choice.transformer):
        raise DgawatchError(
            "Name a transformer, or give an alert's id. `dgawatch alerts` has both."
        )
    if choice.id:
        if not (alert := alerts.one(choice.id)):
            raise DgawatchError(f"No alert has the id {choice.id!r}.")
        chosen = [alert]
    else:
        name = known_name(alerts, choice.namespace, choice.transformer)
        opened = alerts.open((choice.namespace, name))
        if not (chosen := [a for a in opened if choice.kind in ("", a.report.kind)]):
            kinds = ", ".join(sorted({alert.report.kind for alert in opened}))
            others = f" of the kind {choice.kind!r}, only {kinds}" if opened else ""
            raise DgawatchError(f"{name} has no open alert{others}.")
    for alert in chosen:
        if choice.revision is not None and choice.revision < alert.news:
            raise DgawatchError(
                f"It has worsened since you looked ({alert.report.headline}). Look again first."
            )
    return chosen


def known_name(alerts: AlertList, namespace: str, name: str) -> str:
    """Return the name as it is stored, or as the fleet file lists one that has never reported."""
    if namespace == LIVE and clean_name(name) in alerts.fleet().transformers:
        return clean_name(name)
    with Site(alerts.settings) as site:
        return site.stored_name(name, namespace)


def _standing(chosen: Sequence[Handled]) -> list[Handled]:
    if not (standing := [alert for alert in chosen if alert.stands and not alert.closed]):
        raise DgawatchError(
            "That alert has already ended. Acknowledge it to clear it from the list."
        )
    return standing


def _require_within(until: datetime, longest: timedelta, what: str, alerts: AlertList) -> None:
    now = datetime.now(UTC)
    if not now < until <= now + longest:
        raise DgawatchError(
            f"{what} must end in the next {longest.days} days: after now, and by "
            f"{local_time(now + longest, alerts.settings)}."
        )


def _record(
    alerts: AlertList,
    chosen: Sequence[Handled],
    what: Act,
    by: str,
    remark: str,
    **details: object,
) -> list[Handled]:
    alerts.journal.add(
        [_entry(a.report.episode, what, by, remark, report=a.report, **details) for a in chosen]
    )
    standing = [alert.report for alert in chosen if alert.stands]
    return alerts.handled(standing, [alert.report.episode for alert in chosen])


def _entry(episode: str, what: Act, by: str, remark: str, **details: Any) -> Entry:
    return Entry(
        id=uuid.uuid4().hex,
        episode=episode,
        time=datetime.now(UTC),
        what=what,
        author=_said(by, "author"),
        remark=_text(remark),
        **details,
    )


def _said(text: str, what: str) -> str:
    if not (text := _text(text)):
        raise DgawatchError(f"The {what} cannot be blank.")
    return text


def _text(text: str) -> str:
    if len(text) > MAX_REMARK_LENGTH:
        raise DgawatchError(f"That text is over {MAX_REMARK_LENGTH:,} characters. Shorten it.")
    return one_line(text)
