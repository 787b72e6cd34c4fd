"""The folder that holds everything `up` keeps: its lock, and copies of it."""

import fcntl
import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dgawatch.settings import CONNECTION_FILE
from dgawatch.stack.running_copy import copy_running
from models.errors import DgawatchError

LOCK_FILE = "up.lock"
BACKUP_MARK = b"dgawatch backup, format 1"
NOT_BACKED_UP = {LOCK_FILE, "logs"}
UNPACKING = "restoring"
WORK_PREFIX, WORK_SUFFIX = "dgawatch-backup-", ".partial"


class FolderInUse(DgawatchError):
    """Another dgawatch command holds the data folder."""


@contextmanager
def sole_use(folder: Path) -> Iterator[None]:
    """Keep other `up`, `backup` and `restore` commands out, and other users out of new files."""
    umask = os.umask(0o077)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / LOCK_FILE).open("a+") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise FolderInUse(
                    f"{folder} is in use by dgawatch process {(folder / LOCK_FILE).read_text()}. "
                    "Stop that first. A second deployment needs another data_dir."
                ) from None
            lock.truncate(0)
            print(os.getpid(), end="", file=lock, flush=True)
            yield
    except OSError as error:
        raise DgawatchError(
            f"Working in {folder} failed: {error}. Check the path, its owner and the free space."
        ) from None
    finally:
        os.umask(umask)


def require_whole(folder: Path) -> None:
    if (folder / UNPACKING).exists():
        raise DgawatchError(
            f"A restore into {folder} was interrupted. Delete that folder and restore again."
        )


def back_up(folder: Path, archive: Path) -> None:
    if not (folder / CONNECTION_FILE).exists():
        raise DgawatchError(f"`dgawatch up` has never run in {folder}. Check data_dir.")
    if archive.exists():
        raise DgawatchError(f"{archive} exists. Name a new file.")
    if not archive.parent.is_dir() or archive.resolve().is_relative_to(folder.resolve()):
        raise DgawatchError(f"Cannot write {archive}. Name a folder that exists, outside {folder}.")
    with ExitStack() as stack:
        work = stack.enter_context(_work_folder(archive.parent))
        try:
            stack.enter_context(sole_use(folder))
        except FolderInUse:
            servers = json.loads((folder / CONNECTION_FILE).read_text())["settings"]
            (work / "data").mkdir()
            copy_running(folder, folder := work / "data", servers["postgres_url"])
        _zip(folder, work / archive.name)
        (work / archive.name).rename(archive)


@contextmanager
def _work_folder(parent: Path) -> Iterator[Path]:
    """First delete the copies that killed backups left here. They would fill the disk."""
    for left in parent.glob(f"{WORK_PREFIX}*{WORK_SUFFIX}/{LOCK_FILE}"):
        with suppress(OSError), left.open("r+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if lock.read():  # Or its backup is only starting.
                shutil.rmtree(left.parent)
    with (
        TemporaryDirectory(WORK_SUFFIX, WORK_PREFIX, parent) as work,
        Path(work, LOCK_FILE).open("w") as lock,
    ):
        with suppress(OSError):  # Some network shares have no locks.
            fcntl.flock(lock, fcntl.LOCK_EX)
            print(os.getpid(), file=lock, flush=True)
        yield Path(work)


def _zip(folder: Path, archive: Path) -> None:
    archive.touch(mode=0o600)
    options: dict[str, Any] = {"compresslevel": 1, "strict_timestamps": False}
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, **options) as copy:
        copy.comment = BACKUP_MARK
        for part in sorted(set(folder.iterdir()) - {folder / name for name in NOT_BACKED_UP}):
            for path in [part, *part.rglob("*")]:
                copy.write(path, path.relative_to(folder))
    with archive.open("rb") as written:
        os.fsync(written)


def restore(archive: Path, folder: Path) -> None:
    with sole_use(folder):
        if any(path.name != LOCK_FILE for path in folder.iterdir()):
            raise DgawatchError(
                f"{folder} is not empty. Move it aside, or set data_dir to a new folder."
            )
        unpacked = folder / UNPACKING
        try:
            with zipfile.ZipFile(archive) as copy:
                if copy.comment != BACKUP_MARK:
                    raise zipfile.BadZipFile("it was not written by this `dgawatch backup`")
                copy.extractall(unpacked)
        except (zipfile.BadZipFile, zlib.error, OSError) as error:
            shutil.rmtree(unpacked, ignore_errors=True)
            raise DgawatchError(
                f"Nothing was restored from {archive}: {error}. Check the path and the free space, "
                "or use another backup."
            ) from None
        for part in list(unpacked.iterdir()):
            part.rename(folder / part.name)
        unpacked.rmdir()
