"""The monitors that the fleet file lists, and the lines that they share."""

import dataclasses
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from models.errors import DgawatchError
from models.readings import NAME_RULE, VALID_NAME
from stream.settings import Port
from stream.sources.modbus.register_maps import BUILT_IN_MAPS, RegisterMap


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


class _Tables(msgspec.Struct):
    monitors: dict[str, dict[str, Any]] = {}
    register_maps: dict[str, dict[str, Any]] = {}


@dataclass(frozen=True, slots=True)
class Monitor:
    transformer: str
    line: Line
    unit: int
    register_map: RegisterMap = dataclasses.field(hash=False)
    poll_seconds: float


def load_monitors(path: Path | None) -> list[Monitor]:
    """Return the fleet file's monitors: none if it lists none, or if there is no file."""
    if path is None:
        return []
    where = ""
    try:
        tables = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), _Tables)
        maps = dict(BUILT_IN_MAPS)
        for name, fields in tables.register_maps.items():
            where = f", register map {name!r}"
            maps[name] = msgspec.convert(fields, RegisterMap)
        monitors = []
        on_line: dict[str, list[Monitor]] = {}
        for name, fields in tables.monitors.items():
            where = f", monitor {name!r}"
            monitor = _monitor(name, msgspec.convert(fields, _Entry), maps)
            neighbours = on_line.setdefault(monitor.line.name, [])
            _check_sharing(monitor, neighbours)
            neighbours.append(monitor)
            monitors.append(monitor)
    except (OSError, ValueError) as error:
        raise DgawatchError(
            f"Bad fleet file {path}{where}: {error}. docs/monitors.md lists every setting."
        ) from None
    return monitors


def _monitor(transformer: str, entry: _Entry, maps: dict[str, RegisterMap]) -> Monitor:
    if not VALID_NAME.fullmatch(transformer):
        raise ValueError(f"the name {NAME_RULE}")
    if entry.map not in maps:
        raise ValueError(f"there is no register map {entry.map!r}, only {', '.join(maps)}")
    line = Line(**{field: getattr(entry, field) for field in Line.__struct_fields__})
    return Monitor(transformer, line, entry.unit, maps[entry.map], entry.poll_seconds)


def _check_sharing(monitor: Monitor, neighbours: list[Monitor]) -> None:
    for other in neighbours:
        shared = f"it shares {monitor.line.name} with {other.transformer!r}"
        if other.line != monitor.line:
            raise ValueError(f"{shared}, so both need the same line settings and timeout")
        # A copied entry would show one transformer's gas as another's.
        if (other.unit, other.register_map) == (monitor.unit, monitor.register_map):
            raise ValueError(f"{shared}, so it needs another `unit` than {monitor.unit}")
