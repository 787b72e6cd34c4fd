"""The ranked fleet: page and API."""

from datetime import UTC, datetime
from functools import partial
from typing import Annotated, TypedDict
from urllib.parse import urlencode

import flask
import msgspec
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from dgawatch.access.roles import Role
from dgawatch.actions.fleet_list import RANKING, FleetRecord, Listing, Query, list_fleet
from dgawatch.console import live
from dgawatch.console.alert_routes import open_alert_table
from dgawatch.console.context import as_json, asked, console
from dgawatch.console.guard import needs
from dgawatch.console.layout import page
from dgawatch.console.openapi import described
from dgawatch.pages import views
from stream.messages import LIVE

routes = flask.Blueprint("fleet", __name__)


class FleetPage(Query, frozen=True, kw_only=True):
    page: Annotated[int, msgspec.Meta(ge=1, le=10**9)] = 1
    size: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 50


class FleetAnswer(TypedDict):
    """`counts` is of the whole namespace, whatever the filter. `start` counts from 0.

    `faults` names each broken stage, for which the statuses may be out of date.
    """

    faults: list[str]
    counts: dict[str, int]
    matching: int
    start: int
    units: list[FleetRecord]


@routes.get("/")
@needs(Role.viewer)
def fleet_page() -> str:
    ours, search = console(), asked(FleetPage)
    overview = ours.overview()
    listing = list_fleet(overview, ours.fleet, search, search.page, search.size)
    body = views.overview(
        "Fleet",
        listing.counts,
        live.verdicts((unit.namespace, unit.transformer) for unit in listing.units),
        ours.clock,
        subtitle=f"As of {ours.clock.time(datetime.now(UTC))}. "
        f"The counts are of all of {search.namespace or 'the live fleet'}."
        + _filter_in_words(search),
        search=search,
        units=listing.units,
        link=partial(_link, search),
        ranking=RANKING,
        namespaces=listing.namespaces,
        sites=ours.fleet.sites(),
        open_alerts=open_alert_table(None, overview),
        more=_paging(search, listing),
    )
    return page("Fleet", body, is_live=True)


@routes.get("/api/fleet")
@described("A page of the ranked fleet, and its counts by status", FleetAnswer, FleetPage)
@needs(Role.viewer)
def fleet() -> ResponseReturnValue:
    ours, search = console(), asked(FleetPage)
    search = msgspec.structs.replace(search, namespace=search.namespace or LIVE)
    listing = list_fleet(ours.overview(), ours.fleet, search, search.page, search.size)
    return as_json(
        FleetAnswer(
            faults=ours.stages.faults(),
            counts={status.name: count for status, count in listing.counts.items()},
            matching=listing.matching,
            start=listing.start,
            units=[unit.record(ours.clock) for unit in listing.units],
        )
    )


def _filter_in_words(search: Query) -> str:
    """On paper the form is gone, and a filtered list must not pass for the whole."""
    names = ("name", "site", "status", "ieee_status", "source")
    chosen = [f"{n.replace('ieee_', 'IEEE ')} {v}" for n in names if (v := getattr(search, n))]
    return f" The list is filtered by {', '.join(chosen)}." if chosen else ""


def _link(search: FleetPage, page: int = 1, **changes: object) -> str:
    wanted, usual = msgspec.structs.asdict(search) | changes | {"page": page}, FleetPage()
    return "?" + urlencode({key: v for key, v in wanted.items() if v != getattr(usual, key)})


def _paging(search: FleetPage, listing: Listing) -> Markup:
    start, count, end = listing.start, listing.matching, listing.start + len(listing.units)
    if not listing.namespaces:
        return Markup("No transformer has reported yet.")
    if count <= search.size:
        return Markup("" if count else "No transformer matches.")
    page = start // search.size + 1
    steps = [("Previous", page - 1)] * (page > 1) + [("Next", page + 1)] * (end < count)
    links = [Markup('<a href="{}">{}</a>').format(_link(search, n), text) for text, n in steps]
    return Markup(" · ").join([f"{start + 1:,} to {end:,} of {count:,}", *links])
