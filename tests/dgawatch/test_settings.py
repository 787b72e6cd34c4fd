import json
import os
from pathlib import Path

import pytest

from dgawatch.settings import CONNECTION_FILE, child_environment, load_settings
from models.errors import DgawatchError
from stream.settings import Settings


@pytest.fixture(autouse=True)
def clean_machine(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("DGAWATCH_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DGAWATCH_DATA_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def test_the_environment_beats_the_file_which_beats_a_running_up(monkeypatch):
    ups = {"kafka_servers": "up:1", "redis_url": "redis://up", "postgres_url": "postgresql://up"}
    Path(CONNECTION_FILE).write_text(json.dumps({"format": 1, "settings": ups}))
    Path("dgawatch.toml").write_text('kafka_servers = "file:1"\nredis_url = "redis://file"')
    monkeypatch.setenv("DGAWATCH_KAFKA_SERVERS", "environment:1")
    settings = load_settings()
    assert settings.kafka_servers == "environment:1"
    assert settings.redis_url == "redis://file"
    assert settings.postgres_url == "postgresql://up"


def test_paths_in_the_file_are_relative_to_the_file(monkeypatch, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/settings.toml").write_text('fleet_file = "fleet.toml"')
    monkeypatch.setenv("DGAWATCH_CONFIG", str(tmp_path / "site/settings.toml"))
    assert load_settings().fleet_file == tmp_path / "site/fleet.toml"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("notify_ulr = 'hunter2'", "notify_ulr"),
        ("serve_port = 0", "serve_port"),
        ("x", "line 1"),
        ("notify_url =\N{NO-BREAK SPACE}'hunter2'", "line 1 has a no-break space"),
        ("notify_url = “hunter2”", "left double quotation mark"),
    ],
)
def test_a_bad_setting_is_named_without_its_value(line, cause):
    Path("dgawatch.toml").write_text(line + "\n")
    with pytest.raises(DgawatchError, match=cause) as refusal:
        load_settings()
    assert "hunter2" not in str(refusal.value)


def test_a_child_has_the_given_settings_and_none_of_the_sites(monkeypatch, tmp_path):
    Path("dgawatch.toml").write_text('notify_url = "http://127.0.0.1/pager"')
    monkeypatch.setenv("DGAWATCH_FLEET_FILE", "site.toml")
    given = Settings(data_dir=tmp_path / "other", partitions=2, stall_seconds=1.5)
    monkeypatch.setattr(os, "environ", child_environment(given))
    assert load_settings() == given


@pytest.mark.parametrize("slip", ["NOTIFYURL", "NOTIFY_ULR", "notify_url"])
def test_a_misspelt_variable_is_refused_without_its_value(monkeypatch, slip):
    monkeypatch.setenv(f"DGAWATCH_{slip}", "hunter2")
    with pytest.raises(DgawatchError, match="Spell it DGAWATCH_NOTIFY_URL") as refusal:
        load_settings()
    assert "hunter2" not in str(refusal.value)


def test_another_variable_is_named_once_unless_kubernetes_made_it(monkeypatch, capsys):
    monkeypatch.setenv("DGAWATCH_COLOUR", "hunter2")
    monkeypatch.setenv("DGAWATCH_SERVICE_HOST", "10.0.0.1")
    monkeypatch.setenv("DGAWATCH_SERVER_PORT", "tcp://10.0.0.1:80")
    load_settings(), load_settings()
    said = capsys.readouterr().err
    assert said.count("WARNING") == said.count("DGAWATCH_COLOUR") == 1
    assert "hunter2" not in said
