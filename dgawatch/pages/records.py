"""Show a list of records, which the API gives as JSON, as rows of text or as a table."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from urllib.parse import urlencode

from markupsafe import Markup

from dgawatch.pages.frame import paragraph, table
from stream.site_clock import SiteClock

Record = Mapping[str, object]
HEADINGS = {"ieee_status": "IEEE status"}


def record_table(records: Sequence[Record], clock: SiteClock, has_links: bool = False) -> Markup:
    """With `has_links`, each live transformer's name leads to its page."""
    if not records:
        return paragraph("None.")
    rows = text_rows(records, clock)
    if has_links:
        column = list(records[0]).index("transformer")
        for row in rows:
            address = "transformer?" + urlencode({"name": row[column]})
            row[column] = Markup('<a href="{}">{}</a>').format(address, row[column])
    return table(headings(records), rows)


def headings(records: Sequence[Record]) -> list[str]:
    names = records[0] if records else ()
    return [HEADINGS.get(name, name.replace("_", " ").capitalize()) for name in names]


def text_rows(records: Sequence[Record], clock: SiteClock) -> list[list[str]]:
    return [list(map(_text, cells(record, clock))) for record in records]


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)


def cells(record: Record, clock: SiteClock) -> list[object]:
    """Numbers stay numbers. Times and dates become text."""

    def cell(name: str, value: object) -> object:
        if isinstance(value, datetime):
            return clock.sample(value, name == "last_sample" and record["source"] == "lab")
        return str(value) if isinstance(value, date) else value

    return [cell(*pair) for pair in record.items()]
