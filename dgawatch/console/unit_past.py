"""Fetch one transformer's past from PostgreSQL: its readings, its alerts, and what people did."""

from collections.abc import Iterator

import psycopg

from dgawatch.console.unit_history import read_history
from dgawatch.pages.history import History
from dgawatch.pages.timeline import Moment, moments_of
from models.gases import FAULT_MEANINGS
from models.readings import to_time_us
from models.verdicts import Alert, Status
from stream.handling.journal import Journal
from stream.handling.wording import timeline_records
from stream.messages import LIVE, UnitKey
from stream.retraining.cases import findings_of
from stream.settings import Settings
from stream.stores.changes import read_changes
from stream.stores.database import connect
from stream.stores.histories import unit_ids

PATIENCE_SECONDS = 20
MOST_EPISODES = 200
ALERTS = """
    SELECT time, kind, CASE WHEN ending IN ('closed', 'withdrawn') THEN ending ELSE state END,
        status, fault, reasons
    FROM alerts WHERE (namespace, transformer) = (%s, %s) AND NOT already_told
    ORDER BY time, sequence
"""
CHANGES = "SELECT change FROM to_judge WHERE transformer_id = %s AND change IS NOT NULL"


def read_past(
    settings: Settings, journal: Journal, key: UnitKey
) -> tuple[History, list[Alert], list[Moment]]:
    with connect(settings) as database:
        database.execute(f"SET statement_timeout = '{PATIENCE_SECONDS}s'; SET jit = off")
        unit = unit_ids(database, [key]).get(key, 0)
        history, loads = read_history(database, unit)
        alerts = [
            Alert(0, key[1], to_time_us(time), kind, state, Status[status], fault, tuple(reasons))
            for time, kind, state, status, fault, reasons in database.execute(ALERTS, key)
        ]
        moments = [*moments_of(history, alerts), *_handling(settings, journal, key)]
        moments += _changes(database, unit, loads)
        if key[0] == LIVE:
            moments += _findings(database, key[1])
    return history, alerts, moments


def _handling(settings: Settings, journal: Journal, key: UnitKey) -> Iterator[Moment]:
    """Yield what people did about its alerts, and the silences, which no reading shows."""
    for entries in journal.entries(journal.episodes_of(key, MOST_EPISODES)).values():
        entries.sort(key=lambda entry: entry.time)
        report = next((entry.report for entry in entries if entry.report), None)
        for record in timeline_records(entries, settings):
            is_told_already = record["what"] in (
                "raised",
                "worsened",
                "restated",
                "ended",
                "closed",
            )
            if report and (report.is_by_the_clock or not is_told_already):
                what = f"{report.kind.replace('_', ' ')} alert {record['what']}"
                yield Moment(time=record["time"], what=what, text=[record["text"]])


def _changes(database: psycopg.Connection, unit: int, loads: list[int]) -> Iterator[Moment]:
    others = [change for (change,) in database.execute(CHANGES, [unit])]
    for change in read_changes(database, {*loads, *others}).values():
        text = f"{change}{'' if change.in_force else ': taken back'}"
        what = {"correct": "correction", "retract": "retraction"}.get(change.action, change.action)
        yield Moment(
            time=change.made, what=what, text=[text[0].upper() + text[1:]], by=change.made_by
        )


def _findings(database: psycopg.Connection, name: str) -> Iterator[Moment]:
    for found, by in findings_of(database, name):
        if time := found.time:
            text = f"Found behind this reading: {found.fault}, {FAULT_MEANINGS[found.fault]}."
            yield Moment(time=time, what="inspection", text=[text], by=by, may_be_bare_date=True)
