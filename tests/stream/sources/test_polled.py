"""IEC 61850 and DNP3, each against a real server of another code base on loopback."""

import asyncio
import socket
import time

import pytest
import trustme
from dnp3.database import AnalogInputConfig, Database
from dnp3.outstation import Outstation, OutstationConfig, OutstationTcpRunner
from iec61850 import IedServer

from benchmarks.devices import NAMES, Device
from dgawatch.stack.ports import LOOPBACK, free_port
from models.errors import DgawatchError
from stream.sources import dnp3, polled
from stream.sources.service import measure_once

SETTINGS = {"iec61850": "tls = false", "dnp3": "outstation = 10\nmaster = 1"}
# Invalid, questionable, old, substituted, test and blocked, as libiec61850's header numbers them.
# Offline, restart, communication lost, forced twice, over range and bad reference, by IEEE 1815.
BAD_FLAGS = {"iec61850": (2, 3, 128, 1024, 2048, 4096), "dnp3": (0, 3, 5, 9, 17, 33, 65)}


def entry(protocol, port, **names):
    names = names or {"h2": "H2ppm", "c2h2": "C2H2ppm", "water": "H2O"}
    lines = [f'protocol = "{protocol}"', f'host = "{LOOPBACK}"', f"port = {port}"]
    lines += ["poll_seconds = 0.1", "settle_seconds = 1.5", SETTINGS[protocol]]
    for channel, name in names.items():
        index = NAMES.index(name) if name in NAMES else 99
        point = index if protocol == "dnp3" else f'"DGAMON/SIML1.{name}"'
        lines.append(f"points.{channel} = {point}")
    return "\n".join(lines)


@pytest.fixture(params=SETTINGS)
def device(request):
    protocol, port = request.param, free_port()
    device = Device(protocol, port)
    device.protocol, device.hour_ago = protocol, round(time.time()) - 3600
    device.entry = lambda **names: entry(protocol, port, **names)
    device.measure(seconds=device.hour_ago, H2ppm=12.3, C2H2ppm=0.4, H2O=7)
    device.start()
    yield device
    device.stop()


def test_each_measurement_is_taken_once_though_both_ends_restart(device, poll, wait_for, caplog):
    def taken(*expected):
        return wait_for(lambda: poll.taken("h2", "c2h2", "water") == list(expected), 30)

    healthy, rising, arc = (12.3, 0.4, 7), (14, 0.6, 7), (300, 80, 7)
    poll.start(device.entry())
    taken(healthy)
    if device.protocol == "iec61850":
        stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(device.hour_ago))
        assert poll.taken("time") == [(stamp,)]
    device.measure(H2ppm=14)
    wait_for(lambda: poll.heard()["h2"] == 14, 30)  # A poll falls between the two gases.
    device.measure(C2H2ppm=0.6)
    taken(healthy, rising)

    device.stop()
    wait_for(lambda: "t: cannot read" in caplog.text, 30)
    device.measure(H2ppm=300, C2H2ppm=80)
    device.start()
    taken(healthy, rising, arc)

    poll.stop()
    poll.start(device.entry())
    device.measure(H2ppm=310)
    taken(healthy, rising, arc, (310, 80, 7))


def test_an_arc_pages_once(device, pages_for_an_arc):
    def restart():
        device.stop()
        device.start()

    def measure(h2, c2h2, **_):
        device.measure(H2ppm=h2, C2H2ppm=c2h2)

    pages = pages_for_an_arc(f"cycle_hours = 4\n{device.entry()}", measure, restart)
    assert pages == [("t", "alarm")]


def test_check_shows_the_values_or_the_cause(device, poll):
    assert poll.check(device.entry()) == ({"h2": 12.3, "c2h2": 0.4, "water": 7}, "")
    values, problem = poll.check(device.entry(h2="H2ppm", water="Nothing"))
    assert values == {"h2": 12.3}
    assert "has no point" in problem and "(water)" in problem
    for flags in BAD_FLAGS[device.protocol]:
        device.measure(flags, C2H2ppm=0)
        found = poll.check(device.entry())
        assert found == ({"h2": 12.3, "water": 7}, "bad values of c2h2 are left out"), flags
    device.stop()
    assert poll.check(device.entry()).problem.startswith("cannot read")


def test_monitors_behind_one_device_do_not_push_each_other_off(device, poll):
    device.measure(**dict.fromkeys(NAMES, 5))
    others = (f"[monitors.{name}]\ncycle_hours = 4\n{device.entry(h2=name)}" for name in NAMES[1:])
    found = measure_once(poll.list("\n".join([device.entry(h2="H2ppm"), *others])))
    assert list(found.values()) == [({"h2": 5}, "")] * len(NAMES)


def test_iec61850_believes_only_a_certified_device_and_gives_its_password(poll, tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "stranger.pem")
    own, device = authority.issue_cert("dgawatch"), authority.issue_cert("localhost")
    own.cert_chain_pems[0].write_to_path(tmp_path / "own.pem")
    own.private_key_pem.write_to_path(tmp_path / "key.pem")
    (tmp_path / "password").write_text("s3cret\n")
    (tmp_path / "wrong").write_text("not it")
    files = 'ca_file = "ca.pem"\ncertificate_file = "own.pem"\nkey_file = "key.pem"'
    secure = entry("iec61850", port, h2="H2ppm").replace("tls = false", files)
    secure = secure.replace(LOOPBACK, "localhost") + '\npassword_file = "password"'

    def attribute(name, kind):
        return {"name": name, "fc": "MX", "type": kind}

    hydrogen = {
        "name": "H2ppm",
        "das": [attribute("q", "Quality"), attribute("t", "Timestamp")],
        "constructed_das": [{"name": "mag", "fc": "MX", "children": [attribute("f", "Float32")]}],
    }
    nodes = [{"lln0": True}, {"class": "SIML", "inst": "1", "dos": [hydrogen]}]
    server = IedServer.from_model_spec({"ied_name": "DGA", "lds": [{"inst": "MON", "lns": nodes}]})
    server.bind(f"{LOOPBACK}:{port}")
    server.with_tls(
        device.cert_chain_pems[0].bytes(),
        device.private_key_pem.bytes(),
        client_ca_pem=authority.cert_pem.bytes(),
    )
    server.set_authenticator(lambda request: request["password"] == b"s3cret")

    async def check(*entries):
        async with server:
            return [await asyncio.to_thread(poll.check, entry) for entry in entries]

    mistaken = secure.replace("ca.pem", "stranger.pem"), secure.replace('"password"', '"wrong"')
    good, stranger, wrong = asyncio.run(check(secure, *mistaken))
    assert good == ({"h2": 0}, "")
    assert (stranger.values, wrong.values) == ({}, {})
    assert "certificate" in stranger.problem.lower() and "authentication" in wrong.problem.lower()


def test_a_dnp3_outstation_with_only_integers_is_read_and_keeps_its_events(poll):
    database, port = Database(), free_port()
    database.add_analog_input(0, AnalogInputConfig())
    database.update_analog_input(0, value=415)
    outstation = Outstation(database=database, config=OutstationConfig(address=10))
    runner = OutstationTcpRunner(outstation=outstation, host=LOOPBACK, port=port)

    async def check():
        serving = asyncio.create_task(runner.run())
        while not runner.is_running:
            await asyncio.sleep(0.01)
        found = await asyncio.to_thread(
            poll.check, entry("dnp3", port, h2="H2ppm") + "\nscale.h2 = 0.1"
        )
        await runner.stop()
        await serving
        return found

    assert asyncio.run(check()) == ({"h2": 41.5}, "")
    assert database.event_buffer.total_count == 1


@pytest.mark.parametrize("device", ["dnp3"], indirect=True)
def test_an_outstation_that_refuses_floats_is_asked_for_its_own_choice(device, poll, monkeypatch):
    monkeypatch.setattr(dnp3, "AS_FLOAT", 99)  # No outstation has this variation.
    assert poll.check(device.entry(h2="H2ppm")) == ({"h2": 12}, "")


@pytest.mark.parametrize("protocol", SETTINGS)
def test_a_device_that_never_answers_is_named(poll, protocol):
    with socket.create_server((LOOPBACK, 0)) as mute:
        found = poll.check(entry(protocol, mute.getsockname()[1]) + "\ntimeout_seconds = 0.3")
    assert (found.values, found.problem[:11]) == ({}, "cannot read")


def test_a_missing_extra_is_named(poll, monkeypatch):
    monkeypatch.setattr(polled, "find_spec", lambda name: None)
    assert "the `dnp3` extra" in poll.check(entry("dnp3", free_port())).problem


@pytest.mark.parametrize(
    ("protocol", "written", "mistake", "complaint"),
    [
        ("iec61850", "tls = false", "", "`ca_file`, or else tls = false"),
        ("iec61850", '.H2ppm"', '.H2ppm.mag.f"', "with no .mag.f"),
        ("iec61850", "C2H2ppm", "H2ppm", "already read"),
        ("dnp3", "c2h2 = 1", "c2h2 = 0", "already read"),
        ("dnp3", "master = 1", 'master = 1\nusername = "me"', "no login"),
        ("dnp3", "poll_seconds = 0.1", "poll_seconds = 1", "taken as two"),
    ],
)
def test_a_mistake_in_the_fleet_file_is_named(poll, protocol, written, mistake, complaint):
    with pytest.raises(DgawatchError, match=complaint):
        poll.list(entry(protocol, 1).replace(written, mistake))
