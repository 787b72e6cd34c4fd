"""Read monitors on one line. Only Modbus functions 02, 03 and 04 are used: nothing is written."""

import asyncio
import logging
import time
from typing import Any

from pymodbus import FramerType, ModbusException
from pymodbus.client import AsyncModbusSerialClient, AsyncModbusTcpClient
from pymodbus.pdu import PDUexception

from stream.sources.modbus.monitors import Line, Monitor
from stream.sources.modbus.register_maps import Block
from stream.sources.recorder import Measurement, Unreadable

# It would log every failed poll, with frame dumps. The poller logs each change once.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)

FRAME_GAP_BITS = 3.5 * 11
SHORTEST_FRAME_GAP_SECONDS = 0.002
REFUSALS = {
    1: "check `registers` in its map",
    2: "check the addresses in its map",
    10: "the gateway has no path to it",
    11: "it does not answer the gateway",
}


class NoSuchAddress(Unreadable):
    pass


def ignore_garbled_replies(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Keep pymodbus's parsing errors out of the log. The request fails, and is reported."""
    if not isinstance(context.get("exception"), ModbusException):
        loop.default_exception_handler(context)


class Connection:
    """Opens when it is needed. Make it inside the event loop."""

    def __init__(self, line: Line) -> None:
        self._line = line
        self._quiet_until: dict[int, float] = {}
        self._client: AsyncModbusSerialClient | AsyncModbusTcpClient
        if line.serial:
            self._client = AsyncModbusSerialClient(
                line.serial,
                baudrate=line.baud,
                parity=line.parity,
                stopbits=line.stop_bits,
                timeout=line.timeout_seconds,
                retries=0,
                reconnect_delay=0,
            )
        else:
            self._client = AsyncModbusTcpClient(
                line.host,
                port=line.port,
                framer=FramerType.RTU if line.rtu_over_tcp else FramerType.SOCKET,
                timeout=line.timeout_seconds,
                retries=0,
                reconnect_delay=0,
            )

    def close(self) -> None:
        self._client.close()

    async def measure(self, monitor: Monitor) -> Measurement:
        """Return what the monitor holds, or raise `Unreadable`."""
        await self._open()
        words: dict[int, int] = {}
        bits: dict[int, int] = {}
        for block in monitor.register_map.blocks():
            await asyncio.sleep(self._quiet_until.get(monitor.unit, 0) - time.monotonic())
            try:
                found = await self._read(monitor, block)
                (bits if block.is_discrete else words).update(
                    zip(block.addresses, found, strict=True)
                )
            except NoSuchAddress:
                if not block.is_optional:
                    raise
            finally:
                self._quiet_until[monitor.unit] = (
                    time.monotonic() + monitor.register_map.pause_seconds
                )
        return monitor.register_map.decode(words, bits)

    async def _open(self) -> None:
        cause = ""
        try:
            if self._client.connected or await self._client.connect():
                return
        # Drivers and resolvers raise errors of their own, and none may stop the other lines.
        except Exception as error:
            cause = f" ({error})"
        raise Unreadable(f"cannot connect to {self._line.name}{cause}")

    async def _read(self, monitor: Monitor, block: Block) -> list[int]:
        if self._line.serial or self._line.rtu_over_tcp:
            await asyncio.sleep(max(FRAME_GAP_BITS / self._line.baud, SHORTEST_FRAME_GAP_SECONDS))
        holding = monitor.register_map.registers == "holding"
        read = self._client.read_holding_registers if holding else self._client.read_input_registers
        start, count = block.addresses.start, len(block.addresses)
        device = f"unit {monitor.unit} at {self._line.name}"
        try:
            reply: Any = await (self._client.read_discrete_inputs if block.is_discrete else read)(
                start, count=count, device_id=monitor.unit
            )
        except ModbusException, OSError:
            self.close()  # A late reply must not pass as the answer to the next request.
            raise Unreadable(f"no answer from {device}") from None
        if isinstance(reply, PDUexception):
            advice = REFUSALS.get(reply.exception_code, "see its manual")
            raise (NoSuchAddress if reply.exception_code == 2 else Unreadable)(
                f"{device} gave Modbus exception {reply.exception_code} for address "
                f"{start}; {advice}"
            )
        found = reply.bits[:count] if block.is_discrete else reply.registers  # Bits come in eights.
        if len(found) != count:
            raise Unreadable(f"{device} sent {len(found)} values, not {count}")
        return list(found)
