"""Keep a note of the last backup in the data folder, for the console to show."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

NOTE = "last-backup.json"


class Backup(msgspec.Struct):
    time: datetime
    bytes: int


def note_backup(folder: Path, archive: Path) -> None:
    (folder / NOTE).touch(mode=0o600)
    backup = Backup(datetime.now(UTC), archive.stat().st_size)
    (folder / NOTE).write_bytes(msgspec.json.encode(backup))


def last_backup(folder: Path) -> Backup | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((folder / NOTE).read_bytes(), type=Backup)
    return None
