"""Show the live fleet in the lines of `backtest --show transformers`."""

import time
from itertools import compress

import numpy as np

from dgawatch.actions.site import Site
from dgawatch.files.fleet_file import some_names
from dgawatch.output import Format, say
from dgawatch.terminal import transformer_lines
from models.engine.state import new_states
from models.names import clean_name
from models.verdicts import Status
from stream.messages import LIVE
from stream.settings import Settings
from stream.site_clock import site_clock
from stream.stores.fleet_view import read_fleet
from stream.stores.staleness import Need


def print_status(settings: Settings, name: str | None, namespace: str, output: Format) -> None:
    with Site(settings) as site:
        site.wait_for_states()
        fleet, only = site.fleet(), None
        if name is not None:
            is_listed = namespace == LIVE and name in fleet.transformers
            only = namespace, name if is_listed else site.stored_name(name, namespace)
        view = read_fleet(site.store, fleet, time.time(), only)
        marks = {k: m for p in range(settings.partitions) for k, m in site.marks(p).items()}
        if not site.store.workers():
            say("WARNING: no worker is running, so this may be out of date.")

    ours = np.array([key[0] == namespace for key in view.keys], bool)
    names = [key[1] for key in compress(view.keys, ours)]
    stale = [n for n in names if (m := marks.get((namespace, n))) and m.need < Need.revised_rows]
    for listed, remark in (
        (stale, "Yet to be judged again, after late readings or a change"),
        ([key[1] for key in compress(view.keys, ours & view.silent)], "Readings are overdue from"),
        ([n for n in names if n != clean_name(n)], "These get no more readings until renamed"),
    ):
        if listed:
            say(f"{remark}: {some_names(listed)}.")

    unheard = sorted(set(view.never_reported) - set(names)) if namespace == LIVE else []
    states = np.concatenate([view.states[ours], new_states(len(unheard))])
    statuses = np.append(view.status[ours], [Status.unknown] * len(unheard)).astype(np.uint8)
    lines = transformer_lines.records(states, names + unheard, fleet, statuses)
    transformer_lines.print_lines(lines, output, site_clock(settings.timezone))
