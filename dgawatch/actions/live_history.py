"""Add a file to live history, at any time and in any order."""

import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from dgawatch.actions.load_checks import (
    refuse_future,
    refuse_shifted,
    refuse_strangers,
    refuse_unproven_sites,
    unlisted_sites,
)
from dgawatch.actions.publishing import publish_with_progress
from dgawatch.actions.site import IS_RECORDED, NOTHING_DONE, Site, author
from dgawatch.files.fleet_file import some_names
from dgawatch.files.options import ReadOptions
from dgawatch.files.reader import read_live_history
from dgawatch.output import say
from models.engine.backtest import judge_history
from models.engine.snapshot import snapshot
from models.learning.model import default_model
from models.readings import Readings
from models.units import Fleet
from models.verdicts import Status
from stream.messages import LIVE, UnitKey
from stream.settings import Settings
from stream.stores import histories
from stream.stores.changes import Change, add_change, ask_to_judge, changes_locked
from stream.stores.fleet_view import by_the_clock
from stream.stores.loaded_sites import add_loaded_sites, loaded_sites
from stream.stores.starting_states import read_starts
from stream.stores.stored_units import StoredUnits


@dataclass
class UnitLoad:
    transformer: str
    added: int = 0
    repeated: int = 0
    conflicts: int = 0
    """A monitor's reading or an event, where history has one with other values. That one stands."""
    set_aside: int = 0
    """Values that were corrected or retracted earlier, and stay so."""
    status_before: str | None = None
    status_after: str | None = None


def load_history(
    settings: Settings,
    file: Path,
    options: ReadOptions,
    by: str = "",
    reason: str = "",
    *,
    dry_run: bool = False,
    new_names: bool = False,
    speed: float | None = None,
) -> tuple[Change | None, list[UnitLoad]]:
    """Return the load, unless it adds nothing or is a dry run, and what it does to each unit."""
    by = author(by, reason)
    with Site(settings) as site:
        database = site.database
        site.wait_for_history(NOTHING_DONE)
        fleet, stored = site.fleet(), site.store.names(LIVE)
        readings, named = read_live_history(file, options, fleet, stored)
        sites = unlisted_sites(named, fleet, loaded := loaded_sites(database))
        refuse_future(readings)
        if not new_names:
            refuse_strangers(readings.transformers, fleet, stored)
        keys = [(LIVE, name) for name in readings.transformers]
        units = _stored(site, keys)
        before = zip(keys, _statuses(units, fleet), strict=True)
        loads = [UnitLoad(name, status_before=status) for (_, name), status in before]
        added = _plan(site, units, readings, loads, fleet if dry_run else None)
        # That history already has some of these readings is the best proof of whose it is.
        repeats = {load.transformer for load in loads if load.repeated}
        refuse_unproven_sites(sites, set(stored) - repeats - loaded.keys())
        change = None
        if len(added) and not dry_run:
            names = some_names([load.transformer for load in loads if load.added])
            summary = f"load of {len(added):,} rows of {file.name!r} for {names}"
            with changes_locked(database):
                change = add_change(database, "load", summary, by, reason)
                add_loaded_sites(database, sites, change.id)
            say(f"Adding {len(added):,} rows to live history, as change {change.id}.")
            publish_with_progress(added, settings, LIVE, speed, backfill=True, load_id=change.id)
            say("Waiting for them to be judged...")
        elif not dry_run:
            add_loaded_sites(database, {n: sites[n] for n in repeats & sites.keys()}, None)
        if not dry_run:
            site.wait_for_history(IS_RECORDED, revised=True)
            _release_interrupted(site, keys)
            units = _stored(site, keys)
        for load, status in zip(loads, _statuses(units, fleet), strict=True):
            load.status_after = status
    return change, loads


def _plan(
    site: Site, units: StoredUnits, readings: Readings, loads: list[UnitLoad], trial: Fleet | None
) -> Readings:
    """Compare the file with history, fill in the counts, and return the rows that it would add.

    Given settings for a `trial`, also bring `units` to where those rows would leave them.
    """
    keys, ids = units.keys, histories.unit_ids(site.database, units.keys)
    offered = histories.to_rows(readings).with_row_index("row")
    lengths = np.bincount(readings.unit, minlength=len(keys)) + units.rows
    kept, first, too_old = [], 0, 0
    for group in histories.in_groups(dict(zip(keys, lengths.tolist(), strict=True))):
        part, unit = slice(first, first + len(group)), pl.col("unit") - first
        rows = offered.filter(unit >= 0, unit < len(group)).with_columns(unit)
        past = histories.read_rows(site.settings, group, ids)
        starts = read_starts(site.database, group, ids)
        fresh = histories.not_repeating(rows, past)
        allowed = histories.not_repeating(
            fresh, histories.read_set_aside(site.settings, group, ids)
        )
        refuse_shifted(allowed, past, group)
        added = histories.not_among(allowed, past)
        too_old += int(starts.covers(added).sum())
        kept.append(added["row"].to_numpy())

        stages = (rows, fresh, allowed, added)
        counts = np.array([np.bincount(stage["unit"], minlength=len(group)) for stage in stages])
        for load, left in zip(loads[part], counts.T.tolist(), strict=True):
            load.repeated, load.set_aside, load.conflicts = (-np.diff(left)).tolist()
            load.added = left[-1]
        if trial:
            joined = pl.concat([past, added.select(past.columns)], how="vertical_relaxed")
            whole = histories.in_sample_order(starts.after(joined), group)[1]
            states, _, _ = judge_history(whole, default_model(), trial, starts.states)
            units.advanced_at[part][counts[-1] > 0] = 0
            units.states[part] = states
            units.rows[part] += counts[-1]
        first = part.stop
    if too_old:
        say(
            f"WARNING: {too_old:,} of the rows are from a time that retention has dropped, and are "
            "not judged. Laboratory samples among them are kept. `dgawatch diagnose` judges each."
        )
    return readings.take(np.sort(np.concatenate(kept)).astype(np.intp))


def _stored(site: Site, keys: list[UnitKey]) -> StoredUnits:
    by_partition = defaultdict(list)
    records: dict[UnitKey, bytes] = {}
    for key in keys:
        by_partition[site.home(key[1])].append(key)
    for partition, wanted in by_partition.items():
        units, _ = site.store.load(partition, wanted)
        records.update(zip(wanted, units.to_records(), strict=True))
    return StoredUnits.from_records(keys, [records.get(key) for key in keys])


def _statuses(units: StoredUnits, fleet: Fleet) -> list[str | None]:
    """Return what `status` would show, or None for a transformer with no history."""
    judged = snapshot(units.states, [name for _, name in units.keys], fleet)
    clocked = judged.status, judged.has_monitor, judged.silent_after_us, units.advanced_at
    _, shown = by_the_clock(*clocked, now=time.time())
    return [Status(s).name if rows else None for s, rows in zip(shown, units.rows, strict=True)]


def _release_interrupted(site: Site, keys: list[UnitKey]) -> None:
    """An earlier run may have been stopped before it could say that the past had ended."""
    if held := {record.unit for record in site.store.alerts() if record.held} & set(keys):
        ask_to_judge(site.database, histories.unit_ids(site.database, held).values())
        site.wait_for_history(IS_RECORDED)
