"""Stream readings through two workers while things break, then audit what was stored."""

import random
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from benchmarks.fault_audit import audit, make_traffic
from benchmarks.harness import is_drained, parser, query, report, throwaway_stack, wait_until
from dgawatch.stack.local_stack import LocalStack
from simulator.fleet import simulate_fleet
from stream.kafka.publisher import Publisher
from stream.kafka.topics import ALERTS, WORKERS, admin_client, end_offsets
from stream.messages import Reading
from stream.patience import OUTAGES
from stream.retraining.cases import Finding, record_cases
from stream.stores.database import connect
from stream.stores.state_store import StateStore, StatesUnavailable, connect_redis

WORKER_NAMES = ("worker-1", "worker-2")
PROBES = 64  # Enough names to reach every partition.


class Chaos:
    """Each public method is a scenario. It returns when its fault has ended."""

    def __init__(self, stack: LocalStack, seed: int) -> None:
        self._stack, self._settings, self._random = stack, stack.settings, random.Random(seed)
        self._store = StateStore(connect_redis(stack.settings))

    def kill_worker(self) -> None:
        for name in (*WORKER_NAMES, self._random.choice(WORKER_NAMES)):
            self._pause(self._random.uniform(1, 4))
            self._stack[name].send(signal.SIGKILL)

    def add_and_remove_workers(self) -> None:
        self._stack.start_service("worker-3", ["worker"])
        self.wait_for_workers(3)
        for name in ("worker-1", "worker-3"):
            self._pause(1)
            self._stack[name].stop()
        self._stack["worker-1"].start()

    def freeze_worker(self) -> None:
        self._stack["worker-1"].send(signal.SIGSTOP)
        self._pause(self._settings.kafka_session_seconds + 5)
        self._stack["worker-1"].send(signal.SIGCONT)

    def restart_kafka(self) -> None:
        self._outage("kafka")

    def restart_redis(self) -> None:
        self._outage("redis")

    def restart_postgres(self) -> None:
        self._stack["postgres"].stop()
        self._pause(1)
        before = self._alerts_published()
        self._until(lambda: self._alerts_published() > before, 30)  # Alerts must keep flowing.
        self._stack.restart("postgres")

    def kill_archiver(self) -> None:
        for _ in range(2):
            self._pause(self._random.uniform(2, 5))
            self._stack["archiver"].send(signal.SIGKILL)

    def empty_redis(self) -> None:
        self._until(self._standing_arcs)
        standing = self._standing_arcs()
        self._store.client.flushall()

        def rebuilt() -> bool:
            with suppress(StatesUnavailable):
                # The simulator acknowledges no arc, so none may clear.
                if cleared := standing - self._standing_arcs():
                    raise AssertionError(f"Alarms cleared when Redis was emptied: {cleared}")
                return True
            return False

        self._until(rebuilt)

    def kill_retraining(self) -> None:
        fleet = simulate_fleet(2000, 60, seed=1, end=datetime.now(UTC), interval_hours=24, faulty=1)
        findings = [Finding(gases=f.gases, fault=f.fault) for f in fleet.findings]
        with connect(self._settings) as connection:
            record_cases(connection, findings, "fault suite")
        job = self._stack.start_service("retrain", ["retrain"])
        running = "SELECT FROM retraining_runs WHERE outcome = 'running'"
        wait_until(lambda: query(self._settings, running))
        job.kill()

    def wait_for_workers(self, count: int) -> None:
        def all_have_partitions() -> bool:
            with admin_client(self._settings) as admin:
                group = admin.describe_groups([WORKERS])[WORKERS]
            return group["group_state"] == "Stable" and len(group["members"]) == count

        self._until(all_have_partitions)

    def seconds_to_recover(self, namespace: str) -> float:
        """Return how long new readings take to reach history, on every partition."""
        began, now = time.monotonic(), datetime.now(UTC)
        with Publisher(self._settings) as publisher:
            for name in map(str, range(PROBES)):
                publisher.send(
                    name, msgspec.json.encode(Reading(name, now, 5, namespace=namespace))
                )
        probes = "SELECT FROM history WHERE namespace = %s"
        self._until(lambda: len(query(self._settings, probes, namespace)) == PROBES)
        return time.monotonic() - began

    def drain(self) -> None:
        def is_settled() -> bool:
            marks = (self._store.entries("stale", p) for p in range(self._settings.partitions))
            return is_drained(self._settings) and not any(marks) and is_drained(self._settings)

        self._until(is_settled)

    def _outage(self, server: str) -> None:
        self._stack[server].kill()
        self._pause(5)
        self._stack.restart(server)

    def _alerts_published(self) -> int:
        return sum(end for tp, end in end_offsets(self._settings).items() if tp.topic == ALERTS)

    def _standing_arcs(self) -> set[tuple[str, str]]:
        alerts = [record.alert for record in self._store.alerts() if record.ended_at is None]
        return {(a.namespace, a.transformer) for a in alerts if a.kind == "acetylene"}

    def _pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self._until(lambda: time.monotonic() >= end)

    def _until(self, condition: Callable[[], object], seconds: float = 180) -> None:
        def supervised() -> object:
            self._stack.supervise()
            with suppress(*OUTAGES):
                return condition()
            return False

        wait_until(supervised, seconds)


SCENARIOS = (
    "kill_worker",
    "add_and_remove_workers",
    "freeze_worker",
    "restart_kafka",
    "restart_redis",
    "restart_postgres",
    "kill_archiver",
    "empty_redis",
    "kill_retraining",
)


def run_scenarios(
    scenarios: Sequence[str],
    readings: int = 200_000,
    *,
    seed: int = 1,
    seconds: float = 25,
    hasty: bool = False,
    **settings: float,
) -> Iterator[dict[str, object]]:
    with throwaway_stack(**settings) as stack, ThreadPoolExecutor() as pool:
        stack.start_service("archiver", ["archive"])
        for name in WORKER_NAMES:
            worker = stack.start_service(name, ["worker"])
            if hasty:
                worker.kill()
                worker.command = [sys.executable, "-m", "benchmarks.hasty_worker"]
                worker.start()
        chaos = Chaos(stack, seed)
        for number, scenario in enumerate(scenarios):
            traffic = make_traffic(scenario, readings, seed + number)
            chaos.wait_for_workers(len(WORKER_NAMES))
            sending = pool.submit(traffic.send, stack.settings, seconds)
            time.sleep(seconds / 5)
            getattr(chaos, scenario)()
            recovery = chaos.seconds_to_recover(f"after {scenario}")
            sending.result()
            chaos.drain()
            time.sleep(5 if hasty else 0)  # Let it write what it still owes.
            result = audit(stack.settings, traffic)
            yield {"scenario": scenario, **result, "recovery_seconds": round(recovery, 1)}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    options.add_argument("--readings", type=int, default=200_000, help="in each scenario")
    options.add_argument("--seed", type=int, default=1)
    options.add_argument("--hasty", action="store_true", help="acknowledge before the writes")
    chosen = options.parse_args()
    sound = True
    for row in run_scenarios(
        chosen.scenarios, chosen.readings, seed=chosen.seed, hasty=chosen.hasty
    ):
        report(row, chosen.format)
        sound &= is_sound(row)
    sys.exit(0 if sound else 1)


def is_sound(row: dict[str, object]) -> bool:
    matches = (row[f"{part}_match"] for part in ("alerts", "assessments", "states"))
    return all(matches) and row["lost"] == row["duplicated"] == 0


if __name__ == "__main__":
    main()
