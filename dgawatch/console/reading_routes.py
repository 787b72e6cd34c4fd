"""Readings posted over HTTP."""

import flask
from flask.typing import ResponseReturnValue

from dgawatch.access.roles import Role
from dgawatch.console.context import as_json, console
from dgawatch.console.guard import author, needs

routes = flask.Blueprint("readings", __name__)


@routes.post("/api/readings")
@needs(Role.operator)
def post() -> ResponseReturnValue:
    outcomes = console().intake.post(flask.request.get_data(), author())
    accepted = sum(outcome["accepted"] for outcome in outcomes)
    counts = {"accepted": accepted, "rejected": len(outcomes) - accepted}
    return as_json(counts | {"readings": outcomes}, 422 if counts["rejected"] else 200)
