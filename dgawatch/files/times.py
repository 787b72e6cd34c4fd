"""Turn a column of times into UTC. Each distinct date is parsed only once."""

import re
import zoneinfo
from collections import defaultdict
from functools import partial
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dgawatch.files import clocks, dates
from dgawatch.files.notes import Notes
from dgawatch.files.options import ReadOptions
from dgawatch.files.vocabulary import fold
from models.errors import DgawatchError
from models.readings import DAY_US, EPOCH, HOUR_US, SECOND_US
from stream.zones import read_offset

NO_TIME = np.iinfo(np.int64).min
CLOCK_START = r"(?i)[T\s,_-]\s*(?:\d{1,2}(?:[:h]\d\d|\s*[ap]\.?\s?m)|\d\d\.\d\d(?:\.\d\d)?$)|T\d{4}"
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d(:\d\d)?(\.\d+)?(Z|[-+]\d\d:?\d\d)?")
# Each of these puts an unusual layout into the usual one: the date, a space and the clock.
REWRITES = (
    (r"^((?:19|20)\d{6})(\d{4}|\d{6})$", "$1 T$2"),
    (r"^(\d{1,2}:[\d:]+(?: ?[AaPp][Mm])?),? (.*\d.*\d\d)$", "$2 $1"),
    (r"^(.+) (\d\d:[\d:]+(?: [A-Z]+)?) (\d{4})$", "$1 $3 $2"),
    (r"([A-Za-z]\d{4}):(\d\d:)", "$1 $2"),
    (r"(\d)\s*日(\d)", "$1 $2"),
    (r"\s*上午\s*(\S+)", " $1 am"),
    (r"\s*下午\s*(\S+)", " $1 pm"),
)
TIME_PARTS = ("year", "month", "day", "hour", "minute", "second")
REWRITE_SAMPLE = 1000
YEAR_1000_DAYS = -354_285
EXCEL_DAYS_BEFORE_1970 = 25569
EXCEL_DAYS = (18264, 73050)  # 1950 to 2099


def looks_like_date(cell: str) -> bool:
    day = re.split(CLOCK_START, cell[:100], maxsplit=1)[0]
    return day != "1899-12-31" and not day.isdecimal() and bool(dates.possible_dates(day))


def joined_parts(piece: pl.DataFrame, roles: dict[str, int]) -> pl.Series:
    """Return the times that separate columns of year, month, day and perhaps more spell."""
    part = {
        role: pl.col(str(roles[role])).str.strip_chars().str.strip_suffix(".0")
        for role in TIME_PARTS
        if role in roles
    }
    year = part["year"].str.replace(r"^([0-4]\d)$", "20$1").str.replace(r"^(\d\d)$", "19$1")
    time = year + "/" + part["month"] + "/" + part["day"]
    if "hour" in part:
        minute, second = (part.get(role, pl.lit("0")).str.zfill(2) for role in TIME_PARTS[4:])
        time += (" " + part["hour"] + ":" + minute + ":" + second).fill_null("")
    return piece.select(time).to_series()


class TimeReader:
    """Takes a table's times piece by piece; the order of day and month is settled at the end."""

    def __init__(self, options: ReadOptions, header: str, notes: Notes, from_excel: bool) -> None:
        self._options, self._notes, self._from_excel = options, notes, from_excel
        stated = re.search(r"(?:utc|gmt)(?: ?[-+−]\d[\d:]*)?", fold(header))
        self._zone = stated[0] if stated else options.timezone or "UTC"
        self.knows_zone = bool(stated or options.timezone)
        self._offset_us = read_offset(fold(self._zone))
        if self._offset_us is None and self._zone not in zoneinfo.available_timezones():
            raise DgawatchError(
                f"cannot be read in the time zone {self._zone!r}. "
                "Give --timezone a name such as Europe/Madrid, or an offset such as +05:30."
            )
        self._date_codes: dict[str, int] = {}

    def read(self, cells: pl.Series, clock_cells: pl.Series | None) -> pl.DataFrame:
        """Return each row's `date` code, the `us` after that date, and whether it is `local`.

        Code -1 is 1970-01-01. `us` is null where the time is unreadable.
        """
        first = cells.drop_nulls().first()
        frame = self._read_iso(cells, first) if isinstance(first, str) else None
        if frame is None:
            frame = self._read_any(cells.fill_null("").str.strip_chars())
        if clock_cells is None:
            return frame
        # A date column may carry a midnight of its own; one with real times needs no other.
        clock = self._read_clocks(clock_cells.fill_null(""))
        bare = (pl.col("us") % DAY_US == 0) & pl.col("local")
        return frame.with_columns(
            us=pl.when(bare).then(pl.col("us") + clock["us"]).otherwise("us"),
            local=pl.when(bare).then(clock["local"]).otherwise("local"),
        )

    def finish(self, frame: pl.DataFrame, series: NDArray[np.int32]) -> NDArray[np.int64]:
        """Return the times in microseconds since 1970 UTC, or `NO_TIME`.

        When clocks go back, the order of rows within each `series` tells the two hours apart.
        """
        days = pl.Series([*self._days_since_1970(), 0], dtype=pl.Int64)
        wall = frame["us"]
        if self._date_codes:
            wall = wall + days.gather(frame["date"]) * DAY_US
        if self._offset_us is not None:
            utc = (
                wall - frame["local"].cast(pl.Int64) * self._offset_us if self._offset_us else wall
            )
            return utc.fill_null(NO_TIME).to_numpy()

        def in_utc(times: pl.Series, choice: Literal["earliest", "latest"]) -> pl.Series:
            local = times.cast(pl.Datetime("us")).dt
            zoned = local.replace_time_zone(self._zone, ambiguous=choice, non_existent="null")
            return zoned.dt.epoch("us").zip_with(frame["local"].fill_null(False), times)

        earliest, latest = in_utc(wall, "earliest"), in_utc(wall, "latest")
        if earliest.null_count() > wall.null_count():
            # A clock that has yet to go forward shows the hour that spring skips.
            unchanged = in_utc(wall - HOUR_US, "earliest") + HOUR_US
            earliest, latest = earliest.fill_null(unchanged), latest.fill_null(unchanged)
        return _unfold_repeated_hours(
            earliest.fill_null(NO_TIME).to_numpy(), latest.fill_null(NO_TIME).to_numpy(), series
        )

    def _read_iso(self, cells: pl.Series, first: str) -> pl.DataFrame | None:
        if not (match := ISO.fullmatch(first)):
            return None
        separator, seconds, fraction, zone = match.groups("")
        clock = "%H:%M" + ":%S" * bool(seconds) + "%.f" * bool(fraction)
        form = f"%Y-%m-%d{separator}{clock}{zone if zone in ('', 'Z') else '%z'}"
        repeats = cells.head(REWRITE_SAMPLE).n_unique() < REWRITE_SAMPLE / 2
        parse = partial(cells.str.to_datetime, time_unit="us", strict=False, cache=repeats)
        times = parse(form)
        if times.null_count() > cells.null_count() and seconds:
            # Writers often leave out a fraction of zero. Only the slower format takes both.
            form = form.replace("%.f", "").replace("%S", "%S%.f")
            times = parse(form)
        us = times.to_physical().alias("us")
        if us.null_count() > cells.null_count() or (us < YEAR_1000_DAYS * DAY_US).any():
            return None
        return us.to_frame().select(date=pl.lit(-1, pl.Int32), us="us", local=not zone)

    def _read_any(self, cells: pl.Series) -> pl.DataFrame:
        sample = cells.head(REWRITE_SAMPLE)
        for pattern, replacement in REWRITES:
            if sample.str.contains(pattern).any():
                cells = cells.str.replace(pattern, replacement)
        tail = cells.str.extract(f"(?:{CLOCK_START}).*", 0).fill_null("")
        day, clock = cells.str.strip_suffix(tail), self._read_clocks(tail)
        if (tail == "").any():
            counted = _counted_times(cells)
            written = counted["us"].is_null()
            day = pl.select(pl.when(written).then(day)).to_series()
            clock = pl.select(
                pl.when(written).then(clock[name]).otherwise(counted[name])
                for name in clock.columns
            )
        codes = {
            text: self._date_codes.setdefault(text, len(self._date_codes))
            for text in day.unique(maintain_order=True).drop_nulls()
        }
        date = day.replace_strict(codes, default=-1, return_dtype=pl.Int32)
        return clock.select(date=date, us="us", local="local")

    def _read_clocks(self, cells: pl.Series) -> pl.DataFrame:
        us, zone = clocks.read_clocks(cells)
        offsets = {name: read_offset(name) for name in zone.unique()}
        offset = zone.replace_strict(offsets, return_dtype=pl.Int64)
        for name in (name for name, known in offsets.items() if name and known is None):
            if not self._options.timezone or not name.isalpha():
                self._notes.add(f"The zone {name.upper()} needs --timezone.")
                us = us.set(zone == name, None)
        return pl.DataFrame({"us": us - offset.fill_null(0), "local": offset.is_null()})

    def _days_since_1970(self) -> list[int | None]:
        possible = {text: dates.possible_dates(text) for text in self._date_codes}
        order = self._options.date_order or dates.column_order(possible)
        typed = dates.as_typed(possible, order) if self._from_excel else {}
        if typed:
            self._notes.add(
                "Excel converted the dates with a day up to 12 and left the others as text, so it "
                "had day and month the wrong way round. They were changed back."
            )
        chosen = [
            typed.get(text) or found.get(None) or found.get(order)
            for text, found in possible.items()
        ]
        return [(day - EPOCH.date()).days if day else None for day in chosen]


def _counted_times(cells: pl.Series) -> pl.DataFrame:
    """Read Excel's count of days, and Unix's of seconds down to nanoseconds. Others give null."""
    count = pl.lit(cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False))
    from_excel = count.is_between(*EXCEL_DAYS)
    us = pl.coalesce(
        pl.when(from_excel).then(((count - EXCEL_DAYS_BEFORE_1970) * 86400).round() * SECOND_US),
        *(
            pl.when(count.is_between(earliest, 4e9 * per_second)).then(count * (1e6 / per_second))
            for per_second, earliest in ((1, 1e8), (1e3, 3e11), (1e6, 3e14), (1e9, 3e17))
        ),
    )
    return pl.select(us=us.round().cast(pl.Int64), local=from_excel)


def _unfold_repeated_hours(
    earliest: NDArray[np.int64], latest: NDArray[np.int64], series: NDArray[np.int32]
) -> NDArray[np.int64]:
    times = earliest.copy()
    nights = defaultdict(list)
    for row in np.flatnonzero(earliest != latest):
        nights[series[row], round(earliest[row] / (30 * DAY_US))].append(row)
    if not nights:
        return times
    by_series = np.argsort(series, kind="stable")
    by_series = by_series[earliest[by_series] != NO_TIME]
    newest_first = np.sign(np.diff(earliest[by_series]))[np.diff(series[by_series]) == 0].sum() < 0
    for rows in nights.values():
        rows = rows[::-1] if newest_first else rows
        turns = np.flatnonzero(np.diff(earliest[rows]) <= 0)
        if len(turns):
            second_pass = rows[turns[0] + 1 :]
            times[second_pass] = latest[second_pass]
    return times
