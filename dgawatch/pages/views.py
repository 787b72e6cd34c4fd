"""The two views that pages and reports share: an overview, and one transformer or sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from dgawatch.pages.duval import duval_figures
from dgawatch.pages.frame import chart, paragraph, render, table
from dgawatch.pages.trends import GAS_LABELS, History, trend_figure
from models.channels import OIL_CHANNELS
from models.classical.opinions import METHOD_TITLES, ZONE_MEANINGS, second_opinions
from models.classical.triangles import triangle_1_points
from models.gases import CO, FAULTS, NO_FAULT
from models.readings import Source, to_datetime
from models.standards.limits import Limits, figure, gas_statuses, limits_for
from models.units import UnitSettings
from models.verdicts import Alert, Quality, Status

SYMBOLS = {"normal": "✓", "caution": "●", "unknown": "?", "warning": "▲", "alarm": "◆"}
MOST_ALERTS_LISTED = 200
MOST_READINGS_LISTED = 30
TRACK_POINTS = 40


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What is said now about one transformer or one sample."""

    name: str
    link: str
    """Where its own view is, or "" if it has none."""
    status: Status
    reasons: Sequence[str]
    time: datetime | None
    gases: NDArray[np.float64]
    settings: UnitSettings
    fault: int
    probabilities: NDArray[np.floating]
    tags: Sequence[str] = ()
    """Short facts shown beside the name, such as its namespace."""
    ieee_status: int = 0
    """1 to 3, or 0 with no laboratory sample."""
    next_sample_due: datetime | None = None
    rates: NDArray[np.floating] | None = None
    days_to_limit: NDArray[np.floating] | None = None
    methods: dict[str, str | None] | None = None
    """Worked out from `gases` if not given."""

    @property
    def fault_name(self) -> str | None:
        return None if self.fault == NO_FAULT else FAULTS[self.fault]

    @property
    def has_probabilities(self) -> bool:
        """A Duval triangle names the fault where the model does not apply, and gives none."""
        return bool(np.isfinite(self.probabilities).all())

    @property
    def levels(self) -> list[Status]:
        levels = gas_statuses(self.gases, self.settings)
        if self.rates is not None:
            # Where there is a trend the alarm level is higher than a lone sample's.
            below = self.gases[: len(levels)] < limits_for(self.settings).alarm
            levels[below & (levels == Status.alarm)] = Status.warning
        return list(map(Status, levels.tolist()))


def overview(
    title: str,
    statuses: NDArray[np.uint8],
    shown: Sequence[Verdict],
    *,
    noun: str = "Transformer",
    subtitle: str = "",
    **extras: Any,
) -> Markup:
    """Count all `statuses`, and list the verdicts `shown`. overview.html names the extras."""
    counts = dict(zip(Status, np.bincount(statuses, minlength=len(Status)).tolist(), strict=True))
    values = {"title": title, "subtitle": subtitle, "noun": noun, "counts": counts, "shown": shown}
    return render_view("overview.html", **values, **extras)


def detail(
    verdict: Verdict,
    history: History | None,
    alerts: Sequence[Alert],
    *,
    back: str,
    buckets: int,
    notices: Sequence[str] = (),
    open_alerts: str = "",
) -> Markup:
    methods = verdict.methods
    if methods is None:
        answers = second_opinions(verdict.gases[None], verdict.settings.detection_limits_ppm)
        methods = {method: zones[0] for method, zones in answers.items()}
    trends = ""
    points, captions = verdict.gases[None], [when(verdict.time)]
    if history and len(history.time_us):
        trends = trend_chart(history, alerts, limits_for(verdict.settings), buckets)
        earlier, dates = _track(history)
        points, captions = np.vstack([earlier, points[:, :CO]]), dates + captions
    has_place = verdict.settings.suits_model and np.isfinite(triangle_1_points(points)).any()
    return render_view(
        "detail.html",
        verdict=verdict,
        back=back,
        notices=notices,
        open_alerts=open_alerts,
        trends=trends,
        trends_end=when(to_datetime(history.time_us[-1])) if history and trends else "",
        duval=duval_charts(points, captions, track=True) if has_place else [],
        has_gases=np.isfinite(verdict.gases).any(),
        has_track=len(points) > 1,
        methods={METHOD_TITLES[method]: zone for method, zone in methods.items()},
        alerts=alert_table(alerts),
        readings=_reading_table(history) if history and trends else "",
    )


def trend_chart(history: History, alerts: Sequence[Alert], limits: Limits, buckets: int) -> Markup:
    trends = trend_figure(history, alerts, limits, buckets)
    return chart(trends, "Status and each gas over time, with limits and alerts")


def duval_charts(gases: NDArray[np.float64], captions: Sequence[str], track: bool) -> list[Markup]:
    titles = ("Duval triangle 1", "Duval pentagon 1")
    return list(map(chart, duval_figures(gases, captions, track), titles, strict=True))


def alert_table(alerts: Sequence[Alert], links: dict[str, str] | None = None) -> Markup:
    """List the latest alerts, newest first; with `links`, name and link their transformers."""
    latest = [(to_datetime(alert.time_us), alert) for alert in alerts[-MOST_ALERTS_LISTED:][::-1]]
    return render_view("alerts.html", latest=latest, total=len(alerts), links=links)


def _reading_table(history: History) -> Markup:
    """The chart's newest points as text, for a keyboard, a screen reader or no JavaScript."""
    values = history.gases[:, : len(GAS_LABELS)]
    header = ["Sampled", "Source", "Status", "Quality", *GAS_LABELS]
    oil = np.empty((len(values), 0)) if history.oil is None else history.oil
    measured = np.flatnonzero(np.isfinite(oil).any(axis=0))
    header += [f"{OIL_CHANNELS[n].label}, {OIL_CHANNELS[n].unit}" for n in measured]
    rows = [
        [
            when(to_datetime(history.time_us[row])),
            Source(history.source[row]).name,
            Status(history.status[row]).name,
            Quality(history.quality[row]).name,
            *map(_number, [*values[row], *oil[row, measured]]),
        ]
        for row in range(len(values))[::-1][:MOST_READINGS_LISTED]
    ]
    more = f"These are the latest {len(rows)} of {len(values):,}." * (len(values) > len(rows))
    return table(header, rows) + paragraph(more)


def when(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M}" if time else ""


def _number(value: float, signed: bool = False) -> str:
    if not np.isfinite(value):
        return "–"
    text = figure(value)
    return "+" + text if signed and value > 0 and text != "0" else text.replace("-", "−")


def render_view(template: str, **values: Any) -> Markup:
    names = {"gas_labels": GAS_LABELS, "faults": FAULTS, "meanings": ZONE_MEANINGS}
    return render(template, symbols=SYMBOLS, when=when, number=_number, **names, **values)


def _track(history: History) -> tuple[NDArray[np.float64], list[str]]:
    """Return the gases' medians over runs of trusted readings, since single ones are too noisy.

    The runs shorten toward the present, so that a new fault shows at the end of a long history.
    """
    complete = ~np.isnan(history.gases[:, :CO]).any(axis=1)
    rows = np.flatnonzero(history.trusted & complete & (history.source <= Source.lab))
    from_end = np.unique(np.linspace(0, 1, TRACK_POINTS + 1) ** 3 * len(rows) // 1).astype(int)
    runs = [run for run in np.split(rows, len(rows) - from_end[::-1]) if len(run)]
    medians = np.array([np.median(history.gases[run, :CO], axis=0) for run in runs])
    dates = [when(to_datetime(history.time_us[run[len(run) // 2]])) for run in runs]
    return medians.reshape(-1, CO), dates
