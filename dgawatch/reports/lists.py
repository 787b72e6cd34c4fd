"""The console's lists as spreadsheets, for its download buttons and for `dgawatch export`."""

import csv
import io
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TypedDict

from dgawatch.actions.exporting import FORMULA_STARTS, spreadsheet_kind, write_workbook
from dgawatch.actions.fleet_list import (
    FleetRecord,
    Query,
    SampleDue,
    list_fleet,
    live_units,
    samples_due,
)
from dgawatch.actions.site import Site
from dgawatch.actions.stages import faults_now
from dgawatch.output import say
from dgawatch.pages.frame import save_report
from dgawatch.pages.records import Record, cells
from stream.handling.alert_list import AlertList
from stream.handling.wording import handling_in_words
from stream.messages import LIVE
from stream.site_clock import site_clock
from stream.stores.changes import Change, read_changes
from stream.stores.fleet_view import read_overview


class OpenAlert(TypedDict):
    transformer: str
    site: str
    kind: str
    status: str
    raised: datetime | None
    handling: str
    owner: str
    what_was_found: str
    what_to_do: str


class ChangeRecord(TypedDict):
    change: int
    made: datetime
    by: str
    what: str
    why: str
    in_force: bool


LISTS = {"fleet": FleetRecord, "sampling": SampleDue, "alerts": OpenAlert, "changes": ChangeRecord}


def list_file(name: str, kind: str, alerts: AlertList, query: Query, days: int) -> bytes:
    """Return one of `LISTS` as `csv` or `xlsx`. `days` is how far ahead sampling looks."""
    if query.site and query.namespace == LIVE:
        live_units(alerts.store, alerts.fleet(), query.site)  # An empty list would reassure.
    clock, header = site_clock(alerts.settings.timezone), list(LISTS[name].__annotations__)
    rows = [cells(record, clock) for record in _records(name, alerts, query, days)]
    if kind == "xlsx":
        write_workbook([header, *rows], name, content := io.BytesIO())
        return content.getvalue()
    csv.writer(text := io.StringIO()).writerows([header, *(map(_inert, row) for row in rows)])
    return text.getvalue().encode("utf-8-sig")


def export_list(name: str, output: Path, alerts: AlertList, site: str, days: int) -> None:
    kind, query = spreadsheet_kind(output), Query(namespace=LIVE, site=site)
    save_report(output, list_file(name, kind, alerts, query, days))
    for fault in faults_now(alerts.settings, alerts.store):
        say(f"WARNING: {fault}")


def change_record(change: Change) -> ChangeRecord:
    return {
        "change": change.id,
        "made": change.made,
        "by": change.made_by,
        "what": change.summary,
        "why": change.reason,
        "in_force": change.in_force,
    }


def _records(name: str, alerts: AlertList, query: Query, days: int) -> Sequence[Record]:
    clock = site_clock(alerts.settings.timezone)
    if name == "changes":
        with Site(alerts.settings) as site:
            return list(map(change_record, read_changes(site.database).values()))
    if name == "alerts":
        return [
            OpenAlert(
                transformer=alert.report.transformer,
                site=alert.report.site,
                kind=alert.report.kind,
                status=alert.report.status,
                raised=alert.raised,
                handling=handling_in_words(alert, alerts.settings),
                owner=alert.owner,
                what_was_found=clock.in_text(" ".join(alert.report.figures)),
                what_to_do=alert.report.action,
            )
            for alert in alerts.open()
            if query.site in ("", alert.report.site)
        ]
    fleet = alerts.fleet()
    units = list_fleet(read_overview(alerts.store, fleet, time.time()), fleet, query).units
    return (
        samples_due(units, days, clock) if name == "sampling" else [u.record(clock) for u in units]
    )


def _inert(cell: object) -> object:
    return f" {cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
