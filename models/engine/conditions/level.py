"""Is a gas above a limit?"""

from models.engine.compiled import compiled, has
from models.engine.rules import LAB_SCATTER
from models.engine.state import ALARM, FROM_LAB, GAS_COUNT, NORMAL, WARNING, Record
from models.gases import C2H2

CLEAR_SHARE = 0.9
CLEAR_DAYS = 1.0
"""A gas stops being high once it has been watched for so long under that share of its limit."""
TREND_DAYS, TREND_READINGS = 14.0, 5
"""How long a new monitor must watch before a high level counts as steady."""
BELIEVABLE_FALL_SHARE = 0.6
"""Gas does not vanish, so one sample under this share of the last two needs a second."""


@compiled
def judge_levels(state: Record, rules: Record, seen: Record, finding: Record) -> None:
    witness = state.witnesses[seen.source]
    warnings = rules.lab_warning if seen.source == FROM_LAB else rules.own_warning
    untried = seen.sparse or seen.day - state.connected_day <= TREND_DAYS
    for gas in range(GAS_COUNT):
        if not has(seen.trusted, gas):
            continue
        own, bit = witness.gases[gas], 1 << gas
        typical = rules.caution[gas]
        if has(witness.over_typical, gas) and not seen.sparse:
            typical *= CLEAR_SHARE
        witness.over_typical = witness.over_typical & ~bit | (seen.level[gas] > typical) << gas
        warning, alarm = warnings[gas], rules.alarm[gas]
        if not own.high_status and seen.least[gas] < min(warning, rules.lone_alarm[gas]):
            continue

        unproven = own.high_status and (witness.rising or own.logged < TREND_READINGS)
        if gas != C2H2 and (untried or (unproven and own.high_limit < alarm)):
            alarm = rules.lone_alarm[gas]
        status = _status(seen.least[gas], warning, alarm)
        if _is_accepted(state, rules, seen, gas, status, warning, alarm):
            status = NORMAL
        if status < own.high_status:
            # Another column of the tables does not make a laboratory's level any lower.
            limit = alarm if own.high_status == ALARM else warning
            if not _has_fallen(seen, own, gas, own.high_limit if seen.sparse else limit):
                continue
            status = min(_status(seen.most[gas] / CLEAR_SHARE, warning, alarm), own.high_status - 1)
            status = status if status == WARNING else NORMAL
        if status != own.high_status:
            own.high_status, own.high_limit = status, alarm if status == ALARM else warning
            finding.no |= bit if status == NORMAL else 0
        own.low_days = 0
        finding.yes |= bit if status != NORMAL else 0
        finding.status[gas] = status


@compiled
def _status(ppm: float, warning: float, alarm: float) -> int:
    return ALARM if ppm >= alarm else WARNING if ppm > warning else NORMAL


@compiled
def _is_accepted(
    state: Record, rules: Record, seen: Record, gas: int, status: int, warning: float, alarm: float
) -> bool:
    """Whether a person has accepted as much gas, give or take its scatter, and no limit is new."""
    accepted = state.accepted[gas]
    if state.witnesses[seen.source].gases[gas].high_status:
        return False
    within = seen.least[gas] <= (1 + 2 * LAB_SCATTER) * accepted + rules.rise[gas]
    return within and status <= _status(accepted / CLEAR_SHARE, warning, alarm)


@compiled
def _has_fallen(seen: Record, own: Record, gas: int, limit: float) -> bool:
    if seen.most[gas] >= CLEAR_SHARE * limit:
        own.low_days = 0
    elif not seen.sparse:
        own.low_days += min(seen.watched_days[gas], CLEAR_DAYS / 2)
    elif seen.watched_days[gas] > 0:
        was_confirmed = own.logged > 2 and own.log_ppm[2] >= CLEAR_SHARE * limit
        doubtful = was_confirmed and own.ppm < BELIEVABLE_FALL_SHARE * own.log_ppm[1]
        own.low_days += CLEAR_DAYS / 2 if doubtful and not seen.degassed else CLEAR_DAYS
    return own.low_days >= CLEAR_DAYS
