"""The answers depend on the readings alone: not on batching, repeats, restarts or neighbours."""

from dataclasses import astuple, replace
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pytest

from models.channels import MAX_PPM
from models.engine.judge import judge
from models.engine.state import STATE_DTYPE, new_states
from models.learning.model import default_model
from models.readings import DAY_US, Readings, Source
from models.units import Fleet
from models.verdicts import Quality, Status
from simulator.fleet import simulate_fleet

FLEET = Fleet()


def simulated(rng):
    return simulate_fleet(
        12,
        300,
        seed=int(rng.integers(1000)),
        end=datetime(2026, 1, 1, tzinfo=UTC),
        interval_hours=float(rng.choice([4, 24])),
        faulty=0.7,
        artefacts=5,
        disorder=0.02,
        unusual=0.25,
        oil_channels=True,
        wet=0.2,
        hot_joints=0.2,
        tap_changers=0.3,
    ).readings


def wild(rng):
    """Any values that the decoder accepts, from any source, at any spacing."""
    count = 6000
    kinds = rng.choice([0, 1e-9, 1, 30, 3000, MAX_PPM, np.nan], (count // 10, 9)).repeat(10, axis=0)
    source = rng.choice(list(Source), count, p=(0.85, 0.1, 0.02, 0.01, 0.01, 0.01)).astype(np.uint8)
    gases = np.where(source[:, None] > Source.lab, np.nan, kinds * rng.uniform(0.9, 1, (count, 9)))
    gaps = rng.choice(
        [-1, 0, 1e-6, 0.01, 0.2, 1, 40], count, p=(0.02, 0.03, 0.1, 0.3, 0.3, 0.2, 0.05)
    )
    time_us = (np.cumsum(gaps) * DAY_US).astype(np.int64)
    return Readings(
        list("abc"), rng.integers(3, size=count, dtype=np.int32), time_us, gases, source
    )


@pytest.fixture(params=[(make, seed) for make in (simulated, wild) for seed in range(3)])
def case(request):
    make, seed = request.param
    rng = np.random.default_rng(seed)
    readings = make(rng)
    states, assessments, alerts = run(readings)
    assert len({alert.kind for alert in alerts}) >= 3
    return rng, readings, states, assessments, alerts


def run(readings, states=None):
    states = new_states(len(readings.transformers)) if states is None else states
    return judge(states, readings, default_model(), FLEET)


def unnumbered(alerts):
    return [replace(alert, row=0) for alert in alerts]


def test_any_batching_with_a_save_and_restore_between_changes_nothing(case):
    rng, readings, expected_states, expected_assessments, expected_alerts = case
    one_by_one = rng.integers(len(readings) - 300) + np.arange(300)
    cuts = np.unique(np.r_[0, rng.integers(len(readings), size=100), one_by_one, len(readings)])
    saved, columns, alerts = new_states(len(readings.transformers)).tobytes(), [], []
    for start, stop in pairwise(cuts):
        restored = np.frombuffer(bytearray(saved), STATE_DTYPE)
        states, assessments, raised = run(readings.take(np.arange(start, stop)), restored)
        saved = states.tobytes()
        columns.append(astuple(assessments))
        alerts += [replace(alert, row=alert.row + start) for alert in raised]
    assert alerts == expected_alerts
    assert saved == expected_states.tobytes()
    for parts, expected in zip(
        zip(*columns, strict=True), astuple(expected_assessments), strict=True
    ):
        np.testing.assert_array_equal(np.concatenate(parts), expected)


def test_repeats_at_any_later_time_change_nothing(case):
    rng, readings, expected_states, _, expected_alerts = case
    rows = np.arange(len(readings))
    again = rng.choice(rows, len(rows) // 2)
    arrival = np.r_[rows, again + rng.choice([0, 1, 30, 5000], len(again)) + 0.5]
    order = np.argsort(arrival)
    states, assessments, alerts = run(readings.take(np.r_[rows, again][order]))
    assert unnumbered(alerts) == unnumbered(expected_alerts)
    assert states.tobytes() == expected_states.tobytes()
    judged_again = readings.source[np.r_[rows, again][order]] != Source.acknowledge
    assert set(assessments.quality[(order >= len(rows)) & judged_again]) == {
        Quality.duplicate,
        Quality.late,
    }


def test_late_readings_are_marked_and_disturb_nothing(case):
    _, readings, expected_states, assessments, expected_alerts = case
    timely = np.flatnonzero(assessments.quality != Quality.late)
    assert len(timely) < len(readings)
    states, _, alerts = run(readings.take(timely))
    assert unnumbered(alerts) == unnumbered(expected_alerts)
    assert states.tobytes() == expected_states.tobytes()


def test_transformers_do_not_affect_each_other(case):
    _, readings, expected_states, _, expected_alerts = case
    states, _, alerts = run(readings.take(np.argsort(readings.unit, kind="stable")))
    assert set(unnumbered(alerts)) == set(unnumbered(expected_alerts))
    assert states.tobytes() == expected_states.tobytes()


def test_status_agrees_with_the_standing_alerts_and_each_is_explained(case):
    _, readings, _, assessments, alerts = case
    standing = {}
    for alert in alerts:
        assert alert.reasons
        assert not {"nan", "inf", "-inf"} & set(" ".join(alert.reasons).replace("(", " ").split())
        key = alert.transformer, alert.kind
        if alert.state == "firing":
            standing[key] = alert.status
            assert assessments.status[alert.row] >= alert.status
            assert alert.kind in ("monitor", "moisture") or "ppm" in alert.reasons[0]
        else:
            assert standing.pop(key)
    distrusted = np.isin(assessments.quality, [Quality.dropout, Quality.collapse, Quality.frozen])
    from_monitor = readings.source == Source.monitor
    assert (assessments.status[distrusted & from_monitor] >= Status.unknown).all()


def test_the_state_is_a_few_kilobytes():
    assert STATE_DTYPE.itemsize < 5500


def test_sample_order_is_the_same_for_each_transformer_however_ties_arrive():
    rng = np.random.default_rng(0)
    for _ in range(300):
        unit, time_us = rng.integers(3, size=8, dtype=np.int32), np.sort(rng.integers(6, size=8))
        source = rng.choice([0, 0, 1, 1, 2], 8).astype(np.uint8)
        found = Readings(list("abc"), unit, time_us, rng.random((8, 9)), source).in_sample_order()
        keys = list(zip(found.time_us, found.source, found.severity(), strict=True))
        for each in range(3):
            own = [key for key, owner in zip(keys, found.unit, strict=True) if owner == each]
            assert own == sorted(own)
