"""Put data into live history, put it right, and take it out: pages and API."""

import csv
import io
import secrets
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal
from urllib.parse import urlencode

import flask
import msgspec
from flask.typing import ResponseReturnValue
from werkzeug.utils import secure_filename

from dgawatch.access.roles import Role
from dgawatch.actions import corrections, undoing
from dgawatch.actions.events import record_work
from dgawatch.actions.exporting import export_history
from dgawatch.actions.live_history import load_history
from dgawatch.actions.site import Site
from dgawatch.actions.time_option import parse_span, parse_time
from dgawatch.console.context import as_json, console, is_api, sent
from dgawatch.console.guard import author, needs
from dgawatch.console.layout import page, part
from dgawatch.files.options import DateOrder, ReadOptions
from dgawatch.output import own_notes
from dgawatch.pages.records import record_table
from models.channels import CHANNELS
from models.errors import DgawatchError
from models.readings import Source
from stream.stores.changes import read_changes

routes = flask.Blueprint("history", __name__)

LARGEST_FILE_BYTES = 32 * 2**20
KEPT_SECONDS = 3600
UPLOAD_KEY = "dgawatch:upload:"
MOST_CHANGES_LISTED = 100


class Upload(msgspec.Struct):
    """A form's fields, beside the file."""

    reason: str = ""
    lab: bool = False
    new_names: bool = False
    transformer: str | None = None
    date_order: DateOrder | None = None
    confirm: str = ""
    """What the dry run gave, to load the same file with the same choices."""


class Edit(msgspec.Struct, forbid_unknown_fields=True):
    transformer: str
    time: str
    reason: str
    source: Literal["monitor", "lab", "close", "degassing", "calibration"] | None = None
    sample: int | None = None
    gas: str = ""
    value: float | None = None
    to: str = ""


class Undo(msgspec.Struct, forbid_unknown_fields=True):
    change: int
    reason: str


@routes.get("/data")
@routes.get("/api/changes")
@needs(Role.viewer)
def changes() -> ResponseReturnValue:
    with Site(console().settings) as site:
        made = list(read_changes(site.database).values())[::-1]
    if is_api():
        return as_json(made)
    name = flask.request.args.get("transformer", "")
    shown = {"changes": made[:MOST_CHANGES_LISTED], "total": len(made)}
    return page("Data", part("data.html", name=name, channels=CHANNELS, **shown))


@routes.post("/upload")
@routes.post("/api/upload")
@needs(Role.operator, largest_bytes=LARGEST_FILE_BYTES)
def upload() -> ResponseReturnValue:
    """A file gets a dry run, and is kept for an hour. `confirm` then loads it."""
    asked, client = sent(Upload, as_form=True), console().store.client
    if asked.confirm:
        if not (kept := client.get(UPLOAD_KEY + asked.confirm)):
            raise DgawatchError(
                "That dry run is over an hour old, or is loaded. Send the file again."
            )
        answer = _load(*msgspec.msgpack.decode(kept, type=tuple[str, bytes, Upload]))
        client.delete(UPLOAD_KEY + asked.confirm)
        return answer
    if not (file := flask.request.files.get("file")):
        raise DgawatchError("Choose a file, and send it as the form field `file`.")
    return _try(secure_filename(file.filename or "") or "upload", file.read(), asked)


@routes.post("/sample")
@needs(Role.operator)
def typed_sample() -> ResponseReturnValue:
    """It takes a file's path, so that it is checked, tried and undone as one is."""
    form, text = flask.request.form, io.StringIO()
    names = ["transformer", "date", *(channel.name for channel in CHANNELS)]
    filled = {name: form[name] for name in names if form.get(name)}
    if not {"transformer", "date"} < filled.keys():
        raise DgawatchError("A sample needs a transformer, a date and at least one value.")
    csv.writer(text).writerows([filled, filled.values()])
    choices = msgspec.structs.replace(sent(Upload), lab=True, transformer=None)
    return _try("typed-sample.csv", text.getvalue().encode(), choices)


@routes.post("/<any(correct, retract, record):verb>")
@routes.post("/api/<any(correct, retract, record):verb>")
@needs(Role.operator)
def edit(verb: str) -> ResponseReturnValue:
    asked, settings = sent(Edit), console().settings
    name, when, who = asked.transformer, parse_span(asked.time), (author(), asked.reason)
    which = asked.source, asked.sample
    done: object
    if verb == "correct":
        done = corrections.correct(settings, name, when, {asked.gas: asked.value}, *who, *which)
    elif verb == "retract":
        done = corrections.retract(
            settings, name, when, parse_span(asked.to or asked.time), *who, *which
        )
    elif asked.source in ("degassing", "calibration"):
        done = record_work(settings, Source[asked.source], name, *who, parse_time(asked.time))
    else:
        raise DgawatchError("The `source` of work to record is degassing or calibration.")
    return as_json(done) if is_api() else _to("transformer", name=name)


@routes.post("/undo")
@routes.post("/api/undo")
@needs(Role.operator)
def undo() -> ResponseReturnValue:
    asked = sent(Undo)
    done = undoing.undo(console().settings, asked.change, author(), asked.reason)
    return as_json(done) if is_api() else _to("data")


@routes.get("/export")
@routes.get("/api/export")
@needs(Role.viewer)
def export() -> ResponseReturnValue:
    name, kind = flask.request.args.get("transformer"), flask.request.args.get("format", "csv")
    if kind not in ("csv", "xlsx"):
        flask.abort(400, "`format` is csv or xlsx.")
    with TemporaryDirectory() as folder:
        export_history(console().settings, name, path := Path(folder, f"history.{kind}"))
        offered = f"{secure_filename(name or '') or 'history'}.{kind}"
        return flask.send_file(path.open("rb"), as_attachment=True, download_name=offered)


def _try(name: str, content: bytes, choices: Upload) -> ResponseReturnValue:
    answer = _load(name, content, choices, confirm := secrets.token_hex(16))
    kept = msgspec.msgpack.encode((name, content, choices))
    console().store.client.set(UPLOAD_KEY + confirm, kept, ex=KEPT_SECONDS)
    return answer


def _load(name: str, content: bytes, choices: Upload, confirm: str = "") -> ResponseReturnValue:
    """With `confirm`, it is the dry run."""
    settings = console().settings
    options = ReadOptions(
        lab=choices.lab, transformer=choices.transformer, date_order=choices.date_order
    )
    how = {"dry_run": bool(confirm), "new_names": choices.new_names}
    with TemporaryDirectory() as folder, own_notes() as notes:
        (path := Path(folder, name[-100:])).write_bytes(content)
        try:
            change, loads = load_history(
                settings, path, options, author(), choices.reason, speed=None, **how
            )
        except DgawatchError as error:
            raise type(error)(str(error).replace(f"{folder}/", "")) from None
    units, said = list(map(asdict, loads)), [note.replace(f"{folder}/", "") for note in notes]
    if is_api():
        return as_json(
            {"confirm": confirm or None, "change": change, "units": units, "notes": said}
        )
    listed = record_table(units, settings)
    body = part("load.html", name=name, confirm=confirm, change=change, listed=listed, notes=said)
    return page("Load", body)


def _to(address: str, **query: str) -> ResponseReturnValue:
    return flask.redirect(f"./{address}?{urlencode(query)}", 303)
