"""Publish readings to Kafka, and know that they arrived."""

from contextlib import suppress
from itertools import pairwise
from typing import Any, Self

import msgspec
import numpy as np
from kafka import KafkaProducer
from kafka.errors import KafkaTimeoutError

from models.readings import Readings
from stream.kafka.clients import connect_kafka, explained_kafka_errors
from stream.kafka.topics import READINGS, ensure_topics, home_partition
from stream.messages import LIVE, MAX_MESSAGE_BYTES, Reading, as_messages
from stream.settings import Settings

READINGS_PER_MESSAGE = 250


class Publisher:
    """Every method raises `KafkaUnavailable` if Kafka cannot be reached or refuses a message."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._deliveries: list[Any] = []
        ensure_topics(settings)
        self._producer = connect_kafka(
            KafkaProducer,
            settings,
            enable_idempotence=True,
            batch_size=512 * 1024,
            linger_ms=5,
            metrics_enabled=False,
        )

    def publish(
        self, readings: Readings, namespace: str = LIVE, backfill: bool = False, load_id: int = 0
    ) -> None:
        """Queue the readings, each transformer's in order, packed into arrays."""
        grouped = readings.take(np.argsort(readings.unit, kind="stable"))
        messages = as_messages(grouped, namespace, backfill, load_id)
        edges = np.flatnonzero(np.diff(grouped.unit, prepend=-1, append=-1)).tolist()
        for start, end in pairwise(edges):
            for first in range(start, end, READINGS_PER_MESSAGE):
                self._send_packed(messages[first : min(end, first + READINGS_PER_MESSAGE)])

    def _send_packed(self, pack: list[Reading]) -> None:
        value = msgspec.json.encode(pack if pack[1:] else pack[0])
        if len(value) > MAX_MESSAGE_BYTES and (half := len(pack) // 2):  # Long remarks.
            self._send_packed(pack[:half])
            self._send_packed(pack[half:])
        else:
            self.send(pack[0].transformer, value)

    def send(self, transformer: str, value: bytes) -> None:
        """Queue one message as it is."""
        partition = home_partition(transformer, self._settings.partitions)
        with explained_kafka_errors(self._settings):
            self._deliveries.append(
                self._producer.send(READINGS, value, transformer.encode(), partition=partition)
            )

    def flush(self) -> None:
        """Wait until Kafka has accepted everything queued."""
        deliveries, self._deliveries = self._deliveries, []
        with explained_kafka_errors(self._settings):
            self._producer.flush()
            for delivery in deliveries:
                delivery.get()

    def close(self) -> None:
        """Drop what is unsent. Left to itself, kafka-python would raise and stay open."""
        self._producer._sender.force_close()
        with suppress(KafkaTimeoutError):
            self._producer.close(timeout=1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None:
                self.flush()
        finally:
            self.close()
