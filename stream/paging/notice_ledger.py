"""What `notify` remembers: the alerts that it follows, the pages to send, and their receipts.

It is a local SQLite file, since the news may be that Kafka, Redis or PostgreSQL is down.
"""

import logging
import sqlite3
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from models.errors import DgawatchError
from stream.claims import claim
from stream.handling.life_cycle import Entry
from stream.paging.notices import Notice

log = logging.getLogger(__name__)

MIGRATIONS = [
    """
    CREATE TABLE IF NOT EXISTS seen (address, id, PRIMARY KEY (address, id)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS waiting (
        sequence INTEGER PRIMARY KEY, address, id, subject, title, body, tone, attempts DEFAULT 0,
        UNIQUE (id, address)
    );
    CREATE INDEX IF NOT EXISTS queues ON waiting (address, subject, sequence);
    CREATE TABLE IF NOT EXISTS conditions (
        address, key, rule, summary, description, urgent, PRIMARY KEY (address, key)
    );
    """,
    """
    CREATE TABLE heard (id PRIMARY KEY) WITHOUT ROWID;
    INSERT INTO heard SELECT DISTINCT id FROM seen;
    CREATE TABLE followed (key PRIMARY KEY, state) WITHOUT ROWID;
    CREATE TABLE receipts (id PRIMARY KEY, entry);
    CREATE TABLE unsent (
        sequence INTEGER PRIMARY KEY, address, id, subject, urgent, is_repeat, notice,
        attempts DEFAULT 0, strikes DEFAULT 0, not_before DEFAULT 0, sending DEFAULT 0,
        overtaken DEFAULT 0, UNIQUE (id, address)
    );
    CREATE INDEX subjects ON unsent (address, subject, sequence);
    INSERT INTO unsent (address, id, subject, urgent, is_repeat, notice)
    SELECT address, id, subject, tone = 'failure', 0,
        json_object('id', id, 'subject', subject, 'title', title, 'body', body, 'tone', tone)
    FROM waiting ORDER BY sequence;
    DROP TABLE waiting;
    DROP TABLE seen;
    """,
]
FORMAT = len(MIGRATIONS)
# Pages that have yet to be tried go first, so that one which fails holds up no other.
NEXT_SUBJECT = """
SELECT notice, attempts, strikes, sending, overtaken FROM unsent WHERE address = ?1 AND subject = (
    SELECT subject FROM unsent WHERE address = ?1 GROUP BY subject HAVING min(not_before) <= ?2
    ORDER BY min(attempts) > 0, max(urgent) DESC, min(not_before), min(sequence) LIMIT 1
) ORDER BY sequence
"""
THIS_PAGE = "WHERE address = ? AND id = ?"
REPEATS = ("reminder", "escalated", "back")


@dataclass(frozen=True)
class Unsent:
    notice: Notice
    attempts: int
    strikes: int
    """The attempts that were refused, or left unanswered."""
    was_interrupted: bool
    is_overtaken: bool


@dataclass
class Changes:
    """What is written together or not at all."""

    heard: list[str] = field(default_factory=list)
    followed: dict[str, object] = field(default_factory=dict)
    """None forgets one."""
    pages: list[tuple[str, Notice]] = field(default_factory=list)
    hushed: list[str] = field(default_factory=list)
    """Subjects whose unsent reminders are no longer wanted."""
    entries: list[Entry] = field(default_factory=list)


class NoticeLedger:
    def __init__(self, path: Path, addresses: Sequence[str]) -> None:
        self._addresses = addresses
        self._lock = threading.RLock()
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._claim = claim(path, "notify")
        try:
            self._db = sqlite3.connect(path, timeout=10, check_same_thread=False)
            if (found := self._db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise DgawatchError(f"{path} is from a newer dgawatch. Upgrade.")
            if script := "".join(MIGRATIONS[found:]):
                self._db.executescript(f"BEGIN; {script} PRAGMA user_version = {FORMAT}; COMMIT")
        except sqlite3.Error as error:
            raise DgawatchError(
                f"Cannot use {path} ({error}). If it is damaged, delete it: at worst some pages "
                "are repeated, and standing alarms are not repeated until they worsen."
            ) from None

    def write(self, changes: Changes) -> None:
        if changes != Changes():
            self._change(lambda: self._write(changes))

    def has_heard(self, alert_id: str) -> bool:
        return bool(self._read("SELECT 1 FROM heard WHERE id = ?", alert_id))

    def followed(self) -> dict[str, bytes]:
        return dict(self._read("SELECT key, state FROM followed"))

    def told_by_format_1(self) -> set[tuple[str, str]]:
        """Hand over, once, the address and headline of each condition that stood at the upgrade."""
        told = set(self._read("SELECT address, summary FROM conditions"))
        self._change(lambda: self._db.execute("DELETE FROM conditions"))
        return told

    def next_pages(self, address: str, now: float) -> list[Unsent]:
        """Return all that waits on the most pressing subject that is due, oldest first."""
        rows = self._read(NEXT_SUBJECT, address, now)
        return [Unsent(msgspec.json.decode(notice, type=Notice), *rest) for notice, *rest in rows]

    def begin(self, address: str, notice: Notice, entries: list[Entry]) -> bool:
        """Mark a page as on its way, so that a restart can tell. False if it is not wanted now."""
        with self._lock:
            self._update(
                f"UPDATE unsent SET sending = 1 {THIS_PAGE}", [address, notice.id], entries
            )
            return bool(self._read(f"SELECT 1 FROM unsent {THIS_PAGE}", address, notice.id))

    def postpone(self, address: str, notice: Notice, until: float, is_strike: bool) -> None:
        self._update(
            "UPDATE unsent SET sending = 0, attempts = attempts + 1, strikes = strikes + ?,"
            f" not_before = ? {THIS_PAGE}",
            [is_strike, until, address, notice.id],
        )

    def finish(self, address: str, notice: Notice, changes: Changes, was_delivered: bool) -> None:
        def statements() -> None:
            if was_delivered:
                self._db.execute(
                    "UPDATE unsent SET overtaken = 1 WHERE address = ? AND subject = ?"
                    f" AND sequence < (SELECT sequence FROM unsent {THIS_PAGE})",
                    [address, notice.subject, address, notice.id],
                )
            self._db.execute(f"DELETE FROM unsent {THIS_PAGE}", [address, notice.id])
            self._write(changes)

        self._change(statements)

    def is_waiting(self, notice_id: str) -> bool:
        """Whether any present address has yet to get this notice."""
        rows = self._read("SELECT address FROM unsent WHERE id = ?", notice_id)
        return any(address in self._addresses for (address,) in rows)

    def receipts(self) -> list[Entry]:
        """Return entries that have yet to reach the journal."""
        rows = self._read("SELECT entry FROM receipts ORDER BY rowid LIMIT 5000")
        return [msgspec.json.decode(entry, type=Entry) for (entry,) in rows]

    def forget_receipts(self, entries: Iterable[Entry]) -> None:
        ids = [[entry.id] for entry in entries]
        self._change(lambda: self._db.executemany("DELETE FROM receipts WHERE id = ?", ids))

    def close(self) -> None:
        with self._lock:
            self._db.close()
            self._claim.close()

    def _write(self, changes: Changes) -> None:
        run, encode = self._db.execute, msgspec.json.encode
        for alert_id in changes.heard:
            run("INSERT OR IGNORE INTO heard VALUES (?)", [alert_id])
        for key, state in changes.followed.items():
            run("DELETE FROM followed WHERE key = ?", [key])
            if state:
                run("INSERT INTO followed VALUES (?, ?)", [key, encode(state)])
        for subject in changes.hushed:
            run("DELETE FROM unsent WHERE subject = ? AND is_repeat AND NOT sending", [subject])
        for address, notice in changes.pages:
            queued = "SELECT 1 FROM unsent WHERE address = ? AND subject = ? AND urgent"
            if notice.occasion == "reminder" and run(queued, [address, notice.subject]).fetchone():
                continue  # Or a dead address would come back to a heap of them.
            marks = [notice.tone == "failure", notice.occasion in REPEATS]
            run(
                "INSERT OR IGNORE INTO unsent (address, id, subject, urgent, is_repeat, notice)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                [address, notice.id, notice.subject, *marks, encode(notice)],
            )
        for entry in changes.entries:
            run("INSERT OR IGNORE INTO receipts VALUES (?, ?)", [entry.id, encode(entry)])

    def _update(self, statement: str, values: list[Any], entries: Sequence[Entry] = ()) -> None:
        def statements() -> None:
            self._db.execute(statement, values)
            self._write(Changes(entries=list(entries)))

        self._change(statements)

    def _read(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._db.execute(query, values).fetchall()

    def _change(self, statements: Callable[[], object]) -> None:
        """Run them as one transaction. A full disk is just when pages must go on."""
        with self._lock:
            try:
                with self._db:
                    statements()
            except sqlite3.OperationalError as error:
                log.error("Cannot record pages (%s). A restart may repeat some.", error)
                on_disk, self._db = self._db, sqlite3.connect(":memory:", check_same_thread=False)
                on_disk.backup(self._db)
                on_disk.close()
                with self._db:
                    statements()
