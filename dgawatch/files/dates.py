"""Read one written date, and tell day-first from month-first by a whole column."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta

from dgawatch.files.options import DateOrder
from dgawatch.files.vocabulary import MONTHS, fold
from models.errors import DgawatchError

# Parsers that guess, such as dateutil, exchange day and month in silence when one will not fit.
FORMATS: dict[DateOrder | None, tuple[str, ...]] = {
    None: ("%Y %m %d", "%Y%m%d", "%Y m%m %d", "%d m%m %Y", "m%m %d %Y", "%d m%m %y", "m%m %d %y"),
    DateOrder.day_first: ("%d %m %Y", "%d %m %y"),
    DateOrder.month_first: ("%m %d %Y", "%m %d %y"),
    DateOrder.year_first: ("%y %m %d",),
}
SHAPES = {form: re.sub("(%.)+", "0", form) for forms in FORMATS.values() for form in forms}
WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|\b(?:at|um|a|as|del|the)\b")
FROM_EXCEL = re.compile(r"\d{4}-\d\d-\d\d")
EARLIEST_SHORT_YEAR = 1950


def possible_dates(cell: str) -> dict[DateOrder | None, date]:
    """Return the date under each order that gives one; under None if the order is plain."""
    written = WEEKDAY.sub("", fold(cell[:100])).strip(" ,t")
    text = " ".join(map(_month_or_number, re.findall(r"\d+|[a-z]{3,}", written)))
    shape = re.sub(r"\d+", "0", text)
    if shape == "0 0 0" and re.search("[a-z]", written):
        return {}
    if shape == "0" and not re.fullmatch(r"(?:19|20)\d{6}", written):
        return {}
    found = {}
    for order, forms in FORMATS.items():
        for form in (form for form in forms if SHAPES[form] == shape):
            with suppress(ValueError):
                day = datetime.strptime(text, form).date()
                if "%y" in form:
                    day = day.replace(year=2000 + day.year % 100)
                    if day > date.today() + timedelta(days=1):
                        day = day.replace(year=day.year - 100)
                if day.year >= (EARLIEST_SHORT_YEAR if "%y" in form else 1000):
                    found[order] = day
    return found


def _month_or_number(word: str) -> str:
    return next((f"m{month}" for month, stem in enumerate(MONTHS, 1) if stem.match(word)), word)


def column_order(dates: dict[str, dict[DateOrder | None, date]]) -> DateOrder | None:
    """Return the one order that fits a column's distinct dates, or None if none is needed."""
    open_dates = {text: found for text, found in dates.items() if found and None not in found}
    if not open_dates:
        return None
    fits = {
        order: {text for text in open_dates if order in open_dates[text]} for order in DateOrder
    }
    if fits[DateOrder.year_first] == open_dates.keys():
        # Two-digit years come last by custom, unless it is the last number that runs like days.
        years = {found[DateOrder.year_first].year for found in open_dates.values()}
        days = {found[DateOrder.year_first].day for found in open_dates.values()}
        if len(days) <= len(years) and max(map(len, list(fits.values())[:2])) == len(open_dates):
            del fits[DateOrder.year_first]
    best, *others = sorted(fits, key=lambda order: -len(fits[order]))
    for other in others:
        only_best, only_other = fits[best] - fits[other], fits[other] - fits[best]
        if only_other and 10 * len(only_other) > len(only_best):
            raise DgawatchError(
                f"mixes {best} dates, such as {min(only_best).strip()!r}, with {other} ones, such "
                f"as {min(only_other).strip()!r}. Correct them, or give --date-order."
            )
        if not only_best:
            for text in sorted(fits[best]):
                if open_dates[text][best] != open_dates[text][other]:
                    raise DgawatchError(
                        f"has dates, such as {text.strip()!r}, that could be {best} or {other}. "
                        f"Give --date-order {best} or --date-order {other}."
                    )
    return best


def as_typed(
    dates: dict[str, dict[DateOrder | None, date]], order: DateOrder | None
) -> dict[str, date]:
    """Return the dates whose day and month Excel exchanged, being set for the other order.

    It then leaves as text exactly the dates with a day above 12, and converts all the others.
    """
    converted = {
        text: found[None] for text, found in dates.items() if found and FROM_EXCEL.fullmatch(text)
    }
    left = {text: found[order] for text, found in dates.items() if order and order in found}
    days = {found.day for found in converted.values()}
    if len(left) < 2 or len(days) < 2 or max(days) > 12 or min(d.day for d in left.values()) <= 12:
        return {}
    typed = {text: day.replace(month=day.day, day=day.month) for text, day in converted.items()}

    def in_order(chosen: dict[str, date]) -> bool:
        column = [chosen[text] for text in dates if text in chosen]
        return sorted(column) in (column, column[::-1])

    return {} if in_order(left | converted) and not in_order(left | typed) else typed
