"""Nobody waits for the compiler, and the answers are the same without it."""

import fcntl
import os
import pwd
import shutil
import subprocess
import sys
from dataclasses import astuple, replace
from datetime import UTC, datetime

import numpy as np
import psutil
import pytest

from models.engine.judge import judge
from models.engine.running import background, machine_code
from models.engine.running.background import MANY_ROWS, Runner, runner
from models.engine.running.machine_code import FILE_NAME, MODELS, read_kept, with_checksum
from models.engine.state import new_states
from models.learning.model import default_model
from models.units import Fleet, UnitSettings
from models.verdicts import Status
from simulator.fleet import simulate_fleet
from tests.models.engine.histories import ARC, History, judged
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
LARGE_FIRST_USE = """
import sys
from models.engine.running.background import runner
from tests.models.engine.histories import History
runner().on_progress = lambda: (print("judging", flush=True), sys.stdin.read(), sys.exit())
History(1000, hours=1).judge()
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
def fresh_install(tmp_path, request):
    """Give a function that starts a first use, and the lock, as if another were compiling."""
    shutil.copytree(MODELS, tmp_path / "models", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the folder's place stops even root from writing there.
    (tmp_path / "models/engine/__pycache__").touch()
    paths = {"PYTHONPATH": f"{tmp_path}:{MODELS.parent}", "XDG_CACHE_HOME": str(tmp_path)}
    lock = os.open(tmp_path / "models", os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    script = getattr(request, "param", FIRST_USE)
    command, pipe = [sys.executable, "-P", "-c", script], subprocess.PIPE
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


def test_a_user_with_no_home_still_finds_the_code_beside_the_source(tmp_path, monkeypatch):
    def no_entry(user):
        raise KeyError(user)

    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", no_entry)
    monkeypatch.setattr(machine_code, "MODELS", tmp_path)
    assert read_kept() is None
    machine_code.keep(b"code")
    assert read_kept() == b"code"


@pytest.mark.parametrize(
    ("stray", "was_kept", "is_loaded"), [("", False, True), ("x", True, True), ("x", False, False)]
)
def test_only_whole_code_is_loaded(stray, was_kept, is_loaded, tmp_path, monkeypatch, caplog):
    code, python = read_kept(), tmp_path / "python"
    (tmp_path / "sent").write_bytes(stray.encode() + with_checksum(code))
    python.write_text(f"#!/bin/sh\ncat {tmp_path}/sent")
    python.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setattr(background, "read_kept", iter([None, was_kept and code]).__next__)
    started = Runner()
    started.wait()
    assert bool(started.machine_code) == is_loaded
    assert ("was not its code" in caplog.text) != is_loaded


def test_a_large_batch_shows_progress_as_python_until_the_machine_code_comes(monkeypatch):
    history = History((MANY_ROWS + 24) / 24, hours=1).step(30, **ARC).ramp(500, c2h4=3)
    readings, code, slices = history.readings(), runner().machine_code, []
    expected = judged(readings)

    def note_slice():
        slices.append(None)
        runner().machine_code = code if len(slices) == 2 else None

    monkeypatch.setattr(runner(), "_compilation", None)
    monkeypatch.setattr(runner(), "machine_code", None)
    monkeypatch.setattr(runner(), "on_progress", note_slice)
    outcome = judged(readings)
    assert len(slices) == 2
    assert outcome.alerts == expected.alerts
    assert outcome.states.tobytes() == expected.states.tobytes()


@pytest.mark.parametrize("fresh_install", [LARGE_FIRST_USE], ids=["large"], indirect=True)
def test_a_large_batch_does_not_wait_and_leaves_the_compiler_to_finish(fresh_install):
    process, _ = fresh_install
    assert process.stdout.readline() == b"judging\n"
    (compiler,) = psutil.Process(process.pid).children()
    try:
        process.stdin.close()
        assert process.wait() == 0
        assert not psutil.wait_procs([compiler], timeout=1)[0]
        assert compiler.status() != psutil.STATUS_ZOMBIE
    finally:
        compiler.kill()
