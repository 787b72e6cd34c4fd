"""Read the fleet file: defaults, and each listed transformer's own settings."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec

from dgawatch.output import say
from models.errors import DgawatchError
from models.readings import MAX_NAME_LENGTH, NAME_RULE, VALID_NAME
from models.units import Fleet, UnitSettings

MOST_NAMES = 10


class _Tables(msgspec.Struct, forbid_unknown_fields=True):
    defaults: dict[str, Any] = {}
    transformers: dict[str, dict[str, Any]] = {}
    # The Modbus poller reads these two.
    monitors: dict[str, Any] = {}
    register_maps: Any = None


def load_fleet(path: Path | None) -> Fleet:
    """Return the fleet that the file describes, or the default fleet if there is no file."""
    if path is None:
        return Fleet()
    where = ""
    try:
        tables = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), _Tables)
        where = ", [defaults]"
        defaults = msgspec.convert(tables.defaults, UnitSettings)
        transformers = {}
        # A polled transformer counts as listed, so that it is missed if it never reports.
        listed: dict[str, dict[str, Any]] = {name: {} for name in tables.monitors}
        listed |= tables.transformers
        for name, own in listed.items():
            where = f", transformer {name[:MAX_NAME_LENGTH]!r}"
            if not VALID_NAME.fullmatch(name):
                raise ValueError(f"a name {NAME_RULE}")
            transformers[name] = msgspec.convert(_overlay(tables.defaults, own), UnitSettings)
    except (OSError, ValueError) as error:
        raise DgawatchError(
            f"Bad fleet file {path}{where}: {error}. docs/alerts.md lists every setting."
        ) from None
    return Fleet(defaults, transformers)


def warn_of_unmatched(fleet: Fleet, names: Collection[str]) -> None:
    """A name spelt two ways would leave a transformer on the default limits, unremarked."""
    unlisted = [name for name in names if name not in fleet.transformers]
    in_service = {name for name, unit in fleet.transformers.items() if not unit.retired}
    unused = sorted(in_service - set(names))
    if unlisted and unused:
        say(
            f"The fleet file has no entry for {some_names(unlisted)}, so the defaults apply. "
            f"Check the spelling: it has entries for {some_names(unused)}, "
            "with no readings here."
        )


def some_names(names: list[str]) -> str:
    more = len(names) - MOST_NAMES
    return ", ".join(map(repr, names[:MOST_NAMES])) + (f" and {more:,} more" if more > 0 else "")


def _overlay(defaults: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Merge gas by gas, so that one own limit does not drop the default for the others."""
    merged = defaults | own
    for key in defaults.keys() & own.keys():
        if isinstance(defaults[key], dict) and isinstance(own[key], dict):
            merged[key] = defaults[key] | own[key]
    return merged
