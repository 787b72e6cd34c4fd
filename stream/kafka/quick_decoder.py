"""Decode whole messages at once, even those with a sender's own extra fields."""

import re
from typing import Any

import msgspec

from stream.messages import Reading

MOST_EXTRA_FIELDS = 64
PLAIN_NAME = re.compile(r"[\w .()/%-]{1,60}")


class QuickDecoder:
    """It refuses any field that it does not know, until told that the field is harmless."""

    def __init__(self) -> None:
        self._extra: set[str] = set()
        self.decode = msgspec.json.Decoder(Reading | list[Reading]).decode

    def allow(self, field: str) -> None:
        if len(self._extra) >= MOST_EXTRA_FIELDS or not PLAIN_NAME.fullmatch(field):
            return
        self._extra.add(field)
        names = {f"extra_{number}": name for number, name in enumerate(self._extra)}
        # An object could hold gases, and must still be looked at.
        fields = [(name, float | str | bool | None, None) for name in names]
        wider: Any = msgspec.defstruct("Reading", fields, bases=(Reading,), rename=names)
        self.decode = msgspec.json.Decoder(wider | list[wider]).decode

    def knows(self, field: str) -> bool:
        return field in self._extra or field in Reading.__struct_encode_fields__
