"""How the retraining service is doing, kept in Redis for the metrics."""

import msgspec
import redis

STATUS_KEY = "dgawatch:retraining"


class RetrainingStatus(msgspec.Struct, frozen=True):
    outcome: str
    """Of the last run: promoted, kept, skipped or failed."""
    finished: float
    """When it ended, in seconds since 1970."""
    due: float
    """When the next scheduled run should start."""


def write_status(client: redis.Redis, status: RetrainingStatus) -> None:
    client.set(STATUS_KEY, msgspec.json.encode(status))


def read_status(client: redis.Redis) -> RetrainingStatus | None:
    """Return None if the service has never run."""
    text = client.get(STATUS_KEY)
    return msgspec.json.decode(text, type=RetrainingStatus) if text else None
