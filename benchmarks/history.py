"""Time judging history again, and what syncing each message to disk costs."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np
from msgspec.structs import replace

from benchmarks.harness import parser, report_chosen, throwaway_stack, wait_until
from benchmarks.pipeline import ARCING, Row, alert_delays
from dgawatch.actions.fleet_settings import apply_fleet
from dgawatch.actions.site import Site
from models.readings import Readings
from simulator.fleet import simulate_fleet
from simulator.replay import replay
from stream.kafka.publisher import Publisher
from stream.messages import LIVE, Reading
from stream.stores.staleness import Need

NOW = datetime.now(UTC)


@contextmanager
def running_site(synced: bool = True) -> Iterator[Site]:
    unsynced = {"log.flush.interval.messages": str(2**63 - 1)}
    with throwaway_stack(None if synced else unsynced) as stack:
        for service in ("worker", "archive"):
            stack.start_service(service, [service])
        with Site(replace(stack.settings, fleet_file=stack.folder / "fleet.toml")) as site:
            load(site, hourly("warm", 50, 2))
            yield site


def hourly(prefix: str, units: int, days: float, faulty: float = 0.1) -> Readings:
    choices = {"end": NOW, "interval_hours": 1, "disorder": 0, "faulty": faulty}
    readings = simulate_fleet(units, days, seed=1, **choices).readings.in_sample_order()
    readings.transformers[:] = [f"{prefix}-{unit}" for unit in range(units)]
    return readings


def load(site: Site, readings: Readings) -> None:
    replay(readings, site.settings, LIVE)
    site.wait_for_history("The load did not end", revised=True)


def timed(action: Callable[..., object], *arguments: object) -> float:
    began = time.monotonic()
    action(*arguments)
    return round(time.monotonic() - began, 2)


def late_sample() -> Iterator[Row]:
    """From publishing an arc, sampled a day before the newest sample, until its alarm stands."""
    with running_site() as site, Publisher(site.settings) as publisher:
        load(site, readings := hourly("old", 5, 3652, faulty=0))

        def send(name: str, days_ago: int, *gases: float) -> None:
            sample = Reading(name, NOW - timedelta(days=days_ago), *gases, source="lab")
            publisher.send(name, msgspec.json.encode(sample))
            publisher.flush()

        def alarm(name: str) -> None:
            send(name, 2, *ARCING)
            wait_until(lambda: site.store.unit(LIVE, name).states["status"][0] == 4, pause=0.01)

        seconds = []
        for name in readings.transformers:
            send(name, 1, 20, 10, 5, 5, 0)
            site.wait_for_history("It did not settle", revised=True)
            seconds.append(timed(alarm, name))
        yield {"measure": "late", "rows": len(readings) // 5, "worst_seconds": max(seconds)}


def new_settings(units: int) -> Iterator[Row]:
    """`fleet apply` with new defaults, while 1,000 readings a second go on arriving."""
    with running_site() as site, ThreadPoolExecutor() as pool:
        load(site, readings := hourly("unit", units, 365))
        # A year's history was not written in the last minute, with its disk still catching up.
        site.database.execute("VACUUM ANALYZE")
        site.database.execute("CHECKPOINT")
        assert site.settings.fleet_file
        site.settings.fleet_file.write_text("[defaults]\nage_years = 5\n")
        delays = pool.submit(alert_delays, site.settings, 1000, 30, 25)
        time.sleep(2)
        seconds = timed(apply_fleet, site.settings, "Benchmark", "New defaults")
        p50, p99 = np.percentile(1000 * np.array(delays.result()), [50, 99]).round().tolist()
        row = {"measure": "settings", "rows": len(readings), "seconds": seconds}
        yield row | {"live_p50_ms": p50, "live_p99_ms": p99}
        rest = timed(site.wait_for_marks, "Old rows were not revised", max(Need))
        yield {"measure": "old rows after that", "seconds": rest}


def newest_first() -> Iterator[Row]:
    """A year through Kafka, until the states and every stored row are right."""
    with running_site() as site:
        for units in (1, 100):
            forward, backward = (hourly(f"{way}-{units}", units, 365) for way in "fb")
            backward = backward.take(np.arange(len(backward))[::-1])
            seconds = [timed(load, site, readings) for readings in (forward, backward)]
            row = {"measure": "order", "units": units, "in_order_seconds": seconds[0]}
            yield row | {"newest_first_seconds": seconds[1]}


def sync_cost() -> Iterator[Row]:
    for synced in (True, False):
        with running_site(synced) as site:
            seconds = timed(load, site, readings := hourly("unit", 100, 365))
            delays = 1000 * np.array(alert_delays(site.settings, 1000, 10, 25))
            p50, p99 = np.percentile(delays, [50, 99]).round(1).tolist()
            row = {"measure": "sync", "synced": synced, "p50_ms": p50, "p99_ms": p99}
            yield row | {"readings_per_second": round(len(readings) / seconds)}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=["late", "settings", "order", "sync"])
    options.add_argument("--units", type=int, default=1000)
    chosen = options.parse_args()
    measures = {
        "late": late_sample(),
        "settings": new_settings(chosen.units),
        "order": newest_first(),
        "sync": sync_cost(),
    }
    report_chosen(measures, chosen)


if __name__ == "__main__":
    main()
