"""Put a file or a typed sample into live history, after a dry run: pages and API."""

import csv
import io
import secrets
from dataclasses import asdict, fields
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypedDict

import flask
import msgspec
from flask.typing import ResponseReturnValue
from werkzeug.utils import secure_filename

from dgawatch.access.roles import Role
from dgawatch.actions.live_history import UnitLoad, load_history
from dgawatch.console.context import as_json, console, is_api, sent
from dgawatch.console.guard import author, needs
from dgawatch.console.layout import page, part
from dgawatch.console.openapi import described
from dgawatch.files.options import DateOrder, DecimalMark, GasUnit, ReadOptions
from dgawatch.output import own_notes
from dgawatch.pages.records import record_table
from models.channels import CHANNELS
from models.errors import DgawatchError
from models.verdicts import Status
from stream.stores.changes import Change

routes = flask.Blueprint("loads", __name__)

LARGEST_FILE_BYTES = 32 * 2**20
KEPT_SECONDS = 3600
UPLOAD_KEY = "dgawatch:upload:"


class Upload(msgspec.Struct):
    """A form's fields, beside the file."""

    reason: str = ""
    lab: bool | None = None
    new_names: bool = False
    transformer: str | None = None
    date_order: DateOrder | None = None
    compartment: Literal["main", "tap_changer", "selector"] | None = None
    sheet: str | None = None
    timezone: str | None = None
    column: str = ""
    """A NAME=HEADER on each line."""
    encoding: str = "utf-8"
    decimal: DecimalMark | None = None
    gas_unit: GasUnit | None = None
    dash_is_zero: bool = False
    confirm: str = ""
    """What the dry run gave, to load the same file with the same choices."""


Sample: Any = msgspec.defstruct(
    "Sample",
    [
        ("transformer", str),
        ("date", date),
        *((channel.name, float | None, None) for channel in CHANNELS),
        ("new_names", bool, False),
        ("reason", str, ""),
    ],
    forbid_unknown_fields=True,
)


class Load(TypedDict):
    """A dry run has a `confirm` to send to `upload`. A load has a `change`, unless it was empty."""

    confirm: str | None
    change: Change | None
    units: list[UnitLoad]
    notes: list[str]


@routes.post("/upload")
@routes.post("/api/upload")
@described("Try a `file`, or `confirm` a dry run", Load, body=Upload, is_upload=True)
@needs(Role.operator, largest_bytes=LARGEST_FILE_BYTES)
def upload() -> ResponseReturnValue:
    """A file gets a dry run, and is kept for an hour. `confirm` then loads it."""
    asked, client = sent(Upload, as_form=True), console().store.client
    if asked.confirm:
        if not (kept := client.getdel(UPLOAD_KEY + asked.confirm)):  # Two clicks make one load.
            raise DgawatchError(
                "That dry run is over an hour old, or has been loaded. Data lists each load."
            )
        try:
            return _load(*msgspec.msgpack.decode(kept, type=tuple[str, bytes, Upload]))
        except Exception:
            client.set(UPLOAD_KEY + asked.confirm, kept, ex=KEPT_SECONDS)
            raise
    if not (file := flask.request.files.get("file")):
        raise DgawatchError("Choose a file, and send it as the form field `file`.")
    return _try(secure_filename(file.filename or "") or "upload", file.read(), asked)


@routes.post("/sample")
@routes.post("/api/sample")
@described("Try one laboratory sample", Load, body=Sample)
@needs(Role.operator)
def typed_sample() -> ResponseReturnValue:
    """It takes a file's path, so that it is checked, tried and undone as one is."""
    sample = sent(Sample)
    values = {c.name: value for c in CHANNELS if (value := getattr(sample, c.name)) is not None}
    if not values:
        raise DgawatchError("A sample needs at least one value.")
    row = {"transformer": sample.transformer, "date": sample.date} | values
    csv.writer(text := io.StringIO()).writerows([row, row.values()])
    choices = Upload(reason=sample.reason, lab=True, new_names=sample.new_names)
    return _try("typed-sample.csv", text.getvalue().encode(), choices)


def _try(name: str, content: bytes, choices: Upload) -> ResponseReturnValue:
    answer = _load(name, content, choices, confirm := secrets.token_hex(16))
    kept = msgspec.msgpack.encode((name, content, choices))
    console().store.client.set(UPLOAD_KEY + confirm, kept, ex=KEPT_SECONDS)
    return answer


def _load(name: str, content: bytes, choices: Upload, confirm: str = "") -> ResponseReturnValue:
    """With `confirm`, it is the dry run."""
    settings = console().settings
    given = {field.name: getattr(choices, field.name) for field in fields(ReadOptions)}
    given["column"] = [line.strip() for line in choices.column.splitlines() if line.strip()]
    options = ReadOptions(**given)
    how = {"dry_run": bool(confirm), "new_names": choices.new_names}
    with TemporaryDirectory() as folder, own_notes() as notes:
        (path := Path(folder, name[-100:])).write_bytes(content)
        try:
            change, loads = load_history(
                settings, path, options, author(), choices.reason, speed=None, **how
            )
        except DgawatchError as error:
            raise type(error)(str(error).replace(f"{folder}/", "")) from None
    said = [note.replace(f"{folder}/", "") for note in notes]
    if is_api():
        return as_json(Load(confirm=confirm or None, change=change, units=loads, notes=said))
    moved = [load for load in loads if load.status_after != load.status_before]
    worst_first = sorted(loads, key=lambda load: -Status[load.status_after or "normal"])
    listed = record_table(list(map(asdict, worst_first)), console().clock, has_links=not confirm)
    totals = {"added": sum(load.added for load in loads), "units": len(loads), "moved": len(moved)}
    shown = {"confirm": confirm, "change": change, "listed": listed, "notes": said}
    return page("Load", part("load.html", name=name, **shown, **totals))
