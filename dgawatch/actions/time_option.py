"""Read the value of an option that gives a time."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo

from dgawatch.settings import load_settings
from models.errors import DgawatchError
from stream.zones import zone_named


@dataclass(frozen=True)
class Span:
    """A moment or a whole day, which has no zone if neither the user nor the site gave one."""

    start: datetime
    end: datetime

    def bounds(self, needs_zone: bool) -> tuple[datetime, datetime]:
        """Files read a laboratory's bare dates as UTC. A monitor's zone must be known."""
        if self.start.tzinfo:
            return self.start, self.end
        if needs_zone:
            raise DgawatchError(
                f"{self.start:%Y-%m-%d %H:%M} has no zone. Write it as 2026-03-01T08:00Z, or set "
                "the site's `timezone`."
            )
        return self.start.replace(tzinfo=UTC), self.end.replace(tzinfo=UTC)


def parse_span(text: str, option: str = "--time") -> Span:
    try:
        start = datetime.fromisoformat(text)
        if not 1900 <= start.year < 9000:
            raise ValueError
    except ValueError:
        raise DgawatchError(
            f"{option} is {text!r}. Write a date, or a time with a zone, as 2026-03-01T08:00Z."
        ) from None
    start = start.replace(tzinfo=start.tzinfo or _site_zone())
    is_day = len(text) <= len(date.min.isoformat())
    return Span(start, start + timedelta(days=1, microseconds=-1) if is_day else start)


def parse_time(text: str) -> datetime:
    time, _ = parse_span(text).bounds(needs_zone=True)
    if time.year > datetime.now(UTC).year + 1:
        raise DgawatchError(f"--time is {text!r}. Write it with a zone, as 2026-03-01T08:00Z.")
    return time


def parse_until(text: str) -> datetime:
    """Read when a shelf or an outage ends. A date means its start."""
    return parse_span(text, "--until").bounds(needs_zone=False)[0]


def _site_zone() -> tzinfo | None:
    name = load_settings().timezone
    if (zone := zone_named(name)) is None and name:
        raise DgawatchError(f"The timezone setting is {name!r}. Give a name such as Europe/Madrid.")
    return zone
