"""A running dgawatch as a command sees it: its stores, its names, and how to wait for it."""

import difflib
import getpass
import re
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Self

import psycopg

from models.errors import DgawatchError
from models.names import bare_name, clean_name
from models.units import Fleet
from stream.kafka.positions import Positions
from stream.kafka.topics import ALERTS, ASSESSMENTS, READINGS, home_partition
from stream.messages import LIVE, MAX_REMARK_LENGTH, AlertMessage, UnitKey
from stream.settings import Settings
from stream.stores.changes import changes_locked, last_request
from stream.stores.database import connect, migrate
from stream.stores.fleet_store import LiveFleet
from stream.stores.redis_client import connect_redis
from stream.stores.staleness import Need, Stale
from stream.stores.standing_alerts import open_alerts
from stream.stores.state_store import StateStore

PATIENCE_SECONDS = 60
NOTHING_DONE = "Nothing was changed"
IS_RECORDED = "It is recorded, but does not show yet"


class Site:
    """Each server is reached only once it is needed."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = StateStore(connect_redis(settings))
        self._fleet = LiveFleet(self.store.client, Fleet())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for name in ("database", "positions"):
            if name in vars(self):
                vars(self)[name].close()
        self.store.client.close()

    @cached_property
    def database(self) -> psycopg.Connection:
        connection = connect(self.settings)
        migrate(connection)
        return connection

    @cached_property
    def positions(self) -> Positions:
        return Positions(self.settings)

    def fleet(self) -> Fleet:
        """Return the settings in force."""
        return self._fleet()

    def home(self, name: str) -> int:
        return home_partition(name, self.settings.partitions)

    def stored_name(self, name: str, namespace: str = LIVE) -> str:
        """Return the name as history spells it, or refuse it."""
        self.wait_for_states()
        for spelling in (name, clean_name(name)):
            if spelling.encode(errors="replace").decode() != spelling:
                break
            if self.store.unit(namespace, spelling).keys:
                return spelling
        known = self.store.names(namespace)
        raise DgawatchError(
            f"No transformer named {name!r} has reported in the namespace {namespace!r}."
            f"{did_you_mean(name, known)} `dgawatch status` lists the names."
        )

    def marks(self, partition: int) -> dict[UnitKey, Stale]:
        return self.store.entries("stale", partition)

    def open_alerts(self, key: UnitKey) -> list[AlertMessage]:
        return list(open_alerts(self.store.alerts(key)).values())

    @contextmanager
    def changing(self) -> Iterator[psycopg.Connection]:
        """Make a change to all that has been accepted so far, and return once it shows."""
        database = self.database
        self.wait_for_history(NOTHING_DONE)
        with changes_locked(database):
            yield database
        self.wait_for_history(IS_RECORDED, revised=True)

    def wait_for_workers(self, meaning: str, partitions: Collection[int] = ()) -> None:
        """Return once every reading that Kafka has accepted so far is judged."""
        ends = self.positions.ends([READINGS], partitions or range(self.settings.partitions))

        def unjudged() -> int:
            reached = [self.store.progress(p).offset for p in range(self.settings.partitions)]
            waiting = sum(max(0, end - (reached[place[1]] or 0)) for place, end in ends.items())
            return waiting + self._unbuilt()

        wait_for_none(unjudged, f"{meaning}: no worker is judging readings.")

    def wait_for_states(self) -> None:
        """Just after a start or an upgrade, a worker is still rebuilding them."""
        if self.store.workers():
            wait_for_none(self._unbuilt, "The workers have not rebuilt the fleet's states.")

    def _unbuilt(self) -> int:
        """Count the partitions that are not whole, and the transformers that they wait for."""
        partitions = range(self.settings.partitions)
        unbuilt = [p for p in partitions if self.store.progress(p).offset is None]
        marks = [mark for partition in unbuilt for mark in self.marks(partition).values()]
        return len(unbuilt) + sum(mark.need < Need.revised_rows for mark in marks)

    def wait_for_archiver(self, meaning: str, seconds: float = PATIENCE_SECONDS) -> None:
        ends = self.positions.ends([ASSESSMENTS, ALERTS], range(self.settings.partitions))
        problem = f"{meaning}: the archiver is not storing results."
        wait_for_none(lambda: self.positions.unarchived(ends), problem, seconds)

    def wait_for_history(self, meaning: str, revised: bool = False) -> None:
        """Return once all so far is judged and archived, and each transformer's state is right.

        With `revised`, also wait for the assessments on the old rows of those judged again.
        """
        self.wait_for_workers(meaning)
        self.wait_for_archiver(meaning)  # It may ask for a transformer to be judged again.
        partitions, newest = range(self.settings.partitions), last_request(self.database)
        problem = f"{meaning}: no worker is judging history again."
        wait_for_none(
            lambda: sum(self.store.progress(p).requests < newest for p in partitions), problem
        )
        self.wait_for_marks(problem, Need.judgement)
        if revised:
            self.wait_for_marks(problem, Need.revised_rows)
        self.wait_for_archiver(meaning)

    def wait_for_marks(self, problem: str, need: Need, among: Collection[UnitKey] = ()) -> None:
        """Wait until the transformers that now have this need, or a greater, are past it."""

        def marked() -> set[UnitKey]:
            return {
                key
                for partition in range(self.settings.partitions)
                for key, mark in self.marks(partition).items()
                if mark.need <= need
            }

        left = marked() & set(among) if among else marked()

        def count() -> int:
            left.intersection_update(marked())
            return len(left)

        wait_for_none(count, problem)


def wait_for_none(
    count: Callable[[], int], problem: str, seconds: float = PATIENCE_SECONDS
) -> None:
    """Wait for a count to reach 0, for as long as it keeps moving."""
    last, deadline = None, 0.0
    while left := count():
        if left != last:
            last, deadline = left, time.monotonic() + seconds
        if time.monotonic() > deadline:
            raise DgawatchError(f"{problem} Start `dgawatch up`, or look at its logs.")
        time.sleep(0.05)


def require_author(by: str, reason: str) -> None:
    if not (by.strip() and reason.strip()):
        raise DgawatchError("--by and --reason cannot be blank: say who you are, and why.")
    text = f"{by}: {reason}"
    if len(text) > MAX_REMARK_LENGTH or text.encode(errors="replace").decode() != text:
        raise DgawatchError(
            f"--by and --reason must be text of under {MAX_REMARK_LENGTH} characters."
        )


def author(by: str, reason: str) -> str:
    """Return who is acting, where saying so and why is optional."""
    require_author(by := by or getpass.getuser(), reason or "None given")
    return by


def did_you_mean(name: str, known: Collection[str]) -> str:
    """Other numbers, or a further word, make another unit's name and not a misspelling."""
    numbers = _numbers(name)
    by_letters = {
        bare_name(other): other
        for other in known
        if (not numbers or _numbers(other) == numbers) and not name.startswith(f"{other} ")
    }
    nearest = difflib.get_close_matches(bare_name(name), by_letters, 1)
    return f" Did you mean {by_letters[nearest[0]]!r}?" if nearest else ""


def _numbers(name: str) -> list[str]:
    return [digits.lstrip("0") for digits in re.findall(r"\d+", name)]
