"""Every route of the API is described, and answers as its description says."""

import io
from datetime import timedelta

from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from dgawatch.access.directory import Directory
from dgawatch.access.roles import Role
from dgawatch.actions.backups import note_backup
from dgawatch.console.server import create_app
from models.units import Fleet
from tests.running import ARC, QUIET, TODAY, Running, monitored, sample
from tests.signing_in import PASSWORD, every_route


class Caller:
    """Checks each request and answer against the description, which may leave nothing out."""

    def __init__(self, app, token):
        self.client, self.called = app.test_client(), set()
        self.client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
        self.description = self.client.get("/api/openapi.json").json
        validate(self.description)
        for schema in self.description["components"]["schemas"].values():
            schema.setdefault("additionalProperties", False)

    def get(self, route, status=200, **query):
        operation = self._operation("get", route)
        assert query.keys() <= {each["name"] for each in operation.get("parameters", ())}
        return self._checked(
            operation, self.client.get(f"/api/{route}", query_string=query), status
        )

    def post(self, route, status=200, **body):
        operation = self._operation("post", route)
        [(kind, content)] = operation["requestBody"]["content"].items()
        if kind == "application/json":
            self._validate(body, content["schema"])
        sent = {"json" if kind == "application/json" else "data": body}
        return self._checked(operation, self.client.post(f"/api/{route}", **sent), status)

    def _operation(self, method, route):
        self.called.add((method.upper(), f"/api/{route}"))
        return self.description["paths"][f"/api/{route}"][method]

    def _checked(self, operation, answer, status):
        assert answer.status_code == status, answer.text
        content = operation["responses"][str(status)]["content"][answer.mimetype]
        if not answer.is_json:
            return answer.data
        self._validate(answer.json, content["schema"])
        return answer.json

    def _validate(self, value, schema):
        whole = schema | {"components": self.description["components"]}
        Draft202012Validator(whole).validate(value)


def test_every_job_through_the_api(settings, dgawatch, tmp_path):
    running = Running(settings, dgawatch, tmp_path, '[transformers.t1]\nsite = "North"')
    running.send(
        *monitored("t1", range(100, 8, -4)),
        *monitored("t1", [8, 4, 0], ARC),
        *monitored("dead", range(100, 50, -4)),
        *monitored("dead", range(48, -1, -4), dict.fromkeys(QUIET, 0)),
        sample("t1 selector", 400),
    )
    app = create_app(running.settings, Fleet())
    api = Caller(app, Directory(settings).add_token("scada", Role.admin, 1, "test"))
    day, tomorrow = (str((TODAY + timedelta(days)).date()) for days in (-1, 2))
    arc = {"transformer": "t1", "kind": "acetylene", "reason": "Seen"}
    selector = {"transformer": "t1 selector", "reason": "Checked"}

    assert api.get("openapi.json")["openapi"] == "3.1.0"
    assert api.post("readings", 422, transformer="t1", time="2099-01-01T00:00:00Z", h2=1)[
        "rejected"
    ]
    assert api.get("fleet", size=1)["counts"]["alarm"] == 1
    assert "sort" in api.get("fleet", 400, sort="colour")["error"]
    assert api.get("sampling", days=0)[0]["days_overdue"] > 0
    assert api.get("transformer", 404, name="nobody")

    dry_run = api.post("sample", **selector, date=day, **QUIET)
    load = api.post("upload", confirm=dry_run["confirm"])
    file = io.BytesIO(f"transformer,date,é,Gas 2\nt1 selector,{day},1,-".encode("cp1252")), "a.csv"
    choices = {"column": "h2=é\r\nch4=Gas 2", "encoding": "cp1252", "dash_is_zero": "true"}
    tried = api.post("upload", file=file, lab="true", **choices)
    assert tried["units"][0]["added"] == 1 and "Dashes" not in str(tried["notes"])
    api.post("correct", **selector, time=day, gas="h2", value=21)
    [reading] = api.get("history", name="t1 selector", most=1)["readings"]
    assert (reading["time"][:10], reading["values"]["h2"]) == (day, 21)
    api.post("retract", 400, **selector, time=day, to=tomorrow, sample=1)
    retraction = api.post("retract", **selector, time=day)
    api.post("undo", change=retraction["id"], reason="It was right")
    assert api.get("changes")[3] == load["change"]
    api.post("record", **selector, source="degassing", time=TODAY.isoformat())
    finding = {"transformer": "t1", "time": TODAY.isoformat(), "source": "monitor", "fault": "D2"}
    assert api.post("finding", **finding)["changed"]

    for verb, more in (("shelve", {"until": tomorrow}), ("assign", {"to": "Ben"})):
        api.post(verb, **arc, **more)
    for verb in ("unshelve", "acknowledge", "note"):
        [alert] = api.post(verb, **arc)
    assert alert in api.get("alerts") and len(api.get("alert", id=alert["id"])["timeline"]) == 6
    assert api.post("outage", site="North", until=tomorrow, reason="Work") == api.get("outages")
    assert api.post("end-outage", site="North") == []

    unit = api.get("transformer", name="t1")
    assert (unit["status"], list(unit["compartments"])) == ("alarm", ["t1 selector"])
    assert {"inspection", "acetylene alert noted"} < {each["what"] for each in unit["timeline"]}
    assert unit["rates"] and unit["gases"] and unit["what_to_do"] and unit["probabilities"]
    api.post("correct", transformer="t1", time=finding["time"], gas="h2", value=501, reason="Slip")
    api.post("finding", **finding, withdraw=True)
    api.post("finding", 400, **finding, withdraw=True)
    api.post("close", **arc)
    assert all(value for key, value in api.get("report").items() if key not in ("site", "notes"))
    assert api.get("report.pdf").startswith(b"%PDF") and b"t1 selector" in api.get("export")

    assert api.get("system")["last_backup"] is None
    settings.data_dir.mkdir(exist_ok=True)
    note_backup(settings.data_dir, running.fleet_file)
    system = api.get("system")
    assert system["last_backup"] and system["rejects"] and system["monitors"]

    api.post("add-account", name="ben", role="viewer", password=PASSWORD)
    api.post("change-account", name="ben", role="operator")
    api.post("add-token", name="spare", role="viewer")
    assert len(api.get("access")["tokens"]) == 2
    api.post("remove-account", name="ben")
    api.post("revoke-token", name="spare")

    assert api.called == {route for route in every_route(app) if route[1].startswith("/api/")}
