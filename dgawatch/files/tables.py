"""Open a CSV file or a workbook as tables of text cells, delivered in pieces."""

import codecs
import csv
import io
import itertools
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import fastexcel
import polars as pl

from dgawatch.files.options import ReadOptions
from models.errors import DgawatchError

MAX_TEXT_BYTES = 4_000_000_000
MAX_UNZIPPED_WORKBOOK_BYTES = 1_000_000_000
MAX_LINE_CHARACTERS = 100_000
MAX_COLUMNS = 2000
HEAD_ROWS = 200
PIECE_CHARACTERS = 8_000_000
SEPARATORS = ",;\t|: "
ZIP_SIGNATURE, XLS_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

Row = list[str]


@dataclass(frozen=True)
class Table:
    head: list[Row]
    """The first rows, among which the header is sought."""
    pieces: Callable[[int, int, list[int]], Iterator[pl.DataFrame]]
    """Given the first row, the header's width and the columns of numbers, yields the rest.

    Columns "0", "1"... hold the cells, "line" the row's number in the file, and "surplus" how
    many more cells than the header it has.
    """
    separator: str = ""
    sheet: str = ""
    row_word: str = "line"


def open_tables(path: Path, file: io.BufferedReader, options: ReadOptions) -> list[list[Table]]:
    """Return, for each sheet, the ways in which it could be cut into cells."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise DgawatchError(f"is larger than the limit of {MAX_TEXT_BYTES // 10**9} GB. Split it.")
    if file.peek(4)[:4] in (ZIP_SIGNATURE, XLS_SIGNATURE):
        return [[sheet] for sheet in _sheets(file.read(), options.sheet)]
    try:
        encoding = codecs.lookup(options.encoding).name
        text = io.TextIOWrapper(file, "utf-8-sig" if encoding == "utf-8" else encoding)
    except LookupError:
        raise DgawatchError(
            f"--encoding {options.encoding!r} is not a text encoding. Try cp1252, gbk or utf-16."
        ) from None
    lines = list(itertools.islice(_lines(text), HEAD_ROWS))
    return [[_delimited(lines, text, separator) for separator in SEPARATORS]]


def transposed(table: Table) -> Table:
    """Return a short table turned over, for laboratory reports with one column per sample."""
    rows = [list(row) for row in itertools.zip_longest(*table.head, fillvalue="")]

    def pieces(first: int, width: int, number_columns: list[int]) -> Iterator[pl.DataFrame]:
        cells = pl.concat(table.pieces(0, len(rows), list(range(len(rows)))))
        turned = cells.drop("line", "surplus").transpose().rows()
        numbered = enumerate(([cell or "" for cell in row] for row in turned), 1)
        yield _frame(itertools.islice(numbered, first, None), width).with_columns(surplus=0)

    return Table(rows, pieces, table.separator, table.sheet, "column")


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    while line := text.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise DgawatchError(
                f"has a line of over {MAX_LINE_CHARACTERS:,} characters. Is it a CSV file?"
            )
        yield line


def _delimited(lines: list[str], text: io.TextIOWrapper, separator: str) -> Table:
    head, starts = [], [0]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            head.append(row[:MAX_COLUMNS])
            starts.append(reader.line_num)
    except csv.Error:
        pass  # A wrong separator, or an open quote that `_cut_by_row` reports with its line.

    def pieces(first: int, width: int, number_columns: list[int]) -> Iterator[pl.DataFrame]:
        done, piece = starts[first], "".join(lines[starts[first] :])
        while piece := piece + text.read(PIECE_CHARACTERS) + next(_lines(text), ""):
            frame = _cut_at_once(piece, separator, width)
            if frame is None:
                frame, count = _cut_by_row(piece, _lines(text), separator, width, done)
            else:
                count = len(frame)
                frame = frame.with_row_index("line", done + 1)
            done, piece = done + count, ""
            yield frame

    return Table(head, pieces, separator)


def _cut_at_once(piece: str, separator: str, width: int) -> pl.DataFrame | None:
    """Cut a piece with polars, if each line is one row of exactly the header's width.

    Polars is ten times as fast as `csv`, but tells neither line numbers nor short rows.
    """
    data = piece.encode(errors="replace")
    quoted = '"' in piece
    if quoted and (data.count(b'"') % 2 or f'{separator} "' in piece):
        return None
    schema = {str(index): pl.String for index in range(width)}
    try:
        frame = pl.read_csv(data, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    spare = data.count(separator.encode()) - len(frame) * (width - 1)
    if quoted:
        if len(frame) != data.count(b"\n") + (not piece.endswith("\n")):
            return None
        if spare:
            spare -= sum(
                frame.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0)
            )
    return None if spare else frame.with_columns(surplus=0)


def _cut_by_row(
    piece: str, rest: Iterator[str], separator: str, width: int, done: int
) -> tuple[pl.DataFrame, int]:
    """Return the piece's rows and how many lines they took: a quoted cell may run past its end."""
    lines = io.StringIO(piece).readlines()
    # The reader takes this last line only if a quote is still open at the end of the file.
    overrun = ["\n"]
    source = itertools.chain(lines, rest, iter(overrun.pop, None))
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    rows = []
    while (start := reader.line_num) < len(lines):
        try:
            rows.append((done + start + 1, next(reader)))
        except (csv.Error, IndexError):
            raise DgawatchError(
                f"line {done + start + 1} opens a quotation mark that is never closed. "
                "Close or remove it."
            ) from None
    return _frame(rows, width), reader.line_num


def _frame(rows: Iterable[tuple[int, Row]], width: int) -> pl.DataFrame:
    lines, cells, surplus = [], [], []
    for line, row in rows:
        while len(row) > width and not row[-1].strip():
            row.pop()
        lines.append(line)
        surplus.append(len(row) - width)
        cells.append(row if len(row) == width else (row + [""] * width)[:width])
    columns = zip(*cells, strict=True) if cells else [()] * width
    return pl.DataFrame(
        [
            pl.Series("line", lines, pl.UInt32),
            *(
                pl.Series(str(i), cells, pl.String).replace("", None)
                for i, cells in enumerate(columns)
            ),
            pl.Series("surplus", surplus, pl.Int32),
        ]
    )


def _sheets(data: bytes, wanted: str | None) -> list[Table]:
    try:
        if data.startswith(ZIP_SIGNATURE):
            size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
            if size > MAX_UNZIPPED_WORKBOOK_BYTES:
                raise DgawatchError(
                    f"unzips to more than the limit of {MAX_UNZIPPED_WORKBOOK_BYTES // 10**9} GB. "
                    "Save it as CSV."
                )
        workbook = fastexcel.read_excel(data)
        if wanted is not None and wanted not in workbook.sheet_names:
            raise DgawatchError(f"has no sheet {wanted!r}. Its sheets are {workbook.sheet_names}.")
        sheets = {
            name: workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in workbook.sheet_names
            if wanted in (None, name)
        }
        return [
            _sheet(workbook, sheet)
            for sheet in sheets.values()
            if sheet.width and (wanted or sheet.visible == "visible")
        ]
    except (fastexcel.FastExcelError, zipfile.BadZipFile, NotImplementedError) as error:
        cause = str(error).splitlines()[0]
        raise DgawatchError(
            f"cannot be opened as a workbook ({cause}). Save it again as xlsx, with no password."
        ) from None


def _sheet(workbook: fastexcel.ExcelReader, sheet: fastexcel.ExcelSheet) -> Table:
    # Put back the empty columns on the left, so that --column counts as the user does.
    margin = sheet.available_columns()[0].absolute_index
    cells = sheet.to_polars()[:, :MAX_COLUMNS]
    cells.columns = [str(margin + index) for index in range(cells.width)]
    cells = cells.select(*(pl.lit(None, pl.String).alias(str(i)) for i in range(margin)), pl.all())

    def pieces(first: int, width: int, number_columns: list[int]) -> Iterator[pl.DataFrame]:
        # As booleans, text cells are null. An exponent marks the others as true numbers, whose
        # point is a decimal point whatever the text cells use.
        typed = workbook.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="boolean")
        as_booleans = typed.to_polars()
        yield cells.with_columns(
            *(
                pl.when(as_booleans[:, index - margin].is_not_null())
                .then(pl.col(str(index)).str.replace(r"^\d+\.\d+$", "${0}e0"))
                .otherwise(str(index))
                for index in number_columns
                if index >= margin
            ),
            surplus=0,
        ).with_row_index("line", 1)[first:]

    head = [[cell or "" for cell in row] for row in cells.head(HEAD_ROWS).rows()]
    return Table(head, pieces, sheet=sheet.name, row_word="row")
