"""Choose the columns that hold the time, the transformer, the label and the like."""

from collections.abc import Callable

from dgawatch.files import vocabulary
from dgawatch.files.clocks import looks_like_clock
from dgawatch.files.headers import split_unit
from dgawatch.files.labels import CODES, fault_class
from dgawatch.files.times import TIME_PARTS, looks_like_date
from dgawatch.files.vocabulary import ROLE_NAMES, fold

ROWS_SAMPLED = 30
MOSTLY_BLANK = ("source", "kinds", "remark")
"""Only an event needs these, and the first may come far down the file."""


def find_roles(columns: dict[int, tuple[str, list[str]]], mapped: dict[str, int]) -> dict[str, int]:
    """Return each role's column, given each free column's folded header and first values."""

    def named(role: str) -> list[int]:
        found = [
            index
            for pattern in ROLE_NAMES[role]
            for index, (header, values) in columns.items()
            if (values or role in MOSTLY_BLANK) and pattern.search(header)
        ]
        return sorted(found, key=lambda index: not columns[index][1])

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
    if (
        "time" not in mapped
        and roles.keys() >= set(TIME_PARTS[:3])
        and roles.get("time") not in dates
    ):
        roles["time"] = roles["day"]
        if roles.get("clock") not in clocks:
            roles.pop("clock", None)
        elif roles["clock"] == roles.get("hour"):
            del roles["hour"]
        return roles
    if "clock" in roles and "clock" not in mapped:
        beside = abs(roles["clock"] - roles.get("time", -9)) == 1
        if not (beside or (roles["clock"] in clocks and roles["clock"] in named("clock"))):
            del roles["clock"]
    return {role: index for role, index in roles.items() if role not in TIME_PARTS}
