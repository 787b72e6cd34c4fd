"""A table of text cells, delivered in pieces, whatever kind of file it came from."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import polars as pl

MAX_COLUMNS = 2000
HEAD_ROWS = 200

Row = list[str]


@dataclass(frozen=True)
class Table:
    head: list[Row]
    """The first rows, among which the header is sought."""
    pieces: Callable[[int, int, list[int]], Iterator[pl.DataFrame]]
    """Given the first row, the header's width and the columns of numbers, yields the rest.

    Columns "0", "1"... hold the cells, "line" the row's number in the file, and "surplus" how
    many more cells than the header it has. A column of numbers may hold them as numbers.
    """
    separator: str = ""
    sheet: str = ""
    row_word: str = "line"
    can_turn: bool = True


def transposed(table: Table) -> Table:
    """Return a short table turned over, for laboratory reports with one column per sample."""
    rows = [list(row) for row in itertools.zip_longest(*table.head, fillvalue="")]

    def pieces(first: int, width: int, number_columns: list[int]) -> Iterator[pl.DataFrame]:
        cells = pl.concat(table.pieces(0, len(rows), list(range(len(rows)))))
        turned = cells.drop("line", "surplus").transpose().rows()
        numbered = enumerate(([cell or "" for cell in row] for row in turned), 1)
        yield frame_of(itertools.islice(numbered, first, None), width).with_columns(surplus=0)

    return Table(rows, pieces, table.separator, table.sheet, "column")


def frame_of(rows: Iterable[tuple[int, Row]], width: int) -> pl.DataFrame:
    lines, cells, surplus = [], [], []
    for line, row in rows:
        while len(row) > width and not row[-1].strip():
            row.pop()
        lines.append(line)
        surplus.append(len(row) - width)
        cells.append(row if len(row) == width else (row + [""] * width)[:width])
    columns = zip(*cells, strict=True) if cells else [()] * width
    return pl.DataFrame(
        [
            pl.Series("line", lines, pl.UInt32),
            *(
                pl.Series(str(i), cells, pl.String).replace("", None)
                for i, cells in enumerate(columns)
            ),
            pl.Series("surplus", surplus, pl.Int32),
        ]
    )
