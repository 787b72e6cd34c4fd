"""Read times of day, and the zones written after them."""

import re

import polars as pl

from models.readings import DAY_US, SECOND_US

# The usual ones come first, as each is tried only on the cells that are still unread.
FORMATS = (
    *("%H:%M:%S", "%H:%M", "%H:%M:%S%.f", "%I:%M:%S%.f %p", "%I:%M %p", "%I:%M%p"),
    *("%I:%M:%S%.f%p", "%H.%M", "%H.%M.%S%.f", "%I.%M %p", "%Hh%M", "%H%M", "%H%M%S%.f"),
)
RESPELLINGS = (
    (r"([ap])\.? ?m\.?$", "${1}m"),
    (r" ?(?:uhr|hr?s?)$|^1899-12-31 ", ""),  # Excel gives a bare time the date of its day zero.
    (r"^(\d\d?)( ?[ap]m)?$", "${1}:00${2}"),
    (r"^(\d)(\d\d)$", "${1}:${2}"),
    (r"(:\d\d),", "${1}."),
    (r"^(1[3-9]|2\d|00?)(:[\d:.]+) ?[ap]m$", "${1}${2}"),
)
ZONE = (
    r"(?:(?:utc|gmt)? ?[-+−]\d[\d:]*(?: ?\(?[a-z]+\)?|\[.*\])?|z|utc|mes?z|wi[bt]a?|[a-z]{2,3}t)$"
)


def looks_like_clock(cell: str) -> bool:
    return bool(re.fullmatch(r"(?:1899-12-31 )?[012]?\d:[0-5]\d[^/]{0,20}", cell.strip()))


def read_clocks(cells: pl.Series) -> pl.DataFrame:
    """Return each cell's `us` since midnight, or null, and the `zone` that it names, or ""."""
    plain = cells.str.strip_chars_start("T ")
    usual = max(FORMATS[:5], key=lambda form: _parsed(plain[:9], form).count())
    if not (us := _parsed(plain, usual)).has_nulls():
        return pl.select(us=us, zone=pl.lit(""))
    distinct = cells.unique()
    text = distinct.str.normalize("NFKC").str.to_lowercase().str.strip_chars_start("t ,_-")
    zone = text.str.strip_chars_end().str.extract(ZONE, 0).fill_null("")
    text = text.str.strip_chars_end().str.strip_suffix(zone).str.strip_chars()
    for pattern, replacement in RESPELLINGS:
        text = text.str.replace(pattern, replacement)
    share_of_day = text.str.extract(r"^0[.,](\d{3,}|5|75)$")
    us = (("0." + share_of_day).cast(pl.Float64) * 86400).round().cast(pl.Int64) * SECOND_US
    us = us.set(text == "", 0).set(text.is_in(["24:00", "24:00:00"]), DAY_US)
    for form in FORMATS:
        if len(unread := us.is_null().arg_true()):
            us.scatter(unread, _parsed(text[unread], form))
    rows = cells.replace_strict(distinct, pl.int_range(len(distinct), eager=True))
    return pl.DataFrame({"us": us, "zone": zone.str.strip_chars()})[rows]


def _parsed(cells: pl.Series, form: str) -> pl.Series:
    # Polars parses a whole date and time twice as fast as a time alone.
    dated, form = "1970-01-01 " + cells, f"%Y-%m-%d {form}"
    return dated.str.to_datetime(form, time_unit="us", strict=False, cache=False).to_physical()
