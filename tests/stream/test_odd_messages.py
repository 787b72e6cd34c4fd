"""No message, however odd, holds up a running worker or archiver."""

import json
from datetime import UTC, datetime

from confluent_kafka import Producer

from benchmarks.harness import is_drained, query
from stream import topics
from stream.kafka_clients import confluent_config
from stream.messages import MAX_MESSAGE_BYTES
from stream.outbox import Outbox

HOME = topics.home_partition("t1", 8)


def reading():
    return json.dumps({"transformer": "t1", "time": datetime.now(UTC).isoformat()}).encode()


def count(settings, table):
    return query(settings, f"SELECT count(*) FROM {table}")[0][0]


def test_a_producer_that_uses_transactions_leaves_no_lag(settings, dgawatch, wait_for):
    """Lag that stays would restart the worker for ever, and page people about a stall."""
    dgawatch.start("archive")
    dgawatch.start("worker")
    producer = Producer(confluent_config(settings) | {"transactional.id": "gateway"})
    producer.init_transactions(60)
    # The marker that ends a transaction is fetched with its readings, or later by itself.
    for sent, worker_is_ahead in enumerate((False, True), start=1):
        producer.begin_transaction()
        producer.produce(topics.READINGS, reading(), "t1", HOME)
        producer.flush()
        if not worker_is_ahead:
            producer.commit_transaction()
        wait_for(lambda sent=sent: count(settings, "readings") == sent)
        if worker_is_ahead:
            producer.commit_transaction()
        wait_for(lambda: is_drained(settings), 20)
    assert count(settings, "rejects") == 0


def test_junk_on_any_topic_ends_among_the_rejects(settings, dgawatch, wait_for):
    junk = [b"hello", b"", b'{"format": 1}', b"\xff"]
    results = (topics.ASSESSMENTS, topics.ALERTS, topics.REJECTS)
    waveform = b"[" + b"0," * (MAX_MESSAGE_BYTES // 2 - 2) + b"0]"
    letters = [(topic, HOME, None, value) for topic in results for value in junk]
    letters += [(topics.READINGS, HOME, "t1", value) for value in (waveform, reading())]
    Outbox(settings).deliver(letters)
    archiver, _ = dgawatch.start("archive"), dgawatch.start("worker")
    wait_for(lambda: archiver.poll() or (count(settings, "readings") and is_drained(settings)))
    assert archiver.poll() is None
    kept = [payload for (payload,) in query(settings, "SELECT payload FROM rejects")]
    assert sorted(kept) == sorted([*junk * len(results), waveform])


def test_a_result_from_a_newer_release_waits_for_an_upgrade(settings, dgawatch):
    Outbox(settings).deliver([(topics.ALERTS, HOME, None, b'{"format": 2}')])
    result = dgawatch("archive", timeout=60)
    assert "newer dgawatch" in result.stderr and "Traceback" not in result.stderr
    assert topics.consumer_lag(settings)[topics.ARCHIVERS][topics.ALERTS, HOME] == 1
