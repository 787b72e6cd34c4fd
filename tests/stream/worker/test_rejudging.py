"""Judging again beside the live flow, one step at a time, with a failure at each."""

import time
from types import SimpleNamespace

import msgspec
import pytest
import redis
from msgspec.structs import replace

from benchmarks.harness import is_drained, query
from dgawatch.stack.ports import free_port
from models.engine.backtest import judge_history
from models.learning.model import default_model
from models.units import Fleet
from models.verdicts import Status
from stream.kafka import topics
from stream.kafka.batch import to_batch
from stream.kafka.clients import KafkaUnavailable
from stream.kafka.outbox import Outbox
from stream.messages import Reading
from stream.stores.database import connect
from stream.stores.state_store import Overtaken, StateStore
from stream.worker import rejudging
from stream.worker.processor import Processor
from tests.running import ARC, QUIET, Running, monitored, sample
from tests.watching import published, read_fleet

HOME = topics.home_partition("t1", 8)
PAST = [sample("t1", 300), sample("t1", 10), *monitored("t1", range(100, 10, -1))]
LATE_ARC = sample("t1", 11, ARC)


class Bench:
    """A worker whose background work is done only when the test says."""

    def __init__(self, settings):
        self.settings, self.processor = settings, Processor(settings, Fleet())
        self.store, self.sent = self.processor.desk.store, []
        self.processor.refresh()
        for partition in range(settings.partitions):
            self.processor.ensure_states(partition, 0)

    def send(self, *rows, processor=None):
        self.sent += rows
        offset, stamp = self.store.progress(HOME).offset, int(time.time() * 1000)
        record = SimpleNamespace(offset=offset, timestamp=stamp, value=msgspec.json.encode(rows))
        (processor or self.processor).process({HOME: [record]})

    def take_turn(self):
        with connect(self.settings) as connection:
            return self.processor.caretaker.take_turn(connection, [HOME])

    def finish(self):
        while self.take_turn():
            pass
        readings = to_batch([Reading(**row) for row in self.sent]).readings.in_sample_order()
        states, _, _ = judge_history(readings, default_model(), Fleet())
        assert self.store.units().states.tobytes() == states.tobytes()

    def pages(self):
        alerts = {alert["id"]: alert for alert in published(self.settings, topics.ALERTS)}.values()
        return [
            a["ending"] or a["status"] for a in alerts if a["pages"] and a["kind"] == "acetylene"
        ]


@pytest.fixture
def bench(settings, dgawatch):
    dgawatch.start("archive")
    return Bench(settings)


def once_after_reading(monkeypatch, action):
    read_since_start = rejudging.read_since_start

    def read_then_act(*arguments):
        monkeypatch.undo()
        rows = read_since_start(*arguments)
        action()
        return rows

    monkeypatch.setattr(rejudging, "read_since_start", read_then_act)


def test_no_reading_that_arrives_meanwhile_is_lost(bench, settings, monkeypatch):
    bench.send(*PAST, LATE_ARC)
    assert bench.pages() == []
    once_after_reading(monkeypatch, lambda: bench.send(*monitored("t1", [10, 9])))
    bench.take_turn()
    assert bench.pages() == ["alarm"]
    bench.finish()

    bench.send(sample("t1", 200))
    once_after_reading(monkeypatch, lambda: bench.send(sample("t1", 100)))
    bench.finish()

    # Another worker has the partition for a while.
    bench.send(sample("t1", 250))
    other = Processor(settings, Fleet())
    once_after_reading(monkeypatch, lambda: bench.send(*monitored("t1", [8]), processor=other))
    with pytest.raises(Overtaken):
        bench.take_turn()
    bench.finish()
    assert bench.pages() == ["alarm"]


def test_a_failure_at_each_step_still_pages_once(bench, monkeypatch):
    bench.send(*PAST, LATE_ARC)
    for owner, method, error in (
        (rejudging, "read_since_start", KeyError),
        (Outbox, "deliver", KafkaUnavailable),
        (StateStore, "save", redis.ConnectionError),
    ):
        original = getattr(owner, method)

        def fail(*arguments, original=original, error=error, **options):
            if "fleet" in options or arguments[-1] == ():  # Only noting that settings are in force.
                return original(*arguments, **options)
            raise error

        with monkeypatch.context() as patch, pytest.raises(error):
            patch.setattr(owner, method, fail)
            bench.take_turn()
    assert bench.pages() == ["alarm"]
    bench.finish()
    assert bench.pages() == ["alarm"]


def test_it_goes_on_once_another_worker_has_finished_an_interrupted_step(bench, monkeypatch):
    def fail(*_):
        raise KafkaUnavailable

    bench.send(*PAST, LATE_ARC)
    with monkeypatch.context() as patch, pytest.raises(KafkaUnavailable):
        patch.setattr(Outbox, "deliver", fail)
        bench.send(*monitored("t1", [5]))
    with pytest.raises(Overtaken):
        bench.take_turn()
    bench.send(*monitored("t1", [5]), processor=Processor(bench.settings, Fleet()))
    bench.finish()


def test_readings_delivered_again_after_a_rebuild_do_not_pass_for_late_ones(bench, wait_for):
    spiked = [*PAST, *monitored("t1", [9], ARC), *monitored("t1", range(8, 2, -1))]
    bench.send(*spiked)
    wait_for(lambda: is_drained(bench.settings))
    bench.store.client.flushall()
    bench.processor.desk.refresh(every_seconds=0)
    for partition in range(bench.settings.partitions):
        bench.processor.ensure_states(partition, 0)

    bench.send(*spiked, *monitored("t1", [2]))
    assert not bench.store.entries("waiting", HOME)
    assert bench.store.counters()["assessed"] == 1
    bench.send(*monitored("t1", [50.5], ARC))  # This one is late.
    assert bench.store.entries("waiting", HOME)
    bench.finish()


def test_a_clock_that_jumped_ahead_hides_nothing_that_follows(bench):
    bench.send(*monitored("t1", range(100, 20, -1)), *monitored("t1", [0]))
    bench.send(*monitored("t1", range(20, 15, -1), QUIET | {"c2h2": 12}))
    bench.finish()
    assert bench.pages() == ["alarm"]


def test_without_postgres_a_late_alarm_pages_at_once_and_is_not_repeated(
    settings, dgawatch, tmp_path, wait_for
):
    running = Running(settings, dgawatch, tmp_path)
    running.send(*PAST)
    for service in running.services.values():
        service.terminate()
        service.wait()
    away = f"postgresql://dgawatch@127.0.0.1:{free_port()}/dgawatch"
    worker = dgawatch.start("worker", settings=replace(running.settings, postgres_url=away))
    running.publish([sample("t1", 12), LATE_ARC])
    episode = wait_for(lambda: running.episodes("t1").get("acetylene"))
    assert read_fleet(running.site.store, Fleet(), time.time()).status == [Status.alarm]
    worker.terminate()
    worker.wait()

    running.restart("archive")
    running.restart("worker")
    running.settle()
    assert running.status("t1") == "alarm" and running.episodes("t1")["acetylene"] == episode
    assert running.pages() == [("t1", "alarm")]
    assert query(settings, "SELECT FROM history WHERE quality = 'late'") == []
