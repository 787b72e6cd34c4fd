"""Find a table's header, and which column holds what."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from dgawatch.files.headers import Measure, gas_sets, measure_in, spaced, split_unit
from dgawatch.files.options import ReadOptions
from dgawatch.files.roles import find_roles
from dgawatch.files.tables import HEAD_ROWS, Row, Table, transposed
from dgawatch.files.times import looks_like_date
from dgawatch.files.vocabulary import PERCENT, ROLE_NAMES, SUMMARY, fold
from models.errors import DgawatchError
from models.gases import FAULT_GASES, GASES, RATIOS

NUMBER = re.compile(r"\s*[<>]?\s*[-+]?[\d.,' ]*\d[.,]?(?:[eE][-+]?\d+)?\s*(?:ppm|%)?\s*")
MEASURES = (*GASES, *RATIOS)
MOST_ROWS_OF_LIMITS = 8


class Candidate(NamedTuple):
    """A row that could be the header. The fields rank it above titles and tables of limits."""

    is_table: bool
    has_data: bool
    dated: bool
    has_five_gases: bool
    rows_of_its_width: int
    gases: int
    row: int


@dataclass(frozen=True)
class Layout:
    table: Table
    headers: Row
    header_row: int
    """-1 if --column numbers the columns of a file with no header."""
    first_row: int
    gas_sets: dict[str, dict[str, Measure]]
    roles: dict[str, int]


def find_layout(ways: list[Table], options: ReadOptions) -> Layout | None:
    """Return the layout of the likeliest header under any way of cutting a sheet into cells."""
    mapping = _column_mapping(options)
    found = [(header, table) for table in ways for header in _headers(table, mapping)]
    if not any(header.is_table for header, _ in found):
        turned = [transposed(table) for table in ways if len(table.head) < HEAD_ROWS]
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
        return _layout(table, first, mapping)
    if any(name in MEASURES for name in mapping) and all(map(str.isdecimal, mapping.values())):
        table = max(ways, key=lambda way: sum(map(numbers_in, way.head)))
        return _layout(table, -1, mapping) if table.head else None
    return None


def measures_in(row: Row, mapped: dict[str, int]) -> list[Measure]:
    """Return the gases and ratios that a row names, given the columns that --column settles."""
    named = (
        measure_in(index, cell)
        for index, cell in enumerate(row)
        if cell and index not in mapped.values() and not NUMBER.fullmatch(cell[:50])
    )
    return [measure for measure in named if measure and measure.name not in mapped] + [
        Measure(index, name, split_unit(spaced(row[index]))[0] or 1.0)
        for name, index in mapped.items()
        if name in MEASURES
    ]


def _column_mapping(options: ReadOptions) -> dict[str, str]:
    mapping = {}
    for pair in options.column or ():
        name, _, header = pair.partition("=")
        if (measure := measure_in(0, name)) and not measure.qualifier:
            name = measure.name
        name = {"date": "time"}.get(name.lower(), name.lower())
        if name not in (*MEASURES, *ROLE_NAMES) or not header:
            raise DgawatchError(
                f"--column {pair!r} should be NAME=HEADER, where NAME is one of "
                f"{', '.join((*MEASURES, *ROLE_NAMES))}."
            )
        mapping[name] = header
    return mapping


def _index_of(header: str, row: Row) -> int | None:
    return next((index for index, cell in enumerate(row) if fold(cell) == fold(header)), None)


def numbers_in(row: Row) -> int:
    return sum(bool(NUMBER.fullmatch(cell[:50])) for cell in row)


def _headers(table: Table, mapping: dict[str, str]) -> list[Candidate]:
    candidates = {}
    for row, cells in enumerate(table.head):
        # Rows of readings, recognised by their numbers, are not worth searching for names.
        if any(map(str.isalpha, "".join(cells))) and 2 * numbers_in(cells) < len(cells):
            indexes = {n: _index_of(h, cells) for n, h in mapping.items() if not h.isdecimal()}
            if measures := measures_in(cells, {n: i for n, i in indexes.items() if i is not None}):
                candidates[row] = measures
    found = []
    starts = [row for row, measures in candidates.items() if len(measures) > 1]
    for row, measures in candidates.items():
        end = next((start for start in starts if start > row), None)
        data = [
            cells
            for cells in table.head[row + 1 : end]
            if any(numbers_in(cells[m.index : m.index + 1]) for m in measures)
            and not any(SUMMARY.search(fold(cell)) for cell in cells[: measures[0].index])
        ]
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


def _layout(table: Table, row: int, mapping: dict[str, str]) -> Layout:
    width = len(table.head[row]) if row >= 0 else max(map(len, table.head))

    def cells(index: int) -> Row:
        return ((table.head[index] if 0 <= index < len(table.head) else []) + [""] * width)[:width]

    headers, above, below = cells(row), cells(row - 1), cells(row + 1)
    numbered = {}
    for name, header in mapping.items():
        index = _index_of(header, headers)
        if index is None and header.isdecimal() and 0 < int(header[:9]) <= width:
            index = int(header) - 1
        if index is None:
            raise DgawatchError(
                f"has no column {header!r} for --column {name}. Its headers are {headers[:40]}."
            )
        numbered[name] = index

    # A row under the header with no numbers is the rest of it, usually the units.
    continued = row >= 0 and not numbers_in(below) and not any(map(looks_like_date, below))
    continued = continued and any(split_unit(spaced(cell))[0] for cell in below)
    if not continued:
        below = [""] * width
    full = [f"{header} {unit}".strip() for header, unit in zip(headers, below, strict=True)]
    first_row = row + 1 + continued
    sample = [cells(index) for index in range(first_row, len(table.head))]
    values = [[cell for line in sample if (cell := line[index].strip())] for index in range(width)]
    if _titled_as_percent(table.head[: max(row, 0)], measures_in(full, numbered), values):
        full = [header if split_unit(spaced(header))[0] else f"{header} %" for header in full]
    measures = [
        _with_unit_column(measure, values)
        for measure in _measures(full, above, numbered)
        # A header that merely contains a gas's name needs numbers under it.
        if not measure.qualifier or numbers_in(values[measure.index]) or measure.name in FAULT_GASES
    ]
    # A header cell merged with the one above it has its text there.
    names = [own or over or under for own, over, under in zip(headers, above, below, strict=True)]
    taken = {measure.index for measure in measures} | set(numbered.values())
    free = {i: (spaced(names[i]), values[i]) for i in range(width) if i not in taken}
    roles = find_roles(free, {name: i for name, i in numbered.items() if name in ROLE_NAMES})
    return Layout(table, names, row, first_row, gas_sets(measures, full), roles)


def _titled_as_percent(titles: list[Row], measures: list[Measure], values: list[list[str]]) -> bool:
    """Tell whether a title gives the unit as percent, and the numbers bear that out."""
    if not any(split_unit(spaced(cell))[0] == PERCENT for title in titles for cell in title):
        return False
    cells = [cell for m in measures if m.name in FAULT_GASES for cell in values[m.index]]
    sizes = [re.match("0[.,]", cell) for cell in cells if re.search("[1-9]", cell)]
    return sum(map(bool, sizes)) > 0.8 * len(sizes)


def _with_unit_column(measure: Measure, values: list[list[str]]) -> Measure:
    """Apply the unit that fills the next column, as laboratory systems export it."""
    beside: set[str] = set(*values[measure.index + 1 : measure.index + 2])
    if len(beside) == 1:
        to_ppm, rest = split_unit(fold(beside.pop()))
        if to_ppm and not rest.strip():
            return replace(measure, to_ppm=to_ppm)
    return measure


def _measures(headers: Row, above: Row, numbered: dict[str, int]) -> list[Measure]:
    measures = measures_in(headers, numbered)
    if len({(m.name, m.qualifier) for m in measures}) < len(measures):
        # Gases named twice may stand under merged titles, such as "Phase A" or "ppm/day".
        title, titled = "", []
        for header, over in zip(headers, above, strict=True):
            title = over or title
            titled.append(f"{header} {title}")
        return measures_in(titled, numbered) or measures
    return measures
