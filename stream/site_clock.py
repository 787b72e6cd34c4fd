"""Write times as people at the site read them: in its zone, named, and a bare date as a date."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cache

from stream.zones import zone_named

UTC_TIME = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d) UTC")
"""How the engine writes a time in its reasons."""
CLOCK_CHANGE = timedelta(hours=1)


@dataclass(frozen=True)
class SiteClock:
    zone: tzinfo = UTC

    def __str__(self) -> str:
        return str(self.zone)

    def time(self, moment: datetime | None) -> str:
        text = f"{moment.astimezone(self.zone):%Y-%m-%d %H:%M %Z}" if moment else ""
        return re.sub(r" (?=[+-])", " UTC", text)  # Many zones have an offset for a name.

    def bare_date(self, moment: datetime) -> date | None:
        """A sample that has only a date is kept as its midnight, in UTC or in the site's zone."""
        readings = (moment.astimezone(zone) for zone in (UTC, self.zone))
        return next((read.date() for read in readings if read.time() == time.min), None)

    def sample(self, moment: datetime | None, is_lab: bool) -> str:
        return str((moment and is_lab and self.bare_date(moment)) or self.time(moment))

    def keeping_date(self, moment: datetime) -> datetime:
        """Return the same moment in the zone that shows a bare date, for JSON and exports."""
        in_utc = moment.astimezone(UTC)
        return in_utc if in_utc.time() == time.min else moment.astimezone(self.zone)

    def due_date(self, moment: datetime) -> date:
        """Whole days after a summer's midnight come to 23:00 in winter, which is no earlier day."""
        return self.bare_date(moment) or (moment + CLOCK_CHANGE).astimezone(self.zone).date()

    def in_text(self, text: str) -> str:
        """Rewrite the times in the engine's sentences, which know only midnight UTC as a date."""

        def local(found: re.Match[str]) -> str:
            try:
                moment = datetime.fromisoformat(found[1]).replace(tzinfo=UTC)
                return self.sample(moment, is_lab=moment.time() != time.min)
            except ValueError, OverflowError:  # Someone's remark may hold anything.
                return found[0]

        return UTC_TIME.sub(local, text)


@cache
def site_clock(timezone: str) -> SiteClock:
    """A mistyped setting must not stop a page, and each time says which zone it is in."""
    return SiteClock(zone_named(timezone) or UTC)
