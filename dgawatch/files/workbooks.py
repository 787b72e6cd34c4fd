"""Open each sheet of a workbook as a table."""

import io
import re
import string
import zipfile
import zlib
from collections.abc import Iterator

import fastexcel
import polars as pl

from dgawatch.files.tables import HEAD_ROWS, MAX_COLUMNS, Table
from models.errors import DgawatchError

MAX_UNZIPPED_WORKBOOK_BYTES = 1_000_000_000
MAX_SHEET_CELLS = 50_000_000
ZIP_SIGNATURE, XLS_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(file: io.BufferedReader) -> bool:
    return file.peek(4)[:4] in (ZIP_SIGNATURE, XLS_SIGNATURE)


def open_sheets(data: bytes, wanted: str | None) -> list[Table]:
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
        return [
            _sheet(workbook, sheet)
            for sheet in sheets.values()
            if sheet.width and (wanted or sheet.visible == "visible")
        ]
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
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
    # A sheet is loaded as a full rectangle, so one stray cell far away would exhaust memory.
    for name in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            xml = pl.Series([archive.read(name).decode(errors="replace")])
            cells = xml.str.extract_all(r'<c r="[A-Z]{1,3}\d{1,7}"[^/>]*>').explode().drop_nulls()
            if len(cells):
                height = int(cells[-1].split('"')[1].lstrip(string.ascii_uppercase))
                widest = max(cells.str.extract("([A-Z]+)").unique(), key=lambda c: (len(c), c))
                width = sum(26**i * (ord(letter) - 64) for i, letter in enumerate(widest[::-1]))
                if width * height > MAX_SHEET_CELLS:
                    raise DgawatchError(
                        f"has a sheet that reaches {widest}{height}, past the limit of "
                        f"{MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                    )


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
