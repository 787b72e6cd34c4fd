"""Trust in a value of water, by the same signs as for a gas."""

import numpy as np
from numpy.typing import NDArray

from models.channels import OIL_TEMPERATURE, WATER
from models.engine.compiled import Values, as_stored, compiled
from models.engine.evidence import log_reading
from models.engine.rules import SILENT_INTERVALS
from models.engine.state import DAY_MINUTES, FROM_LAB, FROM_MONITOR, WATER_SLOT, Record
from models.engine.trust.values import is_no_data
from models.readings import MINUTE_US

UNCHANGED_MINUTES = 6 * 60
"""A monitor's unchanged value is a new measurement only beside new gases, or after so long."""
LOST_DAYS = 7.0


def has_lost_water(states: NDArray[np.void] | np.void) -> NDArray[np.bool_]:
    """Whether a monitor that has sent water has gone on reading for a week without it."""
    monitor = states["witnesses"][..., FROM_MONITOR]
    own = monitor["gases"][..., WATER_SLOT]
    days = (monitor["last_us"] // MINUTE_US - own["minute"]) / DAY_MINUTES
    patience = np.maximum(LOST_DAYS, SILENT_INTERVALS * monitor["interval_days"])
    return (own["logged"] > 0) & (days >= patience)


@compiled
def screen_water(state: Record, seen: Record, oil: Values) -> None:
    """Add water to the trusted values. A monitor needs two readings to raise it, as for a gas."""
    witness, water = state.witnesses[seen.source], as_stored(oil[WATER])
    own = witness.gases[WATER_SLOT]
    # Registers write 0 for "not measured", and no fluid in service is quite dry.
    if not water > 0 or is_no_data(oil[WATER], own.ppm):
        return
    is_lab, changed, last = seen.source == FROM_LAB, water != own.ppm, own.ppm
    if not (is_lab or changed or seen.trusted or seen.minute - own.minute >= UNCHANGED_MINUTES):
        return
    days = (seen.minute - own.minute) / DAY_MINUTES if own.logged else 0.0
    own.ppm, own.minute, witness.water_celsius = water, seen.minute, oil[OIL_TEMPERATURE]
    least = water if seen.sparse else min(water, last) if own.logged else 0.0
    log_reading(own)
    seen.trusted |= 1 << WATER_SLOT
    seen.least[WATER_SLOT] = seen.level[WATER_SLOT] = least
    seen.most[WATER_SLOT] = water
    seen.watched_days[WATER_SLOT] = days if is_lab or changed else 0.0
