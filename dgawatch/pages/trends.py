"""What the trend chart shows: status and alerts above a panel for each gas. trends.js draws it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dgawatch.pages.history import FEW_READINGS, History, silences
from dgawatch.pages.thinning import thin
from models.channels import GAS_CHANNELS, OIL_CHANNELS
from models.gases import JUDGED_GASES
from models.readings import DAY_US, MICROSECOND, Source
from models.standards.limits import Limits, figure
from models.verdicts import Alert, Status
from stream.site_clock import SiteClock

SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
GAS_LABELS = tuple(gas.label.translate(SUBSCRIPTS) for gas in GAS_CHANNELS[: len(JUDGED_GASES)])
TIERS = ("caution", "warning", "alarm")
MOST_MARKED = 500

type Series = dict[str, Any]
"""`x` is milliseconds on the site's own clock. A `y` of null breaks the line."""


def trend_figure(
    history: History, alerts: Sequence[Alert], limits: Limits, buckets: int, clock: SiteClock
) -> dict[str, Any]:
    wall_ms = _wall_ms(history.time_us, history.source == Source.lab, clock)
    return {
        "zone": str(clock),
        "names": {} if history.knows_sources else {"monitor": "sample", "lab": "sample"},
        "span": [wall_ms.min(), wall_ms.max()],
        "status": _status(history, wall_ms, buckets),
        "marks": list(_marks(history, wall_ms, alerts, clock)),
        "panels": list(_panels(history, wall_ms, limits, buckets)),
    }


def _wall_ms(
    time_us: NDArray[np.int64], is_lab: NDArray[np.bool_], clock: SiteClock
) -> NDArray[np.int64]:
    if (offset := clock.zone.utcoffset(None)) is not None:
        wall_us = time_us + offset // MICROSECOND
    else:
        local = pl.Series(time_us).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(str(clock))
        wall_us = local.dt.replace_time_zone(None).to_physical().to_numpy()
    return np.where(is_lab & (time_us % DAY_US == 0), time_us, wall_us) // 1000


def _status(history: History, wall_ms: NDArray[np.int64], buckets: int) -> Series:
    rows, status = history.statuses
    steps = np.flatnonzero(np.diff(status, prepend=-1))
    steps = np.append(steps, np.arange(len(rows))[-1:])
    steps = steps[thin(history.time_us[rows[steps]], status[steps].astype(float), buckets)]
    return {"x": wall_ms[rows[steps]], "y": status[steps], "names": list(Status.__members__)}


def _marks(
    history: History, wall_ms: NDArray[np.int64], alerts: Sequence[Alert], clock: SiteClock
) -> Iterator[Series]:
    raised = [alert for alert in alerts if alert.state == "firing"][-MOST_MARKED:]
    time_us = np.array([alert.time_us for alert in raised], np.int64)
    is_lab = np.isin(time_us, list(history.lab_times_us))
    yield {
        "kind": "alert",
        "x": _wall_ms(time_us, is_lab, clock),
        "y": [alert.status for alert in raised],
        "text": [clock.in_text(" ".join([f"{a.kind} alert.", *a.reasons[:1]])) for a in raised],
    }
    events = np.flatnonzero(~history.sampled)[-MOST_MARKED:]
    yield {
        "kind": "event",
        "x": wall_ms[events],
        "y": history.status[events],
        "text": [Source(source).name for source in history.source[events]],
    }


def _panels(
    history: History, wall_ms: NDArray[np.int64], limits: Limits, buckets: int
) -> Iterator[dict[str, Any]]:
    """Yield each channel that was ever measured. A doubt about the gases is none about the oil."""
    curves = [
        (label, "ppm", values, history.trusted, {t: getattr(limits, t)[gas] for t in TIERS})
        for gas, (label, values) in enumerate(zip(GAS_LABELS, history.gases.T, strict=False))
    ]
    if history.oil is not None:
        pairs = zip(OIL_CHANNELS, history.oil.T, strict=True)
        curves += [(each.label, each.unit, values, history.sampled, {}) for each, values in pairs]
    is_lab = history.source == Source.lab
    for label, unit, values, trusted, tiers in curves:
        measured = history.sampled & ~np.isnan(values)
        kinds = {
            "untrusted": (measured & ~trusted, buckets // 6),
            "monitor": (measured & trusted & ~is_lab, buckets),
            "lab": (measured & trusted & is_lab, buckets // 6),
        }
        series = [
            _series(kind, history.time_us[where], wall_ms[where], values[where], most)
            for kind, (where, most) in kinds.items()
            if where.any()
        ]
        passable = [(tier, ppm, figure(ppm)) for tier, ppm in tiers.items() if np.isfinite(ppm)]
        if series:
            yield {"label": label, "unit": unit, "limits": passable, "series": series}


def _series(
    kind: str,
    time_us: NDArray[np.int64],
    wall_ms: NDArray[np.int64],
    values: NDArray[np.float64],
    buckets: int,
) -> Series:
    rows = thin(time_us, values, buckets)
    x, y, is_dense = wall_ms[rows], values[rows].round(3), len(time_us) > FEW_READINGS
    if kind == "monitor":
        # Break the line where readings stopped, so that silence does not look like data.
        breaks = np.unique(np.searchsorted(rows, silences(time_us), "right"))
        x, y = np.insert(x, breaks, x[breaks]), np.insert(y, breaks, np.nan)
    return {"kind": kind, "x": x, "y": y, "isDense": is_dense}
