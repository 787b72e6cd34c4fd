"""The trend chart: status and alerts above one panel per gas, on a shared time axis."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgawatch.pages.frame import Figure, plot_text
from dgawatch.pages.thinning import thin
from models.gases import JUDGED_GASES
from models.limits import Limits, figure
from models.readings import Source
from models.verdicts import Alert, Status

GAS_LABELS = ("H₂", "CH₄", "C₂H₆", "C₂H₄", "C₂H₂", "CO", "CO₂")
STATUS_COLOURS = ("#1b7443", "#a88400", "#6b7684", "#e06a00", "#bd1626")
LINE_COLOUR, FAINT_COLOUR, GRID_COLOUR = "#1f5fa8", "#8a94a1", "#edf0f4"
LIMIT_DASHES = {Status.caution: "dot", Status.warning: "dash", Status.alarm: "solid"}
PANEL_PIXELS, GAP_PIXELS = 82, 12
MARGIN = {"l": 92, "r": 96, "t": 36, "b": 28}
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
    trusted: NDArray[np.bool_]


def trend_figure(history: History, alerts: Sequence[Alert], limits: Limits, buckets: int) -> Figure:
    measured = [g for g in range(len(JUDGED_GASES)) if not np.isnan(history.gases[:, g]).all()]
    height = (len(measured) + 1) * (PANEL_PIXELS + GAP_PIXELS) - GAP_PIXELS

    def panel(number: int, **more: Any) -> dict[str, Any]:
        top = 1 - number * (PANEL_PIXELS + GAP_PIXELS) / height
        domain = [max(top - PANEL_PIXELS / height, 0), top]
        shared = {"fixedrange": True, "gridcolor": GRID_COLOUR, "tickfont": {"size": 11}}
        return {"domain": domain, "zerolinecolor": "#c6cdd6", **shared, **more}

    names = [status.name for status in Status]
    layout = _frame(height, last_axis=f"y{len(measured) + 1}" if measured else "y") | {
        "yaxis": panel(0, tickvals=list(Status), ticktext=names, range=[-0.6, 4.6], zeroline=False),
        "yaxis20": {"visible": False, "range": [0, 1], "fixedrange": True},
    }
    traces = _status_traces(history, alerts[-MOST_ALERTS_MARKED:], buckets)
    for number, gas in enumerate(measured, 1):
        axis = f"y{number + 1}"
        layout[f"yaxis{number + 1}"] = panel(number, nticks=4)
        traces += [trace | {"yaxis": axis} for trace in _gas_traces(history, gas, buckets)]
        title = f"<b>{GAS_LABELS[gas]}</b>"
        layout["annotations"].append(_label(title, f"{axis} domain", 0, 0.5, xshift=-86))
        levels = {status: getattr(limits, status.name)[gas] for status in LIMIT_DASHES}
        layout["meta"]["limits"][axis] = list(levels.values())
        for status, ppm in levels.items():
            colour = STATUS_COLOURS[status]
            line = {"color": colour, "width": 1, "dash": LIMIT_DASHES[status]}
            ends = {"xref": "paper", "x0": 0, "x1": 1, "yref": axis, "y0": ppm, "y1": ppm}
            layout["shapes"].append({"type": "line", "line": line, **ends})
            font = {"size": 10, "color": colour}
            text = f"{status.name} {figure(ppm)}"
            layout["annotations"].append(_label(text, axis, 1, ppm, font=font, xshift=2))
    listed = set()
    for trace in traces:
        group = trace.get("legendgroup")
        trace["showlegend"] = group is not None and group not in listed
        listed.add(group)
    return {"data": traces, "layout": layout}


def _frame(height: int, last_axis: str) -> dict[str, Any]:
    spans = [(7, "day", "Week"), (1, "month", "Month"), (1, "year", "Year")]
    buttons = [{"count": count, "step": step, "label": label} for count, step, label in spans]
    return {
        "height": height + MARGIN["t"] + MARGIN["b"],
        "margin": MARGIN | {"autoexpand": False},
        "hovermode": "closest",
        "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1.004, "yanchor": "bottom"},
        "modebar": {"orientation": "v"},
        "xaxis": {
            "type": "date",
            "anchor": last_axis,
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


def _label(text: str, yref: str, x: float, y: float, **more: Any) -> dict[str, Any]:
    place = {"xref": "paper", "x": x, "xanchor": "left", "yref": yref, "y": y}
    return {"text": text, "showarrow": False, **place, **more}


def _points(name: str, symbol: str, colour: object, size: int, **more: Any) -> dict[str, Any]:
    marker = {"symbol": symbol, "color": colour, "size": size}
    return {"mode": "markers", "name": name, "legendgroup": name, "marker": marker, **more}


def _status_traces(history: History, alerts: Sequence[Alert], buckets: int) -> list[dict[str, Any]]:
    changes = np.flatnonzero(np.diff(history.status, prepend=-1))
    rows = np.union1d(changes, len(history.status) - 1)
    rows = rows[thin(history.time_us[rows], history.status[rows].astype(float), buckets)]
    steps = {"x": history.time_us[rows] // 1000, "y": history.status[rows]}
    line = {"shape": "hv", "color": "#3d4957", "width": 1.5}
    traces = [{"mode": "lines", "line": line, "hoverinfo": "skip", **steps}]

    raised = [alert for alert in alerts if alert.state == "firing"]
    resolved = [alert for alert in alerts if alert.state == "resolved"]
    for name, symbol, group in (
        ("resolved", "circle-open", resolved),
        ("alert", "triangle-up", raised),
    ):
        traces.append(
            _points(
                name,
                symbol,
                [STATUS_COLOURS[alert.status] for alert in group],
                8 + 4 * (group is raised),
            )
            | {
                "x": [alert.time_us // 1000 for alert in group],
                "y": [alert.status for alert in group],
                "text": [_alert_text(alert) for alert in group],
                "hovertemplate": "%{x}<br>%{text}<extra></extra>",
            }
        )
    # One trace draws a line through every panel for each alert; shapes would be far slower.
    traces.append(
        {
            "x": np.repeat([alert.time_us // 1000 for alert in raised], 3),
            "y": [0, 1, None] * len(raised),
            "yaxis": "y20",
            "mode": "lines",
            "line": {"color": "rgba(61,73,87,0.35)", "width": 1, "dash": "dot"},
            "hoverinfo": "skip",
        }
    )
    events = np.flatnonzero(history.source >= Source.acknowledge)[-MOST_ALERTS_MARKED:]
    traces.append(
        _points(
            "operator event",
            "square",
            LINE_COLOUR,
            7,
            hovertemplate="%{x}<br>%{text}<extra></extra>",
        )
        | {
            "x": history.time_us[events] // 1000,
            "y": history.status[events],
            "text": [Source(source).name for source in history.source[events]],
        }
    )
    return [trace for trace in traces if len(trace["x"])]


def _alert_text(alert: Alert) -> str:
    lines = [line for reason in alert.reasons[:3] for line in textwrap.wrap(reason, 70)]
    return "<br>".join([f"<b>{alert.kind} alert {alert.state}</b>", *map(plot_text, lines)])


def _gas_traces(history: History, gas: int, buckets: int) -> list[dict[str, Any]]:
    values = np.ascontiguousarray(history.gases[:, gas])
    measured, lab = ~np.isnan(values), history.source == Source.lab
    hover = f"%{{x}}<br>{GAS_LABELS[gas]} %{{y}} ppm"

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

    trusted = measured & history.trusted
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
