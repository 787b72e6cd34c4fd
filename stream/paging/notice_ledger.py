"""What each address has been told and has yet to be told.

It is a local SQLite file, since the news may be that Kafka, Redis or PostgreSQL is down.
"""

import logging
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import astuple
from pathlib import Path

from models.errors import DgawatchError
from stream.claims import claim
from stream.paging.conditions import Findings
from stream.paging.notices import Condition, Notice, condition_notice

log = logging.getLogger(__name__)

FORMAT = 1
SCHEMA = f"""
CREATE TABLE IF NOT EXISTS seen (address, id, PRIMARY KEY (address, id)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS waiting (
    sequence INTEGER PRIMARY KEY, address, id, subject, title, body, tone, attempts DEFAULT 0,
    UNIQUE (id, address)
);
CREATE INDEX IF NOT EXISTS queues ON waiting (address, subject, sequence);
CREATE TABLE IF NOT EXISTS conditions (
    address, key, rule, summary, description, urgent, PRIMARY KEY (address, key)
);
PRAGMA user_version = {FORMAT};
"""
# Fewest attempts first, so that a notice which the address refuses holds up only its own subject.
NEXT_NOTICE = """
SELECT id, subject, title, body, tone FROM waiting
JOIN (
    SELECT min(sequence) AS sequence, max(tone = 'failure') AS urgent
    FROM waiting WHERE address = ? GROUP BY subject
) USING (sequence)
ORDER BY attempts, urgent DESC, sequence LIMIT 1
"""


class NoticeLedger:
    def __init__(self, path: Path, addresses: Sequence[str]) -> None:
        self._addresses = addresses
        self._lock = threading.Lock()
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._claim = claim(path, "notify")
        try:
            self._db = sqlite3.connect(path, timeout=2, check_same_thread=False)
            if self._db.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise DgawatchError(f"{path} is from a newer dgawatch. Upgrade.")
            self._db.executescript(SCHEMA)
        except sqlite3.Error as error:
            raise DgawatchError(
                f"Cannot use {path} ({error}). If it is damaged, delete it: at worst some "
                "pages are repeated."
            ) from None

    def add(self, notices: Sequence[Notice]) -> None:
        """Queue each notice for every address that has not had it."""

        def queue_all() -> None:
            for address in self._addresses:
                for notice in notices:
                    self._queue(address, notice)

        self._change(queue_all)

    def report(self, findings: Findings, now: float) -> None:
        """Queue the conditions that have begun or ended since each address was last told."""

        def report_all() -> None:
            for address in self._addresses:
                self._report(address, findings, now)

        self._change(report_all)

    def next_notice(self, address: str) -> Notice | None:
        with self._lock:
            row = self._db.execute(NEXT_NOTICE, [address]).fetchone()
        return row and Notice(*row)

    def record_attempt(self, address: str, notice: Notice, delivered: bool) -> None:
        action = (
            "DELETE FROM waiting" if delivered else "UPDATE waiting SET attempts = attempts + 1"
        )
        statement = f"{action} WHERE id = ? AND address = ?"
        self._change(lambda: self._db.execute(statement, [notice.id, address]))

    def is_waiting(self, notice_id: str) -> bool:
        """Whether any present address has yet to get this notice."""
        with self._lock:
            rows = self._db.execute("SELECT address FROM waiting WHERE id = ?", [notice_id])
            return any(address in self._addresses for (address,) in rows.fetchall())

    def close(self) -> None:
        with self._lock:
            self._db.close()
        self._claim.close()

    def _queue(self, address: str, notice: Notice) -> None:
        first_sight = "INSERT OR IGNORE INTO seen VALUES (?, ?)"
        if self._db.execute(first_sight, [address, notice.id]).rowcount:
            self._db.execute(
                "INSERT INTO waiting VALUES (NULL, ?, ?, ?, ?, ?, ?, 0)",
                [address, *astuple(notice)],
            )

    def _report(self, address: str, findings: Findings, now: float) -> None:
        rows = self._db.execute("SELECT * FROM conditions WHERE address = ?", [address])
        told = {key: Condition(*fields) for _, key, *fields in rows}
        news: dict[tuple[str, bool], list[Condition]] = defaultdict(list)
        if findings.complete:
            for key in told.keys() - findings.firing.keys() - findings.pending:
                self._db.execute(
                    "DELETE FROM conditions WHERE (address, key) = (?, ?)", [address, key]
                )
                news[told[key].rule, True].append(told[key])
        for key in findings.firing.keys() - told.keys():
            condition = findings.firing[key]
            row = [address, key, *astuple(condition)]
            self._db.execute("INSERT INTO conditions VALUES (?, ?, ?, ?, ?, ?)", row)
            news[condition.rule, False].append(condition)
        for (_, over), conditions in news.items():
            self._queue(address, condition_notice(conditions, over, now))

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
