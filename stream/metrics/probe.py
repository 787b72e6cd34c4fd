"""Ask a server something in the background, so that its slowness holds nothing up."""

import threading
import time
from collections.abc import Callable

MUTE_SECONDS = 20


class Probe[Answer]:
    """One question at a time."""

    def __init__(self, ask: Callable[[], Answer]) -> None:
        self._ask = ask
        self._lock = threading.Lock()
        self._asking = threading.Thread()
        self._asked_at = -float("inf")
        self._answer: Answer | None = None
        self._has_ended = False

    @property
    def has_been_asked(self) -> bool:
        """False until the first question has ended, or has long gone unanswered."""
        return self._has_ended or time.monotonic() - self._asked_at >= MUTE_SECONDS

    def start(self, unless_within_seconds: float = 0) -> threading.Thread:
        with self._lock:
            is_due = time.monotonic() - self._asked_at >= unless_within_seconds
            if is_due and not self._asking.is_alive():
                self._asked_at = time.monotonic()
                self._asking = threading.Thread(target=self._run, daemon=True)
                self._asking.start()
            return self._asking

    def answer(self) -> Answer | None:
        """Return the latest answer, or None if the server failed or has long been mute."""
        return self._answer if time.monotonic() - self._asked_at < MUTE_SECONDS else None

    def _run(self) -> None:
        try:
            self._answer = self._ask()
        except Exception:  # Whatever went wrong, the server is of no use.
            self._answer = None
        self._has_ended = True
