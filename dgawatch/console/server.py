"""The read-only web server: status pages, /metrics, /health and /watchdog."""

import ipaddress
import socket
from contextlib import suppress
from urllib.parse import urlsplit

import flask
import redis
import waitress
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from dgawatch.console import live
from dgawatch.console.watchdog import paging_problems
from dgawatch.output import say
from dgawatch.pages.frame import ASSETS, served_page
from models.errors import DgawatchError
from models.units import Fleet
from stream.messages import LIVE
from stream.metrics.exporter import CONTENT_TYPE, Exporter
from stream.settings import Settings
from stream.stores.state_store import StateStore, connect_redis

REFRESH_SECONDS = 60
DETAIL_REFRESH_SECONDS = 300  # Longer, as a refresh undoes the zoom.
RETRY_SECONDS = 10
PLAIN_TEXT = {"Content-Type": "text/plain; charset=utf-8"}


def create_app(settings: Settings, fleet: Fleet) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    store, exporter = StateStore(connect_redis(settings)), Exporter(settings, fleet)

    @app.before_request
    def refuse_foreign_names() -> ResponseReturnValue | None:
        # Otherwise any web site could read a local server by pointing its own name at loopback.
        asked = urlsplit(flask.request.host_url).hostname or ""
        if _is_loopback(settings.serve_host) and not _is_loopback(asked):
            return "Use localhost or 127.0.0.1, or set serve_host.\n", 400, PLAIN_TEXT
        return None

    @app.get("/")
    def fleet_page() -> str:
        asked = flask.request.args
        name, namespace, status = (asked.get(key, "") for key in ("name", "namespace", "status"))
        search = live.Search(name, namespace, status, asked.get("page", 1, int))
        return served_page("Fleet", live.fleet_page(store, fleet, search), REFRESH_SECONDS)

    @app.get("/transformer")
    def transformer_page() -> ResponseReturnValue:
        asked = flask.request.args
        namespace, name = asked.get("namespace", LIVE), asked.get("name", "")
        if body := live.transformer_page(store, settings, fleet, (namespace, name)):
            return served_page(name, body, DETAIL_REFRESH_SECONDS)
        cause = f"No transformer named {name} has reported in the namespace {namespace}."
        return _problem("No such transformer", cause, 0), 404

    @app.get("/metrics")
    def metrics() -> ResponseReturnValue:
        return exporter.scrape(), {"Content-Type": CONTENT_TYPE}

    @app.get("/health")
    def health() -> ResponseReturnValue:
        store.client.ping()
        return "ok\n", PLAIN_TEXT

    @app.get("/watchdog")
    def watchdog() -> ResponseReturnValue:
        problems = paging_problems(settings, store)
        return "\n".join(problems or ["ok"]) + "\n", 503 if problems else 200, PLAIN_TEXT

    @app.get("/static/<name>")
    def asset(name: str) -> flask.Response:
        return flask.send_file(str(ASSETS.get(name) or flask.abort(404)))

    @app.errorhandler(DgawatchError)
    @app.errorhandler(redis.RedisError)
    def unavailable(error: Exception) -> ResponseReturnValue:
        cause = str(error)
        if isinstance(error, redis.RedisError):
            cause = "Redis is not answering. Start `dgawatch up`, or check redis_url."
        if flask.request.endpoint in ("metrics", "health", "watchdog"):
            return cause + "\n", 503, PLAIN_TEXT
        return _problem("The fleet's status is not known", cause, RETRY_SECONDS), 503

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers.setdefault("Cache-Control", "no-store")  # An old status must not show.
        return response

    return app


def serve(settings: Settings, fleet: Fleet) -> None:
    app, address = create_app(settings, fleet), (settings.serve_host, settings.serve_port)
    is_ipv6 = ":" in settings.serve_host
    try:
        listener = socket.create_server(
            address, family=socket.AF_INET6 if is_ipv6 else socket.AF_INET
        )
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise DgawatchError(
            f"Cannot listen on {address[0]} port {address[1]}: {cause}. "
            "Stop whatever uses the port, or choose another with --port or serve_port."
        ) from None
    host = f"[{address[0]}]" if is_ipv6 else address[0]
    say(f"Status pages are at http://{host}:{address[1]}/")
    waitress.create_server(app, sockets=[listener], threads=8, ident="dgawatch").run()


def _problem(title: str, cause: str, refresh_seconds: int) -> str:
    body = Markup('<h1>{}</h1><p class="notice alarm" role="alert">{}</p>').format(title, cause)
    return served_page(title, body, refresh_seconds)


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
