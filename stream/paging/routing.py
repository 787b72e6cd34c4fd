"""Who is paged about what, and after how long."""

from collections.abc import Iterator
from dataclasses import dataclass

from models.errors import DgawatchError
from stream.handling.reports import Report
from stream.paging.addresses import EMAIL_ADDRESS, Address, address_of, split_addresses
from stream.settings import Route, Settings


@dataclass(frozen=True)
class Routing:
    routes: list[tuple[Route, list[Address]]]
    unusable: list[str]
    """A sentence on each address that could not be read."""

    @property
    def addresses(self) -> list[Address]:
        return list({a.key: a for _, addresses in self.routes for a in addresses}.values())

    def waits(self, report: Report) -> dict[str, float]:
        """Return, by address key, how many seconds this may stay unacknowledged before a page."""
        chosen = [pair for pair in self.routes if _takes(pair[0], report)]
        if all(route.after_minutes for route, _ in chosen):  # No page may fall between the routes.
            chosen += self.first_called()
        waits: dict[str, float] = {}
        for route, addresses in sorted(chosen, key=lambda pair: -pair[0].after_minutes):
            waits |= {address.key: 60 * route.after_minutes for address in addresses}
        return waits

    def first_called(self) -> list[tuple[Route, list[Address]]]:
        return [pair for pair in self.routes if not pair[0].after_minutes]


def read_routing(settings: Settings, strict: bool = True) -> Routing:
    """Unless `strict`, leave out the addresses that cannot be used."""
    known: dict[str, Address | None] = {}
    routes, unusable = [], []
    for setting, route in _routes(settings):
        urls = list(dict.fromkeys(split_addresses(route.url)))
        for place, url in enumerate(urls, start=1):
            if url not in known:
                known[url] = address_of(url, len(known) + 1, settings.smtp_url)
            if not known[url]:
                unusable.append(_advice(f"Address {place} in {setting}", url))
        if addresses := [address for url in urls if (address := known[url])]:
            routes.append((route, addresses))
    routing = Routing(routes, unusable)
    if routes and not routing.first_called():
        unusable.append(
            "Every address is for escalation, so nobody is called first. Set notify_url."
        )
    if strict and unusable:
        raise DgawatchError(unusable[0])
    return routing


def _routes(settings: Settings) -> Iterator[tuple[str, Route]]:
    yield "notify_url", Route(url=settings.notify_url)
    yield "escalate_url", Route(url=settings.escalate_url, after_minutes=settings.escalate_minutes)
    for number, route in enumerate(settings.routes, start=1):
        yield f"route {number}", route


def _takes(route: Route, report: Report) -> bool:
    severity = "alarm" if route.after_minutes else route.severity
    is_of_severity = severity in ("any", "alarm" if report.urgent else "warning")
    return is_of_severity and (not route.sites or report.site in route.sites)


def _advice(place: str, url: str) -> str:
    culprit = "smtp_url" if EMAIL_ADDRESS.fullmatch(url) else "it"
    return (
        f"{place} cannot be used: check {culprit}. Give webhooks (https://HOST/PATH), e-mail "
        "addresses or Apprise URLs, with spaces between them, and smtp_url as "
        "mailtos://USER:PASSWORD@HOST:PORT."
    )
