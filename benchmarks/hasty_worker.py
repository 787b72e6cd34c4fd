"""A deliberately wrong worker that acknowledges before it writes. The fault suite must catch it."""

import time
from collections import deque
from collections.abc import Mapping
from functools import partial

from dgawatch.settings import load_settings
from models.units import Fleet
from stream.kafka.decoding import Fetch
from stream.stores.state_store import Progress
from stream.worker.agent import run_worker
from stream.worker.processor import Processor

DELAY_SECONDS = 3
owed: deque[tuple[float, Fetch]] = deque()


class HastyProcessor(Processor):
    _repaying = False

    def process(self, fetch: Fetch, finished: Mapping[int, int] | None = None) -> None:
        owed.append((time.monotonic() + DELAY_SECONDS, fetch))

    def refresh(self) -> None:
        super().refresh()
        if self._repaying:
            return
        self._repaying = True
        try:
            self._repay()
        finally:
            self._repaying = False

    def _repay(self) -> None:
        while owed and owed[0][0] < time.monotonic():
            super().process(owed.popleft()[1])

    def ensure_states(self, partition: int, finished: int) -> Progress:
        return self._store.progress(partition)


if __name__ == "__main__":
    run_worker(settings := load_settings(), partial(HastyProcessor, settings, Fleet()))
