"""Find the columns of a table with a column for each gas, given its header row."""

import re
from dataclasses import replace

from dgawatch.files.given_columns import numbered_columns
from dgawatch.files.headers import Measure, gas_sets, spaced, split_unit
from dgawatch.files.layout import Layout, first_cells, measures_in, numbers_in
from dgawatch.files.oil import oil_columns
from dgawatch.files.roles import find_roles
from dgawatch.files.tables import Row, Table
from dgawatch.files.times import looks_like_date
from dgawatch.files.vocabulary import (
    PERCENT,
    POINT_ROLE_NAMES,
    ROLE_NAMES,
    fold,
)
from models.gases import FAULT_GASES


def wide_layout(table: Table, row: int, mapping: dict[str, str]) -> Layout:
    width = len(table.head[row]) if row >= 0 else max(map(len, table.head))

    def cells(index: int) -> Row:
        return ((table.head[index] if 0 <= index < len(table.head) else []) + [""] * width)[:width]

    headers, above, below = cells(row), cells(row - 1), cells(row + 1)
    numbered = numbered_columns(mapping, headers)

    # A row under the header with no numbers is the rest of it, usually the units.
    continued = row >= 0 and not numbers_in(below) and not any(map(looks_like_date, below))
    continued = continued and any(split_unit(spaced(cell))[0] for cell in below)
    if not continued:
        below = [""] * width
    full = [f"{header} {unit}".strip() for header, unit in zip(headers, below, strict=True)]
    first_row = row + 1 + continued
    values = first_cells(table.head[first_row:], width)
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
