"""A sick monitor is told from a sick transformer, and never reads as normal."""

import numpy as np
import pytest

from models.engine.snapshot import explain, snapshot
from models.gases import C2H4, CH4, H2
from models.readings import Source
from models.verdicts import Status
from tests.models.engine.histories import History, day_of

any_interval = pytest.mark.parametrize("hours", [1 / 6, 1, 4, 24])
GASSY = {"h2": 60, "ch4": 70, "c2h6": 200, "c2h4": 60}


def erratic(ppm):
    return ppm * np.random.default_rng(1).uniform(0.02, 0.4, (len(ppm), 1))


def false_acetylene(ppm):
    return 0.03 * ppm + np.outer(np.linspace(0, 8, len(ppm)), np.eye(7)[4])


FAILURES = {
    "dropout": np.zeros_like,
    "nothing measured": lambda ppm: ppm * np.nan,
    "one gas missing": lambda ppm: ppm * [1, 1, 1, np.nan, 1, 1, 1],
    "one gas dead": lambda ppm: ppm * [0, 1, 1, 1, 1, 1, 1],
    "frozen": lambda ppm: ppm[0],
    "steady collapse": lambda ppm: 0.2 * ppm,
    "erratic collapse": erratic,
    "hydrocarbons collapse": lambda ppm: ppm * [1, 0.05, 0.05, 0.05, 1, 1, 1],
    "false acetylene": false_acetylene,
    "zeros but for CO2": lambda ppm: ppm * [0, 0, 0, 0, 0, 0, 0.4],
}


@any_interval
@pytest.mark.parametrize("days", [10, 200])
@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_raises_one_monitor_alert_and_recovery_is_no_rise(failure, days, hours):
    history = History(100 + days, hours, **GASSY).misread(60, 60 + days, FAILURES[failure])
    outcome = history.judge()
    assert not outcome.notices()
    (notice,) = outcome.notices("monitor")
    assert 60 <= day_of(notice) <= 66
    assert outcome.statuses(day_of(notice), 60 + days) == {Status.unknown}
    assert outcome.statuses(65 + days) == {Status.caution}


@any_interval
@pytest.mark.parametrize("fade_days", [20, 60, 150])
def test_an_instrument_that_fades_slowly_is_found_and_its_repair_is_no_rise(fade_days, hours):
    history = History(400, hours, **GASSY)
    seen = np.interp(history.days, [150, 150 + fade_days], [1, 0.1])
    outcome = history.scale(np.where(history.days < 350, seen, 1)).judge()
    assert outcome.statuses(150 + fade_days, 350) == {Status.unknown}
    assert not outcome.notices()
    assert outcome.statuses(360) == {Status.caution}


@any_interval
@pytest.mark.parametrize("gas", ["h2", "ch4", "c2h4", "c2h2", "co"])
def test_lone_spikes_notify_nobody(gas, hours):
    history = History(90, hours)
    for day in (10, 30, 34, 60):
        history.spike(day, **{gas: 2000})
    assert history.judge().alerts == []


@any_interval
@pytest.mark.parametrize("recorded", [False, True])
@pytest.mark.parametrize("regained", [0.3, 0.9])
def test_degassing_and_the_rebound_are_no_fault(regained, recorded, hours):
    history = History(400, hours, c2h2=6, **GASSY).degas(60, regained=regained)
    if recorded:
        history.event(59.99, Source.degassing)
    outcome = history.judge()
    assert not outcome.notices("gassing", "level")
    assert regained > 0.3 or not outcome.notices("acetylene")
    assert len(outcome.notices("monitor")) == (0 if recorded else 1)
    assert Status.unknown not in outcome.statuses(100)


@any_interval
@pytest.mark.parametrize("gas", [H2, C2H4])
def test_one_gas_that_reads_low_for_weeks_and_returns_is_no_rise(gas, hours):
    history = History(150, hours, **GASSY | {"h2": 150})
    assert (
        not history.misread(60, 100, lambda ppm: ppm * (1 - 0.6 * np.eye(7)[gas])).judge().notices()
    )


@any_interval
def test_two_spikes_in_a_row_in_one_gas_notify_nobody(hours):
    history = History(90, hours).spike(60, ch4=60).spike(60 + 0.9 * hours / 24, ch4=60)
    assert history.judge().alerts == []


@any_interval
def test_old_acetylene_that_appears_as_a_monitor_warms_up_is_no_arc(hours):
    history = History(40, hours, c2h2=5, **GASSY)
    history.scale(1 - np.exp(-(history.days + 0.05) / 0.7))
    assert Status.alarm not in history.judge().statuses()
    assert history.step(2, h2=30, c2h2=10).judge().notices("acetylene")


@any_interval
def test_a_monitor_that_loses_every_other_reading_raises_an_alert(hours):
    history = History(90, hours).misread(60, 90, lambda ppm: ppm * (np.c_[: len(ppm)] % 2))
    assert 1 <= len(history.judge().notices("monitor")) <= 2


def test_a_weekly_monitor_that_dies_is_unknown_and_its_return_is_no_rise():
    outcome = History(500, 7 * 24, **GASSY).misread(200, 300, FAILURES["zeros but for CO2"]).judge()
    assert outcome.statuses(200, 300) == {Status.unknown}
    assert outcome.notices("monitor")
    assert not outcome.notices()
    assert not History(500, 7 * 24, **GASSY).misread(200, 250, erratic).judge().notices()


def test_a_recorded_calibration_is_no_rise():
    history = History(100, **GASSY).step(60, c2h4=25, ch4=20)
    assert history.judge().notices()
    assert history.event(59.99, Source.calibration).judge().alerts == []


@pytest.mark.parametrize("hours", [1 / 6, 1, 4, 24, 72, 7 * 24, 90 * 24])
@pytest.mark.parametrize(("levels", "status"), [({}, Status.normal), (GASSY, Status.caution)])
def test_a_steady_unit_under_daily_and_seasonal_swings_never_notifies(levels, status, hours):
    history = History(730, hours, **levels)
    turns = 2 * np.pi * history.days
    outcome = history.scale(1 + 0.04 * np.sin(turns) + 0.1 * np.sin(turns / 365)).judge()
    assert outcome.alerts == []
    assert np.mean(outcome.assessments.status == status) > 0.85


def test_silence_is_a_monitor_alert():
    outcome = History(100).silence(50, 60).judge()
    assert [(a.kind, a.state) for a in outcome.alerts] == [
        ("monitor", "firing"),
        ("monitor", "resolved"),
    ]
    assert "sent nothing" in outcome.alerts[0].reasons[0]


def test_a_monitor_that_keeps_failing_does_not_notify_each_time():
    history = History(100, 1)
    for day in range(50, 80, 2):
        history.misread(day, day + 0.5, np.zeros_like)
    outcome = history.judge()
    assert len(outcome.notices("monitor")) == 2
    assert outcome.statuses(90) == {Status.normal}


def test_creeping_carbon_oxides_are_only_a_caution():
    outcome = History(400).ramp(0, co=1, co2=6).judge()
    assert outcome.alerts == []
    assert outcome.statuses(150) == {Status.caution}
    assert "CO" in " ".join(explain(outcome.states[0], outcome.fleet.defaults))


@any_interval
def test_rates_and_days_to_the_next_limit_follow_a_ramp(hours):
    outcome = History(100, hours).ramp(50, c2h4=1.4).spike(99, h2=500).judge()
    now = snapshot(outcome.states, ["t1"], outcome.fleet)
    assert now.rates[0, 0, C2H4] == pytest.approx(1.4, abs=1.4)
    assert now.rates[0, 1:, C2H4] == pytest.approx([1.4, 1.4], rel=0.3)
    assert now.rates[0, 1:, [H2, CH4]] == pytest.approx(np.zeros((2, 2)), abs=0.3)
    # 85 ppm now, and Table 2 allows a breathing unit 100.
    assert now.next_limit[0, C2H4] == 100
    assert now.days_to_limit[0, C2H4] == pytest.approx(15 / 1.4, rel=0.3)
