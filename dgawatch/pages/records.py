"""Show a list of records, which the API gives as JSON, as a table or as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from datetime import datetime

from markupsafe import Markup

from dgawatch.pages.frame import paragraph, table
from stream.handling.reports import local_time
from stream.settings import Settings

Record = Mapping[str, object]
HEADINGS = {"ieee_status": "IEEE status"}
DAYS_ONLY = ("next_sample_due",)


def record_table(records: Sequence[Record], settings: Settings) -> Markup:
    if not records:
        return paragraph("None.")
    header = [HEADINGS.get(name, name.replace("_", " ").capitalize()) for name in records[0]]
    return table(header, ([_cell(*pair, settings) for pair in row.items()] for row in records))


def as_csv(records: Sequence[Record], settings: Settings) -> bytes:
    """A spreadsheet would run text that starts like a formula, so that gets a space before it."""
    writer = csv.writer(text := io.StringIO())
    writer.writerows([list(record) for record in records[:1]])
    for record in records:
        cells = (_cell(*pair, settings) for pair in record.items())
        writer.writerow(f" {cell}" if cell.startswith(tuple("=+-@")) else cell for cell in cells)
    return text.getvalue().encode("utf-8-sig")


def _cell(name: str, value: object, settings: Settings) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d}" if name in DAYS_ONLY else local_time(value, settings)
    return "" if value is None else str(value)
