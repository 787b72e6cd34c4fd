"""The list of alerts, each alert's timeline, and what people do about them: pages and API."""

from datetime import UTC, datetime
from functools import partial
from typing import TypedDict
from urllib.parse import urlencode

import flask
import msgspec
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from dgawatch.access.roles import Role
from dgawatch.actions import handling
from dgawatch.actions.handling import Choice
from dgawatch.actions.time_option import parse_until
from dgawatch.console.context import as_json, asked, console, is_api, refusing_bad_input, sent
from dgawatch.console.guard import author, needs
from dgawatch.console.layout import page, part
from dgawatch.console.openapi import described
from models.errors import DgawatchError
from stream.handling.life_cycle import Handled
from stream.handling.wording import (
    AlertLine,
    TimelineRecord,
    alert_line,
    handling_in_words,
    timeline_records,
)
from stream.messages import LIVE, UnitKey
from stream.stores.database import DatabaseUnavailable
from stream.stores.fleet_view import Overview

routes = flask.Blueprint("alerts", __name__)

MOST_LISTED, MOST_ON_OTHER_PAGES = 500, 8
ACTIONS = {
    "acknowledge": "Say that alerts have been seen",
    "shelve": "Hold back their pages `until` a time",
    "unshelve": "Take them off the shelf",
    "assign": "Give them `to` an owner",
    "note": "Add the `reason` as a note",
    "close": "End them, and accept the present levels",
}
OUTAGE_ACTIONS = {"outage": "Declare an outage of a unit or a site", "end-outage": "End one"}


class Whose(msgspec.Struct):
    transformer: str = ""
    namespace: str = LIVE


class WhichAlert(msgspec.Struct):
    id: str


class Action(Choice, kw_only=True):
    reason: str = ""
    until: str = ""
    to: str = ""


class Outage(msgspec.Struct, forbid_unknown_fields=True):
    transformer: str = ""
    site: str = ""
    until: str = ""
    reason: str = ""


class DeclaredOutage(TypedDict):
    outage: str
    until: datetime | None
    by: str
    reason: str


class AlertTimeline(AlertLine):
    timeline: list[TimelineRecord]
    timeline_is_whole: bool


@routes.get("/alerts")
@routes.get("/api/alerts")
@described("The open alerts, most pressing first", list[AlertLine], Whose)
@needs(Role.viewer)
def listing() -> ResponseReturnValue:
    whose, alerts = asked(Whose), console().alerts
    key = (whose.namespace, whose.transformer) if whose.transformer else None
    found, has_past = (alerts.open(key), False) if is_api() else alerts.open_and_recent(key)
    if key and not found:
        with refusing_bad_input():  # "None" for a mistyped name would be an all-clear.
            if (name := handling.known_name(alerts, *key)) != whose.transformer:
                raise DgawatchError(f"That name is spelt {name!r}.")
    if is_api():
        return as_json([alert_line(alert, alerts.settings) for alert in found])
    body = _part(
        "alert_list.html",
        name=whose.transformer,
        open=alert_table([alert for alert in found if alert.is_listed]),
        past=has_past and alert_table([alert for alert in found if not alert.is_listed]),
        outages=alerts.outages(),
        sites=console().fleet.sites(),
    )
    return page("Alerts", body, is_live=True)


@routes.get("/alert")
@routes.get("/api/alert")
@described("One alert, with its timeline", AlertTimeline, WhichAlert)
@needs(Role.viewer)
def one() -> ResponseReturnValue:
    alerts = console().alerts
    if not (alert := alerts.one(asked(WhichAlert).id)):
        flask.abort(404, "No alert has that id.")
    entries, is_whole = alerts.journal.timeline(alert.report.episode)
    timeline = list(timeline_records(entries, alerts.settings))
    if is_api():
        whole = {"timeline": timeline, "timeline_is_whole": is_whole}
        return as_json({**alert_line(alert, alerts.settings), **whole})
    lines = alert.report.lines(alerts.settings)
    body = _part("alert.html", alert=alert, lines=lines, timeline=timeline, is_whole=is_whole)
    return page(alert.report.headline, body, is_live=True)


@routes.post("/<any(acknowledge, shelve, unshelve, assign, note, close):verb>")
@routes.post("/api/<any(acknowledge, shelve, unshelve, assign, note, close):verb>")
@described(ACTIONS, list[AlertLine], body=Action)
@needs(Role.operator)
def act(verb: str) -> ResponseReturnValue:
    wanted, alerts, by = sent(Action), console().alerts, author()
    if verb == "shelve":
        changed = handling.shelve(alerts, wanted, by, wanted.reason, _until(wanted.until))
    elif verb == "assign":
        changed = handling.assign(alerts, wanted, by, wanted.to, wanted.reason)
    else:
        changed = getattr(handling, verb)(alerts, wanted, by, wanted.reason)
    if is_api():
        return as_json([alert_line(alert, alerts.settings) for alert in changed])
    return flask.redirect("./alert?" + urlencode({"id": changed[0].report.episode}), 303)


@routes.get("/api/outages")
@described("The outages in force", list[DeclaredOutage])
@needs(Role.viewer)
def outages() -> ResponseReturnValue:
    return as_json(
        [
            DeclaredOutage(
                outage=entry.target, until=entry.until, by=entry.author, reason=entry.remark
            )
            for entry in console().alerts.outages()
        ]
    )


@routes.post("/<any(outage, 'end-outage'):verb>")
@routes.post("/api/<any(outage, 'end-outage'):verb>")
@described(OUTAGE_ACTIONS, list[DeclaredOutage], body=Outage)
@needs(Role.operator)
def declare_outage(verb: str) -> ResponseReturnValue:
    wanted = sent(Outage)
    until = _until(wanted.until) if verb == "outage" else None
    handling.declare_outage(
        console().alerts, author(), wanted.reason, until, wanted.transformer, wanted.site
    )
    return outages() if is_api() else flask.redirect("./alerts", 303)


def alert_table(alerts: list[Handled], most: int = MOST_LISTED) -> Markup:
    return _part("handled.html", alerts=alerts[:most], total=len(alerts))


def open_alert_table(key: UnitKey | None, overview: Overview | None = None) -> str:
    """Return the most pressing of one unit's or the fleet's, or "" if there is none."""
    try:
        found = console().alerts.open(key, overview)
    except DatabaseUnavailable:  # Redis has been emptied too, yet the statuses are back.
        return "Their handling is not known until PostgreSQL answers."
    return alert_table(found, MOST_ON_OTHER_PAGES) if found else ""


def _age(since: datetime) -> str:
    minutes = max(0, int((datetime.now(UTC) - since).total_seconds() // 60))
    if minutes < 120:
        return f"{minutes} min"
    return f"{minutes // 60} h" if minutes < 48 * 60 else f"{minutes // (24 * 60)} days"


def _until(text: str) -> datetime:
    if not text:
        raise DgawatchError("Say when it ends, in `until`.")
    return parse_until(text)


def _part(template: str, **values: object) -> Markup:
    in_words = partial(handling_in_words, settings=console().settings)
    return part(template, handling=in_words, age=_age, **values)
