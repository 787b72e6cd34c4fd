"""Compile the engine, unless that has been done: python -m models.engine.running

`background` adds the name of the file that it wants, and reads the code from standard output.
"""

import fcntl
import os
import sys
import threading
from contextlib import suppress

from models.engine.running.machine_code import FILE_NAME, MODELS, keep, read_kept, with_checksum


def machine_code() -> bytes:
    with suppress(OSError):  # Some network file systems have no locks.
        # The source's folder is there for every process, even if none can write anywhere.
        fcntl.flock(os.open(MODELS, os.O_RDONLY), fcntl.LOCK_EX)
    if not (code := read_kept()):
        from models.engine.running.compiler import compile_kernels

        print("Compiling the engine...", file=sys.stderr)
        keep(code := compile_kernels())
    return code


def end_with_parent() -> None:
    """A parent that writes to the pipe wants the code kept, even if it has itself ended."""
    if not os.read(sys.stdin.fileno(), 1):
        os._exit(1)


if not sys.argv[1:]:
    machine_code()
elif sys.argv[1] != FILE_NAME:
    sys.exit("The engine's source has changed since this process started.")
else:
    threading.Thread(target=end_with_parent, daemon=True).start()
    sys.stdout.buffer.write(with_checksum(machine_code()))
