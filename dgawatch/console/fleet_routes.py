"""The fleet's page, a transformer's page, and what machines ask: /metrics, /health, /watchdog."""

import flask
from flask.typing import ResponseReturnValue

from dgawatch.access.roles import Role
from dgawatch.console import live
from dgawatch.console.alert_routes import alert_table
from dgawatch.console.context import PLAIN_TEXT, console
from dgawatch.console.guard import needs
from dgawatch.console.layout import notices, page
from dgawatch.console.list_routes import asked_filter
from dgawatch.console.watchdog import paging_problems
from dgawatch.pages.frame import ASSETS
from stream.messages import LIVE, UnitKey, stable_id
from stream.metrics.exporter import CONTENT_TYPE
from stream.stores.database import DatabaseUnavailable

routes = flask.Blueprint("fleet", __name__)

MOST_ALERTS = 8
FOR_MACHINES = ("fleet.pulse", "fleet.metrics", "fleet.health", "fleet.watchdog")


@routes.get("/")
@needs(Role.viewer)
def fleet_page() -> str:
    ours, number = console(), flask.request.args.get("page", 1, int)
    extras = {"open_alerts": _open_alerts(None), "sites": ours.sites()}
    body = live.fleet_page(ours.store, ours.fleet, asked_filter(), number, **extras)
    return page("Fleet", body, is_live=True)


@routes.get("/transformer")
@needs(Role.viewer)
def transformer_page() -> str:
    asked, ours = flask.request.args, console()
    namespace, name = asked.get("namespace", LIVE), asked.get("name", "")
    key = namespace, name
    table = _open_alerts(key)
    if not (body := live.transformer_page(ours.store, ours.settings, ours.fleet, key, table)):
        flask.abort(404, f"No transformer named {name} has reported in the namespace {namespace}.")
    return page(name, body, is_live=True)


@routes.get("/pulse")
@needs(Role.viewer)
def pulse() -> ResponseReturnValue:
    """Open pages ask this all the time. It is cheap, and changes when they must be renewed."""
    store = console().store
    store.unit(LIVE, "")  # Raises unless Redis holds the whole fleet.
    marks = store.counters().get("alerts"), console().alerts.journal.changes(), notices()
    return stable_id(marks), PLAIN_TEXT


@routes.get("/metrics")
@needs(Role.metrics)
def metrics() -> ResponseReturnValue:
    return console().exporter.scrape(), {"Content-Type": CONTENT_TYPE}


@routes.get("/health")
@needs(None)
def health() -> ResponseReturnValue:
    console().store.client.ping()
    return "ok\n", PLAIN_TEXT


@routes.get("/watchdog")
@needs(None)
def watchdog() -> ResponseReturnValue:
    problems = paging_problems(console().settings, console().store)
    return "\n".join(problems or ["ok"]) + "\n", 503 if problems else 200, PLAIN_TEXT


@routes.get("/static/<name>")
@needs(None)
def asset(name: str) -> flask.Response:
    return flask.send_file(str(ASSETS.get(name) or flask.abort(404)))


def _open_alerts(key: UnitKey | None) -> str:
    try:
        found = console().alerts.open(key)
    except DatabaseUnavailable:  # Redis has been emptied too, yet the statuses are back.
        return "Their handling is not known until PostgreSQL answers."
    return alert_table(found, MOST_ALERTS) if found or key else ""
