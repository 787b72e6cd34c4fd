"""Understand a time zone's name, in the same way for reading times and for showing them."""

import re
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from models.readings import HOUR_US, SECOND_US

OFFSET = re.compile(r"(?:utc|gmt)? ?([-+−])(\d{1,2})(?::?(\d{2}))?(?: ?\(?[a-z]+\)?|\[.*\])?")
# Abbreviations with several meanings (CST, IST, BST) are left to --timezone.
ZONE_HOURS = {
    **dict.fromkeys(("z", "utc", "gmt", "wet"), 0),
    **{"west": 1, "cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2, "eest": 3, "brt": -3},
    **{"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
    **{"wib": 7, "wita": 8, "wit": 9, "jst": 9, "aest": 10, "aedt": 11},
}


def read_offset(text: str) -> int | None:
    """Return the microseconds ahead of UTC that "+05:30", "utc-3" or "cet" stands for."""
    if text in ZONE_HOURS:
        return ZONE_HOURS[text] * HOUR_US
    if (match := OFFSET.fullmatch(text)) and int(match[2]) <= 14:
        size = int(match[2]) * HOUR_US + int(match[3] or 0) * 60 * SECOND_US
        return size if match[1] == "+" else -size
    return None


def zone_named(name: str) -> tzinfo | None:
    """Return the zone of "Europe/Madrid", an offset or an abbreviation, or None if it is none."""
    if (offset_us := read_offset(name.strip().lower())) is not None:
        return timezone(timedelta(microseconds=offset_us))
    try:
        return ZoneInfo(name)
    except KeyError, ValueError, OSError:
        return None
