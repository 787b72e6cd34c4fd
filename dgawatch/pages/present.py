"""Put a transformer's state into the words and figures that the views show."""

from collections.abc import Sequence

import numpy as np

from dgawatch.pages.views import Verdict
from models.engine.snapshot import Snapshot, explain
from models.readings import to_datetime
from models.standards.limits import in_column
from models.units import Fleet
from models.verdicts import Status


def verdict_of(
    name: str, link: str, now: Snapshot, row: int, state: np.void, fleet: Fleet, tags: Sequence[str]
) -> Verdict:
    settings = in_column(fleet.settings_for(name), now.sealed[row])
    sampled_us, due_us = now.last_time_us[row], now.next_sample_due_us[row]
    return Verdict(
        name=name,
        link=link,
        status=Status(now.status[row]),
        reasons=explain(state, settings),
        time=to_datetime(sampled_us) if sampled_us else None,
        gases=now.gases[row],
        settings=settings,
        fault=now.fault[row],
        probabilities=now.probabilities[row],
        tags=tags,
        ieee_status=int(now.ieee_status[row]),
        next_sample_due=to_datetime(due_us) if due_us else None,
        rates=now.rates[row],
        days_to_limit=now.days_to_limit[row],
    )
