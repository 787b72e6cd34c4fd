"""Judge transformers again from their history, beside the live flow.

Late readings, corrections, renames, new settings, an upgrade and an emptied Redis all leave the
same mark in Redis, and take this path. The mark goes in the step that saves the new state, so after
a crash the work starts again.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields

import numpy as np
import polars as pl
import psycopg

from models.engine.backtest import judge_history, trust_confirmed
from models.engine.judge import judge
from models.engine.snapshot import standing
from models.engine.state import NEVER_US
from models.gases import FAULTS, JUDGED_GASES
from models.names import clean_name
from models.readings import Readings, to_time_us
from models.verdicts import Alert, Assessments, Quality, Status
from stream.kafka.batch import to_batch
from stream.kafka.positions import Positions
from stream.kafka.topics import ASSESSMENTS
from stream.messages import AlertMessage, UnitKey
from stream.stores.changes import read_changes
from stream.stores.fleet_store import settings_digest
from stream.stores.histories import in_sample_order, not_among, to_rows, unit_ids
from stream.stores.staleness import Need, Stale
from stream.stores.starting_states import read_since_start
from stream.stores.state_store import Overtaken, Update
from stream.worker.desk import Desk, Meanwhile, Outcome
from stream.worker.reconciling import Judgement, reconcile
from stream.worker.results import assessment_messages, draft

ARCHIVER_SECONDS = 20
SET_ASIDE = (
    "SELECT transformer_id, max(time) FROM set_aside WHERE transformer_id = ANY(%s) GROUP BY 1"
)
RATE_SUM = " + ".join(f"coalesce(abs({gas}_rate), 0)" for gas in JUDGED_GASES)
STORED_RATES_ERROR = 0.0006 * len(JUDGED_GASES)  # Each is rounded to a thousandth.
STORED = ("status", "quality", "fault", "ieee_status", f"{RATE_SUM} AS rate_sum")

Marks = dict[UnitKey, Stale]


class HistoryBehind(Exception):
    """The archiver has yet to store results that are needed."""


def judge_again(
    desk: Desk, positions: Positions, connection: psycopg.Connection, partition: int, marks: Marks
) -> None:
    """Replace these transformers' states and reconcile their alerts, unless marked again first."""
    with _keeping_readings(desk, partition, marks) as meanwhile:
        # 1. Once the archiver has caught up, each reading is in history or in `meanwhile`.
        _wait_for_archiver(positions, connection, partition)
        if not (keys := list(_still_marked(desk, partition, marks))):
            return
        ids, model, fleet = unit_ids(connection, keys), desk.model, desk.fleet
        starts, rows, readings = read_since_start(desk.settings, connection, keys, ids)
        set_aside = {row[0]: row[1] for row in connection.execute(SET_ASIDE, [[*ids.values()]])}
        changes = read_changes(connection, {c for key in keys for c in marks[key].changes})

        # 2. Judge. This takes the time, and holds nothing up.
        states, _, alerts = judge_history(readings, model, fleet, starts.states)
        past = _drafts(keys, readings, alerts)

        with desk.lock:
            progress = desk.store.progress(partition)
            # Another worker may have finished the step that was interrupted here.
            is_half_done = desk.interrupted.get(partition, 0) > (progress.offset or 0)
            if progress.revision != meanwhile.revision or is_half_done:
                raise Overtaken
            units, _ = desk.store.load(partition, keys)
            units.set_aside_us[:] = [
                to_time_us(set_aside[ids[key]]) if ids.get(key) in set_aside else NEVER_US
                for key in keys
            ]
            units.rows[:] = starts.rows + np.bincount(readings.unit, minlength=len(keys))
            still = _still_marked(desk, partition, marks)
            settled = np.array([key in still for key in keys])

            # 3. Catch up with what arrived meanwhile.
            if len(recent := _missed(meanwhile, keys, rows)):
                _, assessed, alerts = judge(states, recent, model, fleet)
                doubtful = recent.time_us <= units.set_aside_us[recent.unit]
                settled[recent.unit[doubtful | assessed.out_of_order]] = False
                units.rows[:] += np.bincount(recent.unit, minlength=len(keys))
                for key, drafts in _drafts(keys, recent, alerts).items():
                    past[key] += drafts
            units.states[:] = states

            # 4. Reconcile, publish and save.
            update, notices, now = Update(), [], time.time()
            update.alerts = desk.store.load_alerts(partition, [k for k in keys if k in still])
            for unit in np.flatnonzero(settled):
                key, mark = keys[unit], marks[keys[unit]]
                settings = fleet.settings_for(clean_name(key[1]))
                causes = [changes[number] for number in mark.changes if number in changes]
                in_backfill = units.in_backfill[unit] = (
                    bool(units.in_backfill[unit]) and not mark.asked
                )
                stands = standing(states[unit], key[1], settings)
                judged = Judgement(
                    key=key,
                    status=Status(states[unit]["status"]),
                    standing=[draft(key, alert, in_backfill) for alert in stands],
                    past=past[key],
                    mark=mark,
                    changes=causes,
                    in_backfill=in_backfill,
                )
                notices += reconcile(update.alerts[key], judged, now)
                units.settings[unit] = settings_digest(settings)
                units.holds_alerts[unit] = any(record.held for record in update.alerts[key])
                count = int(units.rows[unit])
                in_bulk = mark.rebuilt or mark.need == Need.new_settings
                need = Need.revised_rows_at_leisure if in_bulk else Need.revised_rows
                update.stale[key] = Stale(need, count) if count else None
                update.waiting[key] = None
                update.removed += [] if count else [key]
            update.units = units.take(settled)
            desk.commit(Outcome(partition, progress, update, notices))


def revise_rows(
    desk: Desk, positions: Positions, connection: psycopg.Connection, partition: int, marks: Marks
) -> None:
    """Send the archiver a new assessment for each stored row whose own is out of date."""
    _wait_for_archiver(positions, connection, partition)
    keys, model = list(marks), desk.model
    ids = unit_ids(connection, keys)
    starts, rows, readings = read_since_start(desk.settings, connection, keys, ids, STORED)
    _, assessed, _ = judge(starts.states, readings, model, desk.fleet)
    trust_confirmed(readings, assessed)
    outdated = np.flatnonzero(_differs(rows, assessed))
    revised = Assessments(**{f.name: getattr(assessed, f.name)[outdated] for f in fields(assessed)})
    messages = assessment_messages(keys, readings.take(outdated), revised, model.version, 0, True)
    desk.outbox.deliver((ASSESSMENTS, partition, None, message) for message in messages)
    with desk.lock:
        progress = desk.store.progress(partition)
        done = dict.fromkeys(_still_marked(desk, partition, marks))
        desk.commit(Outcome(partition, progress, Update(stale=done)))


def _differs(rows: pl.DataFrame, assessed: Assessments) -> np.ndarray:
    def codes(column: str, names: list[str]) -> np.ndarray:
        return rows[column].cast(pl.Enum(names)).to_physical().cast(int).fill_null(-1).to_numpy()

    rates = np.nansum(np.abs(assessed.weekly_rates), axis=1)
    return (
        (codes("status", list(Status.__members__)) != assessed.status)
        | (codes("quality", list(Quality.__members__)) != assessed.quality)
        | (codes("fault", list(FAULTS)) != assessed.fault)
        | (rows["ieee_status"].fill_null(0).to_numpy() != assessed.ieee_status)
        | ~np.isclose(rows["rate_sum"].to_numpy(), rates, rtol=1e-5, atol=STORED_RATES_ERROR)
    )


@contextmanager
def _keeping_readings(desk: Desk, partition: int, marks: Marks) -> Iterator[Meanwhile]:
    with desk.lock:
        meanwhile = Meanwhile(partition, set(marks), desk.store.progress(partition).revision)
        desk.meanwhile.append(meanwhile)
    try:
        yield meanwhile
    finally:
        with desk.lock:
            desk.meanwhile.remove(meanwhile)


def _wait_for_archiver(
    positions: Positions, connection: psycopg.Connection, partition: int
) -> None:
    ends, deadline = positions.ends([ASSESSMENTS], [partition]), time.monotonic() + ARCHIVER_SECONDS
    while positions.unarchived(ends):
        connection.execute("SELECT")  # If PostgreSQL is the cause, say so at once.
        if time.monotonic() > deadline:
            raise HistoryBehind(f"Partition {partition} waits for the archiver")
        time.sleep(0.02)


def _still_marked(desk: Desk, partition: int, marks: Marks) -> Marks:
    found = desk.store.entries("stale", partition, list(marks))
    return {key: mark for key, mark in marks.items() if found.get(key) == mark}


def _missed(meanwhile: Meanwhile, keys: list[UnitKey], history: pl.DataFrame) -> Readings:
    index = {key: unit for unit, key in enumerate(keys)}
    batch = to_batch([m for m in meanwhile.messages if (m.namespace, m.transformer) in index])
    if not batch.units:
        return batch.readings
    units = np.array([index[key] for key in batch.units], np.int32)[batch.readings.unit]
    rows = to_rows(batch.readings).with_columns(unit=pl.Series(units))
    return in_sample_order(not_among(rows, history), keys)[1]


def _drafts(
    keys: list[UnitKey], readings: Readings, alerts: list[Alert]
) -> defaultdict[UnitKey, list[AlertMessage]]:
    drafts = defaultdict(list)
    for alert in alerts:
        key = keys[readings.unit[alert.row]]
        drafts[key].append(draft(key, alert, remark=readings.remarks.get(alert.row, "")))
    return drafts
