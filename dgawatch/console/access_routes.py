"""Accounts and tokens, for admins, on a page and in the API. And one's own password."""

from datetime import datetime
from typing import TypedDict

import flask
import msgspec
from flask.typing import ResponseReturnValue

from dgawatch.access.roles import Role
from dgawatch.console.context import as_json, console, is_api, sent
from dgawatch.console.guard import author, needs, visitor
from dgawatch.console.layout import page, part
from dgawatch.console.openapi import described
from dgawatch.console.sign_in import TRIES_AT_A_NAME_FROM_AN_ADDRESS
from models.errors import DgawatchError

routes = flask.Blueprint("access", __name__)


class Named(msgspec.Struct, forbid_unknown_fields=True):
    name: str


class NewAccount(Named):
    role: Role
    password: str = ""
    sso: bool = False


class AccountChange(Named):
    role: Role | None = None
    password: str | None = None


class NewToken(Named):
    role: Role
    days: float = 365


class Login(TypedDict):
    name: str
    role: Role
    changed_by: str


class Account(Login):
    sso: bool


class Token(Login):
    expires: datetime | None


class Logins(TypedDict):
    accounts: list[Account]
    tokens: list[Token]


class Secret(TypedDict):
    token: str


@routes.get("/access")
@routes.get("/api/access")
@described("The accounts and tokens", Logins)
@needs(Role.admin)
def listing(token: str = "") -> ResponseReturnValue:
    directory = console().directory
    accounts = [login.listing() for login in directory.logins("account")]
    tokens = [login.listing() for login in directory.logins("token")]
    if is_api():
        return as_json({"accounts": accounts, "tokens": tokens})
    return page("Access", part("access.html", accounts=accounts, tokens=tokens, token=token))


@routes.post("/add-account")
@routes.post("/api/add-account")
@described("Add an account", Logins, body=NewAccount)
@needs(Role.admin)
def add_account() -> ResponseReturnValue:
    new = sent(NewAccount)
    if new.sso and (new.password or not console().settings.oidc_issuer):
        raise DgawatchError("A single sign-on account needs oidc_issuer, and takes no password.")
    console().directory.add_account(new.name, new.role, None if new.sso else new.password, author())
    return _done()


@routes.post("/change-account")
@routes.post("/api/change-account")
@described("Change an account's role or password", Logins, body=AccountChange)
@needs(Role.admin)
def change_account() -> ResponseReturnValue:
    change = sent(AccountChange)
    console().directory.change_account(change.name, author(), change.role, change.password)
    return _done()


@routes.post("/remove-account")
@routes.post("/api/remove-account")
@described("Remove an account", Logins, body=Named)
@needs(Role.admin)
def remove_account() -> ResponseReturnValue:
    console().directory.remove_account(sent(Named).name, author())
    return _done()


@routes.post("/add-token")
@routes.post("/api/add-token")
@described("Make a token, which is shown only this once", Secret, body=NewToken)
@needs(Role.admin)
def add_token() -> ResponseReturnValue:
    new = sent(NewToken)
    token = console().directory.add_token(new.name, new.role, new.days, author())
    return as_json({"token": token}) if is_api() else listing(token)


@routes.post("/revoke-token")
@routes.post("/api/revoke-token")
@described("Revoke a token", Logins, body=Named)
@needs(Role.admin)
def revoke_token() -> ResponseReturnValue:
    console().directory.revoke_token(sent(Named).name, author())
    return _done()


@routes.route("/password", methods=["GET", "POST"])
@needs(Role.viewer)
def own_password() -> ResponseReturnValue:
    if flask.request.method != "POST":
        return page("Password", part("password.html"))
    login, given, directory = visitor() or flask.abort(401), flask.request.form, console().directory
    if not flask.current_app.extensions["tries"].hit(TRIES_AT_A_NAME_FROM_AN_ADDRESS, login.name):
        flask.abort(429, "Too many tries. Wait five minutes.")
    if directory.with_password(login.name, given.get("old", "")) != login:
        raise DgawatchError("The present password is wrong.")
    directory.change_account(login.name, login.author, password=given.get("new", ""))
    return flask.redirect("./login", 303)


def _done() -> ResponseReturnValue:
    return listing() if is_api() else flask.redirect("./access", 303)
