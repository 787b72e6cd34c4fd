"""A reader's folder, with the files that the examples take for granted."""

import os
from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from dgawatch.cli import app
from dgawatch.settings import PREFIX


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, with none of the machine's own settings."""
    for variable in [name for name in os.environ if name.startswith(PREFIX)]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv(PREFIX + "DATA_DIR", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def users_files(folder):
    """The files that the examples take for granted. Each history ends in an arc."""
    history = pl.DataFrame(
        {
            "transformer": "north-t1",
            "time": [f"2026-03-{day:02} 08:00" for day in range(1, 21)],
            **{
                gas: [level + day % 3 / 10 + step * (day >= 17) for day in range(20)]
                for gas, level, step in [
                    ("h2", 40, 90),
                    ("ch4", 12, 20),
                    ("c2h6", 9, 2),
                    ("c2h4", 4, 25),
                    ("c2h2", 0, 60),
                ]
            },
        }
    )
    for name in ("export.csv", "monitor-export.csv"):
        history.write_csv(name)
    for name in ("lab.xlsx", "lab-results.xlsx", "register.xlsx"):
        history.write_excel(name)
    history.rename({"h2": "Gas 1"}).write_excel("results.xlsx", worksheet="2025")
    pl.DataFrame({"Transformer": ["north-t1"], "kV": [132]}).write_excel("assets.xlsx")
    Path("lab.csv").write_text("transformer,h2,ch4,c2h6,c2h4,c2h2\nnorth-t1,100,20,10,0,300\n")
    Path("fleet.toml").write_text("[transformers.north-t1]\nkv = 132\n")


@pytest.fixture
def run(folder, compiled_engine, monkeypatch):
    """Return a function that runs a command in this process, and gives its result.

    It must succeed, and write each file that it is asked for.
    """
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)  # It would outlast the command.

    def invoke(*words, env=None):
        writing = ("--output", "--report", "--export")
        outputs = [Path(name) for option, name in pairwise(words) if option in writing]
        for path in outputs:
            path.unlink(missing_ok=True)
        result = CliRunner().invoke(
            app, words, input="a long enough password\n", env=env, catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        assert all(path.stat().st_size for path in outputs), words
        return result

    return invoke
