"""Mistakes in telling a running dgawatch about the past."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from stream.kafka import topics
from tests.stream.worker.test_processing import published
from tests.watching import Site

WHO = ("--by", "Oil crew", "--reason", "Yearly")


def hours_ago(hours):
    return (datetime.now(UTC) - timedelta(hours=hours)).isoformat(timespec="minutes")


@pytest.fixture
def export(tmp_path):
    def write(*hours):
        rows = "".join(f"{hours_ago(each)},500,150,80,260,240\n" for each in hours)
        (tmp_path / "export.csv").write_text("time,h2,ch4,c2h6,c2h4,c2h2\n" + rows)
        return tmp_path / "export.csv"

    return write


def test_a_wrong_zone_or_a_missing_name_publishes_nothing(settings, dgawatch, export, tmp_path):
    ran = dgawatch("replay", export(5, -3), "--as-history", "--transformer", "north")
    assert ran.returncode == 1 and "--timezone" in ran.stderr
    (tmp_path / "fleet.toml").write_text("[transformers.north]")
    listed = replace(settings, fleet_file=tmp_path / "fleet.toml")
    ran = dgawatch("replay", export(5), "--as-history", settings=listed)
    assert ran.returncode == 1 and "--transformer NAME" in ran.stderr
    assert published(settings, topics.READINGS) == []
    ran = dgawatch("replay", export(5), "--as-history", "--transformer", "export", settings=listed)
    assert ran.returncode == 0 and "no entry for 'export'" in ran.stderr


def test_an_old_reading_is_said_to_go_unjudged_but_a_lab_sample_alarms(settings, dgawatch, export):
    site = Site(settings)
    site.send("north", 12, 8, 4)
    command = ("replay", export(10, 2), "--as-history", "--transformer", "north")
    said = dgawatch(*command, "--lab").stderr
    assert "live history of 'north'" in said and "NOT JUDGED" not in said
    assert "1 of the readings" in dgawatch(*command).stderr
    for message in published(settings, topics.READINGS)[:2]:
        assert '"source": "lab"' in json.dumps(message)
        site.send_message("north", json.dumps(message).encode())
    alerts = published(settings, topics.ALERTS)
    assert any(alert["status"] == "alarm" and alert["pages"] for alert in alerts)


def test_work_is_recorded_at_the_time_it_was_done(settings, dgawatch):
    site, done = Site(settings), hours_ago(30)
    site.send("north", 12, 8, 4)
    record = ("record", "degassing", "north", *WHO, "--time")
    assert "in the future" in dgawatch(*record, hours_ago(-2)).stderr
    assert dgawatch(*record, done).returncode == 0
    (event,) = published(settings, topics.READINGS)
    assert datetime.fromisoformat(event["time"]) == datetime.fromisoformat(done)
    site.send_message("north", json.dumps(event).encode())
    assert "already has a degassing" in dgawatch(*record, hours_ago(40)).stderr
