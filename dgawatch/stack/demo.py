"""The demo: a simulated fleet played through a throwaway deployment."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from dgawatch.access.directory import Directory
from dgawatch.access.roles import Role
from dgawatch.output import Format, print_jsonl, say
from dgawatch.stack.deployment import deployed, repeating, stay, until_stopped, wait_until
from dgawatch.stack.local_stack import LocalStack, on_free_ports
from models.gases import FAULT_MEANINGS
from models.readings import DAY_US, Readings, to_datetime, to_time_us
from models.units import Fleet
from simulator.fleet import simulate_fleet
from simulator.replay import replay
from simulator.scene import Finding as Inspection
from stream.handling.reports import engine_report
from stream.kafka.clients import consumer_config
from stream.kafka.topics import ALERTS, ARCHIVERS, READINGS, WORKERS, consumer_lag, end_offsets
from stream.messages import LIVE, AlertMessage
from stream.retraining.cases import Finding, record_cases
from stream.retraining.job import retrain_once
from stream.settings import Settings
from stream.stores.database import connect
from stream.stores.redis_client import connect_redis
from stream.stores.state_store import StateStore

TRANSFORMERS = 36
DAYS = 180
RETRAINING_DAY = 140
DEFAULT_SECONDS = 60
# The simulator follows the seasons, so a fixed date gives everybody the same fleet.
SIMULATED_END = datetime(2026, 1, 1, tzinfo=UTC)


def run_demo(seconds: int | None, output: Format) -> None:
    """Play the fleet, then stop with the totals if `seconds` is given, or else stay up."""
    with (
        until_stopped(),
        TemporaryDirectory(prefix="dgawatch-demo-") as folder,
        deployed(LocalStack(Path(folder), on_free_ports(Settings())), workers=1) as stack,
    ):
        settings = stack.settings
        say(f"The fleet page is at {settings.pages_url} and Ctrl-C stops the demo.")
        code = Directory(settings).make_link("demo", Role.admin)
        page = f"{settings.pages_url}welcome?code={code}"
        say(f"This link signs you in, to handle alerts: {page}")
        with _printing_alerts(settings, output):
            _play(settings, seconds or DEFAULT_SECONDS)
        totals = _totals(settings)
        if output is Format.jsonl:
            print_jsonl([totals])
        else:
            print(", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in totals.items()))
        if seconds is None:
            say(f"The fleet has reached the present. Look around at {page} and end with Ctrl-C.")
            stay()


def _play(settings: Settings, seconds: int) -> None:
    simulation = simulate_fleet(
        TRANSFORMERS,
        DAYS,
        seed=1,
        end=SIMULATED_END,
        faulty=0.5,
        fault_window=(0.03, 0.3),
        disorder=0,  # A repeated message is published twice but archived once.
    )
    now_us = to_time_us(datetime.now(UTC).replace(microsecond=0))
    shift_us = now_us - to_time_us(SIMULATED_END)
    readings = replace(simulation.readings, time_us=simulation.readings.time_us + shift_us)
    retraining_us = now_us - (DAYS - RETRAINING_DAY) * DAY_US
    inspections = [
        replace(found, time_us=found.time_us + shift_us) for found in simulation.findings
    ]

    def publish(part: Readings) -> None:
        replay(part, settings, LIVE, speed=DAYS * 86_400 / seconds)
        wait_until(lambda: _has_caught_up(settings), "the worker and the archiver to catch up")

    say(f"Playing the last {DAYS} days of {TRANSFORMERS} simulated transformers in {seconds} s.")
    publish(readings.take(np.flatnonzero(readings.time_us <= retraining_us)))
    _learn(settings, [found for found in inspections if found.time_us <= retraining_us])
    publish(readings.take(np.flatnonzero(readings.time_us > retraining_us)))


def _learn(settings: Settings, inspections: list[Inspection]) -> None:
    findings = [
        Finding(
            gases=found.gases,
            fault=found.fault,
            transformer=found.transformer,
            time=to_datetime(found.time_us),
        )
        for found in inspections
    ]
    with connect(settings) as connection:
        recorded = record_cases(connection, findings, "the simulator")
    say(f"Recorded what {recorded} simulated inspections found. Retraining...")
    run = retrain_once(settings)
    say(f"Retraining {run.outcome}: {run.reason}")
    if run.outcome == "promoted":
        store = StateStore(connect_redis(settings))
        wait_until(lambda: set(store.workers().values()) == {run.version}, "the new model")
        say(f"The worker has switched to model version {run.version}, with no restart.")


def _has_caught_up(settings: Settings) -> bool:
    lags = consumer_lag(settings)
    return not any(lag for group in (WORKERS, ARCHIVERS) for lag in lags[group].values())


@contextmanager
def _printing_alerts(settings: Settings, output: Format) -> Iterator[None]:
    seen: set[str] = set()

    def print_new() -> None:
        for message in consumer.consume(1000, timeout=0.2):
            if message.error():
                continue
            alert = msgspec.json.decode(message.value() or b"", type=AlertMessage)
            if alert.id in seen:
                continue
            seen.add(alert.id)
            if output is Format.jsonl:
                print_jsonl([alert])
            else:
                print(_describe(alert), flush=True)

    with closing(_reader(settings, ALERTS)) as consumer:
        with repeating(print_new, 0):
            yield
        print_new()


def _describe(alert: AlertMessage) -> str:
    line = f"{alert.time:%Y-%m-%d %H:%M}  {engine_report(alert, Fleet()).headline}"
    if alert.state == "resolved":
        return line
    if alert.fault:
        line += f", likely {alert.fault} ({FAULT_MEANINGS[alert.fault]})"
    return f"{line}\n{'':18}{alert.reasons[0]}"


def _reader(settings: Settings, topic: str) -> Consumer:
    consumer = Consumer(consumer_config(settings, "dgawatch-demo"))
    consumer.assign(
        [TopicPartition(topic, p, OFFSET_BEGINNING) for p in range(settings.partitions)]
    )
    return consumer


def _totals(settings: Settings) -> dict[str, int]:
    with connect(settings) as connection:
        [stored] = connection.execute(
            "SELECT count(*), (SELECT count(*) FROM rejects), (SELECT count(*) FROM alerts),"
            " count(DISTINCT model_version) FROM readings"
        )
    return {
        "published": _count_published(settings),
        "assessed": int(StateStore(connect_redis(settings)).counters()["assessed"]),
        **dict(zip(("archived", "rejected", "alerts", "model_versions"), stored, strict=True)),
    }


def _count_published(settings: Settings) -> int:
    """Read the topic, since its offsets count messages and a message may hold many readings."""
    unread = sum(end for tp, end in end_offsets(settings).items() if tp.topic == READINGS)
    readings = 0
    with closing(_reader(settings, READINGS)) as consumer:
        while unread and (message := consumer.poll(30)) is not None:
            content = msgspec.json.decode(message.value() or b"")
            readings += len(content) if isinstance(content, list) else 1
            unread -= 1
    return readings
