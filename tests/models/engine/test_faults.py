"""Every fault notifies, whatever else is going on, and no standing alert clears too soon."""

import numpy as np
import pytest

from models.engine.judge import judge
from models.engine.snapshot import explain
from models.gases import C2H2
from models.learning.model import default_model
from models.readings import Source
from models.units import GasValues
from models.verdicts import Status
from tests.models.engine.histories import ARC, HEALTHY, HOT_OIL, History, day_of

any_interval = pytest.mark.parametrize("hours", [1 / 6, 1, 4, 24])
FAST_HOT_OIL = {"h2": 1, "ch4": 2, "c2h6": 0.6, "c2h4": 2.7}

# What has just happened, or is happening, when a fault starts on day 60.
SETTINGS = {
    "quiet": lambda history: history,
    "just connected": lambda history: history.silence(0, 59),
    "in a dropout": lambda history: history.misread(58, 63, np.zeros_like),
    "after a dropout": lambda history: history.misread(55, 60, np.zeros_like),
    "in a silence": lambda history: history.silence(50, 63),
    "after a silence": lambda history: history.silence(20, 60),
    "frozen": lambda history: history.misread(57, 63, lambda ppm: ppm[0]),
    "in a collapse": lambda history: history.misread(45, 63, lambda ppm: 0.1 * ppm),
    "after a collapse": lambda history: history.misread(45, 60, lambda ppm: 0.1 * ppm),
    "at a degassing": lambda history: history.degas(60),
    "after a degassing": lambda history: history.degas(55),
    "recorded degassing": lambda history: history.degas(59).event(58.9, Source.degassing),
    "calibrated": lambda history: history.event(59.9, Source.calibration),
    "stepped down": lambda history: history.scale(np.where(history.days < 58, 1, 0.7)),
    "spiky": lambda history: history.spike(59, ch4=80).spike(57, h2=90).spike(55, c2h2=8),
    "high and steady": lambda history: history.step(0, h2=150, ch4=90, c2h6=300, c2h4=90, c2h2=4),
}


@any_interval
@pytest.mark.parametrize("setting", SETTINGS)
def test_overheating_notifies_and_is_named_thermal(setting, hours):
    outcome = SETTINGS[setting](History(100, hours)).ramp(60, **FAST_HOT_OIL).judge()
    first = outcome.notices()[0]
    assert 60 < day_of(first) <= 70
    assert first.fault in ("T1", "T2", "T3")
    assert min(outcome.statuses(day_of(first))) >= Status.warning


@any_interval
@pytest.mark.parametrize("setting", SETTINGS)
def test_an_arc_is_an_alarm_that_stands(setting, hours):
    outcome = SETTINGS[setting](History(100, hours)).step(60.5, **ARC).judge()
    (alarm,) = outcome.notices("acetylene")
    # Hydrogen that was degassed as it formed cannot vouch for acetylene. The rebound has to.
    assert 60.5 <= day_of(alarm) <= (78 if setting == "at a degassing" else 65)
    assert min(outcome.statuses(65)) >= Status.unknown
    assert alarm.fault in ("D1", "D2")
    assert outcome.statuses(day_of(alarm)) == {Status.alarm}


@any_interval
@pytest.mark.parametrize("setting", SETTINGS)
def test_slow_sparking_is_an_alarm(setting, hours):
    outcome = SETTINGS[setting](History(100, hours)).ramp(60, h2=0.4, c2h2=0.3).judge()
    assert 60 < day_of(outcome.notices("acetylene")[0]) <= 78


@any_interval
def test_slow_overheating_is_a_warning_within_days(hours):
    (notice,) = History(80, hours).ramp(60, **HOT_OIL).judge().notices()
    assert notice.status == Status.warning
    assert day_of(notice) <= (65 if hours < 24 else 66)


@any_interval
def test_a_small_arc_alarms_at_the_second_reading_and_the_first_is_not_normal(hours):
    history = History(70, hours).step(60, **ARC)
    outcome, first = history.judge(), np.searchsorted(history.days, 60)
    assert outcome.assessments.status[first] == Status.caution
    assert [(a.row, a.kind) for a in outcome.notices()] == [(first + 1, "acetylene")]


@pytest.mark.parametrize(
    ("gas", "ppm_per_day", "days"),
    [
        ("h2", 10, 6),
        ("h2", 3, 30),
        ("ch4", 1.5, 7),
        ("c2h6", 2, 7),
        ("c2h4", 1, 7),
        ("c2h4", 0.25, 110),
        ("co", 40, 6),
    ],
)
def test_one_gas_alone_notifies(gas, ppm_per_day, days):
    outcome = History(180).ramp(60, **{gas: ppm_per_day}).judge()
    first = outcome.notices()[0]
    assert 60 < day_of(first) <= 60 + days
    assert first.reasons[0].startswith(gas.upper())
    assert min(outcome.statuses(day_of(first))) >= Status.warning


@pytest.mark.parametrize("hours", [48, 72, 7 * 24, 14 * 24, 30 * 24, 90 * 24])
@pytest.mark.parametrize("level", [15, 90])
def test_a_fault_is_seen_in_sparse_samples(hours, level):
    outcome = History(700, hours, ch4=level, c2h4=level).ramp(360, 600, **HOT_OIL).judge()
    first = outcome.notices()[0]
    assert 360 < day_of(first) <= 360 + max(50, 2 * hours / 24)
    assert first.fault in ("T1", "T2", "T3")
    assert min(outcome.statuses(day_of(first), 600)) >= Status.warning


@pytest.mark.parametrize("seed", range(4))
def test_a_fault_is_seen_through_bursts_and_gaps(seed):
    gaps = np.random.default_rng(seed).choice([0.007, 0.04, 0.33, 1, 5], 300)
    history = History(at=np.cumsum(gaps), seed=seed).ramp(150, **FAST_HOT_OIL)
    assert 150 < day_of(history.judge().notices()[0]) <= 165


def test_a_long_steady_rise_never_passes_for_a_stop():
    outcome = History(700, c2h4=300).ramp(60, c2h4=0.6, ch4=0.1).judge()
    assert min(outcome.statuses(day_of(outcome.notices()[0]))) >= Status.warning


def test_a_rise_that_stops_clears_to_caution_and_the_next_notifies_again():
    outcome = History(200).ramp(60, 80, **FAST_HOT_OIL).ramp(120, 130, **FAST_HOT_OIL).judge()
    starts_and_ends = [a for a in outcome.alerts if a.time_us == a.since_us or a.state != "firing"]
    assert [(a.state, a.status) for a in starts_and_ends] == 2 * [
        ("firing", Status.warning),
        ("resolved", Status.caution),
    ]
    assert outcome.statuses(100, 120) == {Status.caution}


@any_interval
def test_one_fault_does_not_notify_again_for_each_of_its_lesser_gases(hours):
    history = History(170, hours).step(60, c2h4=60, ch4=30)
    outcome = history.ramp(60, h2=2.5, ch4=1.2, c2h6=0.8, c2h4=2, co=3, co2=12).judge()
    # Ethylene begins at 75 ppm, passes its warning level, and doubles once.
    assert len(outcome.notices()) == 3


def test_a_standing_acetylene_alarm_repeats_for_a_rise_after_a_rest():
    outcome = History(200).step(60, h2=60, c2h2=20).ramp(120, 150, c2h2=0.3).judge()
    first, second = outcome.notices("acetylene")
    assert day_of(first) < 61
    assert 120 < day_of(second) < 135


def test_a_warning_escalates_when_the_gas_is_high_and_fast():
    outcome = History(100).ramp(60, **HOT_OIL).ramp(80, c2h4=12, ch4=6).judge()
    assert outcome.statuses(66, 82) == {Status.warning}
    assert outcome.statuses(84) == {Status.alarm}


@pytest.mark.parametrize("second", [HOT_OIL, FAST_HOT_OIL])
def test_a_second_fault_notifies_while_the_first_stands(second):
    notices = History(110).ramp(60, h2=6).ramp(85, **second).judge().notices()
    one, two = notices[0], next(notice for notice in notices if day_of(notice) > 85)
    assert one.fault == "PD"
    assert 85 < day_of(two) <= 92
    assert any(reason.startswith("C2H4") for reason in two.reasons)


def test_overheating_notifies_under_a_standing_acetylene_alarm():
    arc, heat, *_ = History(120).step(60, **ARC).ramp(100, **HOT_OIL).judge().notices()
    assert (arc.kind, heat.kind) == ("acetylene", "gassing")
    assert heat.fault in ("T1", "T2", "T3")


def test_the_added_gas_is_diagnosed_and_not_the_old():
    old_arc = History(80, h2=300, c2h2=30, c2h4=25).ramp(60, **FAST_HOT_OIL).judge()
    assert old_arc.notices()[0].fault in ("T2", "T3")
    old_heat = History(80, ch4=150, c2h4=300, c2h6=60).step(60, **ARC).judge()
    assert old_heat.notices()[0].fault in ("D1", "D2")


def test_the_added_gas_is_whole_when_the_baseline_is_one_reading_old():
    history = History(62).step(60.1, h2=480, ch4=140, c2h6=75, c2h4=255, c2h2=240)
    assert history.event(59.99, Source.calibration).judge().notices()[0].fault == "D2"


def test_only_a_close_ends_acetylene_and_a_further_rise_notifies_again():
    history = History(400).step(60, **ARC).step(70, **ARC).degas(100, regained=0.2)
    history.event(200, Source.acknowledge)
    outcome = history.event(300, Source.close).step(350, **ARC).judge()
    changes = [(a.state, round(day_of(a))) for a in outcome.alerts if a.kind == "acetylene"]
    assert changes == [("firing", 60), ("firing", 70), ("resolved", 300), ("firing", 350)]
    assert outcome.statuses(61, 300) == {Status.alarm}


def test_a_close_made_before_an_alarm_does_not_end_it_by_arriving_late():
    outcome = History(days=70).step(60, **ARC).judge()
    early = History(days=0).event(59, Source.close).readings()
    _, assessed, alerts = judge(outcome.states, early, default_model(), outcome.fleet)
    assert (alerts, assessed.status[0], assessed.out_of_order[0]) == ([], Status.alarm, True)


def test_lasting_new_acetylene_alarms_just_over_its_limit_of_2_ppm():
    assert History().step(60, c2h2=2.7).judge().notices("acetylene")
    assert not History().step(60, c2h2=1.3).judge().notices("acetylene")


def test_a_level_alert_clears_only_well_below_its_limit():
    history = History(h2=220).step(60, h2=-30).step(100, h2=-25)  # 95 %, then 82 % of the limit.
    outcome = history.judge(warning=GasValues(h2=200))
    raised, cleared = (alert for alert in outcome.alerts if alert.kind == "level")
    assert (raised.state, cleared.state) == ("firing", "resolved")
    assert 100 < day_of(cleared) < 105


def test_a_level_alert_stands_while_its_gas_goes_unreported():
    history = History(h2=220).misread(60, np.inf, lambda ppm: ppm * [np.nan, 1, 1, 1, 1, 1, 1])
    assert history.judge(warning=GasValues(h2=200)).statuses(start=10) == {Status.warning}


def test_a_caution_is_explained_worst_gas_first():
    outcome = History(h2=44, c2h4=110).step(60, h2=-6).judge()
    worst, held, _ = explain(outcome.states[0], outcome.fleet.defaults)
    assert worst.startswith("C2H4 is") and "above the warning limit" in worst
    assert held.startswith("H2 is") and "yet to fall well below" in held


def test_an_acknowledgement_changes_nothing():
    history = History(80).ramp(60, c2h4=25).step(60, **ARC)
    plain = history.judge()
    history = History(80).ramp(60, c2h4=25).step(60, **ARC).event(70.01, Source.acknowledge)
    assert [a.reasons for a in history.judge().alerts] == [a.reasons for a in plain.alerts]


def test_a_close_accepts_the_levels_and_a_rise_that_goes_on_breaks_through():
    steady = History(120).step(60, h2=900, c2h2=500).event(61.01, Source.close).judge()
    assert steady.statuses(61.01) == {Status.caution}
    assert "accepted" in steady.reasons
    rising = History(80).ramp(60, c2h4=25).event(70.01, Source.close).judge()
    assert rising.statuses(74) == {Status.alarm}


@pytest.mark.parametrize(
    "failure",
    [np.zeros_like, lambda ppm: ppm * np.nan, lambda ppm: ppm[0], lambda ppm: 0.1 * ppm],
    ids=["dropout", "missing", "frozen", "collapse"],
)
def test_a_broken_monitor_never_clears_a_warning(failure):
    outcome = History(200).ramp(60, 70, **FAST_HOT_OIL).misread(70, 200, failure).judge()
    assert outcome.statuses(68) == {Status.warning}
    assert outcome.notices("monitor")


def test_a_monitor_with_fewer_gases_notifies_and_names_no_fault():
    history = History(80).ramp(60, h2=10)
    history.oil[:, 1:] = np.nan
    first = history.judge().notices()[0]
    assert (first.kind, first.fault) == ("gassing", None)
    assert "takes all of" in " ".join(first.reasons)


def test_a_new_monitor_alarms_at_half_a_pre_failure_level_until_it_has_a_trend():
    raised, resolved = History(60, h2=400).judge().alerts
    assert (raised.kind, raised.status, raised.row) == ("level", Status.alarm, 0)
    assert (resolved.state, resolved.status) == ("resolved", Status.caution)
    assert History(60, h2=800).judge().statuses() == {Status.alarm}
    assert History(60, c2h2=40).judge().statuses() == {Status.alarm}


def test_a_laboratory_sample_notifies_beside_a_quiet_monitor_until_closed():
    history = History(90).event(60.01, Source.lab, **HEALTHY | {"c2h4": 300})
    outcome = history.event(80.01, Source.close).judge()
    assert outcome.statuses(60.01, 80) == {Status.warning}
    assert outcome.statuses(80.01) == {Status.unknown}  # The monitor has yet to agree.
    assert not outcome.standing


def test_an_alert_gives_the_gas_its_rate_the_limit_the_fault_and_what_to_do():
    (notice,) = History(70).ramp(60, c2h4=3).judge().notices()
    rise, fault, advice = notice.reasons
    assert rise.startswith("C2H4 rose from 1")
    assert all(part in rise for part in ("ppm/day", "the limit is", "dgawatch's limit"))
    assert fault.startswith(f"Likely fault: {notice.fault}")
    assert "laboratory sample" in advice


def test_a_standing_alert_is_explained_by_what_is_true_now():
    outcome = History(120).ramp(60, h2=40, ch4=2).judge()
    assert f"H2 is {outcome.readings.gases[-1, 0]:,.0f} ppm (monitor, 2025-01-31" in outcome.reasons
    assert "above the alarm limit" in outcome.reasons


def test_an_acetylene_alarm_is_explained_first_by_its_rise():
    outcome = History(days=70).step(60, c2h2=40).judge()
    assert "C2H2 rose" in explain(outcome.states[0], outcome.fleet.defaults)[0]


def test_a_warning_clears_after_a_repair_although_gas_comes_back():
    outcome = History(300).ramp(60, 120, **FAST_HOT_OIL).degas(120, regained=0.5).judge()
    assert outcome.statuses(70, 130) <= {Status.warning, Status.alarm}
    assert max(outcome.statuses(170)) <= Status.caution


def test_settings_change_the_judgement():
    switching = History(200, c2h2=30).ramp(0, c2h2=0.1)
    assert switching.judge().notices("acetylene")
    assert not switching.judge(tap_changer_shares_oil=True).notices()
    switching.oil[900:, C2H2] += 60
    assert switching.judge(tap_changer_shares_oil=True).notices("acetylene")

    (own,) = History(30).judge(warning=GasValues(c2h4=10)).notices()
    assert (own.kind, own.status) == ("level", Status.warning)
    assert "the fleet file" in own.reasons[0]
