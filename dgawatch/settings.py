"""Load settings from the TOML file and the environment."""

import difflib
import json
import os
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import platformdirs

from dgawatch.output import say
from dgawatch.toml_text import read_toml_text
from models.errors import DgawatchError
from stream.settings import Settings

PREFIX = "DGAWATCH_"
FILE_VARIABLE = "DGAWATCH_CONFIG"
DEFAULT_FILE = Path("dgawatch.toml")
KUBERNETES_VARIABLE = re.compile(r"\w*(?:_SERVICE_(?:HOST|PORT)|_PORT_\d|_PORT=(?:tcp|udp)://)")
"""It makes these for each service whose name starts with dgawatch."""

CONNECTION_FILE = "connection.json"
"""In the data folder: where `up` tells the other commands how to reach its servers."""
SERVER_ADDRESSES = ("kafka_servers", "redis_url", "postgres_url", "prometheus_url")
KAFKA_LOGIN = ("kafka_security", "kafka_username", "kafka_password")


def load_settings() -> Settings:
    """Return the user's settings, with the addresses of `up`'s servers where they give none."""
    values = configured_values()
    settings = _convert(values)
    try:
        connection = json.loads((data_dir(settings) / CONNECTION_FILE).read_text())["settings"]
    except OSError:  # No `up` of this user's has run here.
        return settings
    if values.get("kafka_servers", connection["kafka_servers"]) != connection["kafka_servers"]:
        connection = {name: value for name, value in connection.items() if name not in KAFKA_LOGIN}
    return _convert(connection | values)


def configured_values() -> dict[str, Any]:
    """Return what the settings file says, overridden by `DGAWATCH_*`."""
    path = _settings_file()
    values = {}
    try:
        if has_settings_file():
            values = tomllib.loads(read_toml_text(path))
    except (OSError, ValueError) as error:
        raise _bad_settings(error) from None
    for name, value in values.items():
        if name.endswith(("_file", "_dir")) and isinstance(value, str):
            values[name] = str(path.parent / Path(value).expanduser())
    for name in Settings.__struct_fields__:
        if value := os.environ.get(PREFIX + name.upper()):
            try:
                values[name] = json.loads(value) if name == "routes" else value
            except ValueError as error:
                raise _bad_settings(ValueError(f"{PREFIX}ROUTES is not JSON ({error})")) from None
    known = {FILE_VARIABLE, *(PREFIX + name.upper() for name in Settings.__struct_fields__)}
    for variable, value in os.environ.items():
        if variable.startswith(PREFIX) and variable not in known and value:
            _check_unknown(variable, frozenset(known))
    return values


@cache
def _check_unknown(variable: str, known: frozenset[str]) -> None:
    """A slip of the pen must not lose a setting in silence. Any other gets one warning."""
    if KUBERNETES_VARIABLE.match(f"{variable}={os.environ[variable]}"):
        return
    names = [name.removeprefix(PREFIX) for name in known]
    for meant in difflib.get_close_matches(variable.removeprefix(PREFIX).upper(), names, 1, 0.85):
        raise DgawatchError(f"{variable} is no setting. Spell it {PREFIX}{meant}, or unset it.")
    say(f"WARNING: {variable} is no setting, and is ignored. docs/reference.md lists them.")


def child_environment(settings: Settings) -> dict[str, str]:
    """Return our environment, changed so that a child process has these settings and no others."""
    inherited = {name: text for name, text in os.environ.items() if not name.startswith(PREFIX)}
    changed = msgspec.structs.asdict(settings).items() - msgspec.structs.asdict(Settings()).items()
    given = {PREFIX + name.upper(): str(value) for name, value in changed}
    if settings.routes:
        given[PREFIX + "ROUTES"] = msgspec.json.encode(settings.routes).decode()
    return inherited | given | {FILE_VARIABLE: os.devnull}


def data_dir(settings: Settings) -> Path:
    return settings.data_dir or platformdirs.user_data_path("dgawatch")


def has_settings_file() -> bool:
    return _settings_file() != DEFAULT_FILE or os.access(DEFAULT_FILE, os.F_OK)


def _settings_file() -> Path:
    return Path(os.environ.get(FILE_VARIABLE) or DEFAULT_FILE)


def _convert(values: dict[str, Any]) -> Settings:
    try:
        return msgspec.convert(values, Settings, strict=False, dec_hook=lambda _, text: Path(text))
    except msgspec.ValidationError as error:
        raise _bad_settings(error) from None


def _bad_settings(error: Exception) -> DgawatchError:
    return DgawatchError(
        f"Bad settings in {_settings_file()} or the {PREFIX}* variables: {error}. "
        "docs/reference.md lists every setting."
    )
