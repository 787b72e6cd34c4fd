"""Say whether an alarm would reach people through `notify`, to a watcher on another machine."""

import time

from stream.kafka import topics
from stream.paging.conditions import Conditions
from stream.paging.status import pager_status
from stream.settings import Settings
from stream.stores.state_store import StateStore


def paging_problems(settings: Settings, store: StateStore) -> list[str]:
    """Raise if Redis or Kafka is down. Anyone may ask, so no unit or address is named."""
    problems = [] if store.workers() else ["No worker is judging readings."]
    waiting = sum(topics.consumer_lag(settings)[topics.NOTIFIERS].values())
    with topics.admin_client(settings) as admin:
        notifiers = admin.describe_groups([topics.NOTIFIERS])[topics.NOTIFIERS]["members"]
    if not notifiers:
        problems.append("`notify` is not running. Check notify_url, and notify's log.")
    elif waiting:
        problems.append(f"Alerts not yet delivered to every address: {waiting}. See notify's log.")
    if (pager := pager_status(store.client)) and pager.problems:
        problems.append("An address is failing, or has lately lost a page. The console names it.")
    findings = Conditions(settings.prometheus_url).look(time.monotonic())
    problems += [f"{found.headline}." for found in findings.firing.values() if found.urgent]
    if not findings.complete:
        problems.append("Prometheus is not watching, so silence would go unnoticed.")
    return problems
