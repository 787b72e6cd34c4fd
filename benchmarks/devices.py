"""Stand-ins for monitors, on loopback.

`python -m benchmarks.devices PROTOCOL PORT` takes a line of JSON for each measurement,
and starts to serve after the first. Each is a process, so that it can die as a device does.
"""

import asyncio
import json
import logging
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

LOOPBACK = "127.0.0.1"
NAMES = ("H2ppm", "C2H2ppm", "H2O", "CH4ppm", "C2H6ppm", "C2H4ppm", "COppm", "CO2ppm")


class Device:
    """Keeps its values across a restart."""

    def __init__(self, protocol, port):
        self._command = [sys.executable, "-m", "benchmarks.devices", protocol, str(port)]
        self._values, self._process = {}, None

    def start(self):
        pipe, root = subprocess.PIPE, Path(__file__).parents[1]
        self._process = subprocess.Popen(
            self._command, stdin=pipe, stdout=pipe, text=True, cwd=root
        )
        self._send(self._values)

    def measure(self, flags=None, seconds=None, **values):
        """`flags` is the protocol's own quality, and `seconds` the device's Unix time."""
        changed = {name: (ppm, flags, seconds or time.time()) for name, ppm in values.items()}
        self._values |= changed
        if self._process:
            self._send(changed)

    def _send(self, values):
        print(json.dumps(values), file=self._process.stdin, flush=True)
        assert self._process.stdout.readline() == "done\n"

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


def iec61850(port):
    """A server of libiec61850, which shares no code with dgawatch's client."""
    from pyiec61850 import pyiec61850 as lib

    model = lib.IedModel_create("DGA")
    node = lib.LogicalNode_create("SIML1", lib.LogicalDevice_create("MON", model))
    for name in NAMES:
        lib.CDC_MV_create(name, lib.toModelNode(node), 0, name == "H2O")
    server = lib.IedServer_create(model)
    lib.IedServer_setLocalIpAddress(server, LOOPBACK)

    def at(path):
        found = lib.IedModel_getModelNodeByObjectReference(model, f"DGAMON/SIML1.{path}")
        return lib.toDataAttribute(found)

    def update(name, ppm, flags, seconds):
        lib.IedServer_lockDataModel(server)
        if name == "H2O":
            lib.IedServer_updateInt32AttributeValue(server, at(f"{name}.mag.i"), ppm)
        else:
            lib.IedServer_updateFloatAttributeValue(server, at(f"{name}.mag.f"), ppm)
        lib.IedServer_updateQuality(server, at(f"{name}.q"), flags or 0)
        lib.IedServer_updateUTCTimeAttributeValue(server, at(f"{name}.t"), round(1000 * seconds))
        lib.IedServer_unlockDataModel(server)

    return update, lambda: lib.IedServer_start(server, port)


def dnp3(port):
    """An outstation of opendnp3, likewise, at address 10 for master 1."""
    import opendnp3 as lib

    config = lib.OutstationStackConfig(lib.DatabaseConfig(len(NAMES)))
    config.link.LocalAddr, config.link.RemoteAddr = 10, 1
    config.outstation.params.allowUnsolicited = True
    config.outstation.eventBufferConfig = lib.EventBufferConfig.AllTypes(100)
    manager = lib.DNP3Manager(1)
    endpoint, mode = lib.IPEndpoint(LOOPBACK, port), lib.ServerAcceptMode.CloseExisting
    channel = manager.AddTCPServer("line", lib.LogLevels(0), mode, endpoint, None)
    handlers = lib.ICommandHandler(), lib.IOutstationApplication()
    outstation = channel.AddOutstation("monitor", *handlers, config)

    def update(name, ppm, flags, seconds):
        builder, flags = lib.UpdateBuilder(), lib.Flags(1 if flags is None else flags)
        builder.Update(lib.Analog(ppm, flags), NAMES.index(name))
        outstation.Apply(builder.Build())

    update.kept_alive = manager, handlers
    return update, outstation.Enable


def _in_background():
    """Return a function that runs a coroutine on an event loop that goes on running."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result()


def modbus(port):
    """Floats from address 0, high word first, in every unit."""
    from pymodbus.server import ModbusTcpServer
    from pymodbus.simulator import DataType, SimData, SimDevice

    words = [0] * 2 * len(NAMES)

    async def answer(function, first, address, count, registers, written):
        registers[: len(words)] = words

    async def start():
        block = SimData(0, count=len(words), datatype=DataType.REGISTERS)
        server = ModbusTcpServer(SimDevice(0, [block], action=answer), address=(LOOPBACK, port))
        await server.serve_forever(background=True)

    def update(name, ppm, flags, seconds):
        at = 2 * NAMES.index(name)
        words[at : at + 2] = struct.unpack(">HH", struct.pack(">f", ppm))

    return update, lambda: _in_background()(start())


def opcua(port):
    from asyncua import Server, ua

    logging.disable(logging.WARNING)  # It warns of having no certificate.
    run, server = _in_background(), Server()
    run(server.init())
    server.set_endpoint(f"opc.tcp://{LOOPBACK}:{port}")
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    for name in NAMES:
        named = ua.NodeId(name, 1), ua.QualifiedName(name, 1)
        run(
            server.nodes.objects.add_variable_with_id(
                *named, ua.Variant(0.0, ua.VariantType.Double)
            )
        )

    def update(name, ppm, flags, seconds):
        run(server.get_node(ua.NodeId(name, 1)).write_value(float(ppm)))

    return update, lambda: run(server.start())


def serve(protocol, port):
    servers = {server.__name__: server for server in (iec61850, dnp3, modbus, opcua)}
    update, start = servers[protocol](int(port))
    for count, line in enumerate(sys.stdin):
        for name, value in json.loads(line).items():
            update(name, *value)
        if not count:
            start()
        print("done", flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
