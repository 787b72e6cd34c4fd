"""Whose readings a file holds, when no option says so."""

import pytest
import xlsxwriter

from dgawatch.files.options import ReadOptions
from dgawatch.files.reader import read_history, read_live_history
from models.errors import DgawatchError
from models.fleet_toml import parse_fleet
from models.readings import Source
from models.units import Fleet
from tests.dgawatch.files.reading import FIVE, dated

YEARS = range(2020, 2024)


def sources(readings):
    return [Source(source).name for source in readings.source]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([f"{year}-03-25" for year in YEARS], "lab"),
        ([f"25/03/{year} 10:30" for year in YEARS], "lab"),
        (["2023-03-25", "2024-03-25", "2024-03-26", "2024-04-25"], "lab"),  # With a resample.
        (["2024-03-25"], "lab"),
        ([f"2024-03-{day}" for day in range(20, 30)], "monitor"),  # Daily means.
        ([f"{year}-03-25T00:00Z" for year in YEARS], "monitor"),
        (["2024-01-25 08:00", "2024-03-25 12:00"], "monitor"),  # Two that it had missed.
    ],
)
def test_the_dates_tell_samples_from_readings_unless_the_user_does(read, capsys, times, expected):
    text = dated(*times)
    assert set(sources(read(text, read_history, timezone="Asia/Tokyo"))) == {expected}
    assert ("give --monitor" in capsys.readouterr().err) == (expected == "lab")
    assert set(sources(read(text, read_history, lab=False))) == {"monitor"}
    assert set(sources(read(text, read_history, lab=True))) == {"lab"}


def test_a_fleets_daily_means_are_not_taken_for_one_sample_of_each(read, monkeypatch):
    monkeypatch.setattr("dgawatch.files.sources.ROWS_JUDGED", 5)
    rows = (f"T{unit},2024-03-{day},1,2" for day in (21, 22, 23) for unit in range(10))
    text = "\n".join(["Transformer,Date,H2,CH4", *rows])
    assert set(sources(read(text, read_history))) == {"monitor"}


def test_a_source_column_beats_the_option(read):
    rows = (f"202{n}-03-25,{said},1,2" for n, said in enumerate(["monitor", "On-line", "", "lab"]))
    text = "\n".join(["Date,Source,H2,CH4", *rows])
    assert sources(read(text, read_history, lab=True)) == ["monitor", "monitor", "lab", "lab"]


def test_a_tap_changers_file_does_not_join_a_main_tanks_live_history(tmp_path):
    path = tmp_path / "tap_changers.csv"
    path.write_text(f"Transformer,Date,{FIVE}\nT1,2024-03-25,900,200,50,400,2000")

    def names(fleet, **options):
        return read_live_history(path, ReadOptions(**options), fleet, ())[0].transformers

    with pytest.raises(DgawatchError, match="--compartment tap_changer, or --compartment main"):
        names(Fleet())
    assert names(Fleet(), compartment="tap_changer") == ["T1 tap changer"]
    assert names(Fleet(), compartment="main") == ["T1"]
    assert names(parse_fleet('transformers.T1.compartment = "tap_changer"', "")) == ["T1"]


def test_a_hidden_sheet_is_named(tmp_path, capsys):
    with xlsxwriter.Workbook(path := tmp_path / "lab.xlsx") as workbook:
        for name in ("T1", "T2"):
            sheet = workbook.add_worksheet(name)
            sheet.write_row(0, 0, ["Date", "H2", "CH4", "C2H2"])
            sheet.write_row(1, 0, ["2024-03-25", 1, 2, 3])
        sheet.hide()
    assert len(read_history(path, ReadOptions())) == 1
    assert "Hidden sheets were not read: 'T2'" in capsys.readouterr().err
