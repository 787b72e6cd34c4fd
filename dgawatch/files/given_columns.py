"""Understand --column, by which a user says what a column holds."""

from dgawatch.files.headers import measure_in
from dgawatch.files.options import ReadOptions
from dgawatch.files.tables import Row
from dgawatch.files.vocabulary import (
    OIL_NAMES,
    POINT_ROLE_NAMES,
    ROLE_NAMES,
    fold,
)
from models.errors import DgawatchError
from models.gases import GASES, RATIOS

MEASURES = (*GASES, *RATIOS)
ROLES = (*ROLE_NAMES, *POINT_ROLE_NAMES)
IGNORE = "ignore"


def column_mapping(options: ReadOptions) -> dict[str, str]:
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


def index_of(header: str, row: Row) -> int | None:
    return next((index for index, cell in enumerate(row) if fold(cell) == fold(header)), None)


def numbered_columns(mapping: dict[str, str], headers: Row) -> dict[str, int]:
    numbered = {}
    for name, header in mapping.items():
        index = index_of(header, headers)
        if index is None and header.isdecimal() and 0 < int(header[:9]) <= len(headers):
            index = int(header) - 1
        if index is None:
            raise DgawatchError(
                f"has no column {header!r} for --column {name.split()[0]}. "
                f"Its headers are {headers[:40]}."
            )
        numbered[name] = index
    return numbered
