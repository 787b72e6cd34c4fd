"""Every use of Faust's and aiokafka's private hooks. Both are pinned; the fault suite guards this.

Faust spends about 45 µs on each event, so each partition's fetch is folded into one event.
Faust may also drop a queued event and then commit past it. Here nothing more is fetched until
the folds handed out are settled, and one that was never acknowledged is fetched again.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiokafka
import faust
from aiokafka.consumer.fetcher import FetchResult, PartitionRecords
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from stream.kafka.decoding import Fetch, Record

DROPPED_AFTER_SECONDS = 1.0
WAITING_FETCH_SECONDS = 3.0
TOP_UP_SECONDS, SMALL_FETCH_RECORDS = 0.01, 1000
FETCH_BYTES = 16 * 2**20
"""A backlog comes a partition at a time, so that a state is loaded once for many readings."""
SPARE_BYTES = 2**17
"""Room in the same fetch for the live readings of the other partitions."""


@dataclass(frozen=True, slots=True)
class Fold:
    records: Sequence[Record]
    fetch: dict[int, Sequence[Record]]
    """Every partition's records. The folds of a fetch share it, and the first takes them all."""


class FoldingConsumer(driver.Consumer):
    """Valid only for one agent, of concurrency 1, that reads through `fetches`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.agent_busy = False
        self._unsettled: dict[TP, int] = {}
        self._settled_one = asyncio.Event()
        self._finished: dict[TP, int] = {}

    def finished_offsets(self) -> dict[int, int]:
        """Return, for each assigned partition, the offset before which all work is known done."""
        return {
            tp.partition: max(self._finished.get(tp, 0), self._committed_offset.get(tp) or 0)
            for tp in self.assignment()
        }

    async def _getmany(self, active_partitions: Any, timeout: float) -> Any:
        await self._settle()
        fetched = dict(await super()._getmany(active_partitions, timeout))
        self._unsettled = {tp: records[0].offset for tp, records in fetched.items()}
        if _is_small_and_stale(fetched):
            more = await super()._getmany(active_partitions, TOP_UP_SECONDS)
            for tp, records in more.items():
                own = fetched.setdefault(tp, [])
                last = own[-1].offset if own else -1  # A rebalance may have gone back.
                own += [record for record in records if record.offset > last]
                self._unsettled[tp] = own[0].offset
        fetch: dict[int, Sequence[Record]] = {tp.partition: own for tp, own in fetched.items()}
        return {tp: [Fold(records, fetch)] for tp, records in fetched.items()}

    async def _settle(self) -> None:
        while self._unsettled:
            self._settled_one.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._settled_one.wait(), DROPPED_AFTER_SECONDS)
            if not (self._settled_one.is_set() or self.agent_busy):
                dropped, self._unsettled = self._unsettled, {}
                await self.seek_wait(
                    {tp: at for tp, at in dropped.items() if tp in self.assignment()}
                )

    def _to_message(self, tp: TP, fold: Any) -> ConsumerMessage:
        return ConsumerMessage(
            tp.topic, tp.partition, fold.records[-1].offset, 0.0, 0, None, None, fold, None, 0, 0,
            tp, generation_id=self.app.consumer_generation_id,
        )  # fmt: skip

    def ack(self, message: Any) -> bool:
        self._finished[message.tp] = message.offset + 1
        if self._unsettled.get(message.tp) == message.value.records[0].offset:
            del self._unsettled[message.tp]
        self._settled_one.set()
        return super().ack(message)

    def _new_offset(self, tp: TP) -> int | None:
        self._acked_index.pop(tp, None)
        acked, self._acked[tp] = self._acked[tp], []
        return max(acked) + 1 if acked else None

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        """The offsets between two folds are inside the second, and are no gap."""


def _is_small_and_stale(fetched: Mapping[TP, Sequence[Record]]) -> bool:
    """It came while the last was being judged. What has arrived since would wait a turn more."""
    if not 0 < sum(map(len, fetched.values())) < SMALL_FETCH_RECORDS:
        return False
    records = [record for own in fetched.values() for record in own]
    age = time.time() - max(record.timestamp for record in records) / 1000
    return age > TOP_UP_SECONDS and sum(len(r.value or b"") for r in records) < SPARE_BYTES


@dataclass(slots=True)
class _NoReadings:
    """A record in place of the marker that ends a producer's transaction."""

    offset: int
    timestamp: int
    value: bytes | None = b"[]"


_fetched_records = FetchResult.getall


def _records_to_the_end(result: Any, max_records: int | None = None) -> list[Record]:
    """aiokafka skips markers. One left at a partition's end would count as lag for ever."""
    if (source := result._partition_records) is None:
        return []
    start = source.next_fetch_offset
    records = _fetched_records(result, max_records)
    if source.next_fetch_offset > (records[-1].offset + 1 if records else start):
        received_ms = records[-1].timestamp if records else int(time.time() * 1000)
        records.append(_NoReadings(source.next_fetch_offset - 1, received_ms))
    return records


def _time_in_hand(result: Any) -> float:
    """Fetch no more while one fetch waits. Several would fill memory, and be cut into halves."""
    return max(0, WAITING_FETCH_SECONDS - (time.monotonic() - result._created))


class _CommittedOnly(aiokafka.AIOKafkaConsumer):
    """Faust has no setting for these, and would hand over readings of aborted transactions."""

    def __init__(self, *topics: str, **options: Any) -> None:
        ours = {"isolation_level": "read_committed", "fetch_max_bytes": FETCH_BYTES + SPARE_BYTES}
        super().__init__(*topics, **options | ours)


class _FoldingTransport(driver.Transport):
    Consumer = FoldingConsumer


class _ConsumerOnly(BootStrategy):
    enable_kafka_producer = False  # Faust's producer does not report failed deliveries.
    enable_web = False


class FoldingApp(faust.App):
    BootStrategy = _ConsumerOnly
    consumer: FoldingConsumer

    def _new_transport(self) -> Any:
        # aiokafka copies each parsed record into a dataclass, which costs more than judging it.
        PartitionRecords._consumer_record = lambda self, tp, record: record
        FetchResult.getall, FetchResult.calculate_backoff = _records_to_the_end, _time_in_hand
        aiokafka.AIOKafkaConsumer = _CommittedOnly
        return _FoldingTransport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """There are no tables, so nothing needs a folder."""


class PassThrough(faust.Schema):
    """Faust would drop a message that it cannot decode, so it decodes nothing."""

    def loads_key(self, app: Any, message: Any, **_: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


async def fetches(stream: Any) -> AsyncIterator[Fetch]:
    """Yield each fetch. Its folds are acknowledged only when the caller comes back for the next."""
    stream = stream.noack()
    consumer: Any = stream.app.consumer
    async for event in stream.events():
        waiting = event.message.value.fetch
        own = consumer.finished_offsets().keys() | {event.message.partition}
        if fetch := {partition: waiting[partition] for partition in waiting.keys() & own}:
            consumer.agent_busy = True
            yield fetch
            consumer.agent_busy = False
            for partition in fetch:  # Only now, in case the caller is cancelled.
                del waiting[partition]
        await stream.ack(event)
