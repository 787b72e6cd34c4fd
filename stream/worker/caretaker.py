"""Find the transformers that need judging again, and take them in order of urgency."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from itertools import batched, groupby
from typing import Any, NoReturn

import msgspec
import psycopg
from psycopg.rows import dict_row

from models.names import clean_name
from stream.kafka.positions import Positions
from stream.kafka.topics import ALERTS, ASSESSMENTS, READINGS
from stream.messages import AlertMessage, UnitKey
from stream.patience import OUTAGES, patience
from stream.stores.changes import last_request, requests
from stream.stores.database import DatabaseUnavailable, connect, has_table
from stream.stores.fleet_store import fleet_digest, publish_fleet, settings_digest
from stream.stores.histories import ROWS_PER_READ, in_groups
from stream.stores.staleness import Need, Stale
from stream.stores.standing_alerts import AlertRecord, as_known
from stream.stores.state_store import Overtaken, Progress, Update
from stream.worker.desk import Desk, Outcome
from stream.worker.rejudging import HistoryBehind, Marks, judge_again, revise_rows

log = logging.getLogger(__name__)

LOOK_EVERY_SECONDS = 0.2
BACKFILL_PAUSE_NS = 2 * 10**9
WORK_PER_LOOK = 5
"""Looking over a large fleet's marks takes seconds, so so many times as long goes to the work."""
ROWS_PER_REVISION = 50_000  # The archiver's other work waits behind these.
HISTORY_LENGTHS = """
SELECT namespace, transformer, (SELECT count(*) FROM readings WHERE transformer_id = id)
FROM transformers WHERE id = ANY(%s)
"""
UNITS_PER_COUNT = 100
LAST_NOTICES = """
SELECT DISTINCT ON (namespace, transformer, kind) alerts.*
FROM alerts JOIN transformers USING (namespace, transformer)
WHERE kafka_partition = %s ORDER BY namespace, transformer, kind, sequence DESC
"""

type Job = tuple[Need, int, Marks]
"""Transformers of one partition that need the same."""


class Caretaker:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._store = desk, desk.store
        self._positions = Positions(desk.settings)
        self._caught_up_at: dict[int, int] = {}
        self._plans: dict[Need, tuple[list[int], float, Iterator[Job]]] = {}

    @patience(*OUTAGES, Overtaken, HistoryBehind)
    def run(self, partitions: Callable[[], Collection[int]]) -> NoReturn:
        """Look after this worker's partitions, in a thread of its own."""
        desk = self._desk
        try:
            with connect(desk.settings) as connection:
                desk.history_is_down = False
                while True:
                    desk.has_stale.clear()
                    if not self.take_turn(connection, partitions()):
                        desk.has_stale.wait(LOOK_EVERY_SECONDS)
        except DatabaseUnavailable, psycopg.OperationalError:
            desk.history_is_down = True
            raise

    def take_turn(self, connection: psycopg.Connection, partitions: Collection[int]) -> bool:
        """Do the most urgent piece of work, and return whether there was any."""
        if not has_table(connection, "to_judge"):
            return False  # The archiver has yet to upgrade the database.
        publish_fleet(connection, self._store.client)
        self._desk.refresh(every_seconds=0)
        self._caught_up_at = {p: at for p, at in self._caught_up_at.items() if p in partitions}
        ready = [partition for partition in partitions if self._is_ready(partition)]
        newest = last_request(connection)
        for partition in ready:
            self._note_requests(connection, partition, newest)
            self._note_settings(partition)
        return self._work(connection, ready, max(Need))

    def rebuild(self, partition: int, finished: int) -> Progress:
        """Judge a whole partition again, when Redis lacks its states or has an older format's.

        History may reach past offset `finished`. Those readings are delivered again, and found to
        be repeats. Until the last step the partition is not whole, so that nobody reads it.
        """
        desk = self._desk
        progress = self._store.save(
            partition, self._store.progress(partition), Update(), offset=None
        )
        if self._positions.unarchived(self._positions.ends([ASSESSMENTS, ALERTS], [partition])):
            raise HistoryBehind(f"Partition {partition} waits for the archiver before its rebuild")
        with connect(desk.settings) as connection:
            if has_table(connection, "readings"):  # A new database has nothing to judge.
                if not has_table(connection, "to_judge"):
                    raise HistoryBehind("The archiver has yet to upgrade the database")
                publish_fleet(connection, self._store.client)
                desk.refresh(every_seconds=0)
                newest, update = last_request(connection), self._all_stale(connection, partition)
                self._store.save(partition, progress, update, requests=newest, fleet=0)
                while self._work(connection, [partition], Need.new_settings):
                    desk.on_progress()
                if update.stale:
                    log.warning("Rebuilt partition %d from history", partition)
                if (progress := self._store.progress(partition)).revision is None:
                    raise Overtaken  # Redis was emptied again.
        self._store.drop_older_formats()
        return self._store.save(partition, progress, Update(), offset=finished, received_ms=0)

    def _all_stale(self, connection: psycopg.Connection, partition: int) -> Update:
        """Mark every transformer, and recall from the log what people have been told."""
        update, marks = Update(), self._store.entries("stale", partition)
        update.stale = dict.fromkeys(marks)
        own = "SELECT id FROM transformers WHERE kafka_partition = %s"
        ids = [number for (number,) in connection.execute(own, [partition])]
        for some in batched(ids, UNITS_PER_COUNT, strict=False):
            for namespace, name, rows in connection.execute(HISTORY_LENGTHS, [list(some)]):
                mark = Stale(Need.judgement, rows, rebuilt=True)
                update.stale[namespace, name] = mark.after(marks.get((namespace, name)))
            self._desk.on_progress()
        for row in connection.cursor(row_factory=dict_row).execute(LAST_NOTICES, [partition]):
            alert = as_known(msgspec.convert(row, AlertMessage))
            record = AlertRecord(alert, 0, None if alert.state == "firing" else 1)
            update.alerts.setdefault(record.unit, []).append(record)
        return update

    def _is_ready(self, partition: int) -> bool:
        """Wait until whatever a crashed worker published but did not save has been done again."""
        if partition not in self._caught_up_at:
            ends = self._positions.ends([READINGS], [partition])
            self._caught_up_at[partition] = ends.get((READINGS, partition), 0)
        offset = self._store.progress(partition).offset
        return offset is not None and offset >= self._caught_up_at[partition]

    def _note_requests(self, connection: psycopg.Connection, partition: int, newest: int) -> None:
        if (noted := self._store.progress(partition).requests) == newest:
            return
        marks: dict[UnitKey, Stale] = {}
        for key, change, handover in requests(connection, partition, noted, newest):
            changes = (change,) if change else ()
            mark = Stale(Need.judgement, 0, changes=changes, asked=True, handover=handover)
            marks[key] = mark.after(marks.get(key))
        units, _ = self._store.load(partition, list(marks))
        for key, rows in zip(units.keys, units.rows.tolist(), strict=True):
            marks[key] = msgspec.structs.replace(marks[key], rows=rows)
        self._mark(partition, marks, requests=newest)

    def _note_settings(self, partition: int) -> None:
        with self._desk.lock:
            fleet, version = self._desk.fleet, self._desk.live_fleet.version
        if self._store.progress(partition).fleet != fleet_digest(fleet):
            marks = {
                key: Stale(Need.new_settings, rows, changes=(version,))
                for key, digest, rows in self._store.each_settings(partition)
                if digest != settings_digest(fleet.settings_for(clean_name(key[1])))
            }
            self._mark(partition, marks, fleet=fleet_digest(fleet))

    def _mark(self, partition: int, marks: dict[UnitKey, Stale], **reached: Any) -> None:
        with self._desk.lock:
            progress = self._store.progress(partition)
            if progress.offset is None:
                raise Overtaken
            earlier = self._store.entries("stale", partition, list(marks))
            update = Update(stale={key: m.after(earlier.get(key)) for key, m in marks.items()})
            self._desk.commit(Outcome(partition, progress, update, reached=reached))

    def _work(self, connection: psycopg.Connection, partitions: list[int], up_to: Need) -> bool:
        planned_for, until, jobs = self._plans.get(up_to) or ([], 0, iter(()))
        is_current = planned_for == partitions and time.monotonic() < until
        if not (job := next(jobs, None) if is_current else None):
            began, jobs = time.monotonic(), self._jobs(partitions, up_to)
            job, now = next(jobs, None), time.monotonic()
            self._plans[up_to] = partitions, now + WORK_PER_LOOK * (now - began), jobs
        if job:
            need, partition, marks = job
            work = revise_rows if need >= Need.revised_rows else judge_again
            work(self._desk, self._positions, connection, partition, marks)
        return bool(job)

    def _jobs(self, partitions: list[int], up_to: Need) -> Iterator[Job]:
        """Yield the most urgent first, and of those the partition that has waited longest."""
        paused_since = time.time_ns() - BACKFILL_PAUSE_NS
        due = sorted(
            (mark.need, partition, mark.marked_ns, key, mark)
            for partition in partitions
            for key, mark in self._store.entries("stale", partition).items()
            if mark.need <= up_to and not (mark.backfill and mark.marked_ns > paused_since)
        )
        lots = [list(lot) for _, lot in groupby(due, lambda entry: entry[:2])]
        for lot in sorted(lots, key=lambda lot: (lot[0][0], lot[0][2])):
            (need, partition, *_), marks = lot[0], {key: mark for *_, key, mark in lot}
            most = ROWS_PER_REVISION if need >= Need.revised_rows else ROWS_PER_READ
            for group in in_groups({key: mark.rows for key, mark in marks.items()}, most):
                yield need, partition, {key: marks[key] for key in group}
