"""Understand a fleet file's text: defaults, and each listed transformer's own settings."""

import tomllib
from typing import Any

import msgspec

from models.errors import DgawatchError
from models.names import clean_name, parent_and_compartment
from models.readings import MAX_NAME_LENGTH, NAME_RULE, VALID_NAME
from models.units import Fleet, UnitSettings, as_compartment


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
        entries: dict[str, dict[str, Any]] = {}
        for written, own in tables.transformers.items():
            where = f", transformer {written[:MAX_NAME_LENGTH]!r}"
            if (name := clean_name(written)) in entries:
                raise ValueError("it is listed twice, but for spaces or invisible characters")
            entries[name] = own
        entries = {clean_name(name): {} for name in tables.monitors} | entries
        listed: dict[str, UnitSettings] = {}
        for name, own in entries.items():
            where = f", transformer {name[:MAX_NAME_LENGTH]!r}"
            if not VALID_NAME.fullmatch(name):
                raise ValueError(f"a name {NAME_RULE}")
            listed[name] = _overlaid(defaults, own)
        for name, own in entries.items():
            where = f", transformer {name!r}"
            part_of, compartment = parent_and_compartment(name) or ("", defaults.compartment)
            part_of, compartment = own.get("part_of", part_of), own.get("compartment", compartment)
            if compartment != "main":
                usual = as_compartment(defaults, part_of, compartment, listed.get(part_of))
                listed[name] = _overlaid(usual, own)
    except ValueError as error:
        raise bad_fleet_file(f"{origin}{where}", error) from None
    return Fleet(defaults, listed)


def bad_fleet_file(where: object, error: Exception) -> DgawatchError:
    return DgawatchError(f"Bad fleet file {where}: {error}. docs/alerts.md lists every setting.")


def _overlaid(usual: UnitSettings, own: dict[str, Any]) -> UnitSettings:
    """Merge gas by gas, so that one own limit does not drop the default for the others."""
    if not own:
        return usual
    defaults = msgspec.to_builtins(usual)
    merged = defaults | own
    for key in defaults.keys() & own.keys():
        if isinstance(defaults[key], dict) and isinstance(own[key], dict):
            merged[key] = defaults[key] | own[key]
    return msgspec.convert(merged, UnitSettings)
