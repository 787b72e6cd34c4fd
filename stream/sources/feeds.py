"""What the sources that send us their values have in common: settings, and staying connected."""

import asyncio
import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NoReturn

import msgspec
from msgspec import Meta

from models.channels import CHANNELS
from models.gases import GASES
from stream.sources.points import RANGES, Rules
from stream.sources.recorder import Measurement, Recorder, Unreadable

RECONNECT_SECONDS = 2
CHANNEL_NAMES = tuple(channel.name for channel in CHANNELS)
Text = Annotated[str, Meta(min_length=1, max_length=1000)]


class Feed(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A monitor's entry in the fleet file. Secrets are in files of their own."""

    cycle_hours: Annotated[float, Meta(gt=0, le=168)]
    settle_seconds: Annotated[float, Meta(gt=0, le=3600)] = 60
    continuous: frozenset[Literal[GASES]] = frozenset()  # type: ignore[valid-type]
    scale: dict[Literal[CHANNEL_NAMES], Annotated[float, Meta(gt=0)]] = {}  # type: ignore[valid-type]
    missing: tuple[float, ...] = ()
    timeout_seconds: Annotated[float, Meta(gt=0, le=60)] = 10
    username: str = ""
    password_file: Path | None = None
    certificate_file: Path | None = None
    key_file: Path | None = None

    LISTED_IN: ClassVar[str] = ""
    """The setting that must list its gases, if one must."""

    def __post_init__(self) -> None:
        if unknown := self.channels - RANGES.keys():
            raise ValueError(f"{min(unknown)!r} is none of {', '.join(RANGES)}")
        if self.LISTED_IN and not self.channels:
            raise ValueError(f"list its gases in `{self.LISTED_IN}`")
        if self.channels and not self.rules.gases:
            raise ValueError("it needs at least one gas")
        if bool(self.certificate_file) != bool(self.key_file):
            raise ValueError("give both `certificate_file` and `key_file`")

    @property
    def where(self) -> str:
        """The device or broker, as messages name it."""
        raise NotImplementedError

    @property
    def addresses(self) -> Mapping[str, object]:
        """Where on it each channel is."""
        raise NotImplementedError

    @property
    def channels(self) -> set[str]:
        return set(self.addresses)

    @property
    def origins(self) -> list[tuple[object, ...]]:
        """Where each gas comes from. No two may share one."""
        return [(self.where, found) for gas, found in self.addresses.items() if gas in GASES]

    async def listen(self, recorder: Recorder) -> NoReturn:
        """Connect, and hand on points until the connection fails with `Unreadable`."""
        raise NotImplementedError

    @property
    def rules(self) -> Rules:
        gases = frozenset(self.channels & set(GASES))
        return Rules(gases, self.cycle_hours, self.continuous, self.settle_seconds)

    def password(self) -> str | None:
        if not self.password_file:
            return None
        try:
            return self.password_file.read_text("utf-8-sig").rstrip("\r\n")
        except OSError, UnicodeError:
            raise Unreadable(f"cannot read {self.password_file} as text") from None

    def value(self, channel: str, raw: Any) -> float | None:
        """Return a value in the channel's unit, or None if it is no number or means "no data"."""
        with suppress(TypeError, ValueError, OverflowError):
            if not isinstance(raw, bool) and math.isfinite(number := float(raw)):
                # Seven digits are all that a float32 holds: 12.3, not 12.300000190734863.
                scaled = float(f"{number * self.scale.get(channel, 1):.7g}")
                return None if number in self.missing else scaled
        return None


async def follow(feed: Feed, recorder: Recorder) -> NoReturn:
    """Listen for ever. While the source is dead nothing is sent, and so a silence alert follows."""
    while True:
        try:
            await feed.listen(recorder)
        except Unreadable as error:
            recorder.report(str(error))
        recorder.settle()
        await asyncio.sleep(RECONNECT_SECONDS)


async def sample(feed: Feed, recorder: Recorder) -> Measurement:
    """Return what a source holds, or sends within its timeout."""
    listening = asyncio.create_task(feed.listen(recorder))
    for _ in range(math.ceil(10 * feed.timeout_seconds) + 5):
        heard = recorder.latest.current.keys()
        if listening.done() or (heard and heard >= feed.channels):
            break
        await asyncio.sleep(0.1)
    listening.cancel()
    try:
        await listening
    except Unreadable as error:
        return Measurement({}, str(error))
    except asyncio.CancelledError:
        pass
    current = recorder.latest.current
    values = {channel: value for channel, value in current.items() if value is not None}
    problems = [recorder.problem]
    if unheard := ", ".join(sorted(feed.channels - current.keys())) or (
        "" if current else "any gas"
    ):
        problems.append(f"no value of {unheard} came in {feed.timeout_seconds:g} s")
    if bad := ", ".join(sorted(current.keys() - values.keys())):
        problems.append(f"bad values of {bad} are left out")
    return Measurement(values, "; ".join(filter(None, problems)))
