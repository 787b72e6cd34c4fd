"""Poll every monitor, and spool each measurement once."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import msgspec

from models.errors import DgawatchError
from stream.messages import Reading
from stream.settings import Settings
from stream.sources.forwarder import forward
from stream.sources.modbus.connection import Connection, Unreadable, ignore_garbled_replies
from stream.sources.modbus.monitors import Line, Monitor
from stream.sources.modbus.register_maps import Measurement, RegisterMap
from stream.sources.spool import Latest, Spool

log = logging.getLogger(__name__)

REPEAT_AFTER_CYCLES = 1.25
LINE_STAGGER_SECONDS = 0.005  # So that thousands of lines are not all open at once.

LineJob = Callable[[Connection, list[Monitor]], Awaitable[None]]


def is_news(
    register_map: RegisterMap, latest: Latest | None, found: Measurement, now: datetime
) -> bool:
    """Tell whether a poll should become a reading.

    A measurement stays in the registers for a whole cycle, and taking it twice would let a spike
    confirm itself. Past the longest cycle, though, unchanged values are a reading: otherwise a
    steady monitor would look silent and a frozen one would never be called frozen. So are no
    values, which is how a monitor that stays unreliable comes to raise an alert.
    """
    if latest is None or not register_map.same_cycle(found.gases, latest.gases):
        return True
    # The absolute value, in case the clock has been set back.
    return abs(now - latest.time) >= timedelta(hours=REPEAT_AFTER_CYCLES * register_map.cycle_hours)


class Poller:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._latest = spool.latest()
        self._problems: dict[Monitor, str] = {}
        self._unreadable: set[Monitor] = set()

    async def watch_line(self, connection: Connection, monitors: list[Monitor]) -> None:
        """Poll for ever. However many are dead, the others wait for one timeout at most."""
        due = dict.fromkeys(monitors, 0.0)
        while True:
            now = time.monotonic()
            waiting = sorted((m for m in monitors if due[m] <= now), key=due.__getitem__)
            dead = [monitor for monitor in waiting if monitor in self._unreadable]
            for monitor in [m for m in waiting if m not in self._unreadable] + dead[:1]:
                due[monitor] = now + monitor.poll_seconds
                await self._poll(connection, monitor)
            if (pause := min(due.values()) - time.monotonic()) > 0:
                connection.close()  # Monitors allow few connections, and SCADA may want one.
                await asyncio.sleep(pause)

    async def _poll(self, connection: Connection, monitor: Monitor) -> None:
        name, register_map = monitor.transformer, monitor.register_map
        latest = self._latest.get(name)
        try:
            found = await connection.measure(monitor)
            now = datetime.now(UTC)
            if is_news(register_map, latest, found, now):
                # A poll takes several requests, and a cycle may have ended between them.
                again = await connection.measure(monitor)
                if not register_map.same_cycle(found.gases, again.gases):
                    raise Unreadable(
                        "its values changed during the poll; if that goes on, mark the gases "
                        "that change between cycles as `continuous`"
                    )
                kept = Latest(now, found.gases or (latest.gases if latest else {}))
                reading = msgspec.structs.replace(Reading(name, now), **found.gases)
                await asyncio.to_thread(self._spool.add, reading, kept)
                self._latest[name] = kept
        except Unreadable as error:
            self._unreadable.add(monitor)
            self._report(monitor, str(error))
        else:
            self._unreadable.discard(monitor)
            self._report(monitor, found.problem)

    def _report(self, monitor: Monitor, problem: str) -> None:
        if problem == self._problems.get(monitor, ""):
            return
        self._problems[monitor] = problem
        if problem:
            log.warning("%s: %s.", monitor.transformer, problem)
        else:
            log.info("%s: reading normally again.", monitor.transformer)


async def on_every_line(monitors: list[Monitor], job: LineJob) -> None:
    lines: dict[Line, list[Monitor]] = {}
    for monitor in monitors:
        lines.setdefault(monitor.line, []).append(monitor)
    loop = asyncio.get_running_loop()
    loop.set_exception_handler(ignore_garbled_replies)
    # Threads start on demand. With one to each line, a hanging name look-up holds up no other.
    loop.set_default_executor(ThreadPoolExecutor(len(lines) + 1))

    async def run(position: int, line: Line) -> None:
        await asyncio.sleep(position * LINE_STAGGER_SECONDS)
        with closing(Connection(line)) as connection:
            await job(connection, lines[line])

    await asyncio.gather(*(run(position, line) for position, line in enumerate(lines)))


def run_poller(monitors: list[Monitor], spool: Spool, settings: Settings) -> None:
    """Poll until interrupted. Polling never waits for Kafka."""
    forwarder = threading.Thread(target=forward, args=(spool, settings), daemon=True)

    async def stop_with_forwarder() -> None:
        while forwarder.is_alive():
            await asyncio.sleep(1)
        raise DgawatchError(
            "Sending to Kafka stopped. Restart `poll`: unsent readings are on disk."
        )

    async def run() -> None:
        polling = on_every_line(monitors, Poller(spool).watch_line)
        await asyncio.gather(polling, stop_with_forwarder())

    log.info("Polling %d monitor(s).", len(monitors))
    forwarder.start()
    asyncio.run(run())


def measure_once(monitors: list[Monitor]) -> list[Measurement]:
    """Return what each monitor holds now, recording nothing."""
    found = {}

    async def measure(connection: Connection, on_line: list[Monitor]) -> None:
        for monitor in on_line:
            try:
                found[monitor] = await connection.measure(monitor)
            except Unreadable as error:
                found[monitor] = Measurement({}, str(error))

    asyncio.run(on_every_line(monitors, measure))
    return [found[monitor] for monitor in monitors]
