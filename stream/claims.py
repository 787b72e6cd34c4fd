"""Keep a second process away from a SQLite file, while leaving it open to `backup`."""

import fcntl
from pathlib import Path
from typing import IO

from models.errors import DgawatchError


def claim(path: Path, command: str) -> IO[str]:
    """Return a file that holds the claim until it is closed."""
    lock = path.with_name(path.name + ".lock").open("a")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise DgawatchError(
            f"Another `dgawatch {command}` is using {path}. Stop that, or set another data_dir."
        ) from None
    return lock
