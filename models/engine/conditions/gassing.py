"""Is a gas other than acetylene rising, and has a rise stopped?

`trend_rise` measures a frequent monitor's rises and `sample_rise` those of samples. What a rise
means is the same for both, and is here.
"""

from models.engine.compiled import compiled, has
from models.engine.conditions import sample_rise, trend_rise
from models.engine.evidence import extend_rise
from models.engine.state import ALARM, FROM_MONITOR, GAS_COUNT, WARNING, Record
from models.gases import CO


@compiled
def judge_gassing(state: Record, rules: Record, seen: Record, finding: Record) -> None:
    witness = state.witnesses[seen.source]
    if seen.sparse:
        rising, fast = sample_rise.find(state, rules, seen, finding)
    else:
        rising, fast = trend_rise.find(state, rules, seen, finding)
    if not (rising or witness.rising):
        return
    if not witness.rising or finding.new_event:
        witness.rose_day = seen.day
    joined = rising if finding.new_event else rising & ~witness.rising
    witness.rising |= rising
    witness.rose = witness.rising

    further, stopped = joined, True
    for gas in range(GAS_COUNT):
        own = witness.gases[gas]
        if has(joined, gas):
            own.peak = max(seen.level[gas], seen.least[gas])
        elif has(witness.rising & seen.trusted, gas):
            if seen.sparse:
                further |= sample_rise.has_risen_further(state, rules, seen, gas) << gas
            else:
                further |= trend_rise.has_risen_further(state, rules, seen, gas) << gas
            own.quiet_days += seen.watched_days[gas]
    for gas in range(GAS_COUNT):
        own = witness.gases[gas]
        if has(witness.rising, gas):
            own.quiet_days = 0 if further else own.quiet_days
            stopped &= has(seen.trusted, gas) and own.quiet_days >= witness.patience_days
        if has(rising | further, gas):
            extend_rise(own)
            ppm = seen.least[gas]
            high = ppm >= rules.lone_alarm[gas] or (has(fast, gas) and ppm > rules.warning[gas])
            finding.status[gas] = ALARM if (gas < CO and high) or seen.leapt else WARNING
    if stopped:
        finding.no = witness.rising
        explain_gassing(state, seen.source)
    else:
        finding.yes = rising | further


@compiled
def explain_gassing(state: Record, source: int) -> None:
    """Take the gas that is there now as old, so that only a further rise is news."""
    witness = state.witnesses[source]
    witness.rising = 0
    for gas in range(GAS_COUNT):
        own, track = witness.gases[gas], state.tracks[gas]
        if own.logged:
            own.explained = own.ppm
        if source == FROM_MONITOR and track.count > 0:
            own.explained = max(track.level, track.median)
