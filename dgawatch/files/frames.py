"""Open Parquet, JSON and a notebook's data frame as a table."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from dgawatch.files.tables import HEAD_ROWS, MAX_COLUMNS, Table
from models.errors import DgawatchError

PIECE_ROWS = 250_000
PARQUET_SIGNATURE = b"PAR1"
# Comments and code fences are no JSON, but it helps to say so and not to read them as CSV.
JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*+(?:(?:```|//|#).*+\s*+)*+(\[?)\s*\{\s*"')


def is_frame(file: io.BufferedReader) -> bool:
    return file.peek().startswith(PARQUET_SIGNATURE) or bool(JSON_START.match(file.peek()))


def open_frame(data: bytes) -> Table:
    start = JSON_START.match(data)
    try:
        if not start:
            return table_of(pl.read_parquet(data))
        data = data.removeprefix(codecs.BOM_UTF8)
        # Python writes these for what is no number, though JSON does not have them.
        data = re.sub(rb'": ?(?:NaN|-?Infinity)(?=\s*[,}])', b'":null', data)
        if b"\n" not in data:
            data = data.replace(b"\r", b"\n")
        read = pl.read_json if start[1] else pl.read_ndjson
        return table_of(read(data, infer_schema_length=None))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = start and _json_fault(data, is_list=bool(start[1]))
        cause = cause or str(error).partition("\n")[0]
        kind = "JSON" if start else "Parquet"
        raise DgawatchError(f"cannot be read as {kind} ({cause}). Export it again.") from None


def _json_fault(data: bytes, is_list: bool) -> str:
    """Find the line, which polars does not tell."""
    for done, text in enumerate([data] if is_list else data.split(b"\n")):
        try:
            json.loads(text.strip() or b"0")
        except json.JSONDecodeError as error:
            return f"line {done + error.lineno}: {error.msg}"
        except RecursionError:
            return f"line {done + 1} is nested too deeply"
    return ""


def table_of(frame: pl.DataFrame) -> Table:
    """Return a table whose header is the frame's names, and whose rows count from 1."""
    columns = list(_flattened(frame))[:MAX_COLUMNS]
    cells = pl.DataFrame([column.alias(str(index)) for index, column in enumerate(columns)])

    def pieces(first: int, width: int, number_columns: list[int]) -> Iterator[pl.DataFrame]:
        numbers = [str(i) for i in number_columns if columns[i].dtype in (pl.Float64, pl.Int64)]
        for piece in cells.with_row_index("line", 1)[max(first - 1, 0) :].iter_slices(PIECE_ROWS):
            yield piece.with_columns(pl.exclude("line", *numbers).cast(pl.String), surplus=0)

    head = cells.head(HEAD_ROWS - 1).cast(pl.String).fill_null("").rows()
    header = [column.name for column in columns]
    return Table([header, *map(list, head)], pieces, row_word="row", can_turn=False)


def _flattened(frame: pl.DataFrame) -> Iterator[pl.Series]:
    for column in frame:
        if column.dtype == pl.Struct:
            yield from _flattened(column.struct.unnest())
        elif column.dtype == pl.List(pl.String):
            yield column.list.join(" ")
        elif column.dtype.is_float():
            yield column.fill_nan(None)
        elif column.dtype == pl.Binary:  # Impala and older Spark write text so.
            with suppress(pl.exceptions.PolarsError):
                yield column.cast(pl.String)
        elif column.dtype == pl.Duration:  # As pandas holds a time of day.
            yield column.dt.total_nanoseconds().cast(pl.Time, strict=False)
        elif not column.dtype.is_nested() and column.dtype != pl.Object:
            yield column
