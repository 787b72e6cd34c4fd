"""Start, watch and stop the servers and services that share one data folder."""

import json
import secrets
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from dgawatch.output import say
from dgawatch.settings import child_environment
from dgawatch.stack import programs, servers
from dgawatch.stack.child import Child
from dgawatch.stack.ports import LOOPBACK, free_port, require_free
from stream.settings import Settings

STORES = ("kafka", "redis", "postgres")
SERVERS = (*STORES, "prometheus")
LONGEST_RESTART_PAUSE_SECONDS = 10
STEADY_SECONDS = 30


def on_free_ports(settings: Settings) -> Settings:
    return replace(settings, **{f"{name}_port": free_port() for name in (*SERVERS, "serve")})


class LocalStack:
    """Leaving the `with` block stops everything that was started.

    with LocalStack(folder, on_free_ports(Settings())) as stack:
        stack.start_servers("kafka", "redis")
        stack.start_service("worker", ["worker"])
        stack["redis"].kill()
        stack.restart("redis")
    """

    def __init__(
        self, folder: Path, settings: Settings, broker_properties: Mapping[str, str] | None = None
    ) -> None:
        self.folder = folder.resolve()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / "logs").mkdir(mode=0o700, exist_ok=True)
        password = self._passwords()
        self.settings = replace(
            settings,
            data_dir=self.folder,
            kafka_servers=f"{LOOPBACK}:{settings.kafka_port}",
            redis_url=f"redis://:{password['redis']}@{LOOPBACK}:{settings.redis_port}/0",
            postgres_url=f"postgresql://dgawatch:{password['postgres']}"
            f"@{LOOPBACK}:{settings.postgres_port}/dgawatch",
            prometheus_url=f"http://dgawatch:{password['prometheus']}"
            f"@{LOOPBACK}:{settings.prometheus_port}",
        )
        if settings.kafka_security == "PLAINTEXT":
            self.settings = replace(
                self.settings,
                kafka_security="SASL_PLAINTEXT",
                kafka_sasl_mechanism="PLAIN",
                kafka_username="dgawatch",
                kafka_password=password["kafka"],
            )
        self._broker_properties = broker_properties or {}
        self._children: dict[str, Child] = {}
        self._wanted: dict[str, Iterable[str] | None] = {}
        self._restart_at: dict[str, float] = {}
        self._quick_exits: dict[str, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __getitem__(self, name: str) -> Child:
        return self._children[name]

    def _passwords(self) -> dict[str, str]:
        path = self.folder / "passwords.json"
        kept: dict[str, Any] = json.loads(path.read_text()) if path.exists() else {"format": 1}
        if new := {name: secrets.token_hex(24) for name in SERVERS if name not in kept}:
            servers.write_private(path, json.dumps(kept | new))
        return kept | new

    def prepare(self, *names: str) -> None:
        """Check that these servers' ports are free, and download their programs if need be."""
        for name in names:
            require_free(f"{name}_port", getattr(self.settings, f"{name}_port"))
        programs.server_program("postgres")
        if "kafka" in names:
            programs.java()
            programs.kafka_jars()

    def start_servers(self, *names: str) -> None:
        """Start these servers side by side, and return once they all answer."""
        self.prepare(*names)
        with ThreadPoolExecutor() as pool:
            list(pool.map(self._start_server, names))
        for name in names:
            self[name].wait_until_ready()

    def _start_server(self, name: str) -> None:
        configure: dict[str, Callable[[Path, Settings], Child]] = {
            "kafka": partial(servers.kafka_server, extra_properties=self._broker_properties),
            "redis": servers.redis_server,
            "postgres": servers.postgres_server,
            "prometheus": servers.prometheus_server,
        }
        self._children[name] = configure[name](self.folder, self.settings)
        self[name].start()

    def start_service(
        self, name: str, arguments: Iterable[str], environment: Mapping[str, str] | None = None
    ) -> Child:
        """Run `dgawatch ARGUMENTS` with this stack's settings."""
        self._children[name] = Child(
            name,
            # -P: a `models` or `stream` folder where the user stands is not ours.
            [sys.executable, "-P", "-u", "-m", "dgawatch", *arguments],
            self.folder / "logs" / f"{name}.log",
            popen_options={"env": child_environment(self.settings) | dict(environment or {})},
        )
        self[name].start()
        return self[name]

    def want_service(self, name: str, arguments: Iterable[str] | None) -> None:
        """Have the next `supervise` start this service if it is absent, or with None end it."""
        self._wanted[name] = arguments

    def restart(self, name: str) -> None:
        self[name].stop()
        self[name].start()
        self[name].wait_until_ready()

    def supervise(self) -> None:
        """Restart whatever has ended by itself, and trim the logs. Call it every second or so."""
        while self._wanted:
            name, arguments = self._wanted.popitem()
            if arguments and name not in self._children:
                self.start_service(name, arguments)
            elif not arguments and name in self._children:
                self._children.pop(name).stop()
        for child in list(self._children.values()):
            try:
                child.trim_log()
                if child.process and not child.running:
                    self._revive(child, child.process.returncode)
            except OSError as error:  # A full disk, say: keep the others running.
                say(f"Cannot look after {child.name}: {error}")

    def _revive(self, child: Child, exit_code: int) -> None:
        name, now = child.name, time.monotonic()
        if name not in self._restart_at:
            was_steady = now - child.started_at > STEADY_SECONDS
            exits = self._quick_exits[name] = (
                0 if was_steady else self._quick_exits.get(name, 0) + 1
            )
            pause = min(exits, LONGEST_RESTART_PAUSE_SECONDS)
            self._restart_at[name] = now + pause
            last_words = f": {child.last_words(1)}" if exit_code > 0 else ""
            say(f"{name} ended with code {exit_code}{last_words}")
            say(f"Restarting {name} in {pause} s. Its log is {child.log}.")
        if now >= self._restart_at[name]:
            del self._restart_at[name]
            child.start()

    def stop(self) -> None:
        """Stop services first, so that they can finish their writes."""
        for is_server in (False, True):
            group = [c for c in self._children.values() if (c.name in SERVERS) == is_server]
            for child in group:
                child.send(child.stop_signal)
            for child in group:
                child.wait_until_stopped()
