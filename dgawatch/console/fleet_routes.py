"""The fleet's page, a transformer's page, and what machines ask: /metrics, /health, /watchdog."""

import flask
from flask.typing import ResponseReturnValue

from dgawatch.access.roles import Role
from dgawatch.console import live
from dgawatch.console.context import PLAIN_TEXT, console
from dgawatch.console.guard import needs
from dgawatch.console.layout import page
from dgawatch.console.watchdog import paging_problems
from dgawatch.pages.frame import ASSETS
from stream.messages import LIVE
from stream.metrics.exporter import CONTENT_TYPE

routes = flask.Blueprint("fleet", __name__)

REFRESH_SECONDS = 60
DETAIL_REFRESH_SECONDS = 300  # Longer, as a refresh undoes the zoom.
FOR_MACHINES = ("fleet.metrics", "fleet.health", "fleet.watchdog")


@routes.get("/")
@needs(Role.viewer)
def fleet_page() -> str:
    asked = flask.request.args
    name, namespace, status = (asked.get(key, "") for key in ("name", "namespace", "status"))
    search = live.Search(name, namespace, status, asked.get("page", 1, int))
    return page("Fleet", live.fleet_page(console().store, console().fleet, search), REFRESH_SECONDS)


@routes.get("/transformer")
@needs(Role.viewer)
def transformer_page() -> str:
    asked, ours = flask.request.args, console()
    namespace, name = asked.get("namespace", LIVE), asked.get("name", "")
    if not (
        body := live.transformer_page(ours.store, ours.settings, ours.fleet, (namespace, name))
    ):
        flask.abort(404, f"No transformer named {name} has reported in the namespace {namespace}.")
    return page(name, body, DETAIL_REFRESH_SECONDS)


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
