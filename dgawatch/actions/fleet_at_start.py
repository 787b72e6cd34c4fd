"""The fleet file for a service that is starting. A slip in an edit must not stop the watch."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile

from dgawatch.files.fleet_file import fleet_text
from dgawatch.output import say
from dgawatch.settings import data_dir
from models.errors import DgawatchError
from models.fleet_toml import parse_fleet
from models.units import Fleet
from stream.messages import stable_id
from stream.settings import Settings
from stream.sources.feeds import Feed
from stream.sources.listing import load_monitors
from stream.sources.modbus.monitors import Monitor


@dataclass(frozen=True)
class FleetFile:
    text: str = ""
    fleet: Fleet = field(default_factory=Fleet)
    monitors: dict[str, Monitor | Feed] = field(default_factory=dict)
    is_as_saved: bool = True
    """False if this is the last good copy."""


def checked_fleet_file(settings: Settings, path: Path, keep_copy: bool = True) -> FleetFile:
    """Raise unless all of it is good."""
    text = fleet_text(path)
    found = FleetFile(text, parse_fleet(text, path), load_monitors(path, text, settings.timezone))
    copy = _copy_of(settings, path)
    with suppress(OSError):  # A service may have no folder that it can write to.
        if keep_copy and not (copy.exists() and fleet_text(copy) == text):
            copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with NamedTemporaryFile("w", encoding="utf-8", dir=copy.parent, delete=False) as new:
                new.write(text)
            Path(new.name).replace(copy)
    return found


def fleet_at_start(settings: Settings) -> FleetFile:
    if not (path := settings.fleet_file):
        return FleetFile()
    try:
        return checked_fleet_file(settings, path)
    except DgawatchError as error:
        if not (copy := _copy_of(settings, path)).exists():
            raise
        say(f"WARNING: {error} Going on with the last good version.")
    text = fleet_text(copy)
    return FleetFile(
        text,
        parse_fleet(text, copy),
        load_monitors(path, text, settings.timezone),
        is_as_saved=False,
    )


def _copy_of(settings: Settings, path: Path) -> Path:
    return data_dir(settings) / f"fleet-{stable_id(str(path.absolute()))[:8]}.toml"
