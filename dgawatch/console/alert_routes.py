"""The list of alerts, each alert's timeline, and what people do about them: pages and API."""

from datetime import datetime
from functools import partial
from urllib.parse import urlencode

import flask
import msgspec
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from dgawatch.access.roles import Role
from dgawatch.actions import handling
from dgawatch.actions.handling import Choice
from dgawatch.actions.time_option import parse_until
from dgawatch.console.context import as_json, console, is_api, sent
from dgawatch.console.guard import author, needs
from dgawatch.console.layout import page, part
from models.errors import DgawatchError
from stream.handling.life_cycle import Handled
from stream.handling.reports import local_time
from stream.handling.wording import alert_record, handling_in_words, timeline_records
from stream.messages import LIVE

routes = flask.Blueprint("alerts", __name__)

MOST_LISTED = 500


class Action(Choice, kw_only=True):
    reason: str = ""
    until: str = ""
    to: str = ""


class Outage(msgspec.Struct, forbid_unknown_fields=True):
    transformer: str = ""
    site: str = ""
    until: str = ""
    reason: str = ""


@routes.get("/alerts")
@routes.get("/api/alerts")
@needs(Role.viewer)
def listing() -> ResponseReturnValue:
    asked, alerts = flask.request.args, console().alerts
    name = asked.get("transformer", "")
    key = (asked.get("namespace", LIVE), name) if name else None
    if is_api():
        return as_json([alert_record(alert, alerts.settings) for alert in alerts.open(key)])
    found, has_past = alerts.open_and_recent(key)
    body = _part(
        "alert_list.html",
        name=name,
        open=alert_table([alert for alert in found if alert.is_listed]),
        past=has_past and alert_table([alert for alert in found if not alert.is_listed]),
        outages=alerts.outages(),
        sites=console().sites(),
    )
    return page("Alerts", body, is_live=True)


@routes.get("/alert")
@routes.get("/api/alert")
@needs(Role.viewer)
def one() -> ResponseReturnValue:
    alerts = console().alerts
    if not (alert := alerts.one(flask.request.args.get("id", ""))):
        flask.abort(404, "No alert has that id.")
    entries, is_whole = alerts.journal.timeline(alert.report.episode)
    timeline = list(timeline_records(entries, alerts.settings))
    if is_api():
        whole = {"timeline": timeline, "timeline_is_whole": is_whole}
        return as_json(alert_record(alert, alerts.settings) | whole)
    lines = alert.report.lines(alerts.settings)
    body = _part("alert.html", alert=alert, lines=lines, timeline=timeline, is_whole=is_whole)
    return page(alert.report.headline, body, is_live=True)


@routes.post("/<any(acknowledge, shelve, unshelve, assign, note, close):verb>")
@routes.post("/api/<any(acknowledge, shelve, unshelve, assign, note, close):verb>")
@needs(Role.operator)
def act(verb: str) -> ResponseReturnValue:
    asked, alerts, by = sent(Action), console().alerts, author()
    if verb == "shelve":
        changed = handling.shelve(alerts, asked, by, asked.reason, _until(asked.until))
    elif verb == "assign":
        changed = handling.assign(alerts, asked, by, asked.to, asked.reason)
    else:
        changed = getattr(handling, verb)(alerts, asked, by, asked.reason)
    if is_api():
        return as_json([alert_record(alert, alerts.settings) for alert in changed])
    return flask.redirect("./alert?" + urlencode({"id": changed[0].report.episode}), 303)


@routes.get("/api/outages")
@needs(Role.viewer)
def outages() -> ResponseReturnValue:
    return as_json(
        [
            {
                "outage": entry.target,
                "until": entry.until,
                "by": entry.author,
                "reason": entry.remark,
            }
            for entry in console().alerts.outages()
        ]
    )


@routes.post("/<any(outage, 'end-outage'):verb>")
@routes.post("/api/<any(outage, 'end-outage'):verb>")
@needs(Role.operator)
def declare_outage(verb: str) -> ResponseReturnValue:
    asked = sent(Outage)
    until = _until(asked.until) if verb == "outage" else None
    handling.declare_outage(
        console().alerts, author(), asked.reason, until, asked.transformer, asked.site
    )
    return outages() if is_api() else flask.redirect("./alerts", 303)


def alert_table(alerts: list[Handled], most: int = MOST_LISTED) -> Markup:
    return _part("handled.html", alerts=alerts[:most], total=len(alerts))


def _until(text: str) -> datetime:
    if not text:
        raise DgawatchError("Say when it ends, in `until`.")
    return parse_until(text)


def _part(template: str, **values: object) -> Markup:
    settings = console().settings
    return part(
        template,
        local=partial(local_time, settings=settings),
        handling=partial(handling_in_words, settings=settings),
        zone=settings.timezone or "UTC",
        **values,
    )
