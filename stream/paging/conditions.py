"""Read from Prometheus which of the pipeline's rules fire."""

from dataclasses import dataclass
from typing import Any

import requests

from stream.handling.reports import Report, one_line
from stream.messages import stable_id

RULE_GROUP = "dgawatch"
EXPORTER_DOWN = "ExporterDown"
FROM_ENGINE, FROM_CLOCK, FROM_PIPELINE = "engine", "clock", "watch"
"""The rules' `origin` labels. The first two are for Grafana: `notify` goes to their sources."""
PROMETHEUS_DOWN = "PrometheusDown"
PATIENCE_SECONDS = 120
DIRECT = {"http": "", "https": "", "all": ""}  # A site's web proxy cannot reach its loopback.


@dataclass(frozen=True)
class Findings:
    firing: dict[str, Report]
    """By a key that lasts as long as the condition."""
    pending: frozenset[str] = frozenset()
    complete: bool = False
    """Whether a condition that is in neither is known to be over."""


class Conditions:
    def __init__(self, prometheus_url: str) -> None:
        self._url = prometheus_url.rstrip("/") + "/api/v1/rules"
        self._blind_since: float | None = None

    def look(self, now: float) -> Findings:
        try:
            answer = requests.get(
                self._url, {"rule_group[]": RULE_GROUP}, timeout=10, proxies=DIRECT
            )
            answer.raise_for_status()
            groups = [g for g in answer.json()["data"]["groups"] if g["name"] == RULE_GROUP]
        except requests.RequestException, KeyError, TypeError:  # Its text may hold a password.
            return self._blind(now, "It does not answer at prometheus_url.")
        rules = [rule for group in groups for rule in group["rules"]]
        # Just after a start, rules that have yet to be evaluated look as if all were well.
        if not rules or any(rule["health"] != "ok" for rule in rules):
            return self._blind(now, "It has not loaded dgawatch's rules, or cannot evaluate them.")
        self._blind_since = None
        return _findings(rules)

    def _blind(self, now: float, cause: str) -> Findings:
        if self._blind_since is None:
            self._blind_since = now
        if now - self._blind_since < PATIENCE_SECONDS:
            return Findings({})
        action = f"{cause} Faults of the pipeline go unnoticed until it is back."
        down = pipeline_report(PROMETHEUS_DOWN, "Prometheus is not watching", action, True)
        return Findings({PROMETHEUS_DOWN: down})


def pipeline_report(rule: str, headline: str, action: str, urgent: bool) -> Report:
    """The pager gives it an episode."""
    status = "alarm" if urgent else "warning"
    return Report(
        episode="",
        kind=rule,
        status=status,
        urgent=urgent,
        headline=one_line(headline),
        action=action,
    )


def _findings(rules: list[dict[str, Any]]) -> Findings:
    firing, pending, scraped = {}, set(), True
    for rule in rules:
        for alert in rule["alerts"]:
            labels, texts = alert["labels"], alert["annotations"]
            if labels.get("origin") != FROM_PIPELINE:
                continue
            scraped &= rule["name"] != EXPORTER_DOWN
            key = stable_id(sorted(pair for pair in labels.items() if pair[0] != "units"))
            if alert["state"] == "firing":
                urgent = labels["severity"] == "critical"
                firing[key] = pipeline_report(
                    rule["name"], texts["summary"], texts["description"], urgent
                )
            else:
                pending.add(key)
    return Findings(firing, frozenset(pending), complete=scraped)
