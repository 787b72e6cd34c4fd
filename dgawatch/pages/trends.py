"""The trend chart: status and alerts above one panel per gas, on a shared time axis."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgawatch.pages.frame import Figure, plot_text
from dgawatch.pages.thinning import thin
from models.channels import GAS_CHANNELS, OIL_CHANNELS
from models.gases import JUDGED_GASES
from models.readings import DAY_US, HOUR_US, Source
from models.standards.limits import Limits, figure
from models.verdicts import Alert, Quality, Status

SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
GAS_LABELS = tuple(gas.label.translate(SUBSCRIPTS) for gas in GAS_CHANNELS[: len(JUDGED_GASES)])
STATUS_COLOURS = ("#1b7443", "#a88400", "#6b7684", "#e06a00", "#bd1626")
LINE_COLOUR, FAINT_COLOUR, GRID_COLOUR = "#1f5fa8", "#8a94a1", "#edf0f4"
LIMIT_DASHES = {Status.caution: "dot", Status.warning: "dash", Status.alarm: "solid"}
LIMIT_SAMPLES = {Status.caution: "···", Status.warning: "- -", Status.alarm: "—"}
PANEL_PIXELS, GAP_PIXELS = 68, 26
MARGIN = {"l": 62, "r": 14, "t": 32, "b": 64}
MOST_ALERTS_MARKED = 500
FEW_READINGS = 60
GAP_INTERVALS = 8


@dataclass(frozen=True)
class History:
    """One transformer's readings and operator events, oldest first."""

    time_us: NDArray[np.int64]
    gases: NDArray[np.float64]
    source: NDArray[np.uint8]
    status: NDArray[np.uint8]
    quality: NDArray[np.uint8]
    oil: NDArray[np.float64] | None = None
    """A column for each of `OIL_CHANNELS`."""

    @property
    def trusted(self) -> NDArray[np.bool_]:
        return (self.quality == Quality.good) | (self.quality == Quality.late)


@dataclass(frozen=True)
class Curve:
    label: str
    unit: str
    values: NDArray[np.float64]
    trusted: NDArray[np.bool_]
    levels: dict[Status, float]


def _curves(history: History, limits: Limits) -> Iterator[Curve]:
    """Yield each channel that was ever measured. A doubt about the gases is none about the oil."""
    sampled = history.source <= Source.lab  # A close carries levels, which are no readings.
    curves = [
        Curve(
            label,
            "ppm",
            values,
            history.trusted,
            {s: ppm for s in LIMIT_DASHES if np.isfinite(ppm := getattr(limits, s.name)[gas])},
        )
        for gas, (label, values) in enumerate(zip(GAS_LABELS, history.gases.T, strict=False))
    ]
    if history.oil is not None:
        pairs = zip(OIL_CHANNELS, history.oil.T, strict=True)
        curves += [Curve(each.label, each.unit, values, sampled, {}) for each, values in pairs]
    for curve in curves:
        if not np.isnan(values := np.where(sampled, curve.values, np.nan)).all():
            yield replace(curve, values=values)


def trend_figure(history: History, alerts: Sequence[Alert], limits: Limits, buckets: int) -> Figure:
    measured = list(_curves(history, limits))
    height = (len(measured) + 1) * (PANEL_PIXELS + GAP_PIXELS) - GAP_PIXELS

    def panel(number: int, **more: Any) -> dict[str, Any]:
        top = 1 - number * (PANEL_PIXELS + GAP_PIXELS) / height
        domain = [max(top - PANEL_PIXELS / height, 0), top]
        shared = {"fixedrange": True, "gridcolor": GRID_COLOUR, "tickfont": {"size": 11}}
        return {
            "domain": domain,
            "zerolinecolor": "#c6cdd6",
            "ticklabelstandoff": 6,
            **shared,
            **more,
        }

    names = [status.name for status in Status]
    layout = _frame(height, history.time_us[[0, -1]] // 1000)
    layout["yaxis2"] = panel(
        0, tickvals=list(Status), ticktext=names, range=[-0.7, 4.7], zeroline=False
    )
    alerts = alerts[-MOST_ALERTS_MARKED:]
    on_top = [*_status_traces(history, buckets), *_event_traces(history, alerts)]
    traces = [_alert_lines(alerts), *(trace | {"yaxis": "y2"} for trace in on_top)]
    for number, curve in enumerate(measured, 1):
        axis = f"y{number + 2}"
        layout[f"yaxis{number + 2}"] = panel(number, nticks=4)
        traces += [trace | {"yaxis": axis} for trace in _traces(history, curve, buckets)]
        key = [f'<b style="font-size:14px">{curve.label}</b>']
        if curve.levels:
            layout["meta"]["limits"][axis] = list(curve.levels.values())
        else:
            key.append(curve.unit)
        for status, ppm in curve.levels.items():
            colour = STATUS_COLOURS[status]
            line = {"color": colour, "width": 1, "dash": LIMIT_DASHES[status]}
            ends = {"xref": "paper", "x0": 0, "x1": 1, "yref": axis, "y0": ppm, "y1": ppm}
            layout["shapes"].append({"type": "line", "line": line, **ends})
            text = f"{LIMIT_SAMPLES[status]} {status.name} {figure(ppm)}"
            key.append(f'<span style="color:{colour}">{text}</span>')
        layout["annotations"].append(_panel_title("  ".join(key), axis))
    listed = set()
    for trace in traces:
        group = trace.get("legendgroup")
        trace["showlegend"] = group is not None and group not in listed
        trace["cliponaxis"] = False
        listed.add(group)
    return {"data": traces, "layout": layout}


def _frame(height: int, ends_ms: NDArray[np.int64]) -> dict[str, Any]:
    spare_ms = np.clip(np.ptp(ends_ms) // 200, HOUR_US // 1000, DAY_US // 1000)
    spans = [(7, "day", "Week"), (1, "month", "Month"), (1, "year", "Year")]
    buttons = [{"count": count, "step": step, "label": label} for count, step, label in spans]
    return {
        "height": height + MARGIN["t"] + MARGIN["b"],
        "margin": MARGIN | {"autoexpand": False},
        "hovermode": "closest",
        "plot_bgcolor": "rgba(0,0,0,0)",
        # The first axis lies behind all the panels, for lines that run through them.
        "yaxis": {"visible": False, "range": [0, 1], "fixedrange": True},
        "legend": {"orientation": "h", "x": 0, "y": -38 / height, "yanchor": "top"},
        "modebar": {"orientation": "v"},
        "xaxis": {
            "type": "date",
            "range": ends_ms + spare_ms * np.array([-1, 1]),
            "tickangle": 0,
            "gridcolor": GRID_COLOUR,
            "hoverformat": "%Y-%m-%d %H:%M",
            "showspikes": True,
            "spikemode": "across",
            "spikethickness": 1,
            "spikecolor": FAINT_COLOUR,
            "rangeselector": {"buttons": [*buttons, {"step": "all", "label": "All"}], "y": 1.012},
        },
        "shapes": [],
        "annotations": [],
        "meta": {"limits": {}},
    }


def _panel_title(text: str, axis: str) -> dict[str, Any]:
    left = {"xref": "paper", "x": 0, "xanchor": "left", "xshift": -MARGIN["l"]}
    above = {"yref": f"{axis} domain", "y": 1, "yanchor": "bottom", "yshift": 1}
    return {"text": text, "showarrow": False, "font": {"size": 10}, **left, **above}


def _points(name: str, symbol: str, colour: object, size: int) -> dict[str, Any]:
    marker = {"symbol": symbol, "color": colour, "size": size}
    return {"mode": "markers", "name": name, "legendgroup": name, "marker": marker}


def _status_traces(history: History, buckets: int) -> list[dict[str, Any]]:
    # A late reading carries the status of when it arrived, not of when it was taken.
    timely = np.flatnonzero(history.quality != Quality.late)
    rows = np.append(timely[np.diff(history.status[timely], prepend=-1) != 0], timely[-1:])
    rows = rows[thin(history.time_us[rows], history.status[rows].astype(float), buckets)]
    time_ms, statuses = history.time_us[rows] // 1000, history.status[rows]
    plain = {"mode": "lines", "hoverinfo": "skip"}
    step = {"shape": "hv", "color": "#c6cdd6", "width": 1}
    traces = [{"x": time_ms, "y": statuses, "line": step, **plain}]
    newest = {"color": [STATUS_COLOURS[status] for status in statuses[-1:]], "size": 8}
    traces.append(
        {"x": time_ms[-1:], "y": statuses[-1:], "marker": newest, **plain, "mode": "markers"}
    )
    for status in np.unique(statuses[:-1]):
        starts = np.flatnonzero(statuses[:-1] == status)
        x = time_ms[starts[:, None] + (0, 1, 1)].ravel()
        line = {"color": STATUS_COLOURS[status], "width": 5, "simplify": False}
        traces.append({"x": x, "y": [status, status, None] * len(starts), "line": line, **plain})
    return traces


def _event_traces(history: History, alerts: Sequence[Alert]) -> list[dict[str, Any]]:
    raised = [alert for alert in alerts if alert.state == "firing"]
    events = np.flatnonzero(history.source >= Source.close)[-MOST_ALERTS_MARKED:]
    hover = "%{x}<br>%{text}<extra></extra>"
    marks = _points("alert", "triangle-up", [STATUS_COLOURS[a.status] for a in raised], 11)
    marks["marker"]["line"] = {"color": "#fff", "width": 1}
    traces: list[dict[str, Any]] = [
        marks
        | {
            "x": [alert.time_us // 1000 for alert in raised],
            "y": [alert.status for alert in raised],
            "text": [_alert_text(alert) for alert in raised],
        },
        _points("operator event", "square", LINE_COLOUR, 8)
        | {
            "x": history.time_us[events] // 1000,
            "y": history.status[events],
            "text": [Source(source).name for source in history.source[events]],
        },
    ]
    return [trace | {"hovertemplate": hover} for trace in traces if len(trace["x"])]


def _alert_lines(alerts: Sequence[Alert]) -> dict[str, Any]:
    """Mark each gas alert through every panel, in one trace: shapes would be far slower."""
    times = [a.time_us // 1000 for a in alerts if a.state == "firing" and a.kind != "monitor"]
    line = {"color": "rgba(189,22,38,0.22)", "width": 1.5}
    points = {"x": np.repeat(times, 3), "y": [0, 1, None] * len(times)}
    return {"mode": "lines", "line": line, "hoverinfo": "skip", **points}


def _alert_text(alert: Alert) -> str:
    lines = [line for reason in alert.reasons[:3] for line in textwrap.wrap(reason, 70)]
    return "<br>".join([f"<b>{alert.kind} alert</b>", *map(plot_text, lines)])


def _traces(history: History, curve: Curve, buckets: int) -> list[dict[str, Any]]:
    values = curve.values
    measured, lab = ~np.isnan(values), history.source == Source.lab
    hover = f"%{{x}}<br>{curve.label} %{{y}} {curve.unit}"

    def series(where: NDArray[np.bool_], buckets: int, note: str = "") -> dict[str, Any]:
        time_us, ppm = history.time_us[where], values[where]
        rows = thin(time_us, ppm, buckets)
        x, y = time_us[rows] // 1000, ppm[rows].round(3)
        if len(time_us) > FEW_READINGS and not note:
            # Break the line where readings stopped, so that silence does not look like data.
            steps = np.diff(time_us)
            gaps = np.flatnonzero(steps > GAP_INTERVALS * np.percentile(steps, 90))
            breaks = np.unique(np.searchsorted(rows, gaps, "right"))
            x, y = np.insert(x, breaks, x[breaks]), np.insert(y, breaks, np.nan)
        return {"x": x, "y": y, "hovertemplate": f"{hover}{note}<extra></extra>"}

    trusted = measured & curve.trusted
    line = {"color": LINE_COLOUR, "width": 1.3}
    mode = "lines" if np.count_nonzero(trusted & ~lab) > FEW_READINGS else "lines+markers"
    traces = [
        _points("not trusted", "x-thin-open", FAINT_COLOUR, 4)
        | series(measured & ~trusted, buckets // 6, ", not trusted"),
        {"mode": mode, "line": line, "marker": {"size": 5}} | series(trusted & ~lab, buckets),
        _points("laboratory", "diamond", "#17212e", 7)
        | series(trusted & lab, buckets // 6, ", laboratory"),
    ]
    return [trace for trace in traces if len(trace["x"])]
