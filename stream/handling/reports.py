"""One shape for every alert, whether the engine, the clock or the pipeline raised it."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from urllib.parse import urlencode

import msgspec
import numpy as np

from models.engine.snapshot import unconfirmed_jump
from models.engine.state import FROM_LAB
from models.engine.wording.figures import when
from models.gases import JUDGED_GASES
from models.readings import MINUTE_US, to_datetime
from models.standards.limits import figure
from models.units import Fleet
from stream.messages import LIVE, AlertMessage, stable_id
from stream.settings import Settings
from stream.site_clock import site_clock
from stream.stores.fleet_view import FleetView

KIND_MEANINGS = {"level": "gas level", "monitor": "monitor fault"}
SILENCE, NEVER_REPORTED, OVERDUE = CLOCK_KINDS = ("silence", "never_reported", "overdue")
MOST_FIGURES = 3
# Control characters, line separators, and the marks that reverse the text after them.
NOT_TEXT = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")
LIVE_MARKUP = re.compile(r"(?<!\w)@(?=\w)|@(?=everyone|here)|<(?=[@!#/a-zA-Z])|\](?=\()")


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """What one revision of an alert says."""

    episode: str
    revision: int = 1
    namespace: str = LIVE
    transformer: str = ""
    """Empty for a fault of the pipeline."""
    site: str = ""
    kind: str
    status: str
    urgent: bool
    """Whether it is repeated and escalated until someone acknowledges it."""
    headline: str
    action: str
    figures: tuple[str, ...] = ()
    standing: str = ""
    """For a unit that has fallen quiet, its alerts that still stand."""
    fault: str | None = None
    time: datetime | None = None
    """Of the sample."""
    ending: str = ""
    """Empty while it stands. Else `evidence`, `closed` or `withdrawn`."""
    by: str = ""
    reason: str = ""
    is_news: bool = True
    """False if this revision only restates the alert, so that its handling still holds."""

    @property
    def is_by_the_clock(self) -> bool:
        return self.kind in CLOCK_KINDS

    def link(self, settings: Settings) -> str:
        return f"{settings.pages_url}alert?{urlencode({'id': self.episode})}"

    def lines(self, settings: Settings) -> list[str]:
        """What to do comes first: a phone shows only the start."""
        label = {SILENCE: "Last reading", OVERDUE: "Last sample"}.get(self.kind, "Sampled")
        sampled = [f"{label} {_sample_time(self.time, settings)}."] if self.time else []
        figures = map(site_clock(settings.timezone).in_text, self.figures)
        return [one_line(line) for line in (self.action, self.standing, *figures, *sampled) if line]


def _sample_time(time: datetime, settings: Settings) -> str:
    """A laboratory's bare date is kept as midnight UTC, which further west is the day before."""
    local, in_utc = local_time(time, settings), time.astimezone(UTC)
    is_another_day = not local.startswith(f"{in_utc:%Y-%m-%d}")
    is_midnight = not (in_utc.hour or in_utc.minute)
    if not is_midnight:
        return site_clock(settings.timezone).sample(time, is_lab=True)
    return f"{in_utc:%Y-%m-%d %H:%M} UTC" if is_another_day else local


def one_line(text: str) -> str:
    return NOT_TEXT.sub(" ", text).strip()


def inert(text: str) -> str:
    """Disarm mentions, tags and Markdown links for chat services, with a space of no width."""
    return LIVE_MARKUP.sub("\\g<0>\u200b", text)


def local_time(time: datetime, settings: Settings) -> str:
    return site_clock(settings.timezone).time(time)


def unit_at_site(transformer: str, site: str) -> str:
    return one_line(f"{transformer} ({site})" if site else transformer)


def engine_report(alert: AlertMessage, fleet: Fleet) -> Report:
    site = fleet.settings_for(alert.transformer).site
    what = KIND_MEANINGS.get(alert.kind, alert.kind)
    ending = (alert.ending or "evidence") if alert.state == "resolved" else ""
    *figures, action = alert.reasons or [""]
    if ending == "evidence":
        what, (action, *figures) = f"{what} alert resolved", alert.reasons or [""]
    elif ending:
        done = f"{ending} by {alert.by}" if alert.by else ending
        what, action, figures = f"{what} alert {done}", f"Why: {alert.reason}", []
    elif alert.kind != "monitor":
        what = f"{what} {alert.status}"
    return Report(
        episode=alert.episode,
        revision=alert.revision,
        namespace=alert.namespace,
        transformer=alert.transformer,
        site=site,
        kind=alert.kind,
        status=alert.status,
        urgent=not ending and alert.status == "alarm" and alert.kind != "monitor",
        headline=one_line(f"{unit_at_site(alert.transformer, site)}: {what}"),
        action=one_line(action),
        figures=tuple(map(one_line, figures[:MOST_FIGURES])),
        fault=alert.fault,
        time=alert.time if ending in ("", "evidence") else None,
        ending=ending,
        by=one_line(alert.by),
        reason=one_line(alert.reason),
        is_news=not alert.already_told,
    )


def silence_report(view: FleetView, row: int, fleet: Fleet, standing: Sequence[str] = ()) -> Report:
    (_, name), now = view.keys[row], view.snapshot
    site, last_us = fleet.settings_for(name).site, int(now.last_time_us[row])
    unit, jump = unit_at_site(name, site), unconfirmed_jump(view.states[row])
    kind, headline, action = SILENCE, f"{unit} has gone silent", "Check the monitor and its link."
    figures = [jump or _gas_values(now.gases[row])]
    if not now.has_monitor[row]:
        due = when(now.next_sample_due_us[row] / MINUTE_US, FROM_LAB)
        kind, headline = OVERDUE, f"{unit}: sample overdue"
        action, figures = "Take an oil sample.", [f"It was due on {due}.", *figures]
    elif jump:
        headline += " after a jump in gas"
        action = "Find out now whether it has tripped. Check its protection and gas relay."
    return Report(
        episode=stable_id(name, kind, last_us),
        transformer=name,
        site=site,
        kind=kind,
        status="alarm" if jump else "unknown",
        urgent=bool(jump),
        headline=headline,
        action=action,
        figures=tuple(filter(None, figures)),
        standing=f"Still standing: {', '.join(standing)}." if standing else "",
        time=to_datetime(last_us),
    )


def _gas_values(gases: np.ndarray) -> str:
    pairs = zip(JUDGED_GASES, gases.tolist(), strict=False)
    values = [f"{gas.upper()} {figure(ppm)}" for gas, ppm in pairs if np.isfinite(ppm)]
    return f"Last trusted values, in ppm: {', '.join(values)}." if values else ""


def never_reported(name: str, fleet: Fleet) -> Report:
    site = fleet.settings_for(name).site
    return Report(
        episode=stable_id(name, NEVER_REPORTED),
        transformer=name,
        site=site,
        kind=NEVER_REPORTED,
        status="unknown",
        urgent=False,
        headline=f"{unit_at_site(name, site)} has never reported",
        action="It is in the fleet file, but no reading has arrived. Load its samples, or "
        "check that its readings come under this exact name.",
    )
