"""Fetch one transformer's past from PostgreSQL."""

import numpy as np
from psycopg import sql

from dgawatch.pages.trends import History
from models.gases import JUDGED_GASES
from models.readings import Source, to_time_us
from models.verdicts import Alert, Quality, Status
from stream.messages import OIL, UnitKey
from stream.settings import Settings
from stream.stores.database import connect, read_columns

CODED = {"source": Source, "status": Status, "quality": Quality}
READINGS = f"SELECT time, {', '.join([*JUDGED_GASES, *OIL, *CODED])} FROM history"
ALERTS = """
    SELECT time, kind, CASE WHEN ending IN ('closed', 'withdrawn') THEN ending ELSE state END,
        status, fault, reasons
    FROM alerts {} AND NOT already_told ORDER BY time, sequence
"""


def read_past(settings: Settings, key: UnitKey) -> tuple[History, list[Alert]]:
    with connect(settings) as connection:
        connection.execute("SET statement_timeout = '20s'")
        where = sql.SQL("WHERE (namespace, transformer) = ({}, {})").format(*key)
        found = connection.execute(sql.SQL(ALERTS).format(where))
        alerts = [
            Alert(0, key[1], to_time_us(time), kind, state, Status[status], fault, tuple(reasons))
            for time, kind, state, status, fault, reasons in found
        ]
        rows = read_columns(settings, f"{READINGS} {where.as_string(connection)}", 20).sort("time")
    codes = {
        column: rows[column].replace_strict({m.name: m.value for m in enum}).to_numpy()
        for column, enum in CODED.items()
    }
    time_us, gases = rows["time"].dt.epoch("us").to_numpy(), rows[JUDGED_GASES].to_numpy()
    source, status, quality = (codes[column].astype(np.uint8) for column in CODED)
    return History(time_us, gases, source, status, quality, rows[OIL].to_numpy()), alerts
