"""Read one written date or clock time, and tell day-first from month-first by a whole column."""

import re
from datetime import date, timedelta
from typing import NamedTuple

from dgawatch.files.options import DateOrder
from dgawatch.files.vocabulary import MONTHS, fold
from models.errors import DgawatchError
from models.readings import HOUR_US, SECOND_US

CLOCK = re.compile(
    r"(\d{1,2})(?:[:.h](\d{2})(?:[:.](\d{2})([.,]\d+)?)?)? ?(?:([ap])\.? ?m\.?)?"
    r" ?(?:uhr|hs?|hrs)? ?(.*)"
)
OFFSET = re.compile(r"(?:utc|gmt)? ?([-+−])(\d{1,2})(?::?(\d{2}))?(?: ?\(?[a-z]+\)?|\[.*\])?")
# Abbreviations with several meanings (CST, IST, BST) are left to --timezone.
ZONE_HOURS = {
    **dict.fromkeys(("z", "utc", "gmt", "wet"), 0),
    **{"west": 1, "cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2, "eest": 3, "brt": -3},
    **{"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
    **{"wib": 7, "wita": 8, "wit": 9, "jst": 9, "aest": 10, "aedt": 11},
}
WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|\b(?:at|um|a|as)$")
EARLIEST_SHORT_YEAR = 1950


class Clock(NamedTuple):
    since_midnight_us: int
    offset_us: int | None
    zone_name: str
    """A zone abbreviation that could not be turned into an offset."""


def read_offset(text: str) -> int | None:
    """Return the microseconds ahead of UTC that "+05:30", "utc-3" or "cet" stands for."""
    if text in ZONE_HOURS:
        return ZONE_HOURS[text] * HOUR_US
    if (match := OFFSET.fullmatch(text)) and int(match[2]) <= 14:
        size = int(match[2]) * HOUR_US + int(match[3] or 0) * 60 * SECOND_US
        return size if match[1] == "+" else -size
    return None


def read_clock(cell: str) -> Clock | None:
    # Excel gives a bare time the date of its day zero.
    text = fold(cell[:100]).removeprefix("1899-12-31 ")
    if not text:
        return Clock(0, None, "")
    if re.fullmatch(r"0[.,]\d{3,}|0[.,](?:5|75)", text):
        return Clock(round(float(text.replace(",", ".")) * 86400) * SECOND_US, None, "")
    text = re.sub(
        r"^(\d{1,2})(\d{2})(\d{2})?(?!\d)", lambda m: f"{m[1]}:{m[2]}:{m[3] or '00'}", text
    )
    if not (match := CLOCK.fullmatch(text)):
        return None
    hour, minute, second = (int(part or 0) for part in match.groups()[:3])
    fraction, half, zone = match.groups()[3:]
    if half and hour <= 12:
        hour = hour % 12 + 12 * (half == "p")
    seconds = hour * 3600 + minute * 60 + second
    offset = read_offset(zone)
    if max(minute, second) > 59 or seconds > 86400:
        return None
    if offset is None and not re.fullmatch(r"(?:[a-z]{2,3}t)?", zone):
        return None
    micros = round(float("0." + fraction[1:]) * SECOND_US) if fraction else 0
    return Clock(seconds * SECOND_US + micros, offset, zone if offset is None else "")


def possible_dates(cell: str) -> dict[DateOrder | None, date]:
    """Return the date under each order that gives one; under None if the order is plain."""
    text = WEEKDAY.sub("", fold(cell[:100])).strip(" ,t")
    if re.fullmatch(r"(?:19|20)\d{6}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    numbers = re.findall(r"\d+", text)
    names = [name for name in re.findall(r"[a-z]{3,}", text) if name not in ("del", "the")]
    months = [str(n) for name in names for n, stem in enumerate(MONTHS, 1) if stem.match(name)]
    orders: dict[DateOrder | None, tuple[str, ...]] = {}
    if len(names) == len(months) == 1 and len(numbers) == 2:
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        orders = {None: (year, months[0], day)}
    elif len(numbers) == 3 and not re.search(r"[a-z]", text):
        first, second, third = numbers
        orders = {
            DateOrder.day_first: (third, second, first),
            DateOrder.month_first: (third, first, second),
            DateOrder.year_first: (first, second, third),
        }
        if len(first) == 4:
            orders = {None: orders[DateOrder.year_first]}
    return {order: found for order, parts in orders.items() if (found := _date(*parts))}


def _date(year: str, month: str, day: str) -> date | None:
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return None
    try:
        if len(year) == 4:
            return date(int(year), int(month), int(day)) if int(year) >= 1000 else None
        found = date(2000 + int(year), int(month), int(day))
        if found > date.today() + timedelta(days=1):
            found = found.replace(year=found.year - 100)
        return found if found.year >= EARLIEST_SHORT_YEAR else None
    except ValueError:
        return None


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


def exchanged_by_excel(dates: list[dict[DateOrder | None, date]], order: DateOrder | None) -> bool:
    """Tell whether Excel, set for the other order, exchanged day and month where it could.

    It then leaves as text exactly the dates with a day above 12, and converts all the others.
    """
    converted = [found[None] for found in dates if None in found]
    left = [found[order] for found in dates if order and order in found]
    return (
        len(left) >= 2
        and len({found.day for found in converted}) >= 2
        and all(found.day > 12 for found in left)
        and all(found.day <= 12 for found in converted)
    )
