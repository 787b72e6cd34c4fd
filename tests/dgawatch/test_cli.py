"""What every command has in common."""

from importlib.metadata import version

import pytest
from typer.main import get_command

from dgawatch.cli import app


@pytest.mark.parametrize("name", get_command(app).commands)
def test_every_help_has_an_example(name):
    assert f"dgawatch {name}" in get_command(app).commands[name].epilog


def test_a_name_that_the_terminal_cannot_show_is_escaped(dgawatch, tmp_path):
    path = tmp_path / "lab.csv"
    path.write_text("transformer,h2,ch4,c2h6,c2h4,c2h2\n北,100,20,10,0,300\n", encoding="utf-8")
    result = dgawatch("diagnose", path, env={"PYTHONIOENCODING": "ascii"})
    assert result.returncode == 0 and r"\u5317" in result.stdout


def test_the_version_is_shown(dgawatch):
    assert dgawatch("--version").stdout == f"dgawatch {version('dgawatch')}\n"


@pytest.mark.parametrize(
    "command",
    ["diagnose lab.csv --report", "simulate --output", "simulate --truth", "model --export"],
)
def test_no_output_replaces_a_users_file(dgawatch, tmp_path, command):
    text = "transformer,h2,ch4,c2h6,c2h4,c2h2\nnorth,1,2,3,4,0\n"
    for name in ("lab.csv", "other.csv"):
        (tmp_path / name).write_text(text)
    ran = dgawatch(*command.split(), "other.csv", cwd=tmp_path)
    assert ran.returncode == 1 and "other.csv" in ran.stderr and " name." in ran.stderr
    assert (tmp_path / "other.csv").read_text() == text


def test_a_command_replaces_its_own_earlier_output(dgawatch, tmp_path):
    simulate = "simulate --transformers 1 --days 2 --output a.csv --truth t.csv"
    for command in 2 * [simulate, "diagnose a.csv --report report"]:
        assert dgawatch(*command.split(), cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("command", ["backtest", "diagnose"])
def test_a_misspelt_name_in_the_fleet_file_is_pointed_out(dgawatch, tmp_path, command):
    (tmp_path / "a.csv").write_text("transformer,time,h2,ch4\nnorth,2026-03-20,1,2\n")

    def said(entry, *options):
        (tmp_path / "fleet.toml").write_text(f"[transformers.{entry}]\n[transformers.south]")
        return dgawatch(command, "a.csv", "--fleet", "fleet.toml", *options, cwd=tmp_path).stderr

    assert "no entry for 'north'" in said("North")
    assert "no entry" not in said("north")
    assert "of 'north', and are taken as 'south'" in said("north", "--transformer", "south")
