"""The served views: the fleet as it is now, and one transformer with its past."""

import logging
import time
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import urlencode

import numpy as np
import psycopg
from markupsafe import Markup

from dgawatch.actions.fleet_list import RANKING, Filter, ranked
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


def fleet_page(store: StateStore, fleet: Fleet, search: Filter, page: int, **extras: Any) -> Markup:
    view = read_fleet(store, fleet, time.time())
    units = ranked(view, fleet)
    listed = search.of(units)
    start = max(min(page - 1, (len(listed) - 1) // ROWS_PER_PAGE), 0) * ROWS_PER_PAGE
    # The counts are of a whole namespace, so that a filter or a replay cannot hide an alarm.
    counted = Filter(namespace=search.namespace or LIVE).of(units)
    return views.overview(
        "Fleet",
        np.array([unit.status for unit in counted], np.uint8),
        [
            _verdict(view, unit.row, (unit.namespace, unit.transformer), fleet)
            for unit in listed[start : start + ROWS_PER_PAGE]
        ],
        subtitle=f"As of {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC. "
        f"The counts are of all of {search.namespace or 'the live fleet'}.",
        search=search,
        link=partial(_link, search),
        ranking=RANKING,
        namespaces=sorted({unit.namespace for unit in units}),
        more=_paging(search, start, len(listed)) if units else "No transformer has reported yet.",
        **extras,
    )


def _link(search: Filter, **changes: object) -> str:
    return "?" + urlencode(
        {key: value for key, value in (asdict(search) | changes).items() if value}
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
    verdict = _verdict(view, 0 if view.keys else None, key, fleet)
    return views.detail(
        verdict,
        history,
        alerts,
        back="./",
        buckets=BUCKETS,
        notices=notices,
        open_alerts=open_alerts,
    )


def _verdict(view: FleetView, row: int | None, key: UnitKey, fleet: Fleet) -> Verdict:
    """Describe one of the view's rows or, with none, a transformer that never reported."""
    namespace, name = key
    link = "transformer?" + urlencode({"namespace": namespace, "name": name})
    tags = list(filter(None, [fleet.settings_for(name).site] if namespace == LIVE else [namespace]))
    if row is None:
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


def _paging(search: Filter, start: int, count: int) -> Markup:
    if count <= ROWS_PER_PAGE:
        return Markup("" if count else "No transformer matches.")
    page, end = start // ROWS_PER_PAGE + 1, min(start + ROWS_PER_PAGE, count)
    steps = [("Previous", page - 1)] * (page > 1) + [("Next", page + 1)] * (end < count)
    links = [Markup('<a href="{}">{}</a>').format(_link(search, page=n), text) for text, n in steps]
    return Markup(" · ").join([f"{start + 1:,} to {end:,} of {count:,}", *links])
