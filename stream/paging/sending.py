"""Hand one notice to one address: make it fit, keep its text inert, and say why it failed."""

import logging
import re
from enum import Enum, auto
from typing import Any

import requests
from apprise import Apprise, NotifyFormat

from models.errors import DgawatchError
from stream.handling.reports import inert
from stream.paging.addresses import ANSWER_SECONDS, SENDER, Address
from stream.paging.notices import Notice

CONNECT_SECONDS = 10
LONGEST_PAGE = 1900
"""In bytes. A plain webhook may be a relay to a chat service, and Discord's limit is 2,000."""
LONGEST_TITLE = 250
CUT = "…"
SERVERS_CODE = re.compile(r"error=(\d{3})|Exception: .*?\((\d{3}),|refused: (\d{3})")
HTTP_REFUSALS = (400, 413, 414, 415, 422)
SMTP_LOGIN_FAILURES = (530, 534, 535)


class Failure(Enum):
    unreachable = auto()
    """No page can get through now: no connection, or the server asks us to slow down."""
    failed = auto()
    """An error that may pass, or that someone can mend, such as 503 or 404."""
    refused = auto()
    """The address works, and will not take this page."""
    unanswered = auto()
    """It was sent, and may have arrived."""


class NotDelivered(DgawatchError):
    def __init__(self, address: Address, failure: Failure, cause: str) -> None:
        super().__init__(f"Could not deliver to {address.name}: {cause}.")
        self.failure, self.cause = failure, cause


def send(address: Address, notice: Notice) -> None:
    title, body = fitted(address, notice)
    if address.is_plain_webhook:
        payload = {"version": "1.0", "title": title, "message": body, "attachments": []}
        _post(address, payload | {"type": notice.tone} | notice.fields())
        return
    result = Apprise(address.service, asset=SENDER).notify(
        body, title, notice.tone, body_format=NotifyFormat.TEXT, log_level=logging.DEBUG
    )
    if not result:
        # Only a code is passed on, as the rest may quote the address.
        said = "\n".join(e.message for e in result.logs() if "Payload" not in e.message)
        if found := SERVERS_CODE.search(said):
            raise _answered(address, int(next(filter(None, found.groups()))))
        if "Read timed out" in said:
            raise NotDelivered(address, Failure.unanswered, f"no answer in {ANSWER_SECONDS} s")
        raise NotDelivered(address, Failure.failed, "no connection, or no clear answer")


def fitted(address: Address, notice: Notice) -> tuple[str, str]:
    """Return the title and body. Lines are dropped from the end, and the link is kept."""
    title, body, service = notice.title, notice.body, address.service
    if address.is_email:
        return title, "\n".join(filter(None, [body, notice.link]))
    title, body = inert(title), inert(body)
    room = min(LONGEST_PAGE, service.body_maxlen or LONGEST_PAGE)
    title = _cut(title, min(room // 2, service.title_maxlen or LONGEST_TITLE))
    link = notice.link if len(notice.link) <= room // 2 else ""
    # Many services count the title too, and Apprise puts a few signs between the two.
    body = _cut(body, max(0, room - len(f"{title}{link}".encode()) - 12))
    return title, "\n".join(filter(None, [body, link])) or title


def _cut(text: str, size: int) -> str:
    if len(encoded := text.encode()) <= size:
        return text
    kept = encoded[: max(0, size - len(CUT.encode()))].decode(errors="ignore")
    whole_lines, newline, _ = kept.rpartition("\n")  # Half a number would be a wrong one.
    return (whole_lines + newline or kept.rstrip("0123456789.,")) + CUT


def _post(address: Address, payload: dict[str, Any]) -> None:
    try:
        # A redirected POST becomes a GET, which would succeed and deliver nothing.
        with requests.post(
            address.url,
            json=payload,
            headers={"User-Agent": "dgawatch"},
            timeout=(CONNECT_SECONDS, ANSWER_SECONDS),
            allow_redirects=False,
            stream=True,
        ) as answer:
            if not 200 <= answer.status_code < 300:
                raise _answered(address, answer.status_code)
    except requests.ReadTimeout:
        raise NotDelivered(
            address, Failure.unanswered, f"no answer in {ANSWER_SECONDS} s"
        ) from None
    except requests.RequestException as error:  # Its text may quote the address.
        cause = f"no connection ({type(error).__name__})"
        # A server that hangs up on one page may yet take the others.
        hung_up = "Connection aborted" in str(error)
        raise NotDelivered(
            address, Failure.failed if hung_up else Failure.unreachable, cause
        ) from None


def _answered(address: Address, code: int) -> NotDelivered:
    failure = Failure.failed
    if address.is_email:
        if code >= 500 and code not in SMTP_LOGIN_FAILURES:
            failure = Failure.refused
    elif code == 429:
        failure = Failure.unreachable
    elif code in HTTP_REFUSALS:
        failure = Failure.refused
    return NotDelivered(address, failure, f"it answered {code}")
