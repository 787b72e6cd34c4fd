"""One transformer: what is happening now, its past, and its other compartments. Page and API."""

import logging
from dataclasses import replace
from datetime import datetime
from functools import lru_cache, partial
from typing import Annotated
from urllib.parse import urlencode

import flask
import msgspec
import psycopg
from flask.typing import ResponseReturnValue

from dgawatch.access.roles import Role
from dgawatch.actions.time_option import parse_span
from dgawatch.console import live
from dgawatch.console.alert_routes import open_alert_table
from dgawatch.console.context import as_json, asked, console, refusing_bad_input
from dgawatch.console.guard import needs
from dgawatch.console.layout import page, part
from dgawatch.console.openapi import described
from dgawatch.console.unit_answer import UnitAnswer, unit_answer
from dgawatch.console.unit_past import read_past
from dgawatch.pages import views
from dgawatch.pages.present import with_since
from dgawatch.pages.readings import Stretch, stretch
from dgawatch.pages.verdict import Verdict
from models.channels import CHANNELS
from models.units import Fleet
from stream.messages import LIVE, UnitKey
from stream.stores.database import DatabaseUnavailable, connect

log = logging.getLogger(__name__)
routes = flask.Blueprint("unit", __name__)

BUCKETS = 500
NO_HISTORY = "Trends and the timeline are missing, as PostgreSQL is not answering."
NAMED_AFTER = "SELECT transformer FROM transformers WHERE namespace = %s AND transformer ^@ %s"


class Which(msgspec.Struct):
    name: str
    namespace: str = LIVE


class WhichReadings(Which):
    until: str = ""
    skip: Annotated[int, msgspec.Meta(ge=0, le=10**9)] = 0
    most: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 30

    def end(self) -> datetime | None:
        with refusing_bad_input():
            return parse_span(self.until, "until").bounds(False)[1] if self.until else None


@routes.get("/transformer")
@needs(Role.viewer)
def transformer_page() -> str:
    which = asked(WhichReadings)
    key, verdict = _find(which)
    past, is_live = _past_if_known(key, which), key[0] == LIVE
    forms = part("unit_forms.html", name=key[1], verdict=verdict, channels=CHANNELS)
    body = views.detail(
        verdict,
        past,
        console().clock,
        BUCKETS,
        notices=[] if past else [NO_HISTORY],
        open_alerts=open_alert_table(key),
        compartments=_compartments(key, verdict),
        actions=forms if is_live else "",
        is_correctable=is_live,
        today=datetime.now(console().clock.zone).date(),
        which=which,
        readings_link=partial(_readings_link, which),
    )
    return page(key[1], body, is_live=True)


@routes.get("/api/transformer")
@described("One transformer now, with its timeline and other compartments", UnitAnswer, Which)
@needs(Role.viewer)
def transformer() -> ResponseReturnValue:
    key, verdict = _find(which := asked(Which))
    past = _past_if_known(key, WhichReadings(which.name))
    verdict = with_since(verdict, past.history) if past else verdict
    others = _compartments(key, verdict)
    return as_json(unit_answer(verdict, past.timeline if past else None, others, console().clock))


@routes.get("/api/history")
@described("One transformer's readings, newest first, up to `until`", Stretch, WhichReadings)
@needs(Role.viewer)
def history() -> ResponseReturnValue:
    key, _ = _find(which := asked(WhichReadings))
    return as_json(_past(key, which).readings)


def _find(which: Which) -> tuple[UnitKey, Verdict]:
    namespace, name = key = which.namespace, which.name
    if not (verdict := live.whole_verdict(key)):
        flask.abort(404, f"No transformer named {name} has reported in the namespace {namespace}.")
    return key, verdict


def _past(key: UnitKey, which: WhichReadings) -> views.Past:
    ours, end = console(), which.end()
    history, alerts, moments = read_past(ours.settings, ours.alerts.journal, key)
    readings = stretch(history, ours.clock, which.most, which.skip, end)
    return views.Past(history, alerts, moments, readings)


def _past_if_known(key: UnitKey, which: WhichReadings) -> views.Past | None:
    try:
        return _past(key, which)
    except (DatabaseUnavailable, psycopg.Error) as error:
        log.warning("A transformer's page has no history: %s", error)
        return None


def _readings_link(which: WhichReadings, skip: int) -> str:
    query = {"namespace": which.namespace, "name": which.name, "most": which.most}
    return f"transformer?{urlencode(query | {'skip': max(skip, 0)})}#readings"


def _compartments(key: UnitKey, verdict: Verdict) -> list[Verdict]:
    """Return its main tank and every other part of that, whether listed or known only by name."""
    (namespace, name), fleet = key, console().fleet
    tank = verdict.settings.part_of or name
    names = {tank, *_listed_parts(fleet).get(tank, ())}
    try:
        with connect(console().settings) as database:
            alike = database.execute(NAMED_AFTER, [namespace, f"{tank} "])
            names |= {other for (other,) in alike if fleet.settings_for(other).part_of == tank}
    except DatabaseUnavailable, psycopg.Error:
        pass  # The page says that PostgreSQL is not answering.
    keys = [(namespace, other) for other in sorted(names - {name})]
    found = live.verdicts(keys) if keys else []
    return [
        replace(other, tags=[tag for tag in other.tags if tag not in verdict.tags[:1]])
        for other in found
        if other.rates is not None or (namespace == LIVE and other.name in fleet.transformers)
    ]


@lru_cache(maxsize=2)
def _listed_parts(fleet: Fleet) -> dict[str, list[str]]:
    parts: dict[str, list[str]] = {}
    for name, unit in fleet.transformers.items():
        if unit.part_of:
            parts.setdefault(unit.part_of, []).append(name)
    return parts
