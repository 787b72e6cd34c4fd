"""Which unit a row belongs to."""

import functools
import itertools

import pytest

from dgawatch.files.options import ReadOptions
from dgawatch.files.reader import read_history, read_live_history, read_samples
from models.errors import DgawatchError
from models.units import Fleet, UnitSettings
from tests.dgawatch.files.reading import FIVE, five, names

PLACES = {
    "North,T1,,": "North T1",
    "South,T1,Main tank,": "South T1",
    "North,T1,OLTC,": "North T1 tap changer",
    "North,T1,LTC selector,B": "North T1 selector B",
    "North,T1,Diverter,": "North T1 diverter",
    "North,T2,,A": "North T2 A",
    "North,north-t3,Main,ABC": "north-t3",
    "North,T4 tap changer,tap_changer,": "North T4 tap changer",
}


def table(header, *rows):
    return f"{header},Date,H2,CH4\n" + "".join(f"{row},2024-03-25,1,2\n" for row in rows)


def test_a_name_never_depends_on_the_other_rows(read):
    for rows in [*itertools.permutations(PLACES, 2), *zip(PLACES), PLACES]:
        found = names(read(table("Site,Transformer,Tank,Phase", *rows)))
        assert found == [PLACES[row] for row in rows]


def test_a_toa_export(read, capsys):
    kinds = ["XFMR,MAIN,", "LTC,MAIN,0", "DIV,A,", "SEL,MAIN,", "OCB,1,", "XFMR,MAIN,1"]
    rows = (f"0042,S-9,{kind}" for kind in kinds)
    samples = read(table("equipnum,serialnum,apprtype,tank,exclude", *rows))
    assert names(samples) == ["0042", "0042 tap changer", "0042 diverter A", "0042 selector"]
    said = capsys.readouterr().err
    assert "other apparatus such as 'OCB': line 6" in said
    assert "marked to exclude: line 7" in said


def test_toa_equipment_with_no_number_goes_by_its_serial(read):
    text = table("equipnum,serialnum,apprtype", "42,S9,TRN", ",S10,TRN")
    assert names(read(text)) == ["42", "S10"]


def test_other_ways_to_say_that_it_is_a_tap_changer(read):
    expected = ["T1 tap changer"]
    text = table("Transformer", "T1")
    assert read(text, compartment="tap_changer").transformers == expected
    assert (
        read(table("No", 1), compartment="tap_changer", transformer="T1").transformers == expected
    )
    assert read("Transformer,LTC H2,LTC CH4\nT1,1,2").transformers == expected
    sheet = [["Transformer", "H2", "CH4"], ["T1", 1, 2]]
    assert names(read({"Main tanks": sheet, "OLTC": sheet})) == ["T1", "T1 tap changer"]
    beside = read("Transformer,H2,CH4,C2H2,LTC H2,LTC CH4,LTC C2H2\nT1,1,2,0,7,8,9")
    assert (names(beside), beside.gases[:, 0].tolist()) == (["T1", "T1 tap changer"], [1, 7])


def test_a_blank_name_is_not_the_name_above(read, capsys):
    text = table("Transformer", "T1", "T2", "", "T4")
    assert names(read(text, read_history)) == ["T1", "T2", "T4"]
    assert "no transformer name: line 4" in capsys.readouterr().err
    assert names(read(text)) == ["T1", "T2", "unit", "T4"]
    assert names(read(table("Transformer", "T1", "", "T3"))) == ["T1", "unit", "T3"]
    assert names(read(table("Transformer", "T1", "", "T2", ""))) == ["T1", "T1", "T2", "T2"]


def test_a_compartment_is_not_carried_down_to_another_transformer(read):
    text = table("Transformer,Tank", "T1,LTC", ",", "T2,", ",")
    assert names(read(text)) == ["T1 tap changer"] * 2 + ["T2"] * 2


def test_a_name_from_the_first_release_finds_its_unit_if_only_one_fits(read):
    def named(rows, *stored, **listed):
        fleet = Fleet(transformers={name: UnitSettings(site=s) for name, s in listed.items()})
        reader = functools.partial(read_live_history, fleet=fleet, stored=stored)
        return read(table("Site,Transformer,Tank", *rows), reader, lab=True)[0].transformers

    assert named(["North,T1,"], "T1") == named(["North,T1,"], T1="North") == ["T1"]
    assert named(["North,T1,"], "T1", "North T1") == ["North T1"]
    assert named(["South,T1,"], T1="North") == ["South T1"]
    assert named(["Northwest,T1,"], T1="North") == ["Northwest T1"]
    assert named(["Bay 12,T1,"], T1="Bay 1") == ["Bay 12 T1"]
    assert named(["NORTH substation,T1,"], T1="North") == ["T1"]
    assert named(["North,T1,Main", "North,T1,LTC"], "T1 Main", "T1 LTC") == ["T1 Main", "T1 LTC"]
    assert named(["North,T1,LTC"], "T1") == ["North T1 tap changer"]
    with pytest.raises(DgawatchError, match=r"'North T1' and 'South T1'.* has 'T1'"):
        named(["North,T1,", "South,T1,"], "T1")


def test_a_tap_changer_takes_a_listed_name_only_if_the_fleet_file_calls_that_one(read):
    for compartment, expected in (("tap_changer", "T1"), ("main", "T1 tap changer")):
        fleet = Fleet(transformers={"T1": UnitSettings(compartment=compartment)})
        reader = functools.partial(read_history, fleet=fleet)
        assert names(read(table("Transformer,Tank", "T1,LTC"), reader)) == [expected]


def test_a_short_name_picks_a_transformer_if_only_one_fits(read):
    text = table("Site,Transformer", "North,T1", "South,T1", "South,T2")
    assert names(read(text, transformer="T2")) == ["South T2"]
    with pytest.raises(DgawatchError, match="more than one transformer 'T1'"):
        read(text, transformer="T1")


@pytest.mark.parametrize("unused", ["-,-,-,-,-", ",,,,", "0,0,0,0,0", "5,3,1,2,0", "5,,,2,"])
@pytest.mark.parametrize("reader", [read_history, read_samples])
def test_unused_or_repeated_phases_make_no_unit(read, unused, reader):
    header = ",".join(f"{phase}_{gas}" for phase in "AB" for gas in FIVE.split(","))
    text = (
        f"Serial,Date,{header}\nU7,2020-03-01,5,3,1,2,0,{unused}\nU8,2020-03-01,5,3,1,2,0,8,4,1,3,0"
    )
    rows = read(text, reader)
    assert (names(rows), five(rows)[-1]) == (["U7 a", "U8 a", "U8 b"], [8, 4, 1, 3, 0])


def test_a_phase_whose_monitor_dies_is_still_seen(read):
    text = "Date,A H2,A CH4,A CO,B H2,B CH4,B CO\n2020-03-01,5,3,9,6,3,9\n2020-03-02,5,3,9,0,0,0\n"
    assert names(read(text + "2020-03-03,5,3,9,,,", read_history)).count("unit b") == 3
    assert names(read(text, read_history, lab=True)).count("unit b") == 1


def test_a_real_register_keeps_tap_changers_apart_from_main_tanks(shared_data):
    folder = shared_data / "register"
    tanks = read_history(folder / "main_tanks.csv", ReadOptions(lab=True))
    taps = read_samples(folder / "tap_changers.csv", ReadOptions(compartment="tap_changer"))
    assert len(tanks.transformers) == 218
    assert not set(taps.transformers) & set(tanks.transformers)
    assert [name for name in taps.transformers if "TR-032" in name] == ["TR-032 tap changer a"]
    assert sum("TR-094" in name for name in taps.transformers) == 3
    assert taps.oil[0, :2].tolist() == [13.5, 58]
