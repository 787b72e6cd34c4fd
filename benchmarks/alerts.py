"""False notices and detection delays: on real series, on faults added to them, and in simulation.

python -m benchmarks.alerts --series FOLDER --register FILE --tap-changers FILE
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.alert_rules import BASELINES, gas_notices, run_engine
from benchmarks.harness import parser, report
from benchmarks.register import on_register, on_tap_changers
from dgawatch.files.options import Compartment, ReadOptions
from dgawatch.files.reader import read_history
from dgawatch.terminal.backtest_output import days_in_status
from models.gases import C2H2, C2H4, CH4, FAULTS, H2
from models.readings import DAY_US, Readings, to_time_us
from models.verdicts import Alert, Quality, Status
from simulator.fleet import simulate_fleet

Line = dict[str, Any]
YEAR_US = 365.25 * DAY_US
WATCH_DAYS = 30
# Model-labelled stretches without a gap, a degassing, an instrument failure or a real jump.
QUIET = {
    "lancaster_d": (
        ("2011-02-01", "2011-09-30"),
        ("2012-09-01", "2013-01-31"),
        ("2014-01-01", "2014-11-15"),
        ("2015-04-15", "2015-07-09"),
    ),
    "u5a": (("2021-09-15", "2022-10-08"), ("2023-05-15", "2025-03-19")),
    "lancaster_f_daily": (("2011-01-15", "2011-06-20"), ("2013-03-01", "2014-12-31")),
    "lancaster_h_daily": (("2011-04-01", "2012-05-10"), ("2012-11-01", "2014-12-31")),
}


def on_real_series(name: str, series: Readings) -> Line:
    assessments, alerts = run_engine(series)
    days = days_in_status(series, assessments)[0]
    return {
        "test": "real series",
        "series": name,
        "years": round(float(np.ptp(series.time_us) / YEAR_US), 1),
        "gas notices": len(gas_notices(alerts)),
        **{rule: len(notify(series)) for rule, notify in BASELINES.items()},
        "monitor notices": sum(a.kind == "monitor" and a.state == "firing" for a in alerts),
        **{f"{s.name} %": round(float(100 * days[s] / days.sum()), 1) for s in Status},
    }


def with_added_faults(name: str, series: Readings, trials: int, seed: int) -> Iterator[Line]:
    untouched = run_engine(series)[0]
    quiet = np.zeros(len(series), bool)
    for stretch in QUIET[name]:
        first, last = (to_time_us(datetime.fromisoformat(f"{day}T00:00Z")) for day in stretch)
        quiet |= (series.time_us >= first) & (series.time_us <= last - WATCH_DAYS * DAY_US)
    quiet &= untouched.status <= Status.caution
    starts = np.random.default_rng(seed).choice(np.flatnonzero(quiet), trials)
    frequent = series.time_us[starts + 6] - series.time_us[starts] < 1.1 * DAY_US
    measured = untouched.quality != Quality.dropout

    for fault in ("thermal ramp", "acetylene step"):
        delays: dict[str, list[float]] = defaultdict(list)
        names, readings_needed = [], []
        for start in starts:
            faulty = _add_fault(series, measured, start, fault)
            began = series.time_us[start]
            notices = [a for a in gas_notices(run_engine(faulty)[1]) if a.row >= start]
            if fault == "acetylene step":
                notices = [a for a in notices if a.kind == "acetylene"]
            times = {rule: notify(faulty) for rule, notify in BASELINES.items()}
            for rule, when in {"dgawatch": np.array([a.time_us for a in notices]), **times}.items():
                delays[rule].append((when[when >= began] - began).min(initial=2**62) / DAY_US)
            if notices:
                names.append(notices[0].fault or "-")
                readings_needed.append(int(measured[start : notices[0].row + 1].sum()))
        for rule, days in delays.items():
            caught = [day for day in days if day <= WATCH_DAYS]
            line: Line = {"test": fault, "series": name, "rule": rule, "trials": trials}
            line |= {"caught": len(caught), **_spread(caught)}
            if rule == "dgawatch" and frequent.mean() > 0.2:
                line["median days, 4-hourly"] = round(np.median(np.array(days)[frequent]).item(), 1)
            if rule == "dgawatch":
                family = "T" if fault == "thermal ramp" else "D"
                line["named rightly"] = sum(name.startswith(family) for name in names)
                line["most readings"] = max(readings_needed, default=None)
            yield line


def _add_fault(series: Readings, measured: NDArray[np.bool_], start: int, fault: str) -> Readings:
    """Return the series up to a month after `start`, with gas added from then on."""
    days = (series.time_us - series.time_us[start]) / DAY_US
    gases, affected = series.gases.copy(), (days >= 0) & measured
    if fault == "thermal ramp":
        gases[np.ix_(affected, [CH4, C2H4])] += 0.8 * days[affected, None]
    else:
        gases[np.ix_(affected, [H2, C2H2])] += (15.0, 5.0)
    return replace(series, gases=gases).take(np.flatnonzero(days <= WATCH_DAYS))


def in_simulation(transformers: int, years: float, interval_hours: float, seed: int) -> Line:
    end = datetime(2026, 1, 1, tzinfo=UTC)
    simulation = simulate_fleet(
        transformers, 365.25 * years, seed=seed, end=end, interval_hours=interval_hours, faulty=0.24
    )
    readings = simulation.readings
    assessments, alerts = run_engine(readings)
    notices = gas_notices(alerts)
    faults = {
        episode.transformer: episode for episode in simulation.truth if episode.kind in FAULTS
    }
    first: dict[str, Alert] = {}
    false = 0
    for notice in notices:
        fault = faults.get(notice.transformer)
        if fault and fault.start_us <= notice.time_us <= fault.end_us:
            first.setdefault(notice.transformer, notice)
        else:
            false += 1
    cleared_early = 0
    for name, notice in first.items():
        later = slice(notice.row, None)
        during = readings.unit[later] == readings.unit[notice.row]
        during &= readings.time_us[later] <= faults[name].end_us
        cleared_early += bool((assessments.status[later][during] < Status.warning).any())
    return {
        "test": "simulated fleet",
        "hours apart": interval_hours,
        "transformer-years": transformers * years,
        "false notices a year": round(false / (transformers * years), 3),
        "faults": len(faults),
        "missed": len(faults) - len(first),
        "notices a fault": round((len(notices) - false) / len(faults), 1),
        "cleared early": cleared_early,
        **_spread([(a.time_us - faults[name].start_us) / DAY_US for name, a in first.items()]),
        "family named rightly": sum(
            (a.fault or "-")[0] == faults[name].kind[0] for name, a in first.items()
        ),
    }


def _spread(days: list[float]) -> Line:
    figures = np.round(np.percentile(days, (50, 90, 100)), 1).tolist() if days else [None] * 3
    return dict(zip(("median days", "90 % days", "most days"), figures, strict=True))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--series", type=Path, help="folder that holds the four real series")
    options.add_argument("--register", type=Path, help="a file of laboratory samples")
    options.add_argument("--tap-changers", type=Path, help="the same, of tap changers")
    options.add_argument("--trials", type=int, default=200, help="start times for each added fault")
    options.add_argument("--seed", type=int, default=2027, help="of the start times and the fleets")
    chosen = options.parse_args()
    for name in QUIET if chosen.series else ():
        series = read_history(chosen.series / f"{name}.csv", ReadOptions())
        report(on_real_series(name, series), chosen.format)
        for line in with_added_faults(name, series, chosen.trials, chosen.seed):
            report(line, chosen.format)
    if chosen.register:
        report(on_register(read_history(chosen.register, ReadOptions(lab=True))), chosen.format)
    if chosen.tap_changers:
        reading = ReadOptions(lab=True, compartment=Compartment.tap_changer)
        report(on_tap_changers(read_history(chosen.tap_changers, reading)), chosen.format)
    for interval_hours in (1, 4, 24):
        report(in_simulation(500, 2, interval_hours, chosen.seed), chosen.format)


if __name__ == "__main__":
    main()
