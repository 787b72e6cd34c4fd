"""Time one worker of each design on the same messages, preloaded on a real broker."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import product
from typing import Any

from benchmarks.harness import parser, report, throwaway_stack, wait_until
from benchmarks.stream_designs import DESIGNS, TUNINGS, WARM_UP_SECONDS
from benchmarks.workloads import LOT_READINGS, WORKLOADS, Feed, Workload
from dgawatch.output import say
from dgawatch.settings import child_environment
from stream.kafka.outbox import Outbox
from stream.kafka.topics import WORKERS, admin_client
from stream.settings import Settings
from stream.stores.redis_client import connect_redis

END = datetime(2026, 1, 1, tzinfo=UTC)
MOST_READINGS = 9_900_000  # What the simulator makes at once.


class Backlog:
    """Messages on the broker. More are added whenever a design is too quick for those so far."""

    def __init__(self, settings: Settings, workload: Workload) -> None:
        self.settings, self.messages = settings, 0
        self.feed = Feed(workload, MOST_READINGS / workload.transformers / 24, END)
        self._lots = self.feed.letters(settings.partitions)

    def extend(self, readings: float) -> None:
        say("Preloading readings")
        outbox, before = Outbox(self.settings), self.messages
        for _, lot in zip(range(int(readings // LOT_READINGS) + 1), self._lots, strict=False):
            outbox.deliver(lot)
            self.messages += len(lot)
        if self.messages == before:
            sys.exit("The readings ran out. Give fewer --seconds.")

    def rewind(self) -> bool:
        """Restore Redis and forget the last run's offsets, once its consumer has timed out."""
        with admin_client(self.settings) as admin:
            states = {group["group_state"] for group in admin.list_groups()}
            if states - {"Empty"}:
                return False
            if states:
                admin.delete_groups([WORKERS])
        connect_redis(self.settings).flushall()
        if self.feed.workload.past_days:
            self.feed.save_states(self.settings)
        return True


def measure(backlog: Backlog, design: str, work: str, seconds: float, tuning: Any) -> list[float]:
    """Return the messages, seconds, CPU seconds and peak MB of one run."""
    while True:
        wait_until(backlog.rewind)
        arguments = [design, work, str(seconds), str(backlog.messages), *tuning]
        printed = subprocess.check_output(
            [sys.executable, "-m", "benchmarks.stream_designs", *arguments],
            env=child_environment(backlog.settings),
            timeout=seconds + 180,
        )
        if run := json.loads(printed.splitlines()[-1]):
            return run
        backlog.extend(backlog.messages * backlog.feed.workload.per_message / 2)


def run_workload(name: str, workload: Workload, chosen: Any) -> Iterator[dict[str, Any]]:
    with throwaway_stack(kafka_session_seconds=4) as stack:
        backlog = Backlog(stack.settings, workload)
        backlog.extend((chosen.seconds + WARM_UP_SECONDS) * 500_000)
        for work, design in product(chosen.works, chosen.designs):
            tunings = TUNINGS.get(design, [()])
            runs = [measure(backlog, design, work, chosen.seconds, each) for each in tunings]
            messages, seconds, cpu_seconds, peak_mb = max(runs, key=lambda run: run[0] / run[1])
            readings = messages * workload.per_message
            yield {
                "workload": name,
                "design": design,
                "work": work,
                "readings_per_second": round(readings / seconds),
                "cpu_us_per_reading": round(cpu_seconds / readings * 1e6, 2),
                "seconds": round(seconds, 1),
                "peak_mb": peak_mb,
            }


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seconds", type=float, default=8)
    options.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    options.add_argument("--per-message", type=int, help="run only `packed`, with so many in each")
    options.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    options.add_argument("--works", nargs="+", choices=["full", "transport"], default=["full"])
    chosen = options.parse_args()
    workloads = {name: WORKLOADS[name] for name in chosen.workloads}
    if chosen.per_message:
        workloads = {"packed": replace(WORKLOADS["packed"], per_message=chosen.per_message)}
    for name, workload in workloads.items():
        for row in run_workload(name, workload, chosen):
            report(row, chosen.format)


if __name__ == "__main__":
    main()
