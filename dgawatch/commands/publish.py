"""Commands that put recorded readings and operator events on the readings topic."""

from enum import StrEnum
from typing import Annotated

import typer

from dgawatch.commands.options import By, DryRun, Namespace, Reason, Transformer
from dgawatch.files.options import FileArgument, ReadOptions, reads_file
from dgawatch.output import Format, FormatOption, print_jsonl, printable, say
from dgawatch.settings import load_settings
from models.errors import DgawatchError

app = typer.Typer()


class Work(StrEnum):
    degassing = "degassing"
    calibration = "calibration"


@app.command(epilog="Example: dgawatch replay north-t1.csv --as-history --transformer north-t1")
@reads_file
def replay(
    file: FileArgument,
    options: ReadOptions,
    speed: Annotated[
        float | None,
        typer.Option(min=1e-3, help="Times faster than life. Flat out if not given."),
    ] = None,
    as_history: Annotated[
        bool,
        typer.Option(
            "--as-history",
            help="Add it to live history, whatever its dates. Only what then stands pages.",
        ),
    ] = False,
    dry_run: DryRun = False,
    new_names: Annotated[
        bool, typer.Option("--new-names", help="Its unfamiliar names are new transformers.")
    ] = False,
    by: By = "",
    reason: Reason = "",
    output: FormatOption = Format.text,
) -> None:
    """Publish a file's readings to Kafka, in a fresh namespace that pages nobody."""
    settings = load_settings()
    if as_history:
        from dgawatch.actions.live_history import load_history
        from dgawatch.terminal.history_output import print_load

        choices = {"dry_run": dry_run, "new_names": new_names}
        change, units = load_history(settings, file, options, by, reason, speed=speed, **choices)
        print_load(change, units, dry_run, output)
        return
    if dry_run:
        raise DgawatchError("--dry-run goes with --as-history. `backtest` tries a file by itself.")

    from dgawatch.actions.publishing import print_published, publish_with_progress
    from dgawatch.files.fleet_file import load_fleet
    from dgawatch.files.reader import read_history
    from simulator.replay import fresh_namespace

    readings = read_history(file, options, load_fleet(settings.fleet_file))
    publish_with_progress(readings, settings, namespace := fresh_namespace("replay"), speed)
    print_published(readings, namespace, output)


@app.command(epilog='Example: dgawatch record degassing north-t1 --by "Oil crew" --reason "Yearly"')
def record(
    work: Work,
    transformer: Transformer,
    by: By,
    reason: Reason,
    time: Annotated[
        str | None, typer.Option(help="When it was done, as 2026-03-01T08:00Z. Now if not given.")
    ] = None,
    namespace: Namespace = "live",
    output: FormatOption = Format.text,
) -> None:
    """Record a degassing or a monitor calibration, so that trends start afresh."""
    from dgawatch.actions.events import record_work
    from dgawatch.actions.time_option import parse_time
    from models.readings import Source
    from stream.site_clock import site_clock

    settings, done = load_settings(), parse_time(time) if time else None
    event = record_work(settings, Source[work], transformer, by, reason, done, namespace)
    if output is Format.jsonl:
        print_jsonl([event])
    else:
        when = site_clock(settings.timezone).time(event.time)
        print(printable(f"Recorded for {event.transformer}: {work} at {when} by {event.remark}"))
        say(f"If that is wrong, `dgawatch retract --source {work}` takes it back.")


@app.command(epilog="Example: dgawatch forget replay-20260301-080000-a1b2")
def forget(
    namespace: Annotated[str, typer.Argument(help="As `replay` or `simulate` printed it.")],
) -> None:
    """Delete a finished replay's or simulation's readings, alerts and states."""
    from stream.stores.forgetting import forget_namespace

    print(f"Deleted {forget_namespace(load_settings(), namespace):,} readings of {namespace}.")
