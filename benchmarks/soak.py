"""Run a whole deployment for an hour, watch each service's memory, then audit what it did."""

import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from benchmarks.fault_audit import Audit, is_settled, is_sound
from benchmarks.fault_traffic import make_traffic
from benchmarks.harness import parser, report, wait_until
from benchmarks.webhook import webhook
from dgawatch.stack.deployment import deployed
from dgawatch.stack.local_stack import LocalStack, on_free_ports
from stream.kafka.outbox import Outbox
from stream.patience import patiently
from stream.settings import Settings

SERVICES = ("worker-1", "worker-2", "archive", "notify", "serve")
LOT_SECONDS = 2
SAMPLES = 60
MOST_GROWTH = 0.05
"""From the second quarter of the run to the last. The first is for caches to fill."""


def soak(minutes: float, rate: float, seed: int) -> Iterator[dict[str, Any]]:
    """Yield samples of memory, and last the verdict."""
    traffic = make_traffic("soak-", round(60 * minutes * rate), seed, faulty=0.25, disorder=0.005)
    lots = round(60 * minutes / LOT_SECONDS)
    megabytes: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="dgawatch-") as folder, webhook() as (url, pages):
        stack = LocalStack(Path(folder), on_free_ports(Settings(notify_url=url)))
        with deployed(stack, workers=2):
            settings, outbox = stack.settings, Outbox(stack.settings)
            first, began = {name: _process(stack, name) for name in SERVICES}, time.monotonic()
            for lot in range(1, lots + 1):
                outbox.deliver(traffic.letters((lot - 1) / lots, lot / lots, settings.partitions))
                time.sleep(max(0, began + lot * LOT_SECONDS - time.monotonic()))
                if lot % max(1, lots // SAMPLES) == 0:
                    for name in SERVICES:
                        megabytes[name].append(_process(stack, name).memory_info().rss / 2**20)
                    sample = {f"{name}_mb": round(mb[-1]) for name, mb in megabytes.items()}
                    minute = round((time.monotonic() - began) / 60, 1)
                    yield {"minute": minute, **sample, "pages": len(pages)}
            wait_until(lambda: patiently(lambda: is_settled(settings)), pause=1)
            growth = {name: round(_growth(samples), 3) for name, samples in megabytes.items()}
            yield {
                **Audit(traffic)(settings, pages),
                "restarted": sum(_process(stack, name) != first[name] for name in SERVICES),
                **{f"{name}_growth": share for name, share in growth.items()},
                "flat": max(growth.values()) <= MOST_GROWTH,
            }


def _process(stack: LocalStack, name: str) -> psutil.Process:
    wait_until(lambda: stack[name].running)
    process = stack[name].process
    assert process
    return psutil.Process(process.pid)


def _growth(samples: list[float]) -> float:
    quarter = len(samples) // 4
    early, late = samples[quarter : 2 * quarter], samples[-quarter:]
    return statistics.median(late) / statistics.median(early) - 1


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--minutes", type=float, default=60)
    options.add_argument("--rate", type=float, default=100, help="readings a second")
    options.add_argument("--seed", type=int, default=1)
    chosen = options.parse_args()
    if chosen.minutes < 0.5 or chosen.minutes * chosen.rate < 20:
        options.error("Give at least half a minute, and 1,200 readings in all.")
    for row in soak(chosen.minutes, chosen.rate, chosen.seed):
        report(row, chosen.format)
    sys.exit(0 if is_sound(row) and row["flat"] and not row["restarted"] else 1)


if __name__ == "__main__":
    main()
