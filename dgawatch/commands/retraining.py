"""Commands through which a site's model learns: record findings, retrain, list and roll back."""

import getpass
from pathlib import Path
from typing import Annotated

import typer

from dgawatch.files.options import ReadOptions, reads_file
from dgawatch.output import Format, FormatOption, print_jsonl
from dgawatch.settings import load_settings
from models.errors import DgawatchError

app = typer.Typer()

Gas = Annotated[float | None, typer.Option(metavar="PPM", rich_help_panel="One finding")]
RECENT_RUNS = 5


@app.command(
    epilog="Example: dgawatch label --transformer north-t1 --time 2026-03-01T08:00Z --fault D2"
    "\n\nExample: dgawatch label inspections.xlsx"
)
@reads_file
def label(
    options: ReadOptions,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Findings, with a label column.")
    ] = None,
    fault: Annotated[
        str | None,
        typer.Option(
            help="What was found: PD, D1, D2, T1, T2 or T3.", rich_help_panel="One finding"
        ),
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(
            help="When the fault was there. Without gases, the transformer's last trusted reading "
            "up to then is used, or that day's laboratory sample if it has one.",
            rich_help_panel="One finding",
        ),
    ] = None,
    h2: Gas = None,
    ch4: Gas = None,
    c2h6: Gas = None,
    c2h4: Gas = None,
    c2h2: Gas = None,
    by: Annotated[str | None, typer.Option(help="Who is recording this; else your login.")] = None,
    withdraw: Annotated[
        bool, typer.Option("--withdraw", help="Remove these findings instead.")
    ] = False,
    output: FormatOption = Format.text,
) -> None:
    """Record what an inspection found, for retraining. Labelling a sample again corrects it."""
    from dgawatch.actions.findings import findings_in_file, one_finding
    from stream.retraining.cases import record_cases, withdraw_cases
    from stream.stores.database import connect, migrate

    gases = (h2, ch4, c2h6, c2h4, c2h2)
    if file and (fault or time or any(ppm is not None for ppm in gases)):
        raise DgawatchError("Give a file or one finding, not both.")
    if not file and not fault:
        raise DgawatchError("Give a file of findings, or --fault. See `dgawatch label --help`.")
    if not f"{by}{options.transformer}".isprintable():
        raise DgawatchError("--by and --transformer must be printable text. Type them again.")
    with connect(load_settings()) as connection:
        migrate(connection)
        if file:
            findings = findings_in_file(connection, file, options)
        else:
            findings = [one_finding(connection, str(fault), gases, time, options)]
        if withdraw:
            changed = withdraw_cases(connection, findings)
        else:
            changed = record_cases(connection, findings, by or getpass.getuser())
    verb = "withdrawn" if withdraw else "recorded"
    if output is Format.jsonl:
        print_jsonl([{verb: changed, "unchanged": len(findings) - changed}])
        return
    if not file:
        print(findings[0])
    print(f"{changed:,} {verb}, {len(findings) - changed:,} unchanged.")


@app.command(epilog="Example: dgawatch retrain")
def retrain(
    schedule: Annotated[
        bool, typer.Option("--schedule", help="Keep running, as a service: retrain_every_hours.")
    ] = False,
    output: FormatOption = Format.text,
) -> None:
    """Retune the model on the recorded findings. It goes live only if it is no worse."""
    from stream.retraining.job import retrain_once, run_schedule

    if schedule:
        return run_schedule(load_settings())
    run = retrain_once(load_settings())
    if output is Format.jsonl:
        return print_jsonl([run])
    return print(f"{run.outcome.capitalize()}: version {run.version} is live. {run.reason}")


@app.command(epilog="Example: dgawatch model --rollback 1")
def model(
    rollback: Annotated[
        int | None, typer.Option(metavar="VERSION", help="Make this version live again.")
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the live model to a new file, for `evaluate`."),
    ] = None,
    output: FormatOption = Format.text,
) -> None:
    """List the model's versions with their scores, or roll back to one."""
    from dgawatch.terminal.table import print_table
    from models.learning.model import encode_model
    from stream.retraining.job import recent_runs
    from stream.stores.database import connect, migrate
    from stream.stores.model_store import list_versions, restore_model, roll_back, stored_live_model

    if export and export.exists():
        raise DgawatchError(f"{export} exists. Give --export a new name.")
    settings = load_settings()
    with connect(settings) as connection:
        migrate(connection)
        if rollback is not None:
            roll_back(connection, rollback)
            restore_model(settings)
        versions, runs = list_versions(connection), recent_runs(connection, RECENT_RUNS)
        if export:
            with export.open("xb") as file:
                file.write(encode_model(stored_live_model(connection)))
    if output is Format.jsonl:
        print_jsonl(versions)
        return
    print_table(
        "Model versions",
        ["Version", "Created, UTC", "Findings", "Right on held-out findings", "On references"],
        [
            [
                f"{each['version']} (live)" if each["live"] else each["version"],
                f"{each['created']:%Y-%m-%d %H:%M}",
                each["site_cases"],
                *(
                    "" if share is None else f"{share:.0%}"
                    for share in (each["site_accuracy"], each["reference_accuracy"])
                ),
            ]
            for each in versions
        ],
    )
    for run in runs:
        print(
            f"Run {run['id']}, {run['started']:%Y-%m-%d %H:%M}, {run['outcome']}. {run['reason']}"
        )
