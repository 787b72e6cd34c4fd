"""What `label` was given, as findings to record."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import psycopg

from dgawatch.actions.time_option import parse_span, parse_time
from dgawatch.files.fleet_file import load_fleet
from dgawatch.files.labelled_file import complete_samples, with_labels
from dgawatch.files.labels import fault_class
from dgawatch.files.options import ReadOptions
from dgawatch.files.reader import read_cases
from dgawatch.settings import load_settings
from models.errors import DgawatchError
from models.gases import FAULTS
from stream.messages import LIVE
from stream.retraining.cases import Finding, finding_from_history


def findings_in_file(
    connection: psycopg.Connection, path: Path, options: ReadOptions
) -> list[Finding]:
    live = connection.execute("SELECT transformer FROM transformers WHERE namespace = %s", [LIVE])
    fleet = load_fleet(load_settings().fleet_file)
    rows = read_cases(path, options, fleet, [name for (name,) in live])
    if rows.gases is None:
        raise DgawatchError(f"{path} holds ratios, but the live model learns from the five gases.")
    gases, usable = complete_samples(path, rows)
    usable &= with_labels(path, rows.labels, FAULTS)
    return [
        Finding(
            gases=gases[row].tolist(),
            fault=str(rows.labels[row]),
            transformer=rows.transformers[row],
            time=rows.times[row],
        )
        for row in np.flatnonzero(usable)
    ]


def one_finding(
    connection: psycopg.Connection,
    label: str,
    gases: Sequence[float | None],
    when: str | None,
    options: ReadOptions,
) -> Finding:
    fault, time = fault_class(label), parse_time(when) if when else None
    if given := [ppm for ppm in gases if ppm is not None]:
        return Finding(gases=given, fault=fault, transformer=options.transformer, time=time)
    if not options.transformer or not when:
        raise DgawatchError(
            "Give --transformer and --time, to use a reading from history, or all of --h2, --ch4, "
            "--c2h6, --c2h4 and --c2h2."
        )
    _, end = parse_span(when).bounds(needs_zone=False)
    source = "lab" if options.lab else None
    return finding_from_history(connection, options.transformer, end, fault, source)
