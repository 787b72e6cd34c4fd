"""The order in which notices go out, and what is remembered of them."""

import sqlite3
from contextlib import closing

import pytest

from models.errors import DgawatchError
from stream.paging.conditions import Findings
from stream.paging.notice_ledger import NoticeLedger
from stream.paging.notices import Condition, alert_notice
from tests.watching import alert_message


@pytest.fixture
def path(tmp_path):
    return tmp_path / "notify.sqlite"


@pytest.fixture
def ledger(path):
    with closing(NoticeLedger(path, ["hook"])) as opened:
        yield opened


def drain(ledger, address="hook"):
    sent = []
    while notice := ledger.next_notice(address):
        ledger.record_attempt(address, notice, delivered=True)
        sent.append(notice)
    return sent


def silent(*names):
    return {name: Condition("Silent", f"{name} is silent", "Check it.", False) for name in names}


def test_alarms_jump_the_queue_but_never_their_own_transformers_past(ledger):
    alerts = [
        alert_message("other warning", "a", status="warning"),
        alert_message("old all-clear", "b", state="resolved"),
        alert_message("new alarm", "b"),
    ]
    ledger.add([alert_notice(alert) for alert in alerts])
    assert [n.id for n in drain(ledger)] == ["old all-clear", "new alarm", "other warning"]


def test_a_refused_notice_holds_up_only_its_own_transformer(ledger):
    ledger.add([alert_notice(alert_message(name, name)) for name in "ab"])
    ledger.record_attempt("hook", ledger.next_notice("hook"), delivered=False)
    assert [n.id for n in drain(ledger)] == ["b", "a"]


def test_a_dead_gateway_is_one_notice_and_is_told_once(ledger):
    names = [f"t{number:03}" for number in range(500)]
    for now in (1, 2):
        ledger.report(Findings(silent(*names), complete=True), now)
    [notice] = drain(ledger)
    assert notice.title == "t000 is silent (and 499 more)"
    assert "t049 is silent" in notice.body and "the other 450" in notice.body


def test_a_condition_is_resolved_only_when_known_to_be_over(ledger):
    ledger.report(Findings(silent("a"), complete=True), 1)
    ledger.report(Findings({}, complete=False), 2)
    ledger.report(Findings({}, pending=frozenset("a"), complete=True), 3)
    assert [n.title for n in drain(ledger)] == ["a is silent"]
    ledger.report(Findings({}, complete=True), 4)
    ledger.report(Findings(silent("a"), complete=True), 5)
    assert [n.title for n in drain(ledger)] == ["Resolved: a is silent", "a is silent"]


def test_after_a_restart_only_a_new_address_hears_of_what_stands(path):
    heard = []
    for addresses in (["old"], ["old", "new"]):
        with closing(NoticeLedger(path, addresses)) as ledger:
            ledger.report(Findings(silent("a"), complete=True), len(addresses))
            heard.append([len(drain(ledger, address)) for address in addresses])
    assert heard == [[1], [0, 1]]


def test_a_full_disk_does_not_stop_the_pages(ledger, caplog):
    ledger.add([alert_notice(alert_message("before"))])
    drain(ledger)
    ledger._db.execute("PRAGMA max_page_count = 1")  # SQLite then fails as on a full disk.
    ids = [str(number) for number in range(200)]
    ledger.add([alert_notice(alert_message(id)) for id in ["before", *ids]])
    assert [n.id for n in drain(ledger)] == ids
    assert "disk is full" in caplog.text


def test_a_second_notifier_is_refused(ledger, path):
    with pytest.raises(DgawatchError, match="Another"):
        NoticeLedger(path, ["hook"])


def test_a_newer_format_is_refused(path):
    with closing(sqlite3.connect(path)) as newer:
        newer.execute("PRAGMA user_version = 2")
    with pytest.raises(DgawatchError, match="newer dgawatch"):
        NoticeLedger(path, ["hook"])
