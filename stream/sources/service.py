"""Run every listed source: for ever into the spool, or once to see what it holds."""

import asyncio
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

from models.errors import DgawatchError
from stream.settings import Settings
from stream.sources import feeds
from stream.sources.feeds import Feed
from stream.sources.forwarder import forward
from stream.sources.modbus import poller
from stream.sources.modbus.monitors import Monitor
from stream.sources.recorder import Measurement, Recorder
from stream.sources.spool import Spool

log = logging.getLogger(__name__)

Listed = dict[str, Monitor | Feed]


def run_sources(listed: Listed, spool: Spool, settings: Settings) -> None:
    """Run until interrupted. No source ever waits for Kafka."""
    forwarder = threading.Thread(target=forward, args=(spool, settings), daemon=True)

    async def stop_with_forwarder() -> None:
        while forwarder.is_alive():
            await asyncio.sleep(1)
        raise DgawatchError(
            "Sending to Kafka stopped. Restart `poll`: unsent readings are on disk."
        )

    async def run() -> None:
        await asyncio.gather(record(listed, spool), stop_with_forwarder())

    log.info("Polling %d monitor(s).", len(listed))
    forwarder.start()
    asyncio.run(run())


async def record(listed: Listed, spool: Spool) -> None:
    polled, fed = _start(listed)
    await asyncio.gather(
        poller.watch(polled, spool),
        *(feeds.follow(feed, Recorder(name, feed.rules, spool)) for name, feed in fed.items()),
    )


def measure_once(listed: Listed) -> dict[str, Measurement]:
    """Return what each monitor holds now, recording nothing."""

    async def run() -> dict[str, Measurement]:
        polled, fed = _start(listed)
        samples = (
            feeds.sample(feed, Recorder(name, feed.rules, None)) for name, feed in fed.items()
        )
        found, sampled = await asyncio.gather(poller.measure(polled), asyncio.gather(*samples))
        found |= zip(fed, sampled, strict=True)
        return {name: found[name] for name in listed}

    return asyncio.run(run())


def _start(listed: Listed) -> tuple[list[Monitor], dict[str, Feed]]:
    # Threads start on demand. With one to each monitor, a hanging name look-up holds up no other.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(len(listed) + 1))
    polled = [monitor for monitor in listed.values() if isinstance(monitor, Monitor)]
    return polled, {name: feed for name, feed in listed.items() if isinstance(feed, Feed)}
