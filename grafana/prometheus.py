"""Write Prometheus's configuration: what it scrapes, with which token, and the rules."""

import secrets
from pathlib import Path
from typing import Any

import yaml

from grafana.rules import JOB, RULES, SCRAPE_SECONDS, prometheus_rule
from stream.paging.conditions import RULE_GROUP

TOKEN_FILE = "scrape-token"


def write_prometheus_config(
    folder: Path,
    target: str,
    every_seconds: int = SCRAPE_SECONDS,
    tls: dict[str, Any] | None = None,
) -> Path:
    """Write prometheus.yml, which scrapes `target` (host:port), and the files that it names."""
    folder.mkdir(parents=True, exist_ok=True)
    kept_secret(folder / TOKEN_FILE, 0o640)
    group = {"name": RULE_GROUP, "rules": [prometheus_rule(rule) for rule in RULES]}
    job = {
        "job_name": JOB,
        "static_configs": [{"targets": [target]}],
        "authorization": {"credentials_file": TOKEN_FILE},
        **({} if tls is None else {"scheme": "https", "tls_config": tls}),
    }
    periods = ("scrape_interval", "scrape_timeout", "evaluation_interval")
    config = {
        "global": dict.fromkeys(periods, f"{every_seconds}s"),
        "rule_files": ["rules.yml"],
        "scrape_configs": [job],
    }
    for name, content in {"rules.yml": {"groups": [group]}, "prometheus.yml": config}.items():
        (folder / name).write_text(yaml.safe_dump(content, sort_keys=False), encoding="utf-8")
    return folder / "prometheus.yml"


def kept_secret(path: Path, mode: int) -> str:
    """Make a secret once. A server that is already up would not learn a new one."""
    if not (path.exists() and path.read_text()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode)
        path.write_text(secrets.token_hex(32))
    return path.read_text().strip()
