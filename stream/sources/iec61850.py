"""Read a monitor's measured values over IEC 61850 MMS. Nothing is written or operated.

Reports are not used: enabling one is a write, and takes a control block that SCADA may need.
"""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime, timedelta
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from models.readings import EPOCH
from stream.settings import Port
from stream.sources.feeds import Text
from stream.sources.points import Point
from stream.sources.polled import PolledFeed

if TYPE_CHECKING:
    from iec61850 import IedConnection

DATA_OBJECT = re.compile(r"(?!.*\.(?:mag|instMag|q|t)\b)\w+/\w+(?:\.\w+)+", re.ASCII)
ATTRIBUTES = ("mag", "q", "t")
CLOCK_FAILED_OR_NOT_SET = 0x60


class Iec61850Feed(PolledFeed, frozen=True, kw_only=True):
    EXTRA: ClassVar[str] = "iec61850"
    STAYS_CONNECTED: ClassVar[bool] = True  # Devices log each association as a security event.

    points: dict[str, Text]
    port: Port | None = None
    tls: bool = True
    ca_file: Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for reference in self.points.values():
            if not DATA_OBJECT.fullmatch(reference):
                raise ValueError(f"{reference!r} must be like MONITOR/SIML1.H2ppm, with no .mag.f")
        if self.username:
            raise ValueError("IEC 61850 has a password but no `username`")
        if self.tls and not self.ca_file:
            raise ValueError("give `ca_file`, or else tls = false")
        if not self.tls and (self.ca_file or self.certificate_file):
            raise ValueError("certificates need `tls`")

    @property
    def addresses(self) -> dict[str, str]:
        return self.points

    @property
    def where(self) -> str:
        return self.with_port(self.port or (3782 if self.tls else 102))

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[IedConnection]:
        from iec61850 import IedConnection, IedError, IsoConnectionParameters, TlsConfig

        timeout_ms = round(1000 * self.timeout_seconds)
        options: dict[str, Any] = {
            "timeout_ms": timeout_ms,
            "request_timeout_ms": timeout_ms,
            "iso": IsoConnectionParameters(password=self.password()),
        }
        if self.ca_file:
            tls = TlsConfig(
                self.ca_file.read_bytes(),
                self.certificate_file.read_bytes() if self.certificate_file else None,
                self.key_file.read_bytes() if self.key_file else None,
            )
            connection = await IedConnection.connect_tls(self.where, tls, self.host, **options)
        else:
            connection = await IedConnection.connect(self.where, **options)
        try:
            yield connection
        finally:
            with suppress(IedError):
                await connection.abort()  # A polite ending would wait for a device that is dead.

    async def read(self, connection: IedConnection) -> list[Point]:
        from iec61850 import FC

        # One request, so that a value comes with its own quality and time.
        wanted = [(f"{at}.{part}", FC.MX) for at in self.points.values() for part in ATTRIBUTES]
        answers = batched(await connection.read_multiple(wanted, strict=False), 3, strict=True)
        found = []
        for channel, answer in zip(self.points, answers, strict=True):
            match answer:
                # `mag` holds an integer, a float, or both with the float last.
                case [*_, magnitude], bytes(quality), bytes(time):
                    # Every bit of a quality tells of a doubt: invalid, old, test, substituted...
                    value = None if any(quality) else self.value(channel, magnitude)
                    found.append(Point(channel, value, _time(time)))
        return found


def _time(stamp: bytes) -> datetime | None:
    """Read IEC 61850-8-1's UtcTime: seconds, a 24-bit fraction, then the state of the clock."""
    ticks = int.from_bytes(stamp[:7])
    if len(stamp) != 8 or not ticks or stamp[7] & CLOCK_FAILED_OR_NOT_SET:
        return None
    return EPOCH + timedelta(milliseconds=round(1000 * ticks / 2**24))
