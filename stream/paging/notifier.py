"""Page people where there is no Grafana.

One thread reads the alerts topic, one reads Prometheus's rules, and one delivers to each address.
They meet only in the ledger, so none can hold up another.
"""

import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from pathlib import Path

import msgspec
from confluent_kafka import Consumer, Message, TopicPartition

from stream.kafka.clients import consumer_config
from stream.kafka.topics import ALERTS, NOTIFIERS
from stream.messages import LIVE, UNDECODABLE, AlertMessage
from stream.paging.addresses import Address, NotDelivered
from stream.paging.conditions import Conditions
from stream.paging.notice_ledger import NoticeLedger
from stream.paging.notices import Notice, alert_notice
from stream.settings import Settings

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.1
LOOK_EVERY_SECONDS = 5
LONGEST_PAUSE_SECONDS = 30


def run_notifier(settings: Settings, addresses: Sequence[Address], folder: Path) -> None:
    """Run until interrupted, or until a thread fails."""
    stop = threading.Event()
    with closing(NoticeLedger(folder / "notify.sqlite", [a.key for a in addresses])) as ledger:
        jobs: list[Callable[[], None]] = [
            partial(_follow_alerts, settings, ledger, stop),
            partial(_follow_rules, settings, ledger, stop),
            *(partial(_deliver, address, ledger, stop) for address in addresses),
        ]
        log.info("Paging %s.", ", ".join(address.name for address in addresses))
        with ThreadPoolExecutor(len(jobs)) as pool:
            try:
                ended, _ = wait(map(pool.submit, jobs), return_when=FIRST_COMPLETED)
                ended.pop().result()
            finally:
                stop.set()


def _deliver(address: Address, ledger: NoticeLedger, stop: threading.Event) -> None:
    pause = IDLE_SECONDS
    while not stop.wait(pause):
        if not (notice := ledger.next_notice(address.key)):
            pause = IDLE_SECONDS
            continue
        try:
            address.send(notice)
        except NotDelivered as error:
            ledger.record_attempt(address.key, notice, delivered=False)
            pause = min(max(1, 2 * pause), LONGEST_PAUSE_SECONDS)
            log.warning("%s Trying again in %.0f s.", error, pause)
        else:
            ledger.record_attempt(address.key, notice, delivered=True)
            pause = 0
            log.info("Sent to %s: %s", address.name, notice.title)


def _follow_rules(settings: Settings, ledger: NoticeLedger, stop: threading.Event) -> None:
    conditions = Conditions(settings.prometheus_url)
    while not stop.is_set():
        ledger.report(conditions.look(time.monotonic()), time.time())
        stop.wait(LOOK_EVERY_SECONDS)


def _follow_alerts(settings: Settings, ledger: NoticeLedger, stop: threading.Event) -> None:
    """Queue the alerts that page, and commit each only once every address has it."""
    uncommitted: dict[int, deque[tuple[int, Notice | None]]] = defaultdict(deque)
    # Without the second option, a topic created after this start would go unread for minutes.
    options = {"logger": log, "topic.metadata.refresh.interval.ms": 5000}
    with closing(Consumer(consumer_config(settings, NOTIFIERS) | options)) as consumer:
        consumer.subscribe([ALERTS], on_revoke=lambda *_: uncommitted.clear())
        while not stop.is_set():
            notices, finished = [], {}
            for message in consumer.consume(1000, IDLE_SECONDS):
                if error := message.error():
                    log.warning("Cannot read the alerts topic: %s", error.str())
                    continue
                if notice := _paging_notice(message):
                    notices.append(notice)
                partition, offset = message.partition(), message.offset()
                # Commit where the wait starts: a group that never has is taken for no notifier.
                if not uncommitted[partition]:
                    finished[partition] = TopicPartition(ALERTS, partition, offset)
                uncommitted[partition].append((offset, notice))
            ledger.add(notices)
            for partition, queue in uncommitted.items():
                while queue and not (queue[0][1] and ledger.is_waiting(queue[0][1].id)):
                    finished[partition] = TopicPartition(ALERTS, partition, queue.popleft()[0] + 1)
            if finished:  # If this is lost, the ledger drops the repeats.
                consumer.commit(offsets=list(finished.values()), asynchronous=True)


def _paging_notice(message: Message) -> Notice | None:
    try:
        alert = msgspec.json.decode(message.value() or b"", type=AlertMessage)
    except UNDECODABLE as error:
        place = f"partition {message.partition()}, offset {message.offset()}"
        log.error("Skipped a message that is not an alert, at %s: %s", place, error)
        return None
    return alert_notice(alert) if alert.pages and alert.namespace == LIVE else None
