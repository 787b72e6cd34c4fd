"""Does gassing follow the load? That is a note on where to look, and sets no status."""

import math

from models.engine.compiled import compiled, divide
from models.engine.state import FROM_MONITOR, Record
from models.gases import C2H4, CH4

HOT_OIL_GASES = 1 << CH4 | 1 << C2H4
MEMORY_DAYS = 45.0
LEAST_DAYS, LEAST_CORRELATION = 10.0, 0.6
SURE_T = 4.0
"""Student's t. It is high because the question is asked again every day."""
LEAST_VARIATION = 0.1
"""The daily heating must vary by this share for there to be anything to follow."""


@compiled
def follow_load(state: Record, seen: Record, load: float) -> None:
    """Set each day's gain of methane and ethylene against its heating, the square of the load."""
    sums = state.load
    if state.opened_day == seen.day and sums.day_count:
        heating = sums.day_total / sums.day_count
        if state.witnesses[FROM_MONITOR].rising & HOT_OIL_GASES and sums.yesterday > 0:
            gain = 0.0
            for gas in (CH4, C2H4):
                gain += state.tracks[gas].daily[0] - state.tracks[gas].daily[1]
            if 0.5 < state.daily_day[0] - state.daily_day[1] < 1.5:
                # From one day's mean to the next is half of each day.
                _learn(sums, (heating + sums.yesterday) / 2, gain)
        sums.yesterday, sums.day_total, sums.day_count = heating, 0, 0
    if not math.isnan(load):
        sums.day_total += load * load
        sums.day_count += 1


@compiled
def _learn(sums: Record, heating: float, gain: float) -> None:
    sums.days = min(sums.days + 1, MEMORY_DAYS)
    weight, x, y = 1 / sums.days, heating - sums.heating, gain - sums.gain
    sums.heating += weight * x
    sums.gain += weight * y
    sums.heating_variance = (1 - weight) * (sums.heating_variance + weight * x * x)
    sums.gain_variance = (1 - weight) * (sums.gain_variance + weight * y * y)
    sums.covariance = (1 - weight) * (sums.covariance + weight * x * y)
    r = divide(sums.covariance, math.sqrt(sums.heating_variance * sums.gain_variance))
    is_sure = r * math.sqrt(max(sums.days - 2, 0)) > SURE_T * math.sqrt(max(1 - r * r, 0.0))
    varies = sums.heating_variance > (LEAST_VARIATION * sums.heating) ** 2
    sums.is_followed = sums.days >= LEAST_DAYS and varies and is_sure and r >= LEAST_CORRELATION
