"""Run the kernels as Python while a child process compiles them, and then as machine code."""

import atexit
import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from subprocess import PIPE, Popen

from models.engine.kernel import Work, judge_rows
from models.engine.running.machine_code import FILE_NAME, MachineCode, read_kept, verified
from models.engine.running.uncompiled import run_uncompiled

SLICE_ROWS = 1000
"""A fraction of a second as Python. After each slice the machine code may be there."""
MANY_ROWS = 20_000
"""After a batch so slow as Python, the compiler is left to finish, for the next process's sake."""
_FAILED = "The engine could not be compiled, so it gives the same answers slowly: %s"

log = logging.getLogger(__name__)
_starting = threading.Lock()


class Runner:
    def __init__(self) -> None:
        self.on_progress: Callable[[], None] = lambda: None
        """Called after each slice that runs as Python, so that slow is not taken for stalled."""
        self._is_ending = self._may_outlive = False
        self._loading = threading.Lock()
        code = read_kept()
        self.machine_code = MachineCode(code) if code else None
        self._compilation = None if code else self._start_compiler()

    def run(self, kernel: Callable[[Work], None], work: Work) -> None:
        (self.machine_code.run if self.machine_code else run_uncompiled)(kernel, work)

    def judge_some(self, work: Work) -> None:
        """Go on with `judge_rows`: as far as it can as machine code, or for one slice as Python."""
        if self.machine_code:
            self.machine_code.run(judge_rows, work)
            return
        if len(work.unit) > MANY_ROWS and self._compilation and not self._may_outlive:
            self._may_outlive = True
            with suppress(BrokenPipeError):
                os.write(self._held_open, b"\n")
        end = work.progress["row"][0] + SLICE_ROWS
        run_uncompiled(judge_rows, work._replace(unit=work.unit[:end]))
        self.on_progress()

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
        sent, said = child.communicate()
        # Anything else that the child's Python prints spoils what it sent, but not what it kept.
        code = verified(sent) or read_kept()
        with self._loading:
            if self._is_ending:
                return
            if code:
                self.machine_code = MachineCode(code)
            elif child.returncode == 0:
                log.warning(_FAILED, f"the compiler's output was not its code: {sent[:80]!r}")
            else:
                log.warning(_FAILED, said.decode(errors="replace") or f"status {child.returncode}")

    def _stop(self, child: Popen[bytes]) -> None:
        with self._loading:  # LLVM must not be at work while Python shuts down.
            self._is_ending = True
        if not self._may_outlive:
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
