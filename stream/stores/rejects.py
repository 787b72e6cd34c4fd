"""What was turned away, by transformer and cause."""

from dataclasses import dataclass
from datetime import datetime

import psycopg


@dataclass(frozen=True)
class RejectGroup:
    namespace: str | None
    transformer: str | None
    """None where the messages were too broken to name one."""
    cause: str
    count: int
    first: datetime
    last: datetime
    reason: str
    """The last one's."""


def recent_rejects(connection: psycopg.Connection, since: datetime) -> list[RejectGroup]:
    """Return the groups with the latest first."""
    found = connection.execute(
        "SELECT namespace, transformer, cause, count(*), min(received), max(received), "
        "(max(ARRAY[received::text, reason]))[2] FROM rejects WHERE received >= %s "
        "GROUP BY 1, 2, 3 ORDER BY 6 DESC, 2, 3",
        [since],
    )
    return [RejectGroup(*row) for row in found]
