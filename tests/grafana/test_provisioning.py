"""What `dgawatch provision` writes, and what Grafana's database role may do."""

import json
import re
import subprocess
from pathlib import Path

import psycopg
import pytest
import yaml
from msgspec.structs import replace

from grafana.contact_point import mail_settings, routing
from grafana.provisioning import provision
from grafana.rules import grafana_rule_group
from models.errors import DgawatchError
from models.units import Fleet
from stream.paging.addresses import read_addresses
from stream.settings import Settings

# Grafana drops a misspelt key without a word.
RULE_KEYS = {
    *("uid", "title", "condition", "data", "for", "keepFiringFor", "labels", "annotations"),
    *("noDataState", "execErrState", "missing_series_evals_to_resolve"),
}


def addresses(notify_url, **others):
    return read_addresses(Settings(notify_url=notify_url, **others))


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
    assert "contactPoints" not in files["alerting/routing.yml"].read_text()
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
            "DELETE FROM readings",
            "SELECT secret_hash FROM logins",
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
    found = addresses(
        "https://me:p%40ss@example.org/a$b duty@example.org",
        smtp_url="mailtos://dga%40example.org:pw@mail.example.org:2525",
    )
    [contact] = routing(found)["contactPoints"]
    assert [(receiver["type"], receiver["settings"]) for receiver in contact["receivers"]] == [
        ("webhook", {"url": "https://example.org/a$$b", "username": "me", "password": "p@ss"}),
        ("email", {"addresses": "duty@example.org"}),
    ]
    assert mail_settings(found) == {
        "enabled": "true",
        "host": "mail.example.org:2525",
        "user": "dga@example.org",
        "password": "pw",
        "from_address": "dga@example.org",
        "from_name": "dgawatch",
        "startTLS_policy": "MandatoryStartTLS",
    }


@pytest.mark.parametrize(("namespace", "muted"), [("live", False), ("", False), ("replay-1", True)])
def test_only_the_live_namespace_and_the_pipeline_are_routed(namespace, muted):
    routed = routing(addresses("https://example.org/hook"))
    first = routed["policies"][0]["routes"][0]
    assert first["mute_time_intervals"] == [routed["muteTimes"][0]["name"]]
    assert {(label, test) for label, test, _ in first["object_matchers"]} == {("namespace", "!=")}
    assert all(namespace != value for _, _, value in first["object_matchers"]) == muted


def test_addresses_that_grafana_could_not_reach_are_refused():
    with pytest.raises(DgawatchError, match="Set smtp_url"):
        mail_settings(addresses("duty@example.org"))
    with pytest.raises(DgawatchError, match="dgawatch notify"):
        routing(addresses("gotify://example.org/token"))
