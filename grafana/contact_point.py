"""Turn `notify_url` into Grafana's contact point, routing and mail settings."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

from grafana.panels import Json
from models.errors import DgawatchError
from stream.messages import LIVE
from stream.paging.addresses import Address
from stream.paging.conditions import FROM_ENGINE

CONTACT_POINT = "dgawatch"
RECEIVERS_BY_SERVICE = {"JSON": "webhook", "Slack": "slack", "Discord": "discord"}


def literal(text: str) -> str:
    """Keep Grafana from reading a `$` in a provisioning file as a variable."""
    return text.replace("$", "$$")


def routing(addresses: Sequence[Address]) -> Json:
    if not addresses:  # An empty contact point would stop Grafana from starting.
        return {"resetPolicies": [1]}
    receivers = [
        {"uid": f"dgawatch-{number}", **_receiver(address)}
        for number, address in enumerate(addresses, start=1)
    ]
    all_day = {"times": [{"start_time": "00:00", "end_time": "24:00"}]}
    not_live = {
        "object_matchers": [["namespace", "!=", LIVE], ["namespace", "!=", ""]],
        "mute_time_intervals": ["dgawatch-always"],
    }
    # Whatever the rule: a warning that becomes an alarm is one story, never an all-clear.
    per_alert = {
        "object_matchers": [["origin", "=", FROM_ENGINE]],
        "group_by": ["transformer", "kind"],
    }
    policy = {
        "receiver": CONTACT_POINT,
        "group_by": ["alertname"],
        "group_wait": "5s",
        "group_interval": "30s",
        "repeat_interval": "120h",  # The longest that Grafana allows.
        "routes": [not_live, per_alert],
    }
    return {
        "contactPoints": [{"orgId": 1, "name": CONTACT_POINT, "receivers": receivers}],
        "muteTimes": [{"orgId": 1, "name": "dgawatch-always", "time_intervals": [all_day]}],
        "policies": [{"orgId": 1, **policy}],
    }


def _receiver(address: Address) -> Json:
    service: Any = address.service
    if address.is_email:
        recipients = ";".join(mailbox for _, mailbox in service.targets)
        return {"type": "email", "settings": {"addresses": literal(recipients)}}
    url = urlsplit(address.url)
    kind = RECEIVERS_BY_SERVICE.get(service.service_name)
    if url.scheme not in ("http", "https") or not kind:
        raise DgawatchError(
            f"Grafana cannot send to {address.name} of notify_url. Give an http(s):// webhook or "
            "an e-mail address, or leave notify_url unset here and run `dgawatch notify` with it."
        )
    settings = {"url": url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()}
    if url.username:
        settings |= {"username": unquote(url.username), "password": unquote(url.password or "")}
    return {"type": kind, "settings": {key: literal(value) for key, value in settings.items()}}


def mail_settings(addresses: Sequence[Address]) -> dict[str, str]:
    """Return the [smtp] section of grafana.ini."""
    sections = [_mail_server(address.service) for address in addresses if address.is_email]
    if len({section["host"] for section in sections}) > 1:
        raise DgawatchError("Grafana uses one mail server, but notify_url names several. Keep one.")
    return sections[0] if sections else {}


def _mail_server(mail: Any) -> dict[str, str]:
    if mail.smtp_host == "localhost":
        raise DgawatchError(
            "Grafana's container has no mail server at localhost, so e-mail would go nowhere. "
            "Set smtp_url to mailtos://USER:PASSWORD@HOST:PORT."
        )
    return {
        "enabled": "true",
        "host": f"{mail.smtp_host}:{mail.port}",
        "user": mail.user or "",
        "password": mail.password or "",
        "from_address": mail.from_addr[1],
        "from_name": "dgawatch",
        "startTLS_policy": "MandatoryStartTLS" if mail.secure else "OpportunisticStartTLS",
    }
