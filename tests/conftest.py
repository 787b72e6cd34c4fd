"""Fixtures that every test folder shares: real servers, and the command as users run it."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
import redis
from kafka.errors import UnknownTopicOrPartitionError
from msgspec.structs import replace

from dgawatch.settings import child_environment
from dgawatch.stack import ports
from dgawatch.stack.local_stack import STORES, LocalStack, on_free_ports
from dgawatch.stack.programs import server_program
from models.engine.running.background import runner
from stream.kafka import topics
from stream.settings import Settings
from stream.stores.database import connect, migrate
from tests.containers import container_servers, docker_answers

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
STARTS_PROCESSES = {"servers", "dgawatch", "survivor", "stack"}


def pytest_configure():
    """Give each worker ports that neither another nor a command under test can draw."""
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):
        workers = int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
        ports.SPARE_PORTS = range(
            10_000 + int(worker.removeprefix("gw")) % workers, 15_000, workers
        )


def pytest_collection_modifyitems(items):
    """Start with the slow files, so that no worker is left alone with one at the end."""
    slow = {item.path for item in items if STARTS_PROCESSES & set(item.fixturenames)}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session")
def compiled_engine():
    """Compile once, or each short-lived process would begin to and never finish."""
    runner().wait()
    assert runner().machine_code


@pytest.fixture(scope="session")
def servers(tmp_path_factory, compiled_engine):
    """Settings for real Kafka, Redis and PostgreSQL servers. Most tests want `settings`."""
    # A short session lets the next test's consumers in soon after one was killed.
    base = on_free_ports(Settings(kafka_session_seconds=6))
    if docker_answers():
        with container_servers(base) as addresses:
            yield addresses
    else:
        with LocalStack(tmp_path_factory.mktemp("servers"), base) as stack:
            stack.start_servers(*STORES)
            yield stack.settings


@pytest.fixture
def settings(servers, tmp_path, wait_for):
    """Settings for the real servers, with empty topics, Redis and tables."""
    with redis.Redis.from_url(servers.redis_url) as client:
        client.flushall()
    with connect(servers) as connection:
        connection.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        migrate(connection)
    with topics.admin_client(servers) as admin:
        if used := [topic for topic in admin.list_topics() if topic in topics.TOPICS]:
            with suppress(UnknownTopicOrPartitionError):
                admin.delete_topics(used)
            wait_for(lambda: not set(used) & set(admin.list_topics()))
            wait_for(lambda: not any(topics.committed_offsets(admin).values()))
    topics.ensure_topics(servers)
    return replace(servers, data_dir=tmp_path / "data")


@pytest.fixture(scope="session")
def wait_for():
    """Return a function that calls `condition` until its answer is true, and returns that."""

    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (answer := condition()):
            assert time.monotonic() < deadline, f"Still not true after {seconds} s"
            time.sleep(0.1)
        return answer

    return wait


@pytest.fixture
def dgawatch(request, tmp_path, compiled_engine):
    """Return a function that runs the command, and gives its CompletedProcess with text output.

    It has the `settings` fixture's servers if the test uses that, and never the machine's own
    settings. `dgawatch.start(...)` gives a Popen instead, which is stopped after the test.
    """
    default = Settings(data_dir=tmp_path / "data")
    if "settings" in request.fixturenames:
        default = request.getfixturevalue("settings")
    started = []

    def call(launch, arguments, settings=default, env=None, **options):
        command = [sys.executable, "-P", "-m", "dgawatch", *map(str, arguments)]
        return launch(command, env=child_environment(settings) | (env or {}), text=True, **options)

    def run(*arguments, **options):
        return call(subprocess.run, arguments, capture_output=True, **options)

    def start(*arguments, **options):
        started.append(call(subprocess.Popen, arguments, **options))
        return started[-1]

    run.start = start
    yield run
    for process in started:
        process.terminate()
    for process in started:
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        process.kill()


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip(f"needs the published DGA data sets in {SHARED_DATA}")
    return SHARED_DATA


@pytest.fixture(scope="session")
def prometheus():
    return server_program("prometheus")


@pytest.fixture(scope="session")
def promtool():
    return shutil.which("promtool") or pytest.skip("needs Prometheus's promtool on PATH")


@pytest.fixture
def start_up(dgawatch, tmp_path, wait_for):
    """Return a function that starts `up`, and gives its process with its output's path."""

    def start(site, *arguments):
        output = tmp_path / "up.txt"
        with output.open("w") as file:
            up = dgawatch.start("up", *arguments, settings=site, stderr=file)
        wait_for(lambda: "dgawatch is up" in output.read_text() or up.poll() is not None, 300)
        assert up.poll() is None, output.read_text()
        return up, output

    return start
