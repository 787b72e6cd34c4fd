"""The traffic of the fault suite, and the audit of what became of it."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec
import numpy as np

from benchmarks.harness import query
from models.engine.backtest import judge_history
from models.engine.judge import judge
from models.engine.snapshot import standing
from models.engine.state import new_states
from models.learning.model import default_model
from models.readings import Readings, Source, to_datetime
from models.units import Fleet
from models.verdicts import Quality, Status
from simulator.fleet import simulate_fleet
from stream.kafka.publisher import Publisher
from stream.settings import Settings
from stream.stores.state_store import StateStore, connect_redis

LOTS = 60
READINGS_PER_UNIT = 1000


@dataclass(frozen=True)
class Traffic:
    """Readings with duplicates and late ones among them, and a bad message after each lot."""

    namespace: str
    readings: Readings
    bad_messages: list[bytes]

    def send(self, settings: Settings, seconds: float) -> None:
        lots = np.array_split(np.arange(len(self.readings)), LOTS)
        names = self.readings.transformers
        with Publisher(settings) as publisher:
            for number, (rows, bad) in enumerate(zip(lots, self.bad_messages, strict=True)):
                publisher.publish(self.readings.take(rows), self.namespace)
                publisher.send(names[number % len(names)], bad)
                time.sleep(seconds / LOTS)


def make_traffic(namespace: str, readings: int, seed: int) -> Traffic:
    units = round(1.05 * readings / READINGS_PER_UNIT)  # Silences take a few readings away.
    fleet = simulate_fleet(
        units, READINGS_PER_UNIT / 6, seed=seed, end=datetime.now(UTC), faulty=0.5,
        fault_window=(0.05, 0.9), disorder=0.02,
    )  # fmt: skip
    good = {"transformer": "bad", "time": "2020-01-01T00:00:00Z", "namespace": namespace}
    flaws = [{"h2": -1}, {"ch4": "high"}, {"time": "2999-01-01T00:00:00Z"}, {"transformer": ""}]
    bad = [msgspec.json.encode(good | {"co": n} | flaws[n % 4]) for n in range(LOTS)]
    bad[::5] = [message[:-1] for message in bad[::5]]
    return Traffic(namespace, fleet.readings, bad)


def audit(settings: Settings, traffic: Traffic) -> dict[str, object]:
    """Compare the stores with what the engine makes of the same readings in one piece."""
    readings, namespace = traffic.readings.in_sample_order(), traffic.namespace
    names = readings.transformers
    states, assessed, alerts = judge_history(readings, default_model(), Fleet())
    # A unit with late rows is told what stands once they are judged, not each notice on its way.
    arrived = judge(new_states(len(names)), traffic.readings, default_model(), Fleet())[1]
    disordered = {names[unit] for unit in traffic.readings.unit[arrived.out_of_order]}

    expected_rows = {}
    for row in reversed(range(len(readings))):  # The first of a repeat is the one that stands.
        identity = (names[readings.unit[row]], to_datetime(readings.time_us[row]))
        verdict = (Status(assessed.status[row]).name, Quality(assessed.quality[row]).name)
        expected_rows[*identity, Source(readings.source[row]).name] = verdict
    history = query(
        settings,
        "SELECT transformer, time, source, status, quality FROM history WHERE namespace = %s",
        namespace,
    )
    expected_alerts = Counter(
        (a.transformer, to_datetime(a.time_us), a.kind, a.state, a.status.name, a.fault, a.reasons)
        for a in alerts
        if a.transformer not in disordered
    )
    stored_alerts = Counter(
        (*fields, tuple(reasons))
        for *fields, reasons in query(
            settings,
            "SELECT transformer, time, kind, state, status, fault, reasons FROM alerts "
            "WHERE namespace = %s AND transformer <> ALL(%s)",
            namespace,
            list(disordered),
        )
    )
    told = query(
        settings,
        "SELECT transformer, kind, status FROM (SELECT DISTINCT ON (episode) * FROM alerts "
        "WHERE namespace = %s ORDER BY episode, revision DESC) AS last WHERE state = 'firing'",
        namespace,
    )
    stands = [
        (name, alert.kind, alert.status.name)
        for name, state in zip(names, states, strict=True)
        for alert in standing(state, name, Fleet().defaults)
    ]
    ((rejected,),) = query(
        settings,
        "SELECT count(*) FROM rejects WHERE position(%s IN payload) > 0",
        f'"{namespace}"'.encode(),
    )
    missing = expected_rows.keys() - {row[:3] for row in history}
    surplus_rows = len(history) - len(expected_rows) + len(missing)
    store = StateStore(connect_redis(settings))
    return {
        "readings": len(readings),
        "alerts": len(alerts),
        "lost": len(missing) + max(0, LOTS - rejected),
        "duplicated": surplus_rows
        + max(0, rejected - LOTS)
        + (stored_alerts - expected_alerts).total(),
        "alerts_match": stored_alerts == expected_alerts and sorted(told) == sorted(stands),
        "assessments_match": {row[:3]: row[3:] for row in history} == expected_rows,
        "states_match": all(
            store.unit(namespace, name).states.tobytes() == states[unit].tobytes()
            for unit, name in enumerate(names)
        ),
    }
