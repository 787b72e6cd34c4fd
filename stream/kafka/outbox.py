"""Publish results, and know that Kafka has them."""

from collections.abc import Iterable
from typing import Any

from confluent_kafka import Producer

from stream.kafka.clients import KafkaUnavailable, confluent_config
from stream.kafka.topics import MAX_RESULT_BYTES
from stream.settings import Settings

Letter = tuple[str, int, str | None, bytes]
"""Topic, partition, key and value."""


class Outbox:
    def __init__(self, settings: Settings) -> None:
        self._producer = Producer(
            confluent_config(settings)
            | {
                "enable.idempotence": True,
                "message.max.bytes": MAX_RESULT_BYTES,
                "message.timeout.ms": 30_000,
                "queue.buffering.max.messages": 0,  # No limit: each delivery is awaited.
            }
        )

    def deliver(self, letters: Iterable[Letter]) -> None:
        """Return once Kafka has accepted every letter, or raise `KafkaUnavailable`."""
        errors: list[Any] = []

        def note(error: Any, _: object) -> None:
            if error:
                errors.append(error)

        for topic, partition, key, value in letters:
            self._producer.produce(topic, value, key, partition, on_delivery=note)
        self._producer.flush()
        if errors:
            raise KafkaUnavailable(f"Kafka did not accept {len(errors)} results: {errors[0].str()}")
