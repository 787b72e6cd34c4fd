"""`up` and `demo` from end to end, on the real servers, as a user runs them."""

import json
import signal
import socket
import subprocess
import sys
import zipfile
from contextlib import suppress
from datetime import UTC, datetime

import psutil
import pytest
import requests
from msgspec.structs import replace

from dgawatch.actions.backups import last_backup
from dgawatch.settings import CONNECTION_FILE
from dgawatch.stack.local_stack import on_free_ports
from models.verdicts import Status
from simulator.files import write_readings
from simulator.fleet import simulate_fleet
from simulator.replay import replay
from stream.messages import LIVE
from stream.settings import Settings
from stream.stores.database import connect
from tests.watching import endpoint


@pytest.fixture
def pager():
    with endpoint() as webhook:
        yield webhook


def arcing_unit(name):
    arc = {"faulty": 1, "faults": ["D2"], "onsets": ["sudden"], "artefacts": 0, "disorder": 0}
    readings = simulate_fleet(1, 60, seed=3, end=datetime.now(UTC), **arc).readings
    readings.transformers[0] = name
    return readings


def servers_of(site):
    return replace(site, **json.loads((site.data_dir / CONNECTION_FILE).read_text())["settings"])


def query(site, sql):
    with connect(servers_of(site)) as connection:
        return connection.execute(sql).fetchall()


def alarmed_in_prometheus(site):
    answer = requests.get(
        f"{servers_of(site).prometheus_url}/api/v1/query",
        params={"query": f"dgawatch_status == {Status.alarm.value}"},
    )
    return {series["metric"]["transformer"] for series in answer.json()["data"]["result"]}


def assert_all_end(process, stop_signal, wait_for):
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(stop_signal)
    process.wait(60)

    def has_ended(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert len(children) >= 8  # Four servers and four services.
    wait_for(lambda: all(map(has_ended, children)), 60 if stop_signal == signal.SIGKILL else 0)


def test_up_pages_for_live_alarms_only_and_keeps_its_data(
    dgawatch, start_up, pager, tmp_path, wait_for
):
    site = Settings(data_dir=tmp_path / "data", notify_url=pager.url, kafka_session_seconds=6)
    site = on_free_ports(site)
    up, output = start_up(site)
    assert "fleet_file is not set" in output.read_text()
    assert "is in use" in dgawatch("up", settings=on_free_ports(site)).stderr
    # A second Prometheus, for Grafana, must not lock out the one that is asked below.
    assert dgawatch("provision", tmp_path / "provisioning").returncode == 0

    # The command is told nothing but the data folder.
    replayed, live = arcing_unit("replayed-unit"), arcing_unit("live-unit")
    write_readings(tmp_path / "history.csv", replayed)
    assert dgawatch("replay", tmp_path / "history.csv").returncode == 0
    wait_for(lambda: query(site, "SELECT count(*) FROM readings") == [(len(replayed),)])
    expected = dgawatch("backtest", tmp_path / "history.csv", "--format", "jsonl").stdout
    expected = [
        (datetime.fromisoformat(a["time"]), a["kind"], a["state"], a["status"], a["reasons"])
        for a in map(json.loads, expected.splitlines())
    ]
    alerts = "SELECT time, kind, state, status, reasons FROM alerts ORDER BY sequence"
    assert (
        wait_for(lambda: len(found := query(site, alerts)) >= len(expected) and found) == expected
    )

    # The replay's alerts reached Kafka first, so a page for them would have come by now.
    replay(live, servers_of(site), LIVE)
    wait_for(lambda: "live-unit: acetylene alarm" in pager.titles())
    assert not [title for title in pager.titles() if "replayed-unit" in title]
    wait_for(lambda: alarmed_in_prometheus(site) == {"replayed-unit", "live-unit"})
    history = query(site, "SELECT * FROM history ORDER BY transformer, time")
    assert len(history) == len(replayed) + len(live)

    # A backup taken while `up` runs holds even what the archiver has yet to store.
    (archiver,) = [p for p in psutil.Process(up.pid).children() if p.cmdline()[-1:] == ["archive"]]
    archiver.suspend()
    replay(arcing_unit("unarchived"), servers_of(site), "trial")
    backup = dgawatch("backup", tmp_path / "backup.zip")
    archiver.resume()
    assert backup.returncode == 0, backup.stderr
    assert last_backup(site.data_dir).bytes == (tmp_path / "backup.zip").stat().st_size
    assert_all_end(up, signal.SIGTERM, wait_for)

    # The second start is from that backup, in another folder and on other ports.
    moved = on_free_ports(replace(site, data_dir=tmp_path / "moved"))
    assert dgawatch("restore", tmp_path / "backup.zip", settings=moved).returncode == 0
    paged = len(pager.titles())
    up, _ = start_up(moved)
    unarchived = "SELECT count(*) FROM history WHERE namespace = 'trial'"
    wait_for(lambda: query(moved, unarchived) == [(len(live),)])
    older = "SELECT * FROM history WHERE namespace <> 'trial' ORDER BY transformer, time"
    assert query(moved, older) == history
    seen = ["close", "live-unit", "--by", "Duty engineer", "--reason", "Inspected"]
    assert dgawatch(*seen, settings=Settings(data_dir=moved.data_dir)).returncode == 0
    wait_for(lambda: "live-unit: acetylene alert closed by Duty engineer" in pager.titles())
    assert "live-unit: acetylene alarm" not in pager.titles()[paged:]
    assert_all_end(up, signal.SIGINT, wait_for)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a killed process's children")
def test_up_restarts_a_worker_and_comes_back_whole_after_sigkill(
    dgawatch, start_up, tmp_path, wait_for
):
    (fleet := tmp_path / "fleet.toml").touch()
    site = Settings(data_dir=tmp_path / "data", kafka_session_seconds=6, fleet_file=fleet)
    site = on_free_ports(site)
    up, output = start_up(site, "--workers", 2)
    assert "NOBODY WILL BE TOLD" in output.read_text()

    def running(command):
        found = set()
        for child in psutil.Process(up.pid).children():
            with suppress(psutil.NoSuchProcess):  # It may end while it is being looked at.
                found |= {child} if command in child.cmdline() else set()
        return found

    killed, _ = running("worker")
    killed.kill()
    wait_for(lambda: "Restarting worker-" in output.read_text())
    wait_for(lambda: len(running("worker") - {killed}) == 2)
    readings = arcing_unit("live-unit")
    replay(readings, servers_of(site), LIVE)
    assert_all_end(up, signal.SIGKILL, wait_for)

    up, _ = start_up(site)
    wait_for(lambda: query(site, "SELECT count(*) FROM readings") == [(len(readings),)])
    wait_for(lambda: alarmed_in_prometheus(site) == {"live-unit"})

    # Monitors come and go with `fleet apply`, and a backup reads what `poll` has in hand.
    def apply(*names):
        monitor = f'host = "127.0.0.1"\nport = {mute.getsockname()[1]}\nmap = "opt100"\n'
        fleet.write_text("".join(f"[monitors.{name}]\n{monitor}" for name in names))
        result = dgawatch("fleet", "apply", settings=site)
        assert result.returncode == 0, result.stderr

    log = site.data_dir / "logs" / "poll.log"
    with socket.create_server(("127.0.0.1", 0)) as mute:
        apply("first")
        wait_for(lambda: log.exists() and "first" in log.read_text())
        apply("second")
        wait_for(lambda: "second" in log.read_text())
        assert dgawatch("backup", tmp_path / "backup.zip").returncode == 0
        assert "spool.sqlite" in zipfile.ZipFile(tmp_path / "backup.zip").namelist()
        apply()
        wait_for(lambda: not running("poll"))


def test_the_demo_accounts_for_every_reading_and_leaves_the_site_alone(dgawatch, pager, tmp_path):
    site = Settings(data_dir=tmp_path / "data", notify_url=pager.url)
    (tmp_path / "dgawatch.toml").write_text(f'notify_url = "{pager.url}"\nfleet_file = "absent"')
    (tmp_path / "temporary").mkdir()
    result = dgawatch(
        *("demo", "--for", 5, "--format", "jsonl"),
        settings=site,
        cwd=tmp_path,
        env={"TMPDIR": str(tmp_path / "temporary"), "DGAWATCH_CONFIG": "dgawatch.toml"},
    )
    assert result.returncode == 0, result.stderr
    *alerts, totals = map(json.loads, result.stdout.splitlines())
    assert totals["published"] == totals["assessed"] == totals["archived"] > 30_000
    assert (totals["rejected"], totals["model_versions"]) == (0, 2)
    assert totals["alerts"] == len(alerts)
    assert any(alert["status"] == "alarm" and alert["fault"] for alert in alerts)
    assert not pager.titles() and not site.data_dir.exists()
    assert not list((tmp_path / "temporary").glob("dgawatch-demo-*"))


def test_sigterm_during_the_start_leaves_no_process_and_no_folder(dgawatch, tmp_path, wait_for):
    demo = dgawatch.start("demo", env={"TMPDIR": str(tmp_path)}, stderr=subprocess.PIPE)
    children = wait_for(lambda: len(found := psutil.Process(demo.pid).children()) >= 3 and found)
    assert list(tmp_path.glob("dgawatch-demo-*"))
    demo.terminate()
    said = demo.communicate(timeout=60)[1]
    assert (demo.returncode, said.splitlines()[-1]) == (0, "Stopping...")
    assert not [child for child in children if child.is_running()]
    assert not list(tmp_path.glob("dgawatch-demo-*"))
