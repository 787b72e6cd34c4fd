"""The processor and the archiver against real servers, with a failure at each step."""

import json
import random
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from types import SimpleNamespace

import pytest
import redis
from msgspec.structs import replace

from benchmarks.harness import is_drained, query
from dgawatch.stack.ports import free_port
from models.units import Fleet
from stream.kafka import topics
from stream.kafka.clients import KafkaUnavailable
from stream.kafka.outbox import Outbox
from stream.kafka.publisher import Publisher
from stream.messages import MAX_REMARK_LENGTH
from stream.stores.redis_client import connect_redis
from stream.stores.state_store import Overtaken, StateStore, StatesUnavailable, Update
from stream.worker.processor import Processor
from stream.worker.rejudging import HistoryBehind
from tests.watching import published

NAME = "<b>\"T1'; --"
HOME = topics.home_partition(NAME, 8)
QUIET = {"h2": 20, "ch4": 10, "c2h6": 5, "c2h4": 5, "c2h2": 0}
ARC = {"h2": 500, "ch4": 150, "c2h6": 80, "c2h4": 260, "c2h2": 240}
START = datetime(2026, 1, 1, tzinfo=UTC)


def reading(hour, gases, **fields):
    drifting = {gas: ppm * (1 + hour % 7 / 500) for gas, ppm in gases.items()}
    moment = (START + timedelta(hours=hour)).isoformat()
    return {"transformer": NAME, "time": moment} | drifting | fields


def arc(**fields):
    return [reading(hour, QUIET if hour < 50 else ARC, **fields) for hour in range(55)]


def as_records(readings, first_offset=0):
    stamp = int(time.time() * 1000)
    return [
        SimpleNamespace(offset=offset, timestamp=stamp, value=json.dumps(value).encode())
        for offset, value in zip(count(first_offset), readings)
    ]


@pytest.fixture
def store(settings):
    return StateStore(connect_redis(settings))


@pytest.fixture
def processor(settings):
    processor = Processor(settings, Fleet())
    processor.refresh()
    for partition in range(settings.partitions):
        processor.ensure_states(partition, 0)
    return processor


def fail_once(monkeypatch, owner, method, error):
    def fail(*_, **__):
        monkeypatch.undo()
        raise error

    monkeypatch.setattr(owner, method, fail)


def test_a_failed_delivery_leaves_the_state_unsaved(settings, processor, store, monkeypatch):
    fail_once(monkeypatch, Outbox, "deliver", KafkaUnavailable())
    with pytest.raises(KafkaUnavailable):
        processor.process({HOME: as_records(arc())})
    assert store.units().keys == []
    processor.process({HOME: as_records(arc())})
    assert "alarm" in {alert["status"] for alert in published(settings, topics.ALERTS)}


def test_no_reading_is_on_its_way_to_history_before_its_alerts_are_out(
    settings, processor, monkeypatch
):
    """A rebuild from such a history would say "already alarmed" of an alarm never sent."""
    deliver = Outbox.deliver

    def lose_alerts(outbox, letters):
        letters = list(letters)
        if any(topic == topics.ALERTS for topic, *_ in letters):
            raise KafkaUnavailable
        deliver(outbox, letters)

    monkeypatch.setattr(Outbox, "deliver", lose_alerts)
    with pytest.raises(KafkaUnavailable):
        processor.process({HOME: as_records(arc())})
    assert topics.end_offsets(settings)[topics.ASSESSMENTS, HOME] == 0


def test_a_delivery_that_the_broker_refuses_has_failed(settings):
    too_long_for_its_topic = bytes(2 * 2**20)
    with pytest.raises(KafkaUnavailable, match="too large"):
        Outbox(settings).deliver([(topics.READINGS, HOME, NAME, too_long_for_its_topic)])


def test_a_failed_save_repeats_the_alerts_with_the_same_ids(settings, processor, monkeypatch):
    fail_once(monkeypatch, StateStore, "save", redis.ConnectionError())
    with pytest.raises(redis.ConnectionError):
        processor.process({HOME: as_records(arc())})
    first = published(settings, topics.ALERTS)
    processor.process({HOME: as_records(arc())})
    assert first and published(settings, topics.ALERTS) == first * 2


def test_partitions_that_share_a_commit_end_as_they_would_alone(
    settings, processor, store, monkeypatch
):
    """Whichever save fails, and however the fetch is cut into steps."""
    chance, save = random.Random(0), StateStore.save
    names = [f"T{number}" for number in range(20)]
    fetch = {}
    for name in names:
        own = fetch.setdefault(topics.home_partition(name, 8), [])
        own += as_records(arc(transformer=name), first_offset=len(own))

    def save_or_fail(*arguments, **reached):
        if chance.random() < 0.3:
            raise redis.ConnectionError
        return save(*arguments, **reached)

    monkeypatch.setattr("stream.kafka.decoding.LOT_BYTES", 2000)
    monkeypatch.setattr("stream.kafka.decoding.STEP_ROWS", 70)
    monkeypatch.setattr(StateStore, "save", save_or_fail)
    while store.counters().get("assessed", 0) < len(names) * len(arc()):
        with suppress(redis.ConnectionError):
            processor.process(fetch)
    units = store.units()
    assert list(units.rows) == [len(arc())] * len(names)
    assert len({state.tobytes() for state in units.states}) == 1
    alarmed = {
        a["transformer"] for a in published(settings, topics.ALERTS) if a["status"] == "alarm"
    }
    assert alarmed == set(names)


def test_the_limit_on_transformers_counts_every_partition_of_a_fetch(settings, processor, store):
    homes = {topics.home_partition(f"T{number}", 8): f"T{number}" for number in range(20)}
    fetch = {p: as_records([reading(0, QUIET, transformer=name)]) for p, name in homes.items()}
    Processor(replace(settings, max_transformers=3), Fleet()).process(fetch)
    assert len(store.units().keys) == 3


def test_redelivery_after_a_failed_commit_changes_nothing(settings, processor, store):
    processor.process({HOME: (records := as_records(arc()))})
    before = (store.units().states.tobytes(), store.counters(), published(settings, topics.ALERTS))
    processor.process({HOME: records})
    after = (store.units().states.tobytes(), store.counters(), published(settings, topics.ALERTS))
    assert after == before


def test_offsets_that_kafka_reuses_after_losing_its_tail_are_still_judged(settings, processor):
    processor.process({HOME: as_records(arc()[:50])})
    processor.process({HOME: as_records(arc()[50:], first_offset=0)})
    assert "alarm" in {alert["status"] for alert in published(settings, topics.ALERTS)}


def test_a_worker_that_was_overtaken_cannot_save(processor, store):
    stale = store.progress(HOME)
    processor.process({HOME: as_records(arc())})
    with pytest.raises(Overtaken):
        store.save(HOME, stale, Update(), offset=1)


def test_a_reading_on_the_wrong_partition_is_sent_home(settings, processor, store):
    processor.process({(HOME + 1) % 8: as_records([reading(0, QUIET)])})
    assert store.units().keys == []
    assert topics.end_offsets(settings)[topics.READINGS, HOME] == 1


def test_results_of_the_longest_names_and_remarks_still_fit_kafkas_messages(settings, processor):
    event = {"transformer": NAME, "source": "calibration", "remark": "🔧" * MAX_REMARK_LENGTH}
    rows = [reading(0, {}, namespace=f"{number}{'𝕏' * 190}") | event for number in range(1200)]
    processor.process({HOME: as_records(rows)})
    ends = topics.end_offsets(settings)
    assert ends[topics.ASSESSMENTS, HOME] > 1 and ends[topics.REJECTS, HOME] == 0


def test_a_step_with_too_many_transformers_is_split_and_all_judged(processor, store, monkeypatch):
    monkeypatch.setattr("stream.kafka.decoding.LOT_BYTES", 1)
    monkeypatch.setattr("stream.kafka.decoding.STEP_UNITS", 2)
    readings = [reading(0, QUIET, namespace=f"n{number}") for number in range(7)]
    processor.process({HOME: as_records([*readings[:4], readings[4:]])})
    assert len(store.units().keys) == store.counters()["assessed"] == 7
    assert store.progress(HOME).offset == 5


def test_transformers_past_the_limit_are_rejected(settings, processor, store):
    limited = Processor(replace(settings, max_transformers=1), Fleet())
    limited.process({HOME: as_records([reading(0, QUIET), reading(0, QUIET, namespace="more")])})
    assert store.units().keys == [("live", NAME)]
    assert "Raise max_transformers" in published(settings, topics.REJECTS)[0]["reason"]


def test_only_the_live_namespace_pages(settings, processor):
    processor.process({HOME: as_records(arc() + arc(namespace="trial"))})
    paging = {(alert["namespace"], alert["pages"]) for alert in published(settings, topics.ALERTS)}
    assert paging == {("live", True), ("trial", False)}


def test_a_backfill_pages_only_what_stands_at_its_end(settings, processor):
    dropout = [reading(hour, dict.fromkeys(QUIET, 0)) for hour in range(-150, -50)]
    past = [reading(hour, QUIET) for hour in range(-200, -150)] + dropout
    past += [reading(hour, QUIET) for hour in range(-50, 0)] + arc()
    processor.process({HOME: as_records([r | {"backfill": True} for r in past])})
    held = published(settings, topics.ALERTS)
    assert ("monitor", "resolved") in {(alert["kind"], alert["state"]) for alert in held}
    assert not any(alert["pages"] for alert in held)

    processor.process({HOME: as_records(past[-1:], first_offset=len(past))})
    paged = published(settings, topics.ALERTS)[len(held) :]
    assert all(alert["pages"] and alert["state"] == "firing" for alert in paged)
    assert "acetylene" in {alert["kind"] for alert in paged} - {"monitor"}


def test_an_emptied_redis_is_not_an_empty_fleet(settings, processor, store, dgawatch, wait_for):
    processor.process({HOME: as_records(arc())})
    states, standing = store.units().states, [r.alert for r in store.alerts() if not r.ended_at]
    store.client.flushall()
    with pytest.raises(HistoryBehind):
        processor.ensure_states(HOME, 55)
    with pytest.raises(StatesUnavailable):
        store.units()

    dgawatch.start("archive")
    dgawatch.start("worker")
    wait_for(lambda: all(store.progress(p).offset is not None for p in range(8)))
    assert store.units().states.tobytes() == states.tobytes()
    assert standing and {r.alert.id for r in store.alerts()} == {alert.id for alert in standing}


def test_history_keeps_the_first_of_a_repeat_and_rejects_one_with_other_values(
    settings, dgawatch, wait_for
):
    dgawatch.start("archive")
    dgawatch.start("worker")
    with Publisher(settings) as publisher:
        for value in (reading(7, QUIET), reading(7, QUIET), reading(7, ARC), reading(0, QUIET)):
            publisher.send(NAME, json.dumps(value).encode())
    ((reason, payload),) = wait_for(lambda: query(settings, "SELECT reason, payload FROM rejects"))
    wait_for(lambda: is_drained(settings))
    wait_for(lambda: not query(settings, "SELECT FROM history WHERE quality = 'late'"))
    assert "other values" in reason and json.loads(payload)["h2"] == 500
    columns = "transformer, h2, co, ch4_h2, quality, model_version"
    assert query(settings, f"SELECT {columns} FROM history ORDER BY time") == [
        (NAME, 20, None, 0.5, "good", 1),
        (NAME, 20, None, 0.5, "good", 1),
    ]


def test_history_keeps_water_both_samples_of_a_day_and_confirmed_readings(
    settings, dgawatch, wait_for
):
    dgawatch.start("archive")
    dgawatch.start("worker")
    step = QUIET | {"c2h4": 60}
    values = [reading(hour, QUIET if hour < 50 else step, water=7.5) for hour in range(51)]
    later = [reading(hour, step, water="n/a", load=350) for hour in range(51, 60)]
    later += [reading(70, gases, source="lab", oil_temperature=-5) for gases in (QUIET, ARC, QUIET)]
    last = "SELECT quality, water FROM history WHERE time = %s", START + timedelta(hours=50)
    with Publisher(settings) as publisher:
        publisher.send(NAME, json.dumps(values).encode())
        publisher.flush()
        assert wait_for(lambda: query(settings, *last)) == [("suspect", 7.5)]
        publisher.send(NAME, json.dumps(later).encode())
    wait_for(lambda: is_drained(settings))
    assert query(settings, *last) == [("good", 7.5)]
    assert query(settings, "SELECT count(*), count(water), count(load) FROM history") == [
        (62, 51, 0)
    ]
    samples = "SELECT c2h2, oil_temperature FROM history WHERE source = 'lab' ORDER BY 1"
    assert query(settings, samples) == [(0, -5), (240, -5)]
    assert query(settings, "SELECT FROM rejects") == []


def test_operator_events_in_a_replayed_file_reach_history(settings, dgawatch, wait_for, tmp_path):
    sources = ["monitor", "lab", "degassing", "calibration", "close", "acknowledge"]
    rows = [f"2026-03-2{day},20,10,5,5,0,{source}" for day, source in enumerate(sources)]
    (path := tmp_path / "t1.csv").write_text(
        "\n".join(["time,h2,ch4,c2h6,c2h4,c2h2,source", *rows])
    )
    dgawatch.start("archive")
    dgawatch.start("worker")
    assert dgawatch("replay", path).returncode == 0
    wait_for(lambda: is_drained(settings))
    assert query(settings, "SELECT source FROM history ORDER BY time") == [(s,) for s in sources]


def test_a_replay_can_be_forgotten_but_live_history_cannot(settings, store, dgawatch, wait_for):
    dgawatch.start("archive")
    dgawatch.start("worker")
    with Publisher(settings) as publisher:
        publisher.send(NAME, json.dumps(arc() + arc(namespace="trial")).encode())
    wait_for(lambda: len(query(settings, "SELECT FROM readings")) == 110 and is_drained(settings))

    assert dgawatch("forget", "live").returncode == dgawatch("forget", "typo").returncode == 1
    assert "Deleted 55 readings" in dgawatch("forget", "trial").stdout
    left = query(settings, "SELECT namespace FROM history UNION SELECT namespace FROM alerts")
    assert left == [("live",)] and store.units().keys == [("live", NAME)]
    assert {record.alert.namespace for record in store.alerts()} == {"live"}


def test_a_worker_with_lag_and_no_progress_exits(settings, dgawatch):
    without_redis = replace(settings, redis_url=f"redis://127.0.0.1:{free_port()}", stall_seconds=3)
    with Publisher(settings) as publisher:
        publisher.send(NAME, json.dumps(reading(0, QUIET)).encode())
    assert dgawatch("worker", settings=without_redis, timeout=120).returncode == 70
    assert sum(topics.consumer_lag(settings)[topics.WORKERS].values()) == 1
