"""Every alert rule, once, and its spelling for Prometheus and for Grafana."""

from dataclasses import dataclass
from typing import Any, Literal

from stream.messages import LIVE
from stream.paging.conditions import (
    EXPORTER_DOWN,
    FROM_CLOCK,
    FROM_ENGINE,
    FROM_PIPELINE,
    RULE_GROUP,
)

JOB = "dgawatch"
PROMETHEUS_UID = "dgawatch-prometheus"
FOLDER = "dgawatch"
SCRAPE_SECONDS = 15

EXPORTER_UP = f'up{{job="{JOB}"}} == 1'
KAFKA_UP = 'dgawatch_store_up{store="kafka"} == 1'
PAGING = f'namespace="{LIVE}", pages="true"'
UNHANDLED = "unless on (episode) dgawatch_handled"


@dataclass(frozen=True, kw_only=True)
class Rule:
    name: str
    condition: str
    """PromQL that returns series only while something is wrong."""
    summary: str
    description: str
    by: tuple[str, ...] = ()
    """The labels that tell one alert from another. A changed value pages again."""
    severity: Literal["warning", "critical"] = "warning"
    wait_minutes: int = 0
    hold_minutes: int = 0
    evidence: str | None = EXPORTER_UP
    """PromQL that returns nothing while the condition cannot be judged. Alerts then stand."""
    origin: str = FROM_PIPELINE

    @property
    def alerts(self) -> str:
        return self.count(self.condition)

    def count(self, series: str) -> str:
        return f"count by ({', '.join(self.by)}) ({series})"

    @property
    def texts(self) -> dict[str, Any]:
        labels = {"severity": self.severity, "origin": self.origin}
        if "about" not in self.by:  # What a route's `severity` is matched with.
            labels["about"] = "alarm" if self.severity == "critical" else "warning"
        return {
            "for": f"{self.wait_minutes}m",
            "labels": labels,
            "annotations": {"summary": self.summary, "description": self.description},
        }


def _unit_rule(name: str, series: str, *by: str, **others: Any) -> Rule:
    """The exporter has words for the page."""
    return Rule(
        name=name,
        condition=series,
        by=("namespace", "transformer", "site", "kind", "headline", "explanation", "link", *by),
        summary="{{ $labels.headline }}",
        description="{{ $labels.explanation }} {{ $labels.link }}",
        **others,
    )


def _engine_rule(name: str, selector: str, severity: str = "warning") -> Rule:
    """Later readings leave an alert's labels alone, while a worsening brings a new `id`."""
    series = f"dgawatch_alert{{{PAGING}, {selector}}} {UNHANDLED}"
    return _unit_rule(name, series, "id", severity=severity, origin=FROM_ENGINE)


def _clock_rule(name: str, selector: str, wait_minutes: int, severity: str = "warning") -> Rule:
    series = f"dgawatch_silence{{{selector}}} {UNHANDLED}"
    return _unit_rule(name, series, wait_minutes=wait_minutes, severity=severity, origin=FROM_CLOCK)


RULES = (
    _engine_rule("GasAlarm", 'kind!="monitor", status="alarm"', "critical"),
    _engine_rule("GasWarning", 'kind!="monitor", status!="alarm"'),
    _engine_rule("MonitorFault", 'kind="monitor"'),
    _unit_rule("AlertEnded", "dgawatch_alert_ended", "about", origin=FROM_ENGINE),
    _clock_rule("SilentAfterJump", 'urgent="true"', 1, "critical"),
    _clock_rule("TransformerSilent", 'kind="silence", urgent="false"', 1),
    _clock_rule("SampleOverdue", 'kind="overdue", urgent="false"', 1),
    _clock_rule("TransformerNeverReported", 'kind="never_reported"', 2),
    Rule(
        name="ReportingAgain",
        condition="last_over_time(dgawatch_silence[10m]) unless on (transformer) dgawatch_silence "
        f'and on (transformer) dgawatch_status{{namespace="{LIVE}"}}',
        by=("namespace", "transformer", "site", "unit"),
        origin=FROM_CLOCK,
        summary="{{ $labels.unit }} is reporting again",
        description="A reading has arrived.",
    ),
    Rule(
        name="WorkerAbsent",
        condition="dgawatch_workers == 0",
        severity="critical",
        wait_minutes=1,
        hold_minutes=1,
        summary="No worker is running",
        description="Readings wait in Kafka and raise no gas alerts. Read the worker's log.",
    ),
    Rule(
        name="ConsumerStalled",
        condition="dgawatch_lag_messages > 0 "
        "and changes(dgawatch_finished_messages_total[1m]) == 0",
        by=("consumer",),
        severity="critical",
        wait_minutes=3,
        hold_minutes=1,
        evidence=KAFKA_UP,
        summary="The {{ $labels.consumer }} has stalled",
        description="Messages are waiting in a partition where it has finished none for minutes. "
        "They are safe in Kafka. Read its log.",
    ),
    Rule(
        name="ReadingsRejected",
        condition="dgawatch_recent_rejects",
        by=("cause", "units"),
        evidence='dgawatch_store_up{store="postgres"} == 1',
        summary="Readings are being rejected ({{ $labels.cause }}): {{ $labels.units }}",
        description="`dgawatch rejects` says why, and what to mend. This clears after 15 minutes "
        "without such a reject.",
    ),
    Rule(
        name="RetrainingFailed",
        condition="dgawatch_retraining_failed == 1",
        summary="The last retraining failed",
        description="The previous model stays live, and gas alerts do not depend on it. The "
        "retraining_runs table and the model dashboard give the reason.",
    ),
    Rule(
        name="RetrainingOverdue",
        condition="time() - dgawatch_retraining_due_timestamp_seconds > 3600",
        wait_minutes=10,
        summary="Retraining is over an hour late",
        description="Check that `dgawatch retrain --schedule` is running.",
    ),
    Rule(
        name="DiskLow",
        condition="dgawatch_disk_free_bytes < clamp_max(0.1 * dgawatch_disk_size_bytes, 20e9)",
        severity="critical",
        wait_minutes=1,
        hold_minutes=5,
        summary="The data disk is nearly full",
        description="Less than 10 % and less than 20 GB is free. Make room: on a full disk Kafka "
        "accepts no readings.",
    ),
    Rule(
        name="RedisMemoryLow",
        condition="dgawatch_redis_used_bytes > 0.9 * (dgawatch_redis_limit_bytes > 0)",
        severity="critical",
        wait_minutes=1,
        hold_minutes=5,
        summary="Redis is nearly out of memory",
        description="Over 90 % of maxmemory is used. Raise it: at the limit the workers stop.",
    ),
    Rule(
        name="StoreDown",
        condition="dgawatch_store_up == 0",
        by=("store",),
        severity="critical",
        wait_minutes=1,
        summary="The {{ $labels.store }} server does not answer",
        description="Without kafka no readings arrive. Without postgres alerts go on, while "
        "history waits in Kafka. Read the server's log.",
    ),
    # Last, so that whoever finds it quiet knows that the others were judged on a good scrape.
    Rule(
        name=EXPORTER_DOWN,
        condition=f"absent({EXPORTER_UP})",
        severity="critical",
        wait_minutes=2,
        evidence=None,
        summary="The fleet cannot be seen",
        description="Scrapes fail: `dgawatch serve` or Redis is down, or no worker has rebuilt "
        "the states. Standing alerts are held, and new ones may be missed.",
    ),
)


def prometheus_rule(rule: Rule) -> dict[str, Any]:
    """Grafana's KeepLast and keepFiringFor are spelt out, as older Prometheus has neither."""
    standing = rule.count(f'ALERTS{{alertname="{rule.name}", alertstate="firing"}}')
    terms = [rule.alerts]
    if rule.evidence:
        terms.append(f"({standing} unless on () {rule.evidence})")
    if rule.hold_minutes:
        terms.append(f"({standing} and count_over_time({rule.alerts}[{rule.hold_minutes}m:]))")
    return {"alert": rule.name, "expr": " or ".join(terms), **rule.texts}


def grafana_rule(rule: Rule) -> dict[str, Any]:
    """All is well is a 0, so that an empty answer can only mean that nobody can tell."""
    all_is_well = f"0 * count({rule.evidence})" if rule.evidence else "vector(0)"
    query = {"expr": f"{rule.alerts} or on () {all_is_well}", "instant": True, "range": False}
    above_zero = {
        "type": "threshold",
        "expression": "A",
        "conditions": [{"evaluator": {"type": "gt", "params": [0]}}],
    }
    when_blind = "KeepLast" if rule.evidence else "Alerting"
    return {
        "uid": f"dgawatch-{rule.name}",
        "title": rule.name,
        "condition": "B",
        "data": [
            {
                "refId": "A",
                "datasourceUid": PROMETHEUS_UID,
                "relativeTimeRange": {"from": 300, "to": 0},
                "model": {"refId": "A", **query},
            },
            {"refId": "B", "datasourceUid": "__expr__", "model": {"refId": "B", **above_zero}},
        ],
        "keepFiringFor": f"{rule.hold_minutes}m",
        # An escalation's old alert then ends in the same notification that brings the new one.
        "missing_series_evals_to_resolve": 1,
        "noDataState": when_blind,
        "execErrState": when_blind,
        **rule.texts,
    }


def grafana_rule_group() -> dict[str, Any]:
    rules = [grafana_rule(rule) for rule in RULES]
    return {"name": RULE_GROUP, "folder": FOLDER, "interval": "10s", "rules": rules}
