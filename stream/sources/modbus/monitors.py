"""A Modbus monitor's entry in the fleet file, and the line that it may share."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from stream.settings import Port
from stream.sources.modbus.register_maps import RegisterMap


class Line(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A serial port or a network address. It carries one request at a time."""

    host: Annotated[str, Meta(pattern=r"^[\w.:%-]*$")] = ""
    port: Port = 502
    rtu_over_tcp: bool = False
    serial: str = ""
    baud: Annotated[int, Meta(ge=300, le=1_000_000)] = 19200
    parity: Literal["N", "E", "O"] = "E"
    stop_bits: Literal[1, 2] = 1
    timeout_seconds: Annotated[float, Meta(gt=0, le=60)] = 2

    @property
    def name(self) -> str:
        return self.serial or f"{self.host}:{self.port}"


class _Entry(Line, frozen=True, kw_only=True):
    map: str
    unit: Annotated[int, Meta(ge=1, le=255)] = 240
    poll_seconds: Annotated[float, Meta(ge=0.05, le=86_400)] = 60

    def __post_init__(self) -> None:
        if bool(self.host) == bool(self.serial):
            raise ValueError("give either `host` or `serial`")


@dataclass(frozen=True, slots=True)
class Monitor:
    transformer: str
    line: Line
    unit: int
    register_map: RegisterMap = field(hash=False)
    poll_seconds: float


def modbus_monitor(
    transformer: str, fields: dict[str, Any], maps: dict[str, RegisterMap]
) -> Monitor:
    entry = msgspec.convert(fields, _Entry)
    if entry.map not in maps:
        raise ValueError(f"there is no register map {entry.map!r}, only {', '.join(maps)}")
    settings = {name: getattr(entry, name) for name in Line.__struct_fields__}
    if entry.serial and "parity" not in fields:
        settings["parity"] = maps[entry.map].parity
    return Monitor(transformer, Line(**settings), entry.unit, maps[entry.map], entry.poll_seconds)


def check_sharing(monitor: Monitor, neighbours: list[Monitor]) -> None:
    for other in neighbours:
        shared = f"it shares {monitor.line.name} with {other.transformer!r}"
        if other.line != monitor.line:
            raise ValueError(f"{shared}, so both need the same line settings and timeout")
        # A copied entry would show one transformer's gas as another's.
        if (other.unit, other.register_map) == (monitor.unit, monitor.register_map):
            raise ValueError(f"{shared}, so it needs another `unit` than {monitor.unit}")
