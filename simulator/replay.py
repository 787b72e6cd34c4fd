"""Publish recorded or simulated readings, flat out or paced by their sample times."""

import secrets
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from models.readings import SECOND_US, Readings
from stream.kafka.publisher import Publisher
from stream.settings import Settings

ROWS_PER_FLUSH = 200_000
SHORTEST_PAUSE_SECONDS = 0.02


def fresh_namespace(prefix: str) -> str:
    return f"{prefix}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def replay(
    readings: Readings,
    settings: Settings,
    namespace: str,
    speed: float | None = None,
    *,
    backfill: bool = False,
    load_id: int = 0,
    on_progress: Callable[[int], object] = lambda rows: None,
) -> None:
    """Publish each transformer's rows in order, `speed` times faster than life, or flat out.

    `on_progress` is given the number of rows in each lot that Kafka accepts.
    """
    with Publisher(settings) as publisher:
        for rows in _when_due(readings.time_us, speed) if speed else _by_transformer(readings):
            publisher.publish(readings.take(rows), namespace, backfill, load_id)
            publisher.flush()
            on_progress(len(rows))
        if backfill:
            # A repeat changes nothing, but one without the flag says that the past has ended.
            _, from_end = np.unique(readings.unit[::-1], return_index=True)
            last = readings.take(len(readings) - 1 - from_end)
            publisher.publish(last, namespace, load_id=load_id)


def _by_transformer(readings: Readings) -> list[NDArray[np.intp]]:
    """One transformer after another fills each message, and loads each state only once."""
    rows = np.argsort(readings.unit, kind="stable")
    return [rows[start : start + ROWS_PER_FLUSH] for start in range(0, len(rows), ROWS_PER_FLUSH)]


def _when_due(time_us: NDArray[np.int64], speed: float) -> Iterator[NDArray[np.intp]]:
    """Yield the row numbers that are due, waiting when none is."""
    due_seconds = (np.maximum.accumulate(time_us) - time_us[:1]) / SECOND_US / speed
    started, sent = time.monotonic(), 0
    while sent < len(time_us):
        if (wait := due_seconds[sent] - (time.monotonic() - started)) > 0:
            time.sleep(max(wait, SHORTEST_PAUSE_SECONDS))
        due = int(np.searchsorted(due_seconds, time.monotonic() - started, side="right"))
        end = min(due, sent + ROWS_PER_FLUSH)
        yield np.arange(sent, end)
        sent = end
