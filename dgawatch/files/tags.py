"""Work out what a historian's tag measures, and on which transformer."""

import functools
import re
from typing import NamedTuple

from dgawatch.files.headers import MAX_HEADER_LENGTH, measure_in, spaced
from dgawatch.files.oil import oil_in
from dgawatch.files.vocabulary import DERIVED, GAS_NAMES, OIL_NAMES, fold, words

WORD_START = re.compile(
    r"(?<![^\W_])(?=[^\W_])|(?<=[a-z]{2})(?=[A-Z])|(?<=\d)(?=[A-Z])|(?=[一-鿿])"
)
SERVER = re.compile(r"^(?:\\\\[^\\]+\\|\[[^\]]*\]|ns=\d+;s=)")
FILLER = re.compile(
    r"(?i)(?<![^\W_])(?:dga|gas(?:es)?|dissolved|pv|val|value|mean|avg|conc|ppm)(?![^\W_])"
    r'|\w+ ?[=:] ?(?=")|(?<=[{,]) ?\w+[=:]'
)
SETTING = words(r"max|min|hi|lo|hh|ll|hihi|sp|lim|alm|q")
ANY_CHANNEL = re.compile("|".join(name.pattern for name in (GAS_NAMES | OIL_NAMES).values()))


class Point(NamedTuple):
    channel: str
    conversion: tuple[float, float] | None
    """The factor and offset that give the channel's unit. None if the tag has no unit."""
    owner: str
    """The rest of the tag, such as "North.T1"."""


@functools.lru_cache(maxsize=2**16)
def point_in(tag: str, unit: str = "") -> Point | None:
    """Return what a tag such as "North.T1.DGA.H2_ppm" stands for, or None if it is not ours."""
    tag = SERVER.sub("", tag[:MAX_HEADER_LENGTH].strip())
    for start in (match.start() for match in WORD_START.finditer(tag)):
        if not (point := _point_from(tag[start:], unit)):
            continue
        if not _ends_in_qualifier(tag[:start]):
            return point._replace(owner=_owner(f"{tag[:start]} {point.owner}"))
    return None


@functools.lru_cache(maxsize=4096)
def _ends_in_qualifier(text: str) -> bool:
    """What comes just before a gas may make it a rate, a share or a ratio."""
    word = "".join(re.findall(r"[\w%]+", fold(text))[-1:])
    patterns = (DERIVED, SETTING, *GAS_NAMES.values())
    return word.endswith("%") or any(pattern.fullmatch(word) for pattern in patterns)


@functools.lru_cache(maxsize=4096)
def _point_from(ending: str, unit: str) -> Point | None:
    """Read the end of a tag, if it starts with what is measured."""
    if not ANY_CHANNEL.match(spaced(ending)):
        return None
    text = FILLER.sub(_keep_unit, ending).rstrip("/")
    if oil := oil_in(0, f"{text} {unit}"):
        return Point(oil.name, oil.conversion, "")
    gas, stated = measure_in(0, text), measure_in(0, f"{text} {unit}")
    if not (gas and stated and gas.name in GAS_NAMES and GAS_NAMES[gas.name].match(spaced(text))):
        return None
    if SETTING.search(gas.qualifier):
        return None
    own, parts = set(gas.qualifier.split()), re.findall(r"[\w-]+", text.replace("_", " "))
    after = [part for part in parts if own & set(re.findall(r"\w+", fold(part)))]
    return Point(gas.name, (stated.stated_ppm, 0.0) if stated.stated_ppm else None, " ".join(after))


def _keep_unit(filler: re.Match[str]) -> str:
    return filler[0] if filler[0].lower() == "ppm" else ""


@functools.lru_cache(maxsize=4096)
def _owner(text: str) -> str:
    """Drop the words that every tag has, and the separators that they leave behind."""
    marks = r"[\s._/\\:|,{}\"-]"
    return re.sub(rf"^{marks}+|{marks}+$|(?<={marks}){marks}+", "", FILLER.sub("", text))
