"""Open each sheet of a workbook as a table."""

import fnmatch
import io
import math
import string
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from xml.etree import ElementTree

import fastexcel
import polars as pl

from dgawatch.files.delimited import ways_to_cut
from dgawatch.files.tables import HEAD_ROWS, MAX_COLUMNS, Table
from dgawatch.output import say
from models.errors import DgawatchError

MAX_UNZIPPED_WORKBOOK_BYTES = 1_000_000_000
MAX_SHEET_CELLS = 50_000_000
ZIP_SIGNATURE, XLS_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(file: io.BufferedReader) -> bool:
    return file.peek(4)[:4] in (ZIP_SIGNATURE, XLS_SIGNATURE)


def open_sheets(data: bytes, wanted: str | None) -> list[list[Table]]:
    """Return, for each sheet, the tables that it could be."""
    try:
        if data.startswith(ZIP_SIGNATURE):
            _refuse_oversized(zipfile.ZipFile(io.BytesIO(data)))
        workbook = fastexcel.read_excel(data)
        if wanted is not None and wanted not in workbook.sheet_names:
            raise DgawatchError(f"has no sheet {wanted!r}. Its sheets are {workbook.sheet_names}.")
        sheets = {
            name: workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in workbook.sheet_names
            if wanted in (None, name)
        }
        filled = [sheet for sheet in sheets.values() if sheet.width]
        hidden = [sheet.name for sheet in filled if sheet.visible != "visible" and not wanted]
        if hidden:
            say(f"Hidden sheets were not read: {', '.join(map(repr, hidden))}.")
        return [_sheet(workbook, sheet) for sheet in filled if sheet.name not in hidden]
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        ElementTree.ParseError,
        EOFError,
        RuntimeError,
        ValueError,
    ) as error:
        cause = str(error).partition("\n")[0]
        raise DgawatchError(
            f"cannot be opened as a workbook ({cause}). Save it again as xlsx, with no password."
        ) from None


def _refuse_oversized(archive: zipfile.ZipFile) -> None:
    if sum(part.file_size for part in archive.infolist()) > MAX_UNZIPPED_WORKBOOK_BYTES:
        raise DgawatchError(
            f"unzips to more than the limit of {MAX_UNZIPPED_WORKBOOK_BYTES // 10**9} GB. "
            "Save it as CSV."
        )
    # fastexcel loads a sheet as a full rectangle, and dies of one stray cell far away.
    for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
        height = width = 0
        for _, element in ElementTree.iterparse(archive.open(name)):
            if element.tag.endswith("}dimension") and ":" in (extent := element.get("ref", "")):
                if math.prod(_row_and_column(extent.partition(":")[2])) <= MAX_SHEET_CELLS:
                    break
            elif element.tag.endswith("}c") and len(element):
                row, column = _row_and_column(cell := element.get("r", "A1"))
                height, width = max(height, row), max(width, column)
                if width * height > MAX_SHEET_CELLS:
                    raise DgawatchError(
                        f"has a sheet that reaches {cell}, past the limit of "
                        f"{MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                    )
            elif element.tag.endswith("}row"):
                element.clear()


def _row_and_column(cell: str) -> tuple[int, int]:
    letters = cell.rstrip(string.digits)
    column = sum(26**place * (ord(letter) - 64) for place, letter in enumerate(letters[::-1]))
    return int(cell[len(letters) :] or 0), column


def _sheet(workbook: fastexcel.ExcelReader, sheet: fastexcel.ExcelSheet) -> list[Table]:
    if sheet.width == 1:  # Excel, set for another separator, leaves a CSV file's lines whole.
        lines = sheet.to_polars().to_series().fill_null("").str.join("\n").item()
        return [
            replace(way, sheet=sheet.name, row_word="row")
            for way in ways_to_cut(io.StringIO(lines, None))
        ]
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
    return [Table(head, pieces, sheet=sheet.name, row_word="row")]
