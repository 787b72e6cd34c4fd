"""Whatever a file holds, the reader gives the values that were written, or a clear refusal."""

import csv
import io
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from dgawatch.files.options import ReadOptions
from dgawatch.files.reader import read_cases, read_history, read_samples
from models.channels import MAX_PPM
from models.errors import DgawatchError
from models.gases import GASES

fuzz = settings(max_examples=100, derandomize=True, deadline=None, database=None)

HEADERS = [*GASES, "Date", "Time", "Transformer", "Phase", "Source", "Fault", "CH4/H2", "O2 %", ""]
CELLS = ["1", "2.5", "3,5", "1.234", "-1", "<1", "ND", "-", "", '"', "\0", "1e999", "nan", "ppm"]
CELLS += [
    "2024-01-31",
    "2024-01-31T08:00Z",
    "1/2/24",
    "31/1/24 8:00",
    "25:61",
    "45000",
    "lab",
    "T1",
]
cells = st.sampled_from(CELLS + HEADERS[:3]) | st.text(max_size=6)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "unit.csv"


def read_or_refuse(path, timezone="UTC"):
    for reader in (read_history, read_samples, read_cases):
        with suppress(DgawatchError):
            rows = reader(path, ReadOptions(timezone=timezone))
            assert len(rows)
            assert rows.gases is None or not ((rows.gases < 0) | (rows.gases > MAX_PPM)).any()


@fuzz
@given(
    header=st.lists(st.sampled_from(HEADERS), max_size=6, unique=True),
    rows=st.lists(st.lists(cells, min_size=8, max_size=8), max_size=5),
    ragged=st.booleans(),
    separator=st.sampled_from(",;\t| "),
    timezone=st.sampled_from(["UTC", "America/Sao_Paulo"]),
)
def test_tables_of_anything(path, header, rows, ragged, separator, timezone):
    header = list(dict.fromkeys([*header, "h2", "ch4"]))
    rows = [row[: len(header) + ragged * (n % 3 - 1)] for n, row in enumerate(rows)]
    path.write_text("\n".join(map(separator.join, [header, *rows])), encoding="utf-8")
    read_or_refuse(path, timezone)


@fuzz
@given(workbook=st.booleans(), place=st.floats(0, 1), junk=st.binary(max_size=8), cut=st.booleans())
def test_damaged_files(path, workbook, place, junk, cut):
    data = b'Date,H2,CH4,Fault\n2024-01-31,1,"2,5",T1\n31/01/2024 08:00,3,4,PD\n'
    if workbook:
        with xlsxwriter.Workbook(buffer := io.BytesIO(), {"in_memory": True}) as book:
            book.set_properties({"created": datetime(2024, 1, 1)})
            sheet = book.add_worksheet()
            for number, row in enumerate(csv.reader(data.decode().splitlines())):
                sheet.write_row(number, 0, row)
        data = buffer.getvalue()
    at = int(place * len(data))
    path.write_bytes(data[:at] + junk + (b"" if cut else data[at + len(junk) :]))
    read_or_refuse(path)


@fuzz
@given(
    rows=st.lists(
        st.tuples(
            st.sampled_from(["north", "a, b; c", "<b>\"T1'; --", "007", "主变"]),
            st.datetimes(datetime(1990, 1, 1), datetime(2025, 1, 1)),
            st.lists(st.integers(0, 10**6), min_size=5, max_size=5),
        ),
        max_size=6,
    ),
    order=st.permutations(range(7)),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), (" ", ",")]),
    style=st.sampled_from(
        [
            "%Y-%m-%dT%H:%M",
            "%d/%m/%Y %H:%M",
            "%m/%d/%Y %I:%M %p",
            "%d.%m.%y %H:%M",
            "%d %b %Y %H:%M",
        ]
    ),
    case=st.sampled_from([str.upper, str.lower, str.title]),
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_every_way_of_saving_reads_the_same(
    path, rows, order, separator, marks, style, case, quoting
):
    rows = [*rows, ("north", datetime(1999, 12, 31), [1] * 5)]  # This day settles the order.
    written = [list(map(case, ["transformer", "time", *GASES[:5]]))]
    swap = {ord(","): marks[0], ord("."): marks[1]}
    for name, time, tenths in rows:
        numbers = (f"{value / 10:,.1f}".translate(swap) for value in tenths)
        written.append([name, time.strftime(style), *numbers])
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file, delimiter=separator, quoting=quoting)
        writer.writerows([row[index] for index in order] for row in written)

    samples = read_samples(path, ReadOptions())

    names, times, tenths = zip(*rows, strict=True)
    assert [samples.transformers[unit] for unit in samples.unit] == list(names)
    assert samples.times == [time.replace(second=0, microsecond=0, tzinfo=UTC) for time in times]
    np.testing.assert_array_equal(samples.gases[:, :5], np.array(tenths) / 10)
