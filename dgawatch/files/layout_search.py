"""Find a table's header, among titles, tables of limits and the ways to cut it into cells."""

import functools
from dataclasses import replace
from typing import NamedTuple

from dgawatch.files.given_columns import MEASURES, column_mapping, index_of
from dgawatch.files.layout import MOST_ROWS_OF_LIMITS, Layout, measures_in, numbers_in
from dgawatch.files.long_layout import long_layout
from dgawatch.files.options import GasUnit, ReadOptions
from dgawatch.files.tables import HEAD_ROWS, Table, transposed
from dgawatch.files.times import looks_like_date
from dgawatch.files.vocabulary import (
    PERCENT,
    SUMMARY,
    fold,
)
from dgawatch.files.wide_layout import wide_layout


class Candidate(NamedTuple):
    """A row that could be the header. The fields rank it above titles and tables of limits."""

    is_table: bool
    has_data: bool
    dated: bool
    has_five_gases: bool
    rows_of_its_width: int
    gases: int
    row: int


def find_layout(ways: list[Table], options: ReadOptions) -> Layout | None:
    """Return the layout of the likeliest header under any way of cutting a sheet into cells."""
    layout = _likeliest(ways, column_mapping(options))
    if layout and options.gas_unit:
        given = PERCENT if options.gas_unit == GasUnit.percent else 1.0
        for gases in layout.gas_sets.values():
            gases |= {gas: replace(m, stated_ppm=m.stated_ppm or given) for gas, m in gases.items()}
    return layout


def _likeliest(ways: list[Table], mapping: dict[str, str]) -> Layout | None:
    found = [(header, table) for table in ways for header in _headers(table, mapping)]
    if not any(header.has_data and header.gases > 1 for header, _ in found):
        for table in sorted(ways, key=lambda way: -sum(map(numbers_in, way.head))):
            if long := long_layout(table, mapping):
                return long
    if not any(header.is_table for header, _ in found):
        turned = [
            transposed(table) for table in ways if table.can_turn and len(table.head) < HEAD_ROWS
        ]
        found += [(h, table) for table in turned for h in _headers(table, mapping) if h.is_table]
    if found:
        best, table = max(found, key=lambda pair: pair[0])
        # A file joined from several exports has several headers: begin at the first.
        first = min(
            header.row
            for header, way in found
            if way is table
            and (
                table.head[header.row] == table.head[best.row]
                or (header[:4] == best[:4] and header.rows_of_its_width > MOST_ROWS_OF_LIMITS)
                or (header[:4] == best[:4] and header.dated)
            )
        )
        return wide_layout(table, first, mapping)
    if any(name in MEASURES for name in mapping) and all(map(str.isdecimal, mapping.values())):
        table = max(ways, key=lambda way: sum(map(numbers_in, way.head)))
        return wide_layout(table, -1, mapping) if table.head else None
    return None


def _headers(table: Table, mapping: dict[str, str]) -> list[Candidate]:
    candidates = {}
    for row, cells in enumerate(table.head):
        # Rows of readings, recognised by their numbers, are not worth searching for names.
        if any(map(str.isalpha, "".join(cells))) and 2 * numbers_in(cells) < len(cells):
            indexes = {n: index_of(h, cells) for n, h in mapping.items() if not h.isdecimal()}
            if measures := measures_in(cells, {n: i for n, i in indexes.items() if i is not None}):
                candidates[row] = measures
    found = []

    @functools.cache  # In a long table, every row names a gas and so may be a header.
    def is_data(row: int, columns: tuple[int, ...]) -> bool:
        cells = table.head[row]
        return any(numbers_in(cells[index : index + 1]) for index in columns) and not any(
            SUMMARY.search(fold(cell)) for cell in cells[: columns[0]]
        )

    starts = [row for row, measures in candidates.items() if len(measures) > 1]
    for row, measures in candidates.items():
        end = next((start for start in starts if start > row), len(table.head))
        columns = tuple(measure.index for measure in measures)
        data = [table.head[below] for below in range(row + 1, end) if is_data(below, columns)]
        names = len({measure.name for measure in measures})
        dated = any(looks_like_date(cell) for cells in data[:3] for cell in cells)
        fitting = sum(len(cells) == len(table.head[row]) for cells in data)
        if names > 1 or fitting:
            found.append(
                Candidate(
                    bool(data) and names > 2, bool(data), dated, names > 4, fitting, names, row
                )
            )
    return found
