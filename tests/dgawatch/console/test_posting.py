"""Readings posted to the API."""

from datetime import UTC, datetime

import msgspec
import pytest
from msgspec.structs import replace

from benchmarks.harness import query
from dgawatch.access.directory import Directory
from dgawatch.access.roles import Role
from dgawatch.console.server import create_app
from dgawatch.stack.ports import free_port
from models.units import Fleet
from stream.kafka.topics import READINGS, end_offsets

GOOD = {"transformer": "north-t1", "time": "2026-03-01T08:00:00Z", "h2": 41.5, "water": 12}


def poster(settings):
    token = Directory(settings).add_token("scada", Role.operator, 1, "test")
    client = create_app(settings, Fleet()).test_client()
    return lambda **sent: client.post(
        "/api/readings", headers={"Authorization": f"Bearer {token}"}, **sent
    )


def test_each_reading_is_answered_and_ends_in_history_or_the_rejects(settings, dgawatch, wait_for):
    event = {"transformer": "north-t1", "time": "2026-03-02T08:00:00Z", "source": "degassing"}
    sent = [
        GOOD,
        GOOD | {"time": "2999-01-01T00:00:00Z"},
        7,
        GOOD | {"H2": 1},
        event | {"remark": "Yearly"},
    ]
    answer = poster(settings)(json=sent)
    causes = [outcome.get("cause") for outcome in answer.json["readings"]]
    assert causes == [None, "future time", "malformed", "malformed", None]
    assert (answer.status_code, answer.json["accepted"], answer.json["rejected"]) == (422, 2, 3)
    assert sum(end for place, end in end_offsets(settings).items() if place.topic == READINGS) == 1

    for service in ("worker", "archive"):
        dgawatch.start(service)
    kept = "SELECT h2, water, remark FROM history ORDER BY time"
    wait_for(
        lambda: query(settings, kept) == [(41.5, 12, None), (None, None, "scada (token): Yearly")]
    )
    wait_for(lambda: query(settings, "SELECT count(*) FROM rejects") == [(3,)])


def test_a_long_array_is_split_to_fit_kafkas_messages(settings):
    times = (datetime.fromtimestamp(3600 * hour, UTC) for hour in range(10_000))
    answer = poster(settings)(data=msgspec.json.encode([GOOD | {"time": time} for time in times]))
    assert (answer.status_code, answer.json["accepted"]) == (200, 10_000)
    assert sum(end for place, end in end_offsets(settings).items() if place.topic == READINGS) == 2


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"", 422), (b"[" * 9999, 422), (b"[" + b"1," * 10_000 + b"1]", 422), (b" " * 2**21, 413)],
    ids=range(4),
)
def test_what_is_not_readings_is_refused_whole(settings, body, status):
    answer = poster(settings)(data=body)
    assert answer.status_code == status and not answer.json.get("accepted")


def test_nothing_is_called_accepted_while_kafka_is_down(settings):
    answer = poster(replace(settings, kafka_servers=f"127.0.0.1:{free_port()}"))(json=GOOD)
    assert answer.status_code == 503 and "Kafka" in answer.json["error"]
