"""A deployment under load, with the means to watch it and to break it."""

import random
import signal
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count, pairwise
from typing import Any

import msgspec
import numpy as np
import psutil
from confluent_kafka import Producer

from benchmarks.fault_audit import is_settled
from benchmarks.fault_traffic import Traffic
from benchmarks.harness import query, wait_until
from benchmarks.webhook import Page
from dgawatch.stack.child import Child
from dgawatch.stack.local_stack import LocalStack
from stream.kafka.clients import confluent_config
from stream.kafka.outbox import Letter
from stream.kafka.topics import READINGS, WORKERS, admin_client, consumer_lag, home_partition
from stream.messages import Reading
from stream.patience import OUTAGES
from stream.stores.redis_client import connect_redis
from stream.stores.state_store import StateStore

WORKER_NAMES = ("worker-1", "worker-2")
SERVICES = dict.fromkeys(WORKER_NAMES, "worker") | {"archiver": "archive", "notifier": "notify"}
BACKLOG_SHARE = 0.75
READINGS_PER_MESSAGE = 10
STEADY_LOTS, STEADY_PAUSE_SECONDS = 20, 0.25
PATIENCE_SECONDS = 150


class Rig:
    """Two workers, an archiver and a notifier. Whatever ends is restarted while the rig waits."""

    traffic: Traffic

    def __init__(self, stack: LocalStack, pages: list[Page], seed: int) -> None:
        self.stack, self.settings, self.pages = stack, stack.settings, pages
        self.store = StateStore(connect_redis(stack.settings))
        self.notes: dict[str, Any] = {}
        """What a scenario adds to its result."""
        self.repeats_allowed = 0
        self._random = random.Random(seed)
        self._sent = 0.0
        self._steady: Future[None] | None = None

    def start_services(self, environment: Mapping[str, str] | None = None) -> None:
        for name, command in SERVICES.items():
            self.stack.start_service(name, [command], environment)

    def load(self, traffic: Traffic) -> None:
        self.traffic, self.notes, self.repeats_allowed = traffic, {}, 0
        self._sent, self._steady = 0, None

    def send(self, share: float) -> None:
        self._deliver([self._next_letters(share)])

    def surge(self, then_steady: bool = True) -> None:
        """Give the workers a backlog, and return while they are in the middle of it."""
        self.wait_for_workers(len(WORKER_NAMES))
        share = BACKLOG_SHARE * (1 - self._sent)
        letters, backlog = self._next_letters(share), round(share * len(self.traffic.readings))
        before = self.judged()
        self.signal(signal.SIGSTOP, *WORKER_NAMES)
        self._deliver([letters])
        self.signal(signal.SIGCONT, *WORKER_NAMES)
        self.until(lambda: self.judged() > before + backlog / 50, pause=0.005)
        self.notes["backlog"] = before + backlog - self.judged()
        time.sleep(self._random.uniform(0, backlog / 4e6))  # To another point of the next step.
        if then_steady:
            self._send_the_rest()

    def _send_the_rest(self) -> Future[None]:
        """One reading a message, in the background."""
        if not self._steady:
            edges = pairwise(np.linspace(self._sent, 1, STEADY_LOTS + 1))
            lots = (self.traffic.letters(*edge, self.settings.partitions) for edge in edges)
            self._steady = ThreadPoolExecutor().submit(self._deliver, lots, STEADY_PAUSE_SECONDS)
        return self._steady

    def _next_letters(self, share: float) -> list[Letter]:
        start, self._sent = self._sent, self._sent + share
        partitions = self.settings.partitions
        return self.traffic.letters(start, self._sent, partitions, READINGS_PER_MESSAGE)

    def _deliver(self, lots: Iterable[list[Letter]], pause: float = 0) -> None:
        """A sender that outwaits any outage, so that Kafka accepts each message exactly once."""
        options = {"enable.idempotence": True, "message.timeout.ms": 0, "log_level": 0}
        unlimited = {"queue.buffering.max.messages": 0}
        producer = Producer(confluent_config(self.settings) | options | unlimited)
        outcomes: list[Any] = []
        for letters in lots:
            for topic, partition, key, value in letters:
                producer.produce(
                    topic, value, key, partition, on_delivery=lambda e, _: outcomes.append(e)
                )
            time.sleep(pause)
        if producer.flush(PATIENCE_SECONDS) or any(outcomes):
            raise TimeoutError(f"Kafka did not take every message: {set(map(str, outcomes))}")

    def judged(self) -> int:
        return int(self.store.counters().get("assessed", 0))

    def signal(self, number: signal.Signals, *names: str) -> None:
        for name in names:
            self.stack[name].send(number)

    def kill(self, *names: str) -> None:
        """Kill these, and the processes that they started, as a power cut would."""
        self.repeats_allowed += "notifier" in names
        for process in [each for name in names for each in _family(self.stack[name])]:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def wait_for_workers(self, wanted: int) -> None:
        def all_have_partitions() -> bool:
            with admin_client(self.settings) as admin:
                group = admin.describe_groups([WORKERS])[WORKERS]
            return group["group_state"] == "Stable" and len(group["members"]) == wanted

        self.until(all_have_partitions)

    def seconds_to_recover(self) -> float:
        """Return how long new readings take to reach history, on every partition."""
        began, partitions = time.monotonic(), self.settings.partitions
        namespace, letters = f"after {self.traffic.prefix}", []
        for partition in range(partitions):
            name = next(n for n in map(str, count()) if home_partition(n, partitions) == partition)
            probe = Reading(name, datetime.now(UTC), 5, namespace=namespace)
            letters.append((READINGS, partition, name, msgspec.json.encode(probe)))
        sending = ThreadPoolExecutor().submit(self._deliver, [list(letters)])
        probes = "SELECT FROM history WHERE namespace = %s"
        self.until(lambda: len(query(self.settings, probes, namespace)) == partitions)
        sending.result()
        return time.monotonic() - began

    def finish(self) -> None:
        sending = self._send_the_rest()
        self.until(sending.done)
        sending.result()
        self.until(lambda: is_settled(self.settings), pause=0.5)

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() >= end)

    def until(self, condition: Callable[[], object], pause: float = 0.2) -> None:
        outage = None

        def supervised() -> object:
            nonlocal outage
            self.stack.supervise()
            try:
                outage = None
                return condition()
            except OUTAGES as error:
                outage = error
                return False

        try:
            wait_until(supervised, PATIENCE_SECONDS, pause)
        except TimeoutError as error:
            why = outage or f"lag {self._lags()}"
            raise TimeoutError(f"{error} for {condition.__qualname__}: {why}") from None

    def _lags(self) -> dict[str, int]:
        with suppress(*OUTAGES):
            return {group: sum(lag.values()) for group, lag in consumer_lag(self.settings).items()}
        return {}


def _family(child: Child) -> list[psutil.Process]:
    if not (child.process and child.running):
        return []
    parent = psutil.Process(child.process.pid)
    return [parent, *parent.children(recursive=True)]
