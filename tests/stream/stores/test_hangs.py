"""A connection that hangs is given up. A slow statement is not."""

import threading
from urllib.parse import urlsplit

import psycopg
import pytest
from msgspec.structs import replace

from benchmarks.hanging_proxy import HangingProxy
from stream.stores import hangs
from stream.stores.database import DatabaseUnavailable, connect, read_columns

LOCK = "SELECT pg_try_advisory_lock(7)"


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(hangs, "ASK_EVERY_SECONDS", 0.2)
    monkeypatch.setattr(hangs, "HUNG_SECONDS", 1)


@pytest.fixture
def proxy(settings):
    with HangingProxy(urlsplit(settings.postgres_url).port) as proxy:
        yield proxy


@pytest.fixture
def proxied(settings, proxy):
    port = urlsplit(settings.postgres_url).port
    url = settings.postgres_url.replace(f":{port}/", f":{proxy.port}/")
    return replace(settings, postgres_url=url)


def test_a_hung_connection_fails_and_its_locks_are_freed(proxied, proxy):
    with connect(proxied) as hung:
        assert hung.execute(LOCK).fetchone() == (True,)
        proxy.hang()
        proxy.mend()
        with pytest.raises(psycopg.OperationalError):
            hung.execute("SELECT")
    with connect(proxied) as connection:
        connection.execute("SET lock_timeout = '20s'")
        connection.execute("SELECT pg_advisory_lock(7)")


def test_a_large_read_that_hangs_part_way_fails(settings, proxied, proxy, wait_for):
    def hang_once_rows_flow():
        with connect(settings) as connection:
            flowing = "SELECT FROM pg_stat_progress_copy WHERE bytes_processed > 1e6"
            wait_for(lambda: connection.execute(flowing).rowcount)
        proxy.hang()
        proxy.mend()

    threading.Thread(target=hang_once_rows_flow).start()
    with pytest.raises(DatabaseUnavailable, match="stopped answering"):
        read_columns(proxied, "SELECT generate_series(1, 30000000) AS n")
    connect(settings).close()


def test_a_slow_statement_is_waited_for(settings):
    slow = "SELECT 1 AS n FROM pg_sleep(2)"
    with connect(settings) as connection:
        assert connection.execute(slow).fetchall() == [(1,)]
    assert read_columns(settings, slow).rows() == [(1,)]
