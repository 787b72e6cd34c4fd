"""Readings posted over HTTP."""

from typing import NotRequired, TypedDict

import flask
from flask.typing import ResponseReturnValue

from dgawatch.access.roles import Role
from dgawatch.console.context import as_json, console
from dgawatch.console.guard import author, needs
from dgawatch.console.openapi import described
from stream.messages import Reading

routes = flask.Blueprint("readings", __name__)


class Outcome(TypedDict):
    accepted: bool
    cause: NotRequired[str]
    reason: NotRequired[str]


class Outcomes(TypedDict):
    accepted: int
    rejected: int
    readings: list[Outcome]


@routes.post("/api/readings")
@described(
    "Send readings, as on the Kafka topic",
    Outcomes,
    body=Reading | list[Reading],
    also={"422": "Some were rejected. The others are safe"},
)
@needs(Role.operator)
def post() -> ResponseReturnValue:
    outcomes = console().intake.post(flask.request.get_data(), author())
    accepted = sum(outcome["accepted"] for outcome in outcomes)
    counts = {"accepted": accepted, "rejected": len(outcomes) - accepted}
    return as_json(counts | {"readings": outcomes}, 422 if counts["rejected"] else 200)
