"""Is a gas, or water, above a limit?"""

from models.engine.compiled import compiled, divide, has
from models.engine.rules import LAB_SCATTER
from models.engine.state import (
    ALARM,
    ALL_GASES,
    FROM_LAB,
    GAS_COUNT,
    NORMAL,
    WARNING,
    WATER_SLOT,
    Record,
)
from models.gases import C2H2, C2H4, CH4
from models.standards.moisture import KELVIN, VERY_WET_PERCENT
from models.standards.tap_changers import AMPLE_PPM, CAUTION_RATIO, ethylene_limits, methane_limit

CLEAR_SHARE = 0.9
CLEAR_DAYS = 1.0
"""A gas stops being high once it has been watched for so long under that share of its limit."""
WATER_CLEAR_DAYS = 7.0
"""Water moves between paper and oil with the temperature, so a cool day proves nothing."""
USUAL_RATIO_DAYS = 730.0
TREND_DAYS, TREND_READINGS = 14.0, 5
"""How long a new monitor must watch before a high level counts as steady."""
BELIEVABLE_FALL_SHARE = 0.6
"""Gas does not vanish, so one sample under this share of the last two needs a second."""


_ethylene_limits, _methane_limit = compiled(ethylene_limits), compiled(methane_limit)


@compiled
def judge_levels(state: Record, rules: Record, seen: Record, finding: Record) -> None:
    witness = state.witnesses[seen.source]
    warnings = rules.lab_warning if seen.source == FROM_LAB else rules.own_warning
    untried = seen.sparse or seen.day - state.connected_day <= TREND_DAYS
    # Most gases are low, and were before.
    low = 0 if rules.breaks_arcs else ALL_GASES & ~witness.over_typical
    for gas in range(GAS_COUNT):
        if (
            max(seen.least[gas], seen.level[gas]) >= rules.caution[gas]
            or witness.gases[gas].high_status
        ):
            low &= ~(1 << gas)
    others = seen.trusted & ~low
    for gas in range(GAS_COUNT):
        if not has(others, gas):
            continue
        own = witness.gases[gas]
        typical, warning, alarm = rules.caution[gas], warnings[gas], rules.alarm[gas]
        if rules.breaks_arcs and gas == C2H4:
            if not has(seen.trusted, C2H2):
                continue
            limits = _ethylene_limits(seen.level[C2H2], witness.usual_ratio)
            typical, warning = min(typical, limits[0]), min(warning, limits[1])
            alarm = min(alarm, limits[2])
            own.high_limit = alarm if own.high_status == ALARM else warning
            _learn_usual_ratio(witness, seen)
            _watch_ratio(state, seen, finding, warning)
        elif rules.breaks_arcs and gas == CH4:
            typical = min(typical, _methane_limit(seen.ppm[C2H4], seen.ppm[C2H2]))
        elif gas != C2H2 and (untried or own.high_status):
            unproven = witness.rising or own.logged < TREND_READINGS
            alarm = (
                rules.lone_alarm[gas] if untried or (unproven and own.high_limit < alarm) else alarm
            )
        _judge_level(state, rules, seen, finding, gas, (typical, warning, alarm))


@compiled
def judge_moisture(state: Record, rules: Record, seen: Record, finding: Record) -> None:
    kelvin = state.witnesses[seen.source].water_celsius + KELVIN
    very_wet = VERY_WET_PERCENT / 100 * 10 ** (rules.saturation[0] - rules.saturation[1] / kelvin)
    typical = very_wet if very_wet < rules.caution[WATER_SLOT] else rules.caution[WATER_SLOT]
    if seen.most[WATER_SLOT] > very_wet:
        seen.watched_days[WATER_SLOT] = 0  # Cold oil has given its water back to the paper.
    limits = typical, rules.warning[WATER_SLOT], rules.alarm[WATER_SLOT]
    _judge_level(state, rules, seen, finding, WATER_SLOT, limits)


@compiled
def _judge_level(
    state: Record,
    rules: Record,
    seen: Record,
    finding: Record,
    gas: int,
    limits: tuple[float, float, float],
) -> None:
    witness, (typical, warning, alarm) = state.witnesses[seen.source], limits
    own, bit = witness.gases[gas], 1 << gas
    if has(witness.over_typical, gas) and not seen.sparse:
        typical *= CLEAR_SHARE
    witness.over_typical = witness.over_typical & ~bit | (seen.level[gas] > typical) << gas
    status = _status(seen.least[gas], warning, alarm)
    if not own.high_status and (
        status == NORMAL or _is_accepted(state, rules, seen, gas, status, warning, alarm)
    ):
        return
    if status < own.high_status:
        # Another column of the tables does not make a laboratory's level any lower.
        limit = alarm if own.high_status == ALARM else warning
        if not _has_fallen(rules, seen, own, gas, own.high_limit if seen.sparse else limit):
            return
        eased = own.high_status == ALARM and seen.most[gas] > CLEAR_SHARE * warning
        status = WARNING if eased else NORMAL
    if status != own.high_status:
        own.high_status, own.high_limit = status, alarm if status == ALARM else warning
    own.low_days, finding.status[gas] = 0, status
    if status == NORMAL:
        finding.no |= bit
    else:
        finding.yes |= bit


@compiled
def _watch_ratio(state: Record, seen: Record, finding: Record, warning: float) -> None:
    """A tap changer can get worse with no more ethylene: a doubled ratio is a new event."""
    witness, ratio = state.witnesses[seen.source], seen.least[C2H4] / max(seen.level[C2H2], 1.0)
    is_known = witness.gases[C2H4].high_status or state.accepted[C2H4]
    if seen.least[C2H4] > warning and not (is_known and ratio < 2 * witness.high_ratio):
        finding.new_event, witness.high_ratio = bool(witness.gases[C2H4].high_status), ratio
        state.accepted[C2H4] = 0


@compiled
def _learn_usual_ratio(witness: Record, seen: Record) -> None:
    """Only from healthy gas, or a slow fault would become the usual."""
    ratio = divide(seen.level[C2H4], seen.level[C2H2])
    if seen.level[C2H2] >= AMPLE_PPM and 0 < ratio <= CAUTION_RATIO:
        weight = (
            min(seen.watched_days[C2H4] / USUAL_RATIO_DAYS, 0.5) if witness.usual_ratio else 1.0
        )
        witness.usual_ratio += weight * (ratio - witness.usual_ratio)


@compiled
def _status(ppm: float, warning: float, alarm: float) -> int:
    return ALARM if ppm >= alarm else WARNING if ppm > warning else NORMAL


@compiled
def _is_accepted(
    state: Record, rules: Record, seen: Record, gas: int, status: int, warning: float, alarm: float
) -> bool:
    """Whether a person has accepted as much gas, give or take its scatter, and no limit is new."""
    accepted = state.accepted[gas]
    within = seen.least[gas] <= (1 + 2 * LAB_SCATTER) * accepted + rules.rise[gas]
    return within and status <= _status(accepted / CLEAR_SHARE, warning, alarm)


@compiled
def _has_fallen(rules: Record, seen: Record, own: Record, gas: int, limit: float) -> bool:
    if seen.most[gas] >= CLEAR_SHARE * limit:
        own.low_days = 0
    elif not seen.sparse:
        days = min(seen.watched_days[gas], CLEAR_DAYS / 2)
        own.low_days += days * (CLEAR_DAYS / WATER_CLEAR_DAYS if gas == WATER_SLOT else 1.0)
    elif seen.watched_days[gas] > 0:
        was_confirmed = own.logged > 2 and own.log_ppm[2] >= CLEAR_SHARE * limit
        doubtful = was_confirmed and own.ppm < BELIEVABLE_FALL_SHARE * own.log_ppm[1]
        is_explained = seen.degassed or rules.breaks_arcs  # Its oil is changed at each service.
        own.low_days += CLEAR_DAYS / 2 if doubtful and not is_explained else CLEAR_DAYS
    return own.low_days >= CLEAR_DAYS
