"""Read from Prometheus what only a clock or a look at the servers can tell, such as silence."""

from dataclasses import dataclass
from typing import Any

import requests

from stream.messages import stable_id
from stream.paging.notices import Condition

RULE_GROUP = "dgawatch"
EXPORTER_DOWN = "ExporterDown"
FROM_ENGINE = "engine"
"""The `origin` label of the rules that repeat the alerts topic for Grafana's sake."""
PATIENCE_SECONDS = 120
DIRECT = {"http": "", "https": "", "all": ""}  # A site's web proxy cannot reach its loopback.


@dataclass(frozen=True)
class Findings:
    firing: dict[str, Condition]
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
        except (requests.RequestException, KeyError, TypeError):  # Its text may hold a password.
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
        effect = "Gas alerts still go out, but silence and pipeline faults go unnoticed."
        down = Condition("PrometheusDown", "Prometheus is not watching", f"{cause} {effect}", True)
        return Findings({down.rule: down})


def _findings(rules: list[dict[str, Any]]) -> Findings:
    firing, pending, scraped = {}, set(), True
    for rule in rules:
        for alert in rule["alerts"]:
            labels, texts = alert["labels"], alert["annotations"]
            if labels.get("origin") == FROM_ENGINE:
                continue
            scraped &= rule["name"] != EXPORTER_DOWN
            key = stable_id(sorted(labels.items()))
            if alert["state"] == "firing":
                urgent = labels["severity"] == "critical"
                firing[key] = Condition(
                    rule["name"], texts["summary"], texts["description"], urgent
                )
            else:
                pending.add(key)
    return Findings(firing, frozenset(pending), complete=scraped)
