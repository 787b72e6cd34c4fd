"""What the fault suite and the soak send."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

import msgspec
import numpy as np

from models.readings import Readings
from simulator.fleet import simulate_fleet
from stream.kafka.outbox import Letter
from stream.kafka.topics import READINGS, home_partition
from stream.messages import LIVE, as_messages

READINGS_PER_UNIT = 1000
BAD_MESSAGES = 60
DISORDERLY_EVERY = 4
"""One unit in so many has late readings. The others' alerts can be foretold one by one."""


@dataclass(frozen=True)
class Traffic:
    """Live readings with repeated and late ones among them. Every name starts with `prefix`."""

    prefix: str
    readings: Readings

    def letters(self, start: float, end: float, partitions: int, packed: int = 1) -> list[Letter]:
        """Return the messages between two shares of the whole, with their part of the bad ones."""
        rows = np.arange(round(start * len(self.readings)), round(end * len(self.readings)))
        bad = range(round(start * BAD_MESSAGES), round(end * BAD_MESSAGES))
        messages = as_messages(self.readings.take(rows), LIVE, False, 0)
        by_name: dict[str, list[object]] = {}
        for message in messages:
            by_name.setdefault(message.transformer, []).append(message)
        values = [
            (name, msgspec.json.encode(own[first : first + packed] if packed > 1 else own[first]))
            for first in range(0, max(map(len, by_name.values()), default=0), packed)
            for name, own in by_name.items()
            if first < len(own)
        ]
        for turn, number in enumerate(bad):
            values.insert(turn * len(values) // len(bad), (str(number), self._bad_message(number)))
        return [(READINGS, home_partition(name, partitions), name, value) for name, value in values]

    def _bad_message(self, number: int) -> bytes:
        good = {"namespace": self.prefix, "transformer": "bad", "time": "2020-01-01T00:00:00Z"}
        flaws = [{"h2": -1}, {"ch4": "high"}, {"time": "2999-01-01T00:00:00Z"}, {"transformer": ""}]
        message = msgspec.json.encode(good | {"co": number} | flaws[number % len(flaws)])
        return message if number % 5 else message[:-1]


def make_traffic(
    prefix: str,
    readings: int,
    seed: int,
    faulty: float = 0.1,
    disorder: float = 0.01,
    oil_channels: bool = True,
) -> Traffic:
    units = round(1.05 * readings / READINGS_PER_UNIT)  # Silences take a few readings away.
    sent = simulate_fleet(
        units, READINGS_PER_UNIT / 6, seed=seed, end=datetime.now(UTC), faulty=faulty,
        fault_window=(0.05, 0.9), disorder=disorder, oil_channels=oil_channels,
    ).readings  # fmt: skip
    rows = np.arange(len(sent))
    orderly = np.flatnonzero(sent.unit % DISORDERLY_EVERY)
    rows[orderly] = orderly[np.argsort(sent.time_us[orderly], kind="stable")]
    names = [f"{prefix}{name}" for name in sent.transformers]
    return Traffic(prefix, replace(sent.take(rows), transformers=names))
