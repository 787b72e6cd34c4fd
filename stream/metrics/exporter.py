"""Answer Prometheus's scrapes.

Only Redis can fail a scrape. Kafka and PostgreSQL are asked on the side, so that neither their
absence nor their slowness can hide a gas alarm.
"""

import shutil
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import Path

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from models.learning.model import Model
from models.units import Fleet
from stream.handling.alert_list import AlertList
from stream.handling.reports import inert, one_line
from stream.kafka import topics
from stream.metrics.alert_metrics import AlertMetrics
from stream.metrics.fleet_metrics import FleetMetrics
from stream.metrics.probe import Probe
from stream.retraining.status import read_status
from stream.settings import Settings
from stream.stores.database import connect
from stream.stores.fleet_store import LiveFleet
from stream.stores.fleet_view import read_overview
from stream.stores.model_store import live_model
from stream.stores.redis_client import connect_redis
from stream.stores.rejects import RejectGroup, recent_rejects
from stream.stores.state_store import LATENCY_BOUNDS_SECONDS, StateStore

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
RECENT = timedelta(minutes=15)
MOST_NAMED = 5
PROBE_WAIT_SECONDS = 0.7


class Exporter:
    def __init__(self, settings: Settings, fleet: Fleet) -> None:
        self._settings = settings
        self._store = StateStore(connect_redis(settings))
        self._fleet = LiveFleet(self._store.client, fleet)
        self._alerts = AlertList(settings, self._fleet)
        self._units, self._alert_metrics = FleetMetrics(), AlertMetrics(self._alerts)
        self._model: Model | None = None
        self._started_at = time.time()
        self._probes = {"kafka": Probe(self._ask_kafka), "postgres": Probe(self._ask_postgres)}

    def scrape(self) -> bytes:
        """Raise if Redis is down or incomplete: an empty answer would read as a healthy fleet."""
        deadline = time.monotonic() + PROBE_WAIT_SECONDS
        asking = [probe.start() for probe in self._probes.values()]
        where = self._store, self._fleet(), time.time()
        overview = read_overview(*where)
        units = self._units.of(overview, *where)
        alerts = self._alert_metrics.of(overview, *where[1:])
        for thread in asking:
            thread.join(deadline - time.monotonic())
        return b"".join([*units, alerts.encode(), generate_latest(self)])

    def collect(self) -> Iterator[Metric]:
        """Yield the pipeline's own metrics."""
        store_up = _gauge("store_up", "Whether the server answers.", labels=["store"])
        for name, probe in self._probes.items():
            metrics = probe.answer()
            store_up.add_metric([name], metrics is not None)
            yield from metrics or []
        yield store_up
        yield from self._work()
        yield from self._learning()
        yield from self._room()

    def _work(self) -> Iterator[Metric]:
        counts = self._store.counters()
        yield _counter("assessed_readings", "Readings judged.", counts.get("assessed", 0))
        yield _counter("published_alerts", "Alerts raised or resolved.", counts.get("alerts", 0))
        within = accumulate(counts.get(f"latency_{bound}", 0) for bound in LATENCY_BOUNDS_SECONDS)
        yield HistogramMetricFamily(
            "dgawatch_latency_seconds",
            "From Kafka's accepting a reading to the publishing of its assessment.",
            list(zip(map(floatToGoString, LATENCY_BOUNDS_SECONDS), within, strict=True)),
            counts.get("latency_sum", 0),
        )
        workers = self._store.workers()
        yield _gauge("workers", "Workers that were lately alive.", len(workers))
        versions = _gauge("worker_model_version", "The model in use.", labels=["worker"])
        for worker, version in workers.items():
            versions.add_metric([worker], version)
        yield versions

    def _learning(self) -> Iterator[Metric]:
        model = self._model = live_model(self._store.client, self._model)
        yield _gauge("model_version", "The live model.", model.version)
        factors = _gauge("model_smoothing_factor", "The live model's sigma.", labels=["feature"])
        for feature, sigma in model.smoothing_factors().items():
            factors.add_metric([feature], sigma)
        yield factors
        status = read_status(self._store.client)
        failed = status is not None and status.outcome == "failed"
        yield _gauge("retraining_failed", "Whether the last retraining failed.", failed)
        # A retraining service that has never started is overdue too.
        due = status.due if status else self._started_at
        yield _gauge("retraining_due_timestamp_seconds", "When the next retraining is due.", due)

    def _room(self) -> Iterator[Metric]:
        folder = (self._settings.data_dir or Path.home()).absolute()
        disk = shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists()))
        yield _gauge("disk_free_bytes", "Free space on the disk of data_dir.", disk.free)
        yield _gauge("disk_size_bytes", "The size of the disk of data_dir.", disk.total)
        memory = self._store.client.info("memory")
        yield _gauge("redis_used_bytes", "Memory that Redis uses.", memory["used_memory"])
        yield _gauge("redis_limit_bytes", "Redis's maxmemory, or 0.", memory.get("maxmemory", 0))

    def _ask_kafka(self) -> list[Metric]:
        with topics.admin_client(self._settings) as admin:
            committed = topics.committed_offsets(admin)
        labels = ["consumer", "topic", "partition"]
        lag = _gauge("lag_messages", "Kafka messages not yet finished.", labels=labels)
        finished = _counter("finished_messages", "The committed offset.", labels=labels)
        for group, waiting in topics.consumer_lag(self._settings).items():
            if group == topics.NOTIFIERS and not committed[group]:
                continue  # There is none where Grafana pages.
            for place, messages in waiting.items():
                names = [group.removeprefix("dgawatch-"), place.topic, str(place.partition)]
                lag.add_metric(names, messages)
                finished.add_metric(names, committed[group].get(place, 0))
        ends = topics.end_offsets(self._settings)
        rejects = sum(end for place, end in ends.items() if place.topic == topics.REJECTS)
        return [lag, finished, _counter("rejects", "Messages on the rejects topic.", rejects)]

    def _ask_postgres(self) -> list[Metric]:
        with connect(self._settings) as connection:
            [(size,)] = connection.execute("SELECT pg_database_size(current_database())")
            groups = recent_rejects(connection, datetime.now(UTC) - RECENT)
        size = _gauge("history_bytes", "The size of the PostgreSQL database.", size)
        return [size, _rejects_by_cause(groups)]


def _rejects_by_cause(groups: list[RejectGroup]) -> Metric:
    counts = _gauge("recent_rejects", "In the last 15 minutes.", labels=["cause", "units"])
    for cause in {group.cause for group in groups}:
        own = [group for group in groups if group.cause == cause]
        names = sorted({group.transformer or "an unnamed sender" for group in own})
        more = f" and {len(names) - MOST_NAMED} more" * (len(names) > MOST_NAMED)
        units = inert(one_line(", ".join(names[:MOST_NAMED]) + more))
        counts.add_metric([cause, units], sum(group.count for group in own))
    return counts


def _gauge(
    name: str, meaning: str, value: float | None = None, labels: list[str] | None = None
) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"dgawatch_{name}", meaning, value, labels)


def _counter(
    name: str, meaning: str, value: float | None = None, labels: list[str] | None = None
) -> CounterMetricFamily:
    return CounterMetricFamily(f"dgawatch_{name}", meaning, value, labels)
