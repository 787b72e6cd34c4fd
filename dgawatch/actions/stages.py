"""Name the broken stages of the pipeline, so that no page looks better than the truth."""

import time
from contextlib import suppress

import redis

from stream.kafka import topics
from stream.metrics.probe import MUTE_SECONDS, Probe
from stream.paging.status import is_lasting, pager_status
from stream.settings import Settings
from stream.stores.database import connect
from stream.stores.state_store import StateStore

ASK_EVERY_SECONDS = 4
UNWATCHED_SECONDS = 10
FIRST_ANSWER_SECONDS = 0.25
STALL_SECONDS = 60
RUNNING, ABSENT, STALLED, NOT_ANSWERING = "running", "not running", "stalled", "not answering"
WAITING = "late readings and new settings may not be in the statuses"
SERVERS = {
    "Kafka": "Kafka is not answering, so no new reading is being judged. This may be out of date.",
    "PostgreSQL": f"PostgreSQL is not answering, so history is waiting, and {WAITING}.",
}
STAGES = {
    topics.WORKERS: ("worker", "new readings are not being judged. This may be out of date"),
    topics.ARCHIVERS: ("archiver", f"trends and history are out of date, and {WAITING}"),
    topics.NOTIFIERS: ("notifier", "alerts are not reaching people"),
}
FAULTS = {ABSENT: "No {} is running, so {}.", STALLED: "The {} has stalled, so {}."}
NO_WORKER = FAULTS[ABSENT].format(*STAGES[topics.WORKERS])


class Stages:
    """Asks in the background, so that a hung server holds up no page."""

    def __init__(self, settings: Settings, store: StateStore) -> None:
        self._settings, self._store = settings, store
        self._probes = {"Kafka": Probe(self._ask_kafka), "PostgreSQL": Probe(self._ask_postgres)}
        self._stuck_since: dict[object, float] = {}

    def keep_fresh(self) -> None:
        """Or the morning's first page would get last night's answers."""
        for probe in self._probes.values():
            probe.start(UNWATCHED_SECONDS)

    def wait_for_answers(self) -> None:
        """For a command, which has no later page on which to put a fault."""
        for asking in [probe.start() for probe in self._probes.values()]:
            asking.join(MUTE_SECONDS)

    def faults(self) -> list[str]:
        states = self.states()
        faults = [] if self._store.workers() else [NO_WORKER]
        faults += [words for name, words in SERVERS.items() if states[name] == NOT_ANSWERING]
        for name, harm in STAGES.values():
            if fault := FAULTS.get(states.get(name, "")):
                faults.append(fault.format(name, harm))
        return list(dict.fromkeys(faults))

    def expects_notifier(self) -> bool:
        """There is none where Grafana pages, or where nobody is paged."""
        with suppress(redis.RedisError):
            if pager := pager_status(self._store.client):
                return bool(pager.addresses) and not is_lasting(self._store.client)
        return bool(self._settings.notify_url or self._settings.routes)

    def states(self) -> dict[str, str]:
        """Return the state of each server and stage. Only Kafka knows those of the stages."""
        deadline = time.monotonic() + FIRST_ANSWER_SECONDS
        for probe, asking in [(p, p.start(ASK_EVERY_SECONDS)) for p in self._probes.values()]:
            if not probe.has_been_asked:
                asking.join(deadline - time.monotonic())
        states: dict[str, str] = {}
        for server, probe in self._probes.items():
            mute = NOT_ANSWERING if probe.has_been_asked else "not known yet"
            answer = probe.answer()
            states |= {server: mute} if answer is None else {server: RUNNING, **answer}
        return states

    def _ask_postgres(self) -> dict[str, str]:
        connect(self._settings).close()
        return {}

    def _ask_kafka(self) -> dict[str, str]:
        lags, now = topics.consumer_lag(self._settings), time.monotonic()
        with topics.admin_client(self._settings) as admin:
            groups, done = admin.describe_groups(list(STAGES)), topics.committed_offsets(admin)
        waiting = {(g, p, done[g].get(p)) for g in STAGES for p, lag in lags[g].items() if lag}
        self._stuck_since = {place: self._stuck_since.get(place, now) for place in waiting}
        stalled = {place[0] for place in waiting if now - self._stuck_since[place] > STALL_SECONDS}
        states = {}
        for group, (name, _) in STAGES.items():
            if group == topics.NOTIFIERS and not self.expects_notifier():
                continue
            is_absent = not groups[group]["members"]
            states[name] = ABSENT if is_absent else STALLED if group in stalled else RUNNING
        return states


def faults_now(settings: Settings, store: StateStore) -> list[str]:
    stages = Stages(settings, store)
    stages.wait_for_answers()
    return stages.faults()
