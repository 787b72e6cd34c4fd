"""Subscribe to a monitor's values on an OPC UA server. Nothing is written or called."""

import asyncio
import logging
import re
from contextlib import suppress
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NoReturn

from stream.sources.feeds import Feed, Text
from stream.sources.points import Point
from stream.sources.recorder import Recorder, Unreadable, cause_of

if TYPE_CHECKING:
    from asyncua import Client, ua

# It would log every failed attempt, with a traceback. The recorder logs each change once.
logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)

PUBLISH_MS = 500
QUEUED_CHANGES = 100
SESSION_MS = 60_000


class OpcUaFeed(Feed, frozen=True, kw_only=True):
    LISTED_IN: ClassVar[str] = "nodes"

    url: Text
    nodes: dict[str, Text]
    security: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss", "none"] = (
        "Basic256Sha256"
    )
    server_certificate_file: Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"opc\.tcp://[^@\s]+", self.url):
            raise ValueError("`url` must be like opc.tcp://HOST:4840, with no login in it")
        if self.security != "none" and not (self.certificate_file and self.server_certificate_file):
            raise ValueError(
                "give `certificate_file`, `key_file` and `server_certificate_file`, "
                'or else security = "none"'
            )

    @property
    def where(self) -> str:
        return self.url

    @property
    def addresses(self) -> dict[str, str]:
        return self.nodes

    async def listen(self, recorder: Recorder) -> NoReturn:
        from asyncua import Client  # It takes most of a second, which other sources are spared.

        client = Client(self.url, timeout=self.timeout_seconds)
        client.session_timeout = SESSION_MS
        changes: asyncio.Queue[list[Point] | Exception] = asyncio.Queue()
        watching = asyncio.create_task(self._watch(client, changes))
        is_first = True
        try:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(0.25):
                        waiting = [await changes.get()]
                    waiting += [changes.get_nowait() for _ in range(changes.qsize())]
                    received = [change for change in waiting if isinstance(change, list)]
                    if is_first and received:
                        recorder.connected(missed_nothing=True)  # Every value has been read anew.
                        recorder.report("")
                        is_first = False
                    recorder.receive(*received)
                    for error in (change for change in waiting if isinstance(change, Exception)):
                        raise Unreadable(f"cannot read {self.url} ({cause_of(error)})")
                if not is_first:
                    recorder.settle()
        finally:
            watching.cancel()
            with suppress(Exception):
                await asyncio.wait_for(client.disconnect(), self.timeout_seconds)

    async def _watch(self, client: Client, changes: asyncio.Queue[list[Point] | Exception]) -> None:
        try:
            await self._connect(client)
            nodes = {
                channel: client.get_node_from_string(await _node_id(client, node))
                for channel, node in self.nodes.items()
            }

            async def read(held: bool) -> None:
                values = await client.read_attributes(list(nodes.values()))
                found = dict(zip(nodes, values, strict=True))
                # A wrong node for water, temperature or load must not cost the gases.
                for gas in sorted(self.rules.gases):
                    if (status := found[gas].StatusCode) and status.name in _MISTAKES:
                        raise Unreadable(f"{self.nodes[gas]} gives {status.name}")
                changes.put_nowait([self._point(*pair, held) for pair in found.items()])

            channels = {node.nodeid: channel for channel, node in nodes.items()}
            unheard = set(channels)

            class Handler:
                def datachange_notification(_, node: Any, value: Any, data: Any) -> None:
                    # Each node's first notification is only its present value.
                    held = node.nodeid in unheard
                    unheard.discard(node.nodeid)
                    changes.put_nowait(
                        [self._point(channels[node.nodeid], data.monitored_item.Value, held)]
                    )

                def status_change_notification(_, status: Any) -> None:
                    changes.put_nowait(Unreadable(f"the subscription ended: {status.Status.name}"))

            await read(held=True)
            subscription = await client.create_subscription(PUBLISH_MS, Handler())
            results = await subscription.subscribe_data_change_many(
                list(nodes.values()), queuesize=QUEUED_CHANGES
            )
            for channel, result in zip(nodes, results, strict=True):
                if channel in self.rules.gases and not isinstance(result, int):
                    raise result
            # A subscription tells only of changes, and a steady monitor must not look silent.
            checks = max(1, round(self.cycle_hours * 3600 / 4))
            while True:
                for _ in range(checks):
                    await asyncio.sleep(1)
                    await client.check_connection()
                await read(held=False)
        # The library raises errors of many kinds, and none may stop the other sources.
        except Exception as error:
            changes.put_nowait(error)

    async def _connect(self, client: Client) -> None:
        from asyncua.ua import uaerrors

        await self._secure(client)
        try:
            await client.connect()
        except (
            uaerrors.BadCertificateUntrusted,
            uaerrors.BadSecurityChecksFailed,
            # These are what node-opcua's refusals come to: of our certificate, and of a wrong one.
            AssertionError,
            uaerrors.BadTcpInternalError,
        ):
            raise Unreadable(
                "it refused the secure channel: have it trust `certificate_file`, "
                "and check `security` and `server_certificate_file`"
            ) from None

    async def _secure(self, client: Client) -> None:
        from asyncua.crypto import security_policies, uacrypto
        from cryptography import x509

        if self.username:
            client.set_user(self.username)
            client.set_password(self.password() or "")
        if self.security == "none":
            return
        assert self.certificate_file and self.key_file
        own = await uacrypto.load_certificate(self.certificate_file)
        names = own.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        for uri in names.get_values_for_type(x509.UniformResourceIdentifier):
            client.application_uri = uri  # Servers refuse one that the certificate does not have.
        await client.set_security(
            getattr(security_policies, f"SecurityPolicy{self.security}"),
            self.certificate_file,
            self.key_file,
            server_certificate=str(self.server_certificate_file),
        )

    def _point(self, channel: str, found: ua.DataValue, held: bool) -> Point:
        is_good = found.Value is not None and (not found.StatusCode or found.StatusCode.is_good())
        value = self.value(channel, found.Value.Value) if is_good and found.Value else None
        time = found.SourceTimestamp and found.SourceTimestamp.replace(tzinfo=UTC)
        # With no time of its own, a value is as current as one polled over Modbus.
        return Point(channel, value, time, held and time is not None)


_MISTAKES = (
    "BadNodeIdUnknown",
    "BadNodeIdInvalid",
    "BadAttributeIdInvalid",
    "BadNotReadable",
    "BadUserAccessDenied",
)


async def _node_id(client: Client, node: str) -> str:
    """A namespace's number may change when its server restarts, so its URI can be given instead."""
    if match := re.fullmatch(r"nsu=(.+?);([isgb]=.*)", node):
        return f"ns={await client.get_namespace_index(match[1])};{match[2]}"
    return node
