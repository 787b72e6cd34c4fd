"""Subscribe to a monitor's topics on an MQTT broker. Nothing is published."""

import asyncio
import hashlib
import json
import logging
import socket
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NoReturn

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion

from stream.settings import Port
from stream.sources.feeds import CHANNEL_NAMES, Feed, Text
from stream.sources.points import Point
from stream.sources.recorder import Recorder, Unreadable
from stream.zones import zone_named

# It would log every failed attempt. The recorder logs each change once.
logging.getLogger("paho").setLevel(logging.CRITICAL)

MAX_PAYLOAD_BYTES = 64 * 1024
KEEPALIVE_SECONDS = 30
AT_LEAST_ONCE = 1
MESSAGES_PER_WRITE = 100
GOOD = ("good", "ok", "true", "192")
USUAL_FIELDS = {
    "time": ("time", "timestamp", "ts", "t"),
    "quality": ("quality", "q"),
    "value": ("value", "v"),
}
ABSENT = object()


class MqttFeed(Feed, frozen=True, kw_only=True):
    host: Text
    port: Port | None = None
    tls: bool = True
    ca_file: Path | None = None
    client_id: str = ""
    topic: str = ""
    """Where each message is a JSON object with several gases."""
    topics: dict[str, Text] = {}  # noqa: RUF012
    fields: dict[str, Text] = {}  # noqa: RUF012
    """Where in an object a channel, `time`, `quality` or `value` is, if not under that name."""
    timezone: str = ""
    """Of times that name none."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.topic) == bool(self.topics):
            raise ValueError("give either `topic`, or `topics` with one for each gas")
        if set("+#") & set("".join([self.topic, *self.topics.values()])):
            raise ValueError("a topic with + or # could mix several transformers")
        if self.timezone and not zone_named(self.timezone):
            raise ValueError(f"`timezone` is {self.timezone!r}, and not such as Europe/Madrid")
        if not self.tls and (self.ca_file or self.certificate_file):
            raise ValueError("certificates need `tls`")

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.tls else 1883)

    @property
    def where(self) -> str:
        return "{}:{}".format(*self.address)

    @property
    def addresses(self) -> dict[str, str]:
        own = {name: field for name, field in self.fields.items() if name not in USUAL_FIELDS}
        return self.topics or {name: f"{self.topic} {field}" for name, field in own.items()}

    @property
    def origins(self) -> list[tuple[object, ...]]:
        return super().origins or [(self.where, self.topic)]

    async def listen(self, recorder: Recorder) -> NoReturn:
        inbox: list[paho.MQTTMessage] = []
        try:
            client = self._client(recorder, inbox)
            await asyncio.to_thread(client.connect, *self.address, KEEPALIVE_SECONDS)
        except (OSError, ValueError) as error:
            raise Unreadable(f"cannot connect to {self.where} ({error})") from None
        # Paho's own loop would take a thread for each monitor, and fail past 1,024 sockets.
        loop, ready, line = asyncio.get_running_loop(), asyncio.Event(), client.socket()
        assert isinstance(line, socket.socket)
        # A broker sends few messages ahead of our acknowledgements, so none may be held back.
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        descriptor = line.fileno()
        loop.add_reader(descriptor, ready.set)
        try:
            while not (
                self._take(client, inbox, recorder) or client.loop_write() or client.loop_misc()
            ):
                if not (isinstance(line, ssl.SSLSocket) and line.pending()):
                    ready.clear()
                    try:
                        async with asyncio.timeout(0.25):  # `wait_for` can swallow a cancellation.
                            await ready.wait()
                    except TimeoutError:
                        recorder.settle()
            raise Unreadable(f"{self.where} closed the connection")
        finally:
            loop.remove_reader(descriptor)
            client.disconnect()
            line.close()

    @property
    def _subscribed(self) -> list[str]:
        return sorted({self.topic, *self.topics.values()} - {""})

    def _take(self, client: paho.Client, inbox: list[paho.MQTTMessage], recorder: Recorder) -> int:
        """Put the waiting messages on disk, then acknowledge them. Return paho's error, if any."""
        count = 0
        while not (error := client.loop_read()) and count < len(inbox) < MESSAGES_PER_WRITE:
            count = len(inbox)
        if ours := [message for message in inbox if message.topic in self._subscribed]:
            found = [self.points_in(m.topic, m.payload, m.retain) for m in ours]
            recorder.receive(*(points for points, _ in found))
            for _, problem in found:
                recorder.report(problem)
        for message in inbox:
            client.ack(message.mid, message.qos)
        inbox.clear()
        return error

    def _client(self, recorder: Recorder, inbox: list[paho.MQTTMessage]) -> paho.Client:
        topics = self._subscribed
        # The broker keeps our messages under this name. A check must not take them.
        digest = hashlib.sha256(repr((recorder.transformer, topics)).encode()).hexdigest()
        name = "" if recorder.is_check else self.client_id or f"dgawatch{digest[:15]}"
        client = paho.Client(
            CallbackAPIVersion.VERSION2, name, clean_session=recorder.is_check, manual_ack=True
        )
        client.connect_timeout = self.timeout_seconds
        if self.username:
            client.username_pw_set(self.username, self.password())
        if self.tls:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.certificate_file:
                context.load_cert_chain(self.certificate_file, self.key_file, password="")
            client.tls_set_context(context)

        def on_connect(_: Any, __: Any, flags: paho.ConnectFlags, code: Any, ___: Any) -> None:
            if code.is_failure:
                raise Unreadable(f"{self.host} refused the connection: {code}")
            recorder.connected(missed_nothing=flags.session_present)
            client.subscribe([(topic, AT_LEAST_ONCE) for topic in topics])

        def on_subscribe(_: Any, __: Any, ___: int, codes: list[Any], ____: Any) -> None:
            if any(code.is_failure for code in codes):
                raise Unreadable(f"{self.host} refused the subscription")
            recorder.report("")

        client.on_connect, client.on_subscribe = on_connect, on_subscribe
        client.on_message = lambda _, __, message: inbox.append(message)
        return client

    def points_in(
        self, topic: str, payload: bytes | bytearray, retained: bool
    ) -> tuple[list[Point], str]:
        """Return a message's points, and what is wrong with it."""
        try:
            message = json.loads(payload) if len(payload) <= MAX_PAYLOAD_BYTES else None
        except ValueError, RecursionError:
            message = None
        if self.topics:
            found = {channel: message for channel, own in self.topics.items() if own == topic}
        else:
            found = {name: self._field(message, name) for name in self.channels or CHANNEL_NAMES}
        points, problem = [], ""
        for channel, item in found.items():
            if item is not ABSENT:
                # A value may be an object with a time and a quality of its own.
                time, quality = (
                    next(
                        (
                            v
                            for part in (item, message)
                            if (v := self._field(part, name)) is not ABSENT
                        ),
                        None,
                    )
                    for name in ("time", "quality")
                )
                raw = self._field(item, "value") if isinstance(item, dict) else item
                is_good = quality is None or str(quality).lower() in GOOD
                value = self.value(channel, raw) if is_good else None
                stamp = _time(time, self.timezone)
                points.append(Point(channel, value, stamp, retained))
                if time and not stamp:
                    problem = (
                        f"the times on {topic} have no zone or cannot be read, so times of "
                        "arrival are used; check `timezone`"
                    )
        return points, problem if points else f"a message on {topic} has no gas; check `fields`"

    def _field(self, message: Any, name: str) -> Any:
        paths = [self.fields[name]] if name in self.fields else USUAL_FIELDS.get(name, [name])
        return next(
            (found for path in paths if (found := _at(message, path.lower())) is not ABSENT), ABSENT
        )


def _at(message: Any, path: str) -> Any:
    """Return what a path such as "gases.h2" leads to. A key may have dots in it, and any case."""
    for key, item in message.items() if isinstance(message, dict) else ():
        if key.lower() == path:
            return item
        if path.startswith(f"{key.lower()}."):
            return _at(item, path[len(key) + 1 :])
    return ABSENT


def _time(written: Any, timezone: str) -> datetime | None:
    """Read ISO 8601, or Unix time in any unit. Without a zone, a time could be hours out."""
    with suppress(TypeError, ValueError, OverflowError, OSError):
        count = float(written)
        per_second = next((unit for unit in (1, 1e3, 1e6) if count < 1e10 * unit), 1e9)
        return datetime.fromtimestamp(count / per_second, UTC)
    with suppress(TypeError, ValueError, OverflowError):
        time = datetime.fromisoformat(written)
        zone = time.tzinfo or zone_named(timezone)
        return time.replace(tzinfo=zone).astimezone(UTC) if zone else None
    return None
