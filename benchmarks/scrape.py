"""Run a fleet of any size on one deployment, and time its scrapes and its fleet page.

The states of the last four months are put straight into Redis. The last two hours' readings then
go through Kafka, the worker and the archiver.
"""

import statistics
import time
from datetime import UTC, datetime

import psutil
import requests

from benchmarks.harness import is_drained, parser, query, report, throwaway_stack, wait_until
from benchmarks.workloads import SIMULATED, Feed, Workload
from dgawatch.stack.servers import http_answers
from stream.kafka.outbox import Outbox
from stream.patience import patiently
from stream.stores.redis_client import connect_redis

REPEATS = 7
COUNTED = {"series": "_", "alerts": "_alert{", "silent": "_silent{"}
PAGES = {
    "scrape": "metrics",
    "fleet page": "",
    "fleet page, searched": "?name=sim+0999",
    "unit page": "transformer?name=sim-0001",
}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--transformers", type=int, default=5000, help="in whole thousands")
    options.add_argument("--faulty", type=float, default=0.005, help="share with a fault")
    chosen = options.parse_args()
    workload = Workload(max(chosen.transformers, SIMULATED), past_days=120)
    # A late reading would be judged again from history, which lacks those months.
    feed = Feed(workload, 2 / 24, datetime.now(UTC), faulty=chosen.faulty, disorder=0)
    size = {"transformers": len(feed.names)}
    with throwaway_stack() as stack:
        settings, outbox = stack.settings, Outbox(stack.settings)
        feed.save_states(settings)
        for lot in feed.letters(settings.partitions):
            outbox.deliver(lot)
        started = time.perf_counter()
        services = {name: stack.start_service(name, [name]) for name in ("worker", "archive")}
        wait_until(lambda: patiently(lambda: is_drained(settings)), seconds=1200, pause=1)
        seconds = round(time.perf_counter() - started, 1)
        [(readings,)] = query(settings, "SELECT count(*) FROM readings")
        row = {"what": "judged and archived", **size, "readings": readings, "seconds": seconds}
        row["worker_mb"] = psutil.Process(services["worker"].process.pid).memory_info().rss >> 20
        row["redis_mb"] = connect_redis(settings).info("memory")["used_memory"] >> 20
        report(row, chosen.format)

        stack.start_service("serve", ["serve"])
        wait_until(lambda: http_answers(settings.serve_address, "/health"))
        for what, path in PAGES.items():
            times = []
            for _ in range(REPEATS):
                started = time.perf_counter()
                answer = requests.get(f"http://{settings.serve_address}/{path}", timeout=120)
                times.append(time.perf_counter() - started)
                answer.raise_for_status()
            row = {"what": what, **size, "median_seconds": round(statistics.median(times), 3)}
            row["slowest_seconds"] = round(max(times), 3)
            if what == "scrape":
                for name, series in COUNTED.items():
                    row[name] = answer.content.count(f"\ndgawatch{series}".encode())
            report(row, chosen.format)


if __name__ == "__main__":
    main()
