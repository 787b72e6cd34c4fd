"""Find a table's header, and which column holds what."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from dgawatch.files import vocabulary
from dgawatch.files.headers import Measure, gas_sets, measure_in, spaced, split_unit
from dgawatch.files.labels import CODES, fault_class
from dgawatch.files.options import ReadOptions
from dgawatch.files.tables import HEAD_ROWS, Row, Table, transposed
from dgawatch.files.times import looks_like_clock, looks_like_date
from dgawatch.files.vocabulary import ROLE_NAMES, SUMMARY, fold
from models.errors import DgawatchError
from models.gases import GASES, RATIOS

NUMBER = re.compile(r"\s*[<>]?\s*[-+]?[\d.,' ]*\d[.,]?(?:[eE][-+]?\d+)?\s*(?:ppm|%)?\s*")
MEASURES = (*GASES, *RATIOS)
ROWS_SAMPLED = 30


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
    found = [header for table in ways for header in _headers(table, mapping)]
    if not any(score[0] for score, _, _ in found):
        short = [transposed(table) for table in ways if len(table.head) < HEAD_ROWS]
        turned = [header for table in short for header in _headers(table, mapping)]
        found += [header for header in turned if header[0][0]]
    if found:
        _, table, row = max(found, key=lambda header: header[0])
        # A file joined from several exports repeats its header: begin at the first.
        return _layout(table, table.head.index(table.head[row]), mapping)
    if any(name in MEASURES for name in mapping) and all(map(str.isdecimal, mapping.values())):
        table = max(ways, key=lambda way: sum(map(_numbers_in, way.head)))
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


def _numbers_in(row: Row) -> int:
    return sum(bool(NUMBER.fullmatch(cell[:50])) for cell in row)


def _headers(table: Table, mapping: dict[str, str]) -> list[tuple[tuple[int, ...], Table, int]]:
    """Return each row that could be the header, scored so that titles and limits tables lose."""
    candidates = {}
    for row, cells in enumerate(table.head):
        # Rows of readings, recognised by their numbers, are not worth searching for names.
        if 2 * _numbers_in(cells) < len(cells):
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
            if any(_numbers_in(cells[m.index : m.index + 1]) for m in measures)
            and not SUMMARY.search(fold(" ".join(cells[: measures[0].index])))
        ]
        names = len({measure.name for measure in measures})
        dated = any(looks_like_date(cell) for cells in data[:3] for cell in cells)
        fitting = sum(len(cells) == len(table.head[row]) for cells in data)
        if names > 1 or fitting:
            score = (bool(data) and names > 2, bool(data), dated, names > 4, fitting, names, row)
            found.append((score, table, row))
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
    continued = row >= 0 and not _numbers_in(below) and not any(map(looks_like_date, below))
    continued = continued and any(split_unit(spaced(cell))[0] for cell in below)
    if not continued:
        below = [""] * width
    full = [f"{header} {unit}".strip() for header, unit in zip(headers, below, strict=True)]
    measures = _measures(full, above, numbered)
    sets = gas_sets(measures, full)

    first_row = row + 1 + continued
    # A header cell merged with the one above it has its text there.
    names = [
        header or over or under for header, over, under in zip(headers, above, below, strict=True)
    ]
    taken = {measure.index for measure in measures} | set(numbered.values())
    sample = [cells(index) for index in range(first_row, len(table.head))]
    columns = {
        index: (spaced(names[index]), [cell for line in sample if (cell := line[index].strip())])
        for index in range(width)
        if index not in taken
    }
    roles = _roles(columns, {name: i for name, i in numbered.items() if name in ROLE_NAMES})
    return Layout(table, names, row, first_row, sets, roles)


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


def _roles(columns: dict[int, tuple[str, list[str]]], mapped: dict[str, int]) -> dict[str, int]:
    """Choose the other columns, from each free column's folded header and first values."""

    def named(role: str) -> list[int]:
        return [
            index
            for pattern in ROLE_NAMES[role]
            for index, (header, values) in columns.items()
            if values and pattern.search(header)
        ]

    def mostly(index: int, test: Callable[[str], object]) -> bool:
        values = columns[index][1][:ROWS_SAMPLED]
        return 2 * sum(bool(test(value)) for value in values) > len(values)

    def repeats(index: int) -> bool:
        return 2 * len(set(columns[index][1])) <= len(columns[index][1])

    def known_faults(index: int) -> float:
        values = set(columns[index][1][:ROWS_SAMPLED])
        return sum(fault_class(value) in CODES.values() for value in values) / len(values)

    clocks = [index for index in columns if mostly(index, looks_like_clock)]
    dates = [index for index in columns if mostly(index, looks_like_date)]
    times = [index for index in named("time") if index not in clocks]
    times = [i for i in times if i in dates] + dates + times
    maybe = [i for i, (header, _) in columns.items() if vocabulary.MAYBE_TRANSFORMER.search(header)]
    candidates = {role: named(role) for role in ROLE_NAMES} | {
        "time": [i for i in times if not vocabulary.NOT_SAMPLE_TIME.search(columns[i][0])] or times,
        "clock": [index for index in named("clock") if index not in dates] or clocks,
        "transformer": [
            index
            for index in named("transformer") + [index for index in maybe if repeats(index)]
            if not mostly(index, lambda value: split_unit(fold(value))[0])
        ],
        "label": sorted(named("label"), key=known_faults, reverse=True),
    }
    roles = {role: indexes[0] for role, indexes in candidates.items() if indexes} | mapped
    if "clock" in roles and "clock" not in mapped:
        beside = abs(roles["clock"] - roles.get("time", -9)) == 1
        if not (beside or (roles["clock"] in clocks and roles["clock"] in named("clock"))):
            del roles["clock"]
    return roles
