"""Find and read water, oil temperature and load. A bad value never costs a row its gases."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dgawatch.files.headers import FILLER, spaced
from dgawatch.files.notes import Notes
from dgawatch.files.numbers import UNREADABLE, NumberReader
from dgawatch.files.vocabulary import OIL_NAMES, words
from models.channels import LOAD, OIL_CHANNELS

# Each unit's factor and offset. Any other, such as % saturation, MW or amps, cannot be converted.
UNITS = {
    "water": {words(r"ppm ?[wm]?|mg ?/? ?kg|[uμ]g ?/ ?g"): (1.0, 0.0)},
    "oil_temperature": {
        words(r"(?:deg\w* ?|o)?c|celsius"): (1.0, 0.0),
        words(r"(?:deg\w* ?|o)?f|fahrenheit"): (5 / 9, -160 / 9),
        words(r"k|kelvin"): (1.0, -273.15),
    },
    "load": {
        words(r"p\.? ?u|per unit"): (1.0, 0.0),
        re.compile(r"%|\b(?:percent|pct)\b"): (0.01, 0.0),
    },
}
OIL_FILLER = words(
    r"top|fluid|sample|abs|absolute|factor|rated|rating|de[l]?|do|du|en|em|no|d|l|aceite|oleo|huile"
    r"|minyak|teor|contenido|teneur|kf|karl fischer|pv|val"
)
UNIT_IN_CELL = r"(?i)\s*(?:°\s?c|ppm|mg/kg|p\.?u\.?)\s*$|^\s*[-‐–—−]+\s*$"
MOST_OVERLOADS = 0.2


class OilColumn(NamedTuple):
    index: int  # type: ignore[assignment]
    name: str
    conversion: tuple[float, float] | None
    """The factor and offset that give the channel's unit. None if the header has no unit."""


def oil_in(index: int, header: str, qualifier: str = "", name: str = "") -> OilColumn | None:
    """Return what a header names, if it says nothing more than that, its unit and the qualifier.

    Given a `name`, the user has said what the column is, and only its unit matters.
    """
    text = spaced(header)
    if qualifier:
        text = words(r"\W+".join(qualifier.split())).sub(" ", text, count=1)
    for channel, pattern in OIL_NAMES.items():
        if channel == name or (not name and pattern.search(text)):
            rest, conversion = pattern.sub(" ", text), None
            for unit, found in UNITS[channel].items():
                if unit.search(rest):
                    rest, conversion = unit.sub(" ", rest), found
            if name or not re.search(r"[\w%]", OIL_FILLER.sub(" ", FILLER.sub(" ", rest))):
                return OilColumn(index, channel, conversion)
    return None


def oil_columns(
    headers: dict[int, str], qualifiers: set[str], numbered: dict[str, int]
) -> dict[str, OilColumn]:
    """Choose the columns that go with one set of gases: its own, or else those of the whole row."""
    free = {index: header for index, header in headers.items() if index not in numbered.values()}
    found = [
        *(oil_in(i, headers.get(i, ""), name=n) for n, i in numbered.items() if n in OIL_NAMES),
        *(oil_in(i, free[i], own) for own in qualifiers for i in free if not oil_in(i, free[i])),
        # "Oil temperature" is surer than "Temperature".
        *(oil_in(i, free[i]) for i in sorted(free, key=lambda i: "oil" not in free[i].lower())),
    ]
    return {column.name: column for column in reversed(found) if column}


def read_oil(
    piece: pl.DataFrame, columns: dict[str, OilColumn], numbers: NumberReader
) -> NDArray[np.float64]:
    oil = np.full((len(piece), len(OIL_CHANNELS)), np.nan)
    for values, channel in zip(oil.T, OIL_CHANNELS, strict=True):
        if column := columns.get(channel.name):
            cells = piece[str(column.index)]
            values[:] = read_oil_cells(cells, column.name, column.conversion or (1.0, 0.0), numbers)
    return oil


def read_oil_cells(
    cells: pl.Series, name: str, conversion: tuple[float, float], numbers: NumberReader
) -> NDArray[np.float64]:
    factor, offset = conversion
    if numbers.plain(cells).null_count() == cells.null_count():
        return (numbers.read(cells) * factor + offset).round(9)
    in_percent = cells.str.contains("%", literal=True).fill_null(False).to_numpy()
    bare = cells.str.replace(UNIT_IN_CELL, "").str.replace("%", "", literal=True)
    read = numbers.read(bare.str.strip_chars().str.replace("−", "-", literal=True))
    percents = read / 100 if name == "load" else UNREADABLE
    return np.where(in_percent, percents, read * factor + offset).round(9)


def drop_bad_values(
    oil: NDArray[np.float64], lines: NDArray[np.uint32], load_has_unit: bool, notes: Notes
) -> None:
    loads = oil[np.isfinite(oil[:, LOAD]), LOAD]
    too_high = (loads > OIL_CHANNELS[LOAD].highest).sum()
    if not load_has_unit and too_high > max(1, MOST_OVERLOADS * len(loads)):
        oil[:, LOAD] = np.nan  # Or else 2 MW would pass for twice the rating.
        notes.add(
            "The load was not read, being too large for per unit. If it is in percent of the "
            "rating, head its column 'Load (%)'."
        )
    for values, channel in zip(oil.T, OIL_CHANNELS, strict=True):
        bad = (values < channel.lowest) | (values > channel.highest)
        values[bad] = np.nan
        notes.add_rows(f"read without {channel.label.lower()}, having a bad value", lines[bad])
