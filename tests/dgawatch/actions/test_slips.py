"""Ordinary slips stop no watch, overwrite nothing and never pass for good news."""

import json

import pytest

from dgawatch.actions.fleet_at_start import fleet_at_start
from dgawatch.actions.fleet_settings import apply_fleet
from dgawatch.actions.renaming import rename
from dgawatch.stack.deployment import _refuse_wrong_folder
from models.errors import DgawatchError
from stream.settings import Settings
from tests.running import WHO, sample

HEADER = "time,h2,ch4,c2h6,c2h4,c2h2\n"


def test_a_service_starts_on_the_last_good_fleet_file(tmp_path):
    settings = Settings(fleet_file=tmp_path / "fleet.toml", data_dir=tmp_path / "data")
    settings.fleet_file.write_text("[transformers.t1\n")
    with pytest.raises(DgawatchError, match="fleet file"):
        fleet_at_start(settings)
    settings.fleet_file.write_text("[transformers.t1]\nkv = 132\n")
    assert fleet_at_start(settings).is_as_saved
    settings.fleet_file.write_text("[transformers.t1]\nkv = 132 kV\n")
    file = fleet_at_start(settings)
    assert not file.is_as_saved and file.fleet.transformers["t1"].kv == 132


def test_up_in_the_wrong_folder_does_not_run_the_site_unpaged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "connection.json").write_text(json.dumps({"services": ["serve", "notify"]}))
    with pytest.raises(DgawatchError, match="last run with notify"):
        _refuse_wrong_folder(tmp_path, ["serve"])
    (tmp_path / "dgawatch.toml").touch()
    _refuse_wrong_folder(tmp_path, ["serve"])


def test_a_misspelt_name_is_no_all_clear_and_a_rename_keeps_the_limits(running):
    running.send(sample("north-t1", 5))
    asked = running.run("alerts", "nort-t1")
    assert asked.returncode and "north-t1" in asked.stderr

    running.fleet_file.write_text("[transformers.north-t1]\nwarning.h2 = 5\n")
    apply_fleet(running.settings, *WHO)
    with pytest.raises(DgawatchError, match="would lose the settings"):
        rename(running.settings, "north-t1", "n1", *WHO)


@pytest.mark.parametrize(
    ("row", "status"), [("9OO,4OO,50,500,300", "alarm"), ("20,10,8,5,<50", "unknown")]
)
def test_bad_cells_do_not_leave_a_unit_normal(dgawatch, tmp_path, row, status):
    path = tmp_path / "t1.csv"
    path.write_text(f"{HEADER}2025-01-01,20,10,8,5,<1\n2026-01-01,{row}\n")
    shown = dgawatch("backtest", path, "--lab", "--show", "readings", "--format", "jsonl").stdout
    assert [json.loads(line)["status"] for line in shown.splitlines()] == ["normal", status]


def test_simulate_overwrites_no_file_of_the_users(dgawatch, tmp_path):
    (own := tmp_path / "site.fleet.toml").write_text("[transformers.t1]\n")
    assert dgawatch("simulate", "--unusual", 1, "--output", tmp_path / "site.csv").returncode
    assert own.read_text() == "[transformers.t1]\n"
