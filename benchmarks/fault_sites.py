"""The deployments that the fault suite breaks."""

import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchmarks.fault_rig import SERVICES, WORKER_NAMES, Rig
from benchmarks.hanging_proxy import HangingProxy
from benchmarks.webhook import webhook
from dgawatch.stack.child import Child, run_to_end
from dgawatch.stack.local_stack import STORES, LocalStack, on_free_ports
from dgawatch.stack.ports import LOOPBACK, free_port
from dgawatch.stack.servers import kafka_server
from models.engine.running import background
from models.errors import DgawatchError
from stream.kafka.topics import ensure_topics
from stream.patience import patiently
from stream.settings import Settings

RELEASE = "37f2766"
PARTITIONS = 3
"""Few, so that a backlog fills the largest step that a worker takes."""
SMALL_DISK = "1500m"


class Skipped(Exception):
    """This machine or checkout cannot stage the scenario."""


@dataclass
class Site:
    """Builds a rig in a throwaway folder. Each public method is one kind of deployment."""

    cleanup: ExitStack
    seed: int
    settings: dict[str, Any]
    brokers: dict[int, Child] = field(default_factory=dict)
    proxies: dict[str, HangingProxy] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.folder = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory("", "dgawatch-")))
        url, self._pages = self.cleanup.enter_context(webhook())
        chosen = {"partitions": PARTITIONS, "notify_url": url} | self.settings
        self._settings = on_free_ports(Settings(**chosen))
        background.runner().wait()

    def plain(self) -> Rig:
        return self._rig(self._stack())

    def hasty(self) -> Rig:
        rig = self.plain()
        for worker in map(rig.stack.__getitem__, WORKER_NAMES):
            worker.kill()
            worker.command = [sys.executable, "-m", "benchmarks.hasty_worker"]
            worker.start()
        return rig

    def on_a_small_disk(self) -> Rig:
        try:
            run_to_end(["mount", "-t", "tmpfs", f"-osize={SMALL_DISK}", "tmpfs", self.folder])
        except (DgawatchError, OSError) as error:
            raise Skipped(f"needs to mount a tmpfs: {' '.join(str(error).split())}") from None
        self.cleanup.callback(run_to_end, ["umount", "--lazy", self.folder])
        return self.plain()

    def behind_proxies(self) -> Rig:
        """The services go through a proxy for each store. The rig itself does not."""
        ports = {name: getattr(self._settings, f"{name}_port") for name in STORES}
        for name, port in (ports | {"kafka": (relayed := free_port())}).items():
            self.proxies[name] = self.cleanup.enter_context(HangingProxy(port))
        kafka = f"{LOOPBACK}:{self.proxies['kafka'].port}"
        stack = self._stack({
            "listeners": f"BROKER://{{broker}},CONTROLLER://{{controller}},RELAYED://{LOOPBACK}:{relayed}",
            "advertised.listeners": f"BROKER://{{broker}},RELAYED://{kafka}",
            "listener.security.protocol.map":
                "BROKER:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT,RELAYED:PLAINTEXT",
        })  # fmt: skip
        environment = {"DGAWATCH_KAFKA_SERVERS": kafka, "DGAWATCH_KAFKA_SECURITY": "PLAINTEXT"}
        for name in ("redis", "postgres"):
            url = getattr(stack.settings, f"{name}_url")
            proxied = url.replace(f":{ports[name]}/", f":{self.proxies[name].port}/")
            environment[f"DGAWATCH_{name.upper()}_URL"] = proxied
        return self._rig(stack, environment)

    def with_three_brokers(self) -> Rig:
        stack = self._stack(servers=("redis", "postgres"))
        ports = {node: (free_port(), f"{LOOPBACK}:{free_port()}") for node in (1, 2, 3)}
        for node, (port, controller) in ports.items():
            folder = self.folder / f"broker-{node}"
            (folder / "logs").mkdir(parents=True)
            if node > 1:
                _join_cluster(self.folder / "broker-1" / "kafka", folder / "kafka", node)
            own = replace(stack.settings, kafka_port=port, kafka_servers=f"{LOOPBACK}:{port}")
            properties = {
                "node.id": str(node),
                "listeners": f"BROKER://{{broker}},CONTROLLER://{controller}",
                "controller.quorum.voters": ",".join(f"{n}@{c}" for n, (_, c) in ports.items()),
                "offsets.topic.replication.factor": "3",
                "log.flush.interval.messages": str(2**63 - 1),  # The replicas keep it instead.
            }
            self.brokers[node] = kafka_server(folder, own, properties)
        for broker in self.brokers.values():
            broker.start()
            self.cleanup.callback(broker.kill)
        self.cleanup.callback(stack.stop)  # While the brokers still answer.
        for broker in self.brokers.values():
            broker.wait_until_ready()
        servers = ",".join(f"{LOOPBACK}:{port}" for port, _ in ports.values())
        stack.settings = replace(stack.settings, kafka_servers=servers, replicas=3)
        return self._rig(stack)

    def of_the_last_release(self) -> Rig:
        root = Path(__file__).parents[1]
        archive = subprocess.run(["git", "-C", root, "archive", RELEASE], capture_output=True)
        if archive.returncode:
            raise Skipped(f"needs the commit {RELEASE} in this checkout's history")
        with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
            files.extractall(self.folder / "release", filter="data")
        return self._rig(self._stack(), {"PYTHONPATH": str(self.folder / "release")})

    def _stack(
        self, broker: Mapping[str, str] | None = None, servers: tuple[str, ...] = STORES
    ) -> LocalStack:
        stack = self.cleanup.enter_context(LocalStack(self.folder / "data", self._settings, broker))
        self.cleanup.push(lambda failed, *_: failed and _show_logs(stack))
        stack.start_servers(*servers)
        return stack

    def _rig(self, stack: LocalStack, environment: Mapping[str, str] | None = None) -> Rig:
        patiently(lambda: ensure_topics(stack.settings))
        rig = Rig(stack, self._pages, self.seed)
        rig.start_services(environment)
        return rig


@contextmanager
def site(seed: int = 1, **settings: Any) -> Iterator[Site]:
    with ExitStack() as cleanup:
        yield Site(cleanup, seed, settings)


def _join_cluster(formatted: Path, folder: Path, node: int) -> None:
    """Make a broker's folder from another's unused one, so that they share a cluster id."""
    meta = shutil.copytree(formatted, folder) / "meta.properties"
    text = re.sub(r"directory\.id=.*\n", "", meta.read_text())
    meta.write_text(text.replace("node.id=1", f"node.id={node}"))


def _show_logs(stack: LocalStack) -> None:
    for name in (*SERVICES, *STORES):
        if (log := stack.folder / "logs" / f"{name}.log").exists():
            last = log.read_text(errors="replace").splitlines()[-12:]
            print(f"The end of {log.name}:", *last, sep="\n  ", file=sys.stderr)
