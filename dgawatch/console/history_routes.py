"""Put live history right, record work and findings, and export it: pages and API."""

from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal, TypedDict
from urllib.parse import urlencode

import flask
import msgspec
from flask.typing import ResponseReturnValue
from werkzeug.utils import secure_filename

from dgawatch.access.roles import Role
from dgawatch.actions import corrections, undoing
from dgawatch.actions.events import record_work
from dgawatch.actions.exporting import export_history
from dgawatch.actions.site import Site
from dgawatch.actions.time_option import parse_span
from dgawatch.console.context import as_json, asked, console, is_api, refusing_bad_input, sent
from dgawatch.console.guard import author, needs
from dgawatch.console.layout import page, part
from dgawatch.console.openapi import described
from models.channels import CHANNELS
from models.errors import DgawatchError
from models.readings import Source
from stream.messages import Reading
from stream.retraining.cases import (
    LOOK_BACK,
    finding_from_history,
    findings_of,
    record_cases,
    withdraw_cases,
)
from stream.stores.changes import Change, read_changes

routes = flask.Blueprint("history", __name__)

MOST_CHANGES_LISTED = 100
SPREADSHEETS = ["text/csv", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"]


class Rows(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    transformer: str
    time: str
    reason: str
    source: Literal["monitor", "lab", "close", "degassing", "calibration"] | None = None
    sample: Annotated[int, msgspec.Meta(ge=1)] | None = None


class Correction(Rows, kw_only=True):
    """With no `value`, the `gas` becomes not measured."""

    gas: str
    value: float | None = None


class Retraction(Rows, kw_only=True):
    to: str = ""


class Work(msgspec.Struct, forbid_unknown_fields=True):
    transformer: str
    source: Literal["degassing", "calibration"]
    time: str
    reason: str


class Inspection(msgspec.Struct, forbid_unknown_fields=True):
    """It labels the source's last trusted, complete reading in the week up to `time`."""

    transformer: str
    source: Literal["lab", "monitor"]
    time: str
    fault: Literal["PD", "D1", "D2", "T1", "T2", "T3"]
    withdraw: bool = False


class Labelled(TypedDict):
    time: datetime | None
    changed: bool


class Undo(msgspec.Struct, forbid_unknown_fields=True):
    change: int
    reason: str


class Export(msgspec.Struct):
    transformer: str = ""
    format: Literal["csv", "xlsx"] = "csv"


@routes.get("/data")
@routes.get("/api/changes")
@described("Every change to history and settings, newest first", list[Change])
@needs(Role.viewer)
def changes() -> ResponseReturnValue:
    with Site(console().settings) as site:
        made = list(read_changes(site.database).values())[::-1]
    if is_api():
        return as_json(made)
    given = flask.request.args
    shown = {"changes": made[:MOST_CHANGES_LISTED], "total": len(made), "given": given}
    name = given.get("transformer", "")
    return page("Data", part("data.html", name=name, channels=CHANNELS, **shown))


@routes.post("/correct")
@routes.post("/api/correct")
@described("Change one value of one reading", Change, body=Correction)
@needs(Role.operator)
def correct() -> ResponseReturnValue:
    edit = sent(Correction)
    what = edit.transformer, parse_span(edit.time), {edit.gas: edit.value}
    how = author(), edit.reason, edit.source, edit.sample
    return _done(corrections.correct(console().settings, *what, *how), edit.transformer)


@routes.post("/retract")
@routes.post("/api/retract")
@described("Take out one source's rows, from `time` through `to`", Change, body=Retraction)
@needs(Role.operator)
def retract() -> ResponseReturnValue:
    edit = sent(Retraction)
    if edit.to and edit.sample:
        raise DgawatchError("Give the end of a period or one sample's number, and clear the other.")
    what = edit.transformer, parse_span(edit.time), parse_span(edit.to or edit.time)
    how = author(), edit.reason, edit.source, edit.sample
    return _done(corrections.retract(console().settings, *what, *how), edit.transformer)


@routes.post("/record")
@routes.post("/api/record")
@described("Record a degassing or a calibration", Reading, body=Work)
@needs(Role.operator)
def record() -> ResponseReturnValue:
    work = sent(Work)
    done, _ = parse_span(work.time).bounds(needs_zone=is_api())  # The form names its zone.
    what = Source[work.source], work.transformer, author(), work.reason, done
    return _done(record_work(console().settings, *what), work.transformer)


@routes.post("/finding")
@routes.post("/api/finding")
@described("Record what an inspection found, or withdraw that", Labelled, body=Inspection)
@needs(Role.operator)
def finding() -> ResponseReturnValue:
    seen = sent(Inspection)
    _, end = parse_span(seen.time).bounds(needs_zone=False)
    with Site(console().settings) as site:
        name, database = site.stored_name(seen.transformer), site.database
        if seen.withdraw:
            # Not by way of its reading, which may have been corrected or retracted since.
            recorded = (each for each, _ in findings_of(database, name) if each.fault == seen.fault)
            found = next((f for f in recorded if f.time and end - LOOK_BACK <= f.time <= end), None)
            if not found:
                raise DgawatchError(f"{name} has no finding of {seen.fault} then. Check the date.")
            changed = withdraw_cases(database, [found])
        else:
            found = finding_from_history(database, name, end, seen.fault, seen.source)
            changed = record_cases(database, [found], author())
    return _done(Labelled(time=found.time, changed=bool(changed)), name)


@routes.post("/undo")
@routes.post("/api/undo")
@described("Take back a load or any other change", Change, body=Undo)
@needs(Role.operator)
def undo() -> ResponseReturnValue:
    wanted = sent(Undo)
    done = undoing.undo(console().settings, wanted.change, author(), wanted.reason)
    return as_json(done) if is_api() else flask.redirect("./data", 303)


@routes.get("/export")
@routes.get("/api/export")
@described("The corrected history of one transformer, or of all", None, Export, files=SPREADSHEETS)
@needs(Role.viewer)
def export() -> ResponseReturnValue:
    name, kind = msgspec.structs.astuple(asked(Export))
    with TemporaryDirectory() as folder, refusing_bad_input():
        export_history(console().settings, name, path := Path(folder, f"history.{kind}"))
        offered = f"{secure_filename(name) or 'history'}.{kind}"
        return flask.send_file(path.open("rb"), as_attachment=True, download_name=offered)


def _done(answer: object, name: str) -> ResponseReturnValue:
    if is_api():
        return as_json(answer)
    return flask.redirect(f"./transformer?{urlencode({'name': name})}#timeline", 303)
