"""Which column of a table holds what, and how to tell a header from a row of numbers."""

import re
from dataclasses import dataclass, field

from dgawatch.files.given_columns import MEASURES
from dgawatch.files.headers import Measure, measure_in, spaced, split_unit
from dgawatch.files.oil import OilColumn
from dgawatch.files.tables import Row, Table

NUMBER = re.compile(r"\s*[<>]?\s*[-+]?[\d.,' ]*\d[.,]?(?:[eE][-+]?\d+)?\s*(?:ppm|%)?\s*")
MOST_ROWS_OF_LIMITS = 8


@dataclass(frozen=True)
class Layout:
    table: Table
    headers: Row
    header_row: int
    """-1 if --column numbers the columns of a file with no header."""
    first_row: int
    gas_sets: dict[str, dict[str, Measure]]
    """Empty in a long layout, which has the roles `tag` and `value`."""
    roles: dict[str, int]
    unused: dict[int, list[str]]
    """The first cells of each column that is not read, unless the user said to ignore it."""
    oil_sets: dict[str, dict[str, OilColumn]] = field(default_factory=dict)


def measures_in(row: Row, mapped: dict[str, int]) -> list[Measure]:
    """Return the gases and ratios that a row names, given the columns that --column settles."""
    named = (
        measure_in(index, cell)
        for index, cell in enumerate(row)
        if cell and index not in mapped.values() and not NUMBER.fullmatch(cell[:50])
    )
    return [measure for measure in named if measure and measure.name not in mapped] + [
        Measure(index, name, split_unit(spaced(row[index]))[0])
        for name, index in mapped.items()
        if name in MEASURES
    ]


def numbers_in(row: Row) -> int:
    return sum(bool(NUMBER.fullmatch(cell[:50])) for cell in row)


def first_cells(rows: list[Row], width: int) -> list[list[str]]:
    return [
        [cell for row in rows if index < len(row) and (cell := row[index].strip())]
        for index in range(width)
    ]
