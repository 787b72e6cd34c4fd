"""Files that would read without fault and give a wrong answer."""

import pytest

from dgawatch.files.reader import read_history
from models.errors import DgawatchError
from tests.dgawatch.files.reading import FIVE, dated, five, names

DAYS = [f"2024-03-{day}" for day in (10, 15, 20)]
LATER = [f"2024-03-{day}" for day in (12, 17, 22)]


def rows(header, *blocks):
    cells = [f"{label};{day}" for label, days in blocks for day in days]
    return dated(*cells, header=f"{header};Date")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (dated(*DAYS, *DAYS), "start again at line 5"),
        (dated(*DAYS, *LATER), "start again at line 5"),
        (dated(*DAYS[:2]) + "Transformer 2\n2024-03-11;7;7\n2024-03-16;8;8", "start again"),
        (dated(*sorted(DAYS * 2)), "most times have several readings"),
        (rows("Bay", ("A", DAYS[:1]), ("B", DAYS[1:2]), ("A", DAYS[2:])), "transformer=1"),
        (rows("Feeder", ("East", DAYS), ("West", LATER)), "transformer=1"),
        (rows("Region;Transformer", ("East;T1", DAYS), ("West;T1", LATER)), "site=1"),
        (rows("Transformer;Serial", ("T1;77", DAYS), ("T1;78", LATER)), "transformer=2"),
    ],
)
def test_several_units_are_not_merged_into_one(read, text, advice):
    with pytest.raises(DgawatchError, match=advice):
        read(text, read_history)


def test_the_advice_on_merged_units_works(read):
    text = rows("Region;Transformer", ("East;T1", DAYS), ("West;T1", LATER))
    assert read(text, read_history, column=["site=1"]).transformers == ["East T1", "West T1"]
    assert read(text, read_history, column=["ignore=Region"]).transformers == ["T1"]
    assert len(read(dated(*DAYS, *LATER), read_history, transformer="T1")) == 6


def test_one_name_on_two_sheets(read):
    def sheet(days):
        return [["Transformer", "Date", "H2", "CH4"], *(["T1", day, 1, 2] for day in days)]

    with pytest.raises(DgawatchError, match="several sheets"):
        read({"North": sheet(DAYS), "South": sheet(LATER)}, read_history)
    assert len(read({"2024": sheet(DAYS), "2023": sheet(["2023-01-13"] * 2)}, read_history)) == 5


@pytest.mark.parametrize(
    "text",
    [
        dated(*DAYS[::-1]),
        dated(*DAYS, "2024-03-11"),
        dated(*DAYS, DAYS[-1]),
        dated(*DAYS, "2023-01-13", "2023-02-13", "2023-03-13"),
        dated(*DAYS) + dated(*DAYS),
        rows("Source", ("online", DAYS), ("lab", LATER)),
        rows("Sampled by", ("JS1", DAYS[:2]), ("AB2", DAYS[2:])),
        rows("Transformer;Serial", ("T1;77", DAYS), ("T1;78", ["2025-01-13", "2025-02-13"])),
    ],
)
def test_one_units_untidy_history_is_read(read, text):
    assert len(read(text, read_history).transformers) == 1


def test_percentages_are_never_taken_for_ppm(read):
    small = f"{FIVE}\n0.01,0.02,0.003,0,0.0005"
    assert five(read("Gases in % by volume\n" + small)) == [[100, 200, 30, 0, 5]]
    assert five(read(small, gas_unit="percent")) == [[100, 200, 30, 0, 5]]
    assert five(read(small, gas_unit="ppm"))[0][0] == 0.01
    for text in (small, f"{FIVE},CO2\n1.2,0.4,0.1,0.5,0.3,0.6"):
        with pytest.raises(DgawatchError, match="--gas-unit percent"):
            read(text)
    for shares in ("50,20,10,15,5\n40,30,10,15,5", "50.5,19.5,10,15,5"):
        with pytest.raises(DgawatchError, match="add up to 100"):
            read(f"{FIVE}\n{shares}")


@pytest.mark.parametrize(
    "text",
    [
        f"Load 80 %\n{FIVE}\n10,20,3,0.4,0",
        f"{FIVE}\n0.5,0.2,0,0,0",
        f"{FIVE},CO2\n0.25,0.12,0,0,0,180",
        f"{FIVE}\n50,20,10,15,5",
        f"{FIVE}\n50,20,10,15,5\n51,20,10,15,5\n50,19,10,15,5",
    ],
)
def test_fresh_oil_and_chance_totals_are_ppm(read, text):
    assert five(read(text))[0][0] == float(text.partition("C2H2")[2].split("\n")[1].split(",")[0])


@pytest.mark.parametrize("header", ["Acet", "Carb", "Etyhlene", "C2H5", "CO rate", "xCO2"])
def test_no_column_like_a_gas_is_dropped_in_silence(read, capsys, header):
    read(f"{FIVE},{header},BDV\n1,2,3,4,5,6,7")
    assert f"Not read as gases: {header!r}." in capsys.readouterr().err


def test_shortened_names_of_the_carbon_oxides(read):
    assert read("H2,MONOX_CARBONO,DIOX_CARBONO\n1,2,3").gases[0, 5:7].tolist() == [2, 3]


def test_sheets_of_limits_are_not_samples(read, capsys):
    gases = FIVE.split(",")
    workbook = {
        "Data": [["Transformer", *gases], ["T1", 1, 2, 3, 4, 5]],
        "Sheet2": [["Parameter", "Weight", "Good", "Bad"], *([gas, 1, 50, 900] for gas in gases)],
        "Sheet3": [["", *gases], ["Caution", *[99] * 5], ["Alarm", *[999] * 5]],
        "Limits": [gases, [99] * 5],
    }
    assert names(read(workbook)) == ["T1"]
    assert capsys.readouterr().err.count("limits or weights") == 3


def test_a_reports_columns_of_limits_are_not_samples(read):
    gases = "".join(f"{gas},{n},100,700\n" for n, gas in enumerate(FIVE.split(","), 1))
    assert five(read("Gas,Result,Caution,Alarm\n" + gases)) == [[1, 2, 3, 4, 5]]
