"""Subscriptions to a real Mosquitto on loopback."""

import json
import socket
import subprocess
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from getpass import getuser

import pytest
from paho.mqtt import publish

from dgawatch.stack.ports import LOOPBACK, free_port
from dgawatch.stack.programs import conda_packages
from models.errors import DgawatchError
from stream.sources.listing import load_monitors

PASSWORD = "s3cret-of-the-test"


def program(name):
    folder = conda_packages("Mosquitto", ["mosquitto==2.0.20"])
    return next(folder.glob(f"*bin/{name}"))


class Broker:
    """Asks for TLS and a login, and keeps its sessions on disk."""

    def __init__(self, folder, certificate, wait_for):
        self._folder, self._wait_for, self._port = folder, wait_for, free_port()
        self._certificate, key = certificate("broker")
        (folder / "password").write_text(PASSWORD + "\n")
        subprocess.run(
            [program("mosquitto_passwd"), "-c", "-b", folder / "logins", "dga", PASSWORD],
            check=True,
        )
        (folder / "mosquitto.conf").write_text(
            f"user {getuser()}\nlistener {self._port} {LOOPBACK}\npassword_file {folder}/logins\n"
            f"certfile {self._certificate}\nkeyfile {key}\n"
            f"persistence true\npersistence_location {folder}/\n"
        )
        self.entry = f"""protocol = "mqtt"
            host = "{LOOPBACK}"
            port = {self._port}
            ca_file = "broker.pem"
            username = "dga"
            password_file = "password"
            settle_seconds = 1.5
            timeout_seconds = 1
            """

    def start(self):
        command = [program("mosquitto"), "-c", self._folder / "mosquitto.conf"]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        self._wait_for(self._listens, 30)

    def _listens(self):
        with suppress(OSError), socket.create_connection((LOOPBACK, self._port)):
            return True

    def send(self, retain=False, **payloads):
        publish.multiple(
            [
                (f"dga/{topic}", json.dumps(payload), 1, retain)
                for topic, payload in payloads.items()
            ],
            LOOPBACK,
            self._port,
            auth={"username": "dga", "password": PASSWORD},
            tls={"ca_certs": str(self._certificate)},
        )

    def stop(self):
        self._process.terminate()
        self._process.wait()


@pytest.fixture
def broker(tmp_path, certificate, wait_for):
    broker = Broker(tmp_path, certificate, wait_for)
    broker.start()
    yield broker
    broker.stop()


def test_an_arc_on_a_topic_for_each_gas_is_taken_once_though_both_ends_restart(
    broker, poll, wait_for, caplog
):
    def taken(*expected):
        return wait_for(lambda: poll.taken("h2", "ch4", "c2h2") == list(expected), 30)

    entry = broker.entry + 'topics = { h2 = "dga/h2", ch4 = "dga/ch4", c2h2 = "dga/c2h2" }'
    broker.send(retain=True, h2=10, ch4=5, c2h2=0)
    poll.start(entry)
    wait_for(lambda: len(poll.heard()) == 3, 30)
    broker.send(retain=True, h2=12)
    taken((12, 5, 0))

    poll.stop()
    poll.start(entry.replace("1.5", "60"))
    broker.send(retain=True, h2=300)
    wait_for(lambda: poll.heard()["h2"] == 300, 30)
    poll.stop()  # In the middle of a measurement.
    broker.send(retain=True, c2h2=80)
    broker.stop()
    poll.start(entry.replace("1.5", "60"))
    wait_for(lambda: "t: cannot connect" in caplog.text, 30)
    broker.start()
    broker.send(retain=True, ch4=90)
    taken((12, 5, 0), (300, 90, 80))

    # Or the broker sends the last gas again, as the start of the next measurement.
    poll.finish_step()
    broker.send(unrelated=0)
    broker.stop()
    broker.start()
    broker.send(h2=310, ch4={"value": 90, "quality": "bad"}, c2h2=85)
    taken((12, 5, 0), (300, 90, 80), (310, None, 85))
    assert PASSWORD not in caplog.text


def test_json_sent_while_poll_is_stopped_keeps_its_times_and_a_check_takes_none(
    broker, poll, wait_for
):
    entry = broker.entry + 'topic = "dga/t1"'
    broker.send(retain=True, t1={"H2": 9, "C2H2": 0})
    poll.start(entry)
    wait_for(poll.heard, 30)
    poll.stop()
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(days=2)
    times = [f"{start + timedelta(hours=hour):%Y-%m-%dT%H:%M:%SZ}" for hour in range(30)]
    for ppm, time in enumerate(times, 10):
        broker.send(t1={"time": time, "H2": ppm, "C2H2": 0, "water": 7})
    assert poll.check(entry) == ({"h2": 9, "c2h2": 0}, "")
    poll.start(entry)
    expected = [(time, ppm, 7) for ppm, time in enumerate(times, 10)]
    wait_for(lambda: poll.taken("time", "h2", "water") == expected, 30)


def test_an_arc_pages_once(broker, pages_for_an_arc):
    def restart():
        broker.stop()
        broker.start()

    def measure(**gases):
        broker.send(retain=True, t1=gases | {"time": datetime.now(UTC).isoformat()})

    entry = f'cycle_hours = 4\n{broker.entry}topic = "dga/t1"'
    assert pages_for_an_arc(entry, measure, restart) == [("t", "alarm")]


def test_check_names_the_cause(broker, poll, certificate, tmp_path):
    entry = broker.entry + 'topic = "dga/t1"'
    assert "no value of any gas came in 1 s" in poll.check(entry).problem
    broker.send(retain=True, t1={"gas1": 9})
    assert "check `fields`" in poll.check(entry).problem
    (tmp_path / "wrong").write_text("not it")
    assert "Not authorized" in poll.check(entry.replace('"password"', '"wrong"')).problem
    certificate("stranger")
    assert "verify failed" in poll.check(entry.replace("broker.pem", "stranger.pem")).problem


NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("settings", "payload", "expected"),
    [
        ("", '{"h2": "12.5", "ts": 1772366400000}', [(12.5, NOON)]),
        ("", '{"h2": {"v": 3, "q": 192, "t": "2026-03-01T13:00+01:00"}}', [(3, NOON)]),
        ("", '{"h2": 3, "time": "2026-03-01T13:00"}', [(3, None)]),
        ("", '{"h2": 3, "quality": "Uncertain"}', [(None, None)]),
        (
            "missing = [65535]",
            '{"h2": 65535, "ch4": null, "co": NaN, "co2": true}',
            [(None, None)] * 4,
        ),
        (
            'fields = {h2 = "d.T1.H2", time = "at"}\nscale.h2 = 0.1',
            '{"d": {"T1.H2": 35}, "at": 1772366400}',
            [(3.5, NOON)],
        ),
        *[
            ("", junk, [])
            for junk in ("", "[1]", "offline", "[" * 5000, '{"h2": 1' + " " * 70_000 + "}")
        ],
    ],
    ids=lambda value: str(value)[:30],
)
def test_payloads(poll, settings, payload, expected):
    feed = poll.list(f'protocol = "mqtt"\nhost = "a"\ntopic = "t"\n{settings}')["t"]
    points, _ = feed.points_in("t", payload.encode(), False)
    assert [point[1:3] for point in points] == expected


@pytest.mark.parametrize(
    ("site", "own", "expected"),
    [("Europe/Madrid", "", NOON), ("Asia/Tokyo", 'timezone = "+01:00"', NOON), ("", "", None)],
)
def test_a_time_with_no_zone_takes_the_sites_or_is_reported(poll, site, own, expected):
    poll.list(f'protocol = "mqtt"\nhost = "a"\ntopic = "t"\n{own}')
    feed = load_monitors(poll.fleet_file, timezone=site)["t"]
    (point,), problem = feed.points_in("t", b'{"h2": 3, "time": "2026-03-01T13:00"}', False)
    assert point.time == expected
    assert ("no zone" in problem) == (expected is None)


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ("", "either `topic`"),
        ('topic = "dga/+"', "several transformers"),
        ('topic = "t"\nfields.hydrogen = "a"', "none of"),
    ],
)
def test_a_mistake_in_the_fleet_file_is_named(poll, entry, complaint):
    with pytest.raises(DgawatchError, match=complaint):
        poll.list(f'protocol = "mqtt"\nhost = "a"\n{entry}')
