"""Turn one piece of a table into values, leaving out and noting the rows that cannot be read."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dgawatch.files.headers import Measure
from dgawatch.files.layout import MOST_ROWS_OF_LIMITS, NUMBER, Layout, measures_in
from dgawatch.files.notes import Notes
from dgawatch.files.numbers import NumberReader
from models.channels import MAX_PPM
from models.errors import DgawatchError
from models.gases import FAULT_GASES, GASES, RATIOS

ROWS_SEARCHED_FOR_HEADERS = 1000


def has_text(piece: pl.DataFrame) -> NDArray[np.bool_]:
    """Tell the rows that hold anything from blank rows and ruled lines."""
    cells = pl.exclude("line", "surplus").cast(pl.String).str.contains(r"[^\s=_*+|-]")
    return piece.select(pl.any_horizontal(cells).fill_null(False)).to_series().to_numpy()


def misaligned(
    piece: pl.DataFrame, layout: Layout, measures: list[Measure], notes: Notes
) -> NDArray[np.bool_]:
    """Return the rows whose gases may stand under the wrong headers."""
    surplus, lines = piece["surplus"].to_numpy(), piece["line"].to_numpy()
    if not surplus.any():
        return np.zeros(len(piece), bool)
    width, last = len(layout.headers), max(measure.index for measure in measures)
    needed = max((m.index for m in measures if m.name in FAULT_GASES), default=last)
    long, short = surplus > 0, width + surplus <= needed
    if last + 1 < width:
        # Words straight after the gases show that the spare separator is in a remark.
        after = piece[str(last + 1)].fill_null("")
        long &= ~(
            after.str.contains(r"\p{L}{4}") & ~after.str.contains(f"^{NUMBER.pattern}$")
        ).to_numpy()
    uneven = np.flatnonzero(surplus)
    filled = np.zeros(len(piece), bool)
    filled[uneven] = has_text(piece[uneven])
    notes.add_rows("left out, with more cells than the header", lines[long])
    notes.add_rows("left out, with too few cells", lines[short & filled])
    notes.add_rows("read as if the missing last cells were empty", lines[(surplus < 0) & ~short])
    return long | short


def read_values(
    piece: pl.DataFrame,
    measures: dict[str, Measure],
    numbers: NumberReader,
    dropped: NDArray[np.bool_],
    notes: Notes,
) -> tuple[NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_]]:
    """Return the gases or ratios, which rows are unreadable, and which have no value at all."""
    names = GASES if measures.keys() <= set(GASES) else RATIOS
    values = np.full((len(names), len(piece)), np.nan)
    garbled = {}
    for column, name in zip(values, names, strict=True):
        if name in measures:
            column[:] = numbers.read(piece[str(measures[name].index)], measures[name].to_ppm, name)
            if (bad := (column < 0) | (column > MAX_PPM)).any():
                column[bad], garbled[name] = np.nan, bad
    unreadable = dropped.copy()
    if vital := [bad for name, bad in garbled.items() if name in (*FAULT_GASES, *RATIOS)]:
        # Bad cells must not hide an alarm in the other gases. A row of mostly bad ones is suspect.
        readable = np.isfinite(values[: len(FAULT_GASES)]).sum(axis=0)
        unreadable |= sum(vital) > readable
    lines, noted = piece["line"].to_numpy(), dropped.copy()
    for name, bad in garbled.items():
        for what, rows in (
            ("left out, with", bad & unreadable & ~noted),
            (f"read without {name.upper()}, having", bad & ~unreadable),
        ):
            example = str(piece[int(rows.argmax()), str(measures[name].index)])
            notes.add_rows(f"{what} an unreadable {name.upper()}", lines[rows], example)
        noted |= bad
    return values.T, unreadable, np.isnan(values).all(axis=0)


def second_table(
    piece: pl.DataFrame, unreadable: NDArray[np.bool_], last: bool, layout: Layout, notes: Notes
) -> NDArray[np.bool_]:
    """Return the rows of a table of limits at the foot; refuse a longer table in another order."""
    expected = {m.index: m.name for gases in layout.gas_sets.values() for m in gases.values()}
    for row in np.flatnonzero(unreadable)[:ROWS_SEARCHED_FOR_HEADERS].tolist():
        cells = [str(cell or "") for cell in piece.drop("line", "surplus").row(row)]
        found = {measure.index: measure.name for measure in measures_in(cells, {})}
        if len(found) > 2 and any(found.get(index) != name for index, name in expected.items()):
            foot = np.arange(len(piece)) > row
            if has_text(piece[row + 1 :]).sum() > MOST_ROWS_OF_LIMITS or not last:
                raise DgawatchError(
                    f"{layout.table.row_word} {piece['line'][row]} starts another table, with the "
                    "gases in other columns. Put each table in a file or sheet of its own."
                )
            notes.add_rows("left out, being another table", piece["line"].to_numpy()[foot])
            return foot
    return np.zeros(len(piece), bool)
