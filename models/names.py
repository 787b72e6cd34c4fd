"""When two spellings are one transformer's name."""

import re
import unicodedata

COMPARTMENT_WORDS = {
    "tap changer": "tap_changer",
    "diverter": "tap_changer",
    "selector": "selector",
}
"""What follows a transformer's name in the name of one of its compartments."""
COMPARTMENT_NAME = re.compile(rf" ({'|'.join(COMPARTMENT_WORDS)})(?: |$)", re.MULTILINE)


def clean_name(name: str) -> str:
    """Drop outer spaces and invisible characters, and settle the Unicode form.

    Every way in calls this. Case and punctuation stay, since T1-A and T1A may be two units.
    """
    if name.isascii():  # Many times quicker.
        return name.strip()
    visible = (
        " " if category == "Zs" else character
        for character in name
        if (category := unicodedata.category(character)) != "Cf"
    )
    return unicodedata.normalize("NFC", "".join(visible)).strip()


def bare_name(name: str) -> str:
    """Return the letters and digits, in one case. Two names that share these may be one unit."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def parent_and_compartment(name: str) -> tuple[str, str] | None:
    """Return the transformer and the `compartment` that a name like "T1 tap changer b" gives."""
    found = COMPARTMENT_NAME.search(name)
    return found and (name[: found.start()], COMPARTMENT_WORDS[found[1]])
