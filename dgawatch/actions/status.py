"""Show the live fleet in the lines of `backtest --show transformers`."""

import time
from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np

from dgawatch.actions.site import Site
from dgawatch.files.fleet_file import some_names
from dgawatch.output import Format, say
from dgawatch.terminal import transformer_lines
from models.engine.state import new_states
from models.names import clean_name
from models.units import Fleet
from models.verdicts import Status
from stream.messages import LIVE
from stream.settings import Settings
from stream.site_clock import site_clock
from stream.stores.fleet_view import FleetView, read_in_parts, read_overview
from stream.stores.staleness import Need


def print_status(settings: Settings, name: str | None, namespace: str, output: Format) -> None:
    with Site(settings) as site:
        site.wait_for_states()
        fleet, now, silent = site.fleet(), time.time(), list[str]()
        if name is None:
            units = read_overview(site.store, fleet, now).units.filter(namespace=namespace)
            ranked = units.sort("status", "transformer", descending=[True, False])
            names = ranked["transformer"].to_list()
        else:
            is_listed = namespace == LIVE and name in fleet.transformers
            names = [name if is_listed else site.stored_name(name, namespace)]
        marks = {k: m for p in range(settings.partitions) for k, m in site.marks(p).items()}
        if not site.store.workers():
            say("WARNING: no worker is running, so this may be out of date.")

        def lines() -> Iterator[dict[str, Any]]:
            for view in read_in_parts(site.store, fleet, now, ((namespace, n) for n in names)):
                silent.extend(key[1] for key in compress(view.keys, view.silent))
                yield from _lines(view, fleet, with_reasons=output == Format.jsonl)

        transformer_lines.print_lines(lines(), output, site_clock(settings.timezone))

    stale = [n for n in names if (m := marks.get((namespace, n))) and m.need < Need.revised_rows]
    for listed, remark in (
        (stale, "Yet to be judged again, after late readings or a change"),
        (silent, "Readings are overdue from"),
        ([n for n in names if n != clean_name(n)], "These get no more readings until renamed"),
    ):
        if listed:
            say(f"{remark}: {some_names(listed)}.")


def _lines(view: FleetView, fleet: Fleet, with_reasons: bool) -> Iterator[dict[str, Any]]:
    names, states, statuses = [name for _, name in view.keys], view.states, view.status
    if unheard := sorted(set(view.never_reported) - set(names)):
        states = np.concatenate([states, new_states(len(unheard))])
        statuses = np.append(statuses, [Status.unknown] * len(unheard)).astype(np.uint8)
    return transformer_lines.records(states, names + unheard, fleet, statuses, with_reasons)
