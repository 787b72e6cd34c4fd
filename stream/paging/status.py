"""What whoever pages people says of itself, for the console and /watchdog."""

from typing import Any

import msgspec

KEY = "dgawatch:handling:1:pager"
FRESH_SECONDS = 30


class PagerStatus(msgspec.Struct, frozen=True):
    addresses: int
    problems: list[str] = []
    """Sentences on pages that have not been delivered, and on addresses that cannot be used."""


def announce(client: Any, status: PagerStatus, lasting: bool = False) -> None:
    """Grafana cannot repeat what `provision` says for it, so that is `lasting`."""
    client.set(KEY, msgspec.json.encode(status), ex=None if lasting else FRESH_SECONDS)


def withdraw(client: Any) -> None:
    client.delete(KEY)


def pager_status(client: Any) -> PagerStatus | None:
    return (found := client.get(KEY)) and msgspec.json.decode(found, type=PagerStatus)


def is_lasting(client: Any) -> bool:
    return bool(client.ttl(KEY) == -1)
