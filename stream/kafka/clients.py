"""The connection settings in the spelling of each Kafka client library."""

import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from kafka.errors import KafkaError
from kafka.net.compat import KafkaNetClient

from models.errors import DgawatchError
from stream.settings import Settings

CONNECT_TIMEOUT_MS = 5000


def connect_kafka[Client](
    kind: Callable[..., Client], settings: Settings, **options: Any
) -> Client:
    """Return a kafka-python client. One that fails to connect would leak a thread and sockets."""
    with explained_kafka_errors(settings), ExitStack() as on_failure:
        on_failure.callback(gc.collect)  # Refused sockets sit in reference cycles.

        def network(**config: Any) -> KafkaNetClient:
            return on_failure.enter_context(closing(KafkaNetClient(**config)))

        client = kind(**kafka_python_config(settings), **options, kafka_client=network)
        on_failure.pop_all()
    return client


def kafka_python_config(settings: Settings) -> dict[str, Any]:
    config: dict[str, Any] = {
        "bootstrap_servers": settings.kafka_servers.split(","),
        "security_protocol": settings.kafka_security,
        "ssl_cafile": settings.kafka_ca_file,
        "bootstrap_timeout_ms": CONNECT_TIMEOUT_MS,
        "reconnect_backoff_max_ms": 2000,
    }
    if "SASL" in settings.kafka_security:
        config["sasl_mechanism"] = settings.kafka_sasl_mechanism
        config["sasl_plain_username"] = settings.kafka_username
        config["sasl_plain_password"] = settings.kafka_password
    return config


def confluent_config(settings: Settings) -> dict[str, Any]:
    config: dict[str, Any] = {
        "bootstrap.servers": settings.kafka_servers,
        "security.protocol": settings.kafka_security,
        "reconnect.backoff.max.ms": 2000,
    }
    if settings.kafka_ca_file:
        config["ssl.ca.location"] = str(settings.kafka_ca_file)
    if "SASL" in settings.kafka_security:
        config["sasl.mechanism"] = settings.kafka_sasl_mechanism
        config["sasl.username"] = settings.kafka_username
        config["sasl.password"] = settings.kafka_password
    return config


def consumer_config(settings: Settings, group: str) -> dict[str, Any]:
    """Return the configuration of a confluent-kafka consumer that commits by hand."""
    return confluent_config(settings) | {
        "group.id": group,
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "session.timeout.ms": int(settings.kafka_session_seconds * 1000),
        "heartbeat.interval.ms": int(settings.kafka_session_seconds * 200),
        "fetch.queue.backoff.ms": 10,
    }


class KafkaUnavailable(DgawatchError):
    """Kafka could not be reached, or did not accept what it was sent."""


@contextmanager
def explained_kafka_errors(settings: Settings) -> Iterator[None]:
    try:
        yield
    except (KafkaError, OSError) as error:
        raise KafkaUnavailable(
            f"Kafka at {settings.kafka_servers} failed ({error}). Start `dgawatch up`, or check "
            "kafka_servers and the other kafka_* settings."
        ) from None
