"""A site under `dgawatch up`, with simulated files, and a stopwatch for what users do to it."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from typer.main import get_command

from benchmarks.harness import is_drained, wait_until
from dgawatch.actions.site import Site
from dgawatch.cli import app
from dgawatch.settings import CONNECTION_FILE, child_environment
from stream.settings import Settings

COMMAND = (sys.executable, "-P", "-m", "dgawatch")
GROUPS = {name for name, each in get_command(app).commands.items() if hasattr(each, "commands")}


@dataclass
class TimedSite:
    folder: Path
    settings: Settings
    report: Callable[[str, float], None]
    timed: set[str] = field(default_factory=set)
    """The commands and the routes' addresses that have been timed."""

    def run(self, *words: object, label: str = "", typed: str = "") -> Any:
        """Time a command, and return its output: as objects, if that is JSON lines."""
        began, arguments = time.perf_counter(), list(map(str, words))
        done = subprocess.run(
            [*COMMAND, *arguments],
            input=typed.encode(),
            capture_output=True,
            cwd=self.folder,
            env=child_environment(self.settings),
        )
        if done.returncode:
            raise SystemExit(f"{' '.join(arguments)} failed: {done.stderr.decode()}")
        name = " ".join(arguments[: 2 if arguments[0] in GROUPS else 1])
        self.note(name, f"{name} {label}".strip(), time.perf_counter() - began)
        output = done.stdout.decode()
        return msgspec.json.Decoder().decode_lines(output) if "jsonl" in arguments else output

    def note(self, interface: str, what: str, seconds: float) -> None:
        self.timed.add(interface)
        self.report(what, seconds)

    @contextmanager
    def up(self) -> Iterator[None]:
        log, began = self.folder / "up.txt", time.perf_counter()
        environment = child_environment(self.settings)
        with (
            log.open("w") as file,
            subprocess.Popen([*COMMAND, "up"], stderr=file, env=environment) as up,
        ):
            try:
                wait_until(lambda: "dgawatch is up" in log.read_text() or up.poll() is not None)
                if up.poll() is not None:
                    raise SystemExit(log.read_text())
                self.note("up", "up, until it is ready", time.perf_counter() - began)
                yield
            finally:
                up.terminate()

    def settle(self) -> None:
        """Let the services finish, so that one thing's work is not charged to the next."""
        assert self.settings.data_dir
        servers = msgspec.json.decode((self.settings.data_dir / CONNECTION_FILE).read_bytes())
        settings = msgspec.structs.replace(self.settings, **servers["settings"])
        wait_until(lambda: is_drained(settings), seconds=600)
        with Site(settings) as site:
            site.wait_for_history("The fleet never settled", revised=True)
