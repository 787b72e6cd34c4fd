"""What the sources that are asked for their present values have in common."""

import asyncio
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from importlib.util import find_spec
from typing import Annotated, Any, ClassVar, NoReturn
from weakref import WeakValueDictionary

from msgspec import Meta

from stream.sources import points
from stream.sources.feeds import Feed, Text
from stream.sources.points import Point
from stream.sources.recorder import Recorder, Unreadable, cause_of


class _Line:
    """Devices allow few connections, so the monitors behind one take turns on one."""

    def __init__(self) -> None:
        self.turn, self.closing = asyncio.Lock(), AsyncExitStack()
        self.connection: Any = None

    async def close(self) -> None:
        self.connection = None
        await self.closing.aclose()


_lines: WeakValueDictionary[tuple[object, ...], _Line] = WeakValueDictionary()


class PolledFeed(Feed, frozen=True, kw_only=True):
    EXTRA: ClassVar[str]
    """The name of both dgawatch's extra and the library's module."""
    STAYS_CONNECTED: ClassVar[bool]
    LISTED_IN: ClassVar[str] = "points"

    host: Text
    poll_seconds: Annotated[float, Meta(gt=0, le=1800)] = 10

    def connect(self) -> AbstractAsyncContextManager[Any]:
        raise NotImplementedError

    async def read(self, connection: Any) -> list[Point]:
        """Return a point for each channel that the device has."""
        raise NotImplementedError

    def __post_init__(self) -> None:
        super().__post_init__()
        if 2 * self.poll_seconds > self.settle_seconds:
            raise ValueError(
                "`poll_seconds` may be at most half of `settle_seconds`, "
                "or one measurement could be taken as two"
            )

    def with_port(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    async def listen(self, recorder: Recorder) -> NoReturn:
        if not find_spec(self.EXTRA):
            raise Unreadable(f"it needs the `{self.EXTRA}` extra, as docs/monitors.md shows")
        key = asyncio.get_running_loop(), self.where, self.password_file, self.certificate_file
        line = _lines.setdefault(key, _Line())
        try:
            found = await self._poll(line)
            recorder.connected(missed_nothing=True)  # Every value has been read anew.
            while True:
                absent = sorted(self.channels - {point.channel for point in found})
                listed = ", ".join(f"{self.addresses[name]} ({name})" for name in absent)
                if not found:
                    raise Unreadable(f"{self.where} has no point {listed}")
                found += [Point(channel, None) for channel in absent]
                recorder.receive(points.news(recorder.latest, found))
                recorder.report(listed and f"{self.where} has no point {listed}")
                await asyncio.sleep(self.poll_seconds)
                found = await self._poll(line)
        finally:
            if not line.turn.locked():
                await line.close()

    async def _poll(self, line: _Line) -> list[Point]:
        async with line.turn:
            stays_open = False
            try:
                async with asyncio.timeout(self.timeout_seconds):
                    if line.connection is None:
                        line.connection = await line.closing.enter_async_context(self.connect())
                    found = await self.read(line.connection)
                stays_open = self.STAYS_CONNECTED
                return found
            # The libraries raise errors of many kinds, and none may stop the other sources.
            except Exception as error:
                raise Unreadable(f"cannot read {self.where} ({cause_of(error)})") from None
            finally:
                if not stays_open:
                    await line.close()
