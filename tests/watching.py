"""What the tests of metrics, rules, dashboards and paging share."""

import email
import email.policy
import json
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import msgspec
import yaml
from aiosmtpd.controller import Controller
from confluent_kafka import Consumer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from dgawatch.stack.ports import free_port
from grafana.prometheus import write_prometheus_config
from models.units import Fleet, UnitSettings
from stream.handling.reports import engine_report
from stream.kafka import topics
from stream.kafka.clients import consumer_config
from stream.kafka.topics import home_partition
from stream.messages import AlertMessage
from stream.patience import patiently
from stream.stores.fleet_view import keys_of, read_overview, read_units
from stream.stores.redis_client import connect_redis
from stream.stores.state_store import StateStore
from stream.worker.processor import Processor

HEALTHY = {"h2": 20, "ch4": 10, "c2h6": 8, "c2h4": 5, "co": 200, "co2": 2000}
HOSTILE_NAME = "<b>\"T1'; -- \\ {{ $x }}"


def alert_message(id, transformer="north-t1", **changes):
    alarm = AlertMessage(
        id=id,
        namespace="live",
        transformer=transformer,
        time=datetime(2026, 3, 1, 8, tzinfo=UTC),
        kind="acetylene",
        state="firing",
        status="alarm",
        fault="D2",
        reasons=["C2H2 rose from 0 to 12 ppm.", "Take a sample today."],
        pages=True,
        revision=1,
    )
    return msgspec.structs.replace(alarm, **changes)


def alert_report(id, transformer="north-t1", site="", **changes):
    return engine_report(alert_message(id, transformer, **changes), Fleet(UnitSettings(site=site)))


class Site:
    """A worker's own code on the real servers, handed its readings directly."""

    def __init__(self, settings, fleet=None):
        self.settings, self.fleet = settings, fleet or Fleet()
        self.store = StateStore(connect_redis(settings))
        self.start = datetime.now(UTC)
        self._processor = Processor(settings, self.fleet)
        self._processor.refresh()
        for partition in range(settings.partitions):
            patiently(partial(self._processor.ensure_states, partition, 0))

    def send(self, transformer, *hours_ago, **fields):
        """Send a reading for each of `hours_ago`, healthy except as `fields` say."""
        readings = [
            # Exactly repeated values would be taken for a frozen monitor.
            {gas: ppm + hours % 7 / 10 for gas, ppm in HEALTHY.items()}
            | {"c2h2": 0, "transformer": transformer, "time": self.start - timedelta(hours=hours)}
            | fields
            for hours in hours_ago
        ]
        self.send_message(transformer, msgspec.json.encode(readings))

    def send_message(self, transformer, value):
        partition = home_partition(transformer, self.settings.partitions)
        offset = self.store.progress(partition).offset
        record = SimpleNamespace(offset=offset, timestamp=int(time.time() * 1000), value=value)
        self._processor.process({partition: [record]})

    def close(self, transformer):
        event = {"transformer": transformer, "time": datetime.now(UTC), "source": "close"}
        self.send_message(transformer, msgspec.json.encode(event | {"remark": "Ana: repaired"}))


def published(settings, topic):
    ends = {tp: end for tp, end in topics.end_offsets(settings).items() if tp.topic == topic}
    with closing(Consumer(consumer_config(settings, "reader"))) as consumer:
        consumer.assign([TopicPartition(*tp, 0) for tp in ends])
        return [json.loads(consumer.poll(30).value()) for _ in range(sum(ends.values()))]


def samples(text):
    families = text_string_to_metric_families(text)
    return [sample for family in families for sample in family.samples]


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        page = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.attempts.append((self.path, self.headers))
        status = self.server.status(page)
        if status == 200:
            self.server.pages.append(page)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def do_GET(self):
        body = self.server.scrape()
        self.send_response(503 if body is None else 200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


@contextmanager
def endpoint():
    """Run a webhook that keeps `.pages`, and answers any GET with `.scrape()`, on loopback."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.address = f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.address}/hook"
        server.attempts, server.pages = [], []
        server.titles = lambda: [page["title"] for page in server.pages]
        server.status, server.scrape = lambda page: 200, lambda: b""
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Mailbox(list):
    answer = "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.append((envelope.rcpt_tos, mail))
        return self.answer


@contextmanager
def mail_server():
    """Run a mail server on loopback, and yield the list of what it receives."""
    box = Mailbox()
    server = Controller(box, hostname="127.0.0.1", port=free_port(), server_hostname="mail.test")
    box.url = f"mailto://127.0.0.1:{server.port}"
    server.start()
    try:
        yield box
    finally:
        server.stop()


@contextmanager
def running_prometheus(program, folder, target):
    """Yield the URL of a Prometheus with the real rules, less their minutes of waiting."""
    config = write_prometheus_config(folder, target, every_seconds=1)
    rules = yaml.safe_load((folder / "rules.yml").read_text())
    for rule in rules["groups"][0]["rules"]:
        rule["for"] = "0m"
    (folder / "rules.yml").write_text(yaml.safe_dump(rules))
    address = f"127.0.0.1:{free_port()}"
    options = [f"--config.file={config}", f"--web.listen-address={address}", "--log.level=warn"]
    with subprocess.Popen([program, *options, f"--storage.tsdb.path={folder / 'tsdb'}"]) as server:
        try:
            yield f"http://{address}"
        finally:
            server.kill()


def read_fleet(store, fleet, now):
    """Every transformer that is not retired, in full."""
    return read_units(store, fleet, now, keys_of(read_overview(store, fleet, now).units))
