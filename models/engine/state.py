"""All that the engine remembers about one unit, as a record of fixed size.

A field named `*day` is a sample time in days since 1970, `*minute` the same in whole minutes, and
`*days` a duration. A set of gases is a bit mask over `JUDGED_GASES`. Histories are newest first.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.channels import OIL_CHANNELS
from models.gases import CO, FAULTS, GASES, JUDGED_GASES, NO_FAULT
from models.readings import Source
from models.verdicts import KINDS, Quality, Status

STATE_FORMAT = 2

type Record = Any
"""One element of a structured array. Compiled code reads its fields as attributes."""

GAS_COUNT = len(JUDGED_GASES)
WATER_SLOT, SLOTS = GAS_COUNT, GAS_COUNT + 1
"""Water has evidence, levels and alerts as a gas does, in the slot after the last gas's."""
ALL_GASES, FAULT_GAS_MASK = (1 << GAS_COUNT) - 1, (1 << CO) - 1
LEVEL, GASSING, ACETYLENE, MONITOR, MOISTURE = range(len(KINDS))
WINDOWS = WEEK, MONTH, QUARTER = range(3)
DAILY_POINTS, TEN_DAY_POINTS, RECENT_POINTS, LOG_POINTS, GAP_POINTS = 10, 13, 4, 10, 5
NEVER_US = np.iinfo(np.int64).min
DAY_MINUTES = 1440

# Compiled code stores and compares plain integers.
NORMAL, CAUTION, UNKNOWN, WARNING, ALARM = map(int, Status)
GOOD, DUPLICATE, LATE, MISSING, DROPOUT, COLLAPSE, FROZEN, SUSPECT = map(int, Quality)
FROM_MONITOR, FROM_LAB, CLOSE, DEGASSING, CALIBRATION, ACKNOWLEDGE = map(int, Source)
SILENCE = len(Quality)
"""A monitor's trouble is a `Quality`, or this."""
BY_SAMPLES = len(WINDOWS)
"""A rise was measured over one of the `WINDOWS`, or by this."""
NOTHING, RAISED, WORSENED, EASED, ENDED, CLOSED, LATCH = range(7)
"""What the life cycle can do to an alert."""

_TRACK = np.dtype(
    [
        ("reported_day", "<f8"),
        ("changed_day", "<f8"),
        ("trusted_day", "<f8"),
        ("calm_day", "<f8"),  # When the gas was last not rising.
        ("fell_day", "<f8"),  # For acetylene in samples, when it last held its `peak`.
        ("reported", "<f4"),  # The last value, trusted or not.
        ("recent", "<f4", RECENT_POINTS),  # The last trusted values.
        ("recent_minute", "<i4", RECENT_POINTS),
        ("median", "<f4"),  # Of the last three.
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
        ("ceiling", "<f4"),  # The highest new baseline that recorded work can explain.
        ("before_fall", "<f4"),
        ("before_degassing", "<f4"),
        ("repeats", "<u4"),  # Readings since the value changed.
        ("longest_run", "<f4"),  # The most readings that one value has lately lasted.
        ("skipped", "<u4"),  # Readings since the gas was last in one.
        ("usually_skipped", "<f4"),
        ("count", "u1"),  # Each of these three stops at a cap. Readings since the baseline began.
        ("learned", "u1"),  # Readings that have taught the noise.
        ("changes", "u1"),
    ]
)
"""One gas of a monitor that reads often enough to show a trend."""

_RISE = np.dtype(
    [
        ("from_ppm", "<f4"),  # NaN if the first reading was already high.
        ("from_minute", "<i4"),
        ("to_ppm", "<f4"),
        ("to_minute", "<i4"),
        ("limit", "<f4"),
        ("window", "u1"),
        ("from_source", "u1"),
    ]
)
"""Two real readings, and the limit that the change between them passed."""

_EVIDENCE = np.dtype(
    [
        ("ppm", "<f4"),  # The last trusted reading.
        ("minute", "<i4"),
        ("log_ppm", "<f4", LOG_POINTS),  # Real readings, ever further apart.
        ("log_minute", "<i4", LOG_POINTS),
        ("rise", _RISE),
        ("explained", "<f4"),  # A rise up to this level is not news.
        ("onset", "<f4"),  # The level before the latest event.
        ("peak", "<f4"),  # Where a rising gas last rose further. Acetylene: the level last held.
        ("quiet_days", "<f4"),
        ("high_limit", "<f4"),  # The limit that the gas is above.
        ("low_days", "<f4"),
        ("high_status", "u1"),
        ("logged", "u1"),
    ]
)
"""What one witness has shown of one gas."""

_WITNESS = np.dtype(
    [
        ("last_us", "<i8"),  # The last row that had gases, or should have had.
        ("rose_day", "<f8"),  # When gassing began, or another gas took off.
        ("arced_day", "<f8"),  # When there was last new acetylene that nobody has accepted.
        ("gases", _EVIDENCE, SLOTS),
        ("gap_days", "<f4", GAP_POINTS),
        ("interval_days", "<f4"),
        ("old_acetylene", "<f4"),
        ("patience_days", "<f4"),
        ("water_celsius", "<f4"),  # The oil's temperature when water was last read.
        ("usual_ratio", "<f4"),  # A tap changer's C2H4/C2H2 in health, or 0.
        ("high_ratio", "<f4"),  # The same when it was last found high, or twice as high.
        ("rising", "u1"),  # These six are sets of gases.
        ("rose", "u1"),  # Those of the latest gassing, even if it is over.
        ("over_typical", "u1"),
        ("creeping", "u1"),
        ("unconfirmed", "u1"),
        ("lacking", "u1"),  # Those that the last reading should have shown, and did not.
        ("quality", "u1"),  # Of the last reading.
    ]
)
"""The monitor or the laboratory."""

_LOAD_SUMS = (
    "day_total day_count yesterday days heating gain heating_variance gain_variance covariance"
)
_LOAD = np.dtype([(name, "<f4") for name in _LOAD_SUMS.split()] + [("is_followed", "u1")])

_ALERT = np.dtype(
    [
        ("since_us", "<i8"),
        ("notified_us", "<i8"),
        ("told_ppm", "<f4", SLOTS),  # The levels and the pace at the last notice.
        ("told_pace", "<f4"),
        ("held", "u1", (2, SLOTS)),  # The status that each witness gives each gas.
        ("gases", "u1", 2),  # All that each witness has named since the alert was raised.
        ("status", "u1"),  # NORMAL when no alert of this kind stands.
        ("latched", "u1"),
        ("change", "u1"),  # What the last notice was.
    ]
)

STATE_DTYPE = np.dtype(
    [
        ("last_us", "<i8", len(Source)),
        ("last_severity", "<f8"),  # Tells apart laboratory samples of one time.
        ("witnesses", _WITNESS, 2),
        ("alerts", _ALERT, len(KINDS)),
        ("readings", "<u4"),
        ("gases", "<f4", len(GASES)),  # The last trusted values: the monitor's, if there is one.
        ("oil", "<f4", len(OIL_CHANNELS)),
        ("accepted", "<f4", SLOTS),  # The levels that a person has accepted.
        ("worsened_day", "<f8"),
        ("status", "u1"),
        ("announced", "u1"),  # The kinds of alert that the row being judged has changed.
        # The monitor's trends.
        ("tracks", _TRACK, GAS_COUNT),
        ("daily_day", "<f8", DAILY_POINTS),
        ("ten_daily_day", "<f8", TEN_DAY_POINTS),
        ("base_day", "<f8", len(WINDOWS)),
        ("stretch", "<f4", len(WINDOWS)),  # Each window's limit, in weekly limits.
        ("connected_day", "<f8"),
        ("opened_day", "<f8"),  # The first and last trusted readings of the day being averaged.
        ("trusted_day", "<f8"),
        ("load", _LOAD),
        # The monitor's health.
        ("changed_day", "<f8"),
        ("trouble_day", "<f8"),
        ("failed_day", "<f8"),
        ("steady_day", "<f8"),
        ("held_days", "<f4"),
        ("trouble_score", "<f4"),
        ("healthy_days", "<f4"),
        ("spike_share", "<f4"),
        ("repeats", "<u4"),
        ("steady_count", "<u4"),
        ("trouble", "u1"),  # GOOD unless it has lasted.
        ("troubled_gases", "u1"),
        ("relapsed", "u1"),  # The monitor failed again soon after the last time.
        ("dead", "u1"),
        ("dead_before_collapse", "u1"),
        ("collapsed", "u1"),
        # Work on the oil and the monitor.
        ("degassed_day", "<f8"),  # When the monitor's gases fell, recorded or not.
        ("works_end_day", "<f8"),
        ("degassed_share", "<f4"),
        ("degassing_unproven", "u1"),
        ("recorded_work", "u1"),  # Operator events that wait for the monitor's next reading.
        # Samples.
        ("o2_n2", "<f4", 3),
        ("sealed", "u1"),  # By O2/N2.
        ("ieee_status", "u1"),
        ("ieee_findings", "u1", 4),  # The gases beyond each of Tables 1 to 4.
        ("ieee_rates", "<f4", GAS_COUNT),  # In ppm a year. NaN where there are too few samples.
        ("ieee_samples", "u1", GAS_COUNT),  # How many are behind each rate.
        ("disputed", "u1"),  # The gases on which monitor and laboratory disagree.
        ("uncompared", "u1"),  # Those of the last sample that no reading has been set against.
        ("disputed_ppm", "<f4", GAS_COUNT),  # The monitor's side.
        ("disputed_minute", "<i4", GAS_COUNT),
        # The fault's name.
        ("diagnosed_day", "<f8"),
        ("probabilities", "<f4", len(FAULTS)),
        ("named_ppm", "<f4", CO),  # The gas that it was named from.
        ("model_version", "<i4"),
        ("fault", "i1"),
        ("named_from_added", "u1"),
    ]
)

SEEN_DTYPE = np.dtype(
    [
        ("day", "f8"),
        ("minute", "i8"),
        ("source", "i8"),
        ("sparse", "i8"),  # A sample, with no trend around it.
        ("trusted", "i8"),
        ("leapt", "i8"),  # Gases in a jump so large and coherent that it needs no second reading.
        ("degassed", "i8"),  # This reading shows that the oil was degassed.
        ("confirms", "i8"),  # It bears out the suspect readings before it.
        ("ppm", "f8", GAS_COUNT),
        ("least", "f8", SLOTS),  # The trusted readings show at least so much,
        ("most", "f8", SLOTS),  # at most so much,
        ("level", "f8", SLOTS),  # and probably this.
        ("watched_days", "f8", SLOTS),  # For how long a live value has newly been shown.
    ]
)
"""What `trust` hands to `conditions` about one reading."""

FINDING_DTYPE = np.dtype(
    [
        ("yes", "i8"),
        ("no", "i8"),  # Of a gas in neither set, the condition cannot tell.
        ("new_event", "i8"),
        ("pace", "f8"),  # Of the fastest gas, in least weekly rises a week. 0 if not measured.
        ("status", "i8", SLOTS),
    ]
)
"""What one condition hands to `life_cycle`."""


def _blank(records: NDArray[np.void]) -> NDArray[np.void]:
    for name in records.dtype.names or ():
        if records[name].dtype.names:
            _blank(records[name])
        elif name.endswith("day"):
            records[name] = -np.inf
    return records


_NEW = _blank(np.zeros(1, STATE_DTYPE))
_NEW["last_us"] = _NEW["witnesses"]["last_us"] = NEVER_US
_NEW["oil"] = np.nan
_NEW["status"], _NEW["fault"] = UNKNOWN, NO_FAULT
_NEW["gases"] = _NEW["probabilities"] = _NEW["o2_n2"] = _NEW["tracks"]["reported"] = np.nan
_NEW["witnesses"]["gases"]["ppm"] = _NEW["witnesses"]["old_acetylene"] = np.nan
_NEW["tracks"]["ceiling"] = np.inf


def new_states(count: int) -> NDArray[np.void]:
    """Return the states of transformers that have never reported."""
    return np.tile(_NEW.view(np.uint8), count).view(STATE_DTYPE)
