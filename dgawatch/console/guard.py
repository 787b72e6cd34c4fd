"""Decide whether a request may go on. A route that names no role is open to nobody."""

import ipaddress
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode, urlsplit

import flask
import flask_login
import redis
from flask.typing import ResponseReturnValue
from flask_session.redis import RedisSessionInterface
from flask_wtf import CSRFProtect
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from dgawatch.access.directory import PREFIX, Login
from dgawatch.access.roles import Role
from dgawatch.console.context import PLAIN_TEXT, console, is_api
from stream.settings import Settings

LONGEST_SESSION_SECONDS = 7 * 86_400
READING = ("GET", "HEAD")
HEADERS = {
    # Plotly styles its charts inline. Scripts come only from this server.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data: blob:; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_csrf = CSRFProtect()


def needs[View: Callable[..., Any]](
    role: Role | None, largest_bytes: int = 2**20
) -> Callable[[View], View]:
    """Say who may use a route, where None is anyone, and how much they may send it."""

    def mark(view: View) -> View:
        view.__dict__.update(role=role, largest_bytes=largest_bytes)
        return view

    return mark


@dataclass
class Visitor(flask_login.UserMixin):
    login: Login
    id: str = ""


class _Sessions(RedisSessionInterface):
    def open_session(self, app: flask.Flask, request: flask.Request) -> Any:
        with suppress(redis.RedisError):  # The route then says that Redis is down.
            return super().open_session(app, request)
        return None


def install(app: flask.Flask, settings: Settings, client: redis.Redis) -> None:
    public = urlsplit(settings.pages_url)
    app.config.update(
        SESSION_COOKIE_NAME=f"dgawatch-{settings.serve_port}",  # A cookie goes to every port.
        SESSION_COOKIE_PATH=public.path,
        SESSION_COOKIE_SECURE=public.scheme == "https",
        SESSION_COOKIE_SAMESITE="Lax",  # Strict would sign out whoever follows a page's link.
        PERMANENT_SESSION_LIFETIME=timedelta(hours=settings.session_hours),
        WTF_CSRF_CHECK_DEFAULT=False,
        WTF_CSRF_TIME_LIMIT=None,  # As long as the session.
        WTF_CSRF_SSL_STRICT=False,  # It would demand a Referer of programs.
    )
    app.session_interface = _Sessions(app, client, key_prefix=PREFIX + "session:")
    _csrf.init_app(app)
    manager = flask_login.LoginManager(app)
    manager.session_protection = None  # A phone's address changes all the time.
    manager.user_loader(_from_session)
    app.before_request(_admit)
    app.after_request(_add_headers)


def visitor() -> Login | None:
    if "visitor" not in flask.g:
        given = flask.request.authorization
        # Any other kind of Authorization is for a proxy in front.
        if given and given.type == "bearer":
            flask.g.visitor = console().directory.with_token(given.token or "")
        else:
            flask.g.visitor = getattr(flask_login.current_user, "login", None)
    return flask.g.visitor


def author() -> str:
    """Who is making this change."""
    return (visitor() or flask.abort(401)).author


def may(role: Role) -> bool:
    login = visitor()
    if login and login.role:
        return login.role.includes(role)
    return Role.viewer.includes(role) and _reading_is_open()


def sign_in(login: Login, link_code: str = "") -> None:
    flask.session.clear()
    flask.session.permanent = True
    flask.session["since"] = time.time()
    flask.current_app.session_interface.regenerate(flask.session)  # type: ignore[attr-defined]
    flask_login.login_user(Visitor(login, link_code or str(login.sequence)))


def enable_forms() -> None:
    """Redis keeps the key of the CSRF tokens, so that an open form outlives a restart."""
    if not flask.current_app.secret_key:
        client, key = console().store.client, PREFIX + "form-key"
        client.set(key, secrets.token_hex(32), nx=True)
        flask.current_app.secret_key = client.get(key)


def _from_session(identity: str) -> Visitor | None:
    if time.time() - flask.session.get("since", 0) > LONGEST_SESSION_SECONDS:
        return None
    directory = console().directory
    accounts = {str(login.sequence): login for login in directory.logins("account")}
    login = accounts.get(identity) or directory.with_link(identity)
    return Visitor(login, identity) if login else None


def _admit() -> ResponseReturnValue | None:
    request, settings = flask.request, console().settings
    # Otherwise any web site could read a local server by pointing its own name at loopback.
    asked = urlsplit(request.host_url).hostname or ""
    is_ours = _is_loopback(asked) or asked == urlsplit(settings.pages_url).hostname
    if _is_loopback(settings.serve_host) and not is_ours:
        return "Use localhost or 127.0.0.1, or set public_url.\n", 400, PLAIN_TEXT
    if request.endpoint is None:
        return None  # Flask answers 404 or 405.
    marks = vars(flask.current_app.view_functions[request.endpoint])
    role, request.max_content_length = marks["role"], marks["largest_bytes"]
    if role and not may(role):
        return _refuse(role)
    login = visitor() if role else None
    if request.method not in READING and not (login and login.kind == "token"):
        enable_forms()
        _csrf.protect()
    return None


def _refuse(role: Role) -> ResponseReturnValue:
    request = flask.request
    if visitor():
        flask.abort(403, f"This needs the role {role}. Ask an admin.")
    is_program = is_api() or role == Role.metrics or "Bearer" in str(request.authorization)
    if is_program or request.method not in READING:
        raise Unauthorized(
            "Sign in, or send a valid token as `Authorization: Bearer TOKEN`.",
            www_authenticate=WWWAuthenticate("bearer"),
        )
    return flask.redirect("login?" + urlencode({"next": request.full_path[1:].rstrip("?")}))


def _reading_is_open() -> bool:
    settings = console().settings
    hosts = (settings.serve_host, urlsplit(settings.pages_url).hostname or "")
    given = flask.request.authorization
    has_bad_token = given is not None and given.type == "bearer"
    is_local = all(map(_is_loopback, hosts))
    return is_local and not has_bad_token and not console().directory.has_had_accounts()


def _add_headers(response: flask.Response) -> flask.Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")  # An old status must not show.
    if console().settings.public_url.startswith("https:"):
        response.headers["Strict-Transport-Security"] = "max-age=31536000"
    return response


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
