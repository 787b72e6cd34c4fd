"""Nobody waits for the compiler, and the answers are the same without it."""

import fcntl
import os
import shutil
import subprocess
import sys
from dataclasses import astuple, replace
from datetime import UTC, datetime

import numpy as np
import psutil
import pytest

from models.engine.judge import judge
from models.engine.running import machine_code
from models.engine.running.background import Runner, runner
from models.engine.running.machine_code import FILE_NAME, MODELS, read_kept
from models.engine.state import new_states
from models.learning.model import default_model
from models.units import Fleet, UnitSettings
from models.verdicts import Status
from simulator.fleet import simulate_fleet
from tests.models.engine.histories import ARC, History
from tests.models.engine.test_determinism import wild

SETTINGS = [{}, {"compartment": "tap_changer"}, {"fluid": "natural_ester", "interval_hours": 6}]
FIRST_USE = """
from models.engine.running.background import runner
from tests.models.engine.histories import ARC, History
print(History(20).step(10, **ARC).judge().status.name, bool(runner().machine_code), flush=True)
input()
runner().wait()
print(History(20).step(10, **ARC).judge().status.name, bool(runner().machine_code), flush=True)
"""


def simulated(rng):
    trouble = {"faulty": 0.7, "artefacts": 5, "unusual": 0.25, "wet": 0.3, "hot_joints": 0.3}
    end, seed = datetime(2026, 1, 1, tzinfo=UTC), int(rng.integers(1000))
    return simulate_fleet(
        8, 250, seed=seed, end=end, interval_hours=12, oil_channels=True, **trouble
    ).readings


def wild_with_oil(rng):
    readings = wild(rng)
    oil = rng.choice([0, 1, 1, np.nan], (len(readings), 3)) * rng.random((len(readings), 3))
    return replace(readings, oil=oil * [60, 100, 1.5])


@pytest.mark.parametrize("make", [simulated, wild_with_oil])
@pytest.mark.parametrize("seed", range(len(SETTINGS)))
def test_python_and_machine_code_agree_to_the_last_bit(make, seed, monkeypatch):
    readings, fleet = make(np.random.default_rng(seed)), Fleet(UnitSettings(**SETTINGS[seed]))

    def answers():
        return judge(new_states(len(readings.transformers)), readings, default_model(), fleet)

    states, assessments, alerts = answers()
    monkeypatch.setattr(runner(), "machine_code", None)
    python_states, python_assessments, python_alerts = answers()
    assert alerts and python_alerts == alerts
    np.testing.assert_equal(astuple(python_assessments), astuple(assessments))
    assert python_states.tobytes() == states.tobytes()


def test_states_that_are_not_side_by_side_in_memory_are_updated_too():
    states = new_states(4)
    readings = replace(History(20).step(10, **ARC).readings(), transformers=["t1", "t2"])
    judge(states[::2], readings, default_model(), Fleet())
    assert states["status"].tolist() == [Status.alarm, *[Status.unknown] * 3]


@pytest.fixture
def fresh_install(tmp_path):
    """Give a function that starts a first use, and the lock, as if another were compiling."""
    shutil.copytree(MODELS, tmp_path / "models", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the folder's place stops even root from writing there.
    (tmp_path / "models/engine/__pycache__").touch()
    paths = {"PYTHONPATH": f"{tmp_path}:{MODELS.parent}", "XDG_CACHE_HOME": str(tmp_path)}
    lock = os.open(tmp_path / "models", os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    command, pipe = [sys.executable, "-P", "-c", FIRST_USE], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | paths) as process:
        yield process, lock
        process.kill()
    os.close(lock)


def test_a_first_use_answers_at_once_and_then_takes_what_another_has_compiled(
    fresh_install, tmp_path, monkeypatch
):
    process, lock = fresh_install
    assert process.stdout.readline() == b"alarm False\n"
    code = read_kept()
    monkeypatch.setattr(machine_code, "MODELS", tmp_path / "models")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    machine_code.keep(code)
    kept = tmp_path / "dgawatch/engine" / FILE_NAME
    written = kept.stat().st_mtime_ns
    fcntl.flock(lock, fcntl.LOCK_UN)
    assert process.communicate(b"\n")[0] == b"alarm True\n"
    assert kept.stat().st_mtime_ns == written

    kept.write_bytes(kept.read_bytes()[:-1])
    assert read_kept() is None


def test_the_compiler_ends_with_a_process_that_is_killed(fresh_install, wait_for):
    process, _ = fresh_install
    process.stdout.readline()
    (compiler,) = psutil.Process(process.pid).children()
    process.kill()

    def has_ended():
        try:
            return compiler.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_for(has_ended)


@pytest.mark.parametrize("python", ["/bin/false", "/no/such/python"])
def test_a_compiler_that_fails_is_reported_and_stops_nothing(python, monkeypatch, caplog):
    monkeypatch.setattr("models.engine.running.background.read_kept", lambda: None)
    monkeypatch.setattr(sys, "executable", python)
    failed = Runner()
    failed.wait()
    monkeypatch.setattr("models.engine.judge.runner", lambda: failed)
    assert History(20).step(10, **ARC).judge().status == Status.alarm
    assert "could not be compiled" in caplog.text
