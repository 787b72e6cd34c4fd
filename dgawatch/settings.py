"""Load settings from the TOML file and the environment."""

import os
import tomllib
from pathlib import Path

import msgspec
import platformdirs

from models.errors import DgawatchError
from stream.settings import Settings

PREFIX = "DGAWATCH_"
FILE_VARIABLE = "DGAWATCH_CONFIG"
DEFAULT_FILE = Path("dgawatch.toml")


def load_settings() -> Settings:
    """Return the defaults, overridden by the settings file, overridden by `DGAWATCH_*`."""
    path = Path(os.environ.get(FILE_VARIABLE) or DEFAULT_FILE)
    values = {}
    try:
        if path != DEFAULT_FILE or path.exists():
            values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        for name in Settings.__struct_fields__:
            if value := os.environ.get(PREFIX + name.upper()):
                values[name] = value
        return msgspec.convert(values, Settings, strict=False, dec_hook=lambda _, text: Path(text))
    except (OSError, ValueError) as error:
        raise DgawatchError(
            f"Bad settings in {path} or the {PREFIX}* variables: {error}. "
            "docs/reference.md lists every setting."
        ) from None


def as_environment(settings: Settings) -> dict[str, str]:
    """Return the variables that give a child process these settings."""
    values = msgspec.structs.asdict(settings)
    return {PREFIX + name.upper(): str(value or "") for name, value in values.items()}


def data_dir(settings: Settings) -> Path:
    return settings.data_dir or platformdirs.user_data_path("dgawatch")
