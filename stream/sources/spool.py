"""The file that holds each polled reading until Kafka has it."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from models.errors import DgawatchError
from stream.claims import claim
from stream.messages import Reading
from stream.sources.points import Latest

SPOOL_FORMAT = 1
SCHEMA = f"""
BEGIN;
CREATE TABLE unsent (id INTEGER PRIMARY KEY, transformer TEXT NOT NULL, message BLOB NOT NULL);
CREATE TABLE latest (transformer TEXT PRIMARY KEY, latest BLOB NOT NULL);
PRAGMA user_version = {SPOOL_FORMAT};
COMMIT;
"""


class Spool:
    """For the threads of one process. Another process is refused."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self.has_news = threading.Event()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._claim = claim(path, "poll")
        with self._explained():
            self._database = sqlite3.connect(path, timeout=1, check_same_thread=False)
            self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
            (found,) = self._database.execute("PRAGMA user_version").fetchone()
            if found == 0:
                self._database.executescript(SCHEMA)
            elif found != SPOOL_FORMAT:
                raise DgawatchError(
                    f"The spool {path} has format {found}, and this dgawatch reads format "
                    f"{SPOOL_FORMAT}. Run the version that wrote it."
                )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            advice = "Check its disk's space and permissions; move it aside if it is damaged"
            raise DgawatchError(f"The spool {self._path} failed: {error}. {advice}.") from None

    def add(self, name: str, readings: list[Reading], latest: Latest) -> None:
        """Return only once the readings, and what is remembered of their monitor, are on disk."""
        unsent = [(name, msgspec.json.encode(reading)) for reading in readings]
        with self._explained(), self._database as database:
            database.executemany("INSERT INTO unsent VALUES (NULL, ?, ?)", unsent)
            database.execute(
                "REPLACE INTO latest VALUES (?, ?)", (name, msgspec.json.encode(latest))
            )
        if unsent:
            self.has_news.set()

    def latest(self, name: str) -> Latest:
        with self._explained():
            query = "SELECT latest FROM latest WHERE transformer = ?"
            row = self._database.execute(query, (name,)).fetchone()
        return msgspec.json.decode(row[0], type=Latest) if row else Latest()

    def oldest(self, count: int) -> list[tuple[int, str, bytes]]:
        """Return the id, transformer and message of unsent readings, in the order taken."""
        with self._explained():
            query = "SELECT id, transformer, message FROM unsent ORDER BY id LIMIT ?"
            return self._database.execute(query, (count,)).fetchall()

    def forget_through(self, last_id: int) -> None:
        with self._explained(), self._database as database:
            database.execute("DELETE FROM unsent WHERE id <= ?", (last_id,))

    def close(self) -> None:
        with self._explained():
            self._database.close()
        self._claim.close()
