"""Commands that put recorded readings and operator events on the readings topic."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated

import typer

from dgawatch.actions.time_option import parse_time
from dgawatch.files.options import FileArgument, ReadOptions, reads_file
from dgawatch.output import Format, FormatOption, print_jsonl
from dgawatch.settings import load_settings
from models.errors import DgawatchError

app = typer.Typer()

Transformer = Annotated[str, typer.Argument(help="The transformer's name.")]
By = Annotated[str, typer.Option(help="Who is recording this.")]
Reason = Annotated[str, typer.Option(help="What was found or done.")]
Namespace = Annotated[str, typer.Option(help="The namespace of a replay, instead of live.")]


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
            help="Give real units their past, before their monitors are connected. Only an "
            "alert that still stands at the end pages.",
        ),
    ] = False,
    lab: Annotated[
        bool, typer.Option("--lab", help="The readings are laboratory samples, not a monitor's.")
    ] = False,
    output: FormatOption = Format.text,
) -> None:
    """Publish a file's readings to Kafka, in a fresh namespace that pages nobody."""
    from dgawatch.actions.live_history import check_live_history
    from dgawatch.actions.publishing import publish_with_progress
    from dgawatch.files.reader import read_history
    from models.readings import Source
    from simulator.replay import fresh_namespace
    from stream.messages import LIVE

    readings = read_history(file, options)
    if lab:
        readings.source[readings.source == Source.monitor] = Source.lab
    if as_history:
        check_live_history(readings, file, is_named=options.transformer is not None)
    namespace = LIVE if as_history else fresh_namespace("replay")
    publish_with_progress(readings, namespace, speed, output, as_history)


@app.command(
    epilog='Example: dgawatch acknowledge north-t1 --by "Duty engineer" --reason "Inspected"'
)
def acknowledge(
    transformer: Transformer,
    by: By,
    reason: Reason,
    namespace: Namespace = "live",
    output: FormatOption = Format.text,
) -> None:
    """Record who has seen an acetylene alarm or a lab sample's alert, and why it may clear."""
    _record_event("acknowledge", namespace, transformer, by, reason, output)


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
    done = parse_time(time) if time else None
    _record_event(work.value, namespace, transformer, by, reason, output, done)


@app.command(epilog="Example: dgawatch forget replay-20260301-080000-a1b2")
def forget(
    namespace: Annotated[str, typer.Argument(help="As `replay` or `simulate` printed it.")],
) -> None:
    """Delete a finished replay's or simulation's readings, alerts and states."""
    from stream.stores.forgetting import forget_namespace

    print(f"Deleted {forget_namespace(load_settings(), namespace):,} readings of {namespace}.")


def _record_event(
    source: str,
    namespace: str,
    transformer: str,
    by: str,
    reason: str,
    output: Format,
    done: datetime | None = None,
) -> None:
    import msgspec

    from models.readings import Source, to_datetime, to_time_us
    from stream.kafka.decoding import refusal
    from stream.kafka.publisher import Publisher
    from stream.messages import Reading
    from stream.stores.state_store import StateStore, connect_redis

    if not (by.strip() and reason.strip()):
        raise DgawatchError("--by and --reason cannot be blank: say who you are, and why.")
    now = datetime.now(UTC)
    fields = {"source": source, "namespace": namespace, "remark": f"{by}: {reason}"}
    event = msgspec.convert({"transformer": transformer, "time": done or now} | fields, Reading)
    if problem := refusal(event, int(now.timestamp() * 1000)):
        raise DgawatchError(problem)

    settings = load_settings()
    store = StateStore(connect_redis(settings))
    unit = store.unit(namespace, transformer)
    if not unit.keys:
        raise DgawatchError(
            f"No transformer named {transformer!r} has reported in the namespace {namespace!r}. "
            "The fleet page lists the names."
        )
    last_us = unit.states[0]["last_us"]
    if not done:
        # A monitor's clock may run a little ahead, and the event must follow the alarm it answers.
        event.time = max(now, to_datetime(max(0, last_us.max())))
    elif to_time_us(done) <= (previous_us := last_us[Source[source]]):
        raise DgawatchError(
            f"{transformer} already has a {source} on {to_datetime(previous_us):%Y-%m-%d %H:%M} "
            "UTC, so one that is no later would change nothing. Check --time."
        )
    with Publisher(settings) as publisher:
        publisher.send(transformer, msgspec.json.encode(event))
    if output is Format.jsonl:
        print_jsonl([event])
    else:
        print(f"Recorded for {transformer}: {source} by {event.remark}")
