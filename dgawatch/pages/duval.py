"""Duval's triangle 1 and pentagon 1, with a transformer's track or a file's samples on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgawatch.pages.frame import Figure, plot_text
from dgawatch.pages.trends import GAS_LABELS
from models.classical import pentagons, triangles
from models.classical.opinions import ZONE_MEANINGS

ZONE_COLOURS = {
    **{"PD": "#cdb9e6", "D1": "#d5e6f7", "D2": "#b3d0ee", "DT": "#e6e0ee", "S": "#e1eedd"},
    **{"T1": "#fdf3cd", "T2": "#fcdfb8", "T3": "#f7c5b4"},
}
# The zones too thin to hold their names.
TRIANGLE_LABELS = {"PD": (58, 86), "T1": (61, 77), "T2": (73, 56.5), "DT": (72, 11), "D2": (46, 18)}
PENTAGON_LABELS = {"PD": (-5.5, 28.5), "S": (-16, 14)}


def duval_figures(gases: NDArray[np.float64], captions: Sequence[str], track: bool) -> list[Figure]:
    """Return both figures. A track joins the points, oldest first, and marks the last."""
    triangle = _figure(
        triangles.TRIANGLE_1_ZONES,
        TRIANGLE_LABELS,
        dict(zip(triangles.TRIANGLE_1_GASES, triangles.TRIANGLE_1_CORNERS.tolist(), strict=True)),
        _marks(triangles.triangle_1_points(gases), captions, track),
    )
    pentagon = _figure(
        pentagons.PENTAGON_1_ZONES,
        PENTAGON_LABELS,
        dict(zip(pentagons.PENTAGON_GASES, pentagons.PENTAGON_CORNERS, strict=True)),
        _marks(pentagons.pentagon_points(gases), captions, track),
    )
    return [triangle, pentagon]


def _marks(
    points: NDArray[np.float64], captions: Sequence[str], track: bool
) -> list[dict[str, Any]]:
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    x, y = points[rows].round(2).T
    text = [plot_text(captions[row]) for row in rows.tolist()]
    dots = {"x": x, "y": y, "text": text, "hoverinfo": "text", "mode": "markers"}
    if not track:
        return [dots | {"marker": {"size": 6, "color": "#17212e", "opacity": 0.6}}]
    ageing = {"size": 4, "color": rows, "colorscale": [[0, "#9db7d6"], [1, "#123c6e"]]}
    line = {"color": "rgba(31,95,168,0.35)", "width": 1}
    star = {"symbol": "star", "size": 15, "color": "#17212e", "line": {"color": "#fff", "width": 1}}
    return [
        dots | {"mode": "lines+markers", "marker": ageing, "line": line},
        dots | {"x": x[-1:], "y": y[-1:], "text": text[-1:], "marker": star},
    ]


def _figure(
    zones: dict[str, Any],
    label_places: dict[str, Any],
    corners: dict[int, Any],
    marks: list[dict[str, Any]],
) -> Figure:
    areas, labels = [], []
    for zone, outline in zones.items():
        x, y = np.round([*outline, outline[0]], 2).T
        fill = {"fill": "toself", "fillcolor": ZONE_COLOURS[zone], "hoveron": "fills"}
        line = {"mode": "lines", "line": {"color": "#fff", "width": 1}}
        hover = {"text": f"{zone}: {ZONE_MEANINGS[zone]}", "hoverinfo": "text"}
        areas.append({"x": x, "y": y, **fill, **line, **hover})
        x, y = label_places.get(zone) or (x[1:].mean(), y[1:].mean())
        labels.append((x, y, zone))
    places = np.array(list(corners.values()))
    centre = places.mean(axis=0)
    for gas, (x, y) in zip(corners, centre + 1.14 * (places - centre), strict=True):
        labels.append((x, y, f"<b>{GAS_LABELS[gas]}</b>"))
    x, y, text = zip(*labels, strict=True)
    names = {"x": x, "y": y, "text": text, "mode": "text", "hoverinfo": "skip"}
    low, high = (centre + 1.27 * (bound - centre) for bound in (places.min(0), places.max(0)))
    axis = {"visible": False, "fixedrange": True}
    return {
        "data": [*areas, names, *marks],
        "layout": {
            "height": 300,
            "margin": dict.fromkeys("lrtb", 0),
            "showlegend": False,
            "xaxis": axis | {"range": [low[0], high[0]]},
            "yaxis": axis | {"range": [low[1], high[1]], "scaleanchor": "x"},
        },
    }
