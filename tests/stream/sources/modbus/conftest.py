"""Real pymodbus servers that stand in for monitors, on loopback and on pseudo-terminals."""

import asyncio
import os
import struct
import threading
import tty

import pytest
from pymodbus import FramerType
from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from dgawatch.stack.ports import LOOPBACK, free_port

# Typed in from the maker's guide, apart from the product's own map.
OPT100 = {
    "ch4": 0x14,
    "c2h2": 0x16,
    "c2h4": 0x18,
    "c2h6": 0x1A,
    "co": 0x1C,
    "co2": 0x1E,
    "h2": 0x22,
    "water": 0x24,
}
HEALTHY = {"h2": 41.5, "ch4": 12.3, "c2h6": 9, "c2h4": 4.2, "c2h2": 0, "co": 310, "co2": 2400}


class Device:
    """An OPT100, unless given other words. Any address outside `words` is refused."""

    def __init__(self, unit=240, words=None, bits=(), **gases):
        self.bits = list(bits)
        self.unit, self.functions, self.requests = unit, set(), 0
        self.before_reply = lambda address: None
        self.words = words or {0x00: 0, 0x02: 1, 201: 0x02D2, 202: 0x4996}
        if words is None:
            self.measure(**HEALTHY | gases)

    def measure(self, **gases):
        changes = {}
        for gas, ppm in gases.items():
            high, low = struct.unpack(">HH", struct.pack(">f", ppm))
            changes |= {OPT100[gas]: low, OPT100[gas] + 1: high}
        self.words = self.words | changes

    def simulated(self):
        async def answer(function, first, address, count, registers, written):
            self.functions.add(function)
            self.requests += 1
            self.before_reply(address)
            for at, word in self.words.items() if function != 2 else ():
                registers[at - first] = word

        blocks = [SimData(at, datatype=DataType.REGISTERS) for at in sorted(self.words)]
        if self.bits:
            inputs = [SimData(0, values=self.bits, datatype=DataType.BITS)]
            return SimDevice(self.unit, (inputs, inputs, blocks, blocks), action=answer)
        return SimDevice(self.unit, blocks, action=answer)


class Bench:
    """Runs servers on an event loop of its own. A unit that is not there never answers."""

    device = Device

    def __init__(self, folder):
        self._folder, self._servers, self._descriptors = folder, [], []
        self.unanswered = []
        self.mangle = lambda packet: packet
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever)
        self._thread.start()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(30)

    def _serve(self, server_type, devices, **options):
        present = {device.unit for device in devices}
        unit_at = 0 if options["framer"] is FramerType.RTU else 6

        def only_present(sending, packet):
            if sending and packet[unit_at] not in present:
                self.unanswered.append(packet[unit_at])
                return b""
            return self.mangle(packet) if sending else packet

        async def start():
            simulated = [device.simulated() for device in devices]
            self._servers.append(server_type(simulated, trace_packet=only_present, **options))
            await self._servers[-1].serve_forever(background=True)

        self._run(start())

    def tcp(self, *devices, port=None, rtu=False):
        """Serve the devices, and return the fleet file's words for their line."""
        port, framer = port or free_port(), FramerType.RTU if rtu else FramerType.SOCKET
        self._serve(ModbusTcpServer, devices, address=(LOOPBACK, port), framer=framer)
        return f'host = "{LOOPBACK}", port = {port}, rtu_over_tcp = {str(rtu).lower()}'

    def rtu_over_tcp(self, *devices):
        return self.tcp(*devices, rtu=True)

    def serial(self, *devices):
        (near, near_port), (far, far_port) = os.openpty(), os.openpty()
        self._descriptors += [near, near_port, far, far_port]
        tty.setraw(near_port)
        for source, target in ((near, far), (far, near)):
            self.loop.call_soon_threadsafe(
                self.loop.add_reader,
                source,
                lambda s=source, t=target: os.write(t, os.read(s, 512)),
            )
        self._serve(ModbusSerialServer, devices, port=os.ttyname(far_port), framer=FramerType.RTU)
        return f'serial = "{os.ttyname(near_port)}", parity = "N"'  # A terminal has no parity.

    def fleet_file(self, monitors, maps=""):
        """Write a fleet file from each monitor's inline settings. The map is opt100 unless set."""
        entries = [
            f"'{name}' = {{ {words}{'' if 'map =' in words else ', map = ' + repr('opt100')} }}"
            for name, words in monitors.items()
        ]
        path = self._folder / "fleet.toml"
        path.write_text("\n".join(["[monitors]", *entries, maps]))
        return path

    def stop_servers(self):
        while self._servers:
            self._run(self._servers.pop().shutdown())

    def close(self):
        self.stop_servers()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()
        for descriptor in self._descriptors:
            os.close(descriptor)


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    yield bench
    bench.close()
