"""What happened to the live fleet, or to one site, over a period."""

import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import chain
from operator import itemgetter
from typing import Any, TypedDict

import msgspec
import psycopg
from markupsafe import Markup

from dgawatch.actions.fleet_list import RANKING, FleetRecord, SampleDue, live_units, samples_due
from dgawatch.actions.time_option import parse_span
from dgawatch.pages.frame import heading, paragraph
from dgawatch.pages.records import headings, record_table, text_rows
from dgawatch.reports.lists import ChangeRecord, change_record
from dgawatch.reports.pdf import Section, as_pdf
from models.errors import DgawatchError
from models.readings import MICROSECOND, SECOND_US
from models.units import Fleet
from models.verdicts import Status
from stream.handling.alert_list import AlertList
from stream.handling.life_cycle import SEEING, latest_report
from stream.handling.wording import handling_in_words
from stream.messages import LIVE
from stream.site_clock import SiteClock, site_clock
from stream.stores.changes import read_changes
from stream.stores.database import connect
from stream.stores.fleet_view import read_in_parts

TITLE = "Fleet report"
DEFAULT_DAYS = 91
PLANNING_DAYS = 91
SECTIONS = {
    "status_changes": ("What changed", "Each status by the readings, at the period's two ends."),
    "alerts": (
        "Alerts in the period",
        "Those that stood at any time in it, counting from when dgawatch raised them. Alerts that "
        "began and ended in a loaded past are not listed. Each is as it was at the period's end, "
        "and counts as seen only since it last worsened.",
    ),
    "standing": ("Alerts standing today", "Whenever they were raised, the most pressing first."),
    "fleet": ("The fleet today", RANKING),
    "monitors": (
        "Monitor availability",
        "Good readings as a share of those expected, from the monitor's first reading on. The "
        "lowest is first.",
    ),
    "samples_due": (
        "Samples due",
        f"Overdue today, or due in the next {PLANNING_DAYS} days. With no date, none is on record.",
    ),
    "history_changes": ("Changes to history and settings", "Of every site."),
}
OF_EVERY_UNIT, MOST_PRINTED = ("status_changes", "fleet", "monitors", "samples_due"), 1000
"""Each row of a PDF takes 100 KB to set, so a large fleet's would fill the server's memory."""
STATUS_AT = """(
    SELECT status FROM readings WHERE transformer_id = transformers.id AND time < %({0})s
        AND quality <> 'late' AND NOT (source = 'lab' AND time = %({0}_dated)s)
    ORDER BY time DESC, array_position(%(statuses)s::text[], status::text) DESC LIMIT 1
)"""
"""Before a bound. Of one time's rows, the engine judges the worst last."""
MONITORED = "FROM readings WHERE transformer_id = transformers.id AND source = 'monitor'"
BY_UNIT = f"""
    SELECT transformer, {STATUS_AT.format("start")}, {STATUS_AT.format("after")},
        (SELECT min(time) {MONITORED}),
        (SELECT count(*) {MONITORED} AND quality = 'good' AND time BETWEEN %(start)s AND %(end)s)
    FROM transformers WHERE namespace = '{LIVE}' AND transformer = ANY(%(names)s) ORDER BY 1
"""
EPISODES = """
    SELECT episode FROM handling
    WHERE what IN ('raised', 'worsened', 'ended', 'closed') AND time <= %(end)s GROUP BY 1
    HAVING bool_or(what IN ('raised', 'worsened')) AND (
        (array_agg(what ORDER BY time DESC) FILTER (WHERE time < %(start)s))[1]
            IN ('raised', 'worsened')
        OR bool_or(what IN ('raised', 'worsened') AND time >= %(start)s)
    ) ORDER BY min(time)
"""


class StatusChange(TypedDict):
    transformer: str
    before: str
    after: str


class HandledAlert(TypedDict):
    alert: str
    raised: datetime
    worsened: datetime | None
    seen_by: str | None
    minutes_until_seen: int | None
    ended: datetime | None
    how: str


class StandingAlert(TypedDict):
    alert: str
    handling: str
    what_was_found: str


class Availability(TypedDict):
    transformer: str
    good: int
    expected: int
    percent: float


class PeriodReport(msgspec.Struct):
    made: datetime
    start: datetime = msgspec.field(name="from")
    end: datetime = msgspec.field(name="to")
    site: str
    notes: list[str]
    status_changes: list[StatusChange]
    alerts: list[HandledAlert]
    standing: list[StandingAlert]
    fleet: list[FleetRecord]
    monitors: list[Availability]
    samples_due: list[SampleDue]
    history_changes: list[ChangeRecord]


def period_report(
    alerts: AlertList, first: str, last: str, site: str, faults: list[str]
) -> PeriodReport:
    """`first` and `last` are dates or times. Left blank, the period is the last quarter year."""
    now, clock = datetime.now(UTC), site_clock(alerts.settings.timezone)
    end = min(now, parse_span(last, "--to").bounds(needs_zone=False)[1]) if last else now
    start = end - timedelta(days=DEFAULT_DAYS)
    if first:
        start = parse_span(first, "--from").bounds(needs_zone=False)[0]
    if start >= end:
        raise DgawatchError("The period must start before it ends, and before now.")
    units = live_units(alerts.store, alerts.fleet(), site)
    alerts.journal.sync()
    with connect(alerts.settings) as database:
        after = end + MICROSECOND
        asked = {
            "start": start,
            "start_dated": _as_dated(start, clock),
            "end": end,
            "after": after,
            "after_dated": _as_dated(after, clock),
            "statuses": list(Status.__members__),
            "names": [
                *(unit.transformer for unit in units),
                *_retired(alerts.fleet(), site, start),
            ],
        }
        rows = database.execute(BY_UNIT, asked).fetchall()
        moved = [(name, before, after) for name, before, after, *_ in rows if before != after]
        return PeriodReport(
            made=now,
            start=start,
            end=end,
            site=site,
            notes=[f"When this was made: {fault}" for fault in faults],
            status_changes=[
                {"transformer": name, "before": before or "no reading", "after": after}
                for name, before, after in sorted(moved, key=lambda row: -Status[row[2]])
            ],
            alerts=list(_alerts(alerts, database, start, end, site)),
            standing=[
                {
                    "alert": alert.report.headline,
                    "handling": handling_in_words(alert, alerts.settings),
                    "what_was_found": clock.in_text(" ".join(alert.report.figures[:1])),
                }
                for alert in alerts.open()
                if alert.stands and site in ("", alert.report.site)
            ],
            fleet=[unit.record(clock) for unit in units],
            monitors=sorted(_availability(alerts, rows, start, end), key=itemgetter("percent")),
            samples_due=samples_due(units, PLANNING_DAYS, clock),
            history_changes=[
                change_record(change)
                for change in read_changes(database).values()
                if start <= change.made <= end
            ],
        )


def _as_dated(bound: datetime, clock: SiteClock) -> datetime:
    """A date may be stored as midnight UTC, which further west comes before its own day."""
    return datetime.combine(clock.bare_date(bound) or date.max, datetime.min.time(), UTC)


def _retired(fleet: Fleet, site: str, start: datetime) -> list[str]:
    """Return those that were still in service at the start."""
    return [
        name
        for name, unit in fleet.transformers.items()
        if unit.retired and unit.retired >= start.date() and site in ("", unit.site)
    ]


def report_parts(report: PeriodReport, clock: SiteClock) -> Iterator[Markup]:
    yield from map(paragraph, _introduction(report, clock))
    for name, (title, meaning) in SECTIONS.items():
        yield heading(title) + paragraph(meaning) + record_table(getattr(report, name), clock)


def report_pdf(report: PeriodReport, clock: SiteClock) -> bytes:
    sections = []
    for name, (title, meaning) in SECTIONS.items():
        records = getattr(report, name)
        if name in OF_EVERY_UNIT and len(records) > MOST_PRINTED:
            meaning += (
                f" These are the first {MOST_PRINTED:,} of {len(records):,}. The web page has them "
                "all, and a report can be of one site."
            )
            records = records[:MOST_PRINTED]
        sections.append(Section(title, meaning, headings(records), text_rows(records, clock)))
    return as_pdf(TITLE, _introduction(report, clock), sections)


def _introduction(report: PeriodReport, clock: SiteClock) -> list[str]:
    start, end, made = map(clock.time, (report.start, report.end, report.made))
    counts = Counter(unit["status"] for unit in report.fleet)
    today = ", ".join(f"{counts[status.name]:,} {status.name}" for status in reversed(Status))
    return [
        f"{report.site or 'Every site'}, from {start} to {end}. Made on {made}.",
        f"Today: {today}.",
        *report.notes,
    ]


def _alerts(
    alerts: AlertList, database: psycopg.Connection, start: datetime, end: datetime, site: str
) -> Iterator[HandledAlert]:
    episodes = [episode for (episode,) in database.execute(EPISODES, {"start": start, "end": end})]
    for timeline in alerts.journal.entries(episodes).values():
        entries = sorted((e for e in timeline if e.time <= end), key=lambda entry: entry.time)
        news, last = (
            [e for e in entries if e.what in ("raised", "worsened")],
            latest_report(entries),
        )
        if not (last and news and (worst := news[-1].report)) or site not in ("", last.site):
            continue
        seeing = (e for e in entries if e.what in SEEING)
        seen = next((e for e in seeing if e.report and e.report.revision >= worst.revision), None)
        waited = (seen.time - news[-1].time).total_seconds() if seen else 0
        ends = [entry.time for entry in entries if entry.what == "ended"]
        yield {
            "alert": worst.headline,
            "raised": news[0].time,
            "worsened": news[-1].time if news[1:] else None,
            "seen_by": seen.author if seen else None,
            "minutes_until_seen": max(0, round(waited / 60)) if seen else None,
            "ended": ends[-1] if ends and last.ending else None,
            "how": " ".join(filter(None, [last.ending, last.by and f"by {last.by}:", last.reason])),
        }


def _availability(
    alerts: AlertList, rows: list[Any], start: datetime, end: datetime
) -> Iterator[Availability]:
    monitored = {name: (since, good) for name, _, _, since, good in rows if since and since <= end}
    keys = [(LIVE, name) for name in monitored]
    intervals_us = chain.from_iterable(
        zip(view.keys, view.snapshot.interval_us.tolist(), strict=True)
        for view in read_in_parts(alerts.store, alerts.fleet(), time.time(), keys)
    )
    for (_, name), interval_us in sorted(intervals_us):
        since, good = monitored[name]
        retired = alerts.fleet().settings_for(name).retired or date.max
        until = min(end, datetime.combine(retired, datetime.max.time(), UTC))
        seconds = (until - max(start, since)).total_seconds()
        expected = max(1, round(seconds * SECOND_US / interval_us))
        share = min(100.0, round(100 * good / expected, 1))
        yield {"transformer": name, "good": good, "expected": expected, "percent": share}
