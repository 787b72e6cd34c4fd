"""Decide which of a batch's alerts go out now, and which transformers to judge again."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from models.engine.judge import judge
from models.engine.state import new_states
from models.gases import C2H2, CO
from models.readings import Readings, Source
from models.verdicts import Alert, Assessments, Quality, Status
from stream.kafka.batch import Batch
from stream.messages import LIVE, AlertMessage, UnitKey
from stream.stores.staleness import Need, Stale, Waiting
from stream.stores.standing_alerts import AlertRecord, open_alerts, release_held, tell
from stream.stores.state_store import Update
from stream.stores.stored_units import StoredUnits
from stream.worker.desk import Desk, Outcome
from stream.worker.results import draft

WAIT_SECONDS = 5
CLEARLY_HIGHER = 1.5


def track_alerts(
    desk: Desk,
    partition: int,
    batch: Batch,
    units: StoredUnits,
    assessed: Assessments,
    raised: list[Alert],
    now: float,
) -> tuple[list[AlertMessage], Update]:
    """Return the notices to publish, and what to save.

    A state that has missed a reading may raise an alert, but only history may end one. An alert
    from a row that is itself out of order waits for history too, since it may have ended long ago.
    """
    readings, keys, store = batch.readings, batch.units, desk.store
    doubtful = assessed.out_of_order | (readings.time_us <= units.set_aside_us[readings.unit])
    if doubtful.any():
        raised = raised + _alarming_alone(desk, batch, units, assessed.quality == Quality.late)
    alerted = readings.unit[[alert.row for alert in raised]]
    holding = np.flatnonzero(units.holds_alerts)
    touched = np.union1d(holding, alerted).tolist()
    update = Update(units, alerts=store.load_alerts(partition, [keys[unit] for unit in touched]))
    disordered = _by_unit(readings, np.flatnonzero(doubtful))
    wanted = [keys[unit] for unit in {*touched, *disordered}]
    marks: dict[UnitKey, Stale] = store.entries("stale", partition, wanted)
    behind_from = {key: 0 for key, mark in marks.items() if mark.need < Need.revised_rows}

    for unit, rows in disordered.items():
        key, load_id = keys[unit], int(batch.load_ids[rows[-1]])
        loads, backfill = (load_id,) if load_id else (), bool(batch.backfill[rows[-1]])
        mark = Stale(Need.judgement, int(units.rows[unit]), changes=loads, backfill=backfill)
        update.stale[key] = mark.after(marks.get(key))
        behind_from.setdefault(key, rows[0])

    notices, waiting = [], defaultdict(list)
    for alert in raised:
        key, remark = keys[readings.unit[alert.row]], readings.remarks.get(alert.row, "")
        notice = draft(key, alert, bool(batch.backfill[alert.row]), remark)
        if doubtful[alert.row]:
            if notice.pages and notice.state == "firing" and not batch.load_ids[alert.row]:
                waiting[key].append(notice)
        elif notice.ending != "evidence" or alert.row < behind_from.get(key, len(readings)):
            notices += tell(update.alerts[key], notice, now)

    earlier = store.entries("waiting", partition, list(waiting))
    for key, drafts in waiting.items():
        before = earlier.get(key, Waiting(now, []))
        worst = sorted(before.alerts + drafts, key=lambda alert: Status[alert.status])
        update.waiting[key] = Waiting(before.since, list({a.kind: a for a in worst}.values()))
    for unit in touched:
        records = update.alerts[keys[unit]]
        if not units.in_backfill[unit] and keys[unit] not in behind_from:
            notices += release_held(records, now)
        units.holds_alerts[unit] = any(record.held for record in records)
    return notices, update


def stop_waiting(desk: Desk, partition: int, now: float) -> None:
    """Send the alerts that history has not decided in time."""
    if not desk.store.entries("waiting", partition):
        return
    with desk.lock:
        progress, update, notices = desk.store.progress(partition), Update(), []
        for key, waiting in desk.store.entries("waiting", partition).items():
            if desk.history_is_down or now - waiting.since >= WAIT_SECONDS:
                update.waiting[key] = None
                update.alerts |= desk.store.load_alerts(partition, [key])
                for alert in waiting.alerts:
                    if _is_news(alert, update.alerts[key]):
                        notices += tell(update.alerts[key], alert, now)
        if update.waiting:
            desk.commit(Outcome(partition, progress, update, notices))


def _is_news(alert: AlertMessage, records: list[AlertRecord]) -> bool:
    told = open_alerts(records).get(alert.kind)
    return not told or not told.pages or Status[alert.status] > Status[told.status]


def _alarming_alone(
    desk: Desk, batch: Batch, units: StoredUnits, late: NDArray[np.bool_]
) -> list[Alert]:
    """Judge each transformer's worst late readings as lone samples, and return their alarms."""
    readings = batch.readings
    worst: list[int] = []
    rows = np.flatnonzero(late & (readings.source <= Source.lab))
    present = np.nan_to_num(units.states["gases"][readings.unit[rows], :CO])
    higher = rows[(readings.gases[rows, :CO] > CLEARLY_HIGHER * present + 1).any(axis=1)]
    for unit, own in _by_unit(readings, higher).items():
        if batch.units[unit][0] == LIVE and not batch.backfill[own[-1]]:
            gases = np.nan_to_num(readings.gases[own, :CO])
            worst += {own[gases[:, C2H2].argmax()], own[gases.sum(axis=1).argmax()]}
    if not worst:
        return []
    alone = Readings(
        [readings.transformers[unit] for unit in readings.unit[worst]],
        np.arange(len(worst), dtype=np.int32),
        readings.time_us[worst],
        readings.gases[worst],
        np.full(len(worst), Source.lab, np.uint8),
    )
    _, _, alerts = judge(new_states(len(worst)), alone, desk.model, desk.fleet)
    caveat = "This reading came late and is judged by itself, until history can be read."
    return [
        replace(a, row=worst[a.row], reasons=(*a.reasons[:-1], caveat, a.reasons[-1]))
        for a in alerts
        if a.status == Status.alarm
    ]


def _by_unit(readings: Readings, rows: NDArray[np.intp]) -> dict[int, list[int]]:
    grouped = defaultdict(list)
    for row, unit in zip(rows.tolist(), readings.unit[rows].tolist(), strict=True):
        grouped[unit].append(row)
    return grouped
