"""Take apart a message that failed strict decoding, so that a flaw costs only its own reading."""

import json
import re
import unicodedata
from functools import lru_cache
from typing import Any

import msgspec

from models.gases import GASES
from stream.messages import UNDECODABLE, Reading

FIELDS = frozenset(Reading.__struct_fields__)
GAS_WORDS = "hydrogen|methane|ethane|ethylene|acetylene|carbon(mon|di)oxide|oxygen|nitrogen"
LIKE_A_GAS = re.compile(rf"(ppm)?({'|'.join(GASES)}|{GAS_WORDS})(ppmv?)?")
NOT_JSON_NUMBER = re.compile(rb"(:\s*)(NaN|-?Infinity)(?=\s*[,}])")
PUNCTUATION = re.compile(r"[ \t\r\n]*([\[,\]]?)[ \t\r\n]*")

_skip_value = json.JSONDecoder(strict=False, parse_int=str).raw_decode


def array_items(value: bytes) -> list[bytes]:
    """Return the bytes of each item, or the whole value if it is not an array."""
    try:
        return list(map(bytes, msgspec.json.decode(value, type=list[msgspec.Raw])))
    except msgspec.ValidationError:
        return [value]
    except UNDECODABLE:
        return _flawed_array_items(value) or [value]


def _flawed_array_items(value: bytes) -> list[bytes] | None:
    """Python's slower parser gets past NaN, half a surrogate pair and a raw control character."""
    text = value.decode("latin-1")  # A character for each byte, so that positions agree.
    items: list[bytes] = []
    end = 0
    while (mark := PUNCTUATION.match(text, end)) and mark[1] == ("," if items else "["):
        try:
            _, end = _skip_value(text, mark.end())
        except (ValueError, RecursionError):
            return None
        items.append(value[mark.end() : end])
    return items if mark and mark[1] == "]" and mark.end() == len(text) else None


def known_fields(item: bytes) -> dict[str, Any]:
    """Return an object less extra fields such as moisture. Misspelt ones stay, to be refused."""
    try:
        fields = msgspec.json.decode(item, type=dict[str, Any])
    except msgspec.DecodeError:
        # Python's json module writes NaN and Infinity. As text, they matter only in a known field.
        fields = msgspec.json.decode(NOT_JSON_NUMBER.sub(rb'\1"\2"', item), type=dict[str, Any])
    return {name: value for name, value in fields.items() if _is_meant(name[:40])}


@lru_cache(maxsize=1024)
def _is_meant(name: str) -> bool:
    """A misspelt gas must not pass as unmeasured."""
    letters = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())
    return name.strip().lower() in FIELDS or bool(LIKE_A_GAS.fullmatch(letters))
