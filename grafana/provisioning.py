"""Write everything that Grafana and Prometheus read at their start."""

import json
import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

import psycopg
import yaml

from grafana.contact_point import literal, mail_settings, policies, usable_by_grafana
from grafana.dashboards import all_dashboards
from grafana.database_access import READER, admit_reader, record_limits
from grafana.panels import POSTGRES, PROMETHEUS, Json
from grafana.prometheus import kept_secret, write_prometheus_config
from grafana.rules import FOLDER, SCRAPE_SECONDS, grafana_rule_group
from models.units import Fleet
from stream.paging.routing import Routing, read_routing
from stream.settings import Settings
from stream.stores.database import connect, migrate

RULES, ROUTING = "alerting/rules.yml", "alerting/routing.yml"
PUBLIC, SECRET = 0o644, 0o640
KEEP_TO_ITSELF = {
    "analytics": dict.fromkeys(
        ("reporting_enabled", "check_for_updates", "check_for_plugin_updates"), "false"
    ),
    "news": {"news_feed_enabled": "false"},
    "plugins": {"preinstall_disabled": "true", "public_key_retrieval_disabled": "true"},
    "security": {"disable_gravatar": "true"},
    "snapshots": {"external_enabled": "false"},
}


def provision(folder: Path, settings: Settings, fleet: Fleet, target: str) -> Routing:
    """Fill `folder`, which Grafana must see under the same path, and return whom Grafana pages."""
    routing = usable_by_grafana(read_routing(settings, strict=False))
    root = folder / "grafana"
    password = kept_secret(root / "reader-password", 0o600)
    with connect(settings) as connection:
        migrate(connection)
        admit_reader(connection, password)
        record_limits(connection, fleet)
        sources = _data_sources(settings, connection.info, password)

    for dashboard in all_dashboards():
        _write(root / "json" / f"{dashboard['uid']}.json", json.dumps(dashboard, indent=1), PUBLIC)
    provider = {"name": FOLDER, "type": "file", "folder": FOLDER}
    provider_options = {"options": {"path": literal(str(root / "json"))}}
    rules, routes = {"groups": [grafana_rule_group()]}, policies(routing, settings)
    files: dict[str, tuple[Json, int]] = {
        "datasources/dgawatch.yml": ({"datasources": sources}, SECRET),
        "dashboards/dgawatch.yml": ({"providers": [provider | provider_options]}, PUBLIC),
        RULES: (rules | _retired(root / RULES, rules, "deleteRules"), PUBLIC),
        ROUTING: (routes | _retired(root / ROUTING, routes, "deleteContactPoints"), SECRET),
    }
    for name, (content, mode) in files.items():
        _write(root / name, yaml.safe_dump({"apiVersion": 1} | content, sort_keys=False), mode)
    home = {"default_home_dashboard_path": str(root / "json" / "dgawatch-fleet.json")}
    own = {"server": {"root_url": settings.grafana_url}, "smtp": mail_settings(routing.addresses)}
    _write(root / "grafana.ini", _ini(KEEP_TO_ITSELF | {"dashboards": home} | own), SECRET)
    tls = {"server_name": urlsplit(settings.pages_url).hostname} if settings.tls_cert_file else None
    write_prometheus_config(folder / "prometheus", target, tls=tls)
    return routing


def _retired(path: Path, content: Json, heading: str) -> Json:
    """Grafana keeps what a file stops listing, so name all that this file has ever dropped."""

    def uids(part: object) -> set[str]:
        if isinstance(part, dict):
            return ({part["uid"]} if "uid" in part else set()).union(*map(uids, part.values()))
        return set().union(*map(uids, part)) if isinstance(part, list) else set()

    earlier = uids(yaml.safe_load(path.read_text(encoding="utf-8"))) if path.exists() else set()
    return {heading: [{"orgId": 1, "uid": uid} for uid in sorted(earlier - uids(content))]}


def _data_sources(
    settings: Settings, database: psycopg.ConnectionInfo, password: str
) -> list[Json]:
    ssl_mode = database.get_parameters().get("sslmode")
    if ssl_mode not in ("verify-ca", "verify-full"):  # Grafana has no "prefer".
        ssl_mode = "require" if database.pgconn.ssl_in_use else "disable"
    # By its content, since Grafana's container does not have the file.
    authority = Path(database.get_parameters().get("sslrootcert", ""))
    trusted = {"tlsCACert": literal(authority.read_text())} if authority.is_file() else {}
    return [
        {
            **PROMETHEUS,
            "name": "dgawatch metrics",
            "access": "proxy",
            **_prometheus_access(settings.prometheus_url),
            "jsonData": {"timeInterval": f"{SCRAPE_SECONDS}s"},
        },
        {
            **POSTGRES,
            "name": "dgawatch history",
            "url": f"{database.host}:{database.port}",
            "user": READER,
            "secureJsonData": {"password": literal(password), **trusted},
            "jsonData": {
                "database": literal(database.dbname),
                "sslmode": ssl_mode,
                "tlsConfigurationMethod": "file-content" if trusted else "file-path",
                "maxOpenConns": 10,
            },
        },
    ]


def _ini(sections: dict[str, dict[str, str]]) -> str:
    """Triple quotes keep a # or ; in a password from starting a comment."""
    return "".join(
        f"[{section}]\n" + "".join(f'{key} = """{value}"""\n' for key, value in values.items())
        for section, values in sections.items()
    )


def _write(path: Path, text: str, mode: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(
        path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, mode)
    ) as file:
        file.write(text)


def _prometheus_access(address: str) -> dict[str, object]:
    """Every viewer can see a data source's URL, so a login goes beside it."""
    url = urlsplit(address)
    access: dict[str, object] = {
        "url": literal(url._replace(netloc=url.netloc.rpartition("@")[2]).geturl())
    }
    if url.username:
        access |= {"basicAuth": True, "basicAuthUser": literal(unquote(url.username))}
        access["secureJsonData"] = {"basicAuthPassword": literal(unquote(url.password or ""))}
    return access
