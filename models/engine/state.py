"""All that the engine remembers about one transformer, as a record of fixed size.

A field named `*_day` is a sample time in days since 1970, and `*_days` is a duration.
A set of gases is a bit mask over `JUDGED_GASES`.
"""

from typing import Any, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from models.gases import FAULTS, GASES, JUDGED_GASES, NO_FAULT
from models.readings import Source
from models.verdicts import AlertKind, Quality, Status

STATE_FORMAT = 1

Record: TypeAlias = Any
"""One element of a structured array. Compiled code reads its fields as attributes."""

GAS_COUNT = len(JUDGED_GASES)
KINDS: tuple[AlertKind, ...] = get_args(AlertKind)
LEVEL, GASSING, ACETYLENE, MONITOR = range(len(KINDS))
WINDOWS = WEEK, MONTH, QUARTER = range(3)
DAILY_POINTS, TEN_DAY_POINTS, SAMPLE_POINTS, GAP_POINTS = 10, 13, 6, 5
NEVER_US = np.iinfo(np.int64).min

# Compiled code stores and compares plain integers.
NORMAL, CAUTION, UNKNOWN, WARNING, ALARM = map(int, Status)
GOOD, DUPLICATE, LATE, MISSING, DROPOUT, COLLAPSE, FROZEN, SUSPECT = map(int, Quality)
FROM_MONITOR, FROM_LAB, ACKNOWLEDGE, DEGASSING, CALIBRATION = map(int, Source)
SILENCE = len(Quality)
"""A monitor's trouble is a `Quality`, or this."""
BY_TREND, BY_TABLE_3, BY_TABLE_4 = range(3)

_TRACK = np.dtype(
    [
        ("reported_day", "<f8"),
        ("trusted_day", "<f8"),
        ("calm_day", "<f8"),  # When the gas was last not rising.
        ("fell_day", "<f8"),
        ("reported", "<f4"),  # The last value, trusted or not.
        ("recent", "<f4", 3),  # The last trusted values. Every history is newest first.
        ("median", "<f4"),
        ("level", "<f4"),  # The median, smoothed.
        ("noise", "<f4"),  # Scatter from one reading to the next.
        ("wander", "<f4"),  # Scatter from one day's mean to another's.
        ("day_total", "<f4"),
        ("day_count", "<f4"),
        ("daily", "<f4", DAILY_POINTS),
        ("ten_daily", "<f4", TEN_DAY_POINTS),
        ("settled", "<f4"),  # The level over the last three days.
        ("usual", "<f4"),  # The level over the last few weeks.
        ("highest", "<f4"),
        ("base", "<f4", len(WINDOWS)),  # The level at the start of each window.
        ("allowed", "<f4", len(WINDOWS)),  # The rise over each window that is not yet gassing.
        ("step", "<f4"),  # The same for a sudden change.
        ("explained", "<f4"),  # Gas up to this level is not news.
        ("before_fall", "<f4"),
        ("before_degassing", "<f4"),
        ("peak", "<f4"),  # Where the gas last made headway under a gassing alert.
        ("onset", "<f4"),  # The level before the event that is alerted.
        ("rose_from", "<f4"),  # The last notice's evidence.
        ("rose_to", "<f4"),
        ("rose_limit", "<f4"),
        ("rose_days", "<f4"),
        ("count", "<u2"),  # Readings since the baseline began, up to a cap.
        ("learned", "<u2"),  # Readings that have taught the noise, up to a cap.
        ("repeats", "<u4"),
    ]
)

_SAMPLE_LOG = np.dtype(
    [
        ("day", "<f8", SAMPLE_POINTS),
        ("ppm", "<f4", (GAS_COUNT, SAMPLE_POINTS)),
        ("gap_days", "<f4", GAP_POINTS),
        ("interval_days", "<f4"),
        ("acetylene", "<f4"),  # The old acetylene, by this source's measure.
        ("over_typical", "u1"),
        ("creeping", "u1"),
        ("unconfirmed", "u1"),
        ("untrusted", "u1"),
    ]
)

_ALERT = np.dtype(
    [
        ("notified_day", "<f8"),
        ("quiet_days", "<f4"),
        ("status", "u1"),  # NORMAL when no alert of this kind stands.
        ("gases", "u1"),
        ("source", "u1"),
        ("cause", "u1"),
    ]
)

STATE_DTYPE = np.dtype(
    [
        ("last_us", "<i8", len(Source)),
        ("tracks", _TRACK, GAS_COUNT),
        ("logs", _SAMPLE_LOG, 2),  # The monitor's, then the laboratory's.
        ("alerts", _ALERT, len(KINDS)),
        ("daily_day", "<f8", DAILY_POINTS),
        ("ten_daily_day", "<f8", TEN_DAY_POINTS),
        ("base_day", "<f8", len(WINDOWS)),
        ("connected_day", "<f8"),
        ("baseline_day", "<f8"),
        ("opened_day", "<f8"),  # The first and last trusted readings of the day being averaged.
        ("trusted_day", "<f8"),
        ("changed_day", "<f8"),
        ("trouble_day", "<f8"),
        ("steady_day", "<f8"),
        ("degassed_day", "<f8"),
        ("works_end_day", "<f8"),
        ("diagnosed_day", "<f8"),
        ("gases", "<f4", len(GASES)),  # The last trusted values.
        ("level_ppm", "<f4", GAS_COUNT),  # The values that raised the level alert.
        ("probabilities", "<f4", len(FAULTS)),
        ("held_days", "<f4"),
        ("trouble_score", "<f4"),
        ("spike_share", "<f4"),
        ("degassed_share", "<f4"),
        ("patience_days", "<f4"),
        ("repeats", "<u4"),
        ("steady_count", "<u4"),
        ("model_version", "<i4"),
        ("status", "u1"),
        ("fault", "i1"),
        ("announced", "u1"),  # The kinds of alert that the row being judged has changed.
        ("troubled_gases", "u1"),
        ("collapsed", "u1"),
        ("degassing_unproven", "u1"),
        ("recorded_work", "u1"),  # An operator event that waits for the next reading.
        ("no_trend_alarm", "u1"),
        ("relapsed", "u1"),  # The monitor alert came back soon after the one before.
    ]
)


def _blank(records: NDArray[np.void]) -> NDArray[np.void]:
    for name in records.dtype.names or ():
        if records[name].dtype.names:
            _blank(records[name])
        elif name.endswith("day"):
            records[name] = -np.inf
    return records


_NEW = _blank(np.zeros(1, STATE_DTYPE))
_NEW["last_us"] = NEVER_US
_NEW["status"], _NEW["fault"] = UNKNOWN, NO_FAULT
_NEW["gases"] = _NEW["probabilities"] = np.nan
_NEW["logs"]["ppm"] = _NEW["logs"]["acetylene"] = _NEW["tracks"]["reported"] = np.nan


def new_states(count: int) -> NDArray[np.void]:
    """Return the states of transformers that have never reported."""
    return np.tile(_NEW.view(np.uint8), count).view(STATE_DTYPE)
