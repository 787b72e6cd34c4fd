"""The sampling plan, a period's report, and each list as a spreadsheet."""

import io
from typing import Annotated

import flask
import msgspec
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from dgawatch.access.roles import Role
from dgawatch.actions.fleet_list import Query, SampleDue, live_units, samples_due
from dgawatch.console.context import as_json, asked, console, is_api, refusing_bad_input
from dgawatch.console.guard import needs
from dgawatch.console.layout import page, part
from dgawatch.console.openapi import described
from dgawatch.pages.records import record_table
from dgawatch.reports.lists import LISTS, list_file
from dgawatch.reports.period_report import (
    TITLE,
    PeriodReport,
    period_report,
    report_parts,
    report_pdf,
)
from stream.messages import LIVE

routes = flask.Blueprint("lists", __name__)


class Plan(msgspec.Struct):
    site: str = ""
    days: Annotated[int, msgspec.Meta(ge=0, le=3650)] = 30


class Period(msgspec.Struct):
    first: str = msgspec.field(name="from", default="")
    last: str = msgspec.field(name="to", default="")
    site: str = ""


@routes.get("/sampling")
@routes.get("/api/sampling")
@described("The samples that are overdue, or due within `days`", list[SampleDue], Plan)
@needs(Role.viewer)
def sampling() -> ResponseReturnValue:
    ours, plan = console(), asked(Plan)
    with refusing_bad_input():
        due = samples_due(live_units(ours.store, ours.fleet, plan.site), plan.days, ours.clock)
    if is_api():
        return as_json(due)
    listed = record_table(due, ours.clock, has_links=True)
    body = part("sampling.html", listed=listed, count=len(due), plan=plan, sites=ours.fleet.sites())
    return page("Samples due", body, is_live=True)


@routes.get("/report")
@routes.get("/api/report")
@described("A period's report, by default of the last 91 days", PeriodReport, Period)
@needs(Role.viewer)
def report() -> ResponseReturnValue:
    if is_api():
        return as_json(_report())
    content = Markup().join(report_parts(_report(), console().clock))
    body = part("report.html", content=content, period=asked(Period), sites=console().fleet.sites())
    return page(TITLE, body)


@routes.get("/report.pdf")
@routes.get("/api/report.pdf")
@described("A period's report as a PDF", None, Period, files=["application/pdf"])
@needs(Role.viewer)
def pdf() -> ResponseReturnValue:
    made = _report()
    day = made.end.astimezone(console().clock.zone).date()
    return _download(report_pdf(made, console().clock), f"fleet-report-{day}.pdf")


@routes.get(f"/<any({', '.join(repr(f'{n}.{k}') for n in LISTS for k in ('csv', 'xlsx'))}):file>")
@needs(Role.viewer)
def spreadsheet(file: str) -> ResponseReturnValue:
    (name, _, kind), query = file.partition("."), asked(Query)
    query = msgspec.structs.replace(query, namespace=query.namespace or LIVE)
    if console().stages.faults():  # A sheet has no place for the page's notice.
        file = f"{name}-may-be-out-of-date.{kind}"
    with refusing_bad_input():
        return _download(list_file(name, kind, console().alerts, query, asked(Plan).days), file)


def _report() -> PeriodReport:
    ours, period = console(), asked(Period)
    with refusing_bad_input():
        return period_report(
            ours.alerts, period.first, period.last, period.site, ours.stages.faults()
        )


def _download(content: bytes, name: str) -> flask.Response:
    response = flask.send_file(io.BytesIO(content), as_attachment=True, download_name=name)
    response.headers["Cache-Control"] = "no-store"
    return response
