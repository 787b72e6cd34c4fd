"""Poll every monitor, and spool each measurement once."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from datetime import UTC, datetime

from stream.sources import points
from stream.sources.modbus.connection import Connection, ignore_garbled_replies
from stream.sources.modbus.monitors import Line, Monitor
from stream.sources.recorder import Measurement, Recorder, Unreadable
from stream.sources.spool import Spool

LINE_STAGGER_SECONDS = 0.005  # So that thousands of lines are not all open at once.

LineJob = Callable[[Connection, list[Monitor]], Awaitable[None]]


async def watch(monitors: list[Monitor], spool: Spool) -> None:
    """Poll for ever. However many on a line are dead, the others wait for one timeout at most."""

    async def watch_line(connection: Connection, on_line: list[Monitor]) -> None:
        recorders = {m: Recorder(m.transformer, m.register_map.rules, spool) for m in on_line}
        due, dead = dict.fromkeys(on_line, 0.0), set[Monitor]()
        while True:
            now = time.monotonic()
            waiting = sorted((m for m in on_line if due[m] <= now), key=due.__getitem__)
            retried = [monitor for monitor in waiting if monitor in dead][:1]
            for monitor in [monitor for monitor in waiting if monitor not in dead] + retried:
                due[monitor] = now + monitor.poll_seconds
                try:
                    await _poll(connection, monitor, recorders[monitor])
                    dead.discard(monitor)
                except Unreadable as error:
                    dead.add(monitor)
                    recorders[monitor].report(str(error))
            if (pause := min(due.values()) - time.monotonic()) > 0:
                connection.close()  # Monitors allow few connections, and SCADA may want one.
                await asyncio.sleep(pause)

    await _on_every_line(monitors, watch_line)


async def _poll(connection: Connection, monitor: Monitor, recorder: Recorder) -> None:
    found = await connection.measure(monitor)
    channels = (*monitor.register_map.gases, *monitor.register_map.oil)
    polled = (points.Point(channel, found.values.get(channel)) for channel in channels)
    known, _ = points.lose_track(recorder.rules, recorder.latest)  # A poll gives every value.
    latest, taken = points.receive(recorder.rules, known, polled, datetime.now(UTC))
    if taken:
        # A poll takes several requests, and a cycle may have ended between them.
        again = await connection.measure(monitor)
        if not points.same_measurement(recorder.rules, found.values, again.values):
            raise Unreadable(
                "its values changed during the poll; if that goes on, mark the gases "
                "that change between cycles as `continuous`"
            )
        await asyncio.to_thread(recorder.keep, (latest, taken))
    recorder.report(found.problem)


async def measure(monitors: list[Monitor]) -> dict[str, Measurement]:
    found = {}

    async def measure_line(connection: Connection, on_line: list[Monitor]) -> None:
        for monitor in on_line:
            try:
                found[monitor.transformer] = await connection.measure(monitor)
            except Unreadable as error:
                found[monitor.transformer] = Measurement({}, str(error))

    await _on_every_line(monitors, measure_line)
    return found


async def _on_every_line(monitors: list[Monitor], job: LineJob) -> None:
    lines: dict[Line, list[Monitor]] = {}
    for monitor in monitors:
        lines.setdefault(monitor.line, []).append(monitor)
    asyncio.get_running_loop().set_exception_handler(ignore_garbled_replies)

    async def run(position: int, line: Line) -> None:
        await asyncio.sleep(position * LINE_STAGGER_SECONDS)
        with closing(Connection(line)) as connection:
            await job(connection, lines[line])

    await asyncio.gather(*(run(position, line) for position, line in enumerate(lines)))
