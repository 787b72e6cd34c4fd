"""Duval's triangle 1 and pentagon 1, with a transformer's track or a file's samples on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike, NDArray

from dgawatch.pages.frame import render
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
HEIGHT = 300


def duval_charts(gases: NDArray[np.float64], captions: Sequence[str], track: bool) -> list[Markup]:
    """Return both as SVG. A track joins the points, oldest first, and marks the last."""
    triangle = _figure(
        triangles.TRIANGLE_1_ZONES,
        TRIANGLE_LABELS,
        dict(zip(triangles.TRIANGLE_1_GASES, triangles.TRIANGLE_1_CORNERS.tolist(), strict=True)),
        triangles.triangle_1_points(gases),
    )
    pentagon = _figure(
        pentagons.PENTAGON_1_ZONES,
        PENTAGON_LABELS,
        dict(zip(pentagons.PENTAGON_GASES, pentagons.PENTAGON_CORNERS, strict=True)),
        pentagons.pentagon_points(gases),
    )
    return [
        render("duval.html", title=title, captions=captions, track=track, **figure)
        for title, figure in (("Duval triangle 1", triangle), ("Duval pentagon 1", pentagon))
    ]


def _figure(
    zones: dict[str, Any],
    label_places: dict[str, Any],
    corners: dict[int, Any],
    points: NDArray[np.float64],
) -> dict[str, Any]:
    places = np.array(list(corners.values()))
    centre = places.mean(axis=0)
    low, high = (centre + 1.27 * (bound - centre) for bound in (places.min(0), places.max(0)))
    scale = HEIGHT / (high - low)[1]

    def drawn(at: ArrayLike) -> Any:
        return (np.subtract(at, (low[0], high[1])) * (scale, -scale)).round(1).tolist()

    rows = np.flatnonzero(np.isfinite(points).all(axis=1)).tolist()
    names = [GAS_LABELS[gas] for gas in corners]
    return {
        "size": (round((high - low)[0] * scale), HEIGHT),
        "zones": [
            {
                "name": zone,
                "meaning": ZONE_MEANINGS[zone],
                "colour": ZONE_COLOURS[zone],
                "outline": drawn(outline),
                "label": drawn(label_places.get(zone) or np.mean(outline, axis=0)),
            }
            for zone, outline in zones.items()
        ],
        "corners": dict(zip(names, drawn(centre + 1.14 * (places - centre)), strict=True)),
        "dots": dict(zip(rows, drawn(points[rows]), strict=True)),
    }
