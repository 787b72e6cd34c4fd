"""Who is paged and when, on a clock that the test turns."""

import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from models.errors import DgawatchError
from stream.handling.life_cycle import Entry, fold, happening
from stream.handling.reports import Report
from stream.paging.conditions import Findings, pipeline_report
from stream.paging.notice_ledger import Changes, NoticeLedger
from stream.paging.pager import Pager
from stream.paging.routing import read_routing
from stream.settings import Route, Settings
from tests.watching import alert_report

HOOKS = "https://example.org/"
DUTY_AND_BOSS = Settings(notify_url=HOOKS + "duty", escalate_url=HOOKS + "boss")


class Night:
    """A pager, what people do, and every page as (minute, who, occasion). Nothing is sent."""

    def __init__(self, folder, settings=DUTY_AND_BOSS):
        self.path, self.minute, self.ledger = folder / "notify.sqlite", 0, None
        self.entries, self.pages, self.notices = [], [], []
        self.restart(settings)

    @property
    def now(self):
        return datetime.fromtimestamp(60 * self.minute, UTC)

    def restart(self, settings=DUTY_AND_BOSS):
        if self.ledger:
            self.ledger.close()
        self.routing = read_routing(settings)
        self.ledger = NoticeLedger(self.path, [a.key for a in self.routing.addresses])
        self.pager = Pager(settings, self.routing, self.ledger, 60 * self.minute)

    def hear(self, revision=1, pages=True, **changes):
        self.report = alert_report("e1", revision=revision, **changes)
        self.entries.append(happening(self.report, self.now))
        self.pager.hear([(f"id{revision}", self.report, pages)], 60 * self.minute)
        self.wait(0)

    def observe(self, source, firing, complete=True, reporting=(), pending=()):
        findings = Findings(firing, frozenset(pending), complete)
        self.pager.observe(source, findings, 60 * self.minute, reporting)
        self.wait(0)

    def do(self, what, minutes=0):
        until = datetime.fromtimestamp(60 * (self.minute + minutes), UTC)
        entry = Entry(
            id="", episode="e1", time=self.now, what=what, until=until, report=self.report
        )
        self.entries.append(entry)
        self.wait(0)

    def wait(self, minutes):
        for self.minute in range(self.minute, self.minute + minutes + 1):  # noqa: B020
            reports = self.pager.standing()
            self.pager.heed(
                [fold(self.entries, r, True, {}, self.now) for r in reports], 60 * self.minute
            )
            self.pager.tick(60 * self.minute, {report.episode for report in reports})
            for address in self.routing.addresses:
                while pages := self.ledger.next_pages(address.key, 60 * self.minute):
                    self.ledger.finish(address.key, notice := pages[0].notice, Changes(), True)
                    self.pages.append(
                        (self.minute, address.url.removeprefix(HOOKS), notice.occasion)
                    )
                    self.notices.append(notice)


@pytest.fixture
def night(tmp_path):
    with closing((made := Night(tmp_path)).ledger):
        yield made
        made.ledger.close()


def silent(*names, **changes):
    fields = {"kind": "silence", "status": "unknown", "urgent": False, "action": "Check it."}
    return {
        name: Report(
            episode=name, transformer=name, headline=f"{name} is silent", **fields | changes
        )
        for name in names
    }


def test_an_alarm_repeats_escalates_is_hushed_and_breaks_through(night):
    night.hear()
    night.wait(20)
    night.restart()
    night.wait(15)
    night.do("acknowledged")
    night.wait(65)
    night.hear(2)
    night.wait(16)
    night.hear(3, state="resolved", ending="closed", by="Ana", reason="Repaired")
    night.wait(100)
    assert night.pages == [
        (0, "duty", "raised"),
        (15, "duty", "reminder"),
        (30, "duty", "reminder"),
        (30, "boss", "escalated"),
        (100, "duty", "worsened"),
        (115, "duty", "reminder"),
        (116, "duty", "ended"),
        (116, "boss", "ended"),
    ]


def test_a_warning_pages_once_and_again_when_its_shelf_runs_out(night):
    night.hear(status="warning")
    night.wait(60)
    night.do("shelved", minutes=60)
    night.wait(200)
    assert night.pages == [(0, "duty", "raised"), (120, "duty", "back")]


def test_worsening_does_not_put_escalation_off(night):
    night.hear()
    night.wait(25)
    night.hear(2)
    night.wait(5)
    assert night.pages[-1] == (30, "boss", "escalated")


def test_a_rename_keeps_the_handling_in_either_order(tmp_path):
    halves = [
        {"revision": 2, "state": "resolved", "ending": "withdrawn"},
        {"revision": 3, "transformer": "renamed", "already_told": True},
    ]
    for number, order in enumerate((halves, halves[::-1])):
        night = Night(tmp_path / str(number))
        night.hear()
        for half in order:
            night.hear(pages=False, **half)
        night.wait(15)
        assert [n.title for n in night.notices[1:]] == [
            "renamed: acetylene alarm, not yet acknowledged"
        ]
        night.ledger.close()


def test_a_rename_of_an_old_alarm_does_not_stop_its_reminders(night):
    night.hear()
    night.do("shelved", 30 * 60)
    night.wait(25 * 60)
    night.hear(pages=False, revision=2, state="resolved", ending="withdrawn")
    night.wait(1)
    night.hear(pages=False, revision=3, transformer="renamed", already_told=True)
    assert [report.transformer for report in night.pager.standing()] == ["renamed"]


def test_an_alert_that_left_with_no_word_is_not_repeated(night):
    night.hear()
    night.pager.check_standing(set())
    night.wait(60)
    night.pager.check_standing(None)  # While nobody can tell, it is.
    night.wait(0)
    assert [minute for minute, _, _ in night.pages] == [0, 60, 60]


@pytest.mark.parametrize("seed", range(20))
def test_an_alarm_that_nobody_has_in_hand_is_never_left_for_long(night, seed):
    """And one that somebody has in hand pages only when it worsens."""
    rng, revision, quiet_until, needy_since = random.Random(seed), 1, 0, 0
    night.hear()
    for _ in range(30):
        step, before = (
            rng.choice(["worsen", "acknowledge", "shelve", "restart", "repeat"]),
            len(night.pages),
        )
        if step == "worsen":
            night.hear(revision := revision + 1)
            assert (night.minute, "duty", "worsened") in night.pages[before:]
            quiet_until = 0
        elif step == "acknowledge":
            night.do("acknowledged")
            quiet_until = float("inf")
        elif step == "shelve":
            night.do("shelved", minutes := rng.randint(1, 40))
            quiet_until = night.minute + minutes
        elif step == "restart":
            night.restart()
        else:
            night.pager.hear([(f"id{revision}", night.report, True)], 60 * night.minute)
        assert step == "worsen" or len(night.pages) == before
        before = len(night.pages)
        night.wait(rng.randint(1, 40))
        assert all(minute >= quiet_until for minute, _, _ in night.pages[before:])
        needy_since = max(minute for minute, who, _ in night.pages if who == "duty")
        assert night.minute < quiet_until or night.minute - needy_since < 15


@pytest.mark.parametrize(
    ("site", "status", "called"),
    [
        ("North", "alarm", {"north": 0, "chief": 600}),
        ("North", "warning", {"north": 0, "desk": 0}),
        ("South", "warning", {"desk": 0}),
        (
            "South",
            "alarm",
            {"north": 0, "desk": 0, "chief": 600},
        ),  # No route is for it, so all are.
    ],
)
def test_routes_go_by_site_and_severity_and_leave_no_gap(site, status, called):
    routes = (
        Route(url=HOOKS + "north", sites=("North",)),
        Route(url=HOOKS + "desk", severity="warning"),
        Route(url=HOOKS + "chief", after_minutes=10),
    )
    routing = read_routing(Settings(routes=routes))
    names = {address.key: address.url.removeprefix(HOOKS) for address in routing.addresses}
    waits = routing.waits(alert_report("1", site=site, status=status))
    assert {names[key]: wait for key, wait in waits.items()} == called


def test_escalation_alone_is_refused():
    with pytest.raises(DgawatchError, match="nobody is called first"):
        read_routing(Settings(escalate_url=HOOKS))


def test_a_dead_gateway_is_one_page_with_standing_alerts_first(night):
    units = silent(*(f"t{number:03}" for number in range(500)))
    units["t400"] = replace(units["t400"], standing="Still standing: gassing warning.")
    for _ in range(2):
        night.observe("clock", units)
    [notice] = night.notices
    assert notice.title == "t400 is silent (and 499 more)"
    assert "gassing warning" in notice.body and "the other 450" in notice.body


def test_only_evidence_is_called_resolved(night):
    night.observe("clock", silent("a", "b"))
    night.observe("clock", {}, complete=False)
    night.observe("clock", {}, pending="ab")
    assert len(night.notices) == 1
    night.observe("clock", {}, reporting=["a"])
    ends = sorted((notice.title, notice.tone) for notice in night.notices[1:])
    assert ends == [("Resolved: a is silent", "success"), ("Withdrawn: b is silent", "info")]


def test_a_closed_silence_says_who_and_why_and_is_never_called_resolved(night):
    night.observe("clock", units := silent("a"))
    closed = {"what": "closed", "author": "Ana", "remark": "Away for repair", "report": units["a"]}
    night.entries.append(Entry(id="", episode="a", time=night.now, **closed))
    night.wait(60)
    night.observe("clock", {}, reporting=["a"])
    [_, end] = night.notices
    assert (end.title, end.body) == ("Closed by Ana: a is silent", "Why: Away for repair")


def test_a_new_cause_of_a_pipeline_fault_pages_again(night):
    down = pipeline_report("PrometheusDown", "Prometheus is not watching", "", True)
    for figures in ((), (), ("Kafka is down.",), ("Kafka is down.",), ()):
        night.observe("pipeline", {"key": replace(down, figures=figures)})
    assert [occasion for _, _, occasion in night.pages] == ["raised", "worsened"]


def test_after_a_restart_only_a_new_address_hears_of_what_stands(night):
    night.observe("clock", silent("a"))
    night.restart(Settings(notify_url=f"{HOOKS}duty {HOOKS}new"))
    night.observe("clock", silent("a"))
    assert [who for _, who, _ in night.pages] == ["duty", "new"]


def test_what_stood_at_an_upgrade_does_not_page_again(tmp_path):
    [duty, _] = read_routing(DUTY_AND_BOSS).addresses
    with closing(sqlite3.connect(tmp_path / "notify.sqlite")) as old, old:
        old.executescript((Path(__file__).parents[2] / "formats/notify.sql").read_text())
        old.execute("INSERT INTO conditions VALUES (?, 'k', 'r', 'a is silent', '', 0)", [duty.key])
    night = Night(tmp_path)
    night.observe("clock", silent("a"))
    night.observe("clock", {}, reporting=["a"])
    night.ledger.close()
    assert [notice.title for notice in night.notices] == ["Resolved: a is silent"]


def test_a_full_disk_does_not_stop_the_pages(night, caplog):
    night.ledger._db.execute("PRAGMA max_page_count = 1")  # SQLite then fails as on a full disk.
    night.pager.hear([(str(n), alert_report(str(n), f"t{n}"), True) for n in range(200)], 0)
    night.wait(0)
    assert len(night.pages) == 200 and "disk is full" in caplog.text


def test_a_second_notifier_and_a_newer_format_are_refused(night, tmp_path):
    with pytest.raises(DgawatchError, match="Another"):
        NoticeLedger(night.path, [])
    with closing(sqlite3.connect(tmp_path / "newer.sqlite")) as newer:
        newer.execute("PRAGMA user_version = 3")
    with pytest.raises(DgawatchError, match="newer dgawatch"):
        NoticeLedger(tmp_path / "newer.sqlite", [])
