"""An `acknowledge` row on the readings topic says that someone has seen a unit's alerts."""

from collections.abc import Iterable
from datetime import UTC, datetime

from models.units import Fleet
from stream.handling.life_cycle import Entry
from stream.handling.reports import engine_report, one_line
from stream.messages import AlertMessage, Reading, stable_id


def acknowledgements(row: Reading, standing: Iterable[AlertMessage], fleet: Fleet) -> list[Entry]:
    """It covers no later sample's alert, and sent again it covers nothing more."""
    author, colon, remark = one_line(row.remark).partition(": ")
    return [
        Entry(
            id=stable_id(alert.episode, row.time.timestamp(), "acknowledged"),
            episode=alert.episode,
            time=datetime.now(UTC),
            what="acknowledged",
            author=author if colon else "a message",
            remark=remark if colon else author,
            report=engine_report(alert, fleet),
        )
        for alert in standing
        if alert.time <= row.time
    ]
