"""Time one worker of each design on the same messages, preloaded on a real broker."""

import json
import subprocess
import sys
from datetime import UTC, datetime
from itertools import accumulate, product

import msgspec
import numpy as np

from benchmarks.harness import parser, report, throwaway_stack, wait_until
from benchmarks.stream_designs import DESIGNS
from dgawatch.output import say
from dgawatch.settings import child_environment
from simulator.fleet import simulate_fleet
from stream.kafka.outbox import Outbox
from stream.kafka.topics import READINGS, WORKERS, admin_client, home_partition
from stream.messages import LIVE, as_messages
from stream.settings import Settings
from stream.stores.state_store import connect_redis

TRANSFORMERS = 1000
ROUNDS_PER_LOT = 200
YEARS = range(2001, 2026)  # Another is added whenever a design is too quick for those so far.


def preload(settings: Settings, year: int, per_message: int) -> int:
    """Publish a year of hourly readings in order of time, and return the number of messages."""
    say("Preloading a year of readings")
    outbox, messages = Outbox(settings), 0
    end = datetime(year, 1, 1, tzinfo=UTC)
    fleet = simulate_fleet(TRANSFORMERS, 365, seed=6, end=end, interval_hours=1).readings
    lot_rows = TRANSFORMERS * ROUNDS_PER_LOT
    for start in range(0, len(fleet), lot_rows):
        by_name: dict[str, list[object]] = {}
        packs = []
        for reading in as_messages(
            fleet.take(np.arange(start, min(start + lot_rows, len(fleet)))), LIVE
        ):
            pack = by_name.setdefault(reading.transformer, [])
            pack.append(reading)
            if len(pack) == per_message:
                packs.append((reading.transformer, by_name.pop(reading.transformer)))
        messages += len(packs)
        outbox.deliver(
            (
                READINGS,
                home_partition(name, settings.partitions),
                name,
                msgspec.json.encode(pack if per_message > 1 else pack[0]),
            )
            for name, pack in packs
        )
    return messages


def rewind(settings: Settings) -> bool:
    """Empty Redis and forget the last run's offsets, once its consumer has timed out."""
    connect_redis(settings).flushall()
    with admin_client(settings) as admin:
        states = {group["group_state"] for group in admin.list_groups()}
        if states - {"Empty"}:
            return False
        if states:
            admin.delete_groups([WORKERS])
    return True


def measure(
    settings: Settings, design: str, work: str, seconds: float, available: int
) -> list[float] | None:
    """Return the messages, seconds and CPU seconds of one run, or None if the messages ran out."""
    wait_until(lambda: rewind(settings))
    arguments = [design, work, str(seconds), str(available)]
    printed = subprocess.check_output(
        [sys.executable, "-m", "benchmarks.stream_designs", *arguments],
        env=child_environment(settings),
        timeout=seconds + 180,
    )
    return json.loads(printed.splitlines()[-1])


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seconds", type=float, default=10)
    options.add_argument("--per-message", type=int, default=1, choices=[1, 10, 100])
    options.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    options.add_argument("--works", nargs="+", default=["full", "transport"])
    chosen = options.parse_args()
    with throwaway_stack(kafka_session_seconds=4) as stack:
        totals = accumulate(preload(stack.settings, year, chosen.per_message) for year in YEARS)
        available = next(totals)
        for work, design in product(chosen.works, chosen.designs):
            while not (run := measure(stack.settings, design, work, chosen.seconds, available)):
                available = next(totals)
            messages, seconds, cpu_seconds = run
            readings = messages * chosen.per_message
            row = {
                "design": design,
                "work": work,
                "readings_per_second": round(readings / seconds),
                "cpu_us_per_reading": round(cpu_seconds / readings * 1e6, 2),
                "seconds": round(seconds, 1),
            }
            report(row, chosen.format)


if __name__ == "__main__":
    main()
