"""Carry one address's pages from the ledger to it, and record what became of each."""

import logging
import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from stream.handling.life_cycle import Delivery, Entry
from stream.messages import stable_id
from stream.paging.addresses import Address
from stream.paging.notice_ledger import Changes, NoticeLedger, Unsent
from stream.paging.notices import Notice
from stream.paging.sending import Failure, NotDelivered, send

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 30
UNANSWERED_PAUSE_SECONDS = 60
STRIKES = 3
"""After so many refused or unanswered tries, the other addresses get the page."""
MOST_TRIES = {Failure.refused: STRIKES, Failure.unanswered: 7}
"""Pauses grow, so a page outlasts a day's hang, and a slow receiver gets few repeats."""
NOT_PASSED_ON = ("undelivered", "reminder")
LOSS_SHOWN_SECONDS = 3600
DELAYED = "Delayed: you already have a later page about this."


class Courier:
    def __init__(self, address: Address, others: Sequence[Address], ledger: NoticeLedger) -> None:
        """`others` are told of any page that this address will not take."""
        self._address, self._others, self._ledger = address, others, ledger
        self._pause = 0.0
        self._failing, self._lost, self._lost_at = "", "", 0.0

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(self.step(time.time())):
            pass

    def problems(self, now: float) -> list[str]:
        lost = self._lost if now - self._lost_at < LOSS_SHOWN_SECONDS else ""
        is_retrying = self._failing and self._ledger.next_pages(self._address.key, float("inf"))
        return list(filter(None, [self._failing if is_retrying else "", lost]))

    def step(self, now: float) -> float:
        """Try the pages of one subject, and return how long to wait before the next."""
        pages = self._ledger.next_pages(self._address.key, now)
        pause = 0 if pages else IDLE_SECONDS
        for page in pages:
            if failure := self._try(page, now):
                pause = IDLE_SECONDS
            if failure is Failure.unreachable:
                self._pause = min(max(1, 2 * self._pause), LONGEST_PAUSE_SECONDS)
                return self._pause
            self._pause = 0
        return pause

    def _try(self, page: Unsent, now: float) -> Failure | None:
        notice, key = page.notice, self._address.key
        if page.is_overtaken and notice.tone in ("success", "info"):
            remark = "Dropped, as a later page has arrived"
            self._ledger.finish(key, notice, self._receipts(page, "undelivered", remark), False)
            return None
        if page.is_overtaken:
            notice = replace(notice, body=f"{DELAYED}\n{notice.body}")
        if page.strikes == STRIKES - 1:  # It may be the words that are refused.
            notice = replace(notice, body=notice.body.partition("\n")[0], reports=())
        doubt = self._receipts(page, "interrupted", "It may arrive twice").entries
        if not self._ledger.begin(key, notice, doubt if page.was_interrupted else []):
            return None
        try:
            send(self._address, notice)
        except NotDelivered as error:
            self._after_failure(page, error, now)
            return error.failure
        self._failing = ""
        self._ledger.finish(key, notice, self._receipts(page, "delivered"), True)
        log.info("Sent to %s: %s", self._address.name, notice.title)
        return None

    def _after_failure(self, page: Unsent, error: NotDelivered, now: float) -> None:
        notice, key = page.notice, self._address.key
        is_strike, changes = error.failure in MOST_TRIES, Changes()
        if is_strike and page.strikes + 1 == STRIKES and notice.occasion not in NOT_PASSED_ON:
            changes.pages = [(other.key, self._passed_on(notice, error)) for other in self._others]
        if is_strike and page.strikes + 1 >= MOST_TRIES[error.failure]:
            log.error("%s Gave up on: %s", error, notice.title)
            self._failing, self._lost, self._lost_at = "", f"{error} A page was given up.", now
            receipts = self._receipts(page, "undelivered", f"Given up, as {error.cause}")
            changes.entries = receipts.entries
            self._ledger.finish(key, notice, changes, False)
            return
        pause = min(2 ** min(page.attempts, 10), LONGEST_PAUSE_SECONDS)
        if error.failure is Failure.unanswered:
            pause = UNANSWERED_PAUSE_SECONDS * 4**page.strikes
        self._failing = f"{error} It is being tried again."
        log.warning("%s", self._failing)
        if not page.attempts:
            receipts = self._receipts(page, "undelivered", f"Will retry, as {error.cause}")
            changes.entries = receipts.entries
        if changes.pages or changes.entries:
            self._ledger.write(changes)
        self._ledger.postpone(key, notice, now + pause, is_strike)

    def _passed_on(self, notice: Notice, error: NotDelivered) -> Notice:
        notice_id = stable_id(notice.id, self._address.key)
        title = f"Not delivered to {self._address.name}"
        body = f"This page has not got through, as {error.cause}:\n{notice.title}\n{notice.body}"
        return Notice(
            notice_id, notice_id, title, body, "warning", notice.link, "undelivered", notice.reports
        )

    def _receipts(self, page: Unsent, what: Delivery, remark: str = "") -> Changes:
        notice, address = page.notice, self._address
        entries = [
            Entry(
                id=stable_id(notice.id, address.key, report.episode, what, remark),
                episode=report.episode,
                time=datetime.now(UTC),
                what=what,
                target=address.name,
                remark=f"{remark}: {notice.title}" if remark else notice.title,
            )
            for report in notice.reports
        ]
        return Changes(entries=entries)
