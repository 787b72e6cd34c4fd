"""Understand a fleet file's text: defaults, and each listed transformer's own settings."""

import tomllib
from typing import Any

import msgspec

from models.errors import DgawatchError
from models.names import clean_name
from models.readings import MAX_NAME_LENGTH, NAME_RULE, VALID_NAME
from models.units import Fleet, UnitSettings


class _Tables(msgspec.Struct, forbid_unknown_fields=True):
    defaults: dict[str, Any] = {}
    transformers: dict[str, dict[str, Any]] = {}
    # The Modbus poller reads these two.
    monitors: dict[str, Any] = {}
    register_maps: Any = None


def parse_fleet(text: str, origin: object) -> Fleet:
    where = ""
    try:
        tables = msgspec.convert(tomllib.loads(text), _Tables)
        where = ", [defaults]"
        defaults = msgspec.convert(tables.defaults, UnitSettings)
        # A polled transformer counts as listed, so that it is missed if it never reports.
        polled = dict.fromkeys(map(clean_name, tables.monitors), defaults)
        listed: dict[str, UnitSettings] = {}
        for written, own in tables.transformers.items():
            where = f", transformer {written[:MAX_NAME_LENGTH]!r}"
            if (name := clean_name(written)) in listed:
                raise ValueError("it is listed twice, but for spaces or invisible characters")
            listed[name] = msgspec.convert(_overlay(tables.defaults, own), UnitSettings)
        for name in polled | listed:
            where = f", transformer {name[:MAX_NAME_LENGTH]!r}"
            if not VALID_NAME.fullmatch(name):
                raise ValueError(f"a name {NAME_RULE}")
    except ValueError as error:
        raise bad_fleet_file(f"{origin}{where}", error) from None
    return Fleet(defaults, polled | listed)


def bad_fleet_file(where: object, error: Exception) -> DgawatchError:
    return DgawatchError(f"Bad fleet file {where}: {error}. docs/alerts.md lists every setting.")


def _overlay(defaults: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Merge gas by gas, so that one own limit does not drop the default for the others."""
    merged = defaults | own
    for key in defaults.keys() & own.keys():
        if isinstance(defaults[key], dict) and isinstance(own[key], dict):
            merged[key] = defaults[key] | own[key]
    return merged
