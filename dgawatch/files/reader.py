"""Read a user's file as a history, as lone samples or as labelled cases."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgawatch.files.labels import fault_class
from dgawatch.files.names import Unit, split_compartment, under_known_names
from dgawatch.files.options import ReadOptions
from dgawatch.files.rows import Purpose, Rows, rearranged
from dgawatch.files.sheets import File, called, read_rows
from dgawatch.files.times import NO_TIME
from dgawatch.output import say
from models.errors import DgawatchError
from models.gases import GASES
from models.names import COMPARTMENT_WORDS
from models.readings import MAX_NAME_LENGTH, Readings, Source, to_datetime
from models.units import Fleet
from models.verdicts import KINDS, AlertKind


@dataclass(frozen=True)
class Samples:
    """Rows in file order."""

    gases: NDArray[np.float64]
    transformers: list[str]
    unit: NDArray[np.int32]
    times: list[datetime | None]
    lines: NDArray[np.uint32]
    oil: NDArray[np.float64] | None
    """As in `Readings`."""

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


def read_history(file: File, options: ReadOptions, fleet: Fleet | None = None) -> Readings:
    """Return the file's readings and events in sample order, under the fleet's names."""
    return _history(file, _named_rows(file, options, "history", fleet))


def read_live_history(
    file: File, options: ReadOptions, fleet: Fleet, stored: Collection[str]
) -> tuple[Readings, list[Unit]]:
    """Return the same, and the units. They may also take the `stored` names of live history.

    A monitor's times do not pass as UTC for want of a zone.
    """
    rows = _named_rows(file, options, "history", fleet, stored, is_live=True)
    if (unsure := rows.extra.get("zoneless", False) & (rows.source == Source.monitor)).any():
        raise DgawatchError(
            f"{called(file)} has a monitor's times with no zone, as in line "
            f"{rows.lines[unsure.argmax()]}. Give --timezone, such as Europe/London or UTC, or set "
            "the site's `timezone`. If they are laboratory samples, give --lab."
        )
    return _history(file, rows), rows.units


def _history(file: File, rows: Rows) -> Readings:
    rows.extra.pop("zoneless", None)
    # Sorting here reuses the gases' memory, and leaves only ties to `in_sample_order`.
    if (rows.time_us[1:] < rows.time_us[:-1]).any():
        rows = rearranged(rows, np.argsort(rows.time_us, kind="stable"))
    # Workers refuse an operator event that does not say where it came from.
    events = np.flatnonzero(rows.source > Source.lab).tolist()
    remarks = {row: _text(rows, "remark", row) or "Recorded in an imported file" for row in events}
    closes = (row for row in events if rows.source[row] == Source.close)
    kinds = {row: listed for row in closes if (listed := _kinds(file, rows, row))}
    return Readings(
        rows.transformers,
        rows.unit,
        rows.time_us,
        rows.values,
        rows.source,
        remarks,
        _oil(rows),
        kinds,
    ).in_sample_order()


def read_samples(file: File, options: ReadOptions, fleet: Fleet | None = None) -> Samples:
    rows = _named_rows(file, options, "samples", fleet)
    return Samples(
        rows.values,
        rows.transformers,
        rows.unit,
        _datetimes(rows),
        rows.lines,
        _oil(rows),
    )


def read_cases(
    file: File, options: ReadOptions, fleet: Fleet | None = None, stored: Collection[str] = ()
) -> Cases:
    rows = _named_rows(file, options, "cases", fleet, stored)
    texts: dict[str, NDArray[Any]] = {
        role: np.array([text[:MAX_NAME_LENGTH] for text in column])
        for role, column in rows.extra.items()
        if column.dtype == object
    }
    spellings, spelling = np.unique(texts["label"], return_inverse=True)
    has_gases = rows.values.shape[1] == len(GASES)
    return Cases(
        gases=rows.values if has_gases else None,
        ratios=None if has_gases else rows.values,
        labels=np.array([fault_class(label) for label in spellings])[spelling],
        groups=texts.get("group"),
        sources=texts.get("sources"),
        transformers=[rows.units[unit].name or None for unit in rows.unit],
        times=_datetimes(rows),
        lines=rows.lines,
    )


def _named_rows(
    file: File,
    options: ReadOptions,
    purpose: Purpose,
    fleet: Fleet | None,
    stored: Collection[str] = (),
    is_live: bool = False,
) -> Rows:
    rows, fleet = read_rows(file, options, purpose), fleet or Fleet()
    try:
        rows.units = under_known_names(rows.units, fleet, stored)
    except DgawatchError as error:
        raise DgawatchError(f"{called(file)} {error}") from None
    if not options.compartment and (kind := _compartment_only_in_name(file, rows.units, fleet)):
        if is_live:
            raise DgawatchError(
                f"{file} is named like a {kind.replace('_', ' ')}'s, but its rows would join main "
                f"tanks' history. Give --compartment {kind}, or --compartment main."
            )
        say(f"{file}: If these are not main tanks, give --compartment {kind}.")
    return rows


def _compartment_only_in_name(file: File, units: list[Unit], fleet: Fleet) -> str | None:
    """A file's name is too weak a sign on which to stop applying a main tank's limits."""
    kind = (
        COMPARTMENT_WORDS.get(split_compartment(file.stem)[0]) if isinstance(file, Path) else None
    )
    if not kind or any(unit.compartment for unit in units):
        return None
    return kind if any(fleet.settings_for(u.name).compartment == "main" for u in units) else None


def _text(rows: Rows, role: str, row: int) -> str:
    return rows.extra[role][row] if role in rows.extra else ""


def _oil(rows: Rows) -> NDArray[np.float64] | None:
    oil = rows.extra.get("oil")
    return None if oil is None or np.isnan(oil).all() else oil


def _kinds(file: File, rows: Rows, row: int) -> tuple[AlertKind, ...]:
    """A misspelt kind must not pass as a blank, which closes every alert."""
    written = re.findall(r"\w+", _text(rows, "kinds", row).lower())
    if unknown := [word for word in written if word not in KINDS]:
        raise DgawatchError(
            f"{called(file)} closes an alert of the kind {unknown[0][:40]!r} in line "
            f"{rows.lines[row]}. The kinds are {', '.join(KINDS)}."
        )
    return tuple(kind for kind in KINDS if kind in written)


def _datetimes(rows: Rows) -> list[datetime | None]:
    return [None if time == NO_TIME else to_datetime(time) for time in rows.time_us.tolist()]
