"""Child processes: those that stay, each with its log, and those that do one job."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from models.errors import DgawatchError

Command = Sequence[str | Path]

START_SECONDS = 180
STOP_SECONDS = 20
LOG_BYTES = 10_000_000
PR_SET_PDEATHSIG = 1

# Linux signals a child when the *thread* that started it ends, so one lasting thread starts all.
_starter = ThreadPoolExecutor(max_workers=1)


def run_to_end(command: Command, **options: Any) -> None:
    result = subprocess.run(command, capture_output=True, text=True, **options)
    if result.returncode:
        cause = (result.stderr + result.stdout).strip().splitlines()[:4]
        raise DgawatchError("\n".join([f"{Path(command[0]).name} failed:", *cause]))


@dataclass
class Child:
    name: str
    command: Command
    log: Path
    is_ready: Callable[[], bool] = lambda: True
    stop_signal: signal.Signals = signal.SIGTERM
    orphan_signal: signal.Signals = signal.SIGKILL
    """What Linux sends the child if we die without stopping it."""
    popen_options: dict[str, Any] = field(default_factory=dict)
    process: subprocess.Popen[bytes] | None = None
    """None while the child is stopped on purpose."""
    started_at: float = 0.0

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.started_at = time.monotonic()
            _starter.submit(self._spawn, log.fileno()).result()

    def _spawn(self, log: int) -> None:
        die_with_us = None
        if sys.platform == "linux":
            die_with_us = partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, self.orphan_signal)
        self.process = subprocess.Popen(
            self.command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,  # Ctrl-C reaches only us, and we stop children in order.
            preexec_fn=die_with_us,
            **self.popen_options,
        )

    def wait_until_ready(self) -> None:
        while not self.is_ready():
            if not self.running or time.monotonic() - self.started_at > START_SECONDS:
                raise DgawatchError(
                    f"{self.name} did not start. The end of {self.log}:\n{self.last_words(15)}"
                )
            time.sleep(0.1)

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def send(self, number: signal.Signals) -> None:
        if self.process:
            self.process.send_signal(number)

    def wait_until_stopped(self) -> None:
        try:
            if self.process:
                self.process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()
        self.process = None

    def stop(self) -> None:
        self.send(self.stop_signal)
        self.wait_until_stopped()

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        if self.process:
            self.process.wait()
        self.process = None

    def trim_log(self) -> None:
        """Keep one full log beside the present one. The child appends, so it follows along."""
        if self.log.exists() and self.log.stat().st_size > LOG_BYTES:
            shutil.copyfile(self.log, self.log.with_suffix(".old.log"))
            os.truncate(self.log, 0)

    def last_words(self, lines: int) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-lines:])
