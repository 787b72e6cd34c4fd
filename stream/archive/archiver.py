"""The archiver: copy assessments, alerts and rejects from Kafka to PostgreSQL."""

import logging
import re
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import msgspec
from confluent_kafka import Consumer, KafkaException, TopicPartition

from models.errors import DgawatchError
from stream.archive.history import History
from stream.handling.journal import has_paged, record_alerts
from stream.kafka.clients import KafkaUnavailable, consumer_config
from stream.kafka.decoding import Refusal, reject
from stream.kafka.outbox import Outbox
from stream.kafka.topics import (
    ALERTS,
    ARCHIVERS,
    ASSESSMENTS,
    READINGS,
    REJECTS,
    SUBSCRIPTIONS,
    ensure_topics,
    trim_topics,
)
from stream.messages import UNDECODABLE, AlertMessage, AssessmentMessage, RejectMessage, stable_id
from stream.patience import patiently
from stream.settings import Settings
from stream.stores.database import connect, migrate

log = logging.getLogger(__name__)

TRANSACTION_BYTES = 4_000_000
GATHER_SECONDS = 0.2
TRIM_EVERY_SECONDS = FIRST_LOOK_SECONDS = 600
NEWER_FORMAT = re.compile(r"Invalid enum value [2-9] - at `\$\.format`")
DECODERS: dict[str, Any] = {
    ASSESSMENTS: msgspec.msgpack.Decoder(AssessmentMessage).decode,
    ALERTS: msgspec.json.Decoder(AlertMessage).decode,
    REJECTS: msgspec.json.Decoder(RejectMessage).decode,
}


def run_archiver(settings: Settings) -> None:
    """Run until interrupted. After an outage, start again from the last commit."""
    outbox = Outbox(settings)
    threading.Thread(target=_look_after_quarters, args=[settings], daemon=True).start()
    patiently(lambda: _archive(settings, outbox))


def _look_after_quarters(settings: Settings) -> None:
    time.sleep(FIRST_LOOK_SECONDS)  # A backlog comes first.
    from stream.archive.retention import look_after_quarters  # It brings the engine with it.

    look_after_quarters(settings)


def _archive(settings: Settings, outbox: Outbox) -> None:
    with connect(settings) as connection:
        migrate(connection)
        ensure_topics(settings)
        history = History(connection)
        with closing(Consumer(consumer_config(settings, ARCHIVERS))) as consumer:
            consumer.subscribe(list(SUBSCRIPTIONS[ARCHIVERS]))
            trim_at = time.monotonic() + TRIM_EVERY_SECONDS
            while True:
                if messages := _gather(consumer):
                    _store(messages, history, outbox)
                    record_alerts(connection, _alerts(messages))
                    _commit(messages, consumer)
                if time.monotonic() > trim_at:
                    trim_topics(settings, has_notifier=has_paged(connection))
                    trim_at = time.monotonic() + TRIM_EVERY_SECONDS


def _gather(consumer: Consumer) -> list[Any]:
    messages, size = [], 0
    deadline = time.monotonic() + GATHER_SECONDS
    while size < TRANSACTION_BYTES and (wait := deadline - time.monotonic()) > 0:
        if (message := consumer.poll(wait)) is None:
            break
        if error := message.error():
            log.warning("Kafka: %s", error.str())
        else:
            messages.append(message)
            size += len(message)
    return messages


def _store(messages: list[Any], history: History, outbox: Outbox) -> None:
    by_topic: dict[str, list[tuple[int, Any]]] = defaultdict(list)
    for message in messages:
        topic = message.topic()
        try:
            decoded = DECODERS[topic](message.value() or b"")
        except UNDECODABLE as error:
            topic, decoded = REJECTS, _reject_foreign(message, error)
        by_topic[topic].append((message.partition(), decoded))
    history.add_alerts([alert for _, alert in by_topic[ALERTS]])
    history.add_rejects([rejected for _, rejected in by_topic[REJECTS]])
    contradictions = history.add_assessments(by_topic[ASSESSMENTS])
    outbox.deliver((REJECTS, part, None, msgspec.json.encode(r)) for part, r in contradictions)


def _alerts(messages: list[Any]) -> Iterator[tuple[AlertMessage, int]]:
    for message in messages:
        if message.topic() == ALERTS:
            with suppress(*UNDECODABLE):  # It is among the rejects.
                yield DECODERS[ALERTS](message.value() or b""), message.timestamp()[1]


def _reject_foreign(message: Any, error: Exception) -> RejectMessage:
    """Keep what another program sent to a topic of results. A newer release's results must wait."""
    topic, received_ms = message.topic(), message.timestamp()[1]
    if NEWER_FORMAT.fullmatch(str(error)):
        raise DgawatchError(f"{topic} has a message from a newer dgawatch. Upgrade the archiver.")
    identity = stable_id(topic, message.partition(), message.offset(), received_ms)
    reason = f"Not a message for {topic}: {error}. Send readings to {READINGS}."
    return reject(identity, received_ms, Refusal("wrong topic", reason, message.value() or b""))


def _commit(messages: list[Any], consumer: Consumer) -> None:
    ends = {(m.topic(), m.partition()): m.offset() + 1 for m in messages}
    try:
        consumer.commit(
            offsets=[TopicPartition(*tp, end) for tp, end in ends.items()], asynchronous=False
        )
    except KafkaException as error:
        raise KafkaUnavailable(f"Kafka did not record the archiver's progress: {error}") from None
