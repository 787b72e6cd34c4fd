"""What programs and open pages ask: /metrics, /health, /watchdog, /pulse and static files."""

import flask
from flask.typing import ResponseReturnValue

from dgawatch.access.roles import Role
from dgawatch.console.context import PLAIN_TEXT, console
from dgawatch.console.guard import needs
from dgawatch.console.layout import notices
from dgawatch.console.watchdog import paging_problems
from dgawatch.pages.frame import ASSETS
from stream.messages import LIVE, stable_id
from stream.metrics.exporter import CONTENT_TYPE

routes = flask.Blueprint("machines", __name__)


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
