"""Measure the running pipeline: alert latency, replay speed and the worker's memory."""

import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import numpy as np
import psutil
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.harness import is_drained, parser, query, report_chosen, throwaway_stack, wait_until
from benchmarks.memory import peak_mb
from dgawatch.settings import child_environment
from dgawatch.stack.local_stack import LocalStack
from simulator.files import write_readings
from simulator.fleet import simulate_fleet
from simulator.replay import replay
from stream.kafka.clients import confluent_config, consumer_config
from stream.kafka.outbox import Outbox
from stream.kafka.topics import ALERTS, READINGS, home_partition
from stream.messages import LIVE, AlertMessage, Reading, as_messages
from stream.settings import Settings
from stream.stores.redis_client import connect_redis
from stream.stores.state_store import StateStore

Row = dict[str, object]
HEALTHY, ARCING = (20, 10, 5, 5, 0), (500, 150, 80, 260, 240)


@contextmanager
def running_pipeline() -> Iterator[LocalStack]:
    with throwaway_stack() as stack:
        for service in ("worker", "archive", "serve"):
            stack.start_service(service, [service])
        stack.start_servers("prometheus")
        replay(
            simulate_fleet(50, 2, seed=0, end=datetime.now(UTC)).readings, stack.settings, "warm"
        )
        wait_until(lambda: is_drained(stack.settings))
        yield stack


def latency() -> Iterator[Row]:
    """From handing a reading to the producer until a consumer has the alert that it raised."""
    with running_pipeline() as stack:
        for rate, seconds, alarm_every in ((1000, 30, 25), (2, 30, 1)):
            delays_ms = 1000 * np.array(alert_delays(stack.settings, rate, seconds, alarm_every))
            yield {
                "measure": "latency",
                "readings_per_second": rate,
                "alerts": len(delays_ms),
                "p50_ms": round(float(np.percentile(delays_ms, 50)), 1),
                "p99_ms": round(float(np.percentile(delays_ms, 99)), 1),
            }


def alert_delays(settings: Settings, rate: int, seconds: int, alarm_every: int) -> list[float]:
    # With one request under way, the readings that come meanwhile share the next sync to disk.
    options = {"partitioner": "murmur2_random", "linger.ms": 0, "max.in.flight": 1}
    producer = Producer(confluent_config(settings) | options)
    sent: dict[str, float] = {}
    delays: dict[str, float] = {}

    def send() -> None:
        began, first = time.monotonic(), datetime.now(UTC) - timedelta(days=30)
        for number in range(rate * seconds):
            time.sleep(max(0, began + number / rate - time.monotonic()))
            name, gases = f"quiet-{number % 1000}", HEALTHY
            if number % alarm_every == 0:  # A lab sample alarms at once.
                name, gases = f"arcing-{rate}-{number}", ARCING
                sent[name] = time.monotonic()
            moment = first + timedelta(hours=number // 1000)
            reading = Reading(name, moment, *gases, source="lab" if gases is ARCING else "monitor")
            producer.produce(READINGS, msgspec.json.encode(reading), name)
        producer.flush()

    with closing(Consumer(consumer_config(settings, "latency"))) as consumer:
        consumer.assign([TopicPartition(ALERTS, p, 0) for p in range(settings.partitions)])
        consumer.poll(1)
        threading.Thread(target=send).start()
        while len(delays) < rate * seconds // alarm_every:
            if (message := consumer.poll(30)) is None:
                raise TimeoutError("An alert never came")
            name = msgspec.json.decode(message.value(), type=AlertMessage).transformer
            if name in sent:
                delays.setdefault(name, time.monotonic() - sent[name])
    return list(delays.values())


HISTORY_BYTES = """(
    SELECT sum(pg_total_relation_size(relid))::bigint + pg_total_relation_size('samples')
    FROM pg_partition_tree('monitored')
)"""


def replay_speed(sizes: list[int]) -> Iterator[Row]:
    """From starting `dgawatch replay FILE` until PostgreSQL has every row."""
    for size in sizes:
        with running_pipeline() as stack:
            path = stack.folder / "fleet.csv"
            fleet = simulate_fleet(1000, size / 6000, seed=2, end=datetime.now(UTC), disorder=0)
            write_readings(path, fleet.readings)
            began = time.monotonic()
            most_mb = _run_for_peak_mb(stack.settings, "replay", path)
            wait_until(lambda: is_drained(stack.settings), 1200)
            seconds = time.monotonic() - began
            ((rows, disk),) = query(
                stack.settings,
                f"SELECT count(*), {HISTORY_BYTES} FROM history WHERE namespace <> 'warm'",
            )
            if rows != len(fleet.readings):
                raise AssertionError(f"Only {rows} of {len(fleet.readings)} rows were archived")
            yield {
                "measure": "replay",
                "archived": rows,
                "seconds": round(seconds, 1),
                "readings_per_second": round(rows / seconds),
                "replay_peak_mb": most_mb,
                "history_bytes_per_reading": round(disk / rows),
            }


def _run_for_peak_mb(settings: Settings, *arguments: str | Path) -> int:
    command = [sys.executable, "-m", "dgawatch", *arguments]
    with subprocess.Popen(command, env=child_environment(settings), stdout=sys.stderr) as child:
        peak = 0
        while child.poll() is None:
            peak = max(peak, peak_mb(child.pid))
            time.sleep(0.1)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return peak


def worker_memory(transformers: int = 100_000, rounds: int = 10) -> Iterator[Row]:
    """The worker's memory in its worst case: a backlog in which no two neighbours share a state."""
    with throwaway_stack() as stack:
        settings = stack.settings
        worker = stack.start_service("worker", ["worker"]).process
        assert worker
        store, outbox = StateStore(connect_redis(settings)), Outbox(settings)
        readings = simulate_fleet(
            transformers, rounds * 5 / 6, seed=3, end=datetime.now(UTC), artefacts=0, disorder=0
        ).readings
        for rows in np.array_split(np.arange(len(readings)), rounds):
            letters = [
                (READINGS, home_partition(name, settings.partitions), name, msgspec.json.encode(m))
                for m in as_messages(readings.take(rows), LIVE)
                for name in [m.transformer]
            ]
            began = time.monotonic()
            outbox.deliver(letters)
            wait_until(lambda done=rows[-1]: store.counters().get("assessed", 0) > done)
            yield {
                "measure": "memory",
                "transformers": transformers,
                "assessed": int(rows[-1]) + 1,
                "readings_per_second": round(len(rows) / (time.monotonic() - began)),
                "worker_mb": psutil.Process(worker.pid).memory_info().rss // 2**20,
                "worker_peak_mb": peak_mb(worker.pid),
                "redis_bytes_per_transformer": store.client.info()["used_memory"] // transformers,
            }


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=["latency", "replay", "memory"])
    options.add_argument("--readings", type=int, nargs="+", default=[1_000_000, 10_000_000])
    chosen = options.parse_args()
    measures = {
        "latency": latency(),
        "replay": replay_speed(chosen.readings),
        "memory": worker_memory(),
    }
    report_chosen(measures, chosen)


if __name__ == "__main__":
    main()
