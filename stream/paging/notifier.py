"""Page people where there is no Grafana.

Each thread follows one thing: the alerts topic, the clock, Prometheus's rules, what people do, or
an address. They meet only in the pager and its ledger, so none can hold up another.
"""

import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import msgspec
from confluent_kafka import Consumer, Message, TopicPartition

from models.units import Fleet
from stream.handling.alert_list import AlertList
from stream.handling.life_cycle import alert_entries, belongs_on_a_timeline
from stream.handling.reports import NEVER_REPORTED, engine_report
from stream.kafka.clients import consumer_config
from stream.kafka.topics import ALERTS, NOTIFIERS
from stream.messages import UNDECODABLE, AlertMessage
from stream.paging import status
from stream.paging.causes import with_causes
from stream.paging.conditions import Conditions, Findings
from stream.paging.courier import Courier
from stream.paging.notice_ledger import Changes, NoticeLedger
from stream.paging.pager import Pager
from stream.paging.routing import Routing
from stream.patience import OUTAGES
from stream.settings import Settings
from stream.stores.fleet_store import LiveFleet
from stream.stores.fleet_view import IS_LIVE, read_overview
from stream.stores.redis_client import connect_redis
from stream.stores.state_store import StatesUnavailable

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.1
TICK_SECONDS = 0.5
LOOK_EVERY_SECONDS = 5
SILENCE_WAIT_SECONDS = 60
NEVER_REPORTED_WAIT_SECONDS = 120
RESTING_SHARE = 0.9
"""On a large fleet, a look takes long enough that its thread must rest for longer."""


def run_notifier(settings: Settings, routing: Routing, fleet: Fleet, folder: Path) -> None:
    """Run until interrupted, or until a thread fails."""
    keys = [address.key for address in routing.addresses]
    with closing(NoticeLedger(folder / "notify.sqlite", keys)) as ledger:
        log.info("Paging %s.", ", ".join(address.name for address in routing.addresses))
        Notifier(settings, routing, fleet, ledger, folder).run()


class Notifier:
    def __init__(
        self,
        settings: Settings,
        routing: Routing,
        fleet: Fleet,
        ledger: NoticeLedger,
        folder: Path,
    ) -> None:
        self._settings, self._ledger, self._folder = settings, ledger, folder
        self._pager = Pager(settings, routing, ledger, time.time())
        self._alerts = AlertList(settings, LiveFleet(connect_redis(settings), fleet))
        self._fleet = fleet
        """As last read: an alarm cannot wait for Redis to say which site it is at."""
        self._conditions = Conditions(settings.prometheus_url)
        first = {a.key: a for _, addresses in routing.first_called() for a in addresses}.values()
        self._couriers = [
            Courier(address, [other for other in first if other is not address], ledger)
            for address in routing.addresses
        ]
        self._quiet_since: dict[str, float] = {}
        self._stop = threading.Event()

    def run(self) -> None:
        jobs: list[Callable[[], None]] = [
            self._follow_alerts,
            partial(self._repeat, self._look_at_the_clock, LOOK_EVERY_SECONDS),
            partial(self._repeat, self._look_at_the_rules, LOOK_EVERY_SECONDS),
            partial(self._repeat, self._heed_people, TICK_SECONDS),
            partial(self._repeat, self._write_timelines, TICK_SECONDS),
            partial(self._repeat, self._announce, 1),
            partial(self._repeat, self._read_fleet_settings, TICK_SECONDS),
            *(partial(courier.run, self._stop) for courier in self._couriers),
        ]
        with ThreadPoolExecutor(len(jobs)) as pool:
            try:
                ended, _ = wait(map(pool.submit, jobs), return_when=FIRST_COMPLETED)
                ended.pop().result()
            finally:
                self._stop.set()

    def _repeat(self, action: Callable[[], None], seconds: float) -> None:
        while not self._stop.is_set():
            began = time.thread_time()
            with suppress(*OUTAGES, StatesUnavailable):  # Prometheus's rules tell of these.
                action()
            worked = time.thread_time() - began
            self._stop.wait(max(seconds, worked * RESTING_SHARE / (1 - RESTING_SHARE)))

    def _heed_people(self) -> None:
        """Reminders follow a look at what people have done, and go out even if that fails."""
        reports = self._pager.standing()
        with suppress(*OUTAGES):
            self._pager.heed(self._alerts.handled(reports) if reports else [], time.time())
        self._pager.tick(time.time(), {report.episode for report in reports})

    def _write_timelines(self) -> None:
        if entries := self._ledger.receipts():
            self._alerts.journal.add(entries)
            self._ledger.forget_receipts(entries)

    def _read_fleet_settings(self) -> None:
        self._fleet = self._alerts.fleet()

    def _announce(self) -> None:
        problems = [said for courier in self._couriers for said in courier.problems(time.time())]
        status.announce(
            self._alerts.store.client, status.PagerStatus(len(self._couriers), problems)
        )

    def _look_at_the_rules(self) -> None:
        findings = with_causes(
            self._conditions.look(time.monotonic()), self._settings, self._folder
        )
        self._pager.observe("pipeline", findings, time.time())

    def _look_at_the_clock(self) -> None:
        now = time.time()
        try:
            fleet = self._alerts.fleet()
            overview = read_overview(self._alerts.store, fleet, now)
            reports = self._alerts.standing.of_fleet(overview, fleet, now)
        except (*OUTAGES, StatesUnavailable):
            self._pager.check_standing(None)
            raise
        self._pager.check_standing({report.episode for report in reports})
        quiet = {report.episode: report for report in reports if report.is_by_the_clock}
        self._quiet_since = {episode: self._quiet_since.get(episode, now) for episode in quiet}
        waits = defaultdict(
            lambda: SILENCE_WAIT_SECONDS, {NEVER_REPORTED: NEVER_REPORTED_WAIT_SECONDS}
        )
        firing = {e: r for e, r in quiet.items() if now >= self._quiet_since[e] + waits[r.kind]}
        troubled = {report.transformer for report in quiet.values()}
        awaited = [report.transformer for report in self._pager.standing()]
        names = overview.units.filter(IS_LIVE)["transformer"]
        reporting = set(names.filter(names.is_in(awaited))) - troubled
        self._pager.observe("clock", Findings(firing, frozenset(quiet), True), now, reporting)

    def _follow_alerts(self) -> None:
        """Queue the alerts that page, and commit each only once every address has it."""
        uncommitted: dict[int, deque[tuple[int, str]]] = defaultdict(deque)
        # Without the second option, a topic created after this start would go unread for minutes.
        options = {"logger": log, "topic.metadata.refresh.interval.ms": 5000}
        with closing(Consumer(consumer_config(self._settings, NOTIFIERS) | options)) as consumer:
            consumer.subscribe([ALERTS], on_revoke=lambda *_: uncommitted.clear())
            while not self._stop.is_set():
                alerts, finished = [], {}
                for message in consumer.consume(1000, IDLE_SECONDS):
                    if error := message.error():
                        log.warning("Cannot read the alerts topic: %s", error.str())
                        continue
                    if alert := _live_alert(message):
                        alerts.append((alert, message.timestamp()[1]))
                    partition, offset = message.partition() or 0, message.offset() or 0
                    # Commit where the wait starts: a group that never has is taken for no notifier.
                    if not uncommitted[partition]:
                        finished[partition] = TopicPartition(ALERTS, partition, offset)
                    uncommitted[partition].append((offset, alert.id if alert else ""))
                if alerts:
                    self._hear(alerts)
                for partition, queue in uncommitted.items():
                    while queue and not self._ledger.is_waiting(queue[0][1]):
                        offset = queue.popleft()[0] + 1
                        finished[partition] = TopicPartition(ALERTS, partition, offset)
                if finished:  # If this is lost, the ledger drops the repeats.
                    consumer.commit(offsets=list(finished.values()), asynchronous=True)

    def _hear(self, alerts: list[tuple[AlertMessage, int]]) -> None:
        fleet = self._fleet
        heard = [(alert.id, engine_report(alert, fleet), alert.pages) for alert, _ in alerts]
        self._ledger.write(Changes(entries=alert_entries(alerts, fleet)))
        self._pager.hear(heard, time.time())


def _live_alert(message: Message) -> AlertMessage | None:
    try:
        alert = msgspec.json.decode(message.value() or b"", type=AlertMessage)
    except UNDECODABLE as error:
        place = f"partition {message.partition()}, offset {message.offset()}"
        log.error("Skipped a message that is not an alert, at %s: %s", place, error)
        return None
    return alert if belongs_on_a_timeline(alert) else None
