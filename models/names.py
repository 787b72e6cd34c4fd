"""When two spellings are one transformer's name."""

import unicodedata
from functools import lru_cache


@lru_cache(maxsize=2**17)
def clean_name(name: str) -> str:
    """Drop outer spaces and invisible characters, and settle the Unicode form.

    Every way in calls this. Case and punctuation stay, since T1-A and T1A may be two units.
    """
    visible = (
        " " if category == "Zs" else character
        for character in name
        if (category := unicodedata.category(character)) != "Cf"
    )
    return unicodedata.normalize("NFC", "".join(visible)).strip()


def bare_name(name: str) -> str:
    """Return the letters and digits, in one case. Two names that share these may be one unit."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))
