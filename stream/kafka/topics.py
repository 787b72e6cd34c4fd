"""The Kafka topics: their names, creation, lag and trimming."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from typing import Any

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource, OffsetSpec
from kafka.errors import BrokerResponseError, TopicAlreadyExistsError, UnknownTopicOrPartitionError
from kafka.partitioner import murmur2
from tenacity import (
    retry,
    retry_if_exception,
    retry_if_exception_type,
    stop_after_delay,
    wait_fixed,
)

from models.errors import DgawatchError
from stream.kafka.clients import connect_kafka, explained_kafka_errors
from stream.settings import Settings

READINGS = "dgawatch.readings"
ASSESSMENTS = "dgawatch.assessments"
ALERTS = "dgawatch.alerts"
REJECTS = "dgawatch.rejects"
TOPICS = (READINGS, ASSESSMENTS, ALERTS, REJECTS)

WORKERS = "dgawatch-worker"
ARCHIVERS = "dgawatch-archiver"
NOTIFIERS = "dgawatch-notifier"
SUBSCRIPTIONS = {
    WORKERS: (READINGS,),
    ARCHIVERS: (ASSESSMENTS, ALERTS, REJECTS),
    NOTIFIERS: (ALERTS,),
}

MAX_RESULT_BYTES = 8 * 2**20
SEGMENT_CONFIG = {"segment.bytes": str(128 * 2**20), "segment.ms": str(24 * 3600 * 1000)}
REQUIRED_CONFIG = {
    # Only `trim_topics` deletes, because only it knows what has been archived.
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "cleanup.policy": "delete",
    # The broker's clock decides what is future-dated, so a redelivery gets the same verdict.
    "message.timestamp.type": "LogAppendTime",
}


@lru_cache(maxsize=2**17)
def home_partition(transformer: str, partitions: int) -> int:
    """Return the partition that Kafka's standard partitioner gives this key."""
    return (murmur2(transformer.encode()) & 0x7FFFFFFF) % partitions


@contextmanager
def admin_client(settings: Settings) -> Iterator[KafkaAdminClient]:
    admin = connect_kafka(KafkaAdminClient, settings, request_timeout_ms=5000)
    with explained_kafka_errors(settings), closing(admin):
        yield admin


def ensure_topics(settings: Settings) -> None:
    """Create missing topics, correct any that could drop readings, and check the partitions."""
    with admin_client(settings) as admin:
        existing = set(TOPICS) & set(admin.list_topics())
        for topic in set(TOPICS) - existing:
            quorum = {"min.insync.replicas": str((settings.replicas + 1) // 2)}
            layout = {
                "num_partitions": settings.partitions,
                "replication_factor": settings.replicas,
                "configs": _required_config(topic) | SEGMENT_CONFIG | quorum,
            }
            with suppress(TopicAlreadyExistsError):  # Services start together.
                admin.create_topics({topic: layout})
        admin.wait_for_topics(list(TOPICS))
        for described in _described(admin):
            if (found := len(described["partitions"])) != settings.partitions:
                raise DgawatchError(
                    f"The topic {described['name']} has {found} partitions, but the partitions "
                    f"setting is {settings.partitions}. Set it to {found}: another number would "
                    "move transformers away from their states."
                )
        if existing:
            _correct_configs(admin, existing)


@retry(
    retry=retry_if_exception_type(UnknownTopicOrPartitionError),
    stop=stop_after_delay(10),
    wait=wait_fixed(0.2),
    reraise=True,
)
def _described(admin: KafkaAdminClient) -> list[dict[str, Any]]:
    """Of several brokers, the one that answers may not have heard of a new topic yet."""
    topics: list[dict[str, Any]] = admin.describe_topics(list(TOPICS))
    if not all(topic["partitions"] for topic in topics):
        raise UnknownTopicOrPartitionError
    return topics


def _required_config(topic: str) -> dict[str, str]:
    size = {} if topic == READINGS else {"max.message.bytes": str(MAX_RESULT_BYTES)}
    return REQUIRED_CONFIG | size


def _correct_configs(admin: KafkaAdminClient, topics: set[str]) -> None:
    """A topic that a producer or an administrator made first has the broker's own retention."""
    resources = [ConfigResource("topic", topic) for topic in topics]
    for topic, found in admin.describe_configs(resources, config_filter="all")["topic"].items():
        required = _required_config(topic)
        if wrong := {k: v for k, v in required.items() if found.get(k, {}).get("value") != v}:
            outcome = admin.alter_configs([ConfigResource("topic", topic, wrong)])["topic"][topic]
            if outcome != "OK":
                raise DgawatchError(
                    f"The topic {topic} could lose readings, and Kafka refused to change it "
                    f"({outcome}). Have its administrator set {wrong}."
                )


def _offsets_at(
    admin: KafkaAdminClient, settings: Settings, moment: OffsetSpec | int
) -> dict[TopicPartition, int]:
    wanted = {TopicPartition(t, p): moment for t in TOPICS for p in range(settings.partitions)}
    # What an open transaction holds back is no lag: nobody can read it yet.
    offsets = admin.list_partition_offsets(wanted, isolation_level="read_committed")
    return {tp: found.offset for tp, found in offsets.items()}


@retry(  # A new broker sets up its coordinator when first asked.
    retry=retry_if_exception(lambda e: isinstance(e, BrokerResponseError) and e.retriable),
    stop=stop_after_delay(4),
    wait=wait_fixed(0.2),
    reraise=True,
)
def committed_offsets(admin: KafkaAdminClient) -> dict[str, dict[TopicPartition, int]]:
    """Return the next offset that each group will read, where it has committed one."""
    groups = admin.list_group_offsets(list(SUBSCRIPTIONS))
    return {
        group: {tp: found.offset for tp, found in groups.get(group, {}).items()}
        for group in SUBSCRIPTIONS
    }


def end_offsets(settings: Settings) -> dict[TopicPartition, int]:
    """Return how many messages each partition has ever accepted."""
    with admin_client(settings) as admin:
        return _offsets_at(admin, settings, OffsetSpec.LATEST)


def consumer_lag(settings: Settings) -> dict[str, dict[TopicPartition, int]]:
    """Return how many messages each group has yet to finish, by partition."""
    with admin_client(settings) as admin:
        committed = committed_offsets(admin)
        starts = _offsets_at(admin, settings, OffsetSpec.EARLIEST)
        ends = _offsets_at(admin, settings, OffsetSpec.LATEST)
    return {
        group: {
            tp: max(0, end - committed[group].get(tp, starts[tp]))
            for tp, end in ends.items()
            if tp.topic in topics
        }
        for group, topics in SUBSCRIPTIONS.items()
    }


def trim_topics(settings: Settings, has_notifier: bool = False) -> None:
    """Delete old messages, but only those that every group reading them has finished."""
    cutoff_ms = int((time.time() - settings.keep_archived_hours * 3600) * 1000)
    with admin_client(settings) as admin:
        committed = committed_offsets(admin)
        # A deployment with Grafana runs no notifier, and must not wait for one.
        # But Kafka may have dropped the offsets of one that has been stopped for a week.
        has_notifier |= bool(committed[NOTIFIERS])
        readers = [group for group in SUBSCRIPTIONS if group != NOTIFIERS or has_notifier]
        keep_from = {}
        for tp, first_recent in _offsets_at(admin, settings, cutoff_ms).items():
            marks = [committed[g].get(tp, 0) for g in readers if tp.topic in SUBSCRIPTIONS[g]]
            keep_from[tp] = min(marks if first_recent < 0 else [*marks, first_recent])
        admin.delete_records(keep_from)
