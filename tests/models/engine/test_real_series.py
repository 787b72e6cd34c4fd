"""Four public monitor series. Their events are model-labelled: no record confirms them."""

from datetime import datetime

import numpy as np
import pytest

from benchmarks.alert_rules import gas_notices, run_engine
from benchmarks.alerts import in_simulation, with_added_faults
from benchmarks.register import on_register, on_tap_changers
from dgawatch.files.options import Compartment, ReadOptions
from dgawatch.files.reader import read_history
from models.readings import to_datetime, to_time_us
from models.verdicts import Status

REAL_RISES = {
    "lancaster_d": [
        ("2010-10-01", "2011-01-31"),
        ("2011-10-01", "2012-01-12"),
        ("2013-04-16", "2013-04-18"),
        ("2013-09-01", "2013-12-31"),
    ],
    "u5a": [],
    "lancaster_f_daily": [("2012-02-10", "2012-02-14")],
    "lancaster_h_daily": [],
}


@pytest.fixture
def series(shared_data):
    return lambda name: read_history(shared_data / "series" / f"{name}.csv", ReadOptions())


@pytest.mark.parametrize("name", REAL_RISES)
def test_each_real_rise_is_one_event_and_nothing_else_does(series, name):
    notices = gas_notices(run_engine(series(name))[1])
    days = sorted({f"{to_datetime(notice.since_us):%Y-%m-%d}" for notice in notices})
    for day, (first, last) in zip(days, REAL_RISES[name], strict=True):
        assert first <= day <= last
    assert len(notices) <= len(days) + 2


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("lancaster_f_daily", "2011-10-04", "2011-11-18"),
        ("lancaster_h_daily", "2012-05-15", "2012-08-29"),
    ],
)
def test_an_instrument_failure_is_unknown_throughout(series, name, first, last):
    readings = series(name)
    assessments, alerts = run_engine(readings)
    start, end = (to_time_us(datetime.fromisoformat(f"{day}T00:00Z")) for day in (first, last))
    rows = np.flatnonzero((readings.time_us >= start) & (readings.time_us < end))
    assert set(assessments.status[rows]) == {Status.unknown}
    assert [(a.kind, a.state) for a in alerts if a.row in rows] == [("monitor", "firing")]


@pytest.mark.parametrize("name", ["lancaster_d", "u5a"])
def test_faults_added_to_quiet_stretches_are_caught_in_time(series, name):
    lines = with_added_faults(name, series(name), trials=40, seed=0)
    ramp, step = (line for line in lines if line["rule"] == "dgawatch")
    assert ramp["caught"] == ramp["named rightly"] == step["caught"] == step["named rightly"] == 40
    assert ramp["median days"] <= 5
    assert step["most readings"] == 2


def test_a_simulated_fleet_misses_no_fault_and_rarely_cries_wolf():
    line = in_simulation(500, 2, interval_hours=8, seed=7)
    assert line["missed"] == 0
    assert line["false notices a year"] < 0.1


def test_a_register_of_main_tanks_alerts_on_gassing_and_rarely_on_quiet_units(shared_data):
    samples = read_history(shared_data / "register" / "main_tanks.csv", ReadOptions(lab=True))
    line = on_register(samples)
    assert line["with an alert"] == line["gassing samples"] > 50
    assert line["notices within Table 2"] < line["years within Table 2"] / 100


def test_a_register_of_tap_changers_alerts_on_heating_and_rarely_on_switching(shared_data):
    options = ReadOptions(lab=True, compartment=Compartment.tap_changer)
    line = on_tap_changers(read_history(shared_data / "register" / "tap_changers.csv", options))
    assert line["healthy with an alert"] < 0.1 * line["healthy samples"]
    assert line["heating with an alert"] > 0.8 * line["heating samples"]
