"""The two views that pages and reports share: an overview, and one transformer or sample."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from dgawatch.pages.duval import duval_charts
from dgawatch.pages.form_words import in_form_words
from dgawatch.pages.frame import as_script, render
from dgawatch.pages.history import History
from dgawatch.pages.present import with_since
from dgawatch.pages.readings import Stretch
from dgawatch.pages.timeline import Moment, newest_first
from dgawatch.pages.trends import GAS_LABELS, trend_figure
from dgawatch.pages.verdict import Verdict, Witness
from models.channels import OIL_CHANNELS
from models.classical.opinions import METHOD_TITLES, ZONE_MEANINGS, second_opinions
from models.classical.triangles import triangle_1_points
from models.gases import CO, FAULTS, JUDGED_GASES
from models.readings import Source, to_datetime, to_time_us
from models.standards.limits import Limits, figure, limits_for
from models.verdicts import Alert, Status
from stream.site_clock import SiteClock

SYMBOLS = {"normal": "✓", "caution": "●", "unknown": "?", "warning": "▲", "alarm": "◆"}
MOST_LISTED = 200
TRACK_POINTS = 40
ONE_READING = timedelta(hours=1)
"""A monitor may send its gases one by one. Values this close share a time."""


@dataclass(frozen=True)
class Past:
    history: History
    alerts: Sequence[Alert]
    timeline: Sequence[Moment]
    readings: Stretch


def overview(
    title: str,
    counts: Mapping[Status, int],
    shown: Sequence[Verdict],
    clock: SiteClock,
    *,
    noun: str = "Transformer",
    subtitle: str = "",
    **extras: Any,
) -> Markup:
    """List the verdicts `shown` under the `counts`. overview.html names the extras."""
    values = {"title": title, "subtitle": subtitle, "noun": noun, "counts": counts, "shown": shown}
    return render_view("overview.html", clock, **values, **extras)


def status_counts(statuses: NDArray[np.uint8]) -> dict[Status, int]:
    return dict(zip(Status, np.bincount(statuses, minlength=len(Status)).tolist(), strict=True))


def detail(
    verdict: Verdict, past: Past | None, clock: SiteClock, buckets: int, **extras: Any
) -> Markup:
    """detail.html names the extras."""
    past = past if past and len(past.history.time_us) else None
    verdict = with_since(verdict, past.history) if past else verdict
    limits = limits_for(verdict.settings)
    lab_times_us = past.history.lab_times_us if past else set()
    lab_times_us = lab_times_us | {
        to_time_us(time)
        for witness in verdict.witnesses
        for time in witness.times
        if time and witness.may_be_bare_date
    }
    return render_view(
        "detail.html",
        clock,
        verdict=verdict,
        past=past,
        sampled=lambda time: clock.sample(time, to_time_us(time) in lab_times_us),
        trends=past and trend_chart(past.history, past.alerts, limits, buckets, clock),
        trends_end=past and to_datetime(past.history.time_us[-1]),
        duval=_duval(verdict, past.history if past else None, clock),
        methods=_methods(verdict),
        rates=_rates(verdict),
        timeline=newest_first(past.timeline)[:MOST_LISTED] if past else [],
        channels=_channels(past.readings) if past else {},
        **extras,
    )


def trend_chart(
    history: History, alerts: Sequence[Alert], limits: Limits, buckets: int, clock: SiteClock
) -> Markup:
    data = as_script(trend_figure(history, alerts, limits, buckets, clock), "trends")
    return Markup('<div class="chart trends">{}</div>').format(data)


def alert_table(
    alerts: Sequence[Alert], links: dict[str, str], lab_times_us: Collection[int], clock: SiteClock
) -> Markup:
    """List the latest alerts of many transformers, newest first."""
    latest = [
        (clock.sample(to_datetime(alert.time_us), alert.time_us in lab_times_us), alert)
        for alert in alerts[-MOST_LISTED:][::-1]
    ]
    return render_view("alerts.html", clock, latest=latest, total=len(alerts), links=links)


def render_view(template: str, clock: SiteClock, **values: Any) -> Markup:
    names = {"gas_labels": GAS_LABELS, "faults": FAULTS, "meanings": ZONE_MEANINGS}
    helpers = {"clock": clock, "number": _number, "is_older": _is_older}
    helpers["in_form_words"] = in_form_words
    return render(template, symbols=SYMBOLS, **helpers, **names, **values)


def _number(value: float | None, signed: bool = False) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    text = figure(value)
    return "+" + text if signed and value > 0 and text != "0" else text.replace("-", "−")


def _is_older(time: datetime | None, witness: Witness) -> bool:
    return bool(time and witness.newest and witness.newest - time > ONE_READING)


def _channels(stretch: Stretch) -> dict[str, str]:
    """Return the heading of each column of readings, by its name."""
    measured = {name for reading in stretch.readings for name in reading.values}
    oil = {c.name: f"{c.label}, {c.unit}" for c in OIL_CHANNELS if c.name in measured}
    return dict(zip(JUDGED_GASES, GAS_LABELS, strict=True)) | oil


def _rates(verdict: Verdict) -> dict[str, NDArray[np.floating]]:
    """Return the rates over each span that has any."""
    if verdict.rates is None or not verdict.witnesses:
        return {}
    spans = ["1 day", "7 days", "30 days"]
    if np.isnan(verdict.rates[:-1]).all():  # Sparse readings fill only the last.
        spans[-1] = "Latest"
    return {s: row for s, row in zip(spans, verdict.rates, strict=True) if np.isfinite(row).any()}


def _methods(verdict: Verdict) -> dict[str, Sequence[str | None]]:
    """Return each method's answer for each witness."""
    if verdict.methods is not None:
        return {METHOD_TITLES[method]: [zone] for method, zone in verdict.methods.items()}
    if not verdict.witnesses:
        return {}
    gases = np.array([witness.gases for witness in verdict.witnesses])
    answers = second_opinions(gases, verdict.settings.detection_limits_ppm)
    return {METHOD_TITLES[method]: list(zones) for method, zones in answers.items()}


def _duval(verdict: Verdict, history: History | None, clock: SiteClock) -> tuple[Any, str] | None:
    """Return the two figures and their note. The track is one witness's, as two would zigzag."""
    if not (verdict.settings.suits_model and (witness := verdict.worst_witness)):
        return None
    star = f"{witness.label} {clock.sample(witness.newest, witness.may_be_bare_date)}".strip()
    points, captions = witness.gases[None, :CO], [star]
    if history:
        earlier, times_us = _track(history, witness)
        points = np.vstack([earlier, points])
        captions[:0] = [clock.sample(to_datetime(t), witness.may_be_bare_date) for t in times_us]
    if not np.isfinite(triangle_1_points(points)).any():
        return None
    note = "The track darkens with time. " * (len(points) > 2) + f"The star: {star}."
    return duval_charts(points, captions, track=True), note


def _track(history: History, witness: Witness) -> tuple[NDArray[np.float64], list[int]]:
    """Return the gases' medians over runs of trusted readings, since single ones are too noisy.

    The runs shorten toward the present, so that a new fault shows at the end of a long history.
    """
    complete = ~np.isnan(history.gases[:, :CO]).any(axis=1)
    rows = np.flatnonzero(history.trusted & complete & (history.source == Source[witness.source]))
    from_end = np.unique(np.linspace(0, 1, TRACK_POINTS + 1) ** 3 * len(rows) // 1).astype(int)
    runs = [run for run in np.split(rows, len(rows) - from_end[::-1]) if len(run)]
    medians = np.array([np.median(history.gases[run, :CO], axis=0) for run in runs])
    return medians.reshape(-1, CO), [history.time_us[run[len(run) // 2]] for run in runs]
