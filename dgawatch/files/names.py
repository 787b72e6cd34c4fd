"""Work out which transformer each row belongs to, and whether a laboratory measured it."""

import re
import unicodedata
from collections import defaultdict

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dgawatch.files.vocabulary import LAB, fold
from models.readings import Source

NAME_ROLES = ("site", "transformer", "phase")


def tidy(text: str) -> str:
    """Replace line breaks and other control characters, which no name may hold, with spaces."""
    text = unicodedata.normalize("NFC", text)  # An accent has two spellings that look alike.
    return re.sub(r"[\x00-\x1f\x7f-\x9f\xa0\ud800-\udfff]+", " ", text).strip()


class Codes:
    """Numbers the distinct texts of a column across its pieces. Code 0 is a blank cell."""

    def __init__(self) -> None:
        self._type = pl.Categorical(pl.Categories.random())
        self._pieces: list[pl.Series] = []

    def add(self, cells: pl.Series) -> None:
        self._pieces.append(cells.fill_null("").cast(self._type))

    def finish(self) -> tuple[list[str], NDArray[np.int32]]:
        cells = pl.concat(self._pieces)
        distinct, codes = cells.unique(maintain_order=True), {"": 0}
        raw = distinct.to_physical().to_numpy()
        lookup = np.zeros(raw.max() + 1, np.int32)
        lookup[raw] = [codes.setdefault(tidy(text), len(codes)) for text in distinct]
        return list(codes), lookup[cells.to_physical().to_numpy()]


def fill_down(codes: NDArray[np.int32]) -> NDArray[np.int32]:
    """Fill blanks from above, if names are written once per block of rows as in merged cells."""
    written = np.flatnonzero(codes)
    if len(written) == len(codes) or len(written) > 2 * codes.max():
        return codes
    above = np.zeros(len(codes), np.intp)
    above[written] = written
    return codes[np.maximum.accumulate(above)]


def transformer_names(
    columns: dict[str, tuple[list[str], NDArray[np.int32]]], default: str
) -> tuple[list[str], NDArray[np.int32]]:
    """Return the names and each row's index into them; a row that lacks one gets "".

    A site or phase joins the name only where the name alone would merge two transformers.
    """
    roles = [role for role in NAME_ROLES if role in columns]
    if roles == ["transformer"]:
        return columns["transformer"][0], fill_down(columns["transformer"][1])
    codes = pl.DataFrame({role: fill_down(columns[role][1]) for role in roles})
    distinct = codes.unique(maintain_order=True).with_row_index("unit")
    keys = [
        {"transformer": default} | {role: columns[role][0][row[role]] for role in roles}
        for row in distinct.iter_rows(named=True)
    ]
    seen = defaultdict(set)
    for key in keys:
        for role in roles:
            seen[key["transformer"], role].add(key[role])
    names = [
        " ".join(
            key[role]
            for role in NAME_ROLES
            if role == "transformer" or len(seen[key["transformer"], role] - {""}) > 1
        ).strip()
        if key["transformer"]
        else ""
        for key in keys
    ]
    units = codes.join(distinct, on=roles, how="left", maintain_order="left")["unit"]
    return names, units.to_numpy().astype(np.int32)


def source_of(cell: str) -> Source:
    text = fold(cell)
    return Source.__members__.get(text) or (Source.lab if LAB.search(text) else Source.monitor)
