"""Historians' exports, with one value a row, and files that are not text tables."""

import datetime as dt
import json
import random

import numpy as np
import polars as pl
import pytest

import dgawatch
from dgawatch.files.options import ReadOptions
from dgawatch.files.reader import read_history
from dgawatch.files.tags import point_in
from models.channels import CHANNELS
from models.errors import DgawatchError
from models.gases import FAULT_GASES
from tests.dgawatch.files.reading import FIVE, five, names, times

START = dt.datetime(2025, 3, 21, tzinfo=dt.UTC)
INFLUX = (
    "#group,false,false,true,true,false,false,true,true,true\n"
    "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string\n"
    "#default,_result,,,,,,,,\n,result,table,_start,_stop,_time,_value,_field,_measurement,asset"
)
EXPORTS = {
    "PI": (
        "Tag,Timestamp,Value,Status",
        r"\\PI1\{unit}.DGA.{GAS}.PV,{time:%d-%b-%y %H:%M:%S},{ppm},0",
    ),
    "Ignition": (
        "t_stamp,tagpath,intvalue,floatvalue,dataintegrity",
        "{unix}000,[default]{unit}/DGA/{GAS},,{ppm},192",
    ),
    "InfluxDB": (
        INFLUX,
        ",,0,2025-01-01T00:00:00Z,2026-01-01T00:00:00Z,{iso},{ppm},{gas},dga,{unit}",
    ),
    "Grafana": (
        '"Time","Metric","Value"',
        '{time:%Y-%m-%d %H:%M:%S},"{gas} {{transformer=""{unit}""}}",{ppm} ppm',
    ),
    "laboratory": (
        "Trafo;Data;Parâmetro;Resultado;Unidade",
        "{unit};{time:%d/%m/%Y %H:%M:%S};{GAS};{ppm};µl/l",
    ),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("export", EXPORTS)
def test_a_long_file_reads_as_the_same_values_wide(read, export, seed):
    chance, (header, form) = random.Random(seed), EXPORTS[export]
    expected, lines = {}, []
    for unit in ("T1", "north-t2"):
        for hours in range(0, 40, 8):
            values = expected[unit, hours] = [chance.randrange(9000) / 10 for _ in FAULT_GASES]
            for gas, ppm in zip(FAULT_GASES, values, strict=True):
                time = START + dt.timedelta(hours=hours, seconds=chance.randrange(40) * (seed > 0))
                stamps = {"time": time, "unix": int(time.timestamp()), "iso": time.isoformat()}
                lines.append(form.format(unit=unit, gas=gas, GAS=gas.upper(), ppm=ppm, **stamps))
    chance.shuffle(lines)

    readings = read("\n".join([header, *lines]), read_history)

    hours = (readings.time_us // 10**6 - int(START.timestamp())) // 3600
    assert len(readings) == len(expected)
    assert (
        dict(zip(zip(names(readings), hours, strict=True), five(readings), strict=True)) == expected
    )


@pytest.mark.parametrize(
    ("tag", "expected"),
    [
        ("SUB1.T1.H2", ("h2", "SUB1.T1")),
        ("UNIT_1_DGA_C2H2_PPM", ("c2h2", "UNIT_1")),
        ("North/T1/DGA/Carbon Monoxide/Value", ("co", "North/T1")),
        ("CO.T1.Methane", ("ch4", "CO.T1")),
        ("T1H2", ("h2", "T1")),
        ("H2_T1", ("h2", "T1")),
        ("Hydrogen (H2)", ("h2", "")),
        ("T1.TopOilTemp", ("oil_temperature", "T1")),
        ("T1.H2O", ("water", "T1")),
        *[(tag, None) for tag in ("T1.H2.ROC", "T1.Rate.H2", "T1.CO2/CO", "T1.%CH4", "T1.H2.HiHi")],
        *[(tag, None) for tag in ("T1.H2 ppm/day", "T1.H2_Alarm", "T1.Load MW", "T1.TDCG")],
    ],
)
def test_what_a_tag_names(tag, expected):
    point = point_in(tag)
    assert (point and (point.channel, point.owner)) == expected


def test_bad_points_are_missing_values_and_other_tags_are_named(read, capsys):
    points = ["H2,5,Good", "CH4,0,Bad", "C2H6,I/O Timeout,Good", "CO,7,Good", "Acet,9,Good"]
    text = "time,tag,value,quality\n" + "".join(f"2025-03-21 08:00,T1.{p}\n" for p in points)
    text += "2025-03-21 07:50,T1.Oil temp,55,Good\n2025-03-21 08:00,T1.LTC.H2,900,Good"
    readings = read(text, read_history)
    assert names(readings) == ["T1", "T1 tap changer"]
    np.testing.assert_array_equal(readings.gases[0, :6], [5, *[np.nan] * 4, 7])
    assert readings.oil[0, 1] == 55
    said = capsys.readouterr().err
    assert all(part in said for part in ("flag: line 3", "value: line 4", "'T1.Acet'"))


@pytest.mark.parametrize(
    ("header", "cell", "expected"),
    [
        ("C2H2", "<50", np.nan),  # It leaves room for an arc.
        ("C2H2", "<0.5", 0),
        ("C2H2 (ppb)", "<500", 0),
        ("C2H2 (vol %)", "<0.005", np.nan),
        ("C2H2 (ppb)", "12 ppm", 12),
        ("CO", "<50", 0),
        ("H2", ">5000", 5000),
        ("Oil temp", " -4.5", -4.5),
        ("Oil temp", "−4.5 °C", -4.5),
        ("Oil temp (°F)", "212 ", 100),
        ("Water", "0.5 %", np.nan),  # Of saturation.
        ("Load", "45 %", 0.45),
    ],
)
def test_a_cell_means_the_same_in_a_long_file_as_in_a_wide_one(
    read, monkeypatch, header, cell, expected
):
    monkeypatch.setattr("dgawatch.files.delimited.HEAD_ROWS", 2)  # Several pieces.
    monkeypatch.setattr("dgawatch.files.delimited.PIECE_CHARACTERS", 1)
    wide = f"time,CH4,C2H6,{header}\n2025-03-21,7,8,{cell}"
    long = points((0, "CH4", 7), (0, "C2H6", 8), (0, header, cell))
    channel = [c.name for c in CHANNELS].index(point_in(header).channel)
    for readings in (read(wide, read_history), read(long, read_history)):
        oil = [np.nan] * 3 if readings.oil is None else readings.oil[0]
        np.testing.assert_equal([*readings.gases[0], *oil][channel], expected)


def test_shares_of_the_total_are_refused_in_a_long_file_too(read):
    with pytest.raises(DgawatchError, match="percentages of their total"):
        read(points((0, "H2 (%)", 60), (0, "CH4 (%)", 30), (0, "C2H4 (%)", 10)))


def test_two_samples_of_one_time_and_readings_seconds_apart_stay_apart(read):
    def text(*points):
        return "time,gas,value\n" + "".join(f"2025-03-21 08:00:{point}\n" for point in points)

    for points in (
        ("00,H2,1", "00,H2,3", "00,CH4,2", "00,CH4,4"),
        ("00,H2,1", "01,CH4,2", "10,H2,3", "11,CH4,4"),
    ):
        assert read(text(*points), read_history).gases[:, :2].tolist() == [[1, 2], [3, 4]]


def points(*rows):
    """Return a long file, given each row's minutes, tag and value."""
    lines = (f"{START + dt.timedelta(minutes=m):%FT%TZ},T1.{tag},{ppm}" for m, tag, ppm in rows)
    return "\n".join(["time,tag,value", *lines])


@pytest.mark.parametrize("seed", range(5))
def test_values_stored_only_on_change_read_as_the_same_values_wide(read, seed):
    chance, held, rows, expected = random.Random(seed), {}, [], []
    for cycle in range(60):
        now = {gas: chance.choice([held.get(gas, 0), cycle]) for gas in (*FAULT_GASES, "water")}
        now["h2"] = cycle
        changed = [gas for gas in now if now[gas] != held.get(gas)]
        rows += [(240 * cycle + chance.random() / 2, gas, now[gas]) for gas in changed]
        expected.append(list((held := now).values()))
    readings = read(points(*rows), read_history)
    assert np.column_stack([five(readings), readings.oil[:, 0]]).tolist() == expected


def test_a_value_is_not_held_past_a_bad_one_or_a_long_break_or_for_a_laboratory(read, capsys):
    hydrogen = [(minutes, "H2", minutes) for minutes in (0, 240, 480, 720, 960, 1200, 20_000)]
    text = points(*hydrogen, (0, "C2H2", 0), (480, "C2H2", "I/O Timeout"), (960, "C2H2", 1))
    nan = np.nan
    np.testing.assert_array_equal(read(text, read_history).gases[:, 4], [0, 0, nan, nan, 1, 1, nan])
    assert "2 rows read with the last values" in capsys.readouterr().err
    samples = read(text, read_history, lab=True)
    np.testing.assert_array_equal(samples.gases[:, 4], [0, nan, nan, nan, 1, nan, nan])


@pytest.mark.parametrize(("lasts", "status"), [(1, "normal"), (9, "alarm")])
@pytest.mark.parametrize("between", ["H2", "CO", "CH4"])
def test_a_held_spike_does_not_confirm_itself_but_a_held_arc_is_an_alarm(between, lasts, status):
    """Hydrogen or CO has a quicker sensor, or methane is written some minutes after the rest."""
    chance, rows = random.Random(1), []
    levels = {"H2": 20, "CH4": 10, "C2H6": 8, "C2H4": 5, "CO": 300, "CO2": 2000}
    for cycle in range(100):
        for gas, ppm in levels.items():
            minutes = [0] if gas != between else [5] if gas == "CH4" else range(0, 240, 30)
            rows += [(240 * cycle + m, gas, ppm * chance.gauss(1, 0.01)) for m in minutes]
    rows += [(0, "C2H2", 0), (240 * 93, "C2H2", 40)] + [(240 * 94, "C2H2", 0)] * (lasts == 1)
    frame = pl.read_csv(points(*rows).encode(), infer_schema=False)
    assert dgawatch.backtest(frame, show="transformers")["status"].to_list() == [status]
    assert dgawatch.backtest(frame).is_empty() == (status == "normal")


def test_the_repeated_hour_in_a_long_file(read):
    clocks = ["01:30", "02:30", "02:30", "03:30"]
    rows = "".join(
        f"2023-10-29 {c},{gas},{n}\n" for n, c in enumerate(clocks) for gas in ("h2", "co")
    )
    readings = read("time,tag,value\n" + rows, read_history, timezone="Europe/Berlin")
    assert np.diff(readings.time_us).tolist() == [3600 * 10**6] * 3
    assert readings.gases[:, 0].tolist() == readings.gases[:, 5].tolist() == [0, 1, 2, 3]


def test_units_told_apart_by_an_unknown_column_are_not_merged(read):
    rows = "".join(
        f"2025-03-{day},{host},{gas},{day + len(host)}\n"
        for host in ("east", "south")
        for gas in ("h2", "co")
        for day in (21, 22)
    )
    with pytest.raises(DgawatchError, match="--column transformer=2"):
        read("_time,host,_field,_value\n" + rows, read_history)


def test_a_long_file_with_no_header_or_no_times(read):
    columns = ["tag=1", "time=2", "value=3"]
    assert read("T1.H2,2025-03-21,5\nT1.CO,2025-03-21,7", column=columns).gases[0, 5] == 7
    with pytest.raises(DgawatchError, match="a header but no readings"):
        read("Tag,Timestamp,Value\n")
    with pytest.raises(DgawatchError, match="no times"):
        read("Gas,Value\nH2,1\nCH4,2\nH2,3\nCH4,4")


def test_joined_series_with_a_row_for_each_gas(read):
    rows = "2025-03-21 08:00:01,1,,\n2025-03-21 08:00:02,,2,\n2025-03-21 08:00:04,,,3\n"
    assert read("Time,H2,CH4,C2H6\n" + rows, read_history).gases[:, :3].tolist() == [[1, 2, 3]]


def test_parquet_and_json(read, tmp_path):
    gases = dict(zip(FIVE.split(","), [1.234, 2, 3.5, 4, None], strict=True))
    frame = pl.DataFrame([{"transformer": "007", "time": START, **gases, "water": 9}])
    frame = frame.with_columns(pl.col("time").dt.convert_time_zone("Asia/Tokyo"))
    frame.write_parquet(tmp_path / "a.parquet")
    record = {"transformer": "007", "time": "2025-03-21T00:00Z", "gases": gases, "water": 9}
    for readings in (
        read_history(tmp_path / "a.parquet", ReadOptions()),
        read("\ufeff" + json.dumps(record) + "\r\n\r\n", read_history),
        read(json.dumps([record], indent=2), read_history),
    ):
        assert (names(readings), times(readings)) == (["007"], ["2025-03-21 00:00:00"])
        np.testing.assert_array_equal(five(readings), [[1.234, 2, 3.5, 4, np.nan]])
        assert readings.oil[0, 0] == 9
    mixed = '{"h2": 1, "ch4": 2.5, "co": NaN}\n{"h2": "<1", "ch4": 3, "co": 7}'
    assert read(mixed).gases[1, [0, 1, 5]].tolist() == [0, 3, 7]
    infinite = read(mixed.replace("NaN", "Infinity").replace("\n", "\r"))
    np.testing.assert_array_equal(infinite.gases[:, 5], [np.nan, 7])
    for damaged, kind in (
        (mixed[:-3], "JSON .line 2"),
        (f"// An export\n{mixed}", "JSON .line 1"),
        (f"```json\n[{json.dumps(record)}]\n```", "JSON .line 1"),
        (b"PAR1 and no more", "Parquet"),
    ):
        with pytest.raises(DgawatchError, match=f"cannot be read as {kind}"):
            read(damaged)


def test_parquet_with_text_as_bytes_and_the_time_of_day_as_a_duration(tmp_path):
    row = {"transformer": b"T1", "date": START.date(), "time": dt.timedelta(hours=8.5)}
    pl.DataFrame([row | {"scan": b"\xff", "h2": 1, "ch4": 2}]).write_parquet(tmp_path / "a.parquet")
    readings = read_history(tmp_path / "a.parquet", ReadOptions())
    assert (names(readings), times(readings)) == (["T1"], ["2025-03-21 08:30:00"])
