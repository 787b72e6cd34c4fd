"""What must hold on any history: each guarantee, on random faults, artefacts and events."""

import re
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from models.engine.backtest import judge_history
from models.engine.snapshot import accepted_levels, explain, unconfirmed_jump
from models.gases import C2H2, CO, FAULT_GASES, FORMULAS, GASES
from models.learning.model import default_model
from models.readings import DAY_US, MINUTE_US, Source, to_time_us
from models.standards.limits import figure
from models.units import Fleet
from models.verdicts import Quality, Status
from tests.models.engine.histories import ARC, HEALTHY, History, day_of, judged, samples

GAS_KINDS = ("level", "gassing", "acetylene")
FAULT_SHAPES = [
    {"h2": 1, "ch4": 2, "c2h6": 0.6, "c2h4": 2.7},
    {"h2": 12, "ch4": 0.8},
    {"ch4": 2, "c2h6": 2.5, "c2h4": 0.4},
    {"h2": 4, "ch4": 1, "c2h4": 1.5, "c2h2": 1.6},
]


def seeded(count):
    """Run a property on so many seeds within one test, and name the seed that breaks it."""

    def wrap(check):
        def test():
            for seed in range(count):
                try:
                    check(np.random.default_rng(seed))
                except AssertionError as error:
                    error.add_note(f"Seed {seed}")
                    raise

        return test

    return wrap


def pick(rng, options):
    return options[rng.integers(len(options))]


def scaled(shape, factor):
    return {gas: ppm * factor for gas, ppm in shape.items()}


def quiet(rng, days=150):
    levels = {gas: ppm * rng.uniform(0.7, 2) for gas, ppm in HEALTHY.items()}
    return History(days, pick(rng, [1, 4, 8, 24]), seed=rng.integers(2**32), **levels)


def faulty(rng, days=150):
    """A fault from day 40 to 50, fast enough for any monitor to have alerted by then."""
    return quiet(rng, days).ramp(40, 50, **scaled(pick(rng, FAULT_SHAPES), rng.uniform(2, 20)))


def blind(rng, gases):
    """Return a way for these gases to show nothing, while the others go on."""

    def misread(ppm):
        ppm[:, gases] = pick(rng, [0, np.nan, 65535, ppm[0, gases]])
        return ppm

    return misread


def eventful(rng):
    """Anything: faults, artefacts, oil work, closes and laboratory samples."""
    history = quiet(rng, 240)
    for start in rng.uniform(10, 220, rng.integers(1, 4)):
        shape = scaled(pick(rng, FAULT_SHAPES), rng.lognormal(0.5, 1))
        if rng.random() < 0.3:
            history.step(start, **scaled(shape, 10))
        else:
            history.ramp(start, start + rng.uniform(2, 60), **shape)
    for day in rng.uniform(5, 235, rng.integers(5)):
        end = day + rng.exponential(6) + 1.1
        pick(
            rng,
            [
                lambda a, b: history.misread(a, b, blind(rng, rng.permutation(7)[:3])),
                lambda a, b: history.misread(a, b, lambda ppm: 0.1 * ppm),
                lambda a, b: history.silence(a, b),
                lambda a, b: history.spike(a, **{pick(rng, FAULT_GASES): 300}),
                lambda a, b: history.degas(a).event(a - 0.001, Source.degassing),
                lambda a, b: history.degas(a),
                lambda a, b: history.event(a, pick(rng, [Source.calibration, Source.close])),
            ],
        )(day, end)
    for day in rng.uniform(0, 235, rng.integers(4)):
        ppm = history.oil[np.searchsorted(history.days, day)] * rng.lognormal(0, 0.1, 7)
        history.event(day, Source.lab, **dict(zip(GASES, ppm.round(1), strict=False)))
    return history


def lab_history(rng):
    """Rows for `samples`: scattered results, with a fault in the later ones."""
    days = np.cumsum(rng.choice([7, 30, 180, 365], rng.integers(1, 9)))
    shape, first = scaled(pick(rng, FAULT_SHAPES), rng.lognormal(3, 1)), rng.integers(len(days))
    return [
        (
            day,
            {
                gas: round((ppm + shape.get(gas, 0) * max(row + 1 - first, 0)) * scatter, 1)
                for (gas, ppm), scatter in zip(
                    HEALTHY.items(), rng.lognormal(0, 0.1, 7), strict=True
                )
            },
        )
        for row, day in enumerate(days)
    ]


def gas_alerts(outcome):
    return {kind: status for kind, status in outcome.standing.items() if kind in GAS_KINDS}


def until(readings, day):
    return readings.take(np.flatnonzero(day_of(readings) < day))


@seeded(120)
def test_no_gas_alert_ends_while_one_of_its_gases_shows_nothing(rng):
    history = faulty(rng)
    before = judged(until(history.readings(), 50))
    named = before.states[0]["alerts"]["gases"][:3].max(axis=1)
    history.misread(
        50, np.inf, blind(rng, np.flatnonzero(np.bitwise_or.reduce(named) >> np.arange(7) & 1))
    )
    history.event(
        rng.uniform(51, 100), pick(rng, [Source.calibration, Source.degassing, Source.acknowledge])
    )
    outcome = history.judge()
    assert gas_alerts(before)
    assert not [a for a in outcome.alerts if a.state == "resolved" and a.kind in GAS_KINDS]


@seeded(60)
def test_a_gas_that_shows_nothing_gets_a_monitor_alert_that_no_recorded_work_ends(rng):
    history = quiet(rng).misread(
        50, np.inf, blind(rng, rng.permutation([0, 1, 2, 3, 5])[: rng.integers(1, 5)])
    )
    outcome = history.event(
        rng.uniform(90, 120), pick(rng, [Source.calibration, Source.degassing])
    ).judge()
    assert outcome.statuses(85) == {Status.unknown}
    assert outcome.standing == {"monitor": Status.unknown}


@seeded(150)
def test_only_a_close_ends_acetylene_and_gassing_takes_two_weeks_or_a_sample_to_end(rng):
    outcome = eventful(rng).judge()
    for alert in outcome.alerts:
        source = outcome.readings.source[alert.row]
        if alert.state == "resolved" and alert.kind in GAS_KINDS:
            assert alert.closed == (source == Source.close)
            assert alert.closed or (alert.kind != "acetylene" and source <= Source.lab)
        if alert.state == "resolved" and alert.kind == "gassing" and source == Source.monitor:
            assert alert.time_us - alert.since_us >= 13.9 * DAY_US


@seeded(400)
def test_a_confirming_sample_never_clears_or_lowers_an_alert(rng):
    rows = lab_history(rng)
    day, last = rows[-1]
    again = (
        day + rng.uniform(0.5, 60),
        {gas: ppm * rng.uniform(1, 1.2) for gas, ppm in last.items()},
    )
    before, after = gas_alerts(judged(samples(*rows))), gas_alerts(judged(samples(*rows, again)))
    if rows[-2:][0][1] is last or all(last[gas] >= rows[-2][1][gas] for gas in FAULT_GASES):
        assert all(after.get(kind, 0) >= status for kind, status in before.items())


@seeded(100)
def test_an_alert_on_a_laboratory_level_stands_for_years_while_the_level_does(rng):
    high = {pick(rng, ["h2", "ch4", "c2h4"]): rng.uniform(130, 2000)}
    days = np.cumsum(rng.choice([1, 30, 365], 12))
    oxygen = [{"o2": rng.choice([1000, 25_000]), "n2": 60_000} for _ in days]
    outcome = judged(
        samples((0, high), *((day, high | air) for day, air in zip(days, oxygen, strict=True)))
    )
    assert min(outcome.statuses()) >= Status.warning
    assert len(outcome.alerts) == 1


@seeded(80)
def test_no_alert_hides_another(rng):
    seed, hours, first, second = rng.integers(2**32), pick(rng, [1, 4, 24]), *rng.uniform(40, 44, 2)
    heat, arc = scaled(FAULT_SHAPES[0], rng.uniform(5, 400)), {"c2h2": rng.uniform(6, 600)}

    def kinds(*steps):
        history = History(50, hours, seed)
        for day, gases in steps:
            history.step(day, **gases)
        return gas_alerts(history.judge())

    both = kinds((first, heat), (second, arc))
    for alone in (kinds((first, heat)), kinds((second, arc))):
        assert alone and all(both.get(kind, 0) >= status for kind, status in alone.items())


@seeded(300)
def test_more_of_a_fault_gas_never_reads_milder(rng):
    readings = (
        samples(*lab_history(rng))
        if rng.random() < 0.7
        else until(faulty(rng, 60).readings(), rng.uniform(38, 60))
    )
    gases = readings.gases.copy()
    gases[
        -rng.integers(1, 3) if readings.source[0] == Source.monitor else -1 :, rng.integers(CO)
    ] += rng.lognormal(2, 2)
    assert judged(replace(readings, gases=gases)).status >= judged(readings).status


@seeded(120)
def test_recorded_work_hides_no_large_rise_and_no_new_acetylene(rng):
    history, work = quiet(rng, 70), pick(rng, [Source.calibration, Source.degassing])
    if work == Source.degassing:
        history.step(0, c2h2=rng.uniform(0, 30)).degas(50, left=0.1, regained=0.15)
    history.event(49.99, work).silence(50 - pick(rng, [0, 10]), 50)
    is_arc = rng.random() < 0.5
    fault = (
        scaled(ARC, rng.uniform(2, 10)) if is_arc else scaled(FAULT_SHAPES[0], rng.uniform(50, 200))
    )
    outcome = history.step(50 + pick(rng, [0, 0.2, 2]), **fault).judge()
    assert outcome.notices("acetylene" if is_arc else "gassing")[-1].status == Status.alarm


@seeded(40)
def test_an_alarm_that_stood_at_a_degassing_ends_only_by_close(rng):
    history = quiet(rng, 300).ramp(40, 50, **scaled(FAULT_SHAPES[0], rng.uniform(8, 60)))
    history.degas(52, regained=0.3)
    if rng.random() < 0.5:
        history.event(51.99, Source.degassing)
    outcome = history.event(290.01, Source.close).judge()
    assert outcome.statuses(50, 290) == {Status.alarm}
    assert not outcome.standing


@seeded(60)
def test_a_fault_notifies_again_as_it_doubles_and_not_once_it_is_steady(rng):
    gas, rate = pick(rng, ["h2", "ch4", "c2h4", "c2h2"]), rng.uniform(1, 8)
    history = quiet(rng, 200).ramp(40, 120, **{gas: rate * (6 if gas == "h2" else 1)})
    outcome = history.judge()
    notices = outcome.notices("acetylene" if gas == "c2h2" else "gassing")
    told = history.oil[[*(notice.row for notice in notices), -1], GASES.index(gas)]
    told = np.maximum(told, 50 if gas != "c2h2" else 0)  # Below typical, a doubling is no news.
    daily_rise = rate * (6 if gas == "h2" else 1)
    assert (told[1:] <= 2.2 * told[:-1] + 2 * daily_rise).all()
    assert len(notices) <= 10
    assert day_of(outcome.notices()[-1]) < 125


@seeded(40)
def test_a_fault_that_speeds_up_notifies_again(rng):
    history = quiet(rng, 80).step(0, c2h4=250).ramp(40, c2h4=2.5).ramp(70, c2h4=rng.uniform(10, 14))
    assert [n for n in history.judge().notices("gassing") if 70 < day_of(n) < 80]


@seeded(60)
def test_a_large_coherent_jump_alarms_at_once(rng):
    history = quiet(rng, 60).step(50, **scaled(pick(rng, FAULT_SHAPES), rng.uniform(150, 900)))
    outcome = judged(history.readings().take(np.arange(np.searchsorted(history.days, 50) + 1)))
    assert outcome.status == Status.alarm
    assert outcome.assessments.quality[-1] == Quality.good


@seeded(30)
def test_a_smaller_jump_in_the_last_reading_is_kept_for_the_silence_page(rng):
    history = quiet(rng, 60).step(50, c2h2=rng.uniform(6, 15))
    readings = history.readings().take(np.arange(np.searchsorted(history.days, 50) + 1))
    outcome = judged(readings)
    assert not outcome.alerts and outcome.status == Status.caution
    assert f"to {figure(readings.gases[-1, C2H2])} ppm" in unconfirmed_jump(outcome.states[0])
    assert not unconfirmed_jump(judged(until(readings, 49)).states[0])


@seeded(40)
def test_a_held_value_never_confirms_itself(rng):
    gas, polls = pick(rng, FAULT_GASES), pick(rng, [3, 12])
    measured = (
        History(12, 1, rng.integers(2**32))
        .spike(rng.uniform(5, 10), **{gas: rng.uniform(30, 900)})
        .readings()
    )
    held = measured.take(np.repeat(np.arange(len(measured)), polls))
    held = replace(
        held, time_us=held.time_us + np.arange(len(held)) % polls * (60 // polls) * MINUTE_US
    )
    if gas != "h2" and rng.random() < 0.5:  # A quicker hydrogen sensor.
        held.gases[:, 0] += rng.normal(0, 0.5, len(held)).round(1)
    elif rng.random() < 0.5:
        held.gases[:, np.arange(len(GASES)) != GASES.index(gas)] = np.nan
    assert not judged(held).alerts


@seeded(40)
def test_a_loggers_no_data_number_is_not_gas(rng):
    number = pick(rng, [65535, 32767, 9999, 6553.5, 3276.7, 999.9])
    gases = rng.permutation(CO)[: rng.integers(1, 6)] if rng.random() < 0.5 else np.arange(7)

    def misread(ppm):
        ppm[:, gases] = number
        return ppm

    start = pick(rng, [0, 30])
    outcome = quiet(rng, 60).misread(start, 40, misread).judge()
    assert not outcome.notices()
    assert not start or outcome.statuses(30, 40) == {Status.unknown}


@seeded(60)
def test_too_little_evidence_is_unknown_and_says_what_is_missing(rng):
    absent = rng.permutation(CO)[: rng.integers(1, 6)]
    readings = samples((0, {}), (365, {})) if rng.random() < 0.5 else History(30, 4).readings()
    readings.gases[-1, absent] = np.nan
    outcome = judged(readings)
    assert outcome.status == Status.unknown
    assert ", ".join(FORMULAS[gas] for gas in sorted(absent)) in outcome.reasons


def test_a_monitor_is_judged_on_the_gases_that_it_usually_sends():
    history = History(30)
    history.oil[:, 1:CO] = np.nan
    assert history.judge().statuses() == {Status.normal}
    history.oil[:, 0] = np.nan
    assert history.judge().statuses() == {Status.unknown}


NUMBER, TIME = r"([\d,.]+)", r"(\d{4}-\d\d-\d\d(?: \d\d:\d\d)?)"
QUOTED = re.compile(rf"{NUMBER} ppm (?:on |\((?:monitor|laboratory), ){TIME}")
RISE = re.compile(
    rf"rose from {NUMBER} ppm on {TIME}.* to {NUMBER} ppm on {TIME}.*\({NUMBER} ppm/day"
)


def minute_of(text):
    return to_time_us(datetime.fromisoformat(text).replace(tzinfo=UTC)) // MINUTE_US


def number(text):
    return float(text.replace(",", ""))


@seeded(150)
def test_every_figure_is_a_real_reading_or_follows_from_those_named(rng):
    outcome = eventful(rng).judge() if rng.random() < 0.7 else judged(samples(*lab_history(rng)))
    readings = outcome.readings
    sentences = [text for alert in outcome.alerts for text in alert.reasons]
    for text in sentences + explain(outcome.states[0], outcome.fleet.defaults):
        assert "nan" not in text.split() and "inf" not in text.split()
        for ppm, time in QUOTED.findall(text):
            real = readings.gases[readings.time_us // MINUTE_US == minute_of(time)]
            if (gas := text.split()[0]) in FORMULAS:
                real = real[:, FORMULAS.index(gas)]
            assert np.isclose(real, number(ppm), rtol=5e-4, atol=0.051).any(), text
        if found := RISE.search(text):
            days = (minute_of(found[4]) - minute_of(found[2])) / 1440
            rate = (number(found[3]) - number(found[1])) / days
            assert number(found[5]) == pytest.approx(rate, rel=0.02, abs=0.11), text


def test_a_step_is_told_as_a_step_for_as_long_as_it_stands():
    outcome = History(120).step(60, c2h2=12, h2=15).judge()
    assert (
        "(within 8 h)" in outcome.alerts[0].reasons[0]
        or "(within 4 h)" in outcome.alerts[0].reasons[0]
    )
    assert outcome.reasons.startswith(outcome.alerts[0].reasons[0])


@seeded(20)
def test_a_suspect_reading_is_shown_as_trusted_only_if_later_ones_confirm_it(rng):
    history = quiet(rng, 60).step(30, c2h4=rng.uniform(40, 90)).spike(50, ch4=rng.uniform(40, 90))
    _, assessed, _ = judge_history(history.readings(), default_model(), Fleet())
    assert np.flatnonzero(assessed.quality).tolist() == [np.searchsorted(history.days, 50)]


@seeded(80)
def test_a_close_covers_only_what_its_author_saw(rng):
    rows = lab_history(rng)
    shown = judged(samples(*rows))
    day, last = rows[-1]
    close = (
        day + 9,
        Source.close,
        dict(zip(GASES, accepted_levels(shown.states[0]), strict=False)),
    )
    assert not judged(samples(*rows, close)).standing
    # A worse sample, taken before the close, arrives after it.
    worse = max(ppm["c2h2"] for _, ppm in rows) * 2 + 20
    late = (day + 5, last | {"c2h2": worse})
    assert judged(samples(*rows, late, close)).standing["acetylene"] == Status.alarm
    assert not judged(samples(*rows, late, close[:2])).standing
