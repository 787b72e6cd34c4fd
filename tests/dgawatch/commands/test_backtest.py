import json
from datetime import UTC, datetime

import numpy as np
import pytest

from dgawatch.terminal.backtest_output import days_in_status
from models.engine import backtest as backtest_run
from models.engine.judge import judge
from models.engine.state import new_states
from models.gases import JUDGED_GASES
from models.learning.model import default_model
from models.readings import to_datetime
from models.units import Fleet
from models.verdicts import Status
from simulator.fleet import simulate_fleet
from tests.models.engine.histories import ARC, History


@pytest.fixture
def arc_file(tmp_path):
    """An arc on 2024-11-03, newest first, with no zone and no transformer column."""
    readings = History(40).step(30, **ARC).readings()
    rows = [
        f"{to_datetime(time):%Y-%m-%d %H:%M}," + ",".join(map(str, gases[:7]))
        for time, gases in zip(readings.time_us, readings.gases, strict=True)
    ]
    file = tmp_path / "north.csv"
    file.write_text("\n".join([f"time,{','.join(JUDGED_GASES)}", *reversed(rows)]) + "\n")
    return file


def test_each_alert_is_one_json_line(dgawatch, arc_file):
    run = dgawatch("backtest", arc_file, "--format", "jsonl")
    (alert,) = map(json.loads, run.stdout.splitlines())
    assert alert.pop("reasons")[0].startswith("C2H2 rose from")
    assert alert.pop("fault") in ("D1", "D2")
    assert alert == {
        "transformer": "north",
        "time": "2024-11-03T04:00:00Z",
        "kind": "acetylene",
        "state": "firing",
        "status": "alarm",
    }


def test_the_text_gives_the_alerts_and_the_time_in_each_status(dgawatch, arc_file):
    text = dgawatch("backtest", arc_file).stdout
    assert "2024-11-03 04:00  ALARM, acetylene alert" in text
    assert "normal 30.0 days" in text
    assert "At the last reading: ALARM" in text
    assert "Notices: 1 about gas, 0 about monitors" in text


def test_the_fleet_file_applies_and_a_bad_one_is_refused(dgawatch, arc_file, tmp_path):
    fleet = tmp_path / "fleet.toml"
    fleet.write_text("[transformers.north]\ntap_changer_shares_oil = true")
    run = dgawatch("backtest", arc_file, "--fleet", fleet, "--format", "jsonl")
    assert (run.returncode, run.stdout) == (0, "")
    fleet.write_text("[transformers.north]\ntap_changer = true")
    run = dgawatch("backtest", arc_file, "--fleet", fleet)
    assert run.returncode != 0
    assert "tap_changer" in run.stderr
    assert "Traceback" not in run.stderr


def test_repeats_change_nothing_and_conflicts_are_reported(dgawatch, arc_file):
    before = dgawatch("backtest", arc_file, "--format", "jsonl")
    lines = arc_file.read_text().splitlines()
    conflict = "2024-10-10 00:00,900,900,900,900,900,900,900"
    arc_file.write_text("\n".join([*lines, *lines[1:], conflict]) + "\n")
    after = dgawatch("backtest", arc_file, "--format", "jsonl")
    assert after.stdout == before.stdout != ""
    assert "change nothing: 240" in after.stderr
    assert "second reading at 2024-10-10 00:00 UTC with other values" in after.stderr


def test_judging_in_pieces_changes_nothing(monkeypatch):
    monkeypatch.setattr(backtest_run, "ROWS_PER_PIECE", 1000)
    end = datetime(2026, 1, 1, tzinfo=UTC)
    readings = simulate_fleet(9, 200, seed=1, end=end, faulty=0.5, artefacts=4).readings
    states, assessments, alerts = judge(new_states(9), readings, default_model(), Fleet())
    pieced = backtest_run.judge_history(readings, default_model(), Fleet())
    backtest_run.trust_confirmed(readings, assessments)
    assert pieced[0].tobytes() == states.tobytes()
    for column in ("status", "quality", "fault"):
        np.testing.assert_array_equal(getattr(pieced[1], column), getattr(assessments, column))
    assert pieced[2] == alerts != []


def test_silence_counts_as_unknown_time():
    outcome = History(100).silence(40, 60).judge()
    days = days_in_status(outcome.readings, outcome.assessments)[0]
    assert days[[Status.normal, Status.unknown]] == pytest.approx([80, 20], abs=0.5)
    assert days.sum() == pytest.approx(np.ptp(outcome.readings.time_us) / 86_400e6)


def test_a_sample_with_only_a_date_keeps_it_east_of_utc(dgawatch, tmp_path):
    (path := tmp_path / "a.csv").write_text("date,h2,ch4,c2h6,c2h4,c2h2\n2024-03-01,90,30,8,40,80")
    for command in ("backtest", "diagnose"):
        options = ["--lab", "--timezone", "Asia/Tokyo", "--report", tmp_path / "a.html"]
        printed = dgawatch(command, path, *options).stdout
        for text in (printed, (tmp_path / "a.html").read_text()):
            assert "2024-03-01" in text and "2024-02-29" not in text
