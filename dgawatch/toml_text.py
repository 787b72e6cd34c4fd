"""Read a TOML file's text, which people paste together from e-mails and documents."""

import re
import tomllib
import unicodedata
from pathlib import Path

LOOKALIKE = re.compile(r"[\u00a0\u200b\u202f\u2018\u2019\u201c\u201d]")
"""Spaces and quotation marks that nobody can tell from the plain ones."""


def read_toml_text(path: Path) -> str:
    """Raise ValueError if a lookalike breaks it, since the parser would give only the place."""
    text = path.read_text(encoding="utf-8-sig")
    if LOOKALIKE.search(text):
        try:
            tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            if found := LOOKALIKE.match(error.doc, error.pos):
                raise ValueError(
                    f"line {error.lineno} has a {unicodedata.name(found[0]).lower()} in column "
                    f"{error.colno}. Type it again as a plain character"
                ) from None
    return text
