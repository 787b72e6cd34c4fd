"""Write the corrected history to a file that `backtest` and `replay` read back the same."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import polars as pl

from dgawatch.actions.site import Site
from models.errors import DgawatchError
from models.readings import DAY_US, Source, to_datetime
from stream.messages import LIVE, MEASURED, UnitKey
from stream.settings import Settings
from stream.site_clock import SiteClock, site_clock
from stream.stores import histories

SHEET_ROWS = 1_048_575
FORMULA_STARTS = tuple("=+-@")


def spreadsheet_kind(output: Path) -> str:
    """Return `csv` or `xlsx`, or refuse a file that cannot be written."""
    if (kind := output.suffix.lower()[1:]) not in ("csv", "xlsx"):
        raise DgawatchError(f"Cannot write {output}. Name a .csv or an .xlsx file.")
    if output.exists() or not output.parent.is_dir():
        raise DgawatchError(f"Cannot write {output}. Name a new file in a folder that exists.")
    return kind


def export_history(settings: Settings, name: str | None, output: Path) -> int:
    """Return the number of rows written."""
    is_workbook, clock = spreadsheet_kind(output) == "xlsx", site_clock(settings.timezone)
    with Site(settings) as site, TemporaryDirectory(".partial", dir=output.parent) as folder:
        database = site.database
        site.wait_for_history("Nothing was exported")
        units = site.store.unit(LIVE, site.stored_name(name)) if name else site.store.units()
        pairs = sorted(zip(units.keys, units.rows.tolist(), strict=True))
        lengths = {key: rows for key, rows in pairs if key[0] == LIVE}
        if not lengths:
            raise DgawatchError("Live history is empty.")
        ids = histories.unit_ids(database, lengths)
        tables = (
            _table(histories.read_rows(settings, keys, ids), keys, clock)
            for keys in histories.in_groups(lengths)
        )
        partial, written = Path(folder, output.name), 0
        if is_workbook:
            if sum(lengths.values()) > SHEET_ROWS:
                raise DgawatchError(f"A sheet holds {SHEET_ROWS:,} rows. Name a .csv file.")
            whole = pl.concat(tables)
            write_workbook([whole.columns, *whole.iter_rows()], "history", partial)
            written = len(whole)
        else:
            with partial.open("wb") as file:
                for table in tables:
                    first = not file.tell()
                    _inert(table).write_csv(file, include_header=first, include_bom=first)
                    written += len(table)
        partial.rename(output)
    return written


def _table(rows: pl.DataFrame, keys: list[UnitKey], clock: SiteClock) -> pl.DataFrame:
    rows, _ = histories.in_sample_order(rows, keys)
    return rows.select(
        pl.lit(pl.Series("transformer", [name for _, name in keys])).gather(pl.col("unit")),
        _times(rows, clock),
        # In a file no kinds means all of them, so a close of none is written as what it is.
        pl.when(pl.col("kinds").list.len() == 0)
        .then(pl.lit(Source.acknowledge.name))
        .otherwise(pl.col("source").replace_strict({s.value: s.name for s in Source}))
        .alias("source"),
        *MEASURED,
        pl.col("kinds").list.join(" "),
        "remark",
    )


def _times(rows: pl.DataFrame, clock: SiteClock) -> pl.Expr:
    """A bare date goes out as the site's midnight, with its offset: the same moment anywhere."""
    time, is_sample = pl.col("time"), pl.col("source") == Source.lab.value
    others = rows.filter(is_sample, time % DAY_US != 0)["time"].unique()
    dates = {
        us: clock.keeping_date(moment).isoformat()
        for us in others
        if clock.bare_date(moment := to_datetime(us))
    }
    in_utc = time.cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    if not dates:
        return in_utc
    local = time.replace_strict(dates, default=None, return_dtype=pl.String)
    return pl.coalesce(pl.when(is_sample).then(local), in_utc).alias("time")


def _inert(table: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet would run text that starts like a formula. The reader drops the space again."""
    start = f"^([{re.escape(''.join(FORMULA_STARTS))}])"
    return table.with_columns(pl.col("transformer", "remark").str.replace(start, " $1"))


def write_workbook(
    rows: Iterable[Sequence[object]], sheet_name: str, target: Path | BinaryIO
) -> None:
    from xlsxwriter import Workbook

    options = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
    with Workbook(target, options) as workbook:
        sheet = workbook.add_worksheet(sheet_name)
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
