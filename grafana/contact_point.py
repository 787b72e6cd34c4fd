"""Turn the addresses and routes into Grafana's contact points, policies and mail settings."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

from grafana.panels import Json
from stream.messages import LIVE
from stream.paging.addresses import Address
from stream.paging.conditions import FROM_CLOCK, FROM_ENGINE, FROM_PIPELINE
from stream.paging.routing import Routing
from stream.settings import Route, Settings

CONTACT_POINT = "dgawatch"
RECEIVERS_BY_SERVICE = {
    "NotifyJSON": "webhook",
    "NotifySlack": "slack",
    "NotifyDiscord": "discord",
    "NotifyWorkflows": "teams",
    "NotifyGoogleChat": "googlechat",
}
TITLE = (
    "{{ if .Alerts.Firing }}{{ (index .Alerts.Firing 0).Annotations.summary }}"
    "{{ else }}Resolved: {{ (index .Alerts 0).Annotations.summary }}{{ end }}"
    "{{ if gt (len .Alerts) 1 }} ({{ len .Alerts }} alerts){{ end }}"
)
MESSAGE = (
    "{{ range .Alerts.Firing }}{{ .Annotations.summary }}. "
    "{{ .Annotations.description }}\n{{ end }}"
    "{{ range .Alerts.Resolved }}No longer so: {{ .Annotations.summary }}\n{{ end }}"
)
TEXT_SETTINGS = {"email": ("subject", "message"), "slack": ("title", "text")}
# A warning that becomes an alarm is one story, and a dead gateway's units are one page.
GROUPS = {
    FROM_ENGINE: ["transformer", "kind"],
    FROM_CLOCK: ["alertname"],
    FROM_PIPELINE: ["alertname"],
}
NEVER = "120h"  # The longest repeat that Grafana allows.


def literal(text: str) -> str:
    """Keep Grafana from reading a `$` in a provisioning file as a variable."""
    return text.replace("$", "$$")


def usable_by_grafana(routing: Routing) -> Routing:
    """Leave out what Grafana cannot send to, and say so: one address must not stop the rest."""
    servers = [_mail_host(a.service) for a in routing.addresses if a.is_email]
    server = next((host for host in servers if not host.startswith("localhost:")), "")
    flaws = {
        a.key: f"Grafana cannot send to {a.name}: {flaw}"
        for a in routing.addresses
        if (flaw := _flaw(a, server))
    }
    routes = [(route, [a for a in found if a.key not in flaws]) for route, found in routing.routes]
    return Routing([pair for pair in routes if pair[1]], [*routing.unusable, *flaws.values()])


def _flaw(address: Address, mail_server: str) -> str:
    if not address.is_email:
        kind = RECEIVERS_BY_SERVICE.get(type(address.service).__name__)
        is_usable = kind and urlsplit(address.url).scheme in ("http", "https")
        return "" if is_usable else "give an http(s):// webhook, or page through `dgawatch notify`."
    if (host := _mail_host(address.service)).startswith("localhost:"):
        return (
            "its container has no mail server. Set smtp_url to mailtos://USER:PASSWORD@HOST:PORT."
        )
    return "" if host == mail_server else "it uses one mail server, and this names a second."


def policies(routing: Routing, settings: Settings) -> Json:
    if not routing.routes:  # An empty contact point would stop Grafana from starting.
        return {"resetPolicies": [1]}
    first = {a.key: a for _, found in routing.first_called() or routing.routes for a in found}
    groups = [list(first.values()), *(addresses for _, addresses in routing.routes)]
    contacts = [
        _contact_point(number, addresses, of_pipeline)
        for number, addresses in enumerate(groups)
        for of_pipeline in (False, True)
    ]
    all_day = {"times": [{"start_time": "00:00", "end_time": "24:00"}]}
    not_live = {
        "object_matchers": [["namespace", "!=", LIVE], ["namespace", "!=", ""]],
        "mute_time_intervals": ["dgawatch-always"],
    }
    policy = {
        "receiver": _contact_name(0, True),
        "group_by": ["alertname"],
        "group_wait": "5s",
        "group_interval": "30s",
        "repeat_interval": NEVER,
        "routes": [not_live, *(r for origin in GROUPS for r in _routes(origin, routing, settings))],
    }
    return {
        "contactPoints": contacts,
        "muteTimes": [{"orgId": 1, "name": "dgawatch-always", "time_intervals": [all_day]}],
        "policies": [{"orgId": 1, **policy}],
    }


def _routes(origin: str, routing: Routing, settings: Settings) -> Iterator[Json]:
    """An acknowledged alert leaves its rule, so one that outlasts a `group_wait` is unanswered."""
    of_pipeline, remind = origin == FROM_PIPELINE, _duration(settings.remind_minutes)
    routes = [
        (route, {"receiver": _contact_name(number, of_pipeline), "continue": True})
        for number, (route, _) in enumerate(routing.routes, start=1)
    ]
    urgent = [["origin", "=", origin], ["severity", "=", "critical"]]
    for route, target in routes:
        if route.after_minutes:
            yield target | {
                "object_matchers": urgent + _matchers(route),
                "group_by": ["..."],
                "group_wait": _duration(route.after_minutes),
                "repeat_interval": remind,
            }
    for matchers, repeat in ((urgent, remind), (urgent[:1], NEVER)):
        yield {
            "receiver": _contact_name(0, of_pipeline),  # For what no route takes.
            "object_matchers": matchers,
            "group_by": GROUPS[origin],
            "repeat_interval": repeat,
            "routes": [
                t | {"object_matchers": _matchers(r)} for r, t in routes if not r.after_minutes
            ],
        }


def _matchers(route: Route) -> list[list[str]]:
    sites = "|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", site) for site in route.sites)
    return [["site", "=~", sites]] * bool(sites) + [["about", "=", route.severity]] * (
        route.severity != "any"
    )


def _duration(minutes: float) -> str:
    return f"{max(30, round(60 * minutes))}s"


def _contact_name(number: int, of_pipeline: bool) -> str:
    return f"{CONTACT_POINT}-{number}-{'pipeline' if of_pipeline else 'units'}"


def _contact_point(number: int, addresses: Sequence[Address], of_pipeline: bool) -> Json:
    """Grafana would call an acknowledged or closed alert resolved, so rules tell of units' ends."""
    name = _contact_name(number, of_pipeline)
    receivers = [
        {"uid": f"{name}-{place}", "disableResolveMessage": not of_pipeline, **_receiver(address)}
        for place, address in enumerate(addresses, start=1)
    ]
    return {"orgId": 1, "name": name, "receivers": receivers}


def _receiver(address: Address) -> Json:
    service: Any = address.service
    if address.is_email:
        kind, settings = "email", {"addresses": ";".join(box for _, box in service.targets)}
    else:
        kind, url = RECEIVERS_BY_SERVICE[type(service).__name__], urlsplit(address.url)
        settings = {"url": url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()}
        if url.username:
            settings |= {"username": unquote(url.username), "password": unquote(url.password or "")}
    settings |= zip(TEXT_SETTINGS.get(kind, ("title", "message")), (TITLE, MESSAGE), strict=True)
    return {"type": kind, "settings": {key: literal(value) for key, value in settings.items()}}


def mail_settings(addresses: Sequence[Address]) -> dict[str, str]:
    """Return the [smtp] section of grafana.ini. On port 465 Grafana starts with TLS by itself."""
    mail: Any = next((address.service for address in addresses if address.is_email), None)
    if mail is None:
        return {}
    return {
        "enabled": "true",
        "host": _mail_host(mail),
        "user": mail.user or "",
        "password": mail.password or "",
        "from_address": mail.from_addr[1],
        "from_name": "dgawatch",
        "startTLS_policy": "MandatoryStartTLS" if mail.secure_mode == "starttls" else "NoStartTLS",
        "skip_verify": str(not mail.verify_certificate).lower(),
    }


def _mail_host(mail: Any) -> str:
    return f"{mail.smtp_host}:{mail.port}"
