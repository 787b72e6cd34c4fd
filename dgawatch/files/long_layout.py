"""Find the columns of a table with one value a row, as historians export."""

from dgawatch.files.given_columns import ROLES, index_of, numbered_columns
from dgawatch.files.headers import spaced, split_unit
from dgawatch.files.layout import Layout, first_cells, numbers_in
from dgawatch.files.roles import find_roles
from dgawatch.files.tables import Row, Table
from dgawatch.files.tags import point_in
from dgawatch.files.times import looks_like_date
from dgawatch.files.vocabulary import (
    POINT_ROLE_NAMES,
    fold,
)
from models.errors import DgawatchError


def long_layout(table: Table, mapping: dict[str, str]) -> Layout | None:
    titled = {name: header for name, header in mapping.items() if not header.isdecimal()}

    def is_header(cells: Row) -> bool:
        names_value = any(POINT_ROLE_NAMES["value"].search(spaced(cell)) for cell in cells)
        return (
            ("value" in mapping or names_value)
            and sum(map(bool, cells)) > 1
            and not (cells[0] == "#default" or numbers_in(cells))  # InfluxDB's is "_result".
            and not any(map(looks_like_date, cells))
            and all(index_of(header, cells) is not None for header in titled.values())
        )

    row = next((row for row, cells in enumerate(table.head) if is_header(cells)), -1)
    if row < 0 and (titled or not (mapping.keys() >= {"tag", "value"} and table.head)):
        return None
    headers = table.head[row] if row >= 0 else [""] * max(map(len, table.head))
    values = first_cells(table.head[row + 1 :], len(headers))
    if not any(values) and any(POINT_ROLE_NAMES["tag"].search(spaced(h)) for h in headers):
        raise DgawatchError("has a header but no readings.")
    numbered = numbered_columns(mapping, headers)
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
