"""Run the kernels as Python while a child process compiles them, and then as machine code."""

import atexit
import logging
import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from subprocess import PIPE, Popen

from models.engine.kernel import Work
from models.engine.running.machine_code import FILE_NAME, MachineCode, read_kept
from models.engine.running.uncompiled import run_uncompiled

MOST_UNCOMPILED_ROWS = 20_000
"""A few seconds as Python. A larger batch waits for the compiler, and so fills the cache."""
_FAILED = "The engine could not be compiled, so it gives the same answers slowly: %s"

log = logging.getLogger(__name__)
_starting = threading.Lock()


class Runner:
    def __init__(self) -> None:
        code, self._is_ending = read_kept(), False
        self.machine_code = MachineCode(code) if code else None
        self._compilation = None if code else self._start_compiler()

    def run(self, kernel: Callable[[Work], None], work: Work) -> None:
        if len(work.unit) > MOST_UNCOMPILED_ROWS:
            self.wait()
        (self.machine_code.run if self.machine_code else run_uncompiled)(kernel, work)

    def wait(self) -> None:
        """Return when the compiler has finished, or failed."""
        if self._compilation:
            self._compilation.join()

    def _start_compiler(self) -> threading.Thread | None:
        # The child ends when this pipe closes, which it does even if this process is killed.
        lifeline, self._held_open = os.pipe()
        try:
            child = Popen(
                [sys.executable, "-P", "-m", "models.engine.running", FILE_NAME],
                stdin=lifeline,
                stdout=PIPE,
                stderr=PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                process_group=0,  # Interrupting a notebook's cell is not meant for the child.
            )
        except OSError as error:
            log.warning(_FAILED, error)
            return None
        finally:
            os.close(lifeline)
        atexit.register(self._stop, child)
        thread = threading.Thread(target=self._receive, args=[child], daemon=True)
        thread.start()
        return thread

    def _receive(self, child: Popen[bytes]) -> None:
        code, said = child.communicate()
        if child.returncode == 0 and code:
            self.machine_code = MachineCode(code)
        elif not self._is_ending:
            log.warning(_FAILED, said.decode(errors="replace") or f"status {child.returncode}")

    def _stop(self, child: Popen[bytes]) -> None:
        self._is_ending = True
        child.kill()
        self.wait()


def runner() -> Runner:
    """Return this process's runner. The first call starts the compiler, if that is needed."""
    with _starting:
        return _runner_of(os.getpid())


@cache
def _runner_of(process_id: int) -> Runner:
    """A forked process does not inherit the thread that waits for the compiler."""
    return Runner()
