"""Judge a file's history with no servers, for the command and for notebooks alike."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgawatch.files.fleet_file import warn_of_unmatched
from dgawatch.files.options import ReadOptions
from dgawatch.files.reader import read_history
from dgawatch.files.sheets import File
from dgawatch.output import printable, say
from models.engine.backtest import judge_history
from models.learning.model import Model
from models.readings import Readings, to_datetime
from models.units import Fleet
from models.verdicts import Alert, Assessments, Quality

MOST_CONFLICTS_LISTED = 10


class Backtest(NamedTuple):
    readings: Readings
    assessments: Assessments
    alerts: list[Alert]
    states: NDArray[np.void]
    """Of each transformer, after its last reading."""
    fleet: Fleet


def backtest_file(file: File, options: ReadOptions, fleet: Fleet, model: Model) -> Backtest:
    readings = read_history(file, options, fleet)
    warn_of_unmatched(fleet, readings.transformers)
    states, assessments, alerts = judge_history(readings, model, fleet)
    for note in _repeat_notes(readings, assessments):
        say(f"{file}: {note}" if isinstance(file, Path) else note)
    return Backtest(readings, assessments, alerts, states, fleet)


def _repeat_notes(readings: Readings, assessments: Assessments) -> Iterator[str]:
    """Tell of rows that repeat a transformer, source and time. The readings are oldest first."""
    is_repeat = assessments.quality == Quality.duplicate
    if not is_repeat.any():
        return
    rows = readings.rows_at(readings.time_us[is_repeat])
    rows = rows[np.lexsort((readings.time_us[rows], readings.source[rows], readings.unit[rows]))]
    first = rows[np.maximum.accumulate(np.where(is_repeat[rows], 0, np.arange(len(rows))))]
    repeats, first = rows[is_repeat[rows]], first[is_repeat[rows]]
    again, before = readings.gases[repeats], readings.gases[first]
    differ = repeats[((again != before) & ~(np.isnan(again) & np.isnan(before))).any(axis=1)]
    if same := len(repeats) - len(differ):
        yield f"Rows that repeat an earlier row, and change nothing: {same:,}."
    for row in differ[:MOST_CONFLICTS_LISTED]:
        yield (
            f"{printable(readings.transformers[readings.unit[row]])} has a second reading at "
            f"{to_datetime(readings.time_us[row]):%Y-%m-%d %H:%M} UTC with other values. "
            "Only the first was judged."
        )
    if len(differ) > MOST_CONFLICTS_LISTED:
        yield (
            f"{len(differ):,} such rows in all. If the file holds several transformers, "
            "name their column with --column transformer=HEADER."
        )
