"""Give up on a connection to PostgreSQL that hangs, but never on a statement that is merely slow.

No timeout can tell the two apart: an upgrade may rightly take an hour. So after a silence, a
second connection asks the server whether it is at work for the first.
"""

import secrets
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import make_conninfo

CONNECT_SECONDS = 5
ASK_EVERY_SECONDS = 3.0
HUNG_SECONDS = 10.0
AT_WORK = """
SELECT wait_event_type IS DISTINCT FROM 'Client', coalesce(bytes_processed, 0)
FROM pg_stat_activity LEFT JOIN pg_stat_progress_copy USING (pid) WHERE application_name = %s
"""
END_SESSIONS = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = ANY(%s)
"""
# The server must not keep the locks of a client whose machine has vanished.
SESSION = "SET TIME ZONE 'UTC'; SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 5"

_given_up: set[str] = set()
"""Sessions that the server may not know to be over. Their locks would hold up the next try."""


class Watch:
    """Keeps an eye on the one connection that is made with its `conninfo`."""

    def __init__(self, url: str, can_ask: bool = True) -> None:
        self._url, self._can_ask, self._name = url, can_ask, f"dgawatch {secrets.token_hex(6)}"
        self.conninfo = make_conninfo(
            url, application_name=self._name, connect_timeout=CONNECT_SECONDS
        )
        self._copied = 0
        self.hear()

    def hear(self) -> None:
        self._heard = self._asked = self._seen_at_work = time.monotonic()

    def has_hung(self) -> bool:
        if time.monotonic() - self._asked < ASK_EVERY_SECONDS:
            return False
        if not self._can_ask:
            return True
        with suppress(psycopg.OperationalError), _open(Watch(self._url, can_ask=False)) as other:
            for is_at_work, copied in other.execute(AT_WORK, [self._name]):
                if is_at_work or copied > self._copied:
                    self._seen_at_work = time.monotonic()
                self._copied = copied
        self._asked = time.monotonic()
        # The more work there is to lose, the longer a busy server may leave us unanswered.
        return self._asked - self._seen_at_work > max(
            HUNG_SECONDS, (self._seen_at_work - self._heard) / 2
        )

    def give_up(self) -> None:
        _given_up.add(self._name)

    def wait_for[Result](self, call: Callable[[], Result]) -> Result:
        """For a driver that cannot be interrupted. If it hangs, its thread is left behind."""
        outcome: Future[Result] = Future()

        def run() -> None:
            try:
                outcome.set_result(call())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        while not wait([outcome], ASK_EVERY_SECONDS).done:
            if self.has_hung() and not outcome.done():
                self.give_up()
                raise psycopg.OperationalError("it has stopped answering")
        return outcome.result()


class _WatchedConnection(psycopg.Connection):
    watch: Watch

    def wait[Result](self, gen: PQGen[Result], *arguments: Any, **options: Any) -> Result:
        """Every exchange with the server passes through here."""
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched[Result](self, exchange: PQGen[Result]) -> PQGen[Result]:
        self.watch.hear()
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    self.watch.hear()
                elif self.watch.has_hung():
                    self.watch.give_up()
                    self._cut()
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value

    def _cut(self) -> None:
        """The driver then fails as it does when the server closes the connection."""
        with suppress(OSError), socket.socket(fileno=socket.dup(self.fileno())) as duplicate:
            duplicate.shutdown(socket.SHUT_RDWR)


def open_watched(url: str) -> psycopg.Connection:
    """Return a connection in autocommit mode, whose times are in UTC."""
    connection = _open(Watch(url))
    connection.execute(SESSION)
    if names := list(_given_up):
        connection.execute(END_SESSIONS, [names])
        _given_up.difference_update(names)
    return connection


def _open(watch: Watch) -> psycopg.Connection:
    connection = _WatchedConnection.connect(watch.conninfo, autocommit=True)
    connection.watch = watch
    return connection
