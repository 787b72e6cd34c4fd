"""The retraining job, and the service that runs it on a schedule."""

import hashlib
import logging
import time
from dataclasses import dataclass
from threading import Thread
from typing import Any

import psycopg
from psycopg.rows import dict_row

from models.errors import DgawatchError
from models.learning.cases import Cases
from models.learning.model import default_model
from models.learning.promotion import Verdict, retrain
from stream.patience import OUTAGES, patiently
from stream.retraining.cases import site_cases
from stream.retraining.shipped import adopt_shipped_model
from stream.retraining.status import RetrainingStatus, write_status
from stream.settings import Settings
from stream.stores.database import connect, migrate
from stream.stores.model_store import (
    add_live_version,
    publish_live_model,
    stored_live_model,
    versions_locked,
)
from stream.stores.redis_client import connect_redis

log = logging.getLogger(__name__)

JOB_LOCK = 0xD6A0003
TICK_SECONDS = 2
RETRY_FAILED_SECONDS = 600


@dataclass(frozen=True)
class Run:
    outcome: str
    """promoted, kept or skipped."""
    reason: str
    version: int
    """The live model's, once the run had ended."""


def retrain_once(settings: Settings) -> Run:
    """Run the job. A kill at any point leaves either the old model live or the new one.

    1. Wait for the job lock, which PostgreSQL frees when its holder's connection ends.
    2. Record the run as started, then train and judge a candidate.
    3. In one transaction, record the verdict and make a promoted candidate live.
    4. Copy the live model to Redis. If that fails, the service does it when Redis is back.
    """
    with connect(settings) as connection, connect_redis(settings) as client:
        migrate(connection)
        adopt_shipped_model(connection)
        connection.execute("SELECT pg_advisory_lock(%s)", [JOB_LOCK])
        _fail_unfinished(connection, "The job was stopped before it finished.")
        [(run_id,)] = connection.execute(
            "INSERT INTO retraining_runs (outcome, reason) VALUES ('running', '') RETURNING id"
        )
        try:
            run = _train_and_record(connection, run_id)
        except Exception as error:
            _fail_unfinished(connection, f"{type(error).__name__}: {error}")
            raise
        publish_live_model(connection, client)
        return run


def _train_and_record(connection: psycopg.Connection, run_id: int) -> Run:
    with versions_locked(connection):
        live = stored_live_model(connection)
    cases = site_cases(connection)
    digest = _digest(cases)
    # Judging the same findings again would undo a rollback.
    earlier = connection.execute(
        "SELECT id, outcome FROM retraining_runs "
        "WHERE cases_digest = %s AND outcome IN ('promoted', 'kept')",
        [digest],
    ).fetchone()
    if earlier:
        verdict = Verdict("skipped", f"Run {earlier[0]} has judged these same findings already.")
    else:
        verdict = retrain(default_model(), live, cases)
    with versions_locked(connection):
        version = stored_live_model(connection).version
        if version != live.version:
            verdict = Verdict("kept", "An operator changed the live version during the run.")
        elif _digest(site_cases(connection)) != digest:
            verdict = Verdict("skipped", "The findings changed during the run.")
        if verdict.outcome == "promoted" and verdict.candidate:
            scores = verdict.site_accuracy, verdict.reference_accuracy
            version = add_live_version(connection, verdict.candidate, len(cases), *scores)
        connection.execute(
            "UPDATE retraining_runs SET finished = now(), outcome = %s, reason = %s, version = %s, "
            "cases_digest = %s WHERE id = %s",
            [verdict.outcome, verdict.reason, version, digest, run_id],
        )
    return Run(verdict.outcome, verdict.reason, version)


def _digest(cases: Cases) -> str:
    return hashlib.sha256(cases.samples.tobytes() + cases.labels.tobytes()).hexdigest()


def _fail_unfinished(connection: psycopg.Connection, reason: str) -> None:
    connection.execute(
        "UPDATE retraining_runs SET finished = now(), outcome = 'failed', reason = %s "
        "WHERE outcome = 'running'",
        [reason],
    )


def recent_runs(connection: psycopg.Connection, count: int) -> list[dict[str, Any]]:
    with connection.cursor(row_factory=dict_row) as cursor:
        return cursor.execute(
            "SELECT id, started, outcome, reason FROM retraining_runs ORDER BY id DESC LIMIT %s",
            [count],
        ).fetchall()


def run_schedule(settings: Settings) -> None:
    """Retrain when due, and keep Redis's model and status in step with PostgreSQL meanwhile."""
    patiently(lambda: _serve(settings))


def _serve(settings: Settings) -> None:
    job = Thread()
    with connect(settings) as connection, connect_redis(settings) as client:
        migrate(connection)
        adopt_shipped_model(connection)
        while True:
            publish_live_model(connection, client)
            status = _status(connection, settings.retrain_every_hours * 3600)
            if status:
                write_status(client, status)
            if not job.is_alive() and (status is None or status.due <= time.time()):
                job = Thread(target=_run_and_log, args=[settings], daemon=True)
                job.start()
            time.sleep(TICK_SECONDS)


def _status(connection: psycopg.Connection, every_seconds: float) -> RetrainingStatus | None:
    """The schedule counts from the last run in PostgreSQL, so a restart does not reset it."""
    row = connection.execute(
        "SELECT outcome, date_part('epoch', finished) FROM retraining_runs "
        "WHERE outcome NOT IN ('running', 'rolled back') ORDER BY id DESC LIMIT 1"
    ).fetchone()
    if row is None:
        return None
    outcome, finished = row
    wait = min(every_seconds, RETRY_FAILED_SECONDS) if outcome == "failed" else every_seconds
    return RetrainingStatus(outcome, finished, finished + wait)


def _run_and_log(settings: Settings) -> None:
    try:
        run = retrain_once(settings)
        log.info("Retraining %s, version %d is live. %s", run.outcome, run.version, run.reason)
    except (DgawatchError, *OUTAGES) as error:
        log.warning("Retraining failed: %s", error)
