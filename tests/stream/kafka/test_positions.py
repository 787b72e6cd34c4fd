"""Asking how far a partition reaches. The fault suite's `lose_leader` does it with real brokers."""

from contextlib import closing, suppress

from confluent_kafka import Consumer

from dgawatch.stack.ports import free_port
from stream.kafka import positions
from stream.kafka.clients import KafkaUnavailable
from stream.kafka.outbox import Outbox
from stream.kafka.topics import READINGS


def test_a_broker_that_has_gone_is_not_asked_for_ever(settings, monkeypatch):
    gone = [{"bootstrap.servers": f"127.0.0.1:{free_port()}"}]

    def first_knows_only_a_dead_broker(config):
        return Consumer(config | (gone.pop() if gone else {}))

    monkeypatch.setattr(positions, "Consumer", first_knows_only_a_dead_broker)
    monkeypatch.setattr(positions, "TIMEOUT_SECONDS", 2)
    Outbox(settings).deliver([(READINGS, 0, None, b"[]")])
    with closing(positions.Positions(settings)) as asker:
        with suppress(KafkaUnavailable):
            asker.ends([READINGS], [0])
        assert asker.ends([READINGS], [0]) == {(READINGS, 0): 1}
