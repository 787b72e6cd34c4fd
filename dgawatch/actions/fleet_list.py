"""The fleet as a ranked list, which the pages, the API, the sampling plan and reports share."""

import time
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Literal, TypedDict

import msgspec
import polars as pl

from models.errors import DgawatchError
from models.gases import FAULTS, NO_FAULT
from models.names import COMPARTMENT_NAME
from models.readings import to_datetime, to_time_us
from models.units import Fleet
from models.verdicts import Status
from stream.messages import LIVE
from stream.site_clock import SiteClock
from stream.stores.fleet_view import IS_LIVE, KEY, Overview, among, read_overview
from stream.stores.state_store import StateStore

STATUS_POINTS, LIMIT_POINTS, MOST_LIMIT_POINTS, CRITICALITY_POINTS = 100, 5, 50, 5
RISING_POINTS = 25
PACE_POINTS = {7: 25, 30: 15, 365: 5}
"""By the days within which a gas will reach its next limit."""
RISING_KINDS = ("gassing", "acetylene")
RANKING = (
    "The score is status + severity + pace + criticality. Status: 400 for alarm, 300 warning, 200 "
    "unknown, 100 caution. Severity: 5 for each limit that a gas has passed, up to 50. Pace: 25 "
    "while a gassing or acetylene alert stands or the next limit is within a week, 15 within a "
    "month, 5 within a year. Criticality: 5 for each step above 1. So none outranks a worse status."
)
SOURCE = (
    pl.when("has_monitor")
    .then(pl.lit("monitor"))
    .when(pl.col("last_us") != 0)
    .then(pl.lit("lab"))
    .otherwise(pl.lit(""))
)
ORDERS = {
    "score": -pl.col("score"),
    "transformer": pl.col("transformer").str.to_lowercase(),
    "site": pl.col("site").str.to_lowercase().replace("", None),
    "criticality": -pl.col("criticality"),
    "ieee_status": -pl.col("ieee_status").cast(pl.Int8),
    "last_sample": pl.col("last_us"),
    "next_sample_due": pl.col("due_us"),
}


class Query(msgspec.Struct, frozen=True, kw_only=True):
    """Which units, in what order. What is left out matches everything."""

    name: str = ""
    namespace: str = ""
    site: str = ""
    status: Literal["", "normal", "caution", "unknown", "warning", "alarm"] = ""
    ieee_status: Literal["", "1", "2", "3"] = ""
    source: Literal["", "monitor", "lab"] = ""
    sort: Literal[
        "score",
        "transformer",
        "site",
        "criticality",
        "ieee_status",
        "last_sample",
        "next_sample_due",
    ] = "score"


class FleetRecord(TypedDict):
    transformer: str
    site: str
    status: str
    score: int
    ieee_status: int | None
    fault: str | None
    limits_passed: int
    pace_points: int
    criticality: int
    source: str
    last_sample: datetime | None
    next_sample_due: date | None


class SampleDue(TypedDict):
    site: str
    transformer: str
    next_sample_due: date | None
    days_overdue: int | None
    status: str
    ieee_status: int | None
    fault: str | None


@dataclass(frozen=True, slots=True)
class Unit:
    namespace: str
    transformer: str
    site: str
    criticality: int
    status: int
    ieee_status: int
    source: str
    """`monitor` if it has one, else `lab`, or "" if it has never reported."""
    fault: int
    limits_passed: int
    last_us: int
    due_us: int
    score: int
    points: dict[str, int]
    """The parts of the score."""

    def record(self, clock: SiteClock) -> FleetRecord:
        return {
            "transformer": self.transformer,
            "site": self.site,
            "status": Status(self.status).name,
            "score": self.score,
            "ieee_status": self.ieee_status or None,
            "fault": None if self.fault == NO_FAULT else FAULTS[self.fault],
            "limits_passed": self.limits_passed,
            "pace_points": self.points["pace"],
            "criticality": self.criticality,
            "source": self.source,
            "last_sample": clock.keeping_date(to_datetime(self.last_us)) if self.last_us else None,
            "next_sample_due": clock.due_date(to_datetime(self.due_us)) if self.due_us else None,
        }


@dataclass(frozen=True)
class Listing:
    counts: dict[Status, int]
    """Of a whole namespace, so that neither a filter nor a replay can hide an alarm."""
    namespaces: list[str]
    matching: int
    start: int
    units: list[Unit]


def list_fleet(
    overview: Overview, fleet: Fleet, query: Query, page: int = 1, size: int | None = None
) -> Listing:
    """Return one page of `size` units, or all. A page past the end gives the last."""
    units, points = overview.units, _points(overview)
    units = units.hstack(_name_columns(units["transformer"], fleet))
    units = units.with_columns(score=pl.sum_horizontal(*points.values()))
    counted = units["status"].filter(units["namespace"] == (query.namespace or LIVE)).value_counts()
    matching = units.filter(*_conditions(query))
    start = max(min(page - 1, (len(matching) - 1) // size), 0) * size if size else 0
    # Real transformers come before replays, which would otherwise bury them.
    order = [~IS_LIVE, ORDERS[query.sort], ORDERS["score"]]
    contenders = matching
    if size and query.sort == "score":  # Sorting by one number is many times quicker.
        rank = pl.col("score") + IS_LIVE * 10 * STATUS_POINTS
        contenders = matching.filter(rank >= rank.top_k(start + size).min())
    ordered = (
        contenders.lazy()
        .sort(*order, "days_to_limit", *KEY, nulls_last=True)
        .slice(start, size)
        .with_columns(source=SOURCE, points=pl.struct(v.alias(n) for n, v in points.items()))
    )
    return Listing(
        counts=dict.fromkeys(Status, 0) | {Status(s): n for s, n in counted.iter_rows()},
        namespaces=sorted(units["namespace"].unique()),
        matching=len(matching),
        start=start,
        units=[Unit(*row) for row in ordered.select(Unit.__slots__).collect().iter_rows()],
    )


def live_units(store: StateStore, fleet: Fleet, site: str = "") -> list[Unit]:
    units = list_fleet(
        read_overview(store, fleet, time.time()), fleet, Query(namespace=LIVE, site=site)
    ).units
    if site and not units:
        raise DgawatchError(f"No transformer in service has the site {site!r}.")
    return units


def samples_due(units: list[Unit], days: int, clock: SiteClock) -> list[SampleDue]:
    """Return those to sample within so many days, by site and then by date."""
    now = datetime.now(UTC)
    today, soon_us = now.astimezone(clock.zone).date(), to_time_us(now + timedelta(days + 2))
    due: list[SampleDue] = []
    for unit in sorted((u for u in units if u.due_us <= soon_us), key=lambda u: (u.site, u.due_us)):
        record = unit.record(clock)
        if (day := record["next_sample_due"]) is None or (day - today).days <= days:
            due.append(
                {
                    "site": unit.site,
                    "transformer": unit.transformer,
                    "next_sample_due": day,
                    "days_overdue": max(0, (today - day).days) if day else None,
                    "status": record["status"],
                    "ieee_status": record["ieee_status"],
                    "fault": record["fault"],
                }
            )
    return due


def _points(overview: Overview) -> dict[str, pl.Expr]:
    is_rising = among(
        record.unit
        for record in overview.alerts
        if record.ended_at is None and record.alert.kind in RISING_KINDS
    )
    near = [(pl.col("days_to_limit") <= days) * points for days, points in PACE_POINTS.items()]
    return {
        "status": pl.col("status").cast(pl.Int32) * STATUS_POINTS,
        "severity": (pl.col("limits_passed").cast(pl.Int32) * LIMIT_POINTS).clip(
            upper_bound=MOST_LIMIT_POINTS
        ),
        "pace": pl.max_horizontal(is_rising * RISING_POINTS, *near),
        "criticality": (pl.col("criticality") - 1) * CRITICALITY_POINTS,
    }


class _NameColumns:
    """What follows from each name, which is slow to work out and seldom changes."""

    def __init__(self) -> None:
        self._known: tuple[Fleet, pl.DataFrame] | None = None

    def __call__(self, names: pl.Series, fleet: Fleet) -> pl.DataFrame:
        known = self._known
        if not (known and known[0] is fleet and known[1]["transformer"].equals(names)):
            searchable = _searchable(pl.col("transformer"))
            columns = _with_settings(names.to_frame(), fleet).with_columns(searchable=searchable)
            known = self._known = fleet, columns
        return known[1].select("site", "criticality", "searchable")


_name_columns = _NameColumns()


def _with_settings(units: pl.DataFrame, fleet: Fleet) -> pl.DataFrame:
    """As in `Fleet.settings_for`: a unit's own entry, else its main tank's, else the defaults."""
    listed, name = _listed(fleet), pl.col("transformer")
    tank = name.str.extract(f"^(.*?){COMPARTMENT_NAME.pattern}")
    entry = pl.when(name.is_in(listed["entry"].implode())).then(name).otherwise(tank)
    return (
        units.with_columns(entry=entry)
        .join(listed, "entry", "left", maintain_order="left")
        .with_columns(
            pl.col("site").fill_null(fleet.defaults.site),
            pl.col("criticality").fill_null(fleet.defaults.criticality),
        )
    )


@lru_cache(maxsize=2)
def _listed(fleet: Fleet) -> pl.DataFrame:
    rows = [(name, unit.site, unit.criticality) for name, unit in fleet.transformers.items()]
    schema = {"entry": pl.String, "site": pl.String, "criticality": pl.Int32}
    return pl.DataFrame(rows, schema, orient="row")


def _conditions(query: Query) -> list[pl.Expr]:
    wanted = {
        "namespace": query.namespace,
        "site": query.site,
        "status": query.status and Status[query.status].value,
        "ieee_status": query.ieee_status and int(query.ieee_status),
    }
    conditions = [pl.col(name) == value for name, value in wanted.items() if value != ""]
    conditions += [SOURCE.eq(query.source)] if query.source else []
    if query.name:
        part = _searchable(pl.lit(query.name))
        conditions.append(pl.col("searchable").str.contains(part, literal=True))
    return [pl.lit(True), *conditions]


def _searchable(name: pl.Expr) -> pl.Expr:
    """Forgive case, accents, spacing and punctuation."""
    return name.str.normalize("NFKD").str.to_uppercase().str.replace_all(r"[^\p{L}\p{N}]", "")
