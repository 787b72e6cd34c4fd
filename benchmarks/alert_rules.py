"""The engine and two usual rules, each as a function from one series to the times it notifies."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from models.engine.judge import judge
from models.engine.state import new_states
from models.gases import C2H4, O2
from models.learning.model import default_model
from models.readings import DAY_US, Readings
from models.standards.limits import limits_for
from models.units import Fleet
from models.verdicts import Alert, Assessments

FLEET = Fleet()
MAKERS_ETHYLENE_PPM_PER_DAY = 0.5


def run_engine(readings: Readings) -> tuple[Assessments, list[Alert]]:
    return judge(new_states(len(readings.transformers)), readings, default_model(), FLEET)[1:]


def gas_notices(alerts: list[Alert]) -> list[Alert]:
    return [
        alert
        for alert in alerts
        if alert.state == "firing" and alert.kind not in ("monitor", "moisture")
    ]


def ieee_table_2(series: Readings) -> NDArray[np.int64]:
    """Notify when two readings in a row put a gas above Table 2. It takes two to clear, too."""
    over = series.gases[:, :O2] > limits_for(FLEET.defaults).warning
    before = np.vstack([np.zeros_like(over[:1]), over[:-1]])
    raised, cleared = (over & before).any(axis=1), ~(over | before).any(axis=1)
    decided = np.maximum.accumulate(np.where(raised | cleared, np.arange(len(series)), 0))
    return _edges(series, raised[decided])


def weekly_ethylene(series: Readings) -> NDArray[np.int64]:
    """Notify whenever the last day's median ethylene starts to outrun 0.5 ppm/day over a week."""
    ethylene = pl.Series(series.gases[:, C2H4]).fill_nan(None)
    daily = ethylene.rolling_median_by(pl.Series(series.time_us), f"{DAY_US}i").to_numpy()
    week_ago = np.searchsorted(series.time_us, series.time_us - 7 * DAY_US)
    return _edges(series, daily - daily[week_ago] > 7 * MAKERS_ETHYLENE_PPM_PER_DAY)


def _edges(series: Readings, over: NDArray[np.bool_]) -> NDArray[np.int64]:
    return series.time_us[np.diff(over.astype(int), prepend=0) > 0]


BASELINES = {"IEEE Table 2": ieee_table_2, "7-day ethylene": weekly_ethylene}
