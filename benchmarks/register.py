"""Notices on a register of laboratory samples, against labels from published limits.

They are model-labelled, from the numbers alone. The engine does not use Doernenburg's limits.
"""

from typing import Any

import numpy as np

from benchmarks.alert_rules import FLEET, gas_notices, run_engine
from models.classical.ratio_methods import DOERNENBURG_L1_PPM
from models.classical.triangles import triangle_2
from models.classical.zones import is_one_of
from models.gases import C2H4, CO
from models.readings import DAY_US, YEAR_DAYS, Readings, Source
from models.standards.limits import limits_for
from models.verdicts import Quality, Status

QUIET_PPM = {"Table 2": limits_for(FLEET.defaults).warning[:CO], "L1": DOERNENBURG_L1_PPM[:CO]}
"""A unit is quiet if no sample ever passes these: IEEE's for a breathing unit, or Doernenburg's."""
GASSING_PPM = np.array([200, 240, 260, 100, 5])
"""Twice L1, but four times for ethane, which healthy oil makes, and more than a trace of C2H2."""


def on_tap_changers(samples: Readings) -> dict[str, Any]:
    """Healthy: switching gas by triangle 2, or little ethylene. Heating: much, in a hot zone."""
    assessments, alerts = run_engine(samples)
    judged = (assessments.quality == Quality.good) & (samples.source == Source.lab)
    zones, ethylene = triangle_2(samples.gases), samples.gases[:, C2H4]
    healthy = judged & (is_one_of(zones, "N", "D1") | (ethylene < 50))
    heating = judged & is_one_of(zones, "T2", "T3", "X3") & (ethylene >= 200)
    alerted = assessments.status >= Status.warning
    return {
        "test": "tap changers",
        "samples": int(judged.sum()),
        "notices": len(gas_notices(alerts)),
        "healthy samples": int(healthy.sum()),
        "healthy with an alert": int((healthy & alerted).sum()),
        "heating samples": int(heating.sum()),
        "heating with an alert": int((heating & alerted).sum()),
    }


def on_register(samples: Readings) -> dict[str, Any]:
    assessments, alerts = run_engine(samples)
    notices, gases = gas_notices(alerts), samples.gases[:, :CO]
    units = range(len(samples.transformers))
    years = np.array([np.ptp(samples.time_us[samples.unit == unit]) for unit in units])
    years = years / (YEAR_DAYS * DAY_US)
    quiet: dict[str, Any] = {}
    for name, limits in QUIET_PPM.items():
        is_quiet = ~np.isin(units, samples.unit[(gases > limits).any(axis=1)])
        count = sum(bool(is_quiet[samples.unit[notice.row]]) for notice in notices)
        quiet |= {
            f"years within {name}": round(years[is_quiet].sum()),
            f"notices within {name}": count,
        }
    judged = assessments.quality != Quality.duplicate
    gassing, alerted = (
        judged & (gases > GASSING_PPM).any(axis=1),
        assessments.status >= Status.warning,
    )
    return {
        "test": "laboratory register",
        "samples": int(judged.sum()),
        "units": len(units),
        "notices": len(notices),
        "samples that notify": len({notice.row for notice in notices}),
        **quiet,
        "gassing samples": int(gassing.sum()),
        "with an alert": int((gassing & alerted).sum()),
    }
