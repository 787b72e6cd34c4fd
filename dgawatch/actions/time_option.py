"""Read the value of a `--time` option."""

from datetime import UTC, datetime

from models.errors import DgawatchError


def parse_time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        time = None
    if time is None or time.tzinfo is None or not 1900 <= time.year <= datetime.now(UTC).year + 1:
        raise DgawatchError(f"--time is {text!r}. Write it with a zone, as 2026-03-01T08:00Z.")
    return time
