"""Whether dgawatch itself is working: page and API."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TypedDict

import flask
import msgspec
from flask.typing import ResponseReturnValue

from dgawatch.access.roles import Role
from dgawatch.actions.backups import Backup, last_backup
from dgawatch.actions.stages import NOT_ANSWERING
from dgawatch.console.context import as_json, console, is_api
from dgawatch.console.guard import needs
from dgawatch.console.layout import notices, page, part
from dgawatch.console.openapi import described
from dgawatch.pages.records import record_table
from dgawatch.settings import data_dir
from stream.kafka import topics
from stream.patience import OUTAGES
from stream.retraining.status import read_status
from stream.stores.database import connect
from stream.stores.model_store import live_model
from stream.stores.rejects import recent_rejects
from stream.stores.state_store import StatesUnavailable

routes = flask.Blueprint("system", __name__)

MOST_REJECTS = 200
MONITOR_KINDS = ("monitor", "silence")
DELIVERIES = """
    SELECT target, count(*) FILTER (WHERE what = 'delivered'),
        count(*) FILTER (WHERE what = 'undelivered'), max(time) FILTER (WHERE what = 'delivered')
    FROM handling WHERE what IN ('delivered', 'undelivered') AND time > %s GROUP BY 1 ORDER BY 1
"""


class Service(TypedDict):
    service: str
    state: str


class Worker(TypedDict):
    worker: str
    model_version: int


class Lag(TypedDict):
    stage: str
    messages_waiting: int


class MonitorTrouble(TypedDict):
    transformer: str
    alert: str
    last_reading: datetime | None
    handling: str


class Deliveries(TypedDict):
    address: str
    alerts_delivered: int
    failures: int
    last_delivered: datetime | None


class Rejects(TypedDict):
    transformer: str | None
    cause: str
    count: int
    last: datetime
    reason: str


class Model(TypedDict):
    live_version: int
    last_retraining: str | None
    next_retraining: datetime | None


class System(msgspec.Struct):
    """A part that its server cannot give is null."""

    faults: list[str]
    services: list[Service]
    workers: list[Worker]
    model: Model
    last_backup: Backup | None
    monitors: list[MonitorTrouble] | None = None
    lag: list[Lag] | None = None
    deliveries: list[Deliveries] | None = None
    rejects: list[Rejects] | None = None


@routes.get("/system")
@routes.get("/api/system")
@described("Services, lag, monitors, deliveries, rejects, the last backup and the model", System)
@needs(Role.viewer)
def system() -> ResponseReturnValue:
    found, clock = _from_redis(), console().clock
    with suppress(*OUTAGES, StatesUnavailable):
        found.monitors = _monitors()
    with suppress(*OUTAGES):
        if Service(service="Kafka", state=NOT_ANSWERING) not in found.services:
            found.lag = _lag()
    with suppress(*OUTAGES):
        found.deliveries, found.rejects = _last_week()
    if is_api():
        return as_json(found)
    lists = msgspec.structs.asdict(found) | {"model": [found.model]}
    tables = {
        name: lists[name] is not None and record_table(lists[name], clock, name == "monitors")
        for name in lists.keys() - {"faults", "last_backup"}
    }
    body = part("system.html", tables=tables, backup=found.last_backup)
    return page("Is it working", body, is_live=True)


def _from_redis() -> System:
    ours = console()
    retraining = read_status(ours.store.client)
    return System(
        faults=notices(),
        services=[Service(service=name, state=s) for name, s in ours.stages.states().items()],
        workers=[Worker(worker=name, model_version=v) for name, v in ours.store.workers().items()],
        model=Model(
            live_version=live_model(ours.store.client, None).version,
            last_retraining=retraining.outcome if retraining else None,
            next_retraining=datetime.fromtimestamp(retraining.due, UTC) if retraining else None,
        ),
        last_backup=last_backup(data_dir(ours.settings)),
    )


def _monitors() -> list[MonitorTrouble]:
    return [
        MonitorTrouble(
            transformer=alert.report.transformer,
            alert=alert.report.headline,
            last_reading=alert.report.time,
            handling=alert.state,
        )
        for alert in console().alerts.open()
        if alert.report.kind in MONITOR_KINDS
    ]


def _lag() -> list[Lag]:
    settings, stages = console().settings, console().stages
    return [
        Lag(stage=group.removeprefix("dgawatch-"), messages_waiting=sum(lags.values()))
        for group, lags in topics.consumer_lag(settings).items()
        if group != topics.NOTIFIERS or stages.expects_notifier()
    ]


def _last_week() -> tuple[list[Deliveries], list[Rejects]]:
    week_ago = datetime.now(UTC) - timedelta(days=7)
    with connect(console().settings) as database:
        deliveries = [
            Deliveries(address=to, alerts_delivered=good, failures=bad, last_delivered=last)
            for to, good, bad, last in database.execute(DELIVERIES, [week_ago])
        ]
        return deliveries, [
            Rejects(
                transformer=g.transformer,
                cause=g.cause,
                count=g.count,
                last=g.last,
                reason=g.reason,
            )
            for g in recent_rejects(database, week_ago)[:MOST_REJECTS]
        ]
