"""Read the value of a `--time` option."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from models.errors import DgawatchError


def parse_time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        time = None
    if time is None or time.tzinfo is None or not 1900 <= time.year <= datetime.now(UTC).year + 1:
        raise DgawatchError(f"--time is {text!r}. Write it with a zone, as 2026-03-01T08:00Z.")
    return time


def parse_until(text: str, timezone: str) -> datetime:
    """Read when a shelf or an outage ends. With no zone of its own, it is in the site's."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise DgawatchError(
            f"Cannot read the time {text!r}. Write it as 2026-03-01T08:00."
        ) from None
    return time if time.tzinfo else time.replace(tzinfo=ZoneInfo(timezone) if timezone else UTC)
