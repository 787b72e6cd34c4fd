"""The served views: the fleet as it is now, and one transformer with its past."""

import logging
import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from urllib.parse import urlencode

import numpy as np
import psycopg
from markupsafe import Markup

from dgawatch.console.archive import read_past
from dgawatch.pages import views
from dgawatch.pages.present import verdict_of
from dgawatch.pages.views import Verdict
from models.gases import FAULTS, GASES, NO_FAULT
from models.units import Fleet
from models.verdicts import Status
from stream.handling.reports import OVERDUE, silence_report
from stream.messages import LIVE, UnitKey
from stream.settings import Settings
from stream.stores.database import DatabaseUnavailable
from stream.stores.fleet_view import FleetView, read_fleet
from stream.stores.state_store import StateStore

log = logging.getLogger(__name__)

ROWS_PER_PAGE = 200
BUCKETS = 700
NO_HISTORY = "Trends and past alerts are missing, as PostgreSQL is not answering."


@dataclass(frozen=True)
class Search:
    """What the fleet page is asked to show. Empty text matches everything."""

    name: str = ""
    namespace: str = ""
    status: str = ""
    page: int = 1
    namespaces: list[str] = field(default_factory=list)

    def link(self, **changes: object) -> str:
        query = {"name": self.name, "namespace": self.namespace, "status": self.status} | changes
        return "?" + urlencode({key: value for key, value in query.items() if value})


def fleet_page(store: StateStore, fleet: Fleet, search: Search, open_alerts: str) -> Markup:
    view = read_fleet(store, fleet, time.time())
    known = set(view.keys)
    keys = view.keys + [(LIVE, name) for name in view.never_reported if (LIVE, name) not in known]
    unheard = np.arange(len(view.keys), len(keys))
    statuses = np.append(view.status, np.full(len(unheard), Status.unknown, np.uint8))
    order = np.append(view.worst_first(), unheard)
    # Real transformers come before replays, which would otherwise bury them.
    replayed = np.array([namespace != LIVE for namespace, _ in keys], bool)
    order = order[np.lexsort((-statuses[order].astype(int), replayed[order]))]

    part = search.name.strip().casefold()
    found = [
        row
        for row in order.tolist()
        if search.namespace in ("", keys[row][0]) and part in keys[row][1].casefold()
    ]
    wanted = Status.__members__.get(search.status)
    listed = found if wanted is None else [row for row in found if statuses[row] == wanted]
    start = max(min(search.page - 1, (len(listed) - 1) // ROWS_PER_PAGE), 0) * ROWS_PER_PAGE
    # The counts are of a whole namespace, so that a filter or a replay cannot hide an alarm.
    counted = [row for row, key in enumerate(keys) if key[0] == (search.namespace or LIVE)]
    return views.overview(
        "Fleet",
        statuses[counted],
        [_verdict(view, row, keys[row], fleet) for row in listed[start : start + ROWS_PER_PAGE]],
        subtitle=f"Worst first, as of {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC. "
        f"The counts are of all of {search.namespace or 'the live fleet'}.",
        open_alerts=open_alerts,
        search=replace(search, namespaces=sorted({namespace for namespace, _ in keys})),
        more=_paging(search, start, len(listed)) if keys else "No transformer has reported yet.",
    )


def transformer_page(
    store: StateStore, settings: Settings, fleet: Fleet, key: UnitKey, open_alerts: str
) -> Markup | None:
    """Return None if no such transformer is known."""
    view = read_fleet(store, fleet, time.time(), only=key)
    if not view.keys and not view.never_reported:
        return None
    notices = []
    try:
        history, alerts = read_past(settings, key)
    except (DatabaseUnavailable, psycopg.Error) as error:
        log.warning("A transformer's page has no history: %s", error)
        history, alerts = None, []
        notices.append(NO_HISTORY)
    verdict = _verdict(view, 0, key, fleet)
    return views.detail(
        verdict,
        history,
        alerts,
        back="./",
        buckets=BUCKETS,
        notices=notices,
        open_alerts=open_alerts,
    )


def _verdict(view: FleetView, row: int, key: UnitKey, fleet: Fleet) -> Verdict:
    """Describe one of the view's rows or, past its last, a transformer that never reported."""
    namespace, name = key
    link = "transformer?" + urlencode({"namespace": namespace, "name": name})
    tags = [] if namespace == LIVE else [namespace]
    if row >= len(view.keys):
        return Verdict(
            name=name,
            link=link,
            status=Status.unknown,
            reasons=["It is in the fleet file but has never reported. Check its name."],
            time=None,
            gases=np.full(len(GASES), np.nan),
            settings=fleet.settings_for(name),
            fault=NO_FAULT,
            probabilities=np.full(len(FAULTS), np.nan),
        )
    verdict = verdict_of(name, link, view.snapshot, row, view.states[row], fleet, tags)
    reasons = list(verdict.reasons)
    if view.silent[row]:
        quiet = silence_report(view, row, fleet)
        what = "sample" if quiet.kind == OVERDUE else "reading"
        since = f"No {what} has come since {views.when(verdict.time)}"
        jump = quiet.figures * quiet.urgent
        said = " ".join(
            [f"{since}, when its status was {verdict.status.name}.", *jump, quiet.action]
        )
        reasons.insert(len(reasons) if verdict.status > Status.unknown and not jump else 0, said)
        tags = [*tags, "Sample overdue" if quiet.kind == OVERDUE else "Silent"]
    if namespace == LIVE and verdict.settings.retired:
        tags = [*tags, f"Retirement date {verdict.settings.retired}"]
    return replace(verdict, status=Status(view.status[row]), reasons=reasons, tags=tags)


def _paging(search: Search, start: int, count: int) -> Markup:
    if count <= ROWS_PER_PAGE:
        return Markup("" if count else "No transformer matches.")
    page, end = start // ROWS_PER_PAGE + 1, min(start + ROWS_PER_PAGE, count)
    steps = [("Previous", page - 1)] * (page > 1) + [("Next", page + 1)] * (end < count)
    links = [Markup('<a href="{}">{}</a>').format(search.link(page=n), text) for text, n in steps]
    return Markup(" · ").join([f"{start + 1:,} to {end:,} of {count:,}", *links])
