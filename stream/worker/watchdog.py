"""End a worker that has work waiting and does none, so that its supervisor restarts it."""

import logging
import os
import threading
import time
from collections.abc import Collection
from typing import NoReturn

from stream.kafka.clients import KafkaUnavailable
from stream.kafka.topics import WORKERS, consumer_lag
from stream.settings import Settings

log = logging.getLogger(__name__)

EXIT_RESTART_ME = 70


def abandon(reason: str, error: BaseException | None = None) -> NoReturn:
    """Exit at once. An orderly stop could commit work that was never done, or hang."""
    log.critical(
        "%s. Exiting; unfinished readings will be delivered again.", reason, exc_info=error
    )
    os._exit(EXIT_RESTART_ME)


class Watchdog(threading.Thread):
    """A thread, because a stalled worker may have blocked its event loop."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(name="watchdog", daemon=True)
        self._settings = settings
        self._progressed = threading.Event()
        self.partitions: Collection[int] | None = None
        """Those that the worker answers for, or None while it is joining its group."""

    def note_progress(self) -> None:
        self._progressed.set()

    def run(self) -> None:
        checks, stalled_checks = 5, 0
        while stalled_checks < checks:
            self._progressed.clear()
            time.sleep(self._settings.stall_seconds / checks)
            stalled = not self._progressed.is_set() and self._has_lag()
            stalled_checks = stalled_checks + 1 if stalled else 0
        abandon(f"Readings have waited {self._settings.stall_seconds:g} s with no progress")

    def _has_lag(self) -> bool:
        try:
            lags = consumer_lag(self._settings)[WORKERS]
        except KafkaUnavailable:
            return False  # A restart would not help.
        mine = self.partitions
        return any(lag for tp, lag in lags.items() if mine is None or tp.partition in mine)
