"""Delivery to webhooks on loopback that refuse, fail, dawdle or never answer."""

import random
import threading
import time
from contextlib import closing

import pytest

from stream.paging import sending
from stream.paging.courier import DELAYED, Courier
from stream.paging.notice_ledger import Changes, NoticeLedger
from stream.paging.notices import notice_of
from stream.paging.routing import read_routing
from stream.settings import Settings
from tests.watching import alert_report, endpoint


class Post:
    """A courier for one webhook, with a second address to tell of what is given up."""

    def __init__(self, hook, ledger):
        self.hook, self.ledger, self.now = hook, ledger, 0
        both = Settings(notify_url=f"{hook.url} {hook.url}/other")
        self.address, self.other = read_routing(both).addresses
        self.courier = Courier(self.address, [self.other], ledger)

    def queue(self, id, name="north-t1", occasion="raised", **changes):
        notice = notice_of(id, [alert_report(id, name, **changes)], occasion, Settings())
        self.ledger.write(Changes(pages=[(self.address.key, notice)]))

    def run(self, seconds=0):
        for self.now in range(self.now, self.now + seconds + 1):  # noqa: B020
            while self.ledger.next_pages(self.address.key, self.now):
                if self.courier.step(self.now) >= 1:
                    break
        return [page["id"] for page in self.hook.pages]

    def outcomes(self):
        return [(e.episode, e.what, e.remark.partition(",")[0]) for e in self.ledger.receipts()]


@pytest.fixture
def post(tmp_path):
    with endpoint() as hook, closing(NoticeLedger(tmp_path / "notify.sqlite", [])) as ledger:
        yield Post(hook, ledger)


def test_alarms_jump_the_queue_but_never_their_own_past(post):
    post.queue("other warning", "a", status="warning")
    post.queue("old all-clear", "b", state="resolved")
    post.queue("new alarm", "b")
    assert post.run() == ["old all-clear", "new alarm", "other warning"]


@pytest.mark.parametrize("status", [400, 403, 500])
def test_a_refused_all_clear_neither_blocks_nor_follows_the_next_alarm(post, status):
    post.hook.status = lambda page: status if page["type"] == "success" else 200
    post.queue("all-clear", state="resolved")
    post.run()
    post.queue("alarm")
    assert post.run() == ["alarm"]
    post.hook.status = lambda page: 200
    assert post.run(60) == ["alarm"]
    assert post.outcomes()[-1] == ("all-clear", "undelivered", "Dropped")


def test_an_alarm_that_its_own_end_overtook_still_arrives_and_says_so(post):
    post.hook.status = lambda page: 500 if page["type"] == "failure" else 200
    post.queue("alarm")
    post.queue("end", state="resolved")
    post.run()
    post.hook.status = lambda page: 200
    assert post.run(5) == ["end", "alarm"]
    assert post.hook.pages[1]["message"].startswith(DELAYED)


def test_a_refusal_is_given_up_and_reported_but_an_outage_never_is(post):
    post.hook.status = lambda page: 400 if page["id"] == "refused" else 503
    post.queue("refused", "a")
    post.queue("waiting", "b")
    assert post.run(600) == []
    assert ("refused", "undelivered", "Given up") in post.outcomes()
    [passed_on] = post.ledger.next_pages(post.other.key, post.now)
    assert "answered 400" in passed_on.notice.body and "a: acetylene alarm" in passed_on.notice.body
    assert len(post.courier.problems(post.now)) == 2
    post.hook.status = lambda page: 200
    assert post.run(30) == ["waiting"]
    assert post.courier.problems(post.now + 3600) == []


def test_a_page_refused_for_its_size_arrives_cut_short(post):
    post.hook.status = lambda page: 413 if len(str(page)) > 400 else 200
    post.queue("alarm")
    assert post.run(10) == ["alarm"]
    assert post.hook.pages[0]["message"].startswith("Take a sample today.")


def test_a_webhook_that_takes_five_seconds_gets_its_page_once(post):
    post.hook.status = lambda page: time.sleep(5) or 200
    post.queue("alarm")
    assert post.run(600) == ["alarm"] and len(post.hook.attempts) == 1


def test_a_webhook_that_never_answers_is_not_paged_without_end(post, monkeypatch):
    monkeypatch.setattr(sending, "ANSWER_SECONDS", 0.2)
    test_is_over = threading.Event()
    post.hook.status = lambda page: test_is_over.wait() and 500
    post.queue("alarm")
    post.run(2 * 86_400)
    test_is_over.set()
    assert post.outcomes() == [("alarm", "undelivered", w) for w in ("Will retry", "Given up")]


def test_a_page_outlasts_a_hang_of_hours(post, monkeypatch):
    monkeypatch.setattr(sending, "ANSWER_SECONDS", 0.2)
    hang_is_over = threading.Event()
    post.hook.status = lambda page: hang_is_over.wait() and 200
    post.queue("warning")
    post.run(3 * 3600)
    hang_is_over.set()
    monkeypatch.undo()
    post.run(3 * 3600)
    assert [what for _, what, _ in post.outcomes()] == ["undelivered", "delivered"]


def test_a_dead_address_gathers_no_heap_of_reminders(post):
    for number in range(5):
        post.queue(str(number), occasion="reminder" if number else "raised")
    assert post.run() == ["0"]


def test_a_page_in_flight_at_a_crash_is_sent_again_and_the_timeline_says_so(post):
    post.queue("alarm")
    post.ledger.begin(post.address.key, post.ledger.next_pages(post.address.key, 0)[0].notice, [])
    assert post.run() == ["alarm"]
    assert [what for _, what, _ in post.outcomes()] == ["interrupted", "delivered"]


@pytest.mark.parametrize("seed", range(10))
def test_whatever_is_refused_every_other_alarm_goes_at_once(post, seed):
    rng, answers = random.Random(seed), {}
    post.hook.status = lambda page: answers[page["id"]]
    for id in map(str, range(15)):
        answers[id] = rng.choice([200, 200, 400, 404, 500])
        post.queue(id, rng.choice("ab"), state=rng.choice(["firing", "resolved"]))
        assert (id in post.run()) == (answers[id] == 200)
        post.run(rng.randint(0, 3))
    delivered = [episode for episode, what, _ in post.outcomes() if what == "delivered"]
    assert delivered == post.run() == [id for id in answers if answers[id] == 200]
