"""Find a table's header, and which column holds what."""

import functools
import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from dgawatch.files.headers import Measure, gas_sets, measure_in, spaced, split_unit
from dgawatch.files.oil import OilColumn, oil_columns
from dgawatch.files.options import GasUnit, ReadOptions
from dgawatch.files.roles import find_roles
from dgawatch.files.tables import HEAD_ROWS, Row, Table, transposed
from dgawatch.files.tags import point_in
from dgawatch.files.times import looks_like_date
from dgawatch.files.vocabulary import (
    OIL_NAMES,
    PERCENT,
    POINT_ROLE_NAMES,
    ROLE_NAMES,
    SUMMARY,
    fold,
)
from models.errors import DgawatchError
from models.gases import FAULT_GASES, GASES, RATIOS

NUMBER = re.compile(r"\s*[<>]?\s*[-+]?[\d.,' ]*\d[.,]?(?:[eE][-+]?\d+)?\s*(?:ppm|%)?\s*")
MEASURES = (*GASES, *RATIOS)
ROLES = (*ROLE_NAMES, *POINT_ROLE_NAMES)
IGNORE = "ignore"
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
    """Empty in a long layout, which has the roles `tag` and `value`."""
    roles: dict[str, int]
    unused: dict[int, list[str]]
    """The first cells of each column that is not read, unless the user said to ignore it."""
    oil_sets: dict[str, dict[str, OilColumn]] = field(default_factory=dict)


def find_layout(ways: list[Table], options: ReadOptions) -> Layout | None:
    """Return the layout of the likeliest header under any way of cutting a sheet into cells."""
    layout = _likeliest(ways, _column_mapping(options))
    if layout and options.gas_unit:
        given = PERCENT if options.gas_unit == GasUnit.percent else 1.0
        for gases in layout.gas_sets.values():
            gases |= {gas: replace(m, stated_ppm=m.stated_ppm or given) for gas, m in gases.items()}
    return layout


def _likeliest(ways: list[Table], mapping: dict[str, str]) -> Layout | None:
    found = [(header, table) for table in ways for header in _headers(table, mapping)]
    if not any(header.has_data and header.gases > 1 for header, _ in found):
        for table in sorted(ways, key=lambda way: -sum(map(numbers_in, way.head))):
            if long := _long_layout(table, mapping):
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
        Measure(index, name, split_unit(spaced(row[index]))[0])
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
        if name not in (names := (*MEASURES, *OIL_NAMES, *ROLES, IGNORE)) or not header:
            raise DgawatchError(
                f"--column {pair!r} should be NAME=HEADER, where NAME is one of {', '.join(names)}."
            )
        mapping[f"{name} {header}" if name == IGNORE else name] = header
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


def _numbered(mapping: dict[str, str], headers: Row) -> dict[str, int]:
    numbered = {}
    for name, header in mapping.items():
        index = _index_of(header, headers)
        if index is None and header.isdecimal() and 0 < int(header[:9]) <= len(headers):
            index = int(header) - 1
        if index is None:
            raise DgawatchError(
                f"has no column {header!r} for --column {name.split()[0]}. "
                f"Its headers are {headers[:40]}."
            )
        numbered[name] = index
    return numbered


def _first_cells(rows: list[Row], width: int) -> list[list[str]]:
    return [
        [cell for row in rows if index < len(row) and (cell := row[index].strip())]
        for index in range(width)
    ]


def _long_layout(table: Table, mapping: dict[str, str]) -> Layout | None:
    """Return the layout of a table with one value a row, as historians export."""
    titled = {name: header for name, header in mapping.items() if not header.isdecimal()}

    def is_header(cells: Row) -> bool:
        names_value = any(POINT_ROLE_NAMES["value"].search(spaced(cell)) for cell in cells)
        return (
            ("value" in mapping or names_value)
            and sum(map(bool, cells)) > 1
            and not (cells[0] == "#default" or numbers_in(cells))  # InfluxDB's is "_result".
            and not any(map(looks_like_date, cells))
            and all(_index_of(header, cells) is not None for header in titled.values())
        )

    row = next((row for row, cells in enumerate(table.head) if is_header(cells)), -1)
    if row < 0 and (titled or not (mapping.keys() >= {"tag", "value"} and table.head)):
        return None
    headers = table.head[row] if row >= 0 else [""] * max(map(len, table.head))
    values = _first_cells(table.head[row + 1 :], len(headers))
    if not any(values) and any(POINT_ROLE_NAMES["tag"].search(spaced(h)) for h in headers):
        raise DgawatchError("has a header but no readings.")
    numbered = _numbered(mapping, headers)
    free = {
        index: (spaced(header), values[index])
        for index, header in enumerate(headers)
        if values[index] and index not in numbered.values()
    }

    def named(role: str) -> list[int]:
        return [i for i, (header, _) in free.items() if POINT_ROLE_NAMES[role].search(header)]

    def gases_in(index: int) -> int:
        return sum(bool(point_in(cell)) for cell in values[index])

    candidates = {
        "tag": sorted(filter(gases_in, free), key=gases_in, reverse=True) + named("tag"),
        "value": sorted(named("value"), key=lambda index: -numbers_in(values[index])),
        "unit": [i for i in named("unit") if any(split_unit(fold(c))[0] for c in values[i])],
        "quality": named("quality"),
    }
    mapped = {role: found[0] for role, found in candidates.items() if found}
    mapped |= {name: index for name, index in numbered.items() if name in ROLES}
    if "value" not in mapped or mapped.get("tag", mapped["value"]) == mapped["value"]:
        return None
    roles = find_roles({i: free[i] for i in free if i not in mapped.values()}, mapped)
    if "time" not in roles:
        tags = values[roles["tag"]]
        if len(set(tags)) < len(tags) and gases_in(roles["tag"]):
            raise DgawatchError(
                "has one gas a row, but no times to tell which belong together. "
                "Name their column with --column time=HEADER."
            )
        return None  # It may be a report with a column for each sample.
    unused = {index: values[index] for index in free if index not in roles.values()}
    return Layout(table, headers, row, row + 1, {}, roles, unused)


def _layout(table: Table, row: int, mapping: dict[str, str]) -> Layout:
    width = len(table.head[row]) if row >= 0 else max(map(len, table.head))

    def cells(index: int) -> Row:
        return ((table.head[index] if 0 <= index < len(table.head) else []) + [""] * width)[:width]

    headers, above, below = cells(row), cells(row - 1), cells(row + 1)
    numbered = _numbered(mapping, headers)

    # A row under the header with no numbers is the rest of it, usually the units.
    continued = row >= 0 and not numbers_in(below) and not any(map(looks_like_date, below))
    continued = continued and any(split_unit(spaced(cell))[0] for cell in below)
    if not continued:
        below = [""] * width
    full = [f"{header} {unit}".strip() for header, unit in zip(headers, below, strict=True)]
    first_row = row + 1 + continued
    values = _first_cells(table.head[first_row:], width)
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
    sets = gas_sets(measures, full)
    described = {
        index: f"{full[index] or names[index]} {_unit_beside(index, names, values)}"
        for index in (*free, *numbered.values())
        if index not in roles.values()
    }
    oil_sets = {
        qualifier: oil_columns(described, {gas.qualifier for gas in gases.values()}, numbered)
        for qualifier, gases in sets.items()
    }
    used = {column.index for found in sets.values() for column in found.values()}
    used |= {column.index for found in oil_sets.values() for column in found.values()}
    used |= {*roles.values(), *numbered.values()}
    unused = {index: values[index] for index in range(width) if index not in used}
    return Layout(table, names, row, first_row, sets, roles, unused, oil_sets)


def _unit_beside(index: int, headers: Row, values: list[list[str]]) -> str:
    is_unit = any(POINT_ROLE_NAMES["unit"].search(fold(h)) for h in headers[index + 1 : index + 2])
    return values[index + 1][0] if is_unit and len(set(values[index + 1])) == 1 else ""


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
            return replace(measure, stated_ppm=to_ppm)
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
