"""Findings that people recorded: all that a site's model learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import psycopg

from models.channels import MAX_PPM
from models.errors import DgawatchError
from models.gases import FAULT_GASES, FAULTS
from models.learning.cases import Cases, duplicate_groups
from models.readings import to_time_us
from stream.messages import LIVE, stable_id
from stream.stores.model_store import roll_back, versions_locked

LOOK_BACK = timedelta(days=7)
EPISODE = timedelta(days=30)
"""Findings of one fault on one transformer, this close together, are one case."""
IS_ITS_READING = """
    ({0}.transformer_id, {0}.time, {0}.h2, {0}.ch4, {0}.c2h6, {0}.c2h4, {0}.c2h2)
    = (unit.id, cases.time, cases.h2, cases.ch4, cases.c2h6, cases.c2h4, cases.c2h2)
"""
ITS_UNIT = (
    f"transformers unit ON (unit.namespace, unit.transformer) = ('{LIVE}', cases.transformer)"
)
CHANGED_FINDINGS = f"""
    SELECT cases.id, cases.transformer, cases.time, cases.fault,
        new.h2, new.ch4, new.c2h6, new.c2h4, new.c2h2
    FROM cases JOIN {ITS_UNIT}
    JOIN changed_readings old ON NOT old.added AND {IS_ITS_READING.format("old")}
    LEFT JOIN changed_readings new ON new.added
        AND (new.change, new.transformer_id, new.time, new.source)
            = (old.change, old.transformer_id, old.time, old.source)
    WHERE old.change = %s AND NOT coalesce({IS_ITS_READING.format("new")}, false)
"""
TAKEN_OUT_OF_HISTORY = f"""
    SELECT cases.id FROM cases JOIN {ITS_UNIT}
    JOIN changed_readings old ON NOT old.added AND {IS_ITS_READING.format("old")}
    WHERE NOT EXISTS (SELECT FROM readings WHERE {IS_ITS_READING.format("readings")})
"""


@dataclass(frozen=True, kw_only=True)
class Finding:
    gases: Sequence[float]
    """H2, CH4, C2H6, C2H4 and C2H2, in ppm."""
    fault: str
    transformer: str | None = None
    time: datetime | None = None

    def __post_init__(self) -> None:
        if self.fault not in FAULTS:
            raise DgawatchError(f"{self.fault!r} is not a fault. Use one of {', '.join(FAULTS)}.")
        in_range = all(0 <= ppm <= MAX_PPM for ppm in self.gases)
        if len(self.gases) != len(FAULT_GASES) or not in_range or not any(self.gases):
            raise DgawatchError(
                f"Found the gases {list(self.gases)}. A finding needs H2, CH4, C2H6, C2H4 and "
                f"C2H2, each from 0 to {MAX_PPM:,.0f} ppm and not all 0."
            )

    def __str__(self) -> str:
        gases = (f"{gas.upper()} {ppm:g}" for gas, ppm in zip(FAULT_GASES, self.gases, strict=True))
        when = f" at {self.time.isoformat()}" if self.time else ""
        return f"{self.fault}{when}: {', '.join(gases)} ppm"

    @property
    def id(self) -> str:
        """Leaves the fault out, so that labelling a sample again corrects it."""
        time_us = self.time and to_time_us(self.time)
        return stable_id(self.transformer, time_us, *map(float, self.gases))


def record_cases(
    connection: psycopg.Connection, findings: Sequence[Finding], recorded_by: str
) -> int:
    """Store all the findings or none, and return how many were new or corrected."""
    latest = {finding.id: finding for finding in findings}
    with connection.transaction(), connection.cursor() as cursor:
        stored = cursor.execute("SELECT id, fault FROM cases WHERE id = ANY(%s)", [list(latest)])
        _unlearn(connection, [key for key, fault in stored if fault != latest[key].fault])
        cursor.executemany(
            "INSERT INTO cases (id, recorded_by, transformer, time, fault, h2, ch4, c2h6, c2h4, "
            "c2h2) VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s) ON CONFLICT (id) DO UPDATE "
            "SET fault = excluded.fault, recorded_by = excluded.recorded_by, recorded = now() "
            "WHERE cases.fault <> excluded.fault",
            [
                (key, recorded_by, each.transformer, each.time, each.fault, *map(float, each.gases))
                for key, each in latest.items()
            ],
        )
        return max(cursor.rowcount, 0)


def withdraw_cases(connection: psycopg.Connection, findings: Sequence[Finding]) -> int:
    ids = [finding.id for finding in findings]
    with connection.transaction():
        _unlearn(connection, ids)
        return connection.execute("DELETE FROM cases WHERE id = ANY(%s)", [ids]).rowcount


def follow_change(connection: psycopg.Connection, change: int) -> None:
    """Give a finding its reading's new gases. `site_cases` skips one whose reading is gone."""
    found = connection.execute(CHANGED_FINDINGS, [change]).fetchall()
    _unlearn(connection, [key for key, *_ in found])
    for key, transformer, time, fault, *gases in found:
        if None not in gases and any(gases):
            new = Finding(gases=gases, fault=fault, transformer=transformer, time=time)
            if new.id != key:  # It may have been labelled with the right gases already.
                connection.execute("DELETE FROM cases WHERE id = %s", [new.id])
            connection.execute(
                "UPDATE cases SET (id, h2, ch4, c2h6, c2h4, c2h2) = (%s, %s, %s, %s, %s, %s) "
                "WHERE id = %s",
                [new.id, *gases, key],
            )


def _unlearn(connection: psycopg.Connection, ids: Sequence[str]) -> None:
    """If the live model may have learned from these findings, go back to the shipped one."""
    if not ids:
        return
    with versions_locked(connection):
        taught = "SELECT FROM models, cases WHERE live AND site_cases > 0 AND recorded <= created"
        if connection.execute(f"{taught} AND id = ANY(%s)", [ids]).rowcount:
            [(shipped,)] = connection.execute(
                "SELECT max(version) FROM models WHERE site_cases = 0"
            )
            roll_back(connection, shipped, "A finding was put right, so the model")
            # The next run must learn again, even from findings that an earlier one judged.
            connection.execute("UPDATE retraining_runs SET cases_digest = NULL")


def findings_of(connection: psycopg.Connection, transformer: str) -> list[tuple[Finding, str]]:
    """Return each with who recorded it, newest first."""
    rows = connection.execute(
        "SELECT recorded_by, fault, time, h2, ch4, c2h6, c2h4, c2h2 FROM cases "
        "WHERE transformer = %s ORDER BY time DESC",
        [transformer],
    )
    return [
        (Finding(gases=gases, fault=fault, transformer=transformer, time=time), by)
        for by, fault, time, *gases in rows
    ]


def finding_from_history(
    connection: psycopg.Connection,
    transformer: str,
    time: datetime,
    fault: str,
    source: str | None = None,
) -> Finding:
    """Label a live transformer's last trusted, complete reading at or before this time.

    A laboratory sample from the last day of that wins over the monitor, which is less exact.
    """
    row = connection.execute(
        "SELECT time, h2, ch4, c2h6, c2h4, c2h2 FROM history "
        "WHERE namespace = %s AND transformer = %s AND time BETWEEN %s AND %s "
        "AND quality IN ('good', 'late') AND h2 + ch4 + c2h6 + c2h4 + c2h2 > 0 "
        "AND source = coalesce(%s, source) "
        "ORDER BY source = 'lab' AND time > %s DESC, time DESC, source LIMIT 1",
        [LIVE, transformer, time - LOOK_BACK, time, source, time - timedelta(days=1)],
    ).fetchone()
    if row is None:
        raise DgawatchError(
            f"Live history has no trusted reading of all five gases from {transformer!r} in the "
            f"{LOOK_BACK.days} days up to {time.isoformat()}. Check the name and the time, or "
            "give the gases with --h2, --ch4, --c2h6, --c2h4 and --c2h2."
        )
    return Finding(gases=row[1:], fault=fault, transformer=transformer, time=row[0])


def site_cases(connection: psycopg.Connection) -> Cases:
    """Return every finding in order of recording, with duplicates and episodes grouped."""
    rows = connection.execute(
        f"""
        SELECT fault, count(*) FILTER (WHERE begins) OVER (ORDER BY transformer, fault, time, id),
               h2, ch4, c2h6, c2h4, c2h2
        FROM (
            SELECT *,
                transformer IS NULL OR (time - lag(time) OVER unit <= %s) IS NOT TRUE AS begins
            FROM cases WHERE id NOT IN ({TAKEN_OUT_OF_HISTORY})
            WINDOW unit AS (PARTITION BY transformer, fault ORDER BY time, id)
        ) AS marked ORDER BY sequence
        """,
        [EPISODE],
    ).fetchall()
    gases = np.array([row[2:] for row in rows]).reshape(-1, len(FAULT_GASES))
    groups = duplicate_groups(gases, [row[1] for row in rows])
    return Cases(gases, np.array([row[0] for row in rows], dtype=str), groups)
