"""Name the broken stages of the pipeline, so that no page looks better than the truth."""

import time

from stream.kafka import topics
from stream.metrics.probe import Probe
from stream.settings import Settings
from stream.stores.database import connect

ASK_EVERY_SECONDS = 4
FIRST_ANSWER_SECONDS = 0.25
STALL_SECONDS = 60
NO_KAFKA = "Kafka is not answering, so no new reading is being judged. This may be out of date."
NO_POSTGRES = "PostgreSQL is not answering, so history is waiting. Statuses are current."
STAGES = {
    topics.WORKERS: ("worker", "new readings are not being judged. This may be out of date"),
    topics.ARCHIVERS: ("archiver", "trends and history are out of date"),
    topics.NOTIFIERS: ("notifier", "alerts are not reaching people"),
}
ABSENT, STALLED = "No {} is running, so {}.", "The {} has stalled, so {}."
NO_WORKER = ABSENT.format(*STAGES[topics.WORKERS])


class Stages:
    """Asks in the background, and only while someone is looking."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._probes = {NO_KAFKA: Probe(self._ask_kafka), NO_POSTGRES: Probe(self._ask_postgres)}
        self._stuck_since: dict[object, float] = {}

    def faults(self) -> list[str]:
        deadline = time.monotonic() + FIRST_ANSWER_SECONDS
        for probe, asking in [(p, p.start(ASK_EVERY_SECONDS)) for p in self._probes.values()]:
            if not probe.has_been_asked:
                asking.join(deadline - time.monotonic())
        faults = []
        for failure, probe in self._probes.items():
            answer = probe.answer()
            faults += [failure] * probe.has_been_asked if answer is None else answer
        return faults

    def _ask_postgres(self) -> list[str]:
        connect(self._settings).close()
        return []

    def _ask_kafka(self) -> list[str]:
        lags, now = topics.consumer_lag(self._settings), time.monotonic()
        with topics.admin_client(self._settings) as admin:
            groups, done = admin.describe_groups(list(STAGES)), topics.committed_offsets(admin)
        waiting = {(g, p, done[g].get(p)) for g in STAGES for p, lag in lags[g].items() if lag}
        self._stuck_since = {place: self._stuck_since.get(place, now) for place in waiting}
        stalled = {place[0] for place in waiting if now - self._stuck_since[place] > STALL_SECONDS}
        faults = []
        for group, words in STAGES.items():
            if group == topics.NOTIFIERS and not (done[group] and self._settings.notify_url):
                continue  # There is none where Grafana pages.
            if not groups[group]["members"]:
                faults.append(ABSENT.format(*words))
            elif group in stalled:
                faults.append(STALLED.format(*words))
        return faults
