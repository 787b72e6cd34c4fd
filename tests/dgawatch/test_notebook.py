"""The Python interface gives the commands' answers."""

import io
import json
from datetime import datetime

import pandas as pd
import polars as pl
import pytest

import dgawatch as public

HISTORY = """Transformer,Date,H2,CH4,C2H6,C2H4,C2H2
T1,2024-03-13 08:00,10,5.125,3,2,<1
T2,2024-03-13 08:00,12,5,3,2,0
T2,2024-06-13 08:00,,,,,
T1,2024-09-13 08:00,300,90,12,140,210
"""
LIBRARIES = pytest.mark.parametrize(
    "frame",
    [
        pl.read_csv(io.StringIO(HISTORY), try_parse_dates=True),
        pd.read_csv(io.StringIO(HISTORY)),
        pd.read_csv(io.StringIO(HISTORY), parse_dates=["Date"], index_col="Date").tz_localize(
            "UTC"
        ),
        pd.read_csv(io.StringIO(HISTORY)).convert_dtypes(),
        pd.read_csv(io.StringIO(HISTORY)).astype(object),
    ],
    ids=["polars", "pandas", "times as index", "nullable", "objects"],
)


def lines(table):
    """Return a frame's rows as the command would print them."""
    rows = table.to_dicts() if isinstance(table, pl.DataFrame) else table.to_dict("records")

    def printed(value):
        if value is pd.NaT or value != value:
            return None
        return f"{value:%Y-%m-%dT%H:%M:%SZ}" if isinstance(value, datetime) else value

    return [{name: printed(value) for name, value in row.items()} for row in rows]


@pytest.fixture
def command(dgawatch, tmp_path, answers={}):  # noqa: B006 (each is run once)
    def run(*arguments):
        if arguments not in answers:
            (path := tmp_path / "a.csv").write_text(HISTORY)
            printed = dgawatch(*arguments, path, "--format=jsonl").stdout
            answers[arguments] = list(map(json.loads, printed.splitlines()))
        return answers[arguments]

    return run


@LIBRARIES
@pytest.mark.parametrize("show", ["alerts", "transformers", "readings"])
def test_backtest(frame, show, command):
    table = public.backtest(frame, lab=True, show=show)
    assert type(table) is type(frame)
    assert lines(table) == command("backtest", "--lab", f"--show={show}") != []


@LIBRARIES
def test_diagnose(frame, command):
    found, expected = lines(public.diagnose(frame)), command("diagnose")
    assert [row["line"] for row in found] == [1, 2, 4]
    for row, line in zip(found, expected, strict=True):
        assert all(row[name] == line[name] for name in ("transformer", "time", "status", "fault"))
        assert (row["reasons"], row["ch4"]) == (" ".join(line["reasons"]), line["gases"]["ch4"])
    assert found[-1]["p_D2"] == expected[-1]["probabilities"]["D2"]


def test_pandas_rows_keep_their_index_and_options_apply():
    frame = pd.DataFrame({"a": [5, None, 900], "ch4": [1, None, 2]}, index=[10, 20, 30])
    table = public.diagnose(frame, columns={"h2": "a"}, transformer="north")
    assert table[["transformer", "h2"]].to_dict("index") == {
        10: {"transformer": "north", "h2": 5},
        30: {"transformer": "north", "h2": 900},
    }


def test_no_alerts_is_an_empty_frame_with_the_same_columns():
    frame = pl.read_csv(io.StringIO(HISTORY))
    quiet, alarming = public.backtest(frame[:2], lab=True), public.backtest(frame, lab=True)
    assert (len(quiet), quiet.schema) == (0, alarming.schema)


def test_mistakes_are_named():
    frame = pl.read_csv(io.StringIO(HISTORY))
    with pytest.raises(public.DgawatchError, match="The frame has no time column"):
        public.backtest(frame.drop("Date"))
    with pytest.raises(public.DgawatchError, match="compartment"):
        public.diagnose(frame, compartment="bushing")
    for empty in (frame[:0], pd.DataFrame()):
        with pytest.raises(public.DgawatchError, match="no readings"):
            public.diagnose(empty)
    with pytest.raises(TypeError, match="'zone'"):
        public.diagnose(frame, zone="UTC")
    with pytest.raises(TypeError, match="not a str"):
        public.diagnose("lab.csv")
