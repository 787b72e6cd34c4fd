"""Copy a running deployment's data, as a power cut would have left it."""

import os
import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict, make_conninfo
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from dgawatch.stack.child import run_to_end
from dgawatch.stack.programs import server_program
from models.errors import DgawatchError
from stream.kafka.topics import READINGS

COPIED_APART = {"kafka", "redis", "postgres", "prometheus", "logs"}
# Without these, Kafka checks every message at its start and makes them again.
REMADE_BY_KAFKA = ("*.index", "*.timeindex", "*.txnindex", "*.snapshot", "*.deleted", "*.cleaned")


def copy_running(folder: Path, copy: Path, postgres_url: str) -> None:
    """The parts are of different moments, and this order keeps that harmless.

    Records of what is finished go first, and Kafka's messages last. So whatever the copy does not
    hold as judged, archived, sent or paged, it holds as still to do.
    """
    partitions = sorted(path for path in (folder / "kafka").iterdir() if path.is_dir())
    offsets = [path for path in partitions if path.name.startswith("__consumer_offsets")]
    _copy_logs(offsets, folder, copy)
    for path in folder.iterdir():
        if path.suffix == ".sqlite":
            _copy_sqlite(path, copy / path.name)
        elif path.name not in COPIED_APART and ".sqlite" not in path.name:
            (shutil.copytree if path.is_dir() else shutil.copy)(path, copy / path.name)
    _copy_logs([folder / "redis" / "appendonlydir"], folder, copy)
    _copy_postgres(postgres_url, copy / "postgres")
    shutil.copy(folder / "kafka" / "meta.properties", copy / "kafka")
    rest = [path for path in partitions if path not in offsets]
    rest.sort(key=lambda path: (path.name.startswith("__"), path.name.startswith(READINGS)))
    _copy_logs(rest, folder, copy)


def _copy_logs(parts: Iterable[Path], folder: Path, copy: Path) -> None:
    for part in parts:
        _copy_log(part, copy / part.relative_to(folder))


@retry(retry=retry_if_exception_type(FileNotFoundError), stop=stop_after_attempt(20), reraise=True)
def _copy_log(part: Path, copy: Path) -> None:
    """These files only grow, or give way to new ones. Once open, none can be taken from us."""

    def files() -> set[Path]:
        return {path for path in part.iterdir() if not any(map(path.match, REMADE_BY_KAFKA))}

    with ExitStack() as stack:
        opened = {path: stack.enter_context(path.open("rb")) for path in files()}
        if files() != opened.keys():
            raise FileNotFoundError(f"The files in {part} keep changing")
        copy.mkdir(parents=True, exist_ok=True)
        for path, file in sorted(opened.items()):
            with (copy / path.name).open("wb") as written:
                shutil.copyfileobj(file, written)


def _copy_sqlite(path: Path, copy: Path) -> None:
    try:
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(copy)) as target:
            source.execute("BEGIN").execute("SELECT * FROM sqlite_master")  # Fails if locked.
            source.backup(target)
    except sqlite3.Error as error:
        raise DgawatchError(f"Nothing was backed up: cannot read {path} ({error}).") from None


def _copy_postgres(url: str, copy: Path) -> None:
    login = conninfo_to_dict(url)
    password = str(login.pop("password"))  # Any user can read a command line.
    options = ["--checkpoint=fast", "--no-sync", f"--pgdata={copy}"]
    run_to_end(
        [server_program("pg_basebackup"), f"--dbname={make_conninfo('', **login)}", *options],
        env=os.environ | {"PGPASSWORD": password},
    )
