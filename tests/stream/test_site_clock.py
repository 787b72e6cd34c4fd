"""Times in the site's zone, and samples that have only a date."""

from datetime import UTC, date, datetime, timedelta

import pytest

from stream.site_clock import site_clock

ZONES = ["", "Europe/Madrid", "America/New_York", "Pacific/Auckland", "+05:30"]


@pytest.mark.parametrize(
    ("zone", "expected"),
    [
        ("America/New_York", "2026-02-28 21:00 EST"),
        ("+05:30", "2026-03-01 07:30 UTC+05:30"),
        ("UTC-3", "2026-02-28 23:00 UTC-03:00"),
        ("WIB", "2026-03-01 09:00 UTC+07:00"),
        ("Asia/Bangkok", "2026-03-01 09:00 UTC+07"),
        ("No/Such", "2026-03-01 02:00 UTC"),
    ],
)
def test_a_time_names_its_zone(zone, expected):
    clock = site_clock(zone)
    assert clock.sample(datetime(2026, 3, 1, 2, tzinfo=UTC), is_lab=True) == expected
    assert clock.in_text("5 ppm on 2026-03-01 02:00 UTC.") == f"5 ppm on {expected}."


@pytest.mark.parametrize("zone", ZONES)
def test_a_bare_date_is_kept_whether_or_not_the_zone_was_set_when_it_was_loaded(zone):
    clock = site_clock(zone)
    for day in (date(2026, 1, 1) + timedelta(days) for days in range(365)):
        for read_in in (UTC, clock.zone):
            kept = datetime(day.year, day.month, day.day, tzinfo=read_in).astimezone(UTC)
            assert clock.sample(kept, is_lab=True) == str(day)
            assert clock.due_date(kept + timedelta(90)) == day + timedelta(90)
            assert clock.sample(kept, is_lab=False) == clock.time(kept)


def test_a_sentence_keeps_a_bare_date_and_text_that_is_no_time():
    in_madrid = site_clock("Europe/Madrid").in_text
    assert in_madrid("(laboratory, 2026-02-28 23:00 UTC)") == "(laboratory, 2026-03-01)"
    assert in_madrid("2026-13-45 99:00 UTC") == "2026-13-45 99:00 UTC"
