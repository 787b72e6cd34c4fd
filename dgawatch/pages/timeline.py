"""One list of all that has happened to a transformer, whoever or whatever did it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from dgawatch.pages.history import History
from models.readings import Source, to_datetime
from models.verdicts import Alert


@dataclass(frozen=True, kw_only=True)
class Moment:
    time: datetime
    what: str
    text: Sequence[str]
    """The first sentence stands for the rest."""
    status: str | None = None
    by: str = ""
    may_be_bare_date: bool = False


def moments_of(history: History, alerts: Sequence[Alert]) -> Iterator[Moment]:
    """Yield what the readings themselves hold: the work on oil and monitor, and the alerts."""
    is_work = (history.source == Source.degassing) | (history.source == Source.calibration)
    for row in np.flatnonzero(is_work).tolist():
        yield Moment(
            time=to_datetime(history.time_us[row]),
            what=Source(history.source[row]).name,
            text=[history.remarks.get(row, "")],
            may_be_bare_date=True,
        )
    statuses: dict[str, int | None] = {}
    monitor_us = history.time_us[history.source == Source.monitor]
    for alert in alerts:
        is_firing, before = alert.state == "firing", statuses.get(alert.kind)
        statuses[alert.kind] = alert.status if is_firing else None
        what: str = "closed" if alert.closed else alert.state
        if is_firing:
            what = "raised" if before is None else "eased" if alert.status < before else "worsened"
        yield Moment(
            time=to_datetime(alert.time_us),
            what=f"{alert.kind} alert {what}",
            text=alert.reasons,
            status=alert.status.name if is_firing else None,
            # An alert outlives the retraction of its sample, so the laboratory's times will not do.
            may_be_bare_date=alert.time_us not in monitor_us,
        )


def newest_first(moments: Sequence[Moment]) -> list[Moment]:
    return sorted(moments, key=lambda moment: moment.time)[::-1]
