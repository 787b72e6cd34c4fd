"""What is said of live transformers now: their states, with the clock taken into account."""

import time
from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import urlencode

from dgawatch.console.context import console
from dgawatch.pages.present import verdict_of, with_lead
from dgawatch.pages.verdict import Verdict
from models.readings import to_datetime
from models.units import Fleet
from models.verdicts import Status
from stream.handling.reports import OVERDUE, silence_report
from stream.messages import LIVE, UnitKey
from stream.stores.fleet_view import FleetView, read_units

NEVER_REPORTED = "It is in the fleet file but has never reported."
CHECK_THE_NAME = "Load its samples, or check that its readings come under this exact name."


def verdicts(keys: Iterable[UnitKey]) -> list[Verdict]:
    """Return enough of each for a row of a list."""
    keys, fleet = list(keys), console().fleet
    view = read_units(console().store, fleet, time.time(), keys)
    rows = {key: row for row, key in enumerate(view.keys)}
    return [_verdict(view, rows.get(key), key, fleet) for key in keys]


def whole_verdict(key: UnitKey) -> Verdict | None:
    """Return None if no such transformer is known."""
    fleet = console().fleet
    view = read_units(console().store, fleet, time.time(), [key])
    if not view.keys:
        return _verdict(view, None, key, fleet) if view.never_reported else None
    return with_lead(_verdict(view, 0, key, fleet), view.states[0])


def _verdict(view: FleetView, row: int | None, key: UnitKey, fleet: Fleet) -> Verdict:
    """Describe one of the view's rows or, with none, a transformer that never reported."""
    namespace, name = key
    link = "transformer?" + urlencode({"namespace": namespace, "name": name})
    settings = fleet.settings_for(name)
    tags = list(filter(None, [settings.site if namespace == LIVE else namespace]))
    if namespace == LIVE and settings.retired:
        tags.append(f"Retirement date {settings.retired}")
    if row is None:
        return Verdict(
            name=name,
            link=link,
            status=Status.unknown,
            reasons=[NEVER_REPORTED],
            advice=[CHECK_THE_NAME],
            settings=settings,
            tags=tags,
        )
    verdict = verdict_of(name, link, view.snapshot, row, view.states[row], fleet, tags)
    if view.silent[row]:
        verdict = _gone_quiet(verdict, view, row, fleet)
    return replace(verdict, status=Status(view.status[row]))


def _gone_quiet(verdict: Verdict, view: FleetView, row: int, fleet: Fleet) -> Verdict:
    quiet, reasons = silence_report(view, row, fleet), list(verdict.reasons)
    is_overdue, jump = quiet.kind == OVERDUE, quiet.figures * quiet.urgent
    last = console().clock.sample(to_datetime(view.snapshot.last_time_us[row]), is_overdue)
    said = (
        f"No {'sample' if is_overdue else 'reading'} has come since {last}, when its status was "
        f"{verdict.status.name}."
    )
    leads = verdict.status <= Status.unknown or jump
    reasons.insert(0 if leads else 1, " ".join([said, *jump]))
    tags = [*verdict.tags, "Sample overdue" if is_overdue else "Silent"]
    is_told_to_sample = is_overdue and verdict.status >= Status.warning
    advice = [] if is_told_to_sample else [quiet.action]
    return replace(verdict, reasons=reasons, tags=tags, advice=advice)
