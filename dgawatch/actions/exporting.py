"""Write the corrected history to a file that `backtest` and `replay` read back the same."""

from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from dgawatch.actions.site import Site
from models.errors import DgawatchError
from models.readings import Source
from stream.messages import LIVE, MEASURED, UnitKey
from stream.settings import Settings
from stream.stores import histories

SHEET_ROWS = 1_048_575


def export_history(settings: Settings, name: str | None, output: Path) -> int:
    """Return the number of rows written."""
    is_workbook = output.suffix.lower() == ".xlsx"
    if not is_workbook and output.suffix.lower() != ".csv":
        raise DgawatchError(f"Cannot write {output}. Name a .csv or an .xlsx file.")
    if output.exists() or not output.parent.is_dir():
        raise DgawatchError(f"Cannot write {output}. Name a new file in a folder that exists.")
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
            _table(histories.read_rows(settings, keys, ids), keys)
            for keys in histories.in_groups(lengths)
        )
        partial, written = Path(folder, output.name), 0
        if is_workbook:
            if sum(lengths.values()) > SHEET_ROWS:
                raise DgawatchError(f"A sheet holds {SHEET_ROWS:,} rows. Name a .csv file.")
            written = _write_workbook(pl.concat(tables), partial)
        else:
            with partial.open("wb") as file:
                for table in tables:
                    first = not file.tell()
                    _inert(table).write_csv(file, include_header=first, include_bom=first)
                    written += len(table)
        partial.rename(output)
    return written


def _table(rows: pl.DataFrame, keys: list[UnitKey]) -> pl.DataFrame:
    rows, _ = histories.in_sample_order(rows, keys)
    return rows.select(
        pl.lit(pl.Series("transformer", [name for _, name in keys])).gather(pl.col("unit")),
        pl.col("time").cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"),
        # In a file no kinds means all of them, so a close of none is written as what it is.
        pl.when(pl.col("kinds").list.len() == 0)
        .then(pl.lit(Source.acknowledge.name))
        .otherwise(pl.col("source").replace_strict({s.value: s.name for s in Source}))
        .alias("source"),
        *MEASURED,
        pl.col("kinds").list.join(" "),
        "remark",
    )


def _inert(table: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet would run text that starts like a formula. The reader drops the space again."""
    return table.with_columns(pl.col("transformer", "remark").str.replace(r"^([=+\-@])", " $1"))


def _write_workbook(table: pl.DataFrame, path: Path) -> int:
    from xlsxwriter import Workbook

    options = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
    with Workbook(path, options) as workbook:
        sheet = workbook.add_worksheet("history")
        for number, row in enumerate([table.columns, *table.iter_rows()]):
            sheet.write_row(number, 0, row)
    return len(table)
