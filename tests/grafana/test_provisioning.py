"""What `dgawatch provision` writes, and what Grafana's database role may do."""

import json
import re
import subprocess
from pathlib import Path

import psycopg
import pytest
import trustme
import yaml
from msgspec.structs import replace

from grafana.contact_point import MESSAGE, TITLE, mail_settings, policies, usable_by_grafana
from grafana.provisioning import provision
from grafana.rules import grafana_rule_group
from models.units import Fleet
from stream.paging.routing import read_routing
from stream.settings import Route, Settings

# Grafana drops a misspelt key without a word.
RULE_KEYS = {
    *("uid", "title", "condition", "data", "for", "keepFiringFor", "labels", "annotations"),
    *("noDataState", "execErrState", "missing_series_evals_to_resolve"),
}


def routed(notify_url, **others):
    settings = Settings(notify_url=notify_url, **others)
    routing = usable_by_grafana(read_routing(settings, strict=False))
    return routing, policies(routing, settings)


def reader(settings, folder):
    sources = yaml.safe_load((folder / "grafana/datasources/dgawatch.yml").read_text())
    history = sources["datasources"][1]
    host, port = history["url"].split(":")
    return psycopg.connect(
        host=host,
        port=port,
        user=history["user"],
        password=history["secureJsonData"]["password"],
        dbname=history["jsonData"]["database"],
        autocommit=True,
    )


def test_provision_writes_what_grafana_and_prometheus_read(settings, dgawatch, promtool, tmp_path):
    folder = tmp_path / "out"
    paging = replace(settings, notify_url="https://example.org/s3cret")
    result = dgawatch("provision", folder, "--target", "serve:18080", settings=paging)
    assert result.returncode == 0, result.stderr
    subprocess.run([promtool, "check", "config", folder / "prometheus/prometheus.yml"], check=True)

    files = {
        p.relative_to(folder / "grafana").as_posix(): p for p in folder.glob("grafana/*/*.yml")
    }
    contents = {name: yaml.safe_load(path.read_text()) for name, path in files.items()}
    assert {content["apiVersion"] for content in contents.values()} == {1}
    [provider] = contents["dashboards/dgawatch.yml"]["providers"]
    dashboards = [json.loads(p.read_text()) for p in Path(provider["options"]["path"]).iterdir()]
    assert sorted(d["title"] for d in dashboards) == ["Fleet", "Model", "Pipeline", "Transformer"]
    password = (folder / "grafana/reader-password").read_text()
    for path in filter(Path.is_file, folder.rglob("*")):
        if "s3cret" in path.read_text() or password in path.read_text():
            assert not path.stat().st_mode & 0o007, path

    again = dgawatch("provision", folder)
    assert "NOBODY WILL BE PAGED" in again.stderr
    routes = yaml.safe_load(files["alerting/routing.yml"].read_text())
    before = contents["alerting/routing.yml"]["contactPoints"]
    assert "contactPoints" not in routes
    assert {gone["uid"] for gone in routes["deleteContactPoints"]} == {
        receiver["uid"] for contact in before for receiver in contact["receivers"]
    }
    assert (folder / "grafana/reader-password").read_text() == password


def test_grafanas_role_can_only_read(settings, tmp_path):
    provision(tmp_path / "first", settings, Fleet(), "serve:18080")
    provision(tmp_path / "second", settings, Fleet(), "serve:18080")
    with pytest.raises(psycopg.OperationalError, match="password"):
        reader(settings, tmp_path / "first")  # Each site draws its own.
    with reader(settings, tmp_path / "second") as connection:
        assert connection.execute("SELECT count(*) FROM gas_limits").fetchone() == (7,)
        assert connection.execute("SHOW statement_timeout").fetchone() == ("15s",)
        connection.execute("SET default_transaction_read_only = off")
        for statement in (
            "INSERT INTO rejects VALUES ('a', now(), '', '')",
            "UPDATE models SET live = false",
            "DELETE FROM monitored",
            "SELECT secret_hash FROM logins",
            "SELECT text FROM fleet_versions",
            "TRUNCATE alerts",
            "DROP TABLE cases",
            "CREATE TABLE mine ()",
            "CREATE TEMPORARY TABLE mine ()",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(statement)


def test_rules_use_only_keys_and_values_that_grafana_knows():
    group = grafana_rule_group()
    assert int(group["interval"].removesuffix("s")) % 10 == 0
    assert len({rule["uid"] for rule in group["rules"]}) == len(group["rules"])
    for rule in group["rules"]:
        assert rule.keys() == RULE_KEYS
        assert re.fullmatch(r"[\w-]{1,40}", rule["uid"])
        # An outage is one page about the outage, and neither a gas alert nor an all-clear.
        blind = "Alerting" if rule["title"] == "ExporterDown" else "KeepLast"
        assert rule["noDataState"] == rule["execErrState"] == blind
        kept = re.match(r"count by \((.*?)\)", rule["data"][0]["model"]["expr"])[1].split(", ")
        assert set(re.findall(r"\$labels\.(\w+)", str(rule["annotations"]))) <= set(kept)


def test_one_setting_gives_webhook_and_email_contacts():
    routing, written = routed(
        "https://me:p%40ss@example.org/a$b duty@example.org",
        smtp_url="mailtos://dga%40example.org:pw@mail.example.org:2525",
    )
    hook, mail = written["contactPoints"][0]["receivers"]
    assert (hook["type"], mail["type"]) == ("webhook", "email")
    login = {"url": "https://example.org/a$$b", "username": "me", "password": "p@ss"}
    assert hook["settings"] == login | {"title": TITLE, "message": MESSAGE}
    assert mail["settings"] == {
        "addresses": "duty@example.org",
        "subject": TITLE,
        "message": MESSAGE,
    }
    assert mail_settings(routing.addresses) == {
        "enabled": "true",
        "host": "mail.example.org:2525",
        "user": "dga@example.org",
        "password": "pw",
        "from_address": "dga@example.org",
        "from_name": "dgawatch",
        "startTLS_policy": "MandatoryStartTLS",
        "skip_verify": "false",
    }
    plain, _ = routed("duty@example.org", smtp_url="mailto://relay.example.org")
    assert mail_settings(plain.addresses)["startTLS_policy"] == "NoStartTLS"


def reached(route, labels):
    """Walk the policy tree by Alertmanager's rules, and return the routes that end the walk."""
    tests = {"=": str.__eq__, "!=": str.__ne__, "=~": lambda value, want: re.fullmatch(want, value)}
    if not all(
        tests[op](labels.get(n, ""), want) for n, op, want in route.get("object_matchers", [])
    ):
        return []
    found, inherited = [], {k: v for k, v in route.items() if k not in ("routes", "continue")}
    for child in route.get("routes", []):
        found += (matches := reached(inherited | child, labels))
        if matches and not child.get("continue"):
            break
    return found or [route]


@pytest.mark.parametrize(
    ("rule", "labels", "expected"),
    [
        ("GasAlarm", {"namespace": "replay-1"}, set()),
        ("GasAlarm", {"site": "South"}, {("duty", "5s", "900s"), ("boss", "1800s", "900s")}),
        (
            "GasAlarm",
            {"site": "N. (1)"},
            {("duty", "5s", "900s"), ("north", "5s", "900s"), ("boss", "1800s", "900s")},
        ),
        ("GasWarning", {"site": "N. (1)"}, {("duty", "5s", "120h")}),
        ("TransformerSilent", {"site": "South"}, {("duty", "5s", "120h")}),
        (
            "AlertEnded",
            {"site": "N. (1)", "about": "alarm"},
            {("duty", "5s", "120h"), ("north", "5s", "120h")},
        ),
        ("StoreDown", {}, {("duty", "5s", "900s"), ("boss", "1800s", "900s")}),
    ],
)
def test_grafana_routes_repeats_and_escalates_as_notify_does(rule, labels, expected):
    north = Route(url="https://example.org/north", sites=("N. (1)",), severity="alarm")
    _, written = routed(
        "https://example.org/duty", escalate_url="https://example.org/boss", routes=(north,)
    )
    [own] = [each["labels"] for each in grafana_rule_group()["rules"] if each["title"] == rule]
    contacts = {contact["name"]: contact["receivers"] for contact in written["contactPoints"]}
    paged = set()
    for route in reached(written["policies"][0], own | labels):
        for receiver in [] if "mute_time_intervals" in route else contacts[route["receiver"]]:
            who = receiver["settings"]["url"].rpartition("/")[2]
            paged.add((who, route["group_wait"], route["repeat_interval"]))
            # Grafana's "resolved" would be said of an alert that was only acknowledged.
            assert receiver["disableResolveMessage"] == (rule != "StoreDown")
    assert paged == expected


def test_an_address_that_grafana_cannot_use_stops_no_other():
    teams = "https://a.logic.azure.com/workflows/a1/triggers/manual/paths/invoke?sig=s"
    chat = "https://chat.googleapis.com/v1/spaces/a/messages?key=k&token=t"
    routing, written = routed(f"pager {teams} duty@example.org gotify://example.org/token {chat}")
    assert [r["type"] for r in written["contactPoints"][0]["receivers"]] == ["teams", "googlechat"]
    unreadable, mail, gotify = routing.unusable
    assert "Address 1" in unreadable and "Set smtp_url" in mail and "dgawatch notify" in gotify


def test_grafana_is_given_the_databases_authority_and_its_own_address(settings, tmp_path):
    (tmp_path / "ca.pem").write_text(authority := trustme.CA().cert_pem.bytes().decode())
    url = f"{settings.postgres_url}?sslrootcert={tmp_path / 'ca.pem'}"
    own = replace(settings, postgres_url=url, grafana_url="https://grafana.example.org")
    provision(tmp_path, own, Fleet(), "serve:18080")
    sources = yaml.safe_load((tmp_path / "grafana/datasources/dgawatch.yml").read_text())
    assert sources["datasources"][1]["secureJsonData"]["tlsCACert"] == authority
    assert (
        'root_url = """https://grafana.example.org"""'
        in (tmp_path / "grafana/grafana.ini").read_text()
    )
