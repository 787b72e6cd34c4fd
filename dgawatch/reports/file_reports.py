"""The pages' views of a backtest or a file of samples, as one self-contained HTML file."""

import shlex
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from dgawatch.files.reader import Samples
from dgawatch.output import said
from dgawatch.pages import views
from dgawatch.pages.frame import paragraph, render, write_views
from dgawatch.pages.present import verdict_of
from dgawatch.pages.trends import History
from dgawatch.pages.views import Verdict
from dgawatch.settings import load_settings
from models.diagnosis.lone_sample import SampleDiagnoses
from models.engine.snapshot import snapshot
from models.gases import NO_FAULT
from models.readings import Readings, Source, to_datetime, to_time_us
from models.standards.limits import limits_for
from models.units import Fleet
from models.verdicts import Alert, Assessments, Quality, Status, by_transformer

MOST_LISTED = 2000
MOST_DETAILED = 100
MOST_SAMPLE_TRENDS = 10
BUCKETS_IN_ALL, MOST_BUCKETS = 15_000, 1500


def write_backtest_report(
    path: Path,
    readings: Readings,
    assessments: Assessments,
    alerts: list[Alert],
    states: NDArray[np.void],
    fleet: Fleet,
) -> None:
    """Report each transformer as it stood at its last reading, worst first."""
    names = readings.transformers
    now = snapshot(states, names, fleet)
    alerts_of = by_transformer(alerts)
    worst_alert = [max((a.status for a in alerts_of[name]), default=0) for name in names]
    # A unit that alarmed and has since recovered is what a backtest is run to find.
    worst_ever = np.maximum(worst_alert, now.status)
    standing = np.where(now.status >= Status.warning, now.status, 0).astype(int)
    detailed = set(np.lexsort((-worst_ever, -standing))[:MOST_DETAILED].tolist())
    order = np.lexsort((-worst_ever, -now.status.astype(int)))[:MOST_LISTED].tolist()
    verdicts = {
        unit: verdict_of(
            names[unit],
            f"#{unit}" if unit in detailed else "",
            now,
            unit,
            states[unit],
            fleet,
            tags=[f"Reached {Status(worst_ever[unit]).name} earlier"]
            * int(worst_ever[unit] > max(now.status[unit], Status.unknown)),
        )
        for unit in {*order, *detailed}
    }

    alone = len(names) == 1
    buckets = min(BUCKETS_IN_ALL // len(detailed), MOST_BUCKETS)
    candidates = np.flatnonzero(np.isin(readings.unit, list(detailed)))
    candidates = candidates[np.argsort(readings.unit[candidates], kind="stable")]
    ends = np.searchsorted(readings.unit[candidates], np.arange(len(names) + 1))
    pages = {}
    for unit in detailed:
        rows = candidates[ends[unit] : ends[unit + 1]]
        rows = rows[np.argsort(readings.time_us[rows], kind="stable")]
        history = History(
            readings.time_us[rows],
            readings.gases[rows],
            readings.source[rows],
            assessments.status[rows],
            assessments.quality[rows],
            None if readings.oil is None else readings.oil[rows],
        )
        pages["" if alone else unit] = views.detail(
            verdicts[unit], history, alerts_of[names[unit]], back="#" * (not alone), buckets=buckets
        )
    if not alone:
        first, last = (to_datetime(t) for t in (readings.time_us.min(), readings.time_us.max()))
        links = {verdict.name: verdict.link for verdict in verdicts.values()}
        pages[""] = views.overview(
            "Backtest",
            now.status,
            [verdicts[unit] for unit in order],
            subtitle=f"{len(readings):,} readings from {first:%Y-%m-%d} to {last:%Y-%m-%d}. "
            "Each status is as of that transformer's last reading.",
            more=_left_out(len(names), "transformers", "Give --transformer NAME for another."),
            sections=[("Alerts", views.alert_table(alerts, links))],
        )
    _write(path, "Backtest", pages)


def write_diagnosis_report(
    path: Path, samples: Samples, diagnoses: SampleDiagnoses, fleet: Fleet
) -> None:
    """Report each row as a lone sample, worst first, with trends where the rows have dates."""
    order = np.argsort(-diagnoses.status.astype(int), kind="stable")[:MOST_LISTED].tolist()
    verdicts = {}
    for rank, row in enumerate(order):
        name = samples.transformers[samples.unit[row]]
        verdicts[row] = Verdict(
            name=f"{name}, line {samples.lines[row]}",
            link=f"#{row}" if rank < MOST_DETAILED else "",
            status=Status(diagnoses.status[row]),
            reasons=diagnoses.reasons[row],
            time=samples.times[row],
            gases=samples.gases[row],
            settings=fleet.settings_for(name),
            fault=diagnoses.fault[row],
            probabilities=diagnoses.probabilities[row],
            methods={method: zones[row] for method, zones in diagnoses.methods.items()},
        )
    alone = len(samples) == 1
    pages = {
        "" if alone else row: views.detail(verdict, None, [], back="#" * (not alone), buckets=0)
        for row, verdict in verdicts.items()
        if verdict.link
    }
    if not alone:
        faulty = [row for row in order if diagnoses.fault[row] != NO_FAULT]
        captions = [verdicts[row].name for row in faulty]
        pages[""] = views.overview(
            "Diagnosis",
            diagnoses.status,
            list(verdicts.values()),
            noun="Sample",
            subtitle=f"{len(samples):,} samples, each judged by itself with no trend.",
            more=_left_out(len(samples), "samples", "--format csv lists them all."),
            sections=_sample_trends(samples, diagnoses, fleet, order),
            duval=faulty and views.duval_charts(samples.gases[faulty], captions, track=False),
        )
    _write(path, "Diagnosis", pages)


def _write(path: Path, title: str, pages: dict[Any, Markup]) -> None:
    """A report travels without its terminal, so it says how it was made and what was assumed."""
    settings = load_settings()
    command = shlex.join(["dgawatch", *sys.argv[1:]])
    origin = [
        f"Made on {datetime.now(UTC):%Y-%m-%d %H:%M} UTC by: {command}",
        *(
            f"The setting {n} was {v}."
            for n in ("fleet_file", "timezone")
            if (v := getattr(settings, n))
        ),
    ]
    first_the_overview = {"": pages[""]} | pages
    write_views(
        path, title, render("views.html", views=first_the_overview, origin=origin, notes=said.get())
    )


def _left_out(count: int, plural: str, remedy: str) -> str:
    if count <= MOST_DETAILED:
        return ""
    listed = f"The worst {MOST_LISTED:,} are listed. " if count > MOST_LISTED else ""
    return f"{listed}The worst {MOST_DETAILED} {plural} have pages of their own. {remedy}"


def _sample_trends(
    samples: Samples, diagnoses: SampleDiagnoses, fleet: Fleet, worst_first: list[int]
) -> list[tuple[str, Markup]]:
    dated = np.flatnonzero([time is not None for time in samples.times])
    time_us = np.array([to_time_us(time) for time in samples.times if time], np.int64)
    counts = np.bincount(samples.unit[dated], minlength=len(samples.transformers))
    units = [
        unit
        for unit in dict.fromkeys([*samples.unit[worst_first].tolist(), *range(len(counts))])
        if counts[unit] > 1
    ]
    sections = []
    for unit in units[:MOST_SAMPLE_TRENDS]:
        own = np.flatnonzero(samples.unit[dated] == unit)
        own = own[np.argsort(time_us[own], kind="stable")]
        rows, name = dated[own], samples.transformers[unit]
        history = History(
            time_us[own],
            samples.gases[rows],
            np.full(len(rows), Source.monitor, np.uint8),
            diagnoses.status[rows],
            np.full(len(rows), Quality.good, np.uint8),
            None if samples.oil is None else samples.oil[rows],
        )
        limits = limits_for(fleet.settings_for(name))
        limits = replace(limits, alarm=limits.lone_alarm)
        chart = views.trend_chart(history, [], limits, MOST_BUCKETS // 3)
        sections.append((f"Trends of {name}, in ppm", chart))
    if len(units) > MOST_SAMPLE_TRENDS:
        shown = (
            f"Trends are drawn for the worst {MOST_SAMPLE_TRENDS} of {len(units):,} transformers."
        )
        sections.append(
            ("Other trends", paragraph(f"{shown} Give --transformer NAME for another."))
        )
    return sections
