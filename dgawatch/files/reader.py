"""Read a user's file as a history, as lone samples or as labelled cases."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dgawatch.files.labels import fault_class
from dgawatch.files.options import ReadOptions
from dgawatch.files.rows import Rows, rearranged
from dgawatch.files.sheets import read_rows
from dgawatch.files.times import NO_TIME
from models.gases import GASES
from models.readings import Readings, Source, to_datetime


@dataclass(frozen=True)
class Samples:
    """Rows in file order."""

    gases: NDArray[np.float64]
    transformers: list[str]
    unit: NDArray[np.int32]
    times: list[datetime | None]
    lines: NDArray[np.uint32]

    def __len__(self) -> int:
        return len(self.unit)


@dataclass(frozen=True)
class Cases:
    """Labelled rows in file order, with either gases or the three ratios."""

    gases: NDArray[np.float64] | None
    ratios: NDArray[np.float64] | None
    labels: NDArray[np.str_]
    """N, PD, D1, D2, T1, T2, T3, T1T2 or DT; any other label stays as written."""
    groups: NDArray[np.str_] | None
    sources: NDArray[np.str_] | None
    transformers: list[str | None]
    times: list[datetime | None]
    lines: NDArray[np.uint32]

    def __len__(self) -> int:
        return len(self.labels)


def read_history(path: Path, options: ReadOptions) -> Readings:
    """Return the file's readings, oldest first."""
    rows = read_rows(path, options, "history")
    if (rows.time_us[1:] < rows.time_us[:-1]).any():
        rows = rearranged(rows, np.argsort(rows.time_us, kind="stable"))
    # Workers refuse an operator event that does not say where it came from.
    events = np.flatnonzero(rows.source >= Source.acknowledge).tolist()
    remarks = dict.fromkeys(events, "Recorded in an imported file")
    return Readings(rows.transformers, rows.unit, rows.time_us, rows.values, rows.source, remarks)


def read_samples(path: Path, options: ReadOptions) -> Samples:
    rows = read_rows(path, options, "samples")
    return Samples(rows.values, rows.transformers, rows.unit, _datetimes(rows), rows.lines)


def read_cases(path: Path, options: ReadOptions) -> Cases:
    rows = read_rows(path, options, "cases")
    spellings, spelling = np.unique(rows.texts["label"], return_inverse=True)
    has_gases = rows.values.shape[1] == len(GASES)
    return Cases(
        gases=rows.values if has_gases else None,
        ratios=None if has_gases else rows.values,
        labels=np.array([fault_class(label) for label in spellings])[spelling],
        groups=rows.texts.get("group"),
        sources=rows.texts.get("sources"),
        transformers=[rows.transformers[unit] or None for unit in rows.unit],
        times=_datetimes(rows),
        lines=rows.lines,
    )


def _datetimes(rows: Rows) -> list[datetime | None]:
    return [None if time == NO_TIME else to_datetime(time) for time in rows.time_us.tolist()]
