"""The `dgawatch` command."""

import importlib
import pkgutil
import sys

import typer

from dgawatch import commands
from dgawatch.output import say
from models.errors import DgawatchError

app = typer.Typer(
    help="Watch the gases dissolved in power transformers' oil.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{group.name}").app)


def main() -> None:
    try:
        app(prog_name="dgawatch")
    except DgawatchError as error:
        say(f"dgawatch: {error}")
        sys.exit(1)
