"""What every command has in common."""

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
