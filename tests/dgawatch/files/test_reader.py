"""The file reader: finding the table, its columns and its rows."""

import csv
import datetime as dt

import numpy as np
import pytest
import xlsxwriter

from dgawatch.files import delimited, sheets
from dgawatch.files.labels import fault_class
from dgawatch.files.options import ReadOptions
from dgawatch.files.reader import read_cases, read_history, read_live_history, read_samples
from models.errors import DgawatchError
from models.gases import GASES
from models.readings import Source
from models.units import Fleet
from tests.dgawatch.files.reading import FIVE, dated, five, names, times


def test_a_time_that_workers_would_reject_is_left_out(read, capsys):
    readings = read(dated("1899-12-30", "1900-01-01"), read_history)  # The first is Excel's zero.
    assert times(readings) == ["1900-01-01 00:00:00"]
    assert "before 1900: line 2" in capsys.readouterr().err


@pytest.mark.parametrize(
    "header",
    [
        "H₂;CH₄;C₂H₆;C₂H₄;C₂H₂;CO;CO₂;O₂;N₂",
        "h2_ppm;ch4_ppm;c2h6_ppm;c2h4_ppm;c2h2_ppm;co_ppm;co2_ppm;o2_ppm;n2_ppm",
        "H2ppm;CH4ppm;C2H6ppm;C2H4ppm;C2H2ppm;COppm;C02ppm;O2ppm;N2ppm",
        "Hydrogen (H2);Methane;Ethane;Ethelene;Acethylene;CarbonMonoxide;Carbon dioxide;Oxigen;N2",
        "Hidrógeno;Metano;Etano;Etileno;Acetileno;Monóxido de carbono;Dióxido de carbono;O2;N2",
        "Hidrogênio;Metano;Etano;Etileno;Acetileno;CO;Gás carbônico;Oxigênio;Nitrogênio",
        "Hydrogène;Méthane;Éthane;Éthylène;Acétylène;CO;Dioxyde de carbone;O2;Azote",
        "H2;CH4;C2H6;C2H4;C2H2;Oxyde de carbone;Gaz carbonique;Oxygène;N2",
        "Wasserstoff;Methan;Ethan;Ethen;Ethin;Kohlenmonoxid;Kohlenstoffdioxid;Sauerstoff;Stickstoff",
        "Hidrogen;Metana;Etana;Etilena;Asetilena;Karbon Monoksida;Karbon Dioksida;Oksigen;Nitrogen",
        "氢气;甲烷（μL/L）;乙烷;乙烯;乙炔;一氧化碳;二氧化碳;氧气;氮气",
        ";".join(f"North/T1/{gas}/Value" for gas in GASES),
        ";".join(f"MAIN: {gas} [µl/l]" for gas in GASES),
    ],
)
def test_gas_names(read, header):
    assert read(f"{header}\n1;2;3;4;5;6;7;8;9").gases.tolist() == [[1, 2, 3, 4, 5, 6, 7, 8, 9]]


@pytest.mark.parametrize(
    "decoy",
    [
        *("CO2/CO", "O2:N2", "Ratio_O2_N2", "CO rate", "CO (ppm/day)", "CO ppm/d", "CO limit"),
        *("CO alarm", "ΔCO", "log_CO", "Total CO", "CO+CO2", "H2O", "H2S", "%CH4", "H2 norm"),
        *("CO Grenzwert", "CO产气速率", "Comment", "Methanol", "C3H6", "C3H6/CO", "CO-Operator"),
    ],
)
def test_columns_that_only_look_like_gases_are_ignored(read, decoy):
    value = "Ann" if decoy == "CO-Operator" else "99"
    (row,) = read(f"{decoy},{FIVE}\n{value},1,2,3,4,5").gases
    assert row[:5].tolist() == [1, 2, 3, 4, 5]
    assert np.isnan(row[5:]).all()


def test_a_gas_named_twice_is_refused_until_one_is_chosen(read):
    text = f"{FIVE},Hydrogen\n1,2,3,4,5,6"
    with pytest.raises(DgawatchError, match="--column h2=1"):
        read(text)
    assert five(read(text, column=["h2=6"])) == [[6, 2, 3, 4, 5]]


def test_columns_can_be_named_by_header_or_number(read):
    assert five(read("a,b,C2H6,C2H4,C2H2\n2,1,3,4,5", column=["H2=B", "methane=a"])) == [
        [1, 2, 3, 4, 5]
    ]
    numbered = [f"{gas}={5 - index}" for index, gas in enumerate(GASES[:5])]
    assert five(read("5;4;3;2;1\n5;4;3;2;9", column=numbered)) == [[1, 2, 3, 4, 5], [9, 2, 3, 4, 5]]
    with pytest.raises(DgawatchError, match="no column 'Gas 1'"):
        read(f"{FIVE}\n1,2,3,4,5", column=["h2=Gas 1"])


def test_units_are_converted(read):
    text = "H2,CH4,C2H6,C2H4,C2H2,O2,N2\nppm,ppb,ml/l,µl/l,ppm,%,vol%\n1,2000,0.003,4,5 ppm,2.1,7"
    assert read(text).gases[0, [0, 1, 2, 3, 4, 7, 8]].tolist() == [1, 2, 3, 4, 5, 21000, 70000]
    assert read("H2,Unit,O2,Unit\n1,ppm,2.1,%").gases[0, [0, 7]].tolist() == [1, 21000]
    in_percent = "H2 %,CH4 %,C2H6 %,C2H4 %,C2H2 %\n"
    assert five(read(in_percent + "0.0035,0.01,0,0,0")) == [[35, 100, 0, 0, 0]]
    with pytest.raises(DgawatchError, match="percentages of their total"):
        read(in_percent + "50,20,10,15,5")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1.234;12,5;1.234,5", [1234, 12.5, 1234.5]),
        ("1,234;12.5;1,234.5", [1234, 12.5, 1234.5]),
        ("1,234;0,125;7", [1.234, 0.125, 7]),
        ("1.234;1234.000;7", [1.234, 1234, 7]),
        ("1 234,5;12\u202f345;1'000", [1234.5, 12345, 1000]),
        ("<1;ND;n.d.", [0, 0, 0]),
        ("< 0,5;>5000;１２", [0, 5000, 12]),
        ("1e3;1,5E+02;+3", [1000, 150, 3]),
        ("-;N/A;7", [np.nan, np.nan, 7]),
    ],
)
def test_numbers(read, cells, expected):
    np.testing.assert_array_equal(read(f"H2;CH4;C2H6\n{cells}").gases[0, :3], expected)


def test_a_mark_that_could_be_either_is_refused(read):
    text = "H2;CO2\n12;4.500\n13;980"
    with pytest.raises(DgawatchError, match=r"'4\.500'.*--decimal"):
        read(text)
    assert read(text, decimal="comma").gases[0, 6] == 4500
    assert read(text, decimal="point").gases[0, 6] == 4.5
    assert read("H2;CO2;Water\n12;4.500;3,6").gases[0, 6] == 4500


def test_dashes_are_zero_only_on_request(read, capsys):
    assert np.isnan(read(f"{FIVE}\n1,2,3,4,–").gases[0, 4])
    assert "--dash-is-zero" in capsys.readouterr().err
    assert five(read(f"{FIVE}\n1,2,3,4,–", dash_is_zero=True)) == [[1, 2, 3, 4, 0]]


@pytest.mark.parametrize("piece", [1, 40, delimited.PIECE_CHARACTERS])
def test_unreadable_rows_are_reported_with_their_lines(read, capsys, monkeypatch, piece):
    monkeypatch.setattr(delimited, "PIECE_CHARACTERS", piece)
    monkeypatch.setattr(delimited, "HEAD_ROWS", 4)
    lines = ["Gas results", f"{FIVE},CO,Remark", "1,2,3,4,5,6,", "", '1,2,3,4,5,6,"two', 'lines"']
    lines += ["err,err,err,4,5,6,", "1,-2,3,4,500,6,", "1,5,2,3,4,5,6,7", "1,2", "1,2,inf,4,5,6,"]
    lines += ["1,2,3,4,500,oops,", "1,2,3,4,5,6,leaking, it seems"]
    samples = read("\r\n".join(lines))
    assert samples.lines.tolist() == [3, 5, 8, 11, 12, 13]
    np.testing.assert_array_equal(samples.gases[2, :5], [1, np.nan, 3, 4, 500])
    said = capsys.readouterr().err
    for fault in ("H2 such as 'err': line 7", "'-2': line 8", "header: line 9", "cells: line 10"):
        assert fault in said
    assert "'inf': line 11" in said
    assert "'oops': line 12" in said


def test_an_open_quote_does_not_swallow_the_rest(read):
    with pytest.raises(DgawatchError, match="line 3 opens a quotation mark"):
        read(f'{FIVE},Remark\n1,2,3,4,5,\n1,2,3,4,5,"leak\n1,2,3,4,500,\n')


def test_titles_limits_units_and_totals_are_not_samples(read):
    limits = "".join(f"Condition {n},{n},{n},{n},{n},{n}\n" for n in range(1, 5))
    text = (
        f"H2 and CH4 report\n,C2H2,C2H4,C2H6,CH4,H2\n{limits}\nDate,{FIVE}\n,ppm,ppm,ppm,ppm,ppm\n"
    )
    assert five(read(text + "2024-01-31,1,2,3,4,5\nAverage,1,2,3,4,6")) == [[1, 2, 3, 4, 5]]


def test_limits_at_the_foot_are_not_samples_but_rows_marked_alarm_are(read):
    text = f"State,{FIVE}\n" + "Alarm,1,2,3,4,5\n" * 3 + ",C2H2,C2H4,C2H6,CH4,H2\nLow,9,9,9,9,9"
    assert five(read(text)) == [[1, 2, 3, 4, 5]] * 3


def test_joined_exports_are_read_unless_their_columns_differ(read):
    assert len(read(f"{FIVE}\n1,2,3,4,5\n{FIVE}\n1,2,3,4,5\n1,2,3,4,5")) == 3
    for first, second in ((20, 10), (10, 20)):
        with pytest.raises(DgawatchError, match="another table"):
            read(
                f"{FIVE}\n"
                + "1,2,3,4,5\n" * first
                + "C2H2,C2H4,C2H6,CH4,H2\n"
                + "5,4,3,2,1\n" * second
            )


def test_a_report_with_a_column_per_sample(read):
    gases = "".join(f"{gas},ppm,{n},{n}0,999\n" for n, gas in enumerate(FIVE.split(","), 1))
    readings = read(f"Date,,2024-01-31,2024-06-30,Limit\n{gases}", read_history)
    assert five(readings) == [[1, 2, 3, 4, 5], [10, 20, 30, 40, 50]]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-25T20:30:00Z", "2024-03-25 22:30+02:00", "2024-03-25T15:00:00.000-0530"),
        *("25/03/2024 20:30", "3/25/2024 8:30 PM", "3/25/24 8:30:00 p.m.", "25.03.24, 20:30 Uhr"),
        *("2024/3/25 20:30", "25-Mar-24 20:30", "Monday, March 25th, 2024 at 8:30pm"),
        *("25 de marzo de 2024 20:30", "25 mars 2024 20h30", "25. März 2024 21:30 MEZ"),
        *("25 Maret 2024 20.30", "2024年3月25日 20:30", "2024/3/25 下午8:30", "20240325T203000Z"),
        *(
            "45376.854166667",
            "1711398600",
            "1711398600000",
            "1711398600000000",
            "1711398600000000000",
            "202403252030",
            "20:30 25/03/2024",
        ),
        *("25/03/2024 20:30:00.250", "3/25/2024 8:30:00 PM", "3/25/2024 3:30 PM EST"),
        *("Mon Mar 25 20:30:00 2024", "25MAR2024:20:30:00", "2024-03-25 20:30:00 UTC"),
    ],
)
def test_ways_to_write_a_time(read, cell):
    assert times(read(dated(cell), read_history)) == ["2024-03-25 20:30:00"]


@pytest.mark.parametrize("clock", ["20:30", "8:30 PM", "2030", "0,854166667"])
def test_a_separate_time_column(read, clock):
    readings = read(f"Time;Date;H2;CH4\n{clock};25/03/2024;1;2", read_history)
    assert times(readings) == ["2024-03-25 20:30:00"]


def test_midnight_and_noon_in_twelve_hours(read):
    readings = read(dated("2024-03-25 12:05 AM", "2024-03-25 12:05 PM"), read_history)
    assert times(readings) == ["2024-03-25 00:05:00", "2024-03-25 12:05:00"]


def test_the_whole_column_decides_the_date_order(read, monkeypatch):
    monkeypatch.setattr(delimited, "PIECE_CHARACTERS", 100)
    for last, first in (("13/02/2024", "2024-02-01"), ("02/13/2024", "2024-01-02")):
        assert times(read(dated(*["01/02/2024"] * 300, last), read_history))[0].startswith(first)
    short_years = dated(*(f"21/03/{day:02}" for day in range(1, 32)))
    assert times(read(short_years, read_history))[0].startswith("2021-03-01")


def test_dates_that_cannot_be_told_stop_only_a_history(read, capsys):
    text = dated("01/02/2024", "03/04/2024")
    with pytest.raises(DgawatchError, match="--date-order day-first"):
        read(text, read_history)
    assert times(read(text, read_history, date_order="month-first"))[0].startswith("2024-01-02")
    assert read(text).times == [None, None]
    assert "--date-order" in capsys.readouterr().err
    with pytest.raises(DgawatchError, match="mixes"):
        read(dated("13/02/2024", "02/14/2024"), read_history)


@pytest.mark.parametrize("step", [1, -1])
def test_the_hour_that_repeats_in_autumn_is_two_hours(read, step):
    clocks = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"][::step]
    text = dated(*(f"29.10.2023 {clock}" for clock in clocks))
    readings = read(text, read_history, timezone="Europe/Berlin")
    assert times(readings)[0] == "2023-10-28 23:30:00"
    assert set(np.diff(readings.time_us)) == {30 * 60 * 10**6}
    assert readings.gases[::step, 0].tolist() == [0, 1, 2, 3, 4, 5]


def test_zones_in_a_cell_or_header_outrank_the_option(read):
    def utc(cell, header="Time"):
        return times(read(dated(cell, header=header), read_history, timezone="+05:30"))[0][11:16]

    assert utc("2024-03-25 12:00") == "06:30"
    assert utc("2024-03-25 12:00Z") == utc("2024-03-25 12:00", "Time (UTC)") == "12:00"
    with pytest.raises(DgawatchError, match="Mars/Olympus"):
        read(dated("2024-03-25"), timezone="Mars/Olympus")


def test_excel_dates_and_numbers(read):
    header = ["Date", "Time", "H2", "CH4", "CO2"]
    readings = read(
        {"a": [header, [dt.date(2024, 2, 1), dt.time(8, 20), 1.234, "2,5", "4.500"]]}, read_history
    )
    assert times(readings) == ["2024-02-01 08:20:00"]
    assert readings.gases[0, [0, 1, 6]].tolist() == [1.234, 2.5, 4500]


def test_days_and_months_that_excel_exchanged_are_put_back(read):
    cells = ["26/6/20", "22/7/20", dt.date(2020, 1, 8), dt.date(2020, 2, 11)]
    readings = read({"a": [["Date", "H2", "CH4"], *([c, 1, 2] for c in cells)]}, read_history)
    assert [time[5:10] for time in times(readings)] == ["06-26", "07-22", "08-01", "11-02"]


@pytest.mark.parametrize("written", [("5 Mar 2024", "10 Jun 2024"), ("2024-03-05", "2024-06-10")])
@pytest.mark.parametrize("in_workbook", [False, True])
def test_dates_in_two_styles_are_not_exchanged(read, written, in_workbook):
    cells = [*written, "15/09/2024", "20/12/2024"]
    sheet = {"a": [["Date", "H2", "CH4"], *([cell, 1, 2] for cell in cells)]}
    readings = read(sheet if in_workbook else dated(*cells), read_history)
    assert [time[5:10] for time in times(readings)] == ["03-05", "06-10", "09-15", "12-20"]


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("Year;Month;Day", "2024;3;5", "2024-03-05 00:00:00"),
        ("Tag;Monat;Jahr;Uhrzeit", "5;März;24;20:30", "2024-03-05 20:30:00"),
        ("year;month;day;hour;minute", "2024;03;05;8;5", "2024-03-05 08:05:00"),
        ("Year;Month;Day;Hour", "2024;3;5;20:30", "2024-03-05 20:30:00"),
        ("Year;Month;Day;Date", "1999;1;1;2024-03-05", "2024-03-05 00:00:00"),
    ],
)
def test_a_date_in_several_columns(read, header, cells, expected):
    assert times(read(dated(cells, header=header), read_history)) == [expected]


def test_the_site_gives_the_zone_and_a_skipped_midnight_loses_no_sample(read, monkeypatch):
    monkeypatch.setenv("DGAWATCH_TIMEZONE", "America/Sao_Paulo")
    text = dated("2017-10-15")  # Its clocks went from 23:59 to 01:00.
    assert times(read(text, read_history)) == ["2017-10-15 03:00:00"]
    assert times(read(text, read_history, timezone="UTC")) == ["2017-10-15 00:00:00"]


def test_live_history_needs_the_zone_of_a_monitors_times(read):
    def live(file, options):
        return read_live_history(file, options, Fleet(), ())[0]

    with pytest.raises(DgawatchError, match="no zone, as in line 3"):
        read(dated("2024-03-25 12:00Z", "2024-03-26 12:00"), live)
    for text, options in (
        (dated("2024-03-25 12:00"), {"timezone": "UTC"}),
        (dated("2024-03-25 12:00"), {"lab": True}),
        (dated("2024-03-25 12:00", header="Time (UTC)"), {}),
        (dated("1711368000"), {}),
    ):
        assert times(read(text, live, **options)) == ["2024-03-25 12:00:00"]


def test_a_csv_file_that_excel_put_in_one_column(read):
    assert five(read({"a": [[FIVE], ["1,2,3,4,5.5"]]})) == [[1, 2, 3, 4, 5.5]]


def test_a_row_without_gases_gives_its_water_to_the_sample_of_its_time(read):
    text = f"Date,{FIVE},Water\n2024-05-21,,,,,,11\n2024-05-21,410,90,10,130,260,\n"
    readings = read(text, read_history)
    assert (five(readings), readings.oil[0, 0]) == ([[410, 90, 10, 130, 260]], 11)


def test_every_sheet_with_gases_is_read(read):
    rows = [FIVE.split(","), [1, 2, 3, 4, 5]]
    workbook = {"Notes": [["Read me"]], "T1": rows, "T2": rows}
    assert names(read(workbook)) == ["T1", "T2"]
    assert len(read(workbook, sheet="T2")) == 1


def test_transformer_names(read):
    def named(header, *rows, **options):
        return names(
            read(f"{header},H2,CH4\n" + "".join(f"{row},1,2\n" for row in rows), **options)
        )

    assert named("Sample ID", 1, 2) == ["unit", "unit"]
    assert named("Unit", "ppm", "ppm") == ["unit", "unit"]
    assert named("ID_Trafo", "007", "", "", "=1+1") == ["007", "007", "007", "=1+1"]
    assert named("Asset", '"North\nT1"') == ["North T1"]
    assert named("Asset", "Süd", "Su\u0308d") == ["Süd", "Süd"]
    assert named("Substation,Transformer", "A,T1", "B,T1", "B,T2") == ["A T1", "B T1", "B T2"]
    assert named("Transformer", "a", "b", "a", transformer="a") == ["a", "a"]
    assert named("Sample ID", 1, transformer="north") == ["north"]
    assert named("Transformer", "a", "b" * 201) == ["a"]


def test_phases_side_by_side_are_separate_transformers(read):
    rows = read("Phase A,,,Phase B,,\nH2,CH4,C2H6,H2,CH4,C2H6\n1,2,3,4,5,6")
    assert names(rows) == ["unit phase a", "unit phase b"]
    assert rows.gases[:, 0].tolist() == [1, 4]


@pytest.mark.parametrize(
    "header", ["equipnum", "Power Transformer", "Oil Source", "Functional Location", "N° transfo"]
)
def test_other_headers_that_tell_transformers_apart(read, header):
    assert len(read(f"{header},H2,CH4\n" + "A,1,2\nB,1,2\n" * 2).transformers) == 2


def test_the_date_of_sampling_outranks_that_of_analysis(read):
    for header in ("Analysedatum;Probenahme", "Test date;Date sampled", "Data;Data da coleta"):
        readings = read(f"{header};H2;CH4\n2024-03-28;2024-03-25;1;2", read_history)
        assert times(readings) == ["2024-03-25 00:00:00"]


def test_a_close_has_its_kinds_levels_and_remark_and_follows_the_samples_of_its_time(read):
    text = """time,source,h2,c2h2,kinds,remark
        2024-03-26,close,,,,
        2024-03-25,close,90,4,"Gassing, acetylene",Ann: inspected
        2024-03-25,lab,90,4,,
        2024-03-25,lab,10,0,,"""
    readings = read(text, read_history)
    assert readings.source.tolist() == [Source.lab, Source.lab, Source.close, Source.close]
    np.testing.assert_array_equal(readings.gases[:, 0], [10, 90, 90, np.nan])
    assert (readings.kinds, readings.remarks[2]) == (
        {2: ("gassing", "acetylene")},
        "Ann: inspected",
    )
    assert len(read(text)) == 2
    with pytest.raises(DgawatchError, match="'gasing' in line 3"):
        read(text.replace("Gassing", "gasing"), read_history)


def test_sources(read):
    rows = "".join(f"2024-01-3{n % 2} 0{n}:00,{s},1,2\n" for n, s in ((0, "Online"), (1, "Labor")))
    assert read("Date,Source,H2,CH4\n" + rows, read_history).source.tolist() == [0, Source.lab]


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        *[(" t2 ", "T2"), ("T1/T2", "T1T2"), ("D2 (arcing)", "D2"), ("normal state", "N")],
        *[("局部放电", "PD"), ("中低温过热", "T1T2"), ("高能放电", "D2"), ("Sparking", "D1")],
        *[("middle temperature overheat", "T2"), ("Thermal fault of >700 deg C.", "T3")],
        *[("Descarga de baja energía", "D1"), ("Décharges partielles", "PD"), ("3", "3")],
        *[("Thermal fault", "Thermal fault"), ("Arc with overheating", "Arc with overheating")],
        *[("not normal", "not normal"), ("no arcing", "no arcing")],
    ],
)
def test_labels(label, expected):
    assert fault_class(label) == expected


def test_cases_may_give_ratios(read):
    text = "CH4/H2,C2H2/C2H4,C2H4/C2H6,Fault\n2,1,3,arcing"
    cases = read(text, read_cases)
    assert (cases.gases, cases.ratios.tolist(), cases.labels.tolist()) == (
        None,
        [[1, 2, 3]],
        ["D2"],
    )
    with pytest.raises(DgawatchError, match="no concentrations"):
        read(text)


def test_another_encoding_must_be_named(read):
    text = "Hidrógeno;Metano\n1;2"
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(DgawatchError, match="--encoding"):
            read(text.encode(encoding))
        assert read(text.encode(encoding), encoding=encoding).gases[0, 0] == 1


def test_limits_on_size(read, monkeypatch, tmp_path):
    with pytest.raises(DgawatchError, match="line of over"):
        read("x" * 200_000)
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "H2")
        sheet.write("XFD1048576", "stray")
    with pytest.raises(DgawatchError, match="XFD1048576"):
        read_samples(tmp_path / "far.xlsx", ReadOptions())
    monkeypatch.setattr(sheets, "MAX_FILE_BYTES", 10)
    with pytest.raises(DgawatchError, match="larger than the limit"):
        read(f"{FIVE}\n1,2,3,4,5")


@pytest.mark.parametrize(("report", "cause"), [("a.csv", "overwrite"), ("no/a.html", "folder")])
def test_a_report_never_replaces_its_data(dgawatch, tmp_path, report, cause):
    (tmp_path / "a.csv").write_text(text := f"{FIVE}\n1,2,3,4,5")
    ran = dgawatch("diagnose", tmp_path / "a.csv", "--report", tmp_path / report)
    assert (ran.returncode, cause in ran.stderr) == (1, True)
    assert (tmp_path / "a.csv").read_text() == text


def test_clocks_of_several_styles_in_one_column(read, capsys):
    clocks = ["08:00:01", "9:00:02", "1:00:03 PM", "14:00", "17:00:05+02:00", "25:00:00"]
    readings = read(dated(*(f"25/03/2024 {clock}" for clock in clocks)), read_history)
    expected = ["08:00:01", "09:00:02", "13:00:03", "14:00:00", "15:00:05"]
    assert times(readings) == [f"2024-03-25 {clock}" for clock in expected]
    assert "unreadable time: line 7" in capsys.readouterr().err


def test_files_as_people_saved_them(shared_data):
    with (shared_data / "wild" / "expected.csv").open() as file:
        _, *expected = csv.reader(file)
    for name, count, *first in expected:
        path = shared_data / "wild" / name
        if name == "four_gases.csv":
            with pytest.raises(DgawatchError, match="too small to be ppm"):
                read_samples(path, ReadOptions())
        elif count.startswith("refuse"):
            with pytest.raises(DgawatchError, match=count.removeprefix("refuse: ")):
                read_samples(path, ReadOptions())
        else:
            samples = read_samples(path, ReadOptions())
            assert (len(samples), five(samples)[0]) == (int(count), list(map(float, first)))


@pytest.mark.parametrize(
    ("name", "count", "first_day"),
    [("lancaster_d", 9075, "2010-07-02"), ("u5a", 3884, "2021-06-22")],
)
def test_published_series(shared_data, name, count, first_day):
    readings = read_history(shared_data / "series" / f"{name}.csv", ReadOptions())
    assert (len(readings), times(readings)[0][:10]) == (count, first_day)
