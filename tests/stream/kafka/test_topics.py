"""The topics on a real broker."""

import gc
from contextlib import closing

import psutil
import pytest
from confluent_kafka import Consumer, TopicPartition
from kafka import KafkaAdminClient, KafkaProducer
from kafka.admin import ConfigResource
from msgspec.structs import replace

from dgawatch.stack.ports import free_port
from models.errors import DgawatchError
from stream.kafka import clients as kafka_clients
from stream.kafka import topics
from stream.kafka.clients import KafkaUnavailable, connect_kafka, consumer_config
from stream.kafka.outbox import Outbox
from stream.kafka.publisher import Publisher
from stream.settings import Settings

NAME = "north-t1"
HOME = topics.home_partition(NAME, 8)


def test_only_finished_messages_are_trimmed(settings):
    with Publisher(settings) as publisher:
        for _ in range(5):
            publisher.send(NAME, b"{}")
    with closing(Consumer(consumer_config(settings, topics.WORKERS))) as consumer:
        partition = TopicPartition(topics.READINGS, HOME, 3)
        consumer.commit(offsets=[partition], asynchronous=False)
        topics.trim_topics(settings)
        assert consumer.get_watermark_offsets(partition) == (0, 5)  # Too recent.
        topics.trim_topics(replace(settings, keep_archived_hours=1e-9))
        assert consumer.get_watermark_offsets(partition) == (3, 5)


def test_alerts_wait_for_a_notifier_whose_offsets_kafka_has_dropped(settings):
    Outbox(settings).deliver([(topics.ALERTS, 0, None, b"{}")])
    at_once = replace(settings, keep_archived_hours=1e-9)
    with closing(Consumer(consumer_config(settings, topics.ARCHIVERS))) as consumer:
        consumer.commit(offsets=[place := TopicPartition(topics.ALERTS, 0, 1)], asynchronous=False)
        topics.trim_topics(at_once, has_notifier=True)
        assert consumer.get_watermark_offsets(place) == (0, 1)
        topics.trim_topics(at_once)
        assert consumer.get_watermark_offsets(place) == (1, 1)


def test_a_changed_number_of_partitions_is_refused(settings):
    with pytest.raises(DgawatchError, match="Set it to 8"):
        topics.ensure_topics(replace(settings, partitions=4))


def test_a_topic_that_would_drop_unarchived_readings_is_corrected(settings, wait_for):
    def kept():
        found = admin.describe_configs([ConfigResource("topic", topics.READINGS)])
        return [found["topic"][topics.READINGS][name]["value"] for name in lossy]

    lossy = {"retention.ms": "604800000", "cleanup.policy": "compact"}
    with topics.admin_client(settings) as admin:
        admin.alter_configs([ConfigResource("topic", topics.READINGS, lossy)])
        wait_for(lambda: kept() == list(lossy.values()))
        topics.ensure_topics(settings)
        wait_for(lambda: kept() == ["-1", "delete"], 10)


@pytest.mark.parametrize("kind", [KafkaAdminClient, KafkaProducer])
def test_failed_connections_leave_no_threads_or_sockets(kind, monkeypatch, caplog):
    caplog.set_level("CRITICAL", "kafka")  # Captured records would keep the sockets alive.
    monkeypatch.setattr(kafka_clients, "CONNECT_TIMEOUT_MS", 50)
    nowhere, me = Settings(kafka_servers=f"127.0.0.1:{free_port()}"), psutil.Process()
    gc.collect()
    before = me.num_threads() + me.num_fds()
    for _ in range(10):
        with pytest.raises(KafkaUnavailable):
            connect_kafka(kind, nowhere)
    assert me.num_threads() + me.num_fds() < before + 5


def test_a_broker_that_has_yet_to_hear_of_a_topic_is_asked_again(settings, monkeypatch):
    describe = KafkaAdminClient.describe_topics
    behind = [[{"name": topics.READINGS, "partitions": []}]]
    monkeypatch.setattr(KafkaAdminClient, "wait_for_topics", lambda *_: None)
    monkeypatch.setattr(
        KafkaAdminClient,
        "describe_topics",
        lambda *call: behind.pop() if behind else describe(*call),
    )
    topics.ensure_topics(settings)
    assert not behind
