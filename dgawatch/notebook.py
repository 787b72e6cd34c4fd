"""`diagnose` and `backtest` on data frames: the whole of the public Python interface."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import msgspec
import polars as pl

from dgawatch.files.diagnosing import diagnose_file
from dgawatch.files.fleet_file import load_fleet
from dgawatch.files.options import ReadOptions
from dgawatch.settings import load_settings
from dgawatch.terminal import diagnosis_output
from models.errors import DgawatchError
from models.learning.model import default_model
from models.units import Fleet

if TYPE_CHECKING:
    import pandas as pd

TIME = pl.Datetime("us", "UTC")
TYPES: dict[str, Any] = {
    "time": TIME,
    "next_sample_due": TIME,
    "fault": pl.String,
    "ieee_status": pl.UInt8,
    "reasons": pl.List(pl.String),
    "alerts": pl.List(pl.Struct({"kind": pl.String, "status": pl.String})),
}
"""Of the columns that may have no value to tell their type by."""
ALERT_COLUMNS = ("transformer", "time", "kind", "state", "status", "fault", "reasons")


class Reading(TypedDict, total=False):
    """The commands' options for reading a file."""

    columns: dict[str, str]
    timezone: str
    date_order: Literal["day-first", "month-first", "year-first"]
    decimal: Literal["point", "comma"]
    gas_unit: Literal["ppm", "percent"]
    dash_is_zero: bool
    transformer: str
    compartment: Literal["main", "tap_changer", "selector"]
    lab: bool


def diagnose[Frame: (pl.DataFrame, "pd.DataFrame")](
    frame: Frame,
    *,
    fleet: str | os.PathLike[str] | None = None,
    assume_fault: bool = False,
    **reading: Unpack[Reading],
) -> Frame:
    """Judge each row as a lone sample, as `dgawatch diagnose` does.

    Returns a row for each sample that could be read, in a frame of the same library. Its `line`
    counts the given rows from 1, and a pandas frame keeps their index. `fleet` is a fleet file.
    """
    samples, diagnoses = diagnose_file(
        _as_polars(frame), _options(reading), _fleet(fleet), default_model(), assume_fault
    )
    table = _like(frame, diagnosis_output.table(samples, diagnoses))
    if not isinstance(frame, pl.DataFrame):
        table.index = frame.index[samples.lines - 1]
    return table


def backtest[Frame: (pl.DataFrame, "pd.DataFrame")](
    frame: Frame,
    *,
    show: Literal["alerts", "transformers", "readings"] = "alerts",
    fleet: str | os.PathLike[str] | None = None,
    **reading: Unpack[Reading],
) -> Frame:
    """Judge a history, as `dgawatch backtest` does, and return a frame of the same library.

    Its rows are each alert raised or ended, each transformer at its last reading, or each reading.
    """
    from dgawatch.files.backtesting import backtest_file
    from dgawatch.terminal import backtest_output, reading_lines, transformer_lines

    if show not in ("alerts", "transformers", "readings"):
        raise DgawatchError(f"`show` is {show!r}. Give alerts, transformers or readings.")
    run = backtest_file(_as_polars(frame), _options(reading), _fleet(fleet), default_model())
    if show == "readings":
        return _like(frame, reading_lines.frame(run.readings, run.assessments))
    if show == "transformers":
        lines = transformer_lines.records(run.states, run.readings.transformers, run.fleet)
        return _like(frame, _table(lines))
    return _like(frame, _table(backtest_output.records(run.alerts), ALERT_COLUMNS))


def _table(lines: Iterable[dict[str, Any]], if_none: tuple[str, ...] = ()) -> pl.DataFrame:
    rows = list(lines)
    if not rows:
        return pl.DataFrame(schema={name: TYPES.get(name, pl.String) for name in if_none})
    known = {name: kind for name, kind in TYPES.items() if name in rows[0]}
    return pl.DataFrame(rows, schema_overrides=known, infer_schema_length=None)


def _fleet(path: str | os.PathLike[str] | None) -> Fleet:
    return load_fleet(Path(path) if path else load_settings().fleet_file)


def _options(reading: Reading) -> ReadOptions:
    if unknown := reading.keys() - Reading.__annotations__.keys():
        raise TypeError(f"There is no option {min(unknown)!r}.")
    given: dict[str, Any] = dict(reading)
    given["column"] = [f"{name}={header}" for name, header in given.pop("columns", {}).items()]
    try:
        return msgspec.convert(given, ReadOptions)
    except msgspec.ValidationError as error:
        raise DgawatchError(f"Bad option: {error}.") from None


def _as_polars(frame: object) -> pl.DataFrame:
    """Convert column by column, since polars' own way needs pyarrow and refuses mixed cells."""
    if isinstance(frame, pl.DataFrame):
        return frame
    pandas = sys.modules.get("pandas")
    if not (pandas and isinstance(frame, pandas.DataFrame)):
        raise TypeError(f"Give a pandas or polars DataFrame, not a {type(frame).__name__}.")
    levels = map(frame.index.get_level_values, range(frame.index.nlevels))
    named = [
        (level.name or "time", level.to_series())
        for level in levels
        if (level.name or level.dtype.kind == "M") and level.name not in frame.columns
    ]
    columns: dict[str, pl.Series] = {}
    for label, cells in [*frame.items(), *named]:
        name = " ".join(map(str, label)) if isinstance(label, tuple) else str(label)
        while name in columns:
            name += " "
        if getattr(cells.dtype, "tz", None):
            utc = pl.Series(cells.dt.tz_convert(None).to_numpy("M8[us]"))
            columns[name] = utc.dt.replace_time_zone("UTC")
        elif cells.dtype.kind == "M":
            columns[name] = pl.Series(cells.to_numpy("M8[us]"))
        elif cells.dtype.kind in "fiu" and (values := cells.to_numpy()).dtype != object:
            columns[name] = pl.Series(values)
        else:
            texts = cells.astype("string").to_numpy(object, na_value=None)
            columns[name] = pl.Series(texts.tolist(), dtype=pl.String)
    return pl.DataFrame(columns)


def _like[Frame: (pl.DataFrame, "pd.DataFrame")](frame: Frame, table: pl.DataFrame) -> Frame:
    if isinstance(frame, pl.DataFrame):
        return table
    import pandas as pd

    columns = {}
    for column in table:
        if column.dtype == TIME:
            columns[column.name] = pd.to_datetime(column.to_numpy(), utc=True)
        else:
            columns[column.name] = (
                column.to_list() if column.dtype.is_nested() else column.to_numpy()
            )
    return pd.DataFrame(columns)
