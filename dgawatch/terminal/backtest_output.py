"""Present a backtest: its alerts, and the time spent in each status."""

import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgawatch.files.backtesting import Backtest
from dgawatch.output import printable
from models.engine.snapshot import explain
from models.readings import DAY_US, Readings, Source, to_datetime
from models.verdicts import Alert, Assessments, Quality, Status, by_transformer
from stream.site_clock import SiteClock

MOST_QUIET_UNITS_LISTED = 50
WRITTEN_TIME = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d)(?: UTC)?")


def records(alerts: list[Alert]) -> Iterator[dict[str, Any]]:
    for alert in alerts:
        yield {
            "transformer": alert.transformer,
            "time": to_datetime(alert.time_us),
            "kind": alert.kind,
            "state": alert.state,
            "status": alert.status.name,
            "fault": alert.fault,
            "reasons": alert.reasons,
        }


def days_in_status(readings: Readings, assessments: Assessments) -> NDArray[np.float64]:
    """Return each transformer's days in each `Status`. The readings are oldest first."""
    count = len(readings.transformers)
    order = np.argsort(readings.unit.astype(np.min_scalar_type(count)), kind="stable")
    ends = np.cumsum(np.bincount(readings.unit, minlength=count))
    days = np.zeros((count, len(Status)))
    for start in range(0, len(order), 2**18):  # In pieces, to bound the memory.
        rows = order[start : start + 2**18 + 1]
        status, spans = assessments.status[rows], np.diff(readings.time_us[rows]) / DAY_US
        unit = np.searchsorted(ends, np.arange(start, start + len(rows)), side="right")
        spans[unit[1:] != unit[:-1]] = 0
        # Silence is only found out by the reading that ends it.
        silent = (spans > 1) & (status[1:] == Status.unknown)
        held = np.where(silent, np.maximum(status[:-1], Status.unknown), status[:-1])
        np.add.at(days.ravel(), unit[:-1] * len(Status) + held, spans)
    return days


def print_text(run: Backtest, clock: SiteClock) -> None:
    readings, assessments, alerts, states, fleet = run
    with_dates = _keeping_dates(readings, clock)
    alerts_of = by_transformer(alerts)
    days = days_in_status(readings, assessments)
    names = readings.transformers
    every_unit = len(names) <= MOST_QUIET_UNITS_LISTED
    for unit, name in sorted(enumerate(names), key=lambda pair: pair[1]):
        if not (every_unit or name in alerts_of):
            continue
        lines = [printable(name)]
        for alert in alerts_of.get(name, ()):
            lines += _alert_lines(alert)
        if name not in alerts_of:
            lines.append("  No alerts.")
        lines.append(f"  Time in each status: {_shares(days[unit])}")
        lines.append(f"  At the last reading: {Status(states['status'][unit]).name.upper()}")
        if every_unit:
            lines += (
                f"    - {reason}" for reason in explain(states[unit], fleet.settings_for(name))
            )
        sys.stdout.write(with_dates("\n".join(lines)) + "\n\n")

    firing = [alert for alert in alerts if alert.state == "firing"]
    about_monitors = sum(alert.kind == "monitor" for alert in firing)
    first, last = (with_dates(_minute(readings.time_us[end])) for end in (0, -1))
    print(f"Readings: {len(readings):,}, from {first} to {last} (all times are UTC)")
    qualities = np.bincount(assessments.quality, minlength=len(Quality))
    print("Quality:", ", ".join(f"{qualities[q]:,} {q.name}" for q in Quality if qualities[q]))
    print(f"Notices: {len(firing) - about_monitors:,} about gas, {about_monitors:,} about monitors")
    if len(names) > 1:
        print(
            f"Transformers: {len(names):,}, of which {len(names) - len(alerts_of):,} had no alert"
        )
        print(f"Time in each status: {_shares(days.sum(axis=0))}")


def _keeping_dates(readings: Readings, clock: SiteClock) -> Callable[[str], str]:
    """A sample's bare date is the site's midnight, which in UTC can be the day before."""
    times_us = np.unique(readings.time_us[readings.source == Source.lab])
    dates = {
        _minute(time_us): str(day)
        for time_us in times_us[times_us % DAY_US != 0].tolist()
        if (day := clock.bare_date(to_datetime(time_us)))
    }
    return partial(WRITTEN_TIME.sub, lambda found: dates.get(found[1], found[0]))


def _alert_lines(alert: Alert) -> list[str]:
    when = _minute(alert.time_us)
    if alert.state == "resolved":
        ending = "ended" if alert.closed else "resolved"
        return [f"  {when}  {alert.kind} alert {ending}. {' '.join(alert.reasons)}"]
    fault = f", likely {alert.fault}" if alert.fault else ""
    heading = f"  {when}  {alert.status.name.upper()}, {alert.kind} alert{fault}"
    return [heading, *(f"    - {reason}" for reason in alert.reasons)]


def _shares(days: NDArray[np.float64]) -> str:
    total = days.sum()
    shares = (f"{s.name} {days[s]:,.1f} days ({days[s] / total:.1%})" for s in Status if days[s])
    return ", ".join(shares) or "none, with a single reading"


def _minute(time_us: int | np.integer) -> str:
    return f"{to_datetime(time_us):%Y-%m-%d %H:%M}"
