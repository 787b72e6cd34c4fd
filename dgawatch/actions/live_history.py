"""Check a file before it joins live history, from which nothing can be taken back."""

import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import redis
from numpy.typing import NDArray

from dgawatch.files.fleet_file import load_fleet, some_names, warn_of_unmatched
from dgawatch.files.names import tidy
from dgawatch.output import say
from dgawatch.settings import load_settings
from models.engine.state import NEVER_US
from models.errors import DgawatchError
from models.readings import SECOND_US, Readings, Source, to_datetime
from stream.kafka.decoding import CLOCK_TOLERANCE_US
from stream.kafka.topics import home_partition
from stream.messages import LIVE
from stream.settings import Settings
from stream.stores.state_store import StateStore, connect_redis


def check_live_history(readings: Readings, file: Path, is_named: bool) -> None:
    _refuse_future(readings)
    settings, names = load_settings(), readings.transformers
    fleet, newest_us = load_fleet(settings.fleet_file), _newest_us(names, settings)
    is_stranger = fleet.transformers and names[0] not in fleet.transformers
    if not is_named and names == [tidy(file.stem)] and is_stranger and newest_us.max() == NEVER_US:
        raise DgawatchError(
            f"Nothing was published: {names[0]!r} is the file's name, but it is not in the fleet "
            "file and has never reported. Say whose past this is with --transformer NAME."
        )
    say(f"Adding to the live history of {some_names(names)}.")
    warn_of_unmatched(fleet, names)
    if (is_late := readings.time_us < newest_us[readings.unit, readings.source]).any():
        late = some_names([names[unit] for unit in np.unique(readings.unit[is_late])])
        say(
            f"WARNING: {is_late.sum():,} of the readings are older than dgawatch's newest from "
            f"{late}. Any that are new go into history but are NOT JUDGED. `dgawatch backtest` "
            "judges the whole file. If they are laboratory samples, run this again with --lab."
        )


def _refuse_future(readings: Readings) -> None:
    """Workers would reject these rows, and the likely cause puts the others' times out too."""
    if ahead := (readings.time_us > time.time() * SECOND_US + CLOCK_TOLERANCE_US).sum():
        raise DgawatchError(
            f"Nothing was published: {ahead:,} of the readings are in the future, up to "
            f"{to_datetime(readings.time_us.max()):%Y-%m-%d %H:%M} UTC. Give --timezone or "
            "--date-order, or correct those rows."
        )


def _newest_us(names: list[str], settings: Settings) -> NDArray[np.int64]:
    """Return the time of each live transformer's newest reading from each source."""
    newest_us = np.full((len(names), len(Source)), NEVER_US, np.int64)
    partitions = defaultdict(list)
    for unit, name in enumerate(names):
        partitions[home_partition(name, settings.partitions)].append(unit)
    store = StateStore(connect_redis(settings))
    try:
        for partition, units in partitions.items():
            stored, _ = store.load(partition, [(LIVE, names[unit]) for unit in units])
            newest_us[units] = stored.states["last_us"]
    except redis.RedisError:  # Publishing needs only Kafka.
        say("Redis does not answer, so readings that are too old to be judged cannot be named.")
    return newest_us
