"""Fetch one transformer's past from PostgreSQL."""

import numpy as np

from dgawatch.pages.trends import History
from models.gases import JUDGED_GASES
from models.readings import Source, to_time_us
from models.verdicts import Alert, Quality, Status
from stream.messages import UnitKey
from stream.settings import Settings
from stream.stores.database import POSTGRES_EPOCH_US, connect

ROW = np.dtype(
    [
        ("time", ">i8"),
        ("gases", ">f8", len(JUDGED_GASES)),
        ("source", ">i4"),
        ("status", ">i4"),
        ("quality", ">i4"),
    ]
)
# The rows come as one packed value: making Python objects of them takes ten times as long.
READINGS = f"""
    SELECT string_agg(
        timestamptz_send(time)
        || {" || ".join(f"float8send(coalesce({gas}, 'NaN'))" for gas in JUDGED_GASES)}
        || int4send(array_position(%(sources)s::text[], source) - 1)
        || int4send(array_position(%(statuses)s::text[], status) - 1)
        || int4send(array_position(%(qualities)s::text[], quality) - 1),
        ''
    )
    FROM history WHERE namespace = %(namespace)s AND transformer = %(transformer)s
"""
ALERTS = """
    SELECT time, kind, state, status, fault, reasons FROM alerts
    WHERE namespace = %(namespace)s AND transformer = %(transformer)s ORDER BY time, sequence
"""


def read_past(settings: Settings, key: UnitKey) -> tuple[History, list[Alert]]:
    values = {
        "namespace": key[0],
        "transformer": key[1],
        "sources": list(Source.__members__),
        "statuses": list(Status.__members__),
        "qualities": list(Quality.__members__),
    }
    with connect(settings) as connection:
        connection.execute("SET statement_timeout = '20s'; SET jit = off")
        ((packed,),) = connection.execute(READINGS, values, binary=True)
        alerts = [
            Alert(0, key[1], to_time_us(time), kind, state, Status[status], fault, tuple(reasons))
            for time, kind, state, status, fault, reasons in connection.execute(ALERTS, values)
        ]
    rows = np.frombuffer(packed or b"", ROW)
    rows = rows[np.argsort(rows["time"], kind="stable")]
    history = History(
        time_us=rows["time"] + POSTGRES_EPOCH_US,
        gases=rows["gases"].astype(np.float64),
        source=rows["source"].astype(np.uint8),
        status=rows["status"].astype(np.uint8),
        quality=rows["quality"].astype(np.uint8),
    )
    return history, alerts
