"""The fleet as a list, the sampling plan, a period's report, and whether dgawatch is working."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from datetime import UTC, datetime, timedelta

import flask
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from dgawatch.access.roles import Role
from dgawatch.actions.fleet_list import Filter, Unit, ranked, samples_due
from dgawatch.console.context import as_json, console, is_api
from dgawatch.console.guard import needs
from dgawatch.console.layout import notices, page, part
from dgawatch.pages.records import Record, as_csv, record_table
from dgawatch.reports.period_report import period_report, report_parts
from models.errors import DgawatchError
from stream.kafka import topics
from stream.messages import LIVE
from stream.patience import OUTAGES
from stream.retraining.status import read_status
from stream.stores.database import connect
from stream.stores.fleet_view import read_fleet
from stream.stores.model_store import live_model
from stream.stores.rejects import recent_rejects

routes = flask.Blueprint("lists", __name__)

DELIVERIES = """
    SELECT target, count(*) FILTER (WHERE what = 'delivered'),
        count(*) FILTER (WHERE what = 'undelivered'), max(time) FILTER (WHERE what = 'delivered')
    FROM handling WHERE what IN ('delivered', 'undelivered') AND time > %s GROUP BY 1 ORDER BY 1
"""


def asked_filter() -> Filter:
    return Filter(*(flask.request.args.get(field.name, "") for field in fields(Filter)))


@routes.get("/fleet.csv")
@routes.get("/api/fleet")
@needs(Role.viewer)
def fleet() -> ResponseReturnValue:
    namespace = flask.request.args.get("namespace") or LIVE
    units = Filter(namespace=namespace).of(asked_filter().of(_units()))
    return _as_data([unit.record() for unit in units])


@routes.get("/sampling")
@routes.get("/sampling.csv")
@routes.get("/api/sampling")
@needs(Role.viewer)
def sampling() -> ResponseReturnValue:
    site, days = flask.request.args.get("site", ""), flask.request.args.get("days", 30, int)
    if not 0 <= days <= 3650:
        flask.abort(400, "`days` is from 0 to 3,650.")
    due = samples_due(Filter(site=site).of(_units()), datetime.now(UTC), days)
    if flask.request.path != "/sampling":
        return _as_data(due)
    listed = record_table(due, console().settings)
    body = part("sampling.html", listed=listed, site=site, days=days, sites=console().sites())
    return page("Samples due", body, is_live=True)


@routes.get("/report")
@routes.get("/api/report")
@needs(Role.viewer)
def report() -> ResponseReturnValue:
    first, last, site = (flask.request.args.get(name, "") for name in ("from", "to", "site"))
    try:
        made = period_report(console().alerts, first, last, site)
    except OUTAGES:
        raise
    except DgawatchError as error:
        flask.abort(400, str(error))
    if is_api():
        return as_json(made)
    content = Markup().join(report_parts(made, console().settings))
    choices = {"first": first, "last": last, "site": site, "sites": console().sites()}
    return page("Fleet report", part("report.html", content=content, **choices))


@routes.get("/system")
@routes.get("/api/system")
@needs(Role.viewer)
def system() -> ResponseReturnValue:
    """A part that its server cannot give is None."""
    ours, week_ago = console(), datetime.now(UTC) - timedelta(days=7)
    retraining = read_status(ours.store.client)
    parts: dict[str, list[Record] | None] = {
        "workers": [{"worker": n, "model_version": v} for n, v in ours.store.workers().items()],
        "model": [
            {
                "live_version": live_model(ours.store.client, None).version,
                "last_retraining": retraining and retraining.outcome,
                "next_retraining": retraining and datetime.fromtimestamp(retraining.due, UTC),
            }
        ],
        **dict.fromkeys(("lag", "deliveries", "rejects")),
        "monitors": [
            {
                "alert": alert.report.headline,
                "last_reading": alert.report.time,
                "handling": alert.state,
            }
            for alert in ours.alerts.open()
            if alert.report.kind in ("monitor", "silence", "never_reported")
        ],
    }
    with suppress(*OUTAGES):
        parts["lag"] = [
            {"stage": group.removeprefix("dgawatch-"), "messages_waiting": sum(lags.values())}
            for group, lags in topics.consumer_lag(ours.settings).items()
            if group != topics.NOTIFIERS or ours.settings.notify_url
        ]
    with suppress(*OUTAGES), connect(ours.settings) as database:
        names = ("address", "alerts_delivered", "failures", "last_delivered")
        found = database.execute(DELIVERIES, [week_ago])
        parts["deliveries"] = [dict(zip(names, row, strict=True)) for row in found]
        parts["rejects"] = [
            {
                name: getattr(group, name)
                for name in ("transformer", "cause", "count", "last", "reason")
            }
            for group in recent_rejects(database, week_ago)[:200]
        ]
    if is_api():
        return as_json({"faults": notices(), **parts})
    tables = {
        n: rows is not None and record_table(rows, ours.settings) for n, rows in parts.items()
    }
    return page("Is it working", part("system.html", tables=tables), is_live=True)


def _units() -> list[Unit]:
    fleet = console().fleet
    return ranked(read_fleet(console().store, fleet, time.time()), fleet)


def _as_data(records: Sequence[Record]) -> ResponseReturnValue:
    if is_api():
        return as_json(records)
    return as_csv(records, console().settings), {"Content-Type": "text/csv; charset=utf-8"}
