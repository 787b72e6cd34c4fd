"""How long a scrape of `dgawatch serve` takes, and how many series it gives."""

import statistics
import time
from datetime import UTC, datetime

import psutil
import requests

from benchmarks.harness import is_drained, parser, report, throwaway_stack, wait_until
from dgawatch.stack.servers import http_answers
from simulator.fleet import simulate_fleet
from stream.kafka.publisher import Publisher
from stream.messages import LIVE
from stream.patience import patiently

REPEATS = 9


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--transformers", type=int, default=5000)
    arguments = options.parse_args()
    # Twelve days give every unit its weekly rates, and so the most series.
    fleet = simulate_fleet(arguments.transformers, 12, seed=1, end=datetime.now(UTC), faulty=0.2)
    with throwaway_stack() as stack:
        stack.start_service("worker", ["worker"])
        stack.start_service("archive", ["archive"])
        server = stack.start_service("serve", ["serve"]).process
        assert server
        publisher = Publisher(stack.settings)
        publisher.publish(fleet.readings, LIVE)
        publisher.flush()
        address = stack.settings.serve_address
        wait_until(lambda: patiently(lambda: is_drained(stack.settings)))
        wait_until(lambda: http_answers(address, "/metrics"))

        seconds, cpu_before = [], sum(psutil.Process(server.pid).cpu_times()[:2])
        for _ in range(REPEATS):
            started = time.perf_counter()
            answer = requests.get(f"http://{address}/metrics", timeout=60)
            seconds.append(time.perf_counter() - started)
            answer.raise_for_status()
        cpu = sum(psutil.Process(server.pid).cpu_times()[:2]) - cpu_before
    row = {
        "transformers": arguments.transformers,
        "series": answer.content.count(b"\ndgawatch_"),
        "median_seconds": round(statistics.median(seconds), 3),
        "slowest_seconds": round(max(seconds), 3),
        "cpu_seconds": round(cpu / REPEATS, 3),
    }
    report(row, arguments.format)


if __name__ == "__main__":
    main()
