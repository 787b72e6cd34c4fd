import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

from models.errors import DgawatchError
from stream.messages import Reading
from stream.sources.points import Latest
from stream.sources.spool import Spool

FORMAT_1 = Path(__file__).with_name("spool_format_1.sql").read_text()
TEN = datetime(2026, 3, 1, 10, tzinfo=UTC)


def written(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


def test_a_format_1_spool_is_read_and_added_to_in_order(tmp_path):
    with closing(Spool(written(tmp_path / "spool", FORMAT_1))) as spool:
        assert spool.latest("t1") == Latest(TEN, {"h2": 41.5})
        spool.add("t0", [Reading("t0", TEN, h2=3)], Latest(TEN, {"h2": 3}))
        messages = [msgspec.json.decode(row[2], type=Reading) for row in spool.oldest(9)]
        assert [message.h2 for message in messages] == [41.5, None, 3]
        spool.forget_through(8)
        assert [row[1] for row in spool.oldest(9)] == ["t0"]


def test_another_format_is_refused(tmp_path):
    with pytest.raises(DgawatchError, match="has format 2"):
        Spool(written(tmp_path / "spool", FORMAT_1 + "PRAGMA user_version = 2"))


def test_a_damaged_spool_is_refused_and_left_as_it_is(tmp_path):
    (path := tmp_path / "spool").write_text("not a database " * 20)
    with pytest.raises(DgawatchError, match="move it aside"):
        Spool(path)
    assert path.read_text() == "not a database " * 20


def test_a_second_poller_is_refused(tmp_path):
    with closing(Spool(tmp_path / "spool")), pytest.raises(DgawatchError, match="Another"):
        Spool(tmp_path / "spool")
