"""What format 1 stored must open whole in every later release. Never edit these fixtures.

They hold what a real stack made of `readings.json`, an invented arc, and of one bad message.
The model was trained on invented cases.
"""

import json
import sqlite3
from base64 import b64decode
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks.harness import is_drained, query
from models.gases import FAULTS
from models.learning.model import decode_model
from models.units import Fleet
from models.verdicts import Status
from stream.kafka import topics
from stream.kafka.decoding import decode_in_steps
from stream.kafka.outbox import Outbox
from stream.paging.notice_ledger import NoticeLedger
from stream.retraining.cases import site_cases
from stream.stores.database import connect, migrate
from stream.stores.model_store import live_model, stored_live_model
from stream.stores.redis_client import connect_redis
from stream.stores.standing_alerts import open_alerts
from tests.watching import Site, published, read_fleet

HOME = topics.home_partition("north-t1", 8)
ARC = np.array([[500.0, 150, 80, 260, 240]])
HISTORY = "SELECT source, h2, status, remark FROM history ORDER BY time"
ROWS = [
    ("lab", 21, "normal", None),
    ("monitor", 20, "normal", None),
    ("monitor", 20.5, "normal", None),
    ("calibration", None, "normal", "Oil crew: yearly"),
    ("monitor", 20.2, "normal", None),
    ("monitor", 500, "caution", None),
    ("monitor", 510, "alarm", None),
]


def stored(name):
    return Path(__file__).with_name(name).read_bytes()


def as_records(value, offset=0):
    return [SimpleNamespace(offset=offset, timestamp=1_800_000_000_000, value=value)]


def assert_history_is_whole(settings):
    assert query(settings, HISTORY) == ROWS
    assert query(settings, "SELECT kind, status, pages FROM alerts") == [
        ("acetylene", "alarm", True)
    ]
    assert query(settings, "SELECT payload FROM rejects") == [
        (b'{"transformer": "north-t1", "h2": -1}',)
    ]


def names_the_arc(model):
    return FAULTS[model.diagnose(ARC).fault[0]] == "D2"


def test_reading_messages():
    [(_, batch, rejects, _)] = decode_in_steps(as_records(stored("readings.json")), HOME)
    assert not rejects and [(m.source, m.h2) for m in batch.messages()] == [r[:2] for r in ROWS]
    assert batch.readings.gases[0].tolist() == [21, 10, 5, 5, 0, 300, 2500, 20000, 60000]


def test_result_messages(settings, dgawatch, wait_for):
    files = {
        topics.ASSESSMENTS: "assessments.msgpack",
        topics.ALERTS: "alert.json",
        topics.REJECTS: "reject.json",
    }
    Outbox(settings).deliver((topic, HOME, None, stored(name)) for topic, name in files.items())
    dgawatch.start("archive")
    wait_for(lambda: is_drained(settings))
    assert_history_is_whole(settings)


def test_model_file():
    assert names_the_arc(decode_model(stored("model.json"), "The fixture"))


def test_postgres_and_redis(settings):
    """States of format 1 are rebuilt from history. The alarm goes on, and pages nobody again."""
    client = connect_redis(settings)
    for key, value in json.loads(stored("redis.json")).items():
        if isinstance(value, dict):
            client.hset(key, mapping={field: b64decode(text) for field, text in value.items()})
        else:
            client.set(key, b64decode(value))
    model = live_model(client, None)
    assert model.version == 2 and names_the_arc(model)
    with connect(settings) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        connection.execute(stored("postgres.sql"))
        migrate(connection)
        assert names_the_arc(stored_live_model(connection))
        assert site_cases(connection).samples.tolist() == ARC.tolist()
    assert_history_is_whole(settings)

    site = Site(settings)
    later = json.loads(stored("readings.json"))[-1] | {"time": "2026-03-02T00:00:00Z", "h2": 505}
    site.send_message("north-t1", json.dumps(later).encode())
    view = read_fleet(site.store, Fleet(), now=0)
    assert view.keys == [("live", "north-t1")] and view.status == [Status.alarm]
    assert view.snapshot.readings == [7]
    episode = open_alerts(site.store.alerts())["acetylene"].episode
    assert episode == json.loads(stored("alert.json"))["id"]
    assert not any(alert["pages"] for alert in published(settings, topics.ALERTS))
    assert not client.keys("dgawatch:1:*")


def test_unsent_pages(tmp_path):
    path = tmp_path / "notify.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(stored("notify.sql").decode())
    with closing(NoticeLedger(path, ["address-1"])) as ledger:
        assert ledger.next_pages("address-1", 0)[0].notice.body == "Acetylene rose."
        assert ledger.has_heard("n1")
