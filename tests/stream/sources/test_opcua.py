"""Subscriptions to a real OPC UA server on loopback."""

import asyncio
import threading
from datetime import UTC, datetime, timedelta

import pytest
from asyncua import Server, ua
from asyncua.crypto.permission_rules import User, UserRole

from dgawatch.stack.ports import LOOPBACK, free_port
from models.errors import DgawatchError

PASSWORD = "s3cret-of-the-test"


class Gateway:
    """Asks for encryption and a login, and keeps its values across a restart."""

    def __init__(self, certificate_and_key):
        self.url, self._files = f"opc.tcp://{LOOPBACK}:{free_port()}", certificate_and_key
        self._values, self._server, self._loop = {}, None, asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def get_user(self, server, username=None, password=None, certificate=None):
        return User(role=UserRole.User) if (username, password) == ("dga", PASSWORD) else None

    def start(self):
        async def start():
            self._server = server = Server(user_manager=self)
            await server.init()
            server.set_endpoint(self.url)
            server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
            await server.load_certificate(self._files[0])
            await server.load_private_key(self._files[1])
            await server.register_namespace("urn:plant")
            for name, value in self._values.items():
                await server.nodes.objects.add_variable_with_id(
                    ua.NodeId(name, 2), ua.QualifiedName(name, 2), value.Value
                )
                await server.write_attribute_value(ua.NodeId(name, 2), value)
            await server.start()

        self._run(start())

    def measure(self, time=None, status=ua.StatusCodes.Good, **values):
        for name, number in values.items():
            self._values[name] = value = ua.DataValue(
                ua.Variant(float(number), ua.VariantType.Float),
                ua.StatusCode(status),
                SourceTimestamp=time or datetime.now(UTC),
            )
            if self._server:
                self._run(self._server.write_attribute_value(ua.NodeId(name, 2), value))

    def stop(self):
        if server := self._server:
            self._server = None
            self._run(server.stop())

    def close(self):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()


@pytest.fixture
def gateway(certificate, tmp_path):
    gateway = Gateway(certificate("server"))
    certificate("client")
    (tmp_path / "password").write_text(PASSWORD + "\r\n")
    gateway.entry = f"""protocol = "opcua"
        url = "{gateway.url}"
        settle_seconds = 1.5
        username = "dga"
        password_file = "password"
        certificate_file = "client.pem"
        key_file = "client-key.pem"
        server_certificate_file = "server.pem"
        nodes = {{ h2 = "ns=2;s=H2", c2h2 = "nsu=urn:plant;s=C2H2", water = "ns=2;s=H2O" }}"""
    gateway.hour_ago = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=1)
    gateway.measure(gateway.hour_ago, H2=12.3, C2H2=0, H2O=7)
    gateway.start()
    yield gateway
    gateway.close()


def test_an_arc_is_taken_once_though_both_ends_restart(gateway, poll, wait_for, caplog):
    def taken(*expected):
        return wait_for(lambda: poll.taken("h2", "c2h2", "water") == list(expected), 30)

    healthy, rising, arc = (12.3, 0, 7), (14, 0, 7), (300, 80, 7)
    poll.start(gateway.entry)
    taken(healthy)
    assert poll.taken("time") == [(f"{gateway.hour_ago:%Y-%m-%dT%H:%M:%SZ}",)]
    gateway.measure(H2=14)
    taken(healthy, rising)

    gateway.stop()
    wait_for(lambda: "t: cannot read" in caplog.text, 30)
    gateway.measure(H2=300, C2H2=80)
    gateway.start()
    taken(healthy, rising, arc)

    poll.stop()
    poll.start(gateway.entry)
    gateway.measure(status=ua.StatusCodes.UncertainLastUsableValue, C2H2=80)
    gateway.measure(H2=310)
    taken(healthy, rising, arc, (310, None, 7))
    assert PASSWORD not in caplog.text


def test_an_arc_pages_once(gateway, pages_for_an_arc):
    def restart():
        gateway.stop()
        gateway.start()

    def measure(h2, c2h2, **_):
        gateway.measure(H2=h2, C2H2=c2h2)

    assert pages_for_an_arc(f"cycle_hours = 4\n{gateway.entry}", measure, restart) == [
        ("t", "alarm")
    ]


def test_check_shows_the_values_or_the_cause(gateway, poll, certificate, tmp_path):
    assert poll.check(gateway.entry) == ({"h2": 12.3, "c2h2": 0, "water": 7}, "")
    assert (
        "s=Hx gives BadNodeIdUnknown" in poll.check(gateway.entry.replace('=H2"', '=Hx"')).problem
    )
    no_water = poll.check(gateway.entry.replace("=H2O", "=Hx"))
    assert no_water == ({"h2": 12.3, "c2h2": 0}, "bad values of water are left out")
    (tmp_path / "wrong").write_text("not it")
    assert (
        "BadUserAccessDenied" in poll.check(gateway.entry.replace('"password"', '"wrong"')).problem
    )
    certificate("stranger")
    values, problem = poll.check(
        gateway.entry.replace("server.pem", "stranger.pem") + "\ntimeout_seconds = 2"
    )
    assert (values, problem[:11]) == ({}, "cannot read")


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ('url = "opc.tcp://a"\nnodes.h2 = "i=1"', "server_certificate_file"),
        ('url = "opc.tcp://me:pw@a"\nnodes.h2 = "i=1"', "no login in it"),
        ('url = "opc.tcp://a"\nnodes.hydrogen = "i=1"', "'hydrogen' is none of"),
        ('password = "pw"', "password_file"),
        (
            'url = "opc.tcp://a"\nsecurity = "none"\nnodes = {h2 = "i=1", co = "i=1"}',
            "already read",
        ),
    ],
)
def test_a_mistake_in_the_fleet_file_is_named(poll, entry, complaint):
    with pytest.raises(DgawatchError, match=complaint) as refusal:
        poll.list(f'protocol = "opcua"\n{entry}')
    assert "pw" not in str(refusal.value).partition("monitor 't'")[2]
