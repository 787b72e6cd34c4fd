"""Signing in by password, by OpenID Connect or by the demo's link, and signing out."""

import logging
import re

import flask
import flask_login
import limits
import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.flask_client import OAuth
from flask.typing import ResponseReturnValue
from joserfc.errors import JoseError

from dgawatch.access.directory import LONGEST_NAME, account_name
from dgawatch.console.context import console
from dgawatch.console.guard import enable_forms, needs, sign_in
from dgawatch.console.layout import page, part
from models.errors import DgawatchError
from stream.settings import Settings

log = logging.getLogger(__name__)

routes = flask.Blueprint("sign_in", __name__)

# One machine's guesses must not lock a duty engineer out from another, so that limit is widest.
TRIES_AT_A_NAME_FROM_AN_ADDRESS = limits.parse("5 per 5 minutes")
TRIES_FROM_AN_ADDRESS = limits.parse("30 per 5 minutes")
TRIES_AT_A_NAME = limits.parse("100 per hour")
OWN_PAGE = re.compile(r"[a-z]*(\?[!-~]*)?")
PROVIDER_FAILURES = (AuthlibBaseError, JoseError, requests.RequestException)


def install(app: flask.Flask, settings: Settings) -> None:
    app.register_blueprint(routes)
    storage = limits.storage.MemoryStorage()
    app.extensions["tries"] = limits.strategies.MovingWindowRateLimiter(storage)
    if settings.oidc_issuer:
        if not settings.oidc_client_id:
            raise DgawatchError("oidc_issuer needs oidc_client_id, and usually oidc_client_secret.")
        app.extensions["provider"] = OAuth(app).register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret or None,
            server_metadata_url=settings.oidc_issuer.rstrip("/")
            + "/.well-known/openid-configuration",
            client_kwargs={
                "scope": "openid email profile",
                "code_challenge_method": "S256",
                "default_timeout": 10,
            },
        )


@routes.get("/login")
@needs(None)
def form(problem: str = "", status: int = 200) -> ResponseReturnValue:
    enable_forms()
    body = part(
        "login.html",
        problem=problem,
        next=_next_page(flask.request.values.get("next", "")),
        has_sso="provider" in flask.current_app.extensions,
        has_accounts=console().directory.has_had_accounts(),
    )
    return page("Sign in", body), status


@routes.post("/login")
@needs(None)
def by_password() -> ResponseReturnValue:
    given, address = flask.request.form, flask.request.remote_addr or ""
    name = account_name(given.get("name", "")[:LONGEST_NAME])
    tries = flask.current_app.extensions["tries"]
    counted = [
        (TRIES_AT_A_NAME_FROM_AN_ADDRESS, address, name),
        (TRIES_FROM_AN_ADDRESS, address),
        (TRIES_AT_A_NAME, name),
    ]
    # Counted before the check, or many guesses could be made at once.
    if not all(tries.hit(*count) for count in counted):
        return form("Too many tries. Wait five minutes.", 429)
    if not (login := console().directory.with_password(name, given.get("password", ""))):
        log.warning("A wrong name or password came from %s.", address)
        return form("Wrong name or password.", 401)
    tries.clear(*counted[0])
    sign_in(login)
    return _onward(given.get("next", ""))


@routes.get("/sso")
@needs(None)
def to_provider() -> ResponseReturnValue:
    provider = flask.current_app.extensions.get("provider") or flask.abort(404)
    flask.session["after_sso"] = flask.request.args.get("next", "")
    try:
        return provider.authorize_redirect(console().settings.pages_url + "sso-return")
    except PROVIDER_FAILURES as error:
        log.warning("The OpenID provider failed: %s", type(error).__name__)
        return form("The sign-on provider does not answer. Check oidc_issuer.", 502)


@routes.get("/sso-return")
@needs(None)
def from_provider() -> ResponseReturnValue:
    provider = flask.current_app.extensions.get("provider") or flask.abort(404)
    try:
        claims = provider.authorize_access_token().get("userinfo", {})
    except PROVIDER_FAILURES as error:
        log.warning("Single sign-on failed: %s", type(error).__name__)
        return form("Single sign-on failed or was cancelled. Try again.", 401)
    claim = console().settings.oidc_name_claim
    name = claims.get(claim)
    if not isinstance(name, str) or (claim == "email" and claims.get("email_verified") is not True):
        return form(f"The provider gave no verified {claim}. Check oidc_name_claim.", 403)
    login = console().directory.account(name)
    if not login or login.secret_hash:
        return form(f"{name} has no single sign-on account here. Ask an admin for one.", 403)
    after = flask.session.get("after_sso", "")
    sign_in(login)
    return _onward(after)


@routes.get("/welcome")
@needs(None)
def by_link() -> ResponseReturnValue:
    code = flask.request.args.get("code", "")
    if not (login := console().directory.with_link(code)):
        return form("That link no longer works.", 401)
    sign_in(login, code)
    return _onward("")


@routes.post("/logout")
@needs(None)
def sign_out() -> ResponseReturnValue:
    flask_login.logout_user()
    flask.session.clear()
    return _onward("login")


def _next_page(asked: str) -> str:
    return asked if OWN_PAGE.fullmatch(asked) else ""


def _onward(asked: str) -> ResponseReturnValue:
    """Addresses are relative, so that a proxy may put the pages under any path."""
    return flask.redirect("./" + _next_page(asked), 303)
