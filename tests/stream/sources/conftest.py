"""Run listed sources into a spool, as `poll` does."""

import asyncio
import json
import threading
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from stream.sources import feeds
from stream.sources.listing import load_monitors
from stream.sources.service import measure_once, record
from stream.sources.spool import Spool
from tests.running import ARC, Running, monitored


class Poll:
    def __init__(self, folder):
        self.fleet_file, self._path, self._thread = folder / "fleet.toml", folder / "spool", None

    def list(self, entry):
        self.fleet_file.write_text(f"[monitors.t]\ncycle_hours = 4\n{entry}")
        return load_monitors(self.fleet_file)

    def check(self, entry):
        return measure_once(self.list(entry))["t"]

    def start(self, entry):
        listed, self._spool, self._loop = (
            self.list(entry),
            Spool(self._path),
            asyncio.new_event_loop(),
        )
        self._task = self._loop.create_task(record(listed, self._spool))

        def run():
            with closing(self._loop), suppress(asyncio.CancelledError):
                self._loop.run_until_complete(self._task)

        self._thread = threading.Thread(target=run)
        self._thread.start()

    def stop(self):
        if self._thread:
            self._loop.call_soon_threadsafe(self._task.cancel)
            self._thread.join()
            self._spool.close()
            self._thread = None

    def finish_step(self):
        """Return once what is in the spool has also been acknowledged."""
        asyncio.run_coroutine_threadsafe(asyncio.sleep(0), self._loop).result()

    def heard(self):
        return self._spool.latest("t").current

    def taken(self, *fields):
        readings = [json.loads(message) for _, _, message in self._spool.oldest(10_000)]
        return [tuple(map(reading.get, fields)) for reading in readings]


@pytest.fixture
def poll(tmp_path, monkeypatch):
    monkeypatch.setattr(feeds, "RECONNECT_SECONDS", 0.2)
    poll = Poll(tmp_path)
    yield poll
    poll.stop()


@pytest.fixture
def pages_for_an_arc(settings, dgawatch, tmp_path, wait_for):
    """Send an arc by one route to the real servers, killing `poll` and restarting the source."""

    def run(entry, measure, restart_source):
        running = Running(settings, dgawatch, tmp_path, f"[monitors.t]\n{entry}")

        def measured(hydrogen):
            measure(**ARC | {"h2": hydrogen, "c2h2": hydrogen / 5})
            wait_for(lambda: running.query("SELECT 1 FROM history WHERE h2 = %s", hydrogen), 60)

        with running.site:
            running.send(*monitored("t", range(200, 1, -1)))
            running.restart("poll")
            measured(500)
            running.restart("poll")
            restart_source()
            for hydrogen in (510, 520, 530):
                measured(hydrogen)
            running.settle()
            assert running.query("SELECT count(*) FROM history WHERE h2 >= 500") == [(4,)]
            return running.pages()

    return run


@pytest.fixture
def certificate(tmp_path):
    """Return a function that writes NAME.pem, signed by itself, and NAME-key.pem."""

    def write(name):
        key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
        subject = x509.Name.from_rfc4514_string(f"CN={name}")
        names = [
            x509.UniformResourceIdentifier(f"urn:{name}"),
            x509.IPAddress(ip_address("127.0.0.1")),
        ]
        signed = (
            x509.CertificateBuilder(
                subject, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1)
            )
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .sign(key, hashes.SHA256())
        )
        pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
        paths = tmp_path / f"{name}.pem", tmp_path / f"{name}-key.pem"
        paths[0].write_bytes(signed.public_bytes(pem))
        paths[1].write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
        return paths

    return write
