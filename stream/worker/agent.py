"""The Faust worker: one agent that hands each fetch of readings to the processor."""

import asyncio
import gc
import logging
import os
import signal
import ssl
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import faust
import uvloop

from models.engine.running.background import runner
from stream.kafka.decoding import STEP_ROWS, Fetch
from stream.kafka.topics import READINGS, WORKERS, ensure_topics
from stream.patience import OUTAGES, patience, patiently
from stream.settings import Settings
from stream.stores.state_store import Overtaken
from stream.worker.folded_fetch import FETCH_BYTES, FoldingApp, PassThrough, fetches
from stream.worker.processor import Processor
from stream.worker.rejudging import HistoryBehind
from stream.worker.watchdog import Watchdog, abandon

log = logging.getLogger(__name__)

SHUTDOWN_SECONDS = 8
COLLECT_EVERY_SECONDS = 30
RETRIED = (*OUTAGES, Overtaken, HistoryBehind)


def faust_options(settings: Settings) -> dict[str, Any]:
    secure = "SSL" in settings.kafka_security
    context = ssl.create_default_context(cafile=settings.kafka_ca_file) if secure else None
    credentials: Any = faust.SSLCredentials(context) if context else None
    if "SASL" in settings.kafka_security:
        credentials = faust.SASLCredentials(
            username=settings.kafka_username,
            password=settings.kafka_password,
            mechanism=settings.kafka_sasl_mechanism,
            ssl_context=context,
        )
    return {
        "broker": [f"kafka://{server}" for server in settings.kafka_servers.split(",")],
        "broker_credentials": credentials,
        "broker_session_timeout": settings.kafka_session_seconds,
        "broker_heartbeat_interval": min(1.0, settings.kafka_session_seconds / 5),
        "broker_request_timeout": settings.kafka_session_seconds + 15,
        "broker_rebalance_timeout": settings.kafka_session_seconds + 10,
        "broker_commit_interval": 1.0,
        "broker_max_poll_records": STEP_ROWS,
        "consumer_max_fetch_size": FETCH_BYTES,
        "table_standby_replicas": 0,  # Selects plain round-robin assignment.
        "topic_allow_declare": False,
        "topic_disable_leader": True,
        "web_enabled": False,
        "web_bind": "127.0.0.1",
    }


def build_app(settings: Settings, processor: Processor, watchdog: Watchdog) -> FoldingApp:
    app = FoldingApp(WORKERS, **faust_options(settings))

    @patience(*RETRIED)  # The event loop is free between tries. The watchdog sets the limit.
    async def process(fetch: Fetch, finished: dict[int, int]) -> None:
        processor.process(fetch, finished)

    @app.agent(app.topic(READINGS, schema=PassThrough()))
    async def assess(stream: faust.StreamT) -> None:
        try:
            async for fetch in fetches(stream):
                await process(fetch, app.consumer.finished_offsets())
        except Exception as error:  # Faust would restart the agent and skip the fetch.
            abandon("The agent failed", error)

    @app.task
    async def tend_idle_partitions() -> None:
        """Notice a new model or an emptied Redis even when no readings arrive."""
        while not app.should_stop:
            assigned = None if app.rebalancing else app.consumer.finished_offsets()
            watchdog.partitions = assigned
            with suppress(*RETRIED):
                processor.refresh()
                for partition, finished in (assigned or {}).items():
                    processor.tend(partition, finished)
            await asyncio.sleep(0.5)

    @app.task
    async def collect_garbage() -> None:
        """At a light load, the raised threshold would let an hour's cycles pile up."""
        while not app.should_stop:
            await asyncio.sleep(COLLECT_EVERY_SECONDS)
            gc.collect()

    return app


def run_worker(settings: Settings, make_processor: Callable[..., Processor]) -> NoReturn:
    """Run until SIGINT or SIGTERM. Every other end is an exit code that asks for a restart."""
    watchdog = Watchdog(settings)
    runner().on_progress = watchdog.note_progress
    processor = make_processor(on_progress=watchdog.note_progress)
    patiently(partial(ensure_topics, settings))
    watchdog.start()
    threading.Thread(target=_take_care, args=[processor, watchdog], daemon=True).start()
    sys.setswitchinterval(0.001)  # The live flow waits this long for that thread, many times over.
    gc.freeze()
    gc.set_threshold(200_000)  # A fetch makes many short-lived objects and few cycles.
    uvloop.run(_serve(partial(build_app, settings, processor, watchdog)))


def _take_care(processor: Processor, watchdog: Watchdog) -> None:
    try:
        processor.caretaker.run(lambda: watchdog.partitions or ())
    except Exception as error:
        abandon("Judging history again failed", error)


async def _serve(make_app: Callable[[], FoldingApp]) -> NoReturn:
    app, signalled = make_app(), asyncio.Event()
    for signum in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signum, signalled.set)
    starting = asyncio.create_task(app.start())
    while not signalled.is_set():
        error = app.crash_reason or (starting.exception() if starting.done() else None)
        if error:
            abandon(f"Faust stopped: {error!r}")
        await asyncio.sleep(0.2)
    await asyncio.wait([asyncio.create_task(app.stop())], timeout=SHUTDOWN_SECONDS)
    os._exit(0)  # Faust's threads can outlive its stop.
