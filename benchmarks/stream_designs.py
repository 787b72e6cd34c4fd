"""The four designs that `benchmarks.stream` times. Each runs in a process of its own.

All of them use dgawatch's decoder, engine, result format and Redis records. The batched designs
share the whole processor, so they differ only in how records reach it. The per-message designs
publish through their framework's own producer, without waiting, and skip the processor's checks.
"""

import asyncio
import gc
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import msgspec
import numpy as np

from benchmarks.memory import peak_mb
from dgawatch.output import print_jsonl
from dgawatch.settings import load_settings
from models.engine.judge import judge
from models.learning.model import default_model
from models.units import Fleet
from stream.kafka.clients import confluent_config
from stream.kafka.decoding import Fetch, decode_in_steps
from stream.kafka.outbox import Letter, Outbox
from stream.kafka.topics import ASSESSMENTS, READINGS, WORKERS, home_partition
from stream.settings import Settings
from stream.stores.redis_client import connect_redis
from stream.stores.state_store import PREFIX, SEPARATOR, StateStore
from stream.worker.processor import Processor
from stream.worker.results import assessment_messages

WARM_UP_SECONDS = 3
ROWS_PER_RESULT = 30_000


class Stopwatch:
    """After a warm-up, count finished messages for a set time, print the result and exit."""

    def __init__(self, seconds: float, available: int) -> None:
        self._seconds, self._available = seconds, available
        self._done = 0
        self._warm_at: float | None = None
        self._start: tuple[float, float, int] | None = None

    def count(self, messages: int) -> None:
        self._done += messages
        now = time.monotonic()
        self._warm_at = self._warm_at or now + WARM_UP_SECONDS
        if not self._start:
            if now >= self._warm_at:
                self._start = (now, time.process_time(), self._done)
        elif now - self._start[0] >= self._seconds:
            began, cpu, done = self._start
            most_mb = peak_mb(os.getpid())
            print_jsonl([[self._done - done, now - began, time.process_time() - cpu, most_mb]])
            os._exit(0)
        if self._done >= self._available:
            print_jsonl([None])  # The messages ran out before the time did.
            os._exit(0)


def transported(fetch: Fetch) -> Iterator[Letter]:
    """The transport-only work: decode, and encode the readings as results."""
    batches = ((p, step.batch) for p in fetch for step in decode_in_steps(fetch[p], p))
    for partition, batch in batches:
        for start in range(0, len(batch), ROWS_PER_RESULT):
            part = batch.take(np.arange(start, min(start + ROWS_PER_RESULT, len(batch))))
            arrays = (part.readings.unit, part.readings.time_us, part.readings.gases)
            result = msgspec.msgpack.encode([part.units, *(array.tobytes() for array in arrays)])
            yield ASSESSMENTS, partition, None, result


def batch_processor(settings: Settings, work: str, watch: Stopwatch, **options: Any) -> Processor:
    outbox = Outbox(settings)

    class Timed(Processor):
        def process(self, fetch: Fetch, finished: Mapping[int, int] | None = None) -> None:
            if work == "full":
                super().process(fetch, finished)
            else:
                outbox.deliver(transported(fetch))
                self.desk.on_progress()
            watch.count(sum(map(len, fetch.values())))

        def ensure_states(self, partition: int, finished: int) -> Any:
            return self._store.progress(partition)  # No archiver runs, so nothing can be rebuilt.

    return Timed(settings, Fleet(), **options)


def message_handler(settings: Settings, work: str, watch: Stopwatch) -> Callable[[bytes], bytes]:
    store, model, fleet = StateStore(connect_redis(settings)), default_model(), Fleet()
    decode_plainly = msgspec.json.Decoder().decode
    record: Any = SimpleNamespace(offset=0, timestamp=int(time.time() * 1000))

    def transport(value: bytes) -> bytes:
        watch.count(1)
        return msgspec.msgpack.encode(decode_plainly(value))

    def assess(value: bytes) -> bytes:
        record.value = value
        batch = next(decode_in_steps([record], 0)).batch
        home = home_partition(batch.units[0][1], settings.partitions)
        units, _ = store.load(home, batch.units)
        _, assessed, _ = judge(units.states, batch.readings, model, fleet)
        field = SEPARATOR.join(batch.units[0])
        store.client.hset(f"{PREFIX}units:{home}", field, *units.to_records())
        watch.count(1)
        return next(assessment_messages(batch.units, batch.readings, assessed, model.version))

    return assess if work == "full" else transport


def run_dgawatch(settings: Settings, work: str, watch: Stopwatch) -> None:
    from stream.worker.agent import run_worker

    run_worker(settings, lambda **options: batch_processor(settings, work, watch, **options))


def run_faust(settings: Settings, work: str, watch: Stopwatch) -> None:
    import faust
    import uvloop

    from stream.worker.agent import faust_options

    handle = message_handler(settings, work, watch)

    async def serve() -> None:
        app = faust.App(
            WORKERS,
            **faust_options(settings),
            datadir=settings.data_dir,
            value_serializer="raw",
            producer_linger=0.05,
            producer_max_batch_size=2**18,
            stream_buffer_maxsize=100_000,  # A full queue costs Faust a second's sleep.
        )
        output = app.topic(ASSESSMENTS)

        @app.agent(app.topic(READINGS))
        async def assess(stream: Any) -> None:
            async for value in stream:
                await output.send(value=handle(value))

        await app.start()
        await asyncio.Event().wait()

    uvloop.run(serve())


def quix_application(settings: Settings, **options: Any) -> Any:
    from quixstreams import Application
    from quixstreams.kafka import ConnectionConfig

    return Application(
        ConnectionConfig.from_librdkafka_dict(confluent_config(settings), ignore_extras=True),
        consumer_group=WORKERS,
        auto_offset_reset="earliest",
        auto_create_topics=False,
        loglevel="ERROR",
        consumer_extra_config={
            "fetch.queue.backoff.ms": 10,
            "session.timeout.ms": int(settings.kafka_session_seconds * 1000),
            "heartbeat.interval.ms": 500,
        },
        producer_extra_config={"linger.ms": 50},
        **options,
    )


def run_quix(settings: Settings, work: str, watch: Stopwatch) -> None:
    app = quix_application(settings)
    readings = app.dataframe(app.topic(READINGS, value_deserializer="bytes"))
    output = app.topic(ASSESSMENTS, value_serializer="bytes")
    readings.apply(message_handler(settings, work, watch)).to_topic(output)
    app.run()


def run_quix_batched(settings: Settings, work: str, watch: Stopwatch, seconds: float) -> None:
    from quixstreams.sinks import BatchingSink

    processor = batch_processor(settings, work, watch)

    class Sink(BatchingSink):
        def write(self, batch: Any) -> None:
            processor.process({batch.partition: list(batch)})

    app = quix_application(settings, commit_interval=seconds)
    app.dataframe(app.topic(READINGS, value_deserializer="bytes")).sink(Sink())
    app.run()


TUNINGS = {"quix-batched": [("1",), ("4",)]}
"""Each is run, and the best is reported. These are Quix's seconds between commits."""
DESIGNS: dict[str, Callable[..., None]] = {
    "dgawatch": run_dgawatch,
    "faust": run_faust,
    "quix": run_quix,
    "quix-batched": run_quix_batched,
}

if __name__ == "__main__":
    design, work, seconds, available, *tuning = sys.argv[1:]
    gc.set_threshold(200_000)  # As the worker does.
    watch = Stopwatch(float(seconds), int(available))
    DESIGNS[design](load_settings(), work, watch, *map(float, tuning))
