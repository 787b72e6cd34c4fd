import json
import subprocess
from contextlib import closing

from kafka import KafkaConsumer, TopicPartition
from msgspec.structs import replace

from dgawatch.stack.local_stack import LocalStack, on_free_ports
from dgawatch.stack.ports import LOOPBACK, free_port
from stream.kafka.clients import kafka_python_config
from stream.kafka.topics import READINGS
from stream.settings import Settings
from stream.sources.spool import Spool


def published(settings):
    with closing(KafkaConsumer(**kafka_python_config(settings), consumer_timeout_ms=1500)) as topic:
        topic.assign([TopicPartition(READINGS, 0)])
        topic.seek_to_beginning()
        return [json.loads(record.value) for record in topic]


def test_check_shows_each_monitor_and_fails_if_any_has_a_problem(bench, dgawatch, tmp_path):
    line = bench.tcp(bench.device(1, c2h2=float("nan")), bench.device(2, words={0: 0, 5: 0}))
    monitors = {f"t{unit}": f"{line}, unit = {unit}, timeout_seconds = 1" for unit in (1, 2, 3)}
    monitors["t4"] = f'serial = "{tmp_path / "unplugged"}"'
    fleet = {"DGAWATCH_FLEET_FILE": str(bench.fleet_file(monitors))}
    run = dgawatch("poll", "--check", "--format", "jsonl", env=fleet)
    good, *bad = map(json.loads, run.stdout.splitlines())
    gases = {"h2": 41.5, "ch4": 12.3, "c2h6": 9, "c2h4": 4.2, "c2h2": None, "co": 310, "co2": 2400}
    assert good == {"transformer": "t1", "gases": gases | {"o2": None, "n2": None}, "problem": None}
    for found, words in zip(
        bad, ["check the addresses", "no answer", "cannot connect"], strict=True
    ):
        assert words in found["problem"]
    assert (run.returncode, run.stderr) == (1, "dgawatch: 3 of 4 monitors have a problem.\n")


def test_a_garbled_reply_is_a_failed_poll_with_no_traceback(bench, dgawatch):
    bench.mangle = lambda packet: packet[:4] + b"\x00\x02\xf0\x83"  # An exception with no code.
    fleet_file = bench.fleet_file({"t": f"{bench.tcp(bench.device())}, timeout_seconds = 0.5"})
    run = dgawatch("poll", "--check", env={"DGAWATCH_FLEET_FILE": str(fleet_file)})
    assert run.stdout.startswith("t: no answer")
    assert run.stderr == "dgawatch: 1 of 1 monitors have a problem.\n"


def test_poll_without_monitors_says_what_to_add(dgawatch):
    run = dgawatch("poll")
    assert run.returncode == 1
    assert '[monitors."NAME"]' in run.stderr


def test_readings_outlast_kafka_outages_and_a_kill_and_arrive_in_order(
    bench, dgawatch, wait_for, tmp_path
):
    device = bench.device(h2=1)
    fleet_file = bench.fleet_file({"t": f"{bench.tcp(device)}, poll_seconds = 0.05"})

    def measure(*hydrogen):
        for ppm in hydrogen:
            device.measure(h2=ppm)
            wait_for(lambda enough=device.requests + 24: device.requests > enough)

    def hydrogen_published():
        # A repeat, with the same time, changes nothing downstream.
        return list({r["time"]: r["h2"] for r in published(settings)}.values())

    with LocalStack(tmp_path / "stack", on_free_ports(Settings(partitions=1))) as stack:
        settings = replace(stack.settings, fleet_file=fleet_file)
        poller = dgawatch.start("poll", settings=settings)
        measure(1, 2)
        poller.kill()
        poller.wait()
        poller = dgawatch.start("poll", settings=settings, stderr=subprocess.PIPE)
        measure(2, 3)
        assert any("kept on disk meanwhile" in line for line in poller.stderr)

        stack.start_servers("kafka")
        assert any("accepted every reading" in line for line in poller.stderr)
        assert hydrogen_published() == [1, 2, 3]

        stack["kafka"].kill()
        measure(4, 5)
        stack.restart("kafka")
        measure(6)
        wait_for(lambda: 6 in hydrogen_published())
        assert hydrogen_published() == [1, 2, 3, 4, 5, 6]
        poller.terminate()
        assert "Traceback" not in poller.communicate(timeout=30)[1]
    with closing(Spool(settings.data_dir / "spool.sqlite")) as spool:
        assert spool.oldest(9) == []


def test_an_arc_pages_once(bench, pages_for_an_arc):
    device, port = bench.device(), free_port()
    bench.tcp(device, port=port)

    def restart():
        bench.stop_servers()
        bench.tcp(device, port=port)

    entry = f'map = "opt100"\nhost = "{LOOPBACK}"\nport = {port}\npoll_seconds = 0.2'
    assert pages_for_an_arc(entry, device.measure, restart) == [("t", "alarm")]
