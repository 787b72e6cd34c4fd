"""Put one monitor's points through the step that makes readings, and keep the outcome on disk."""

import logging
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from stream.messages import Reading
from stream.sources import points
from stream.sources.points import Latest, Point, Rules, Step
from stream.sources.spool import Spool

log = logging.getLogger(__name__)


class Unreadable(Exception):
    """A source failed, and the message says how."""


def cause_of(error: Exception) -> str:
    """Return a library's error in words that fit within a sentence."""
    usual = "no answer" if isinstance(error, TimeoutError) else type(error).__name__
    return str(error).rstrip(".") or usual


class Measurement(NamedTuple):
    values: dict[str, float]
    """Only those that can be trusted."""
    problem: str = ""


class Recorder:
    """With no spool it only remembers, as `poll --check` needs."""

    def __init__(self, transformer: str, rules: Rules, spool: Spool | None) -> None:
        self.transformer, self.rules, self._spool = transformer, rules, spool
        self.latest = spool.latest(transformer) if spool else Latest()
        self.is_check = spool is None
        self.problem = ""

    def receive(self, *messages: Iterable[Point]) -> None:
        """Return once the points are on disk, in one write, so that they can be acknowledged."""
        latest, taken = self.latest, []
        for message in messages:
            latest, finished = points.receive(self.rules, latest, message, datetime.now(UTC))
            taken += finished
        self.keep((latest, taken))

    def settle(self) -> None:
        self.keep(points.settle(self.rules, self.latest, datetime.now(UTC)))

    def connected(self, missed_nothing: bool) -> None:
        self.latest = points.resume(self.latest, datetime.now(UTC))
        if not missed_nothing:
            self.keep(points.lose_track(self.rules, self.latest))

    def keep(self, step: Step) -> None:
        latest, taken = step
        if self._spool and latest != self.latest:
            readings = [
                replace(Reading(self.transformer, time), **values) for time, values in taken
            ]
            self._spool.add(self.transformer, readings, latest)
        self.latest = latest

    def report(self, problem: str) -> None:
        """Log a problem when it starts, and when it ends."""
        if problem != self.problem and not self.is_check:
            if problem:
                log.warning("%s: %s.", self.transformer, problem)
            else:
                log.info("%s: reading normally again.", self.transformer)
        self.problem = problem
