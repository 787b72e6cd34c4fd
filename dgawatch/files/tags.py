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
        before, rest = tag[:start], FILLER.sub(_keep_unit, tag[start:]).rstrip("/")
        is_gas = any(pattern.match(spaced(rest)) for pattern in GAS_NAMES.values())
        if not is_gas and not any(pattern.match(spaced(rest)) for pattern in OIL_NAMES.values()):
            continue
        # What comes just before may make it a rate, a share or a ratio.
        previous = "".join(re.findall(r"[\w%]+", fold(before))[-1:])
        if previous.endswith("%") or any(
            pattern.fullmatch(previous) for pattern in (DERIVED, SETTING, *GAS_NAMES.values())
        ):
            continue
        if not is_gas and (oil := oil_in(0, f"{rest} {unit}")):
            return Point(oil.name, oil.conversion, _owner(before))
        gas = measure_in(0, rest)
        if is_gas and gas and gas.name in GAS_NAMES and not SETTING.search(gas.qualifier):
            if not (stated := measure_in(0, f"{rest} {unit}")):
                return None
            own = set(gas.qualifier.split())
            after = [
                word
                for word in re.findall(r"[\w-]+", rest.replace("_", " "))
                if own & set(re.findall(r"\w+", fold(word)))
            ]
            conversion = (stated.stated_ppm, 0.0) if stated.stated_ppm else None
            return Point(gas.name, conversion, _owner(" ".join([before, *after])))
    return None


def _keep_unit(filler: re.Match[str]) -> str:
    return filler[0] if filler[0].lower() == "ppm" else ""


def _owner(text: str) -> str:
    """Drop the words that every tag has, and the separators that they leave behind."""
    marks = r"[\s._/\\:|,{}\"-]"
    return re.sub(rf"^{marks}+|{marks}+$|(?<={marks}){marks}+", "", FILLER.sub("", text))
