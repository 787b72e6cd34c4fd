"""What every route works with."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import flask
import msgspec
from flask.typing import ResponseReturnValue

from dgawatch.access.directory import Directory
from dgawatch.actions.posting import Intake
from dgawatch.actions.stages import Stages
from models.errors import DgawatchError
from models.units import Fleet
from stream.handling.alert_list import AlertList
from stream.metrics.exporter import Exporter
from stream.patience import OUTAGES
from stream.settings import Settings
from stream.site_clock import site_clock
from stream.stores.fleet_store import LiveFleet
from stream.stores.fleet_view import Overview, read_overview
from stream.stores.redis_client import connect_redis
from stream.stores.state_store import StateStore, StatesUnavailable

PLAIN_TEXT = {"Content-Type": "text/plain; charset=utf-8"}


class Console:
    def __init__(self, settings: Settings, fleet: Fleet) -> None:
        self.settings, self.clock = settings, site_clock(settings.timezone)
        self.store = StateStore(connect_redis(settings))
        self._fleet = LiveFleet(self.store.client, fleet)
        self.directory = Directory(settings)
        self.alerts = AlertList(settings, self._fleet)
        self.intake = Intake(settings)
        self.stages = Stages(settings, self.store)
        self.exporter = Exporter(settings, fleet)

    @property
    def fleet(self) -> Fleet:
        return self._fleet()

    def overview(self) -> Overview:
        return read_overview(self.store, self.fleet, time.time())


def console() -> Console:
    return flask.current_app.extensions["dgawatch"]


def is_api() -> bool:
    return flask.request.path.startswith("/api/")


def as_json(value: object, status: int = 200) -> ResponseReturnValue:
    return msgspec.json.encode(value), status, {"Content-Type": "application/json"}


def asked[Shape](shape: type[Shape]) -> Shape:
    """Return the filled-in parameters of the address as this `msgspec.Struct`."""
    filled = {name: value for name, value in flask.request.args.items() if value}
    try:
        return msgspec.convert(filled, shape, strict=False)
    except msgspec.ValidationError as error:
        flask.abort(400, f"The address is not as expected: {error}.")


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    """Otherwise any failure of a GET is taken for a server's."""
    try:
        yield
    except (*OUTAGES, StatesUnavailable):
        raise
    except DgawatchError as error:
        flask.abort(400, str(error))


def sent(shape: Any, as_form: bool = False) -> Any:
    """Return the request's JSON, or a form's filled-in fields, as this `msgspec.Struct`."""
    try:
        if is_api() and not as_form:
            return msgspec.json.decode(flask.request.get_data() or b"{}", type=shape)
        form = flask.request.form
        filled = {name: form[name] for name in shape.__struct_fields__ if form.get(name)}
        return msgspec.convert(filled, shape, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DgawatchError(f"The request is not as expected: {error}.") from None
