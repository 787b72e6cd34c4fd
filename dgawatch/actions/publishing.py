"""Publish a run of readings from the command line, with a progress bar."""

from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from dgawatch.output import Format, print_jsonl
from models.readings import Readings
from simulator.replay import replay
from stream.settings import Settings


def publish_with_progress(
    readings: Readings, settings: Settings, namespace: str, speed: float | None, **options: Any
) -> None:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True)) as progress:
        task = progress.add_task("Publishing", total=len(readings))
        options["on_progress"] = lambda rows: progress.advance(task, rows)
        replay(readings, settings, namespace, speed, **options)


def print_published(readings: Readings, namespace: str, output: Format) -> None:
    if output is Format.jsonl:
        print_jsonl([{"namespace": namespace, "published": len(readings)}])
    else:
        print(f"Kafka accepted {len(readings):,} readings in the namespace {namespace}.")
