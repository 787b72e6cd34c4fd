"""Publish a run of readings from the command line, with a progress bar."""

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from dgawatch.output import Format, print_jsonl
from dgawatch.settings import load_settings
from models.readings import Readings
from simulator.replay import replay


def publish_with_progress(
    readings: Readings, namespace: str, speed: float | None, output: Format, backfill: bool = False
) -> None:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True)) as progress:
        task = progress.add_task("Publishing", total=len(readings))
        replay(
            readings,
            load_settings(),
            namespace,
            speed,
            backfill=backfill,
            on_progress=lambda rows: progress.advance(task, rows),
        )
    if output is Format.jsonl:
        print_jsonl([{"namespace": namespace, "published": len(readings)}])
    else:
        print(f"Kafka accepted {len(readings):,} readings in the namespace {namespace}.")
