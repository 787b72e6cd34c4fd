"""Commands that show live history, and put it right."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from dgawatch.commands.options import By, Namespace, Reason, Transformer
from dgawatch.output import Format, FormatOption, say
from dgawatch.settings import load_settings
from dgawatch.terminal.history_output import print_change, print_changes, print_rejects
from models.errors import DgawatchError

app = typer.Typer()

WHO = '--by "Duty engineer" --reason'


class RowSource(StrEnum):
    monitor = "monitor"
    lab = "lab"
    close = "close"
    degassing = "degassing"
    calibration = "calibration"


OneOrAll = Annotated[str | None, typer.Argument(help="Only this transformer.", metavar="[NAME]")]
SourceOption = Annotated[
    RowSource | None, typer.Option(help="The monitor if not given, or without one the laboratory.")
]
Sample = Annotated[
    int | None, typer.Option(min=1, help="Which of several samples, from 1, in order of arrival.")
]


@app.command(epilog="Example: dgawatch status north-t1")
def status(
    transformer: OneOrAll = None, namespace: Namespace = "live", output: FormatOption = Format.text
) -> None:
    """Show the live fleet, worst first."""
    from dgawatch.actions.status import print_status

    print_status(load_settings(), transformer, namespace, output)


@app.command(
    epilog="Example: dgawatch correct north-t1 --time 2026-03-01 --source lab "
    f'--set c2h2=0.8 {WHO} "Typing slip"'
)
def correct(
    transformer: Transformer,
    time: Annotated[str, typer.Option(help="The reading's, as 2026-03-01T08:00Z, or its date.")],
    values: Annotated[
        list[str],
        typer.Option("--set", metavar="GAS=PPM", help="Repeat as needed. GAS= is not measured."),
    ],
    by: By,
    reason: Reason,
    source: SourceOption = None,
    sample: Sample = None,
    output: FormatOption = Format.text,
) -> None:
    """Change a value in live history. The old one is kept, and `undo` brings it back."""
    from dgawatch.actions import corrections
    from dgawatch.actions.time_option import parse_span

    new, when = dict(map(_assignment, values)), parse_span(time)
    change = corrections.correct(
        load_settings(), transformer, when, new, by, reason, source, sample
    )
    print_change(change, output)


@app.command(
    epilog="Example: dgawatch retract north-t1 --from 2026-03-01T08:00Z --to 2026-03-02T08:00Z "
    f'{WHO} "Test gas"'
)
def retract(
    transformer: Transformer,
    start: Annotated[str, typer.Option("--from", help="The first time or date to take out.")],
    end: Annotated[str, typer.Option("--to", help="The last time or date to take out.")],
    by: By,
    reason: Reason,
    source: SourceOption = None,
    sample: Sample = None,
    output: FormatOption = Format.text,
) -> None:
    """Take readings, or a recorded event, out of the judgement. `undo` brings them back."""
    from dgawatch.actions import corrections
    from dgawatch.actions.time_option import parse_span

    period = parse_span(start, "--from"), parse_span(end, "--to")
    change = corrections.retract(load_settings(), transformer, *period, by, reason, source, sample)
    print_change(change, output)


@app.command(epilog=f'Example: dgawatch rename nort-t1 north-t1 --merge {WHO} "Misspelt"')
def rename(
    old: Transformer,
    new: Annotated[str, typer.Argument(help="Its right name.")],
    by: By,
    reason: Reason,
    merge: Annotated[
        bool, typer.Option("--merge", help="Join it to the history that the new name has.")
    ] = False,
    output: FormatOption = Format.text,
) -> None:
    """Move a transformer's history, findings and standing alerts to another name."""
    from dgawatch.actions import renaming

    print_change(renaming.rename(load_settings(), old, new, by, reason, merge), output)


@app.command(epilog=f'Example: dgawatch undo 12 {WHO} "Wrong time zone"')
def undo(
    change: Annotated[
        int, typer.Argument(min=1, max=2**31 - 1, help="Its number, as `changes` lists it.")
    ],
    by: By,
    reason: Reason,
    output: FormatOption = Format.text,
) -> None:
    """Take back a load or any other change, even an undo."""
    from dgawatch.actions import undoing

    print_change(undoing.undo(load_settings(), change, by, reason), output)


@app.command(epilog="Example: dgawatch changes")
def changes(output: FormatOption = Format.text) -> None:
    """List every load, correction, rename and change of settings, with who made it and why."""
    from dgawatch.actions.site import Site
    from stream.stores.changes import read_changes

    with Site(load_settings()) as site:
        print_changes(list(read_changes(site.database).values()), output)


@app.command(epilog="Example: dgawatch rejects --days 7")
def rejects(
    transformer: OneOrAll = None,
    days: Annotated[
        float | None, typer.Option(min=0, max=36_500, help="Only the last so many days.")
    ] = None,
    output: FormatOption = Format.text,
) -> None:
    """List what was turned away, by transformer and cause."""
    from datetime import UTC, datetime, timedelta

    from dgawatch.actions.site import Site
    from models.names import clean_name
    from stream.stores.rejects import recent_rejects

    since = datetime.now(UTC) - timedelta(days=36_500 if days is None else days)
    with Site(load_settings()) as site:
        groups = recent_rejects(site.database, since)
    wanted = transformer and clean_name(transformer)
    print_rejects([group for group in groups if wanted in (None, group.transformer)], output)


@app.command(epilog="Example: dgawatch export north-t1 --output north-t1.xlsx")
def export(
    file: Annotated[Path, typer.Option("--output", help="A new .csv or .xlsx file.")],
    transformer: OneOrAll = None,
    listed: Annotated[
        Literal["fleet", "sampling", "alerts", "changes"] | None,
        typer.Option("--list", help="Write this list of the console's instead."),
    ] = None,
    site: Annotated[str, typer.Option(help="Only this site's rows of the list.")] = "",
    days: Annotated[int, typer.Option(min=0, max=3650, help="How far ahead sampling looks.")] = 30,
) -> None:
    """Write the corrected live history to a file that `backtest` and `replay` can read."""
    if (listed and transformer) or (site and listed in (None, "changes")):
        raise DgawatchError("A name goes with history, and --site with fleet, sampling or alerts.")
    if listed:
        from dgawatch.commands.handling import alert_list
        from dgawatch.reports.lists import export_list

        export_list(listed, file, alert_list(), site, days)
        say(f"Wrote {file}.")
    else:
        from dgawatch.actions.exporting import export_history

        say(f"Wrote {export_history(load_settings(), transformer, file):,} rows to {file}.")


def _assignment(text: str) -> tuple[str, float | None]:
    name, equals, value = (part.strip() for part in text.partition("="))
    try:
        if equals:
            return name.lower(), float(value) if value else None
    except ValueError:
        pass
    raise DgawatchError(f"--set is {text!r}. Write it as c2h2=0.8, or c2h2= for not measured.")
