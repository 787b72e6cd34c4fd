"""Compare what was stored and paged with what the engine makes of the same readings at once."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from benchmarks.fault_traffic import BAD_MESSAGES, Traffic
from benchmarks.harness import is_drained, query
from benchmarks.webhook import Page
from dgawatch.output import say
from models.engine.backtest import judge_history
from models.engine.judge import judge
from models.engine.snapshot import standing
from models.engine.state import new_states
from models.gases import FAULTS, GASES
from models.learning.model import default_model
from models.readings import Readings, Source, to_datetime
from models.units import Fleet
from models.verdicts import Alert, Assessments, Quality, Status
from stream.handling.reports import CLOCK_KINDS
from stream.kafka.topics import NOTIFIERS, consumer_lag
from stream.messages import LIVE, OIL
from stream.settings import Settings
from stream.stores.database import read_columns
from stream.stores.fleet_view import read_overview, read_units
from stream.stores.redis_client import connect_redis
from stream.stores.state_store import StateStore
from stream.stores.summaries import summarise

MOST_SHOWN = 10
IDENTITY = ["transformer", "time", "source"]
VERDICTS = ["status", "quality", "fault"]
NEWS = ("raised", "worsened", "ended")
# The last release had no episodes: each of its notices gave way to the next of its kind.
CURRENT = """AND (revision > 0 OR NOT EXISTS (
    SELECT FROM alerts later WHERE later.sequence > alerts.sequence
    AND (later.transformer, later.kind) = (alerts.transformer, alerts.kind)
))"""
FLAWS = (
    "lost", "doubled", "cleared", "wrong_values", "wrong_alerts", "wrong_pages", "wrong_states",
    "wrong_summaries",
)  # fmt: skip


def is_sound(row: Mapping[str, Any]) -> bool:
    return not any(row[flaw] for flaw in FLAWS)


def is_settled(settings: Settings) -> bool:
    """Whether all is judged, judged again where need be, archived and paged."""
    if not is_drained(settings):
        return False
    with connect_redis(settings) as client:
        if any(StateStore(client).entries("stale", p) for p in range(settings.partitions)):
            return False
    return is_drained(settings) and not any(consumer_lag(settings)[NOTIFIERS].values())


class Audit:
    def __init__(self, traffic: Traffic, is_upgrade: bool = False) -> None:
        """In an upgrade, an older engine gave the first alerts, so only their outcome is known."""
        self._prefix, self._sent = traffic.prefix, len(traffic.readings)
        readings, model = traffic.readings.in_sample_order(), default_model()
        self._names = names = readings.transformers
        self._states, assessed, alerts = judge_history(readings, model, Fleet())
        self._rows = _as_history(readings, assessed)
        # A unit with late rows is told what stands once they are judged, not each step on its way.
        arrived = judge(new_states(len(names)), traffic.readings, model, Fleet())[1]
        self._disordered = {names[unit] for unit in traffic.readings.unit[arrived.out_of_order]}
        self._disordered |= set(names if is_upgrade else ())
        self._alerts = [alert for alert in alerts if alert.transformer not in self._disordered]
        self._standing = {
            (name, alert.kind): alert.status
            for name, state in zip(names, self._states, strict=True)
            for alert in standing(state, name, Fleet().defaults)
        }

    def __call__(
        self, settings: Settings, received: Sequence[Page], interruptions: int = 0
    ) -> dict[str, int]:
        """Count each of `FLAWS`. Each interruption of `notify` may repeat the page on its way."""
        counts = Counter({"readings": self._sent, "pages": 0} | dict.fromkeys(FLAWS, 0))
        counts.update(self._check_history(settings))
        counts.update(self._check_rejects(settings))
        counts.update(self._check_alerts(settings))
        counts.update(self._check_pages(received, interruptions))
        counts.update(self._check_states(settings))
        return dict(counts)

    def _check_history(self, settings: Settings) -> dict[str, int]:
        columns = [f"{name}::float8" for name in (*GASES, *OIL)] + ["ieee_status::int"]
        columns += [f"{name}::text" for name in ("transformer", "source", "remark", *VERDICTS)]
        stored = read_columns(
            settings,
            f"SELECT time, {', '.join(columns)} FROM history "
            f"WHERE namespace = '{LIVE}' AND starts_with(transformer, '{self._prefix}')",
        )
        found = self._rows.join(stored, IDENTITY, "semi")
        right = found.join(stored, found.columns, "semi", nulls_equal=True)
        return {
            "lost": len(self._rows) - len(found),
            "doubled": len(stored) - len(found),
            "wrong_values": len(found) - len(right),
        }

    def _check_rejects(self, settings: Settings) -> dict[str, int]:
        mine = "SELECT payload FROM rejects WHERE position(%s IN payload) > 0"
        payloads = query(settings, mine, f'"{self._prefix}'.encode())
        kept = min(len(set(payloads)), BAD_MESSAGES)
        return {"lost": BAD_MESSAGES - kept, "doubled": len(payloads) - kept}

    def _check_alerts(self, settings: Settings) -> dict[str, int]:
        expected = Counter(
            (a.transformer, to_datetime(a.time_us), a.kind, a.state, a.status.name, a.fault,
             *a.reasons)
            for a in self._alerts
        )  # fmt: skip
        mine = "FROM alerts WHERE starts_with(transformer, %s)"
        log = f"SELECT transformer, time, kind, state, status, fault, reasons {mine}"
        stored = Counter(
            (*fields, *reasons)
            for *fields, reasons in query(settings, log, self._prefix)
            if fields[0] not in self._disordered
        )
        last = f"SELECT DISTINCT ON (episode) * {mine} {CURRENT} ORDER BY episode, revision DESC"
        firing = f"SELECT transformer, kind, status FROM ({last}) AS last WHERE state = 'firing'"
        told = Counter(query(settings, firing, self._prefix))
        stands = Counter((*subject, status.name) for subject, status in self._standing.items())
        return {"wrong_alerts": _differences(stored, expected) + _differences(told, stands)}

    def _check_pages(self, received: Sequence[Page], interruptions: int) -> dict[str, int]:
        pages = [
            (page["id"], report)
            for page in received
            for report in page.get("alerts", ())
            if page["occasion"] in NEWS
            and report["transformer"].startswith(self._prefix)
            and report["kind"] not in CLOCK_KINDS
        ]
        distinct = dict(pages)
        heard = Counter(
            (r["transformer"], r["kind"], r["time"] and datetime.fromisoformat(r["time"]),
             r["status"], bool(r["ending"]))
            for r in distinct.values()
            if r["transformer"] not in self._disordered
        )  # fmt: skip
        last_word = {(report["transformer"], report["kind"]): report for _, report in pages}
        believed = {key: Status[r["status"]] for key, r in last_word.items() if not r["ending"]}
        # The last release's pages have only a title, which starts with the unit's name.
        older = {page["title"].partition(":")[0] for page in received if "alerts" not in page}
        due = {k: now for k, now in self._standing.items() if k in last_word or k[0] not in older}
        return {
            "pages": len(distinct),
            "doubled": max(0, len(pages) - len(distinct) - interruptions),
            "cleared": sum(believed.get(key, -1) < now for key, now in due.items()),
            "wrong_pages": _differences(heard, Counter(_paged(self._alerts)))
            + len(believed.keys() - self._standing.keys()),
        }

    def _check_states(self, settings: Settings) -> dict[str, int]:
        keys, now = [(LIVE, name) for name in self._names], time.time()
        with connect_redis(settings) as client:
            store = StateStore(client)
            units, view = store.units(keys), read_units(store, Fleet(), now, keys)
            overview = read_overview(store, Fleet(), now).units
        expected = {key: state.tobytes() for key, state in zip(keys, self._states, strict=True)}
        stored = {key: state.tobytes() for key, state in zip(units.keys, units.states, strict=True)}
        shown = dict(zip(view.keys, view.status.tolist(), strict=True))
        summaries = pl.DataFrame(summarise(units, Fleet())).drop("saved_at")
        summaries = summaries.with_columns(
            transformer=pl.Series([name for _, name in units.keys], dtype=pl.String),
            status=pl.Series([shown[key] for key in units.keys], dtype=pl.UInt8),
        )
        listed = overview.filter(pl.col("transformer").str.starts_with(self._prefix))
        return {
            "wrong_states": len(expected.items() - stored.items()),
            "wrong_summaries": _differences(
                Counter(listed.select(summaries.columns).rows()), Counter(summaries.rows())
            ),
        }


def _as_history(readings: Readings, assessed: Assessments) -> pl.DataFrame:
    def named(codes: np.ndarray, names: Sequence[str]) -> pl.Series:
        return pl.Series([*names, None]).gather(codes.astype(int))  # -1 is no fault.

    oil = np.full((len(readings), len(OIL)), np.nan) if readings.oil is None else readings.oil
    remarks = pl.repeat(None, len(readings), dtype=pl.String, eager=True)
    columns = {
        "transformer": named(readings.unit, readings.transformers),
        "time": pl.Series(readings.time_us).cast(pl.Datetime("us", "UTC")),
        "source": named(readings.source, list(Source.__members__)),
        "status": named(assessed.status, list(Status.__members__)),
        "quality": named(assessed.quality, list(Quality.__members__)),
        "fault": named(assessed.fault, FAULTS),
        "ieee_status": pl.Series(assessed.ieee_status).cast(pl.Int32).replace(0, None),
        "remark": remarks.scatter(list(readings.remarks), list(readings.remarks.values())),
    }
    values = zip((*GASES, *OIL), (*readings.gases.T, *oil.T), strict=True)
    rows = pl.DataFrame(columns | {name: pl.Series(column) for name, column in values})
    return rows.fill_nan(None).unique(IDENTITY, keep="first")  # The first of a repeat stands.


def _paged(alerts: Sequence[Alert]) -> Iterator[tuple[object, ...]]:
    """Every alert pages, but for one that only eases."""
    firing: dict[tuple[str, str], Status] = {}
    for alert in alerts:
        subject, has_ended = (alert.transformer, alert.kind), alert.state == "resolved"
        if alert.status >= firing.pop(subject, alert.status) or has_ended:
            yield *subject, to_datetime(alert.time_us), alert.status.name, has_ended
        if not has_ended:
            firing[subject] = alert.status


def _differences(found: Counter[Any], expected: Counter[Any]) -> int:
    surplus, missing = found - expected, expected - found
    for word, items in (("Unexpected", surplus), ("Missing", missing)):
        for item in list(items)[:MOST_SHOWN]:
            say(f"{word}: {item}")
    return surplus.total() + missing.total()
