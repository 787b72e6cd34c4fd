"""The whole path over SASL and TLS, and secrets kept out of what is printed."""

import shutil
import subprocess
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from benchmarks.harness import query
from dgawatch.stack.local_stack import STORES, LocalStack, on_free_ports
from dgawatch.stack.ports import free_port
from models.errors import DgawatchError
from simulator.fleet import simulate_fleet
from simulator.replay import replay
from stream.settings import Settings
from stream.stores.database import connect, migrate
from stream.stores.redis_client import connect_redis

SECRET = "kafka-secret-4711"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """One PEM file with a key and a self-signed certificate for 127.0.0.1."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl on PATH")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    path = tmp_path_factory.mktemp("tls") / "server.pem"
    subprocess.run(["openssl", *request.split(), "-keyout", path, "-out", path], check=True)
    return path


@pytest.fixture(scope="module")
def secured(tmp_path_factory, certificate):
    broker = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(certificate),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(certificate),
    }
    settings = Settings(
        kafka_security="SASL_SSL",
        kafka_username="site",
        kafka_password=SECRET,
        kafka_ca_file=certificate,
    )
    with LocalStack(tmp_path_factory.mktemp("secured"), on_free_ports(settings), broker) as stack:
        stack.start_servers(*STORES)
        yield stack


def with_store_tls(stack, certificate):
    """Turn TLS on in the running Redis and PostgreSQL, and return settings that insist on it."""
    settings, port = stack.settings, free_port()
    files = ("tls-cert-file", certificate, "tls-key-file", certificate, "tls-auth-clients", "no")
    connect_redis(settings).config_set(*map(str, files), "tls-port", port)
    data = stack.folder / "postgres"
    for name in ("server.crt", "server.key"):
        shutil.copy(certificate, data / name)
        shutil.chown(data / name, data.stat().st_uid)
        (data / name).chmod(0o600)
    with connect(settings) as connection:
        migrate(connection)
        connection.execute("ALTER SYSTEM SET ssl = on")
    stack.restart("postgres")
    redis_url = settings.redis_url.replace("redis:", "rediss:", 1)
    return replace(
        settings,
        redis_url=f"{redis_url.rpartition(':')[0]}:{port}/0?ssl_ca_certs={certificate}",
        postgres_url=f"{settings.postgres_url}?sslmode=verify-full&sslrootcert={certificate}",
    )


def test_readings_reach_history_over_sasl_and_tls(secured, certificate, dgawatch, wait_for, capfd):
    settings = with_store_tls(secured, certificate)
    for service in ("worker", "archive"):
        dgawatch.start(service, settings=settings)
    fleet = simulate_fleet(4, 5, seed=1, end=datetime.now(UTC), artefacts=0, disorder=0)
    replay(fleet.readings, settings, "live")
    wait_for(lambda: query(settings, "SELECT count(*) FROM readings") == [(4 * 30,)])
    assert SECRET not in "".join(capfd.readouterr())


@pytest.mark.parametrize(
    ("setting", "value", "command"),
    [
        ("kafka_password", "hunter2", "simulate --days 1"),
        ("redis_url", "redis://:hunter2@127.0.0.1:{redis}", "acknowledge t --by a --reason b"),
        ("redis_url", "redis://:hunter2/x@127.0.0.1:{redis}", "acknowledge t --by a --reason b"),
        ("postgres_url", "postgresql://dgawatch:hunter2@127.0.0.1:{postgres}/dgawatch", "retrain"),
        ("postgres_url", "postgresql://dgawatch:hunter2%zz@127.0.0.1:{postgres}/x", "retrain"),
    ],
)
def test_a_wrong_password_is_refused_without_being_shown(
    secured, dgawatch, setting, value, command
):
    ports = {"redis": secured.settings.redis_port, "postgres": secured.settings.postgres_port}
    wrong = replace(secured.settings, **{setting: value.format(**ports)})
    result = dgawatch(*command.split(), settings=wrong)
    assert result.returncode == 1
    assert setting.split("_")[0] in result.stderr.lower()
    assert "hunter2" not in result.stderr + result.stdout and "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("open_store", "url"),
    [
        (connect, "postgresql://dgawatch:one@two@127.0.0.1/dgawatch"),
        (connect, "postgresql://dgawatch:one@two:three@127.0.0.1/dgawatch"),
        (connect, "postgresql://dgawatch:one/two@127.0.0.1/dgawatch"),
        (connect_redis, "redis://:one@two/three@127.0.0.1/0"),
        (connect_redis, "redis://:one@two#three@127.0.0.1/0"),
        (connect_redis, "redis://:4711?two@127.0.0.1/0"),
    ],
)
def test_no_piece_of_a_password_is_taken_for_the_server(open_store, url, monkeypatch):
    monkeypatch.setattr("psycopg.connect", lambda *_, **__: pytest.fail("It tried to connect"))
    with pytest.raises(DgawatchError, match="percent-encoded"):
        open_store(Settings(postgres_url=url, redis_url=url))
