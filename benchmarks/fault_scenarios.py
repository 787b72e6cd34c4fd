"""The faults. Each scenario returns when its fault has ended."""

import shutil
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from benchmarks.fault_audit import is_settled
from benchmarks.fault_rig import SERVICES, WORKER_NAMES, Rig
from benchmarks.fault_sites import Site
from benchmarks.harness import is_drained, query
from dgawatch.stack.data_folder import restore, sole_use
from dgawatch.stack.deployment import write_connection_file
from dgawatch.stack.local_stack import STORES
from simulator.fleet import simulate_fleet
from stream.kafka.topics import admin_client
from stream.retraining.cases import Finding, record_cases
from stream.stores.database import MIGRATION_LOCK, connect
from stream.stores.staleness import Need
from stream.stores.state_store import StatesUnavailable

OUTAGE_SECONDS = 5
FULL_SECONDS = HANG_SECONDS = 15


def kill_worker(rig: Rig, _: Site) -> None:
    rig.surge()
    rig.kill(*WORKER_NAMES)
    rig.pause(1)
    before = rig.judged()
    rig.until(lambda: rig.judged() > before, pause=0.01)
    rig.kill("worker-1")


def add_and_remove_workers(rig: Rig, _: Site) -> None:
    rig.surge()
    rig.stack.start_service("worker-3", ["worker"])
    rig.stack["worker-1"].stop()
    rig.stack["worker-1"].start()
    rig.wait_for_workers(3)
    rig.stack["worker-3"].stop()


def freeze_worker(rig: Rig, _: Site) -> None:
    rig.surge()
    rig.signal(signal.SIGSTOP, "worker-1")
    rig.pause(rig.settings.kafka_session_seconds + 5)
    rig.signal(signal.SIGCONT, "worker-1")


def restart(server: str, rig: Rig, _: Site) -> None:
    rig.surge()
    rig.stack[server].kill()
    rig.pause(OUTAGE_SECONDS)
    rig.stack.restart(server)


def restart_postgres(rig: Rig, _: Site) -> None:
    rig.surge()
    rig.stack["postgres"].stop()
    _await_alerts(rig)
    rig.stack.restart("postgres")


def kill_archiver(rig: Rig, _: Site) -> None:
    writing = "SELECT FROM pg_stat_activity WHERE backend_xid IS NOT NULL"
    rig.surge()
    for _kill in range(2):
        rig.until(lambda: query(rig.settings, writing), pause=0.01)
        rig.kill("archiver")
        rig.pause(2)


def kill_notifier(rig: Rig, _: Site) -> None:
    rig.surge()
    for _kill in range(2):
        _await_a_page(rig)
        rig.kill("notifier")
        rig.pause(0.2)


def kill_everything(rig: Rig, _: Site) -> None:
    rig.surge()
    rig.kill(*STORES, *SERVICES)


def empty_redis(rig: Rig, _: Site) -> None:
    def standing_arcs() -> set[str]:
        alerts = [record.alert for record in rig.store.alerts() if record.ended_at is None]
        return {alert.transformer for alert in alerts if alert.kind == "acetylene"}

    def rebuilt() -> bool:
        with suppress(StatesUnavailable):
            if cleared := standing - standing_arcs():
                raise AssertionError(f"Alarms cleared when Redis was emptied: {cleared}")
            return True
        return False

    rig.send(0.3)
    rig.until(lambda: is_settled(rig.settings) and standing_arcs())
    standing = standing_arcs()  # The simulator closes none, so none may clear.
    rig.surge()
    rig.store.client.flushall()
    rig.until(rebuilt)


def kill_retraining(rig: Rig, _: Site) -> None:
    fleet = simulate_fleet(2000, 60, seed=1, end=datetime.now(UTC), interval_hours=24, faulty=1)
    rig.surge()
    with connect(rig.settings) as connection:
        findings = [Finding(gases=f.gases, fault=f.fault) for f in fleet.findings]
        record_cases(connection, findings, "fault suite")
    job = rig.stack.start_service("retrain", ["retrain"])
    rig.until(lambda: query(rig.settings, "SELECT FROM retraining_runs WHERE outcome = 'running'"))
    job.kill()


def kill_during_rejudging(rig: Rig, _: Site) -> None:
    """Once as states are replaced, and once as their old rows are revised."""
    rig.surge()
    for need, victims in ((Need.judgement, ()), (Need.revised_rows, ("archiver",))):
        _await_work_on(need, rig)
        rig.kill(*WORKER_NAMES, *victims)
        rig.pause(1)


def kill_during_backup(rig: Rig, site: Site) -> None:
    """One backup is killed. Services are killed during the next, which then replaces the site."""
    stack, folder, archive = rig.stack, rig.stack.folder, site.folder / "backup.zip"
    write_connection_file(stack)

    def start_backup() -> None:
        earlier = set(site.folder.glob("*.partial/data/redis"))
        stack.start_service("backup", ["backup", str(archive)])
        rig.until(lambda: set(site.folder.glob("*.partial/data/redis")) - earlier, pause=0.01)

    with sole_use(folder):  # As `up` does.
        rig.surge(then_steady=False)
        paged = len(rig.pages)
        start_backup()
        rig.kill("backup")
        stack["backup"].kill()
        assert not archive.exists(), "A killed backup left a file that passes for a whole one"
        start_backup()
        rig.kill(*SERVICES)
        rig.until(archive.exists, pause=0.01)
        stack["backup"].wait_until_stopped()
        assert not list(site.folder.glob("*.partial")), "A killed backup's copy was left behind"
        rig.kill(*STORES, *SERVICES)
        for name in (*STORES, *SERVICES):
            stack[name].kill()
    rig.repeats_allowed += len(rig.pages) - paged  # The backup cannot know of these.
    shutil.rmtree(folder)
    restore(archive, folder)
    (folder / "logs").mkdir()
    stack.start_servers(*STORES)
    rig.start_services()


def kill_during_upgrade(rig: Rig, _: Site) -> None:
    """Once as the database is upgraded, and once as the states are rebuilt."""
    rig.send(0.5)
    rig.until(lambda: is_drained(rig.settings), pause=1)
    for name in SERVICES:
        rig.stack[name].stop()
    rig.send(0.4)
    rig.notes["backlog"] = round(0.4 * len(rig.traffic.readings))
    rig.start_services()
    migrating = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = %s"
    rig.until(lambda: query(rig.settings, migrating, MIGRATION_LOCK), pause=0.005)
    rig.kill("postgres", *SERVICES)
    _await_work_on(Need.judgement, rig)
    rig.kill(*SERVICES)


def fill_disk(rig: Rig, site: Site) -> None:
    rig.surge()
    began = time.monotonic()
    with (ballast := site.folder / "ballast").open("wb", buffering=0) as file:
        for _second in range(FULL_SECONDS):  # Again and again, since a crash frees a little.
            with suppress(OSError):
                while True:
                    file.write(bytes(2**24))
            rig.pause(1)
    rig.notes["crashed"] = sum(rig.stack[name].started_at > began for name in (*STORES, *SERVICES))
    ballast.unlink()


def hang(server: str, rig: Rig, site: Site) -> None:
    """The connections of that time never answer again. Later ones do."""
    rig.surge()
    site.proxies[server].hang()
    if server == "postgres":
        _await_alerts(rig)
    rig.pause(HANG_SECONDS)
    site.proxies[server].mend()


def lose_leader(rig: Rig, site: Site) -> None:
    """The broker that coordinates the groups, and leads a third of the partitions, stays dead."""
    rig.wait_for_workers(len(WORKER_NAMES))
    with admin_client(rig.settings) as admin:
        (offsets,) = admin.describe_topics(["__consumer_offsets"])
    rig.surge()
    site.brokers[offsets["partitions"][0]["leader_id"]].kill()


def _await_alerts(rig: Rig) -> None:
    """They must still be raised, and paged."""
    raised, paged = rig.store.counters().get("alerts"), len(rig.pages)
    rig.until(lambda: rig.store.counters().get("alerts") != raised and len(rig.pages) > paged)


def _await_a_page(rig: Rig) -> None:
    before = len(rig.pages)
    rig.until(lambda: len(rig.pages) > before, pause=0.005)


def _await_work_on(need: Need, rig: Rig) -> None:
    """Return when some transformers with this need have been seen to, and others still wait."""
    most = 0

    def is_under_way() -> bool:
        nonlocal most
        marks = (rig.store.entries("stale", p) for p in range(rig.settings.partitions))
        waiting = sum(mark.need == need for own in marks for mark in own.values())
        most = max(most, waiting)
        return 0 < waiting < most

    rig.until(is_under_way, pause=0.02)


type Scenario = tuple[Callable[[Site], Rig], Callable[[Rig, Site], None]]

SCENARIOS: dict[str, Scenario] = {
    # These two go first, as their time grows with the history.
    "empty_redis": (Site.plain, empty_redis),
    "kill_during_backup": (Site.plain, kill_during_backup),
    "kill_worker": (Site.plain, kill_worker),
    "add_and_remove_workers": (Site.plain, add_and_remove_workers),
    "freeze_worker": (Site.plain, freeze_worker),
    "restart_kafka": (Site.plain, partial(restart, "kafka")),
    "restart_redis": (Site.plain, partial(restart, "redis")),
    "restart_postgres": (Site.plain, restart_postgres),
    "kill_archiver": (Site.plain, kill_archiver),
    "kill_notifier": (Site.plain, kill_notifier),
    "kill_everything": (Site.plain, kill_everything),
    "kill_retraining": (Site.plain, kill_retraining),
    "kill_during_rejudging": (Site.plain, kill_during_rejudging),
    "kill_during_upgrade": (Site.of_the_last_release, kill_during_upgrade),
    "fill_disk": (Site.on_a_small_disk, fill_disk),
    **{f"hang_{server}": (Site.behind_proxies, partial(hang, server)) for server in STORES},
    "lose_leader": (Site.with_three_brokers, lose_leader),
}
