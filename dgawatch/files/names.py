"""Name the unit that each row belongs to, from that row alone."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dgawatch.files import vocabulary
from dgawatch.files.vocabulary import ALL_PHASES, COMPARTMENTS, MAIN_TANK, fold
from dgawatch.output import say
from models.errors import DgawatchError
from models.names import COMPARTMENT_WORDS, bare_name, clean_name
from models.units import Fleet

NAME_ROLES = ("site", "transformer", "apparatus", "compartment", "phase")
SEPARATORS = " ._/\\:|,-()"


@dataclass(frozen=True)
class Unit:
    name: str
    """Empty if the row names no transformer."""
    compartment: str = ""
    """"tap_changer" or "selector", or empty for a main tank."""
    site: str = ""
    other_names: frozenset[str] = frozenset()
    """What fleet files and live history from release 0.1.0 may call it."""
    own_name: str = ""
    """What its rows call it, if it has taken one of those names instead."""


@dataclass(frozen=True)
class Naming:
    """What a table says about all of its units."""

    default: str
    """The transformer's name, if no column gives one."""
    qualifier: str = ""
    """What tells this set of gases from those beside it."""
    word: str = ""
    """The compartment's word, for rows that have none."""
    by_serial: bool = False

    def unit(self, cells: dict[str, str]) -> Unit:
        """Return the unit named "[site] transformer [compartment] [phase]"."""
        site = cells.get("site", "")
        transformer = cells.get("transformer", self.default) or cells.get("serial", "")
        said = [cells.get(role, "") for role in ("compartment", "phase", "tag")] + [self.qualifier]
        words, phases = map(list, zip(*map(split_compartment, said), strict=True))
        if "transformer" not in cells and phases[2]:
            transformer, phases[2] = phases[2], ""
        if not transformer:
            return Unit("")
        words.append(split_compartment(cells.get("apparatus", ""))[0])
        if vocabulary.TRANSFORMER_TYPE.search(fold(cells.get("apparatus", ""))):
            words.append("main")
        word = next((w for w in (*COMPARTMENTS, "main") if w in words), self.word)
        # A serial number is unique, and goes with the transformer if that is moved.
        has_site = self.by_serial or re.match(rf"(?i){re.escape(site)}(?![^\W_])", transformer)
        name = _joined(
            "" if has_site else site,
            with_compartment(transformer, word),
            *dict.fromkeys(phase for phase in phases if not ALL_PHASES.fullmatch(fold(phase))),
        )
        others = {
            _joined(place, transformer, part, self.qualifier)
            for place, part in itertools.product(("", site), ("", *said[:2]))
        }
        return Unit(name, COMPARTMENT_WORDS.get(word, ""), site, frozenset(others - {name}))


def tidy(text: str) -> str:
    """Replace line breaks and other control characters, which no name may hold, with spaces."""
    if text.isascii() and text.isprintable():
        return text.strip()
    return clean_name(re.sub(r"[\x00-\x1f\x7f-\x9f\xa0\ud800-\udfff]+", " ", text))


def split_compartment(text: str) -> tuple[str, str]:
    """Return the word for the compartment that a text names, or "", and the rest of the text."""
    if text:
        aligned = "".join(fold(character)[:1] or " " for character in text)
        for word, pattern in (*COMPARTMENTS.items(), ("main", MAIN_TANK)):
            if match := pattern.search(aligned):
                sides = (text[: match.start()], text[match.end() :])
                rest = _joined(*(side.strip(SEPARATORS) for side in sides))
                return word, "" if fold(rest) in ("tank", "compartment", "oil") else rest
    return "", text


def with_compartment(name: str, word: str) -> str:
    """Add a compartment's word to its transformer's name, unless the name says as much."""
    said = (kind for own, kind in COMPARTMENT_WORDS.items() if f" {own} " in f"{name} ")
    if word not in COMPARTMENT_WORDS or COMPARTMENT_WORDS[word] in said:
        return name
    return f"{name} {word}"


def _joined(*parts: str) -> str:
    return " ".join(filter(None, parts))


def units_of(
    columns: dict[str, tuple[list[str], NDArray[np.int32]]], naming: Naming
) -> tuple[list[Unit], NDArray[np.int32]]:
    """Return the units and each row's index into them, given each role's texts and codes."""
    if len(columns) == 1:
        ((role, (texts, codes)),) = columns.items()
        return [naming.unit({role: text}) for text in texts], codes
    rows = pl.DataFrame({role: codes for role, (_, codes) in columns.items()})
    distinct = rows.unique(maintain_order=True)
    units = [
        naming.unit({role: columns[role][0][code] for role, code in row.items()})
        for row in distinct.iter_rows(named=True)
    ]
    found = rows.join(distinct.with_row_index(), on=list(columns), maintain_order="left")
    return units, found["index"].to_numpy().astype(np.int32)


def filled_down(
    codes: NDArray[np.int32], is_reading: NDArray[np.bool_], blocks: NDArray[np.int32] | None
) -> NDArray[np.int32]:
    """Fill blanks from above, if names are written once per block of rows as in merged cells.

    Nothing is carried from one of `blocks` into the next.
    """
    if codes.all():
        return codes
    own = codes[is_reading | (codes > 0)]
    written = np.flatnonzero(own)
    if not len(written) or written[0] or (np.diff(own[written]) == 0)[np.diff(written) == 1].any():
        return codes
    # A few blanks in a column of names are names that were left out.
    if len(own) < 2 * len(written) - (len(written) > 2):
        return codes
    above = np.maximum.accumulate(np.where(codes > 0, np.arange(len(codes)), 0))
    return codes[above] if blocks is None else np.where(blocks[above] == blocks, codes[above], 0)


def under_known_names(units: list[Unit], fleet: Fleet, stored: Collection[str]) -> list[Unit]:
    """Give a unit the name that the fleet file or live history has for it, if only one fits."""
    known = {*fleet.transformers, *stored}
    taken = {unit.name for unit in units}
    claims = defaultdict(list)
    fits = {}
    for unit in (unit for unit in units if unit.name not in known):
        fits[unit] = sorted(n for n in unit.other_names & known - taken if _fits(unit, n, fleet))
        for name in fits[unit]:
            claims[name].append(unit.name)
    renamed = {}
    for unit, names in fits.items():
        if names and len(names) + len(claims[names[0]]) > 2:
            raise DgawatchError(
                f"has {' and '.join(map(repr, claims[names[0]][:5]))}, and the fleet file or live "
                f"history has {' and '.join(map(repr, names))}. Say which is which: use the full "
                f"name in the fleet file, and run `dgawatch rename` on any history."
            )
        if names:
            renamed[unit] = replace(unit, name=names[0], own_name=unit.name)
    if renamed:
        pairs = (f"{old.name!r} as {new.name!r}" for old, new in list(renamed.items())[:5])
        say(
            f"Taking {', '.join(pairs)}{' and so on' * (len(renamed) > 5)}, the name already known."
        )
    return [renamed.get(unit, unit) for unit in units]


def _fits(unit: Unit, name: str, fleet: Fleet) -> bool:
    settings = fleet.settings_for(name)
    compartment = COMPARTMENT_WORDS.get(split_compartment(name)[0]) or settings.compartment
    return _may_be_one_site(settings.site, unit.site) and unit.compartment in ("", compartment)


def _may_be_one_site(one: str, other: str) -> bool:
    """North may be North Substation, but is not Northwest, and Site 1 is not Site 12."""
    fewer, more = sorted((set(re.findall(r"[^\W_]+", fold(s))) for s in (one, other)), key=len)
    return fewer <= more or bare_name(one) == bare_name(other)
