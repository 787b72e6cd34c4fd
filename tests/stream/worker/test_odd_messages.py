"""No message, however odd, holds up a running worker or archiver."""

import json
import random
from datetime import UTC, datetime, timedelta

import msgspec
from confluent_kafka import Producer

from benchmarks.harness import is_drained, query
from models.channels import MAX_PPM
from models.gases import GASES
from models.readings import MAX_NAME_LENGTH, Source
from stream.kafka import topics
from stream.kafka.clients import confluent_config
from stream.kafka.outbox import Outbox
from stream.messages import MAX_MESSAGE_BYTES
from stream.metrics.exporter import Exporter
from tests.watching import HOSTILE_NAME, Site, samples

HOME = topics.home_partition("t1", 8)


def reading():
    return json.dumps({"transformer": "t1", "time": datetime.now(UTC).isoformat()}).encode()


def count(settings, table):
    return query(settings, f"SELECT count(*) FROM {table}")[0][0]


def test_only_committed_transactions_are_judged_and_none_leaves_lag(settings, dgawatch, wait_for):
    """Lag that stays would restart the worker for ever, and page people about a stall."""
    dgawatch.start("archive")
    dgawatch.start("worker")
    producer = Producer(confluent_config(settings) | {"transactional.id": "gateway"})
    producer.init_transactions(60)
    committed = 0
    for commits in (True, False, True, False):
        producer.begin_transaction()
        producer.produce(topics.READINGS, reading(), "t1", HOME)
        producer.flush()
        wait_for(lambda: is_drained(settings), 60)
        producer.commit_transaction() if commits else producer.abort_transaction()
        committed += commits
        wait_for(lambda due=committed: count(settings, "readings") == due and is_drained(settings))
    wait_for(lambda: topics.end_offsets(settings)[topics.READINGS, HOME] == 8)
    wait_for(lambda: is_drained(settings), 20)
    assert (count(settings, "readings"), count(settings, "rejects")) == (2, 0)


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


def test_odd_times_names_and_gases_can_be_archived_scraped_and_rebuilt(
    settings, dgawatch, wait_for
):
    site, rng = Site(settings), random.Random(0)
    names = [HOSTILE_NAME, "NULL", "{a,b}", "% %s", "a\u2028\uffff", "\U0001f50c" * MAX_NAME_LENGTH]
    starts = [datetime(year, 1, 1, tzinfo=UTC) for year in (1900, 1970, 2000)] * 2
    gaps = [timedelta(microseconds=1), timedelta(hours=4), timedelta(days=5), timedelta(days=400)]
    for name, moment in zip(names, starts, strict=True):
        readings = []
        for _ in range(200):
            gases = {gas: rng.choice([None, 0, 5e-324, 1e-40, 3, 200, MAX_PPM]) for gas in GASES}
            source = rng.choices([source.name for source in Source], [20, 4, 1, 1, 1, 1])[0]
            fields = {"transformer": name, "time": moment, "source": source, "remark": name}
            readings.append(gases | fields)
            moment += rng.choices(gaps, [20, 20, 4, 1])[0]
        site.send_message(name, msgspec.json.encode(readings))
    scraped = samples(Exporter(settings, site.fleet).scrape().decode())
    assert {s.labels["transformer"] for s in scraped if s.name == "dgawatch_status"} == set(names)

    dgawatch.start("archive")
    wait_for(lambda: is_drained(settings), 60)
    assert (count(settings, "readings"), count(settings, "rejects")) == (200 * len(names), 0)
    states = [site.store.unit("live", name).states.tobytes() for name in names]
    site.store.client.flushall()
    rebuilt = Site(settings).store
    assert [rebuilt.unit("live", name).states.tobytes() for name in names] == states
