"""Laboratory samples: the IEEE status, rises, traces, disagreements and when to sample again."""

from dataclasses import replace

import numpy as np
import pytest

from models.engine.snapshot import snapshot
from models.gases import FAULTS
from models.readings import DAY_US, Source
from models.standards.limits import (
    IEEE_TABLE_1_PPM,
    IEEE_TABLE_2_PPM,
    IEEE_TABLE_3_PPM,
    IEEE_TABLE_4_PPM_PER_YEAR,
)
from models.verdicts import Quality, Status
from tests.models.engine.histories import HEALTHY, START_US, History, judged, samples

SEALED, BREATHING = {"o2": 1500, "n2": 80_000}, {"o2": 22_000, "n2": 62_000}


def yearly(*results):
    return samples(*((365 * year, gases) for year, gases in enumerate(results)))


def due_day(outcome):
    now = snapshot(outcome.states, ["t1"], outcome.fleet)
    return ((np.r_[now.next_sample_due_us, now.silent_after_us] - START_US) / DAY_US).tolist()


def ieee_by_the_book(days, ppm, sealed):
    """The status of the last sample, worked out the plain way."""
    recent = np.flatnonzero(days[-1] - days <= 731)[-6:]
    span, fast = days[-1] - days[recent[0]], False
    if len(recent) >= 3 and span >= 120:
        slopes = np.polyfit(days[recent] / 365.25, ppm[recent], 1)[0]
        fast = (slopes > np.add(IEEE_TABLE_4_PPM_PER_YEAR[sealed][int(span >= 303)], 1e-6)).any()
    if fast or (ppm[-1] > IEEE_TABLE_2_PPM[sealed][0]).any():
        return 3
    jumped = len(days) > 1 and (ppm[-1] - ppm[-2] > IEEE_TABLE_3_PPM[sealed]).any()
    return 2 if jumped or (ppm[-1] > IEEE_TABLE_1_PPM[sealed][0]).any() else 1


def test_the_ieee_status_follows_the_tables_on_random_samples():
    rng, found = np.random.default_rng(0), set()
    for _ in range(150):
        days = np.cumsum(rng.choice([7, 40, 100, 200, 400], 12))
        ppm = (
            np.array(list(HEALTHY.values())) * rng.lognormal(0, rng.uniform(0, 0.5), (12, 7))
        ).round()
        oxygen = rng.choice([2000, 13_000, 30_000], 12)
        rows = [
            (day, dict(zip(HEALTHY, values, strict=True)) | {"o2": o2, "n2": 65_000})
            for day, values, o2 in zip(days, ppm, oxygen, strict=True)
        ]
        expected = [
            ieee_by_the_book(days[:n], ppm[:n], bool(np.median(oxygen[:n][-3:]) <= 13_000))
            for n in range(1, 13)
        ]
        assert judged(samples(*rows)).assessments.ieee_status.tolist() == expected
        found.update(expected)
    assert found == {1, 2, 3}


def test_the_ieee_status_names_its_tables_and_what_it_skipped():
    assert "Tables 3 and 4 (change and rate) were skipped" in judged(yearly({})).reasons
    outcome = judged(yearly(*({"co": ppm} for ppm in (250, 400, 600, 850, 1100))))
    assert (outcome.status, outcome.assessments.ieee_status[-1]) == (Status.caution, 3)
    assert "CO is 1,100 ppm, above Table 2's 600" in outcome.reasons
    assert "CO is rising by 250.2 ppm a year over the 3 samples" in outcome.reasons
    assert "oxidising" in outcome.reasons
    assert due_day(outcome)[0] == 4 * 365 + 90


def test_o2_n2_chooses_the_column_unless_the_fleet_file_does():
    gassy = {"ch4": 60}
    readings = yearly(gassy | SEALED, gassy | SEALED, gassy | BREATHING)
    assert judged(readings).statuses() == {Status.normal}
    assert judged(readings, sealed=False).statuses() == {Status.warning}


def test_a_clear_rise_alerts_below_table_2_and_scatter_does_not():
    assert judged(yearly({}, {}, {"c2h4": 70, "ch4": 30})).standing == {"gassing": Status.warning}
    assert not judged(yearly({"c2h4": 60}, {"c2h4": 5}, {"c2h4": 8}, {"c2h4": 70})).alerts


def test_a_lesser_jump_waits_for_a_second_sample():
    outcome = judged(yearly({"c2h4": 30}, {"c2h4": 30}, {"c2h4": 56}))
    assert (outcome.status, due_day(outcome)[0]) == (Status.caution, 730 + 30)
    confirmed = samples((0, {"c2h4": 30}), (365, {"c2h4": 56}), (395, {"c2h4": 58}))
    assert judged(confirmed).standing == {"gassing": Status.warning}


def test_slow_growth_notifies_again_as_it_grows_and_ends_as_an_alarm():
    outcome = judged(yearly(*({"c2h4": 25 * 1.25**year} for year in range(15))))
    assert 3 <= len(outcome.notices("gassing")) <= 5
    assert outcome.status == Status.alarm


def test_a_rise_needs_months_of_steady_samples_to_have_stopped():
    hot = {"ch4": 90, "c2h4": 180}
    outcome = judged(samples((0, {}), (365, hot), (386, hot), (420, hot), (600, hot)))
    assert [(a.kind, a.state, a.row) for a in outcome.alerts[2:]] == [("gassing", "resolved", 4)]
    assert outcome.standing == {"level": Status.warning}


def test_one_wild_result_ends_with_the_next_sample_but_a_confirmed_level_needs_two():
    assert judged(yearly({}, {"h2": 1700}, {})).status == Status.normal
    high = {"c2h4": 300}
    assert judged(yearly(high, high, {})).status == Status.warning
    assert judged(yearly(high, high, {}, {})).status == Status.normal
    assert judged(yearly(high, {"c2h4": 0}, {"c2h4": 0})).status == Status.warning


def test_a_level_alarm_eases_to_a_warning_and_not_to_an_all_clear():
    outcome = judged(yearly({"c2h4": 450}, {"c2h4": 300}))
    assert [(a.state, a.status) for a in outcome.alerts] == [
        ("firing", Status.alarm),
        ("firing", Status.warning),
    ]


def test_a_lone_trace_of_acetylene_is_a_caution_and_a_second_an_alarm():
    trace = judged(yearly({}, {"c2h2": 2}))
    assert (trace.status, trace.alerts, due_day(trace)[0]) == (Status.caution, [], 365 + 30)
    assert judged(yearly({}, {"c2h2": 2}, {})).status == Status.normal
    assert judged(yearly({}, {"c2h2": 2}, {"c2h2": 3})).standing == {"acetylene": Status.alarm}
    assert "acetylene" in judged(yearly({}, {"c2h2": 3, "h2": 70})).standing


@pytest.mark.parametrize("order", [1, -1])
def test_two_samples_of_one_date_are_both_judged_and_the_worse_is_last(order):
    pair = [(365, {}), (365, {"h2": 400, "c2h2": 250})][::order]
    outcome = judged(samples((0, {}), *pair, pair[0]))
    assert (outcome.assessments.quality == Quality.duplicate).sum() == 1
    assert (outcome.status, outcome.states[0]["readings"]) == (Status.alarm, 3)


def test_a_disagreement_is_a_monitor_alert_until_the_two_agree():
    history = History(120).event(60.4, Source.lab, **HEALTHY | {"h2": 70, "c2h2": 7})
    outcome = history.judge()
    assert outcome.standing == {"acetylene": Status.alarm, "monitor": Status.unknown}
    assert "disagree on H2" in outcome.reasons
    assert "monitor" not in history.event(90.4, Source.lab, **HEALTHY).judge().standing
    within = {gas: 1.3 * ppm for gas, ppm in HEALTHY.items()}
    assert not History(70).event(60.4, Source.lab, **within).judge().alerts


def test_the_next_sample_is_due_sooner_as_the_unit_worsens():
    levels = (15, 60, 200, 500)
    outcomes = [judged(yearly({"c2h4": ppm})) for ppm in levels]
    assert [due_day(outcome) for outcome in outcomes] == [[d, 1.5 * d] for d in (365, 90, 30, 7)]
    assert not any("monitor" in outcome.reasons for outcome in outcomes)
    assert due_day(judged(yearly({}), interval_hours=24 * 180))[0] == 180


def test_a_small_difference_between_large_results_does_not_rename_the_fault():
    hot = {"h2": 150, "ch4": 300, "c2h6": 90, "c2h4": 1000}
    outcome = judged(yearly(hot, hot | {"ch4": 420, "c2h6": 130, "c2h4": 1050}))
    assert "gassing" in outcome.standing
    assert FAULTS[outcome.assessments.fault[-1]] == "T3"
    assert "from the total gas" in outcome.reasons
    arc = judged(yearly(hot, hot | {"h2": 260, "c2h2": 60}))
    assert FAULTS[arc.assessments.fault[-1]] in ("D1", "D2")


def test_a_close_ends_only_its_kinds_and_a_degassing_takes_its_baseline_away():
    rows = [(0, {}), (365, {"c2h4": 300, "c2h2": 6}), (370, Source.close)]
    assert judged(replace(samples(*rows), kinds={2: ("acetylene",)})).standing.keys() == {
        "level",
        "gassing",
    }
    assert judged(samples(*rows, (500, {"c2h4": 320, "c2h2": 6}))).status == Status.caution
    later = [(400, Source.degassing), (410, {"c2h4": 30}), (700, {"c2h4": 250})]
    assert judged(samples(*rows, *later)).standing.keys() == {"level", "gassing"}


@pytest.mark.parametrize("missing", ["h2", "ch4", "c2h6", "c2h4", "c2h2"])
def test_ieee_status_1_takes_all_five_fault_gases(missing):
    outcome = judged(yearly({}, {missing: np.nan}))
    assert outcome.assessments.ieee_status.tolist() == [1, 0]
    assert f"no IEEE status without {missing.upper()}" in outcome.reasons
    assert judged(yearly({missing: np.nan, "co": 900})).assessments.ieee_status.tolist() == [3]


def of_one_time(waters, gases):
    readings = samples((0, {}), *((365, gases) for _ in waters))
    oil = np.array([[water, np.nan, np.nan] for water in (5, *waters)])
    return replace(readings, oil=oil).in_sample_order()


@pytest.mark.parametrize("waters", [(8, 45), (45, 8), (45, np.nan), (45, 0), (45, 45.01)])
def test_the_wetter_of_two_samples_with_equal_gases_is_judged_last(waters):
    outcome = judged(of_one_time(waters, {}))
    assert set(outcome.assessments.quality) == {Quality.good}
    assert outcome.standing == {"moisture": Status.warning}
    assert judged(of_one_time((45, 45), {})).assessments.quality[-1] == Quality.duplicate


@pytest.mark.parametrize("gases", [{"c2h2": 2}, {"co": 2500}, {"c2h2": 2} | SEALED])
def test_gases_given_twice_with_different_water_do_not_confirm_themselves(gases):
    assert judged(of_one_time((6, 7), gases)).status == Status.caution
