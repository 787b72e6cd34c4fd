"""The rows that have been read from a table, as arrays."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dgawatch.files.names import Unit
from models.errors import DgawatchError

Purpose = Literal["history", "samples", "cases"]
BLANKS = {"f": np.nan, "O": ""}


@dataclass
class Rows:
    values: NDArray[np.float64]
    """The nine gases, or the three ratios."""
    units: list[Unit]
    unit: NDArray[np.int32]
    time_us: NDArray[np.int64]
    source: NDArray[np.uint8]
    lines: NDArray[np.uint32]
    extra: dict[Any, NDArray[Any]]
    """What only some tables have: "oil", "zoneless", texts by role, and codes by column."""

    @property
    def transformers(self) -> list[str]:
        return [unit.name for unit in self.units]

    def take(self, rows: NDArray[np.intp], values: NDArray[np.float64]) -> Rows:
        """Return these rows, holding these values."""
        arrays = (self.unit, self.time_us, self.source, self.lines)
        extra = {key: column[rows] for key, column in self.extra.items()}
        return Rows(values, self.units, *(array[rows] for array in arrays), extra)  # type: ignore


def rearranged(rows: Rows, order: NDArray[np.intp]) -> Rows:
    """Return these rows in this order, reusing the memory of `rows`, which is spent."""
    values = rows.values
    # Three values move as one item, so that the copy is quick and a third of the whole.
    for triple in values.view(f"V{3 * values.itemsize}").T:
        triple[: len(order)] = triple[order]
    return rows.take(order, values[: len(order)])


def only(rows: Rows, kept: NDArray[np.bool_]) -> Rows:
    return rows if kept.all() else rearranged(rows, np.flatnonzero(kept))


def joined(parts: list[Rows]) -> Rows:
    """Join several tables' rows, listing once each unit that has any."""
    codes: dict[str, int] = {}
    units: list[Unit] = []
    for rows in parts:
        new = np.zeros(len(rows.units), np.int32)
        for index in np.flatnonzero(np.bincount(rows.unit)):
            unit = rows.units[index]
            new[index] = code = codes.setdefault(unit.name, len(codes))
            if code == len(units):
                units.append(unit)
            units[code] = replace(
                units[code], other_names=units[code].other_names | unit.other_names
            )
        rows.unit, rows.units = new[rows.unit], units
    if len(parts) == 1:
        return parts[0]
    if len({rows.values.shape[1] for rows in parts}) > 1:
        raise DgawatchError("has gases on one sheet and ratios on another. Pick one with --sheet.")
    extra = {key: column for rows in parts for key, column in rows.extra.items()}
    for key, like in extra.items():
        blank = np.full((1, *like.shape[1:]), BLANKS.get(like.dtype.kind, 0), like.dtype)
        extra[key] = np.concatenate(
            [r.extra[key] if key in r.extra else blank.repeat(len(r.unit), 0) for r in parts]
        )
    return Rows(
        units=units,
        extra=extra,
        **{
            field: np.concatenate([getattr(rows, field) for rows in parts])
            for field in ("values", "unit", "time_us", "source", "lines")
        },
    )
