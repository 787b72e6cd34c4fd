"""The `dgawatch` command."""

import atexit
import gc
import logging
import signal
import sys
from typing import Annotated, NoReturn

import typer

from dgawatch.commands import (
    access,
    backtest,
    compare,
    deploy,
    diagnose,
    fleet,
    handling,
    history,
    learning,
    notify,
    poll,
    publish,
    report,
    retraining,
    serve,
    services,
    simulate,
)
from dgawatch.output import say
from models.errors import DgawatchError

app = typer.Typer(
    help="Watch the gases dissolved in power transformers' oil.",
    epilog="Example: dgawatch demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
HELP_PANELS = {
    "Run": (deploy,),
    "Work on a file, with no servers": (backtest, diagnose, learning, compare),
    "Handle alerts, and report": (handling, report),
    "Tell a running dgawatch": (publish, simulate, retraining),
    "Live history": (history, fleet),
    "Access": (access,),
    "One service each, for Compose and clusters": (services, serve, notify, poll),
}
for panel, modules in HELP_PANELS.items():
    for module in modules:
        for command in module.app.registered_commands:
            command.rich_help_panel = panel
        app.add_typer(module.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"dgawatch {version('dgawatch')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("stream").setLevel(logging.INFO)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # Its errors also arrive as exceptions.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    atexit.register(gc.freeze)  # Spares the interpreter's last, slow collection.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="dgawatch")
    except DgawatchError as error:
        refuse(str(error))
    except OSError as error:
        refuse(f"{error}. Check the path and its permissions.")
    except Exception as error:
        from stream.patience import OUTAGES

        if not isinstance(error, OUTAGES):
            raise
        refuse(
            f"A server failed ({str(error).rstrip('.')}). Start `dgawatch up`, run this as its "
            "user and with its data_dir, or check redis_url and postgres_url."
        )


def refuse(message: str) -> NoReturn:
    say(f"dgawatch: {message}")
    sys.exit(1)
