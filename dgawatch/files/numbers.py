"""Turn cells into concentrations, never confusing a decimal mark with a thousands separator."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dgawatch.files.headers import split_unit
from dgawatch.files.options import ReadOptions
from dgawatch.files.vocabulary import DASH, NOT_DETECTED, NOT_MEASURED, fold
from models.errors import DgawatchError
from models.gases import DETECTION_LIMITS_PPM, FAULT_GASES

# 1.234 is about one, or about a thousand.
AMBIGUOUS = r"^\D*[1-9]\d{0,2}[.,]\d{3}(?:[^\d.,eE]\D*)?$"
OTHER_MARK = {".": ",", ",": "."}
UNREADABLE = -np.inf
LOOSEST_BOUNDS_PPM = {g: 10 * ppm for g, ppm in zip(FAULT_GASES, DETECTION_LIMITS_PPM, strict=True)}
"""Above these, "less than" leaves room for a fault, and is not read as none."""


def _proof_of(mark: str) -> str:
    """Match a number that could only have this decimal mark."""
    other = OTHER_MARK[mark]
    decimals = rf"[{mark}](?:\d{{1,2}}|\d{{4,}})|(?:^|\D)(?:0|\d{{4,}})[{mark}]\d{{3}}"
    grouped = rf"[{other}]\d{{3}}(?:[{mark}]\d+|[{other}]\d{{3}})"
    return rf"(?:{decimals}|{grouped})(?: ?(?:ppm|%))?\s*$"


class NumberReader:
    """Reads one table's numbers, piece by piece, with one decimal mark for the whole table."""

    def __init__(self, options: ReadOptions, separator: str) -> None:
        self._mark = {"point": ".", "comma": ",", None: None}[options.decimal]
        self._separator = separator
        self.dash = 0.0 if options.dash_is_zero else np.nan
        self.saw_dash = False

    def settle_mark(self, cells: pl.DataFrame, other_cells: pl.DataFrame) -> None:
        """Learn the decimal mark from the gases' cells, or else from the other columns'."""
        if self._mark:
            return
        cells, other_cells = cells.select(pl.col(pl.String)), other_cells.select(pl.col(pl.String))
        for evidence in (cells.head(1000), cells, other_cells.head(1000)):
            points, commas = (_count(evidence, _proof_of(mark)) for mark in ".,")
            # A few cells typed the other way do not change how the rest are read.
            if max(points, commas) > 4 * min(points, commas):
                self._mark = "." if points > commas else ","
                return
            if points and evidence is cells:
                break
        for column in cells:
            doubtful = column.filter(column.str.contains(AMBIGUOUS))
            if self._separator == ",":  # Such files come from countries with decimal points.
                doubtful = doubtful.filter(doubtful.str.contains(",", literal=True))
            if len(doubtful):
                raise DgawatchError(
                    f"has the value {doubtful[0]!r}, and nothing shows whether that mark is a "
                    "decimal mark or separates thousands. Give --decimal point or --decimal comma."
                )

    def plain(self, cells: pl.Series) -> pl.Series:
        """Return the cells that are a bare number, and null for the others."""
        if self._mark == "," and cells.dtype == pl.String:
            if cells.str.contains(".", literal=True).any():
                cells = cells.str.replace(".", "?", literal=True)  # Left to `_read_one`.
            cells = cells.str.replace(",", ".", literal=True)
        return cells.cast(pl.Float64, strict=False)

    def read(self, cells: pl.Series, to_ppm: float = 1.0, gas: str = "") -> NDArray[np.float64]:
        """Return the values: NaN where nothing was measured, `UNREADABLE` where no number is."""
        parsed, loosest_ppm = self.plain(cells), LOOSEST_BOUNDS_PPM.get(gas, np.inf)
        if parsed.null_count() > cells.null_count():
            odd = parsed.is_null() & cells.is_not_null()
            texts = cells.filter(odd)
            values = {
                text: self._read_one(text, to_ppm, loosest_ppm) / to_ppm for text in texts.unique()
            }
            parsed.scatter(odd.arg_true(), texts.replace_strict(values, return_dtype=pl.Float64))
        # Rounding keeps 0.0035 % from becoming 35.00000000000001 ppm.
        return parsed.to_numpy() if to_ppm == 1 else (parsed * to_ppm).round(9).to_numpy()

    def _read_one(self, cell: str, to_ppm: float, loosest_ppm: float) -> float:
        text = fold(cell[:100])
        if DASH.fullmatch(text):
            self.saw_dash = True
            return self.dash
        if NOT_DETECTED.fullmatch(text):
            written = re.search(r"[\d.,]*\d", text)
            bound = (written and _number(written[0], self._mark or ".")) or 0
            return UNREADABLE if bound * (1 if "ppm" in text else to_ppm) > loosest_ppm else 0.0
        if NOT_MEASURED.fullmatch(text):
            return np.nan
        own_unit, text = split_unit(re.sub(r"(?<=\d)(?=[a-df-zμ])", " ", text))
        # Past the instrument's range (">5000") is at least that much; a star is a footnote.
        number = _number(text.lstrip(">≥=+' ").rstrip("* "), self._mark or ".")
        return UNREADABLE if number is None else number * (own_unit or to_ppm)


def _count(cells: Iterable[pl.Series], pattern: str) -> int:
    return sum(int(column.str.contains(pattern).sum()) for column in cells)


def _number(text: str, usual_mark: str) -> float | None:
    for mark in (usual_mark, OTHER_MARK[usual_mark]):
        groups = rf"[{OTHER_MARK[mark]} '’]"
        grouped = rf"[1-9]\d{{0,2}}(?:{groups}\d{{2,3}})*{groups}\d{{3}}(?:[{mark}]\d*)?"
        if re.fullmatch(rf"{grouped}|(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:e[-+]?\d+)?", text):
            return float(re.sub(groups, "", text).replace(mark, "."))
    return None
