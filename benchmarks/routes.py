"""Time each way in for readings: from a server on loopback into the spool, or over HTTP to Kafka.

python -m benchmarks.routes
"""

import asyncio
import json
import logging
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
from paho.mqtt import publish

from benchmarks.devices import LOOPBACK, NAMES, Device
from benchmarks.harness import parser, report_chosen, throwaway_stack, wait_until
from dgawatch.stack.ports import free_port
from dgawatch.stack.programs import conda_packages
from stream.sources.listing import FEEDS
from stream.sources.modbus.monitors import modbus_monitor
from stream.sources.modbus.register_maps import RegisterMap
from stream.sources.service import Listed, record
from stream.sources.spool import Spool

GASES = {name.removesuffix("ppm").lower(): name for name in NAMES if name.endswith("ppm")}
POLL_SECONDS = 2
ROUNDS = 3
Line = dict[str, Any]


def listed(route: str, port: int, count: int) -> Listed:
    """Return so many monitors. They read the same points, which a fleet file would refuse."""
    names, place = [f"t{n}" for n in range(count)], {"host": LOOPBACK, "port": port}
    polled = place | {"poll_seconds": POLL_SECONDS}
    if route == "modbus":
        gases = {gas: {"address": 2 * NAMES.index(name)} for gas, name in GASES.items()}
        layout = {"cycle_hours": 4, "type": "float32", "word_order": "high_first", "gases": gases}
        maps = {"own": msgspec.convert(layout, RegisterMap)}
        monitor = modbus_monitor("t", polled | {"map": "own"}, maps)
        return {name: replace(monitor, transformer=name) for name in names}

    def each(address: Callable[[str], object]) -> Line:
        return {gas: address(name) for gas, name in GASES.items()}

    url = f"opc.tcp://{LOOPBACK}:{port}"
    entry = {
        "mqtt": place | {"tls": False, "topic": "dga"},
        "opcua": {"url": url, "security": "none", "nodes": each("ns=1;s={}".format)},
        "iec61850": polled | {"tls": False, "points": each("DGAMON/SIML1.{}".format)},
        "dnp3": polled | {"outstation": 10, "master": 1, "points": each(NAMES.index)},
    }[route]
    return dict.fromkeys(names, msgspec.convert(entry | {"cycle_hours": 4}, FEEDS[route]))


def reading(ppm: float, minutes_ago: float = 0) -> Line:
    return {"time": datetime.now(UTC) - timedelta(minutes=minutes_ago)} | dict.fromkeys(GASES, ppm)


def send(port: int, readings: list[Line]) -> None:
    messages = [("dga", msgspec.json.encode(line), 1, True) for line in readings]
    publish.multiple(messages, LOOPBACK, port)


@contextmanager
def served(route: str, port: int, folder: Path) -> Iterator[Callable[[float], None]]:
    """Run a route's server, and give a function that sets every gas."""
    if route != "mqtt":
        device = Device(route, port)
        device.measure(**dict.fromkeys(GASES.values(), 1))
        device.start()
        try:
            yield lambda ppm: device.measure(**dict.fromkeys(GASES.values(), ppm))
        finally:
            device.stop()
        return

    def listens() -> bool:
        with suppress(OSError), socket.create_connection((LOOPBACK, port)):
            return True
        return False

    (config := folder / "mosquitto.conf").write_text(
        f"listener {port} {LOOPBACK}\nallow_anonymous true\nmax_queued_messages 0\n"
    )
    program = next(conda_packages("Mosquitto", ["mosquitto==2.0.20"]).glob("*bin/mosquitto"))
    with subprocess.Popen([program, "-c", config], stderr=subprocess.DEVNULL) as broker:
        try:
            wait_until(listens, 30)
            send(port, [reading(1)])
            yield lambda ppm: send(port, [reading(ppm)])
        finally:
            broker.terminate()


@contextmanager
def timed(line: Line, name: str, each: int = 1) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    line[f"{name}_seconds"] = round(time.perf_counter() - wall, 3)
    line[f"{name}_cpu_ms_each"] = round(1000 * (time.process_time() - cpu) / each, 3)


async def spooled(spool: Spool, count: int) -> None:
    async with asyncio.timeout(120):
        while count:
            await asyncio.sleep(0.05)
            if found := spool.oldest(count):
                spool.forget_through(found[-1][0])
                count -= len(found)


async def follow(monitors: Listed, spool: Spool, change: Callable[[float], None]) -> Line:
    line: Line = {}
    with timed(line, "start", len(monitors)):
        recording = asyncio.create_task(record(monitors, spool))
        await spooled(spool, len(monitors))
    await asyncio.sleep(1)
    with timed(line, "readings", ROUNDS * len(monitors)):
        for ppm in range(2, 2 + ROUNDS):
            change(ppm)
            await spooled(spool, len(monitors))
    with timed(line, "idle", 2 * POLL_SECONDS * len(monitors)):
        await asyncio.sleep(2 * POLL_SECONDS)
    recording.cancel()
    await asyncio.wait([recording])
    return line


def fleets(routes: list[str], sizes: list[int]) -> Iterator[Line]:
    """CPU time is for each monitor at the start, for each reading, and for each idle second."""
    for route, size in product(routes, sizes):
        with tempfile.TemporaryDirectory(prefix="dgawatch-") as folder:
            port, spool = free_port(), Spool(Path(folder) / "spool")
            with served(route, port, Path(folder)) as change, closing(spool):
                line = asyncio.run(follow(listed(route, port, size), spool, change))
        yield {"route": route, "monitors": size} | line


def backlog(size: int) -> Iterator[Line]:
    """One monitor's messages, which the broker kept while `poll` was away."""

    async def drain(count: int) -> None:
        recording = asyncio.create_task(record(listed("mqtt", port, 1), spool))
        await spooled(spool, count)
        recording.cancel()
        await asyncio.wait([recording])

    line: Line = {"route": "mqtt backlog", "readings": size}
    with tempfile.TemporaryDirectory(prefix="dgawatch-") as folder:
        port, spool = free_port(), Spool(Path(folder) / "spool")
        with served("mqtt", port, Path(folder)), closing(spool):
            asyncio.run(drain(1))
            send(port, [reading(2 + n, 2 * (size - n)) for n in range(size)])
            with timed(line, "readings", size):
                asyncio.run(drain(size))
    yield line


def posts(sizes: list[int]) -> Iterator[Line]:
    """Requests go to the application itself, with no web server between."""
    from dgawatch.access.directory import Directory
    from dgawatch.access.roles import Role
    from dgawatch.console.server import create_app
    from models.units import Fleet

    with throwaway_stack() as stack:
        token = Directory(stack.settings).add_token("scada", Role.operator, 1, "benchmark")
        client = create_app(stack.settings, Fleet()).test_client()
        for size in sizes:
            body = msgspec.json.encode([reading(1, n) | {"transformer": "t"} for n in range(size)])
            line: Line = {"route": "http", "readings": size}
            for _ in range(1 + ROUNDS):  # The last counts, when the connections are open.
                with timed(line, "readings", size):
                    answer = client.post(
                        "/api/readings", data=body, headers={"Authorization": f"Bearer {token}"}
                    )
                assert json.loads(answer.data)["accepted"] == size
            yield line


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=["fleets", "backlog", "http"])
    options.add_argument("--routes", nargs="+", default=["modbus", *FEEDS])
    options.add_argument("--monitors", type=int, nargs="+", default=[1, 100])
    chosen = options.parse_args()
    logging.basicConfig(level=logging.ERROR)
    measures = {
        "fleets": fleets(chosen.routes, chosen.monitors),
        "backlog": backlog(5000),
        "http": posts([1, 5000]),
    }
    report_chosen(measures, chosen)


if __name__ == "__main__":
    main()
