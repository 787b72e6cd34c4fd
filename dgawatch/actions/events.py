"""Close alerts, and record work on the oil or the monitor. Neither needs PostgreSQL."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec

from dgawatch.actions.site import IS_RECORDED, Site, require_author, wait_for_none
from models.engine.snapshot import accepted_levels, standing
from models.errors import DgawatchError
from models.names import clean_name
from models.readings import Source, to_datetime, to_time_us
from models.verdicts import KINDS
from stream.kafka.decoding import refusal
from stream.kafka.publisher import Publisher
from stream.messages import LIVE, MEASURED, AlertMessage, Reading
from stream.settings import Settings
from stream.stores.staleness import Need

BRIEFLY_SECONDS = 3


def close_alerts(
    settings: Settings,
    name: str,
    kinds: Sequence[str],
    by: str,
    reason: str,
    namespace: str = LIVE,
    seen: Mapping[str, int] | None = None,
) -> list[AlertMessage]:
    """End these kinds of alert, or all that stand, and return the last notice of each.

    `seen` gives, by episode, the revision that the author was shown.
    """
    require_author(by, reason)
    if unknown := set(kinds) - set(KINDS):
        raise DgawatchError(f"{unknown.pop()!r} is no kind of alert. Use {', '.join(KINDS)}.")
    with Site(settings) as site:
        key = namespace, _name_for_event(site, name, namespace)
        site.wait_for_workers("Nothing was closed", [site.home(key[1])])

        def is_stale() -> bool:
            marks = site.store.entries("stale", site.home(key[1]), [key])
            return key in marks and marks[key].need < Need.revised_rows

        with suppress(DgawatchError):
            wait_for_none(is_stale, "", BRIEFLY_SECONDS)
        # The levels are read first, so that they are no worse than the notices.
        (state,) = site.store.unit(*key).states
        alerts = [alert for alert in site.open_alerts(key) if alert.kind in (kinds or KINDS)]
        if not alerts:
            raise DgawatchError(f"{key[1]} has no {' or '.join(kinds) or 'open'} alert to close.")
        if seen is not None and any(a.revision > seen.get(a.episode, -1) for a in alerts):
            raise DgawatchError(f"{key[1]} has changed since you looked. Look again, then close.")
        stands = {
            alert.kind for alert in standing(state, key[1], site.fleet().settings_for(key[1]))
        }
        if any(alert.kind not in stands for alert in alerts):
            raise DgawatchError(
                f"{key[1]} waits to be judged again from history, which needs PostgreSQL and the "
                "archiver. Acknowledge the alert for now, and close it then."
            )

        levels = zip(MEASURED, accepted_levels(state).tolist(), strict=False)
        event = _event(key, Source.close, _after_all(state), by, reason)
        event.kinds = tuple(alert.kind for alert in alerts)
        for gas, ppm in levels:
            setattr(event, gas, None if math.isnan(ppm) else ppm)
        _publish(site, event)
        with suppress(DgawatchError):
            wait_for_none(is_stale, "", BRIEFLY_SECONDS)
        if left := {a.episode for a in site.open_alerts(key)} & {a.episode for a in alerts}:
            kind = next(alert.kind for alert in alerts if alert.episode in left)
            raise DgawatchError(
                f"The close is recorded, but the {kind} alert of {key[1]} still stands: newer "
                "readings came in meanwhile. Look again, then close."
            )
    return alerts


def record_work(
    settings: Settings,
    work: Source,
    name: str,
    by: str,
    reason: str,
    done: datetime | None = None,
    namespace: str = LIVE,
) -> Reading:
    """Record a degassing or a calibration, done now or at any earlier time."""
    require_author(by, reason)
    with Site(settings) as site:
        key = namespace, _name_for_event(site, name, namespace)
        (state,) = site.store.unit(*key).states
        if done and to_time_us(done) == state["last_us"][work]:
            raise DgawatchError(f"{key[1]} already has a {work.name} at that time. Check --time.")
        event = _event(key, work, done or _after_all(state), by, reason)
        _publish(site, event)
        if done:
            site.wait_for_marks(f"{IS_RECORDED}: history cannot be read.", Need.judgement, [key])
    return event


def _name_for_event(site: Site, name: str, namespace: str) -> str:
    if (stored := site.stored_name(name, namespace)) != clean_name(stored):
        raise DgawatchError(
            f"The stored name {stored!r} has spaces or characters that names no longer keep. "
            f"First `dgawatch rename` it to {clean_name(stored)!r}."
        )
    return stored


def _after_all(state: Any) -> datetime:
    """A monitor's clock may run a little ahead, and an event must follow what it answers."""
    return max(datetime.now(UTC), to_datetime(max(0, state["last_us"].max()) + 1))


def _event(key: tuple[str, str], source: Source, time: datetime, by: str, reason: str) -> Reading:
    return Reading(key[1], time, source=source.name, namespace=key[0], remark=f"{by}: {reason}")


def _publish(site: Site, event: Reading) -> None:
    if problem := refusal(event, to_time_us(datetime.now(UTC)) // 1000):
        raise DgawatchError(problem.reason)
    with Publisher(site.settings) as publisher:
        publisher.send(event.transformer, msgspec.json.encode(event))
    site.wait_for_workers(IS_RECORDED, [site.home(event.transformer)])
    with suppress(DgawatchError):  # It shows in the status, and history can follow later.
        site.wait_for_archiver(IS_RECORDED, BRIEFLY_SECONDS)
