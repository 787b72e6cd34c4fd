"""Commands for the fleet file."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from dgawatch.commands.options import By, DryRun, Reason
from dgawatch.files.options import FileArgument
from dgawatch.output import Format, FormatOption, say
from dgawatch.settings import load_settings
from models.errors import DgawatchError

app = typer.Typer()
fleet = typer.Typer(no_args_is_help=True)
app.add_typer(
    fleet,
    name="fleet",
    help="Draft the fleet file, or put a changed one into effect.",
    epilog="Example: dgawatch fleet apply --dry-run",
    rich_help_panel="Live history",
)


@fleet.command(epilog='Example: dgawatch fleet apply --by "Asset engineer" --reason "New limits"')
def apply(
    dry_run: DryRun = False, by: By = "", reason: Reason = "", output: FormatOption = Format.text
) -> None:
    """Check the fleet file, put it into effect with no restart, and show the statuses it moves."""
    from dgawatch.actions.fleet_settings import apply_fleet
    from dgawatch.terminal.history_output import print_settings

    print_settings(*apply_fleet(load_settings(), by, reason, dry_run), dry_run, output)


@fleet.command(epilog="Example: dgawatch fleet show")
def show() -> None:
    """Print the fleet file that is in force."""
    from dgawatch.actions.site import Site
    from stream.stores.fleet_store import stored_fleet

    with Site(load_settings()) as site:
        version, text = stored_fleet(site.database)
    say(f"In force since change {version}." if version else "No fleet file has been applied.")
    sys.stdout.buffer.write(text.encode())


@fleet.command(epilog="Example: dgawatch fleet draft assets.xlsx --output fleet.toml")
def draft(
    file: FileArgument,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file, instead of standard output.")
    ] = None,
    encoding: Annotated[str, typer.Option(help="Text encoding, such as cp1252.")] = "utf-8",
) -> None:
    """Draft a fleet file from an asset spreadsheet. Needs no servers."""
    from dgawatch.files.asset_register import draft_fleet

    if output and output.exists():
        raise DgawatchError(f"{output} exists. Name a new file.")
    text = draft_fleet(file, encoding)
    if output:
        output.write_text(text, encoding="utf-8")
        say(f"Wrote {output}. Read it through, then run `dgawatch fleet apply`.")
    else:
        sys.stdout.buffer.write(text.encode())  # TOML is UTF-8, whatever the locale.
