"""The parts of the local stack, and what `up`, `backup` and `restore` refuse."""

import os
import signal
import socket
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import psycopg
import pytest
import redis
from msgspec.structs import replace

from dgawatch.settings import CONNECTION_FILE
from dgawatch.stack import child, programs
from dgawatch.stack.child import Child
from dgawatch.stack.data_folder import UNPACKING, back_up, restore, sole_use
from dgawatch.stack.local_stack import SERVERS, LocalStack, on_free_ports
from models.errors import DgawatchError
from stream.kafka.clients import KafkaUnavailable
from stream.kafka.publisher import Publisher
from stream.settings import Settings


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with LocalStack(tmp_path_factory.mktemp("stack"), on_free_ports(Settings())) as stack:
        stack.start_servers(*SERVERS)
        yield stack


@pytest.fixture
def site(tmp_path):
    return on_free_ports(Settings(data_dir=tmp_path / "data"))


@pytest.mark.parametrize("name", SERVERS)
def test_servers_listen_on_loopback_only(stack, name):
    sockets = psutil.Process(stack[name].process.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_the_stores_demand_passwords_that_other_users_cannot_find(stack):
    settings = stack.settings
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", settings.redis_port, retry=None).ping()
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(f"postgresql://dgawatch:wrong@127.0.0.1:{settings.postgres_port}/dgawatch")
    secrets = [
        url.split(":")[2].split("@")[0] for url in (settings.redis_url, settings.postgres_url)
    ]
    secrets.append(settings.kafka_password)
    for login in ({"kafka_security": "PLAINTEXT"}, {"kafka_password": "wrong"}):
        with pytest.raises(KafkaUnavailable):
            Publisher(replace(settings, **login))
    Publisher(settings).close()
    files = [*stack.folder.glob("*.*"), *stack.folder.glob("logs/*")]
    holders = [path for path in files if any(secret in path.read_text() for secret in secrets)]
    assert {(p.name, p.stat().st_mode & 0o777) for p in holders} == {
        ("passwords.json", 0o600),
        ("redis.conf", 0o600),
        ("kafka.properties", 0o600),
    }


def test_an_older_data_folder_keeps_its_passwords_and_gains_kafkas(tmp_path):
    (tmp_path / "passwords.json").write_text('{"format": 1, "redis": "r", "postgres": "p"}')
    first, second = (LocalStack(tmp_path, Settings()).settings for _ in range(2))
    assert ":r@" in first.redis_url and ":p@" in first.postgres_url
    assert first.kafka_password == second.kafka_password != ""


def test_a_server_that_dies_is_restarted_with_its_data(stack, wait_for):
    client = redis.Redis.from_url(stack.settings.redis_url)
    client.set("kept", "yes")
    dead = stack["redis"].process
    stack["redis"].send(signal.SIGKILL)
    wait_for(lambda: stack.supervise() or stack["redis"].process is not dead)
    stack["redis"].wait_until_ready()
    assert client.get("kept") == b"yes"


def test_a_child_that_cannot_start_is_quoted(tmp_path):
    command = [sys.executable, "-c", "raise SystemExit('no room')"]
    failing = Child("server", command, tmp_path / "server.log", is_ready=lambda: False)
    failing.start()
    with pytest.raises(DgawatchError, match=r"(?s)server did not start.*no room"):
        failing.wait_until_ready()


def test_a_log_stays_small_while_its_writer_runs(tmp_path, monkeypatch, wait_for):
    monkeypatch.setattr(child, "LOG_BYTES", 1000)
    script = (
        "import signal; signal.signal(signal.SIGTERM, lambda *_: print('bye'));"
        "print('x' * 5000); signal.pause()"
    )
    talker = Child("talker", [sys.executable, "-u", "-c", script], tmp_path / "talker.log")
    talker.start()
    wait_for(lambda: talker.log.stat().st_size > 5000)
    talker.trim_log()
    talker.stop()
    assert talker.log.read_text() == "bye\n"
    assert (tmp_path / "talker.old.log").read_text().strip() == "x" * 5000


def test_a_failed_download_is_named_and_the_next_try_fetches_once(tmp_path, monkeypatch):
    monkeypatch.setattr(programs.platformdirs, "user_cache_path", lambda *_, **__: tmp_path)
    fetched = []

    def fail(folder):
        (folder / "half").touch()
        raise OSError("connection reset")

    def fetch(folder):
        time.sleep(0.2)
        fetched.append(folder)

    with pytest.raises(DgawatchError, match=r"download Redis .*connection reset"):
        programs._cached("Redis", "recipe", fail)
    with ThreadPoolExecutor() as pool:
        folders = list(pool.map(lambda _: programs._cached("Redis", "recipe", fetch), range(3)))
    assert folders == fetched * 3
    assert not (folders[0] / "half").exists()


def test_maven_needs_no_home_and_leaves_only_the_jars(tmp_path, monkeypatch):
    def maven(command, cwd, env):
        (option,) = (part for part in command if part.startswith("-Dmaven.repo.local="))
        (cwd / Path(option.partition("=")[2]).relative_to(tmp_path)).mkdir()
        (cwd / "jars").mkdir()

    monkeypatch.setattr(programs.shutil, "which", lambda name: name)
    monkeypatch.setattr(programs, "run_to_end", maven)
    programs._resolve_kafka(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"pom.xml", "jars"}


@pytest.mark.parametrize("setting", ["postgres_port", "serve_port"])
def test_up_names_a_busy_port(dgawatch, site, setting):
    port = getattr(site, setting)
    with socket.create_server(("127.0.0.1", port)):
        result = dgawatch("up", settings=site)
    assert result.returncode == 1
    assert f"port {port}" in result.stderr and setting in result.stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"redis_url": "redis://127.0.0.1:1/0"}, "runs its own servers"),
        ({"notify_url": "pager"}, "notify_url cannot be used"),
        ({"fleet_file": "absent.toml"}, "Bad fleet file"),
    ],
)
def test_up_refuses_bad_settings_before_starting_anything(dgawatch, site, change, cause):
    result = dgawatch("up", settings=replace(site, **change))
    assert result.returncode == 1 and cause in result.stderr
    assert not list(site.data_dir.glob("logs/*"))


@pytest.fixture
def backup(tmp_path):
    folder = tmp_path / "original"
    (folder / "postgres/empty").mkdir(parents=True)
    (folder / CONNECTION_FILE).write_text("{}")
    (folder / "postgres/table").write_bytes(os.urandom(5000))
    back_up(folder, tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def test_a_backup_and_its_restored_files_are_private(backup, tmp_path):
    restore(backup, tmp_path / "new")
    assert (tmp_path / "new/postgres/empty").is_dir()
    assert not any(p.stat().st_mode & 0o077 for p in [backup, *(tmp_path / "new").rglob("*")])


def test_neither_backup_nor_restore_overwrites(backup, tmp_path):
    with pytest.raises(DgawatchError, match="Name a new file"):
        back_up(tmp_path / "original", backup)
    with pytest.raises(DgawatchError, match="a folder that exists"):
        back_up(tmp_path / "original", tmp_path / "absent" / "new.zip")
    with pytest.raises(DgawatchError, match="not empty"):
        restore(backup, tmp_path / "original")


def test_a_damaged_or_foreign_backup_restores_nothing(backup, tmp_path):
    content = bytearray(backup.read_bytes())
    content[len(content) // 2] ^= 1
    backup.write_bytes(content)
    zipfile.ZipFile(tmp_path / "foreign.zip", "w").close()
    for archive in (backup, tmp_path / "foreign.zip", tmp_path / "absent.zip"):
        with pytest.raises(DgawatchError, match="Nothing was restored"):
            restore(archive, tmp_path / "new")
        assert [path.name for path in (tmp_path / "new").iterdir()] == ["up.lock"]


def test_up_refuses_a_folder_that_is_in_use_or_half_restored(dgawatch, site):
    with sole_use(site.data_dir):
        assert f"in use by dgawatch process {os.getpid()}" in dgawatch("up", settings=site).stderr
    (site.data_dir / UNPACKING).mkdir()
    assert "restore again" in dgawatch("up", settings=site).stderr


@pytest.mark.usefixtures("backup")
def test_a_backup_deletes_a_killed_one_s_copy_and_spares_a_running_one_s(tmp_path):
    killed, running = (tmp_path / f"dgawatch-backup-{name}.partial" for name in "ab")
    with sole_use(killed):
        (killed / "passwords.json").touch()
    with sole_use(running):
        back_up(tmp_path / "original", tmp_path / "next.zip")
    assert list(tmp_path.glob("*.partial")) == [running]
