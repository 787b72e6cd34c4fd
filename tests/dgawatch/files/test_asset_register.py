from datetime import date

import pytest
import xlsxwriter

from dgawatch.files.asset_register import draft_fleet
from models.errors import DgawatchError
from models.fleet_toml import parse_fleet

ROWS = [
    ["Asset register"],
    ["Substation", "Transformer", "Year built", "Rating (kVA)", "Voltage kV", "Insulation"],
    ["North", 'T"1]', "1990", "30,000", "132/33", "Mineral oil"],
    ["South", "T1", "", "", "6,9", ""],
    ["South", "T2", "2005", "800", "11", "Cast resin"],
    ["South", "T3", "36526", "1.5E+03", "１１", ""],
    ["", "Total", "", "32300", "", ""],
]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_register_becomes_a_fleet_under_the_names_that_readings_get(tmp_path, suffix):
    path = tmp_path / f"assets.{suffix}"
    if suffix == "csv":
        path.write_text("\n".join(";".join(row) for row in ROWS), encoding="utf-16")
    else:
        with xlsxwriter.Workbook(path) as workbook:
            sheet = workbook.add_worksheet()
            for number, row in enumerate(ROWS):
                sheet.write_row(number, 0, row)
    units = parse_fleet(draft_fleet(path, "utf-16"), "the draft").transformers
    assert {name: (u.site, u.age_years, u.mva, u.kv) for name, u in units.items()} == {
        'North T"1]': ("North", date.today().year - 1990, 30, 132),
        "South T1": ("South", None, None, 6.9),
        "South T3": ("South", date.today().year - 2000, 1.5, 11),
    }


def test_an_unknown_fluid_does_not_pass_as_mineral_oil(tmp_path):
    (path := tmp_path / "assets.csv").write_text("Serial number,Fluid\n0042,Askarel\n")
    draft = draft_fleet(path)
    assert "TO DO" in draft
    with pytest.raises(DgawatchError, match="'0042'"):
        parse_fleet(draft, "the draft")


def test_a_file_with_no_names_is_refused(tmp_path):
    (path := tmp_path / "assets.csv").write_text("h2,ch4\n1,2\n")
    with pytest.raises(DgawatchError, match="no column headed"):
        draft_fleet(path)


@pytest.mark.parametrize(
    ("power", "other", "mva"),
    [("1.200", "13,8", 1200), ("1.200", "13.8", 1.2), ("0,630", "11", 0.63), ("1,200", "11", 1200)],
)
def test_a_ratings_mark_is_read_by_the_other_cells(tmp_path, power, other, mva):
    (path := tmp_path / "assets.csv").write_text(f"Name;MVA;Voltage (k V)\nT1;{power};{other}\n")
    unit = parse_fleet(draft_fleet(path), "the draft").transformers["T1"]
    assert (unit.mva, unit.kv) == (mva, float(other.replace(",", ".")))


def test_a_cell_that_gives_no_setting_is_pointed_out(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text("Name,Year built,kV\nT1,'88,#REF!\nT2,,11\n")
    draft_fleet(path)
    said = capsys.readouterr().err
    assert "Could not read 'Year built' for 1" in said
    assert "Could not read 'kV' for 1" in said
