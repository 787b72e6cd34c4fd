"""Open a CSV file as a table, read a few megabytes at a time."""

import codecs
import csv
import io
import itertools
from collections.abc import Iterator
from typing import TextIO

import numpy as np
import polars as pl

from dgawatch.files.tables import HEAD_ROWS, MAX_COLUMNS, Table, frame_of
from models.errors import DgawatchError

MAX_LINE_CHARACTERS = 100_000
PIECE_CHARACTERS = 8_000_000
STEP = 2**16
"""Copies as small as this reuse their memory. Copying whole pieces took a fifth of the time."""
SEPARATORS = ",;\t|: "


def open_delimited(file: io.BufferedReader, encoding: str) -> list[Table]:
    """Return the table that each separator would give."""
    try:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
        text = io.TextIOWrapper(file, "utf-8-sig" if is_utf8 else encoding)
    except LookupError:
        raise DgawatchError(
            f"cannot be read as {encoding!r}. Give --encoding a name such as cp1252, gbk or utf-16."
        ) from None
    return ways_to_cut(text)


def ways_to_cut(text: TextIO) -> list[Table]:
    lines = list(itertools.islice(_lines(text), HEAD_ROWS))
    head = "".join(lines)
    return [_delimited(lines, text, mark) for mark in SEPARATORS if mark in head or mark == ","]


def _lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise DgawatchError(
                f"has a line of over {MAX_LINE_CHARACTERS:,} characters. Is it a CSV file?"
            )
        yield line


def _delimited(lines: list[str], text: TextIO, separator: str) -> Table:
    head, starts = [], [0]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            head.append(row[:MAX_COLUMNS])
            starts.append(reader.line_num)
    except csv.Error:
        pass  # A wrong separator, or an open quote that `_cut_by_row` reports with its line.

    def pieces(first: int, width: int, number_columns: list[int]) -> Iterator[pl.DataFrame]:
        done, begun = starts[first], "".join(lines[starts[first] :])
        while piece := _piece(begun, text):
            frame = _cut_at_once(piece, separator, width)
            if frame is None:
                frame, count = _cut_by_row(piece.decode(), _lines(text), separator, width, done)
            else:
                count = len(frame)
                frame = frame.with_row_index("line", done + 1)
            done, begun = done + count, ""
            yield frame

    return Table(head, pieces, separator)


def _piece(begun: str, text: TextIO) -> bytes:
    """Return what is begun and the next few megabytes, in whole lines, as UTF-8."""
    piece, step = io.BytesIO(), min(STEP, PIECE_CHARACTERS)
    steps = itertools.islice(iter(lambda: text.read(step), ""), PIECE_CHARACTERS // step)
    for part in itertools.chain([begun], steps, itertools.islice(_lines(text), 1)):
        piece.write(part.encode(errors="replace"))
    return piece.getvalue()


def _cut_at_once(data: bytes, separator: str, width: int) -> pl.DataFrame | None:
    """Cut a piece with polars, if each line is one row of exactly the header's width.

    Polars alone fails on a stray quote and hides short rows; `csv` alone is ten times as slow.
    """
    quoted = b'"' in data
    if quoted and (_count(data, '"') % 2 or f'{separator} "'.encode() in data):
        return None
    schema = {str(index): pl.String for index in range(width)}
    try:
        frame = pl.read_csv(data, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    spare = _count(data, separator) - len(frame) * (width - 1)
    if quoted:
        if len(frame) != _count(data, "\n") + (not data.endswith(b"\n")):
            return None
        if spare:
            spare -= sum(
                frame.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0)
            )
    return None if spare else frame.with_columns(surplus=0)


def _count(data: bytes, character: str) -> int:
    """Seven times as quick as `bytes.count`."""
    codes, code = np.frombuffer(data, np.uint8), ord(character)
    parts = (codes[start : start + STEP] for start in range(0, len(codes), STEP))
    return sum(int(np.count_nonzero(part == code)) for part in parts)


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
        except csv.Error, IndexError:
            raise DgawatchError(
                f"line {done + start + 1} opens a quotation mark that is never closed. "
                "Close or remove it."
            ) from None
    return frame_of(rows, width), reader.line_num
