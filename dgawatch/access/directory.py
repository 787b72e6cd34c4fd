"""Accounts and API tokens.

PostgreSQL keeps every change. Redis has a copy of what is in force, and requests read only that,
so people can sign in and acknowledge an alarm while PostgreSQL is down.
"""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, Literal

import argon2
import msgspec
import psycopg

from dgawatch.access.roles import Role
from models.errors import DgawatchError
from models.names import clean_name
from stream.settings import Settings
from stream.stores.database import connect, migrate
from stream.stores.redis_client import connect_redis

PREFIX = "dgawatch:access:"
IN_FORCE = PREFIX + "logins"
CHANGE_LOCK = 0xD6A0010
PASSWORD_LENGTHS = range(12, 1001)
LONGEST_NAME = 200
LONGEST_TOKEN_DAYS = 3650
PROVISIONED_SCRAPER, UP_SCRAPER = "prometheus", "prometheus-up"
"""Two tokens, since a site under `up` may also provision a Prometheus for its Grafana."""
NEWEST = """
    SELECT DISTINCT ON (kind, name) kind, name, role, secret_hash, expires, changed_by, sequence
    FROM logins ORDER BY kind, name, sequence DESC
"""

Kind = Literal["account", "token", "link"]
_hasher = argon2.PasswordHasher()


class Login(msgspec.Struct, frozen=True):
    kind: Kind
    name: str
    role: Role | None
    secret_hash: str = ""
    expires: datetime | None = None
    changed_by: str = ""
    sequence: int = 0
    """A session names this, so any change to the account ends it."""

    @property
    def is_valid(self) -> bool:
        return bool(self.role) and not (self.expires and self.expires <= datetime.now(UTC))

    @property
    def author(self) -> str:
        """What its actions are recorded under."""
        return f"{self.name} (token)" if self.kind == "token" else self.name

    def listing(self) -> dict[str, object]:
        own = {"expires": self.expires} if self.kind == "token" else {"sso": not self.secret_hash}
        return {"name": self.name, "role": self.role, "changed_by": self.changed_by, **own}


class Directory:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._redis: Any = connect_redis(settings)

    def logins(self, kind: Kind) -> list[Login]:
        return [login for login in self._all() if login.kind == kind and login.role]

    def has_had_accounts(self) -> bool:
        """Removed accounts count, so removing one never opens the pages again."""
        return any(login.kind == "account" for login in self._all())

    def account(self, name: str) -> Login | None:
        wanted = account_name(name)
        return next((login for login in self.logins("account") if login.name == wanted), None)

    def with_password(self, name: str, password: str) -> Login | None:
        login = self.account(name)
        # A wrong name takes as long as a wrong password, so the time does not give names away.
        with suppress(argon2.exceptions.VerificationError):
            _hasher.verify((login and login.secret_hash) or _decoy_hash(), password)
            return login
        return None

    def with_token(self, token: str) -> Login | None:
        valid = {login.secret_hash: login for login in self.logins("token") if login.is_valid}
        return valid.get(_digest(token))

    def with_link(self, code: str) -> Login | None:
        found = self._redis.get(f"{PREFIX}link:{_digest(code)}")
        return found and msgspec.json.decode(found, type=Login)

    def make_link(self, name: str, role: Role) -> str:
        """Return a code that signs its holder in with no account, for as long as Redis keeps it."""
        code = secrets.token_urlsafe(32)
        login = msgspec.json.encode(Login("link", name, role))
        self._redis.set(f"{PREFIX}link:{_digest(code)}", login)
        return code

    def add_account(self, name: str, role: Role, password: str | None, by: str) -> None:
        """With no password, the account signs in through OpenID Connect alone."""
        name = account_name(name)
        secret_hash = "" if password is None else _password_hash(password)
        with self._changing("account") as (connection, accounts):
            if name in accounts:
                raise DgawatchError(f"The account {name} exists. Change it, or pick another name.")
            _record(connection, Login("account", name, role, secret_hash), by)

    def change_account(
        self, name: str, by: str, role: Role | None = None, password: str | None = None
    ) -> None:
        if role is None and password is None:
            raise DgawatchError("Nothing to change. Give a new role or a new password.")
        with self._changing("account") as (connection, accounts):
            old = _named(accounts, account_name(name), "account")
            secret_hash = old.secret_hash if password is None else _password_hash(password)
            _keep_an_admin(accounts, old, role or old.role)
            _record(connection, Login("account", old.name, role or old.role, secret_hash), by)

    def remove_account(self, name: str, by: str) -> None:
        with self._changing("account") as (connection, accounts):
            old = _named(accounts, account_name(name), "account")
            _keep_an_admin(accounts, old, None)
            _record(connection, Login("account", old.name, None), by)

    def add_token(self, name: str, role: Role, days: float, by: str) -> str:
        """Return the new token. Only its hash is kept."""
        if not 0 < days <= LONGEST_TOKEN_DAYS:
            raise DgawatchError(f"A token lasts for over 0 and up to {LONGEST_TOKEN_DAYS} days.")
        name, token = clean_name(name), "dga_" + secrets.token_urlsafe(32)
        expires = datetime.now(UTC) + timedelta(days=days)
        with self._changing("token") as (connection, tokens):
            if name in tokens or name in (PROVISIONED_SCRAPER, UP_SCRAPER):
                raise DgawatchError(f"The token name {name} is taken. Pick another.")
            _record(connection, Login("token", name, role, _digest(token), expires), by)
        return token

    def revoke_token(self, name: str, by: str) -> None:
        with self._changing("token") as (connection, tokens):
            old = _named(tokens, clean_name(name), "token")
            _record(connection, Login("token", old.name, None), by)

    def admit_scraper(self, token: str, name: str = PROVISIONED_SCRAPER) -> None:
        """Let the Prometheus that dgawatch has configured read /metrics."""
        with self._changing("token") as (connection, tokens):
            if name not in tokens or tokens[name].secret_hash != _digest(token):
                _record(connection, Login("token", name, Role.metrics, _digest(token)), "dgawatch")

    def refresh(self) -> None:
        """Copy again, in case Redis has come back with an older copy."""
        with self._changing("account"):
            pass

    def _all(self) -> list[Login]:
        if not (copy := self._redis.get(IN_FORCE)):
            self.refresh()
            copy = self._redis.get(IN_FORCE)
        return msgspec.json.decode(copy, type=list[Login])

    @contextmanager
    def _changing(self, kind: Kind) -> Iterator[tuple[psycopg.Connection, dict[str, Login]]]:
        """A change needs both stores: one that reached only PostgreSQL would revoke nothing."""

        def newest() -> list[Login]:
            rows = connection.execute(NEWEST)
            return [Login(k, name, role and Role(role), *rest) for k, name, role, *rest in rows]

        with connect(self._settings) as connection:
            migrate(connection)
            with connection.transaction():
                connection.execute("SELECT pg_advisory_xact_lock(%s)", [CHANGE_LOCK])
                yield connection, {n.name: n for n in newest() if n.kind == kind and n.role}
                self._redis.set(IN_FORCE, msgspec.json.encode(newest()))


def account_name(name: str) -> str:
    return clean_name(name).lower()


def _record(connection: psycopg.Connection, login: Login, by: str) -> None:
    if not (0 < len(login.name) <= LONGEST_NAME and login.name.isprintable()):
        raise DgawatchError(f"A name has 1 to {LONGEST_NAME} characters, all of them printable.")
    if login.kind == "account" and login.role == Role.metrics:
        raise DgawatchError("The role metrics is for tokens. Choose viewer, operator or admin.")
    connection.execute(
        "INSERT INTO logins (kind, name, role, secret_hash, expires, changed_by)"
        " VALUES (%s, %s, %s, %s, %s, %s)",
        [
            login.kind,
            login.name,
            login.role and login.role.value,
            login.secret_hash,
            login.expires,
            by,
        ],
    )


def _named(logins: dict[str, Login], name: str, kind: Kind) -> Login:
    if name not in logins:
        raise DgawatchError(f"There is no {kind} named {name!r}.")
    return logins[name]


def _keep_an_admin(accounts: dict[str, Login], old: Login, new_role: Role | None) -> None:
    admins = [login for login in accounts.values() if login.role == Role.admin]
    if admins == [old] and new_role != Role.admin:
        raise DgawatchError(f"{old.name} is the only admin. Make another first.")


def _password_hash(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        shortest, longest = PASSWORD_LENGTHS[0], PASSWORD_LENGTHS[-1]
        raise DgawatchError(f"A password has {shortest} to {longest:,} characters.")
    return _hasher.hash(password)


@cache
def _decoy_hash() -> str:
    return _hasher.hash(secrets.token_bytes(32))


def _digest(token: str) -> str:
    """A token is 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(token.encode()).hexdigest()
