"""Take readings that a program has posted, and answer only once Kafka has them."""

import time
import uuid
from collections import defaultdict
from functools import cached_property
from typing import Any

import msgspec

from stream.kafka.decoding import Refusal, decode_each, refusal, reject
from stream.kafka.outbox import Letter, Outbox
from stream.kafka.topics import READINGS, REJECTS, ensure_topics, home_partition
from stream.messages import MAX_MESSAGE_BYTES, Reading
from stream.settings import Settings

MOST_READINGS = 10_000


class Intake:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def _outbox(self) -> Outbox:
        ensure_topics(self._settings)
        return Outbox(self._settings)

    def post(self, body: bytes, by: str) -> list[dict[str, Any]]:
        """Return each reading's acceptance or cause, or raise if any may not be safe."""
        now_ms = int(time.time() * 1000)
        items = [_signed(item, by, now_ms) for item in decode_each(body, now_ms, MOST_READINGS)]
        by_unit, letters = defaultdict(list), list[Letter]()
        for item in items:
            if isinstance(item, Refusal):  # Kept, since a sender may not look at the answer.
                rejected = reject(uuid.uuid4().hex, now_ms, item)
                letters.append((REJECTS, 0, None, msgspec.json.encode(rejected)))
            else:
                by_unit[item.transformer].append(item)
        for name, readings in by_unit.items():
            home = home_partition(name, self._settings.partitions)
            letters += [(READINGS, home, name, pack) for pack in _packs(readings)]
        self._outbox.deliver(letters)
        return list(map(_outcome, items))


def _signed(item: Reading | Refusal, by: str, now_ms: int) -> Reading | Refusal:
    """An operator's event is a change, and so is recorded under the login."""
    if isinstance(item, Refusal):
        return item
    item.load_id = 0
    if item.source in ("monitor", "lab"):
        item.remark = ""  # Nothing keeps it, and a long one could burst the message.
        return item
    item.remark = f"{by}: {item.remark}"
    refused = refusal(item, now_ms)
    return refused._replace(payload=msgspec.json.encode(item)) if refused else item


def _packs(readings: list[Reading]) -> list[bytes]:
    pack = msgspec.json.encode(readings)
    if len(pack) <= MAX_MESSAGE_BYTES:
        return [pack]
    return _packs(readings[: len(readings) // 2]) + _packs(readings[len(readings) // 2 :])


def _outcome(item: Reading | Refusal) -> dict[str, Any]:
    if isinstance(item, Reading):
        return {"accepted": True}
    reason = item.reason.encode(errors="replace").decode()
    return {"accepted": False, "cause": item.cause, "reason": reason}
