"""Tap changers, other fluids, water, load and paper."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from models.diagnosis.lone_sample import diagnose_samples
from models.engine.backtest import judge_history
from models.engine.snapshot import accepted_levels, explain, snapshot
from models.fleet_toml import parse_fleet
from models.gases import FAULTS, GASES, NO_FAULT
from models.learning.model import default_model
from models.readings import Source
from models.standards.moisture import relative_saturation
from models.units import Fleet, GasValues, UnitSettings
from models.verdicts import Status
from simulator.fleet import simulate_fleet
from tests.models.engine.histories import HEALTHY, History, day_of, judged, samples

SWITCHING = {"h2": 5000, "ch4": 300, "c2h6": 15, "c2h4": 330, "c2h2": 3000}
NOTHING = dict.fromkeys(GASES, np.nan)


def yearly(*results):
    return samples(*((365 * year, gases) for year, gases in enumerate(results)))


def with_water(readings, water, celsius=np.nan):
    columns = np.broadcast_arrays(np.zeros(len(readings)), water, celsius, np.nan)[1:]
    return replace(readings, oil=np.column_stack(columns).astype(float))


def fault_of(outcome):
    fault = outcome.assessments.fault[-1]
    return None if fault == NO_FAULT else FAULTS[fault]


@pytest.mark.parametrize(
    ("settings", "gases", "status", "fault", "words"),
    [
        ({"compartment": "tap_changer"}, SWITCHING, "normal", None, "normal switching"),
        ({"compartment": "tap_changer"}, {"c2h4": 9, "c2h2": 1}, "normal", None, "too little"),
        ({"compartment": "tap_changer"}, {"c2h4": 60, "c2h2": 90}, "caution", "T3", "X3"),
        (
            {"compartment": "tap_changer"},
            {"ch4": 900, "c2h4": 700, "c2h2": 150},
            "warning",
            "T2",
            "coking",
        ),
        (
            {"compartment": "tap_changer"},
            {"ch4": 900, "c2h4": 4000, "c2h2": 200},
            "alarm",
            "T3",
            "heavy coking",
        ),
        (
            {"compartment": "selector"},
            {"ch4": 45, "c2h6": 120, "c2h4": 5},
            "warning",
            "T1",
            "triangle 1",
        ),
        ({"fluid": "natural_ester"}, {"h2": 90, "c2h6": 200, "co": 100}, "normal", None, "typical"),
        # 57 % ethylene is T3 in mineral oil, and T2 in soybean ester.
        (
            {"fluid": "natural_ester"},
            {"ch4": 75, "c2h4": 100},
            "warning",
            "T2",
            "trained on mineral oil",
        ),
        (
            {"fluid": "synthetic_ester"},
            {"ch4": 90, "c2h4": 140, "c2h2": 9},
            "normal",
            None,
            "typical",
        ),
        ({"fluid": "silicone"}, {"ch4": 90, "c2h4": 85}, "warning", "T3", "IEEE C57.146"),
        ({}, {"co": 1500, "co2": 3000}, "caution", None, "oxidising"),
        (
            {},
            {"ch4": 90, "c2h4": 190, "co": 1500, "co2": 3000},
            "warning",
            "T3",
            "may involve paper",
        ),
        ({}, {"co": 500, "co2": 12_000}, "caution", None, "ageing slowly"),
        ({}, {"h2": 10, "c2h2": 60}, "alarm", "D1", "tap changer"),
    ],
)
def test_a_history_and_a_lone_sample_judge_each_kind_of_unit(settings, gases, status, fault, words):
    readings = yearly(gases)
    outcome = judged(readings, **settings)
    assert (outcome.status.name, fault_of(outcome)) == (status, fault)
    assert words in outcome.reasons
    lone = diagnose_samples(readings.gases, [UnitSettings(**settings)], default_model())
    assert lone.fault[0] == outcome.assessments.fault[-1]
    assert lone.status[0] >= Status[status]
    assert words in " ".join(lone.reasons[0])


def test_a_tap_changer_is_held_to_its_own_past_and_not_to_how_much_it_switches():
    busier = {gas: 4 * ppm for gas, ppm in SWITCHING.items()}
    assert not judged(yearly(SWITCHING, busier, SWITCHING), compartment="tap_changer").alerts
    quiet, drifted = {"c2h4": 100, "c2h2": 1000}, {"c2h4": 380, "c2h2": 1000}
    assert judged(yearly(drifted), compartment="tap_changer").status == Status.caution
    outcome = judged(yearly(quiet, quiet, drifted, drifted, drifted), compartment="tap_changer")
    assert outcome.statuses(700) == {Status.warning}
    assert "this one's usually 0.1" in outcome.reasons
    assert not outcome.assessments.ieee_status.any()


def test_a_compartment_takes_its_place_from_its_transformer_and_no_limits_from_the_defaults():
    fleet = parse_fleet(
        """
        defaults = { warning = { c2h2 = 3 } }
        [transformers]
        T1 = { site = "North", kv = 220 }
        "T1 diverter b" = { water_warning = 25 }
        OLTC-7 = { compartment = "selector", part_of = "T1" }
        """,
        "fleet.toml",
    )
    units = [fleet.settings_for(name) for name in ("T1 tap changer", "T1 diverter b", "OLTC-7")]
    assert [(u.compartment, u.site, u.part_of, u.warning.c2h2) for u in units] == [
        ("tap_changer", "North", "T1", None),
        ("tap_changer", "North", "T1", None),
        ("selector", "North", "T1", 3),
    ]
    readings = replace(yearly(SWITCHING), transformers=["T1 tap changer"])
    assert not judge_history(readings, default_model(), fleet)[2]


def test_own_limits_go_on_top_of_a_fluids():
    readings = yearly({"c2h6": 300, "c2h4": 30, "co": 100})
    assert judged(readings, fluid="natural_ester").status == Status.caution
    own = judged(readings, fluid="natural_ester", warning=GasValues(c2h6=250))
    assert own.status == Status.warning
    assert "IEEE C57.155" in judged(readings, fluid="natural_ester").reasons


def test_relative_saturation_follows_the_published_curves():
    # New mineral oil holds 55 mg/kg at 20 °C, and natural ester about 920.
    assert relative_saturation(11, 20, "mineral") == pytest.approx(20, abs=0.3)
    assert relative_saturation(92, 20, "natural_ester") == pytest.approx(10, abs=0.2)


@pytest.mark.parametrize(
    ("settings", "water", "status"),
    [
        ({}, 25, "normal"),
        ({"kv": 132}, 25, "caution"),
        ({"kv": 400}, 25, "warning"),
        ({}, 45, "warning"),
        ({"fluid": "natural_ester", "kv": 400}, 90, "normal"),
        ({"fluid": "natural_ester", "kv": 400}, 320, "warning"),
        ({"water_warning": 12}, 13, "warning"),
    ],
)
def test_water_is_judged_by_fluid_and_voltage_class(settings, water, status):
    readings = with_water(yearly({"co": 100}), water, 50)
    outcome = judged(readings, **settings)
    assert outcome.status.name == status
    assert outcome.standing.keys() == ({"moisture"} if status == "warning" else set())
    assert "relative saturation" in outcome.reasons
    lone = diagnose_samples(
        readings.gases, [UnitSettings(**settings)], default_model(), oil=readings.oil
    )
    assert lone.status[0] == Status[status]


def test_water_that_would_be_a_warning_in_a_large_unit_asks_for_the_voltage():
    def asks(water, **settings):
        return "so set `kv`" in judged(with_water(yearly({}), water), **settings).reasons

    assert asks(21) and asks(35)
    assert not (asks(19) or asks(45) or asks(29, kv=22) or asks(29, water_warning=35))
    assert not asks(29, compartment="tap_changer")


@pytest.mark.parametrize("dead", [0, np.nan, 9999])
@pytest.mark.parametrize(("hours", "patience"), [(4, 7), (7 * 24, 21)])
def test_a_dead_water_sensor_is_told_of_and_its_last_value_dropped(dead, hours, patience):
    def told(days, mended=np.inf, lab_water=np.nan):
        readings = History(days, hours).event(1.01, Source.lab, **HEALTHY).readings()
        is_dead = (day_of(readings) > 28) & (day_of(readings) < mended)
        water = np.where(readings.source == Source.lab, lab_water, np.where(is_dead, dead, 9))
        outcome = judged(with_water(readings, water))
        shown = snapshot(outcome.states, ["t1"], outcome.fleet).oil[0, 0]
        return "water sensor" in outcome.reasons, np.nan_to_num(shown)

    assert told(28 + patience) == (False, 9)
    assert told(29 + patience) == (True, 0)
    assert told(29 + patience, lab_water=12) == (True, 12)
    assert told(80, mended=70) == (False, 9)


@pytest.mark.parametrize("seed", range(12))
def test_a_moisture_alert_needs_two_readings_and_ends_only_on_live_dry_ones(seed):
    rng = np.random.default_rng(seed)
    readings = History(120, rng.choice([1, 4, 24]), seed).readings()
    days = day_of(readings)
    water = (np.where((days >= 30) & (days < 50), 55, 10) + rng.normal(0, 1, len(days))).round(1)
    water[np.searchsorted(days, 10)] = 90
    blind = (days >= 50) & (days < 80)
    water[blind] = rng.choice([0, np.nan, 9999, 12])
    outcome = judged(with_water(readings, water))
    raised, ended = outcome.alerts
    assert (raised.kind, raised.row) == ("moisture", np.searchsorted(days, 30) + 1)
    assert ended.state == "resolved" and 85 < day_of(ended) < 100


def test_moisture_notifies_again_when_it_doubles_and_can_be_closed():
    readings = with_water(yearly({}, {}, {}), [45, 50, 100])
    outcome = judged(readings)
    assert [alert.row for alert in outcome.alerts] == [0, 2]
    assert accepted_levels(outcome.states[0])[len(GASES)] == 100
    closed = with_water(samples((0, {}), (1, Source.close), (90, {})), [45, 45, 47])
    assert judged(closed).assessments.status.tolist() == [Status.warning, *2 * [Status.caution]]


def test_water_alone_neither_stands_in_for_a_gas_sample_nor_spoils_one():
    outcome = judged(with_water(samples((0, {}), (300, NOTHING)), [10, 12]))
    now = snapshot(outcome.states, ["t1"], outcome.fleet)
    assert (outcome.status, now.oil[0, 0]) == (Status.normal, 12)
    assert now.last_time_us[0] == outcome.readings.time_us[0]
    failed = History(30).misread(20, 30, lambda ppm: ppm * np.nan).readings()
    assert judged(with_water(failed, 10)).statuses(20.4) == {Status.unknown}


def test_the_simulators_troubles_are_each_told_as_what_they_are():
    troubles = {"wet": 0.2, "hot_joints": 0.3, "tap_changers": 0.5, "oil_channels": True}
    end = datetime(2026, 1, 1, tzinfo=UTC)
    simulation = simulate_fleet(40, 240, seed=3, end=end, faulty=0.3, artefacts=0, **troubles)
    readings = simulation.readings.in_sample_order()
    states, assessed, alerts = judge_history(readings, default_model(), Fleet())

    def truly(kind):
        return {episode.transformer for episode in simulation.truth if episode.kind == kind}

    assert {a.transformer for a in alerts if a.kind == "moisture"} == truly("wet")
    assert {a.transformer for a in alerts if "tap" in a.transformer} == truly("contact_heating")
    follows = {
        name
        for name, state in zip(readings.transformers, states, strict=True)
        if "follows the load" in " ".join(explain(state, Fleet().settings_for(name)))
    }
    assert follows <= truly("hot_joint")
    assert len(follows) >= 0.75 * len(truly("hot_joint"))
    readings.oil[:, 2] = np.nan
    unloaded = judge_history(readings, default_model(), Fleet())[1]
    np.testing.assert_array_equal(unloaded.status, assessed.status)
