"""Read a monitor's analog inputs over DNP3 on TCP. Nothing is written or operated.

Only present values are asked for. Reading events would remove them from the outstation, and
SCADA would miss them.
"""

import logging
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Annotated, ClassVar

from msgspec import Meta

from stream.settings import Port
from stream.sources.points import Point
from stream.sources.polled import PolledFeed

if TYPE_CHECKING:
    from dnp3.master import MasterTcpRunner
    from dnp3.master.handler import AnalogValue, ResponseInfo

# It would log every connection. The recorder logs each change once.
logging.getLogger("dnp3").setLevel(logging.CRITICAL)

ANALOG_INPUTS = 30
# An outstation's own choice is often an integer, in which 0.9 ppm of acetylene is none.
AS_FLOAT, AS_IT_CHOOSES = 5, 0
ONLINE = 0x01
FLAGS = 0x7F
"""Online, restart, communication lost, forced remotely or locally, over range, bad reference."""

LinkAddress = Annotated[int, Meta(ge=0, le=65519)]


class Dnp3Feed(PolledFeed, frozen=True, kw_only=True):
    EXTRA: ClassVar[str] = "dnp3"
    STAYS_CONNECTED: ClassVar[bool] = False  # Most outstations take one connection at a time.

    points: dict[str, Annotated[int, Meta(ge=0, le=65535)]]
    outstation: LinkAddress
    master: LinkAddress
    port: Port = 20000

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.username or self.password_file or self.certificate_file:
            raise ValueError("DNP3 is read with no login and no certificate")

    @property
    def addresses(self) -> dict[str, int]:
        return self.points

    @property
    def where(self) -> str:
        return self.with_port(self.port)

    @property
    def origins(self) -> list[tuple[object, ...]]:
        return [(self.outstation, *origin) for origin in super().origins]

    def connect(self) -> AbstractAsyncContextManager[MasterTcpRunner]:
        from dnp3.master import Master, MasterConfig, MasterTcpRunner

        master = Master(MasterConfig(address=self.master, outstation_address=self.outstation))
        # The poll's own timeout comes first.
        return MasterTcpRunner(master, self.host, self.port, 2 * self.timeout_seconds)

    async def read(self, connection: MasterTcpRunner) -> list[Point]:
        from dnp3.master import DefaultSOEHandler

        class Answers(DefaultSOEHandler):
            def on_analog_input(self, values: list[AnalogValue], info: ResponseInfo) -> None:
                if not info.is_unsolicited:  # Those are events, and may be long past.
                    super().on_analog_input(values, info)

        master = connection.master
        master.handler = handler = Answers()
        for first, last in _runs(set(self.points.values())):
            for variation in (AS_FLOAT, AS_IT_CHOOSES):
                request = master.build_range_poll(ANALOG_INPUTS, variation, first, last)
                await connection.request(request)
                if handler.analog_inputs.keys() & range(first, last + 1):
                    break
        inputs = handler.analog_inputs
        return [
            Point(name, self.value(name, found.value) if found.quality & FLAGS == ONLINE else None)
            for name, index in self.points.items()
            if (found := inputs.get(index))
        ]


def _runs(indices: set[int]) -> list[tuple[int, int]]:
    """Return the first and last of each run of neighbours. A range with a gap may be refused."""
    firsts = sorted(index for index in indices if index - 1 not in indices)
    lasts = sorted(index for index in indices if index + 1 not in indices)
    return list(zip(firsts, lasts, strict=True))
