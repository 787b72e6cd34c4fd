"""The DGA status of IEEE C57.104-2019, 1 to 3, for the latest laboratory sample.

It is shown beside dgawatch's own status, and neither depends on the other.
"""

import math

from models.engine.compiled import compiled, fill, has
from models.engine.evidence import NEWEST_KEPT, days_back
from models.engine.state import FROM_LAB, GAS_COUNT, Record
from models.readings import YEAR_DAYS

TYPICAL, HIGH, CHANGE, RATE = range(4)
"""Tables 1 to 4."""
# A rate needs three samples over 4 to 24 months, and has stricter limits from 10. Each span allows
# for the shortest or longest that so many calendar months can be.
LEAST_SAMPLES = 3
SHORTEST_DAYS, LONG_DAYS, LONGEST_DAYS = 120.0, 303.0, 731.0
ROUNDING = 1e-6
"""Values are kept to seven digits, and one that equals a limit passes."""


@compiled
def judge_ieee(state: Record, rules: Record, seen: Record) -> None:
    beyond = state.ieee_findings
    fill(beyond, 0)
    for gas in range(GAS_COUNT):
        own, bit = state.witnesses[FROM_LAB].gases[gas], 1 << gas
        state.ieee_rates[gas] = math.nan
        if not has(seen.trusted, gas):
            continue
        slack = ROUNDING * own.ppm
        beyond[TYPICAL] |= bit if seen.ppm[gas] > rules.ieee[TYPICAL][gas] else 0
        beyond[HIGH] |= bit if seen.ppm[gas] > rules.ieee[HIGH][gas] else 0
        if own.logged > 1 and own.ppm - own.log_ppm[1] > rules.ieee[CHANGE][gas] + slack:
            beyond[CHANGE] |= bit
        count = 1
        while count < min(own.logged, NEWEST_KEPT) and days_back(own, count) <= LONGEST_DAYS:
            count += 1
        span = days_back(own, count - 1)
        if count >= LEAST_SAMPLES and span >= SHORTEST_DAYS:
            rate = YEAR_DAYS * _slope(own, count)
            state.ieee_rates[gas], state.ieee_samples[gas] = rate, count
            beyond[RATE] |= bit if rate > rules.ieee[RATE + (span >= LONG_DAYS)][gas] + slack else 0
    if beyond[HIGH] or beyond[RATE]:
        state.ieee_status = 3
    elif beyond[TYPICAL] or beyond[CHANGE]:
        state.ieee_status = 2
    else:  # One gas can show a fault, but it takes all five to show none.
        state.ieee_status = 0 if state.witnesses[FROM_LAB].lacking else 1


@compiled
def _slope(own: Record, count: int) -> float:
    """Return the least-squares slope through the newest samples, in ppm a day."""
    days = total = squares = products = 0.0
    for index in range(count):
        day, ppm = -days_back(own, index), own.log_ppm[index] - own.ppm
        days, total = days + day, total + ppm
        squares, products = squares + day * day, products + day * ppm
    return (count * products - days * total) / (count * squares - days * days)
