"""What happened to the live fleet, or to one site, over a period."""

import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import psycopg
from markupsafe import Markup

from dgawatch.actions.fleet_list import RANKING, Filter, Unit, ranked, samples_due
from dgawatch.actions.time_option import parse_span
from dgawatch.pages.frame import heading, paragraph
from dgawatch.pages.records import Record, record_table
from models.errors import DgawatchError
from models.readings import SECOND_US
from stream.handling.alert_list import AlertList
from stream.handling.life_cycle import SEEING, latest_report
from stream.handling.reports import local_time
from stream.messages import LIVE
from stream.settings import Settings
from stream.stores.changes import read_changes
from stream.stores.database import connect
from stream.stores.fleet_view import FleetView, read_fleet

DEFAULT_DAYS = 91
PLANNING_DAYS = 91
SECTIONS = {
    "status_changes": ("What changed", "Each status by the readings, at the period's two ends."),
    "alerts": ("Alerts", "Those raised or worsened in the period. A loaded past's are not listed."),
    "fleet": ("The fleet today", RANKING),
    "monitors": (
        "Monitor availability",
        "Good readings as a share of those expected, from the monitor's first reading on.",
    ),
    "samples_due": ("Samples due", f"Overdue today, or due in the next {PLANNING_DAYS} days."),
    "history_changes": ("Changes to history and settings", "Of every site."),
}
STATUS_AT = """(
    SELECT status FROM readings WHERE transformer_id = transformers.id AND time <= %({})s
    ORDER BY time DESC, arrival DESC LIMIT 1
)"""
MONITORED = "FROM readings WHERE transformer_id = transformers.id AND source = 'monitor'"
BY_UNIT = f"""
    SELECT transformer, {STATUS_AT.format("start")}, {STATUS_AT.format("end")},
        (SELECT min(time) {MONITORED}),
        (SELECT count(*) {MONITORED} AND quality = 'good' AND time BETWEEN %(start)s AND %(end)s)
    FROM transformers WHERE namespace = '{LIVE}' AND transformer = ANY(%(names)s) ORDER BY 1
"""
EPISODES = """
    SELECT episode FROM handling WHERE what IN ('raised', 'worsened') AND time BETWEEN %s AND %s
    GROUP BY 1 ORDER BY min(time)
"""


def period_report(alerts: AlertList, first: str, last: str, site: str) -> dict[str, Any]:
    """`first` and `last` are dates or times. Left blank, the period is the last quarter year."""
    now, fleet = datetime.now(UTC), alerts.fleet()
    end = min(now, parse_span(last, "--to").bounds(needs_zone=False)[1]) if last else now
    start = end - timedelta(days=DEFAULT_DAYS)
    if first:
        start = parse_span(first, "--from").bounds(needs_zone=False)[0]
    if start >= end:
        raise DgawatchError("The period must start before it ends, and before now.")
    view = read_fleet(alerts.store, fleet, time.time())
    units = Filter(namespace=LIVE, site=site).of(ranked(view, fleet))
    if site and not units:
        raise DgawatchError(f"No transformer in the fleet file has the site {site!r}.")
    alerts.journal.sync()
    with connect(alerts.settings) as database:
        asked = {"start": start, "end": end, "names": [unit.transformer for unit in units]}
        rows = database.execute(BY_UNIT, asked).fetchall()
        return {
            "made": now,
            "from": start,
            "to": end,
            "site": site,
            "status_changes": [
                {"transformer": name, "before": before or "no reading", "after": after}
                for name, before, after, _, _ in rows
                if before != after
            ],
            "alerts": list(_alerts(alerts, database, start, end, site)),
            "fleet": [unit.record() for unit in units],
            "monitors": list(_availability(rows, units, view, start, end)),
            "samples_due": samples_due(units, now, PLANNING_DAYS),
            "history_changes": [
                {"made": c.made, "by": c.made_by, "what": c.summary, "why": c.reason}
                for c in read_changes(database).values()
                if start <= c.made <= end
            ],
        }


def report_parts(report: dict[str, Any], settings: Settings) -> Iterator[Markup]:
    start, end, made = (local_time(report[name], settings) for name in ("from", "to", "made"))
    yield paragraph(f"{report['site'] or 'Every site'}, from {start} to {end}. Made on {made}.")
    for name, (title, meaning) in SECTIONS.items():
        yield heading(title) + paragraph(meaning) + record_table(report[name], settings)


def _alerts(
    alerts: AlertList, database: psycopg.Connection, start: datetime, end: datetime, site: str
) -> Iterator[Record]:
    episodes = [episode for (episode,) in database.execute(EPISODES, [start, end])]
    for entries in alerts.journal.entries(episodes).values():
        by_what = defaultdict(list)
        for entry in sorted(entries, key=lambda entry: entry.time):
            what = "seen" if entry.what in SEEING else entry.what
            by_what["raised" if what == "worsened" else what].append(entry)
        raised, last = by_what["raised"], latest_report(entries)
        if not (last and raised[-1].report) or site not in ("", last.site):
            continue
        seen = by_what["seen"][0] if by_what["seen"] else None
        waited = seen and max(0, round((seen.time - raised[0].time).total_seconds() / 60))
        yield {
            "alert": raised[-1].report.headline,
            "raised": raised[0].time,
            "seen_by": seen and seen.author,
            "minutes_until_seen": waited,
            "ended": by_what["ended"][-1].time if last.ending else None,
            "how": " ".join(filter(None, [last.ending, last.by and f"by {last.by}:", last.reason])),
        }


def _availability(
    rows: list[Any], units: list[Unit], view: FleetView, start: datetime, end: datetime
) -> Iterator[Record]:
    places = {unit.transformer: unit.row for unit in units}
    for name, _, _, since, good in rows:
        if since and since <= end and (row := places[name]) is not None:
            interval = view.snapshot.interval_us[row] / SECOND_US
            expected = max(1, round((end - max(start, since)).total_seconds() / interval))
            share = min(100, round(100 * good / expected, 1))
            yield {"transformer": name, "good": good, "expected": expected, "percent": share}
