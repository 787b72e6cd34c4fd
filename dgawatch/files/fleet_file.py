"""Read the fleet file, and notice names that it does not match."""

from collections.abc import Collection
from pathlib import Path

from dgawatch.output import say
from dgawatch.toml_text import read_toml_text
from models.fleet_toml import bad_fleet_file, parse_fleet
from models.units import Fleet

MOST_NAMES = 10


def load_fleet(path: Path | None) -> Fleet:
    """Return the fleet that the file describes, or the default fleet if there is no file."""
    return Fleet() if path is None else parse_fleet(fleet_text(path), path)


def fleet_text(path: Path) -> str:
    try:
        return read_toml_text(path)
    except (OSError, ValueError) as error:
        raise bad_fleet_file(path, error) from None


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
