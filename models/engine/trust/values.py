"""Signs, in one reading alone, that a number is not a measurement."""

import math

from models.engine.compiled import Values, compiled
from models.engine.state import DROPOUT, GAS_COUNT, GOOD, MISSING, Record
from models.gases import CO, CO2

NO_DATA_NUMBERS = (999.9, 3276.7, 6553.5, 9999.0, 9999.9, 32767.0, 65535.0, 99999.0, 999999.0)
"""What loggers write for "no data": the largest number that fits, or a tenth of it."""
NEAR_SHARE = 0.25
"""A gas that was already this near such a number may really have reached it."""
SUBSTANTIAL_PPM = (10.0, 5.0, 5.0, 5.0, 5.0, 20.0, 100.0)
"""Below these levels a gas may vanish without the instrument being at fault."""
MANY_GASES = 4


@compiled
def take_values(witness: Record, seen: Record, ppm: Values) -> int:
    """Copy a reading's measurements into `seen`, and return which gases it has."""
    reported = 0
    for gas in range(GAS_COUNT):
        value = ppm[gas]
        if value > NO_DATA_NUMBERS[0] - 1 and is_no_data(value, witness.gases[gas].ppm):
            value = math.nan
        seen.ppm[gas] = value
        reported |= (not math.isnan(value)) << gas
    return reported


@compiled
def is_no_data(value: float, last: float) -> bool:
    for number in NO_DATA_NUMBERS:
        if abs(value - number) < 0.01:
            return not abs(value - last) < NEAR_SHARE * value
    return False


@compiled
def has_moved_sharply(gas: int, value: float, last: float) -> bool:
    return abs(value - last) > 0.25 * last + SUBSTANTIAL_PPM[gas] / 2


@compiled
def emptiness(ppm: Values) -> int:
    """Return MISSING or DROPOUT if a reading holds no measurement at all, else GOOD."""
    if 0 < ppm[CO] < ppm[CO2]:  # As in nearly every reading.
        return GOOD
    reported = zeros = same = 0
    for gas in range(GAS_COUNT):
        reported += not math.isnan(ppm[gas])
        zeros += ppm[gas] <= 0
        same += ppm[gas] == ppm[CO]
    # One number in every gas is some other logger's "no data".
    if reported == 0 or (same == reported > CO and ppm[CO] > 0):
        return MISSING
    return DROPOUT if zeros == reported and (zeros >= MANY_GASES or ppm[CO2] <= 0) else GOOD
