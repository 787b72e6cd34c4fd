"""Work out what one row of headers says about each column."""

import difflib
import functools
import re
from collections import defaultdict
from dataclasses import dataclass

from dgawatch.files.names import split_compartment
from dgawatch.files.vocabulary import DERIVED, GAS_NAMES, PERCENT, UNITS_IN_PPM, fold, words
from models.errors import DgawatchError
from models.gases import FAULT_GASES, RATIOS

MAX_HEADER_LENGTH = 200
FILLER = words(r"gas|dissolved|conc|concentration|content|value|in|oil|of", "含量|浓度")

GAS_WORDS = (
    *("hydrogen", "methane", "ethane", "ethylene", "acetylene", "monoxide", "dioxide", "oxygen"),
    *("nitrogen", "carbon", "hidrogeno", "metano", "etileno", "acetileno", "wasserstoff"),
)
FORMULA = words(r"\w*?(?:c\d?h\d|h2(?![os])|co2)\w*|c0")


@dataclass(frozen=True)
class Measure:
    """A column of one gas or one ratio."""

    index: int
    name: str
    stated_ppm: float | None = None
    """How many ppm its unit stands for, if the file gives one."""
    qualifier: str = ""
    """Whatever else the header says, such as "main" or "phase a"."""

    @property
    def to_ppm(self) -> float:
        return self.stated_ppm or 1.0


@functools.lru_cache(maxsize=4096)
def spaced(header: str) -> str:
    """Fold a header, parting words run together as in "SampleDate" and "H2ppm"."""
    text = fold(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", header[:MAX_HEADER_LENGTH]))
    return re.sub(r"ppmv?", r" \g<0> ", text).strip()


def split_unit(text: str) -> tuple[float | None, str]:
    """Return how many ppm the unit in folded text stands for, and the text without the unit."""
    for unit, to_ppm in UNITS_IN_PPM.items():
        if unit.search(text):
            return to_ppm, unit.sub(" ", text)
    return None, text


def measure_in(index: int, header: str) -> Measure | None:
    """Return the gas or diagnostic ratio that a header names, if it names exactly one."""
    to_ppm, text = split_unit(spaced(header))
    places = {}
    for gas, pattern in GAS_NAMES.items():
        if match := pattern.search(text):
            places[gas] = match.start()
            text = pattern.sub(lambda found: " " * len(found[0]), text)
    name = "_".join(sorted(places, key=places.__getitem__))
    if name in RATIOS and "+" not in text:
        return Measure(index, name)
    if len(places) != 1:
        return None
    before, after = text[: places[name]], text[places[name] :]
    if FORMULA.search(before) and "/" in before:
        return None
    text = before.replace("/", " ") + after.removesuffix("/value")  # A tag's path is no ratio.
    if DERIVED.search(text):
        return None
    return Measure(index, name, to_ppm, " ".join(re.findall(r"\w+", FILLER.sub(" ", text))))


def resembles_gas(header: str) -> bool:
    """Tell whether a header mentions a gas, or something near one in spelling."""
    text = spaced(header)
    return any(pattern.search(text) for pattern in (*GAS_NAMES.values(), FORMULA)) or any(
        difflib.get_close_matches(word, GAS_WORDS, 1, 0.8)
        or any(name.startswith(word) for name in GAS_WORDS)
        for word in re.findall(r"[a-z]{3,}", text)
    )


def gas_sets(measures: list[Measure], headers: list[str]) -> dict[str, dict[str, Measure]]:
    """Choose one column for each gas.

    Returns one set under the key "", or several if the file has the same gases side by side for
    several phases or tanks, each under its qualifier.
    """
    # Beside gases in ppm, a fault gas in percent is its share of their total, as Duval plots it.
    if any(m.name in FAULT_GASES and m.to_ppm != PERCENT for m in measures):
        in_ppm = {m.name for m in measures if m.to_ppm != PERCENT} | set(FAULT_GASES)
        measures = [m for m in measures if m.to_ppm != PERCENT or m.name not in in_ppm]

    by_qualifier: dict[str, dict[str, Measure]] = defaultdict(dict)
    by_name = defaultdict(list)
    for measure in measures:
        by_qualifier[measure.qualifier][measure.name] = measure
        by_name[measure.name].append(measure)
    sets = {qualifier: gases for qualifier, gases in by_qualifier.items() if len(gases) >= 3}
    repeated = sum(map(len, by_qualifier.values())) < len(measures)
    alike = len(sets) > 1 and len(set.intersection(*map(set, sets.values()))) >= 3
    # Beside unmarked gases, a set that is no compartment may be their averages or limits.
    if "" in sets:
        sets = {q: gases for q, gases in sets.items() if not q or split_compartment(q)[0]}
    if alike and len(sets) > 1 and not repeated:
        return sets

    usual = max(by_qualifier, key=lambda q: (len(by_qualifier[q]), not q), default="")
    chosen = {}
    for name, rivals in by_name.items():
        best = [m for m in rivals if m.qualifier == usual] or rivals
        if len(best) > 1:
            listed = " and ".join(f"{m.index + 1} ({headers[m.index]!r})" for m in best[:3])
            raise DgawatchError(
                f"names {name.upper()} more than once, in columns {listed}. "
                f"Say which to read, as in --column {name}={best[0].index + 1}."
            )
        chosen[name] = best[0]
    return {"": chosen}
