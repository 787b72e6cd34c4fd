"""A whole deployment on one machine, as `up` and `demo` run it."""

import json
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from dgawatch.access.directory import UP_SCRAPER, Directory
from dgawatch.access.tls import check_tls
from dgawatch.actions.fleet_at_start import FleetFile, fleet_at_start
from dgawatch.actions.following import on_new_settings
from dgawatch.output import say
from dgawatch.settings import (
    CONNECTION_FILE,
    KAFKA_LOGIN,
    SERVER_ADDRESSES,
    configured_values,
    data_dir,
    has_settings_file,
)
from dgawatch.stack.data_folder import require_whole, sole_use
from dgawatch.stack.local_stack import SERVERS, LocalStack
from dgawatch.stack.ports import answers, require_free
from dgawatch.stack.servers import write_private
from grafana.prometheus import TOKEN_FILE
from models.errors import DgawatchError
from stream.kafka.topics import ensure_topics
from stream.paging.routing import read_routing
from stream.settings import Settings
from stream.stores.model_store import restore_model
from stream.stores.redis_client import connect_redis
from stream.stores.state_store import StateStore

PATIENCE_SECONDS = 180
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
NOBODY_IS_TOLD = """
************************************************************************
WARNING: notify_url is not set, so NOBODY WILL BE TOLD OF AN ALARM.
Set it to a webhook or e-mail address in dgawatch.toml and start again.
************************************************************************
"""


class Stopped(BaseException):
    """The user or the system has asked us to stop."""


def run_up(settings: Settings, workers: int) -> None:
    if theirs := [name for name in SERVER_ADDRESSES if name in configured_values()]:
        raise DgawatchError(
            f"`up` runs its own servers, but your settings give {' and '.join(theirs)}. Remove "
            "that (kafka_port and the like move the servers), or run `dgawatch worker` and the "
            "other services against your own servers."
        )
    own_login = {*KAFKA_LOGIN, "kafka_sasl_mechanism"} & configured_values().keys()
    if own_login or settings.replicas != 1:
        raise DgawatchError(
            "`up` runs one broker on loopback, and makes its password. Remove replicas, "
            "kafka_security, kafka_sasl_mechanism, kafka_username and kafka_password."
        )
    folder = data_dir(settings)
    with until_stopped(), sole_use(folder):
        require_whole(folder)
        fleet_file = fleet_at_start(settings)
        polls = bool(fleet_file.monitors)
        _refuse_wrong_folder(folder, _services(settings, polls))
        with deployed(LocalStack(folder, settings), workers, polls) as stack:
            kafka = stack.settings.kafka_servers
            say(f"Readings go to Kafka at {kafka}, with the login in {CONNECTION_FILE}.")
            say(f"Data and logs: {folder}")
            say(_fleet_summary(settings.fleet_file, fleet_file))
            if not read_routing(settings).addresses:
                say(NOBODY_IS_TOLD)
            say(f"dgawatch is up at {settings.pages_url} and Ctrl-C stops it.")
            stay()


def _refuse_wrong_folder(folder: Path, services: Iterable[str]) -> None:
    """There `up` finds no dgawatch.toml, and would run the real data without paging or polling."""
    last_run = folder / CONNECTION_FILE
    if has_settings_file() or not last_run.exists():
        return
    if lost := set(json.loads(last_run.read_text()).get("services", ())) - {*services}:
        raise DgawatchError(
            f"There is no dgawatch.toml here, and {folder} was last run with "
            f"{' and '.join(sorted(lost))}. Start in the folder that has that file, or name it in "
            "DGAWATCH_CONFIG. To run without, make an empty dgawatch.toml."
        )


def _fleet_summary(path: Path | None, file: FleetFile) -> str:
    if not path:
        return "fleet_file is not set, so every limit is the default and no monitor is polled."
    listed, polled = len(file.fleet.transformers), len(file.monitors)
    return f"{path} lists {listed:,} transformer(s), with {polled:,} monitor(s) to poll."


def stay() -> NoReturn:
    while True:
        time.sleep(1)


@contextmanager
def until_stopped() -> Iterator[None]:
    """Leave the block quietly, with all its cleaning up, on Ctrl-C, SIGTERM or a hang-up."""

    def stop(*_: object) -> NoReturn:
        _ignore_stop_signals()
        raise Stopped

    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, stop)
    with suppress(Stopped):
        yield


def _ignore_stop_signals() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)


@contextmanager
def deployed(stack: LocalStack, workers: int, polls: bool = False) -> Iterator[LocalStack]:
    """Start every server and service, and keep them running until the block ends."""
    settings = stack.settings
    services = _services(settings, polls)
    require_free("serve_port", settings.serve_port, settings.serve_host)
    stack.prepare(*SERVERS)
    write_connection_file(stack, list(services))
    with ExitStack() as cleanup:
        cleanup.enter_context(stack)
        cleanup.callback(say, "Stopping...")
        cleanup.callback(_ignore_stop_signals)
        say("Starting Kafka, Redis, PostgreSQL and Prometheus...")
        # Workers go first, to compile the engine while the servers start.
        for number in range(1, workers + 1):
            stack.start_service(f"worker-{number}", ["worker"])
        stack.start_servers(*SERVERS)
        restore_model(settings)
        ensure_topics(settings)
        Directory(settings).admit_scraper((stack.folder / TOKEN_FILE).read_text(), UP_SCRAPER)
        say(f"Starting {workers} worker(s), {', '.join(services)}...")
        for name, arguments in services.items():
            stack.start_service(name, arguments)
        cleanup.enter_context(repeating(stack.supervise, 0.5))
        on_new_settings(settings, lambda: _follow_monitors(stack))
        wait_until(lambda: _is_working(settings), f"the worker and pages (see {stack.folder}/logs)")
        yield stack


def write_connection_file(stack: LocalStack, services: Sequence[str] = ()) -> None:
    addresses = {name: getattr(stack.settings, name) for name in SERVER_ADDRESSES + KAFKA_LOGIN}
    connection = {"format": 1, "settings": addresses, "services": services}
    write_private(stack.folder / CONNECTION_FILE, json.dumps(connection))


def _services(settings: Settings, polls: bool) -> dict[str, list[str]]:
    """Return what to run besides workers, refusing now what would stop a service later."""
    check_tls(settings)
    services = {"archive": ["archive"], "serve": ["serve"], "retrain": ["retrain", "--schedule"]}
    if read_routing(settings).addresses:
        services["notify"] = ["notify"]
    if polls:
        services["poll"] = ["poll"]
    return services


def _follow_monitors(stack: LocalStack) -> None:
    """`poll` follows the fleet file by itself, but not to its first monitor or past its last."""
    stack.want_service("poll", ["poll"] if fleet_at_start(stack.settings).monitors else None)


def _is_working(settings: Settings) -> bool:
    with connect_redis(settings) as client:
        return bool(StateStore(client).workers()) and answers(settings.serve_port)


@contextmanager
def repeating(action: Callable[[], object], pause_seconds: float) -> Iterator[None]:
    """Do this again and again in the background, until the block ends."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(pause_seconds):
            action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise DgawatchError(f"Waited {PATIENCE_SECONDS} s in vain for {what}.")
        time.sleep(0.2)
