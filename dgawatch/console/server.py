"""Put the console together, say what goes wrong in a request, and listen."""

import socket
import threading
import time
from contextlib import suppress

import flask
import redis
import uvicorn
from a2wsgi import WSGIMiddleware
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from markupsafe import Markup
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.proxy_fix import ProxyFix

from dgawatch.access.tls import check_tls
from dgawatch.console import (
    access_routes,
    alert_routes,
    fleet_routes,
    guard,
    history_routes,
    list_routes,
    load_routes,
    machine_routes,
    openapi,
    reading_routes,
    sign_in,
    system_routes,
    unit_routes,
)
from dgawatch.console.context import PLAIN_TEXT, Console, as_json, is_api
from dgawatch.console.layout import page
from dgawatch.output import say
from dgawatch.pages.form_words import in_form_words
from dgawatch.pages.frame import paragraph
from models.errors import DgawatchError
from models.units import Fleet
from stream.patience import OUTAGES
from stream.settings import Settings
from stream.stores.state_store import StatesUnavailable

RETRY_SECONDS = 10
UPKEEP_SECONDS = 5


def create_app(settings: Settings, fleet: Fleet) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    app.config.update(PROVIDE_AUTOMATIC_OPTIONS=False)
    ours = app.extensions["dgawatch"] = Console(settings, fleet)
    guard.install(app, settings, ours.store.client)
    sign_in.install(app, settings)
    for module in (
        fleet_routes,
        unit_routes,
        list_routes,
        system_routes,
        alert_routes,
        load_routes,
        history_routes,
        reading_routes,
        access_routes,
        machine_routes,
        openapi,
    ):
        app.register_blueprint(module.routes)
    for kind in (HTTPException, DgawatchError, *OUTAGES):
        app.register_error_handler(kind, _explain)
    if settings.public_url.startswith("https:") and not settings.tls_cert_file:
        # There must be a proxy, and guesses are counted by the address that it adds.
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=1, x_proto=0)  # type: ignore[method-assign]
    return app


def _explain(error: Exception) -> ResponseReturnValue:
    title, cause, status, headers = "That was not done", str(error), 400, {}
    if isinstance(error, CSRFError):
        cause = "The form is out of date, or from another site. Load it again, and repeat."
    elif isinstance(error, HTTPException):
        title, cause, status = error.name, error.description or "", error.code or 500
        headers = {name: text for name, text in error.get_headers() if name != "Content-Type"}
    elif isinstance(error, (*OUTAGES, StatesUnavailable)) or flask.request.method in guard.READING:
        status = 503
        if flask.request.method in guard.READING:
            title = "The fleet's status is not known"
        if isinstance(error, redis.RedisError):
            cause = "Redis is not answering. Start `dgawatch up`, or check redis_url."
    if flask.request.blueprint == machine_routes.routes.name:
        return cause + "\n", status, PLAIN_TEXT | headers
    if is_api():
        return flask.make_response(as_json({"error": cause}, status)), status, headers
    body = Markup('<h1>{}</h1><p class="notice alarm" role="alert">{}</p>')
    body = body.format(title, in_form_words(cause))
    if status == 400:
        body += paragraph("Go back to put it right.")
    retries = status == 503 and flask.request.method in guard.READING
    return page(title, body, retry_seconds=RETRY_SECONDS * retries), status, headers


def serve(settings: Settings, fleet: Fleet) -> None:
    check_tls(settings)
    app, address = create_app(settings, fleet), (settings.serve_host, settings.serve_port)
    family = socket.AF_INET6 if ":" in settings.serve_host else socket.AF_INET
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise DgawatchError(
            f"Cannot listen on {address[0]} port {address[1]}: {cause}. "
            "Stop whatever uses the port, or choose another with --port or serve_port."
        ) from None
    say(f"Status pages are at {settings.pages_url}")
    threading.Thread(target=_keep_up, args=[app.extensions["dgawatch"]], daemon=True).start()
    config = uvicorn.Config(
        WSGIMiddleware(app, workers=8),  # type: ignore[arg-type]
        ssl_certfile=settings.tls_cert_file,
        ssl_keyfile=settings.tls_key_file,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=3,
    )
    uvicorn.Server(config).run([listener])


def _keep_up(ours: Console) -> None:
    """Keep Redis's copies in step with PostgreSQL, and know the stages' states."""
    while True:
        ours.stages.keep_fresh()
        with suppress(*OUTAGES):
            ours.directory.refresh()
            ours.alerts.journal.sync()
            ours.alerts.journal.settle()
        time.sleep(UPKEEP_SECONDS)
