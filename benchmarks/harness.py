"""What the benchmarks share: their options, their output and a throwaway stack."""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dgawatch.output import print_jsonl
from dgawatch.stack.local_stack import STORES, LocalStack, on_free_ports
from stream.kafka.topics import ARCHIVERS, WORKERS, consumer_lag, ensure_topics
from stream.settings import Settings
from stream.stores.database import connect, migrate


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--format", choices=["text", "jsonl"], default="text")
    return options


def report(row: Mapping[str, Any], output: str) -> None:
    if output == "jsonl":
        print_jsonl([row])
    else:
        print("  ".join(f"{name}={value}" for name, value in row.items()), flush=True)


def report_chosen(measures: Mapping[str, Iterator[Mapping[str, Any]]], chosen: Any) -> None:
    """Run every measure, or the one that `--only` names."""
    for name, rows in measures.items():
        if chosen.only in (None, name):
            for row in rows:
                report(row, chosen.format)


@contextmanager
def throwaway_stack(
    broker: Mapping[str, str] | None = None, **settings: Any
) -> Iterator[LocalStack]:
    """Run Kafka, Redis and PostgreSQL on free loopback ports, with topics and tables."""
    with (
        tempfile.TemporaryDirectory(prefix="dgawatch-") as folder,
        LocalStack(Path(folder), on_free_ports(Settings(**settings)), broker) as stack,
    ):
        stack.start_servers(*STORES)
        ensure_topics(stack.settings)
        with connect(stack.settings) as connection:
            migrate(connection)
        yield stack


def wait_until(condition: Callable[[], object], seconds: float = 180, pause: float = 0.2) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {seconds} s")
        time.sleep(pause)


def is_drained(settings: Settings) -> bool:
    """Whether all is judged and archived. Asked twice, as each group can give the other work."""
    return not any(
        any(lags[group].values())
        for lags in (consumer_lag(settings), consumer_lag(settings))
        for group in (WORKERS, ARCHIVERS)
    )


def query(settings: Settings, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
    with connect(settings) as connection:
        return connection.execute(sql, parameters).fetchall()
