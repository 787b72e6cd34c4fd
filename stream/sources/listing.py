"""The monitors that the fleet file lists, whatever their protocols."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec

from models.errors import DgawatchError
from models.names import clean_name
from models.readings import NAME_RULE, VALID_NAME
from stream.sources.dnp3 import Dnp3Feed
from stream.sources.feeds import Feed
from stream.sources.iec61850 import Iec61850Feed
from stream.sources.modbus.monitors import Monitor, check_sharing, modbus_monitor
from stream.sources.modbus.register_maps import BUILT_IN_MAPS, RegisterMap
from stream.sources.mqtt import MqttFeed
from stream.sources.opcua import OpcUaFeed
from stream.zones import zone_named

FEEDS: dict[str, type[Feed]] = {
    "mqtt": MqttFeed,
    "opcua": OpcUaFeed,
    "iec61850": Iec61850Feed,
    "dnp3": Dnp3Feed,
}


class _Tables(msgspec.Struct):
    monitors: dict[str, dict[str, Any]] = {}
    register_maps: dict[str, dict[str, Any]] = {}


def load_monitors(
    path: Path | None, text: str | None = None, timezone: str = ""
) -> dict[str, Monitor | Feed]:
    """Return each transformer's monitor: none if the file lists none, or if there is no file.

    `timezone` is the site's.
    """
    if path is None:
        return {}
    where = ""
    monitors: dict[str, Monitor | Feed] = {}
    on_line: dict[str, list[Monitor]] = {}
    readers: dict[object, str] = {}
    try:
        text = path.read_text(encoding="utf-8-sig") if text is None else text
        tables = msgspec.convert(tomllib.loads(text), _Tables)
        maps = dict(BUILT_IN_MAPS)
        for name, fields in tables.register_maps.items():
            where = f", register map {name!r}"
            maps[name] = msgspec.convert(fields, RegisterMap)
        for written, fields in tables.monitors.items():
            where, name = f", monitor {written!r}", clean_name(written)
            if not VALID_NAME.fullmatch(name) or name in monitors:
                raise ValueError(f"the name {NAME_RULE}, and must differ from the others")
            if "protocol" not in fields and "cycle_hours" in fields:
                raise ValueError(f"give its `protocol`, one of {', '.join(FEEDS)}")
            if (protocol := fields.pop("protocol", "modbus")) == "modbus":
                monitors[name] = monitor = modbus_monitor(name, fields, maps)
                check_sharing(monitor, on_line.setdefault(monitor.line.name, []))
                on_line[monitor.line.name].append(monitor)
                continue
            if protocol == "mqtt" and zone_named(timezone):
                fields.setdefault("timezone", timezone)
            monitors[name] = feed = _feed(str(protocol), fields, path.parent)
            # A copied entry would show one transformer's gas as another's.
            for origin in feed.origins:
                if origin in readers:
                    raise ValueError(f"{origin[-1]!r} is already read for {readers[origin]!r}")
                readers[origin] = name
    except (OSError, ValueError) as error:
        raise DgawatchError(
            f"Bad fleet file {path}{where}: {error}. docs/monitors.md lists every setting."
        ) from None
    return monitors


def _feed(protocol: str, fields: dict[str, Any], folder: Path) -> Feed:
    if protocol not in FEEDS:
        raise ValueError(f"there is no protocol {protocol!r}, only modbus, {', '.join(FEEDS)}")
    if "password" in fields:
        raise ValueError("keep the password in a file of its own, and name that in `password_file`")
    return msgspec.convert(
        fields, FEEDS[protocol], dec_hook=lambda _, text: folder / Path(text).expanduser()
    )
