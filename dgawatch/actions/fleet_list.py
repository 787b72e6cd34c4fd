"""The fleet as a ranked list, which the pages, the API, the sampling plan and reports share."""

import unicodedata
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from models.engine.rules import rules_for
from models.gases import FAULTS, JUDGED_GASES, NO_FAULT
from models.names import bare_name
from models.readings import to_datetime
from models.units import Fleet
from models.verdicts import Status
from stream.messages import LIVE
from stream.stores.fleet_view import FleetView

RANKING = (
    "Ranked by status, then by how many limits the gases have passed (caution, warning and alarm "
    "each count), then by how soon a gas will reach its next."
)


@dataclass(frozen=True, slots=True)
class Unit:
    row: int | None
    """In the view, or None for a listed transformer that has never reported."""
    namespace: str
    transformer: str
    site: str
    status: Status = Status.unknown
    ieee_status: int = 0
    source: str = ""
    """`monitor` if it has one, else `lab`."""
    fault: int = NO_FAULT
    limits_passed: int = 0
    last_us: int = 0
    due_us: int = 0

    def record(self) -> dict[str, object]:
        return {
            "transformer": self.transformer,
            "site": self.site,
            "status": self.status.name,
            "ieee_status": self.ieee_status or None,
            "fault": None if self.fault == NO_FAULT else FAULTS[self.fault],
            "limits_passed": self.limits_passed,
            "source": self.source,
            "last_sample": to_datetime(self.last_us) if self.last_us else None,
            "next_sample_due": to_datetime(self.due_us) if self.due_us else None,
        }


@dataclass(frozen=True)
class Filter:
    """Empty text matches everything."""

    name: str = ""
    namespace: str = ""
    site: str = ""
    status: str = ""
    ieee_status: str = ""
    source: str = ""

    def of(self, units: list[Unit]) -> list[Unit]:
        part = _searchable(self.name)
        return [
            unit
            for unit in units
            if self.namespace in ("", unit.namespace)
            and self.site in ("", unit.site)
            and self.status in ("", unit.status.name)
            and self.ieee_status in ("", str(unit.ieee_status))
            and self.source in ("", unit.source)
            and (not part or part in _searchable(unit.transformer))
        ]


def ranked(view: FleetView, fleet: Fleet) -> list[Unit]:
    """Real transformers come before replays, which would otherwise bury them."""
    now, names = view.snapshot, [name for _, name in view.keys]
    table, index = rules_for(fleet, names)
    limits, gases = (index, view.states["sealed"]), now.gases[:, : len(JUDGED_GASES)]
    passed = np.sum(
        [gases > table[t][limits][:, : gases.shape[1]] for t in ("caution", "warning", "alarm")],
        axis=(0, 2),
    )
    sources = np.where(now.has_monitor, "monitor", "lab")
    columns = (
        now.ieee_status,
        sources,
        now.fault,
        passed,
        now.last_time_us,
        now.next_sample_due_us,
    )
    facts, statuses = list(zip(*(c.tolist() for c in columns), strict=True)), list(Status)
    units = [
        Unit(
            row,
            view.keys[row][0],
            names[row],
            fleet.settings_for(names[row]).site,
            statuses[view.status[row]],
            *facts[row],
        )
        for row in np.argsort(np.fmin.reduce(now.days_to_limit, 1, initial=np.inf)).tolist()
    ]
    known = set(view.keys)
    unheard = (name for name in view.never_reported if (LIVE, name) not in known)
    units += [Unit(None, LIVE, name, fleet.settings_for(name).site) for name in unheard]
    return sorted(
        units, key=lambda unit: (unit.namespace != LIVE, -unit.status, -unit.limits_passed)
    )


def samples_due(units: list[Unit], now: datetime, days: float) -> list[dict[str, object]]:
    """Return the live units to sample within so many days, by site and then by date."""
    last_day = now + timedelta(days=days)
    due = [u for u in units if u.namespace == LIVE and to_datetime(u.due_us) <= last_day]
    return [
        unit.record()
        | {"days_overdue": max(0, (now - to_datetime(unit.due_us)).days) if unit.due_us else None}
        for unit in sorted(due, key=lambda unit: (unit.site, unit.due_us))
    ]


def _searchable(name: str) -> str:
    """Forgive case, accents, spacing and punctuation."""
    letters = unicodedata.normalize("NFKD", name)
    return bare_name("".join(c for c in letters if not unicodedata.combining(c)))
