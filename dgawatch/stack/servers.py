"""How Kafka, Redis, PostgreSQL and Prometheus are configured and started.

Each function prepares `folder/NAME` and returns its server, not yet started.
"""

import base64
import json
import os
import pwd
import shutil
import signal
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import bcrypt
import psycopg
import redis

from dgawatch.stack.child import Child, Command, run_to_end
from dgawatch.stack.ports import LOOPBACK, answers, free_port
from dgawatch.stack.programs import java, kafka_jars, server_program
from grafana.prometheus import write_prometheus_config
from stream.settings import Settings

PLAIN_LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"
BROKER_PROPERTIES = {
    "node.id": "1",
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "BROKER",
    "sasl.enabled.mechanisms": "PLAIN",
    "sasl.mechanism.inter.broker.protocol": "PLAIN",
    "sasl.mechanism.controller.protocol": "PLAIN",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    # A stack that was off for a long time must not forget how far it had read.
    "offsets.retention.minutes": "5256000",
    # With one broker, only the disk can keep an accepted reading through a power cut.
    "log.flush.interval.messages": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "log.cleaner.dedupe.buffer.size": "8388608",
    # A lone broker has nobody to hand its partitions to.
    "controlled.shutdown.enable": "false",
}
# The quick compiler alone halves the start-up work, and the broker mostly moves bytes.
JVM_OPTIONS = [
    "-Xmx1g",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ssZ",
]


def kafka_server(folder: Path, settings: Settings, extra_properties: Mapping[str, str]) -> Child:
    """`extra_properties` may name `{broker}` and `{controller}`, the two listening addresses."""
    addresses = {"broker": settings.kafka_servers, "controller": f"{LOOPBACK}:{free_port()}"}
    user, password = settings.kafka_username, settings.kafka_password
    login = f'{PLAIN_LOGIN} username="{user}" password="{password}" user_{user}="{password}";'
    properties = {
        **BROKER_PROPERTIES,
        "listeners": "BROKER://{broker},CONTROLLER://{controller}",
        "listener.security.protocol.map": (
            f"BROKER:{settings.kafka_security},CONTROLLER:SASL_PLAINTEXT"
        ),
        "listener.name.broker.plain.sasl.jaas.config": login,
        "listener.name.controller.plain.sasl.jaas.config": login,
        "controller.quorum.voters": "1@{controller}",
        "log.dirs": ".",
        **extra_properties,
    }
    lines = "".join(f"{name}={value}\n" for name, value in properties.items())
    config = write_private(folder / "kafka.properties", lines.format_map(addresses))
    jvm: Command = [java(), *JVM_OPTIONS, "-cp", kafka_jars() / "*"]
    data = folder / "kafka"
    if not data.exists():
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster}"]
        with _new_folder(data) as new:
            run_to_end([*jvm, *tool, "-c", config], cwd=new)
    return _server(
        data,
        [*jvm, "kafka.Kafka", config],
        lambda: answers(settings.kafka_port),
        popen_options={"cwd": data},
    )


def redis_server(folder: Path, settings: Settings) -> Child:
    data = folder / "redis"
    data.mkdir(exist_ok=True)
    config = write_private(
        folder / "redis.conf",
        f"bind {LOOPBACK}\n"
        f"port {settings.redis_port}\n"
        f"requirepass {urlsplit(settings.redis_url).password}\n"
        # A crash can cost the last second. Workers notice that, and rebuild from history.
        "appendonly yes\nappendfsync everysec\nauto-aof-rewrite-min-size 512mb\n"
        'maxmemory-policy noeviction\nsave ""\n',
    )

    def is_ready() -> bool:
        try:
            with redis.Redis.from_url(settings.redis_url, retry=None) as client:
                return bool(client.ping())
        except redis.RedisError:
            return False

    command = [server_program("redis-server"), config]
    return _server(data, command, is_ready, popen_options={"cwd": data})


def postgres_server(folder: Path, settings: Settings) -> Child:
    data = folder / "postgres"
    if not data.exists():
        with _new_folder(data) as new:
            _create_database(new, settings.postgres_url)
    where, options = _postgres_access(data)

    def is_ready() -> bool:
        try:
            psycopg.connect(settings.postgres_url, connect_timeout=2).close()
        except psycopg.OperationalError:
            return False
        return True

    command: Command = [
        server_program("postgres"),
        f"-D{where}",
        f"--listen_addresses={LOOPBACK}",
        f"--port={settings.postgres_port}",
        "--unix_socket_directories=",
        "--shared_buffers=512MB",
        "--max_wal_size=2GB",
    ]
    # SIGTERM would wait for every client to leave.
    return _server(data, command, is_ready, signal.SIGINT, popen_options=options)


def _create_database(data: Path, url: str) -> None:
    login = urlsplit(url)
    where, options = _postgres_access(data)
    cluster = [f"-D{where}", f"--username={login.username}"]
    choices = ["--auth-local=reject", "--auth-host=scram-sha-256", "--encoding=UTF8", "--locale=C"]
    run_to_end([server_program("initdb"), *cluster, *choices], **options)
    quiet = ["--exit_on_error=on", "--log_min_error_statement=panic"]
    run_to_end(
        [server_program("postgres"), "--single", f"-D{where}", *quiet, "postgres"],
        input=f"ALTER ROLE {login.username} PASSWORD '{login.password}'\n"
        f"CREATE DATABASE {login.path[1:]}\n",
        **options,
    )


def _postgres_access(data: Path) -> tuple[str, dict[str, Any]]:
    """Return the data folder as PostgreSQL sees it, and the options to start it with.

    PostgreSQL refuses root, so root runs it as `nobody`. The folders above stay closed to that
    user: the server starts inside its own folder and knows it only as its working directory.
    """
    data.chmod(0o700)
    if os.geteuid() != 0:
        return str(data), {"cwd": data}
    nobody = pwd.getpwnam("nobody")
    if data.stat().st_uid != nobody.pw_uid:
        for path in [*data.rglob("*"), data]:
            os.lchown(path, nobody.pw_uid, nobody.pw_gid)
    options = {"cwd": data, "user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    return "/proc/self/cwd" if sys.platform == "linux" else str(data), options


def prometheus_server(folder: Path, settings: Settings) -> Child:
    # The certificate is for the public name, and this scrape never leaves the machine.
    tls = {"insecure_skip_verify": True} if settings.tls_cert_file else None
    config = write_prometheus_config(folder, settings.serve_address, every_seconds=5, tls=tls)
    login = urlsplit(settings.prometheus_url)
    # The password is random, so a slow hash would add nothing.
    hashed = bcrypt.hashpw(str(login.password).encode(), bcrypt.gensalt(4)).decode()
    users = json.dumps({"basic_auth_users": {login.username: hashed}})
    command: Command = [
        server_program("prometheus"),
        f"--web.config.file={write_private(folder / 'prometheus-web.yml', users)}",
        f"--config.file={config}",
        f"--storage.tsdb.path={folder / 'prometheus'}",
        "--storage.tsdb.retention.size=10GB",
        # A restart marks nothing stale, and what ended with it must not live to page.
        "--query.lookback-delta=1m",
        f"--web.listen-address={LOOPBACK}:{settings.prometheus_port}",
        "--web.cors.origin=^$",  # Other sites' pages in a local browser may not read the fleet.
        "--log.level=warn",
    ]
    return _server(
        folder / "prometheus",
        command,
        lambda: http_answers(
            f"{LOOPBACK}:{settings.prometheus_port}", "/-/ready", login.netloc.rpartition("@")[0]
        ),
    )


def http_answers(address: str, path: str, login: str = "") -> bool:
    connection = HTTPConnection(address, timeout=5)  # Unlike urlopen, never through a proxy.
    try:
        basic = {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
        connection.request("GET", path, headers=basic if login else {})
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


def write_private(path: Path, text: str) -> Path:
    """Replace a file in one step with one that only its owner can read."""
    new = path.with_name(path.name + ".new")
    new.touch(mode=0o600)
    new.write_text(text)
    return new.replace(path)


def _server(
    data: Path,
    command: Command,
    is_ready: Callable[[], bool],
    stop_signal: signal.Signals = signal.SIGTERM,
    **options: Any,
) -> Child:
    log = data.parent / "logs" / f"{data.name}.log"
    return Child(data.name, command, log, is_ready, stop_signal, stop_signal, **options)


@contextmanager
def _new_folder(path: Path) -> Iterator[Path]:
    """Fill a folder under another name, so that an interrupted first start leaves no half."""
    new = path.with_name(path.name + ".new")
    shutil.rmtree(new, ignore_errors=True)
    new.mkdir()
    yield new
    new.rename(path)
