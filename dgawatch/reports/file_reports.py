"""The pages' views of a backtest or a file of samples, as one self-contained HTML file."""

import shlex
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from dgawatch.files.backtesting import Backtest
from dgawatch.files.reader import Samples
from dgawatch.output import said
from dgawatch.pages import views
from dgawatch.pages.duval import duval_charts
from dgawatch.pages.frame import paragraph, render, write_views
from dgawatch.pages.history import History
from dgawatch.pages.present import verdict_of, with_lead
from dgawatch.pages.readings import stretch
from dgawatch.pages.timeline import moments_of
from dgawatch.pages.trends import FEW_READINGS
from dgawatch.pages.verdict import Verdict, Witness
from dgawatch.settings import load_settings
from models.diagnosis.lone_sample import SampleDiagnoses
from models.engine.snapshot import snapshot
from models.gases import JUDGED_GASES, NO_FAULT
from models.readings import Source, to_datetime, to_time_us
from models.standards.limits import limits_for
from models.units import Fleet
from models.verdicts import Quality, Status, by_transformer
from stream.site_clock import SiteClock

MOST_LISTED = 2000
MOST_DETAILED = 100
MOST_SAMPLE_TRENDS = 10
READINGS_IN_ALL, MOST_READINGS = 5000, 500
BUCKETS_IN_ALL, MOST_BUCKETS = 15_000, 1500


def write_backtest_report(path: Path, run: Backtest, clock: SiteClock) -> None:
    """Report each transformer as it stood at its last reading, worst first."""
    readings, assessments, alerts, states, fleet = run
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
            readings.take(rows).remarks,
        )
        own, listed = alerts_of[names[unit]], min(READINGS_IN_ALL // len(detailed), MOST_READINGS)
        past = views.Past(
            history, own, list(moments_of(history, own)), stretch(history, clock, listed)
        )
        pages["" if alone else unit] = views.detail(
            with_lead(verdicts[unit], states[unit]), past, clock, buckets, back="#" * (not alone)
        )
    if not alone:
        lab_times_us = set(readings.time_us[readings.source == Source.lab].tolist())
        first, last = (
            clock.sample(to_datetime(time_us), time_us in lab_times_us)
            for time_us in (readings.time_us.min(), readings.time_us.max())
        )
        links = {verdict.name: verdict.link for verdict in verdicts.values()}
        pages[""] = views.overview(
            "Backtest",
            views.status_counts(now.status),
            [verdicts[unit] for unit in order],
            clock,
            subtitle=f"{len(readings):,} readings from {first} to {last}. "
            "Each status is as of that transformer's last reading.",
            more=_left_out(len(names), "transformers", "Give --transformer NAME for another."),
            sections=[("Alerts", views.alert_table(alerts, links, lab_times_us, clock))],
        )
    _write(path, "Backtest", pages, clock)


def write_diagnosis_report(
    path: Path, samples: Samples, diagnoses: SampleDiagnoses, fleet: Fleet, clock: SiteClock
) -> None:
    """Report each row as a lone sample, worst first, with trends where the rows have dates."""
    order = np.argsort(-diagnoses.status.astype(int), kind="stable")[:MOST_LISTED].tolist()
    verdicts = {}
    for rank, row in enumerate(order):
        name = samples.transformers[samples.unit[row]]
        settings, gases = fleet.settings_for(name), samples.gases[row, : len(JUDGED_GASES)]
        verdicts[row] = Verdict(
            name=f"{name}, line {samples.lines[row]}",
            link=f"#{row}" if rank < MOST_DETAILED else "",
            status=Status(diagnoses.status[row]),
            reasons=diagnoses.reasons[row],
            settings=settings,
            witnesses=[Witness("sample", gases, [samples.times[row]] * len(gases), settings)],
            fault=diagnoses.fault[row],
            probabilities=diagnoses.probabilities[row],
            methods={method: zones[row] for method, zones in diagnoses.methods.items()},
        )
    alone = len(samples) == 1
    pages = {
        "" if alone else row: views.detail(verdict, None, clock, 0, back="#" * (not alone))
        for row, verdict in verdicts.items()
        if verdict.link
    }
    if not alone:
        faulty = [row for row in order if diagnoses.fault[row] != NO_FAULT]
        captions = [verdicts[row].name for row in faulty]
        pages[""] = views.overview(
            "Diagnosis",
            views.status_counts(diagnoses.status),
            list(verdicts.values()),
            clock,
            noun="Sample",
            subtitle=f"{len(samples):,} samples, each judged by itself with no trend.",
            more=_left_out(len(samples), "samples", "--format csv lists them all."),
            sections=_sample_trends(samples, diagnoses, fleet, order, clock),
            duval=faulty and duval_charts(samples.gases[faulty], captions, track=False),
        )
    _write(path, "Diagnosis", pages, clock)


def _write(path: Path, title: str, pages: dict[Any, Markup], clock: SiteClock) -> None:
    """A report travels without its terminal, so it says how it was made and what was assumed."""
    settings = load_settings()
    command = shlex.join(["dgawatch", *sys.argv[1:]])
    origin = [
        f"Made on {clock.time(datetime.now(UTC))} by: {command}",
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
    samples: Samples,
    diagnoses: SampleDiagnoses,
    fleet: Fleet,
    worst_first: list[int],
    clock: SiteClock,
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
            np.full(
                len(rows), Source.monitor if len(rows) > FEW_READINGS else Source.lab, np.uint8
            ),
            diagnoses.status[rows],
            np.full(len(rows), Quality.good, np.uint8),
            None if samples.oil is None else samples.oil[rows],
            knows_sources=False,
        )
        limits = limits_for(fleet.settings_for(name))
        limits = replace(limits, alarm=limits.lone_alarm)
        chart = views.trend_chart(history, [], limits, MOST_BUCKETS // 3, clock)
        sections.append((f"Trends of {name}, in ppm", chart))
    if len(units) > MOST_SAMPLE_TRENDS:
        shown = (
            f"Trends are drawn for the worst {MOST_SAMPLE_TRENDS} of {len(units):,} transformers."
        )
        sections.append(
            ("Other trends", paragraph(f"{shown} Give --transformer NAME for another."))
        )
    return sections
