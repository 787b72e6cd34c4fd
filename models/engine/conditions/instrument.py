"""Has the monitor's trouble lasted long enough to need a person, and has its health?"""

from models.engine.compiled import compiled, fill, silent_days
from models.engine.state import (
    ALL_GASES,
    COLLAPSE,
    FROM_MONITOR,
    FROZEN,
    GOOD,
    SILENCE,
    SUSPECT,
    UNKNOWN,
    Record,
)

TROUBLE_SCORE = 6.0
"""A bad reading adds 2 and a good one takes off 1, so an intermittent failure adds up too."""
LASTING_DAYS = 0.08
ERRATIC_SPIKE_SHARE = 0.4
RELAPSE_DAYS, CONVALESCENT_DAYS = 10.0, 5.0
"""A monitor that fails again so soon is one event, and must then stay well for this long."""


@compiled
def judge_instrument(
    state: Record, seen: Record, finding: Record, gap_days: float, expected_days: float
) -> None:
    quality = state.witnesses[FROM_MONITOR].quality
    trouble = GOOD if quality == SUSPECT else int(quality)
    if trouble == GOOD and state.degassing_unproven:
        trouble = COLLAPSE
    elif trouble == GOOD and state.spike_share > ERRATIC_SPIKE_SHARE:
        trouble = SUSPECT
    was_silent = expected_days > 0 and gap_days > silent_days(expected_days)
    if was_silent:
        _note_trouble(state, finding, SILENCE, seen.day - gap_days, seen.day)
    if trouble != GOOD:
        _note_trouble(state, finding, trouble, seen.day, seen.day)
    elif not was_silent and (state.trouble_score or state.trouble):
        credit = min(max(3 * gap_days, 1.0), 3.0) if state.trouble else 1.0
        state.trouble_score = max(state.trouble_score - credit, 0.0)
        state.healthy_days += gap_days
        convalescent = state.relapsed and state.healthy_days < CONVALESCENT_DAYS
        if state.trouble and state.trouble_score == 0 and not convalescent:
            state.trouble, finding.no = GOOD, ALL_GASES


@compiled
def _note_trouble(state: Record, finding: Record, trouble: int, began: float, day: float) -> None:
    if state.trouble_score == 0 and not state.trouble:
        state.trouble_day = began
    # Silence has lasted by the time it is seen, and is over as soon as readings return.
    added = 1.0 if trouble == SILENCE else TROUBLE_SCORE if trouble == FROZEN else 2.0
    state.trouble_score, state.healthy_days = min(state.trouble_score + added, TROUBLE_SCORE), 0
    lasting = state.trouble_score == TROUBLE_SCORE and day - state.trouble_day >= LASTING_DAYS
    gases = state.witnesses[FROM_MONITOR].lacking
    gases = ALL_GASES if trouble == SILENCE or not gases else gases
    if not state.trouble:
        state.relapsed = day - state.failed_day < RELAPSE_DAYS
        finding.new_event = lasting or trouble == SILENCE
    else:
        finding.new_event |= state.trouble == SILENCE and trouble != SILENCE and lasting
    if finding.new_event:
        state.failed_day, state.troubled_gases = day, 0
    elif not (state.trouble and lasting and trouble != SILENCE):
        return
    # Only news is a yes, so that a person can close the alert of a failure that goes on.
    if gases & ~state.troubled_gases:
        finding.yes = ALL_GASES
        fill(finding.status, UNKNOWN)
    state.trouble, state.troubled_gases = trouble, state.troubled_gases | gases
