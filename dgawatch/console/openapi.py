"""Describe the API in OpenAPI 3.1, from the same types that its routes read and write."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, TypedDict

import flask
import msgspec
from flask.typing import ResponseReturnValue

from dgawatch.access.roles import Role
from dgawatch.console.context import as_json, console
from dgawatch.console.guard import needs

routes = flask.Blueprint("openapi", __name__)

JSON = "application/json"
FAILURES = {
    "400": "The request cannot be carried out as it stands",
    "401": "No valid token or session",
    "403": "The role does not allow it",
    "404": "No such transformer or alert",
    "503": "A server that it needs is down",
}


class Failure(TypedDict):
    error: str


@dataclass(frozen=True)
class Operation:
    summary: str | Mapping[str, str]
    """One for each verb, where a route has several."""
    answer: Any
    query: Any = None
    body: Any = None
    is_upload: bool = False
    """The body is form fields beside a `file`."""
    files: Sequence[str] = ()
    """The media types that it answers in, in place of JSON."""
    also: Mapping[str, str] | None = None
    """Other statuses that come with `answer`."""


def described[View: Callable[..., Any]](*arguments: Any, **more: Any) -> Callable[[View], View]:
    """Give a route under /api/ its `Operation`."""

    def mark(view: View) -> View:
        view.__dict__["operation"] = Operation(*arguments, **more)
        return view

    return mark


@routes.get("/api/openapi.json")
@described("This description", dict[str, Any])
@needs(Role.viewer)
def description() -> ResponseReturnValue:
    found = list(_operations(flask.current_app))
    parts = [(each.answer, each.query, each.body) for *_, each in found]
    types = [Failure, *(shape for part in parts for shape in part if shape is not None)]
    schemas, components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )

    def schema_of(shape: Any) -> dict[str, Any]:
        return schemas[types.index(shape)]

    paths: dict[str, dict[str, Any]] = {}
    for path, method, role, each in found:
        verb = path.removeprefix("/api/")
        summary = each.summary if isinstance(each.summary, str) else each.summary[verb]
        paths.setdefault(path, {})[method] = {
            "operationId": re.sub(r"\W", "_", f"{method} {verb}"),
            "summary": summary,
            "description": f"Needs the role {role}.",
            **_request(each, schema_of, components),
            "responses": _responses(each, schema_of),
        }
    bearer = {"token": {"type": "http", "scheme": "bearer"}}
    return as_json(
        {
            "openapi": "3.1.0",
            "info": {"title": "dgawatch", "version": version("dgawatch")},
            "servers": [{"url": console().settings.pages_url.rstrip("/")}],
            "security": [{"token": []}],
            "paths": paths,
            "components": {"schemas": components, "securitySchemes": bearer},
        }
    )


def _operations(app: flask.Flask) -> Iterator[tuple[str, str, Role, Operation]]:
    for rule in app.url_map.iter_rules():
        if rule.rule.startswith("/api/"):
            marks = vars(app.view_functions[rule.endpoint])
            operation, (method,) = marks["operation"], (rule.methods or set()) - {"HEAD"}
            verbs = [] if isinstance(operation.summary, str) else operation.summary
            for path in [f"/api/{verb}" for verb in verbs] or [rule.rule]:
                yield path, method.lower(), marks["role"], operation


def _request(
    operation: Operation, schema_of: Callable[[Any], Any], components: dict[str, Any]
) -> dict[str, Any]:
    if operation.query:
        fields = components[schema_of(operation.query)["$ref"].rpartition("/")[2]]
        return {
            "parameters": [
                {"name": name, "in": "query", "required": name in fields["required"], "schema": own}
                for name, own in fields["properties"].items()
            ]
        }
    if not operation.body:
        return {}
    kind, schema = JSON, schema_of(operation.body)
    if operation.is_upload:
        file = {"type": "string", "contentMediaType": "application/octet-stream"}
        kind, schema = "multipart/form-data", {"allOf": [schema, {"properties": {"file": file}}]}
    return {"requestBody": {"required": True, "content": {kind: {"schema": schema}}}}


def _responses(operation: Operation, schema_of: Callable[[Any], Any]) -> dict[str, Any]:
    good: dict[str, Any] = {kind: {} for kind in operation.files}
    good = good or {JSON: {"schema": schema_of(operation.answer)}}
    failure = {JSON: {"schema": schema_of(Failure)}}
    return {
        status: {"description": meaning, "content": failure if status in FAILURES else good}
        for status, meaning in {"200": "Done", **(operation.also or {}), **FAILURES}.items()
    }
