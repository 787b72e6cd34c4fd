"""Time each page and API route. A form's POST is the same function as its route in the API."""

import re
import statistics
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

import requests

from benchmarks.timed_site import TimedSite
from dgawatch.reports.lists import LISTS

READS = 3
PASSWORD = "a long enough password"
HEALTHY = {"h2": 20, "ch4": 10, "c2h6": 5, "c2h4": 5, "c2h2": 0}
PAGES_AND_API = ("alerts", "sampling", "report", "report.pdf", "system", "access")
OTHER_READS = (
    *("", "api/fleet", "data", "api/changes", "api/outages", "api/openapi.json", "pulse"),
    *("metrics", "health", "watchdog", "static/page.css", "login", "password", "export"),
)


@dataclass
class Client:
    site: TimedSite
    session: requests.Session = field(default_factory=requests.Session)

    def ask(self, method: str, path: str, label: str = "", runs: int = 1, **sent: Any) -> Any:
        times = []
        for _ in range(runs):
            began = time.perf_counter()
            answer = self.session.request(method, self.site.settings.pages_url + path, **sent)
            times.append(time.perf_counter() - began)
            if not answer.ok:
                raise SystemExit(f"{method} /{path} gave {answer.status_code}: {answer.text}")
            if times[-1] > 5:
                break
        what = f"{method} /{path}"
        self.site.note(what, f"{what} {label}".strip(), statistics.median(times))
        return answer.json() if answer.headers["Content-Type"] == "application/json" else answer

    def get(self, path: str, label: str = "", **query: object) -> Any:
        return self.ask("GET", path, label, READS, params=query)

    def post(self, path: str, **body: object) -> Any:
        return self.ask("POST", f"api/{path}", json=body)


def time_routes(site: TimedSite, token: str, unit: str, alerted: str, readings: int) -> None:
    client = Client(site)
    client.session.headers["Authorization"] = f"Bearer {token}"
    _reading(client, unit, alerted)
    _handling(client, alerted)
    _changing_history(client, unit, readings)
    _access(client)


def _reading(client: Client, unit: str, alerted: str) -> None:
    lists = [f"{name}.{kind}" for name in LISTS for kind in ("csv", "xlsx")]
    for path in (*OTHER_READS, *PAGES_AND_API, *(f"api/{p}" for p in PAGES_AND_API), *lists):
        client.get(path)
    for path in ("transformer", "api/transformer", "api/history"):
        client.get(path, name=unit)
    for kind in ("csv", "xlsx"):
        client.get("api/export", f"of a unit, {kind}", transformer=unit, format=kind)
    alert = client.get("api/alerts", "of a unit", transformer=alerted)[0]
    for path in ("alert", "api/alert"):
        client.get(path, id=alert["id"])


def _handling(client: Client, alerted: str) -> None:
    until = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    which = {"transformer": alerted, "reason": "Timing"}
    client.post("shelve", **which, until=until)
    client.post("assign", **which, to="Ben")
    client.post("outage", **which, until=until)
    for verb in ("end-outage", "unshelve", "note", "acknowledge", "close"):
        client.post(verb, **which)


def _changing_history(client: Client, unit: str, readings: int) -> None:
    now, why = datetime.now(UTC), {"transformer": unit, "reason": "Timing"}
    day = f"{now - timedelta(days=9):%Y-%m-%d}"
    tried = client.post("sample", **why, date=day, **HEALTHY)
    client.ask("POST", "api/upload", "confirmed", data={"confirm": tried["confirm"]})
    sample = {"time": day, "source": "lab"}
    client.post("correct", **why, **sample, gas="h2", value=21)
    client.post("finding", transformer=unit, **sample, fault="PD")
    change = client.post("retract", **why, **sample)
    client.post("undo", change=change["id"], reason="Timing")
    client.post("record", **why, source="calibration", time=now.isoformat())
    client.site.settle()
    with (client.site.folder / "long.csv").open("rb") as file:
        client.ask("POST", "api/upload", "dry run", files={"file": file}, data=why)
    for count in (1, readings):
        times = (now - timedelta(minutes=count - number) for number in range(count))
        named = {"transformer": f"posted-{count}"} | HEALTHY
        body = [named | {"time": moment.isoformat()} for moment in times]
        client.ask("POST", "api/readings", f"of {count:,}", json=body)


def _access(client: Client) -> None:
    client.post("add-token", name="gateway", role="operator")
    client.post("revoke-token", name="gateway")
    client.post("add-account", name="cleo", role="viewer", password=PASSWORD)
    client.post("change-account", name="cleo", role="operator")

    person = Client(client.site)
    person.ask("POST", "login", data=_form(person, "login") | {"name": "cleo"})
    person.ask("POST", "logout", data=_form(person, "password"))
    client.post("remove-account", name="cleo")


def _form(client: Client, path: str) -> dict[str, str]:
    page = client.session.get(client.site.settings.pages_url + path).text
    [token, *_] = re.findall(r'name="csrf_token" value="(.+?)"', page)
    return {"csrf_token": token, "password": PASSWORD}
