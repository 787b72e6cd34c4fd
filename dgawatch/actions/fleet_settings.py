"""Put the fleet file into effect: on request, or because a worker starts with a changed one."""

import logging
import threading
from dataclasses import dataclass
from pathlib import Path

import psycopg

from dgawatch.actions.fleet_at_start import FleetFile, checked_fleet_file
from dgawatch.actions.site import IS_RECORDED, NOTHING_DONE, Site, author, wait_for_none
from dgawatch.files.fleet_file import some_names
from grafana.database_access import record_limits
from models.errors import DgawatchError
from models.fleet_toml import parse_fleet
from models.names import clean_name
from models.units import Fleet
from models.verdicts import Status
from stream.messages import LIVE
from stream.patience import OUTAGES, patiently
from stream.settings import Settings
from stream.stores.changes import Change, add_change, changes_locked, read_changes
from stream.stores.fleet_store import (
    FLEET_KEY,
    add_fleet_version,
    fleet_digest,
    publish_fleet,
    stored_fleet,
)
from stream.stores.staleness import Need

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StatusChange:
    transformer: str
    status_before: str
    status_after: str


def apply_fleet(
    settings: Settings, by: str, reason: str, dry_run: bool = False
) -> tuple[Change | None, list[StatusChange]]:
    """Return the change, unless there is none to make, and the statuses that it moves."""
    if not (path := settings.fleet_file):
        raise DgawatchError("fleet_file is not set. Set it in dgawatch.toml.")
    by = author(by, reason)
    file = checked_fleet_file(settings, path, keep_copy=not dry_run)
    fleet, text = file.fleet, file.text
    with Site(settings) as site:
        database = site.database
        site.wait_for_history(NOTHING_DONE)
        before, old = _statuses(site), site.fleet()
        affected = {
            name: known
            for name, known in before.items()
            if fleet.settings_for(clean_name(name)) != old.settings_for(clean_name(name))
        }
        if dry_run:
            return None, _moved(before, _statuses_under(site, fleet, affected))
        with changes_locked(database):
            if stored_fleet(database)[1] == text:
                return None, []
            change = add_change(database, "settings", _summary(old, fleet), by, reason)
            store_version(database, change, text)
        wait_for_settings(site)
        after = _statuses(site)
    return change, _moved(before, {name: after[name][0] for name in affected if name in after})


def adopt_at_start(settings: Settings, file: FleetFile) -> None:
    """Store the fleet file if it has been edited. With PostgreSQL down, go on trying aside."""
    # An empty file may be a failed save, or the stand-in for none. Only `fleet apply` takes one.
    if not ((path := settings.fleet_file) and file.is_as_saved and (text := file.text).strip()):
        return
    edited_at = max(path.stat().st_mtime, path.stat().st_ctime)

    def adopt() -> None:
        with Site(settings) as site:
            _adopt(site.database, path, text, edited_at)
            publish_fleet(site.database, site.store.client)

    def start() -> None:
        try:
            adopt()
        except OUTAGES:
            with Site(settings) as site:
                if not site.store.client.exists(FLEET_KEY):
                    raise
            threading.Thread(target=patiently, args=[adopt], daemon=True).start()

    patiently(start)


def _adopt(database: psycopg.Connection, path: Path, text: str, edited_at: float) -> None:
    with changes_locked(database):
        version, in_force = stored_fleet(database)
        if text == in_force:
            return
        latest = read_changes(database, [version]).get(version)
        seen = database.execute("SELECT FROM fleet_versions WHERE text = %s", [text]).rowcount
        # A restart with an old copy must not take back what somebody has applied since.
        if latest and seen and latest.action != "start" and edited_at < latest.made.timestamp():
            log.warning("%s is older than %s, which stays in force.", path, latest)
            return
        summary = _summary(parse_fleet(in_force, version), parse_fleet(text, path))
        change = add_change(database, "start", summary, "dgawatch", f"started with {path}")
        store_version(database, change, text)


def store_version(database: psycopg.Connection, change: Change, text: str) -> None:
    add_fleet_version(database, change.id, text)
    record_limits(database, parse_fleet(text, change))


def wait_for_settings(site: Site) -> None:
    publish_fleet(site.database, site.store.client)
    partitions = range(site.settings.partitions)
    problem = f"{IS_RECORDED}: no worker is judging history again."

    def unchecked() -> int:
        digest = fleet_digest(site.fleet())
        return sum(site.store.progress(partition).fleet != digest for partition in partitions)

    wait_for_none(unchecked, problem)
    site.wait_for_marks(problem, Need.new_settings)
    site.wait_for_archiver(IS_RECORDED)


def _summary(old: Fleet, new: Fleet) -> str:
    names = sorted({*old.transformers, *new.transformers})
    changed = [name for name in names if old.transformers.get(name) != new.transformers.get(name)]
    if old.defaults != new.defaults:
        return "new default settings"
    return f"new settings for {some_names(changed)}" if changed else "new fleet file"


def _statuses(site: Site) -> dict[str, tuple[int, int]]:
    """Return each live transformer's status by its readings, and the length of its history."""
    units = site.store.units()
    pairs = zip(units.states["status"].tolist(), units.rows.tolist(), strict=True)
    return {key[1]: pair for key, pair in zip(units.keys, pairs, strict=True) if key[0] == LIVE}


def _statuses_under(site: Site, fleet: Fleet, units: dict[str, tuple[int, int]]) -> dict[str, int]:
    from models.engine.backtest import judge_history
    from models.learning.model import default_model
    from stream.stores.histories import in_groups, unit_ids
    from stream.stores.starting_states import read_since_start

    statuses: dict[str, int] = {}
    for keys in in_groups({(LIVE, name): rows for name, (_, rows) in units.items()}):
        ids = unit_ids(site.database, keys)
        starts, _, readings = read_since_start(site.settings, site.database, keys, ids)
        states, _, _ = judge_history(readings, default_model(), fleet, starts.states)
        statuses |= {
            key[1]: int(status) for key, status in zip(keys, states["status"], strict=True)
        }
    return statuses


def _moved(before: dict[str, tuple[int, int]], after: dict[str, int]) -> list[StatusChange]:
    return [
        StatusChange(name, Status(before[name][0]).name, Status(status).name)
        for name, status in sorted(after.items(), key=lambda item: (-item[1], item[0]))
        if status != before[name][0]
    ]
