"""Look at the servers ourselves, so that a pipeline page names the cause and not a symptom."""

import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace as changed
from pathlib import Path

from msgspec.structs import replace

from stream.handling.reports import Report
from stream.kafka.topics import end_offsets
from stream.paging.conditions import EXPORTER_DOWN, PROMETHEUS_DOWN, Findings
from stream.patience import OUTAGES
from stream.settings import Settings
from stream.stores.database import connect
from stream.stores.redis_client import connect_redis
from stream.stores.state_store import StateStore

FULL_BYTES = 50 * 2**20
DISK, KAFKA, REDIS = "The data disk is full", "Kafka is down", "Redis is down"
WORKER, POSTGRES = "No worker is running", "PostgreSQL is down"
EFFECTS = {
    DISK: "Make room first. NO NEW READING IS JUDGED until there is some.",
    KAFKA: "NO NEW READING IS JUDGED until it is back.",
    REDIS: "NO NEW READING IS JUDGED until it is back.",
    WORKER: "NO NEW READING IS JUDGED until one is.",
    POSTGRES: "History waits in Kafka.",
}
CAUSES_THAT_LEAD = {
    PROMETHEUS_DOWN: (DISK, KAFKA, REDIS, WORKER),
    EXPORTER_DOWN: (DISK, REDIS),
    "WorkerAbsent": (DISK, KAFKA, REDIS),
    "ConsumerStalled": (DISK, REDIS, POSTGRES),
    "StoreDown": (DISK,),
}


def with_causes(findings: Findings, settings: Settings, folder: Path) -> Findings:
    if not any(report.kind in CAUSES_THAT_LEAD for report in findings.firing.values()):
        return findings
    causes = _find_causes(settings, folder)
    return changed(findings, firing={k: _explained(r, causes) for k, r in findings.firing.items()})


def _find_causes(settings: Settings, folder: Path) -> list[str]:
    """Return those of `EFFECTS` that are so, the most basic first."""

    def workers() -> list[str]:
        with connect_redis(settings) as client:
            return [] if StateStore(client).workers() else [WORKER]

    def ask(cause: str, question: Callable[[], list[str] | None]) -> list[str]:
        try:
            return question() or []
        except OUTAGES:
            return [cause]

    questions: dict[str, Callable[[], list[str] | None]] = {
        DISK: lambda: [DISK] if shutil.disk_usage(folder).free < FULL_BYTES else [],
        KAFKA: lambda: [] if end_offsets(settings) else [KAFKA],
        REDIS: workers,
        POSTGRES: lambda: connect(settings).close(),
    }
    with ThreadPoolExecutor() as pool:
        return [cause for found in pool.map(ask, questions, questions.values()) for cause in found]


def _explained(report: Report, causes: list[str]) -> Report:
    if report.kind not in CAUSES_THAT_LEAD:
        return report
    figures = tuple(f"{cause}. {EFFECTS[cause]}" for cause in causes if cause != report.headline)
    if leading := [cause for cause in causes if cause in CAUSES_THAT_LEAD[report.kind]]:
        symptom = f"{report.headline}."
        return replace(report, headline=leading[0], action="", figures=(*figures, symptom))
    return replace(report, figures=figures)
