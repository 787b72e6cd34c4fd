from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pytest
from scipy.ndimage import median_filter

from dgawatch.files.options import ReadOptions
from dgawatch.files.reader import read_history
from models.classical.opinions import second_opinions
from models.errors import DgawatchError
from models.gases import C2H2, C2H4, CH4, CO, CO2, DETECTION_LIMITS_PPM, FAULTS, H2, O2
from models.readings import DAY_US, HOUR_US, Source, to_time_us
from simulator.faults import SIGNATURES
from simulator.fleet import simulate_fleet

END = datetime(2026, 3, 1, tzinfo=UTC)
CLEAN = {"seed": 1, "end": END, "artefacts": 0, "disorder": 0}


def grid(simulation):
    """Return a clean run's gases by unit and step."""
    readings = simulation.readings
    by_unit = readings.gases[np.argsort(readings.unit, kind="stable"), :O2]
    return by_unit.reshape(len(readings.transformers), -1, O2)


@pytest.fixture(scope="module")
def rough():
    return simulate_fleet(150, 365, seed=2, end=END, faulty=0, artefacts=1.5, disorder=0)


def around(simulation, kind):
    """Yield the readings of the three days before each such episode, and those during it."""
    readings = simulation.readings
    for episode in (episode for episode in simulation.truth if episode.kind == kind):
        unit = readings.transformers.index(episode.transformer)
        rows = np.flatnonzero((readings.unit == unit) & (readings.source == Source.monitor))
        times, gases = readings.time_us[rows], readings.gases[rows, :O2]
        before = gases[(times < episode.start_us) & (times >= episode.start_us - 3 * DAY_US)]
        if len(before):
            yield (
                np.median(before, 0),
                gases[(times >= episode.start_us) & (times <= episode.end_us)],
            )


def test_a_seed_fixes_the_fleet():
    first, again, other = (simulate_fleet(9, 200, seed=seed, end=END) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.readings.gases, again.readings.gases)
    assert (first.truth, first.findings) == (again.truth, again.findings)
    assert first.truth != other.truth


def test_a_clean_run_has_every_reading_in_order_and_none_after_the_end():
    simulation = simulate_fleet(7, 10, interval_hours=6, faulty=0, **CLEAN)
    times = simulation.readings.time_us
    assert (len(times), simulation.truth) == (7 * 40, [])
    assert (np.diff(times) >= 0).all()
    assert 0 <= to_time_us(END) - times[-1] < 6 * HOUR_US
    assert (grid(simulation) >= 0).all()


@pytest.mark.parametrize(("days", "interval_hours"), [(0.01, 4), (0.5, 1 / 6), (3650, 24 * 180)])
def test_runs_of_any_shape_give_valid_readings(days, interval_hours):
    odd = {"faulty": 0.5, "artefacts": 20, "disorder": 0.2, "unusual": 0.5}
    readings = simulate_fleet(
        200, days, seed=3, end=END, interval_hours=interval_hours, **odd
    ).readings
    assert 0 <= np.nanmin(readings.gases) < np.nanmax(readings.gases) <= 10_000


@pytest.mark.parametrize(("units", "days"), [(1, 0), (1, float("nan")), (100_000, 365)])
def test_an_impossible_run_is_refused(units, days):
    with pytest.raises(DgawatchError, match="days"):
        simulate_fleet(units, days, seed=1, end=END)


def test_every_class_comes_with_both_onsets_and_a_finding():
    simulation = simulate_fleet(24, 200, faulty=0.5, **CLEAN)
    cases = Counter((episode.kind, episode.onset) for episode in simulation.truth)
    assert cases == {(fault, onset): 1 for fault in FAULTS for onset in ("gradual", "sudden")}
    found = {(f.transformer, f.fault, f.time_us) for f in simulation.findings}
    assert found == {(e.transformer, e.kind, e.end_us) for e in simulation.truth}


@pytest.mark.parametrize("fault", FAULTS)
def test_fault_gas_centres_on_its_published_zone_but_often_strays(fault):
    typical = second_opinions(10 * np.array([SIGNATURES[fault].mix]), DETECTION_LIMITS_PPM)
    assert typical["duval_triangle_1"][0] == typical["iec_60599"][0] == fault

    gases = grid(
        simulate_fleet(200, 50, faulty=1, faults=[fault], fault_window=(0.1, 0.1), **CLEAN)
    )
    added = np.maximum(gases[:, -6:].mean(1) - gases[:, :30].mean(1), 0)
    zones = Counter(second_opinions(added, DETECTION_LIMITS_PPM)["duval_triangle_1"])
    assert zones.most_common(1)[0][0] == fault
    assert len(zones) > 1


def test_a_sudden_arc_shows_by_its_second_reading_and_a_gradual_one_does_not():
    def step(onset):
        arcs = {"faulty": 1, "faults": ["D2"], "onsets": [onset], "fault_window": (0.5, 0.5)}
        acetylene = grid(simulate_fleet(100, 10, **arcs, **CLEAN))[..., C2H2]
        return acetylene[:, 31] - acetylene[:, :30].mean(1)

    assert step("sudden").min() > 4
    assert step("gradual").max() < 1.5


def test_gas_peaks_with_the_afternoon_load():
    readings = simulate_fleet(50, 28, interval_hours=1, faulty=0, **CLEAN).readings
    hour = readings.time_us // HOUR_US % 24
    assert 14 <= np.argmax(np.bincount(hour, readings.gases[:, CO2])) <= 19


@pytest.mark.parametrize(
    ("kind", "shows"),
    [
        ("dropout", lambda before, during: (during == 0).all()),
        ("frozen", lambda before, during: len(during) > 5 and (during == during[0]).all()),
        ("silence", lambda before, during: len(during) == 0),
        ("missing_gas", lambda before, during: np.isnan(during).all(0).any()),
        ("spike", lambda before, during: (during[:, :CO2] - before[:CO2] > 1.5).any()),
        ("dip", lambda before, during: (during[:, CO2] < 0.85 * before[CO2]).any()),
        ("collapse", lambda before, during: np.mean(during[:, CO] < before[CO] / 2) > 0.5),
        ("false_acetylene", lambda before, during: (during[:, C2H2] > before[C2H2] + 1).any()),
        ("degassing", lambda before, during: (during[:, CO] < before[CO] / 2).all()),
        ("calibration", lambda before, during: (abs(during / before - 1)[:, CO:] > 0.02).any()),
        ("noisy_methane", lambda before, during: (during[:, CH4] > before[CH4] + 10).any()),
        ("stray_gassing", lambda before, during: (during[:, H2] > before[H2] + 5).any()),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_truth_says_where_each_artefact_shows(rough, kind, shows):
    shown = [shows(before, during) for before, during in around(rough, kind)]
    assert len(shown) >= 3
    assert np.mean(shown) > 0.7  # One artefact may hide another.


def test_gas_comes_back_after_degassing_but_a_repaired_fault_stays_away():
    repaired = {"faulty": 1, "faults": ["T3"], "fault_window": (0.1, 0.1), "artefacts": 1e-9}
    readings = simulate_fleet(1, 500, **CLEAN | repaired).readings
    ethylene = readings.gases[readings.source == Source.monitor, C2H4]
    peak = ethylene.argmax()
    lowest = ethylene[peak:].min()
    assert 1.5 * lowest < ethylene[-1] < ethylene[peak] / 2


def test_some_operator_events_are_recorded_and_the_rest_must_be_noticed(rough):
    readings = rough.readings
    for event in (Source.degassing, Source.calibration):
        rows = np.flatnonzero(readings.source == event)
        assert 0 < len(rows) < sum(episode.kind == event.name for episode in rough.truth)
        assert np.isnan(readings.gases[rows]).all()
        assert all(readings.remarks[row] for row in rows)


def test_disorder_repeats_and_delays_readings_but_changes_none():
    clean = simulate_fleet(1, 500, faulty=0, **CLEAN).readings
    mixed = simulate_fleet(1, 500, faulty=0, **CLEAN | {"disorder": 0.1}).readings
    np.testing.assert_array_equal(
        mixed.gases, clean.gases[clean.time_us.searchsorted(mixed.time_us)]
    )
    first_copies = np.sort(np.unique(mixed.time_us, return_index=True)[1])
    times = mixed.time_us[first_copies]
    assert len(times) == len(clean)
    assert len(mixed) / len(clean) == pytest.approx(1.1, abs=0.02)
    assert np.mean(times < np.maximum.accumulate(times)) == pytest.approx(0.1, abs=0.025)


def texture(readings, unit=0):
    """Return each gas's noise in ppm, its day-to-day correlation, and its 30-day drift share."""
    rows = (readings.unit == unit) & (readings.gases[:, CO] > 0)
    days, gases = readings.time_us[rows] / DAY_US, readings.gases[rows][:, [H2, CH4, C2H4, CO, CO2]]
    daily = gases[days.searchsorted(np.arange(days[0], days[-1]))]
    trend = median_filter(daily, (31, 1))
    noise = np.clip(daily - trend, *np.percentile(daily - trend, (3, 97), axis=0))
    correlation = [np.corrcoef(gas[1:], gas[:-1])[0, 1] for gas in noise.T]
    drift = np.median(abs(trend[30:] - trend[:-30]), 0) / np.median(trend, 0)
    return noise.std(0), correlation, drift


def test_noise_and_drift_are_like_those_of_real_monitors(shared_data):
    files = sorted((shared_data / "series").glob("*.csv"))
    real = np.array([texture(read_history(path, ReadOptions())) for path in files])
    readings = simulate_fleet(40, 730, faulty=0, **CLEAN).readings
    typical = np.median([texture(readings, unit) for unit in range(40)], axis=0)
    assert (typical > real.min(0) * 0.8).all()
    assert (typical < real.max(0) * 1.25).all()
