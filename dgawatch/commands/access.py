"""Commands for accounts and API tokens. Whoever holds the stores' passwords may run them."""

import getpass
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from dgawatch.access.roles import Role
from dgawatch.output import Format, FormatOption, print_jsonl, say
from dgawatch.settings import load_settings
from models.errors import DgawatchError

if TYPE_CHECKING:
    from dgawatch.access.directory import Directory, Kind

app = typer.Typer()
users = typer.Typer(no_args_is_help=True)
tokens = typer.Typer(no_args_is_help=True)
app.add_typer(
    users,
    name="user",
    help="Add, change, remove and list the accounts that sign in to the pages.",
    epilog="Example: dgawatch user add ana --role admin",
    rich_help_panel="Access",
)
app.add_typer(
    tokens,
    name="token",
    help="Add, revoke and list the tokens that programs give to the API.",
    epilog="Example: dgawatch token add scada --role operator",
    rich_help_panel="Access",
)

Name = Annotated[str, typer.Argument(help="Its name.")]


@users.command("add", epilog="Example: dgawatch user add ana@example.org --role operator --sso")
def add_user(
    name: Name,
    role: Annotated[Role, typer.Option(help="What the account may do.")],
    sso: Annotated[
        bool, typer.Option("--sso", help="It signs in through OpenID Connect, with no password.")
    ] = False,
) -> None:
    """Add an account. Its password is asked for, or read from standard input."""
    settings = load_settings()
    if sso and not settings.oidc_issuer:
        raise DgawatchError("--sso needs oidc_issuer and the other oidc_* settings.")
    _directory().add_account(name, role, None if sso else _new_password(), _author())
    say(f"Added the account. Sign in at {settings.pages_url}")


@users.command("change", epilog="Example: dgawatch user change ana --password")
def change_user(
    name: Name,
    role: Annotated[Role | None, typer.Option(help="Its new role.")] = None,
    password: Annotated[bool, typer.Option("--password", help="Ask for a new password.")] = False,
) -> None:
    """Change an account's role or password, and end its sessions."""
    _directory().change_account(name, _author(), role, _new_password() if password else None)
    say("Changed the account, and ended its sessions.")


@users.command("remove", epilog="Example: dgawatch user remove ana")
def remove_user(name: Name) -> None:
    """Remove an account, and end its sessions."""
    _directory().remove_account(name, _author())
    say("Removed the account, and ended its sessions.")


@users.command("list", epilog="Example: dgawatch user list")
def list_users(output: FormatOption = Format.text) -> None:
    """List the accounts."""
    _list("account", output)


@tokens.command("add", epilog="Example: dgawatch token add scada --role operator --days 90")
def add_token(
    name: Name,
    role: Annotated[Role, typer.Option(help="What its holder may do.")],
    days: Annotated[float, typer.Option(help="How long it lasts.")] = 365,
) -> None:
    """Print a new token. It cannot be shown again."""
    print(_directory().add_token(name, role, days, _author()))


@tokens.command("revoke", epilog="Example: dgawatch token revoke scada")
def revoke_token(name: Name) -> None:
    """Stop a token from working."""
    _directory().revoke_token(name, _author())
    say("Revoked the token.")


@tokens.command("list", epilog="Example: dgawatch token list")
def list_tokens(output: FormatOption = Format.text) -> None:
    """List the tokens, without their secrets."""
    _list("token", output)


def _directory() -> Directory:
    from dgawatch.access.directory import Directory

    return Directory(load_settings())


def _author() -> str:
    return f"{getpass.getuser()} (command line)"


def _new_password() -> str:
    if sys.stdin.isatty():
        return typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    return sys.stdin.readline().rstrip("\r\n")


def _list(kind: Kind, output: Format) -> None:
    from dgawatch.terminal.table import print_table

    rows = [login.listing() for login in _directory().logins(kind)]
    if output is Format.jsonl:
        print_jsonl(rows)
    elif rows:
        print_table(f"{kind.capitalize()}s", list(rows[0]), [list(row.values()) for row in rows])
    else:
        print(f"There is no {kind}.")
