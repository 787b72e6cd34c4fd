"""Where a make of monitor keeps its gases, and how its words become ppm."""

import math
import struct
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

from models.channels import MAX_PPM
from stream.sources.points import RANGES, Rules
from stream.sources.recorder import Measurement

Gas = Literal["h2", "ch4", "c2h6", "c2h4", "c2h2", "co", "co2", "o2", "n2"]
Oil = Literal["water", "oil_temperature", "load"]
Word = Annotated[int, Meta(ge=0, le=0xFFFF)]
STRUCT_CODES = {"float32": "f", "uint16": "H", "int16": "h", "uint32": "I", "int32": "i"}
SMALLEST_REAL_PPM = 1e-6


class StatusCheck(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A word or a discrete input that must have a certain value for gases to be trusted."""

    address: Word
    equals: Word
    mask: Word = 0xFFFF
    otherwise: str = "the monitor reports a fault"
    discrete: bool = False

    def fails(self, words: Mapping[int, int], bits: Mapping[int, int]) -> bool:
        return (bits if self.discrete else words)[self.address] & self.mask != self.equals


class GasRegister(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    address: Word
    scale: Annotated[float, Meta(gt=0, le=MAX_PPM)] = 1
    noise_ppm: Annotated[float, Meta(ge=0, le=100)] = 0
    """A value this far below zero is 0. One further below is missing."""
    continuous: bool = False
    """Updated between cycles, so that its change alone is not a new measurement."""
    range_end_ppm: Annotated[float, Meta(gt=0)] = math.inf
    check: StatusCheck | None = None


class OilRegister(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    address: Word
    scale: Annotated[float, Meta(gt=0)] = 1
    offset: float = 0


class Constant(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A known 32-bit number, which proves the word order and the addresses."""

    address: Annotated[int, Meta(ge=0, lt=0xFFFF)]
    equals: Annotated[int, Meta(ge=0, le=0xFFFF_FFFF)]


class Block(NamedTuple):
    """One request."""

    addresses: range
    is_discrete: bool = False
    is_optional: bool = False
    """A monitor that refuses it, as older firmware may, still has its gases read."""


class RegisterMap(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    cycle_hours: Annotated[float, Meta(gt=0, le=168)]
    """The longest that the monitor takes over one measurement."""
    registers: Literal["holding", "input"] = "holding"
    type: Literal["float32", "uint16", "int16", "uint32", "int32"]
    word_order: Literal["high_first", "low_first"] | None = None
    missing: tuple[float, ...] = ()
    """Values, before scaling, that stand for "unavailable". NaN always does."""
    gases: Annotated[dict[Gas, GasRegister], Meta(min_length=1)]
    oil: dict[Oil, OilRegister] = {}
    checks: tuple[StatusCheck, ...] = ()
    constant: Constant | None = None
    pause_seconds: Annotated[float, Meta(ge=0, le=10)] = 0
    parity: Literal["N", "E", "O"] = "E"
    """The monitor's own default on a serial line."""

    def __post_init__(self) -> None:
        if (self._width > 1 or self.constant) and self.word_order is None:
            raise ValueError(f'{self.type} needs word_order = "high_first" or "low_first"')
        addresses = self._addresses([*self.gases.values(), *self.oil.values()])
        if len(set(addresses)) < len(addresses) or max(addresses) > 0xFFFF:
            raise ValueError(
                f"each {self.type} gas needs {self._width} register(s) of its own below 65536"
            )

    @property
    def _width(self) -> int:
        return 1 if self.type.endswith("16") else 2

    @property
    def rules(self) -> Rules:
        continuous = frozenset(gas for gas, register in self.gases.items() if register.continuous)
        return Rules(frozenset(self.gases), self.cycle_hours, continuous)

    def _addresses(self, registers: Iterable[GasRegister | OilRegister]) -> list[int]:
        return [register.address + word for register in registers for word in range(self._width)]

    def blocks(self) -> list[Block]:
        """Return the runs of addresses to request. Monitors refuse a request that spans a hole."""
        checks = [*self.checks, *(gas.check for gas in self.gases.values() if gas.check)]
        needed = self._addresses(self.gases.values()) + [
            c.address for c in checks if not c.discrete
        ]
        optional = self._addresses(self.oil.values())
        if self.constant:
            optional += [self.constant.address, self.constant.address + 1]
        return [
            *map(Block, _runs(needed)),
            *(
                Block(run, is_discrete=True)
                for run in _runs(c.address for c in checks if c.discrete)
            ),
            *(Block(run, is_optional=True) for run in _runs(optional)),
        ]

    def decode(self, words: Mapping[int, int], bits: Mapping[int, int]) -> Measurement:
        """Turn the words at each address into values, leaving out what cannot be trusted."""
        if (constant := self.constant) and constant.address in words:
            found = self._number_at(constant.address, words, "uint32")
            if found != constant.equals:
                return Measurement(
                    {},
                    f"address {constant.address} holds {found:.0f}, not {constant.equals}; "
                    "check the map's word_order, and that no gateway shifts the addresses",
                )
        for check in self.checks:
            if check.fails(words, bits):
                return Measurement({}, check.otherwise)
        values, problems = {}, []
        for gas, register in self.gases.items():
            if register.check and register.check.fails(words, bits):
                problems.append(f"{gas} is left out: {register.check.otherwise}")
            elif (raw := self._raw(register.address, words)) is not None:
                values[gas] = raw * register.scale
        if not values:
            return Measurement({}, "; ".join(problems) or "every gas is unavailable")

        # Floats with their words exchanged are mostly vast or all but zero, which looks healthy.
        sizes = [abs(ppm) for ppm in values.values() if ppm]
        if sum(not SMALLEST_REAL_PPM <= size <= MAX_PPM for size in sizes) > len(sizes) / 2:
            return Measurement({}, "the values make no sense; check the map's type and word_order")
        trusted: dict[str, float] = {
            gas: round(max(0.0, ppm), 6)
            for gas, ppm in values.items()
            if -self.gases[gas].noise_ppm <= ppm <= MAX_PPM
        }
        if impossible := ", ".join(gas for gas in values if gas not in trusted):
            problems.append(f"impossible values of {impossible} are left out")
        problems += (
            f"{gas} is at the end of the monitor's range, and may be higher"
            for gas in values
            if trusted.get(gas, 0) >= self.gases[gas].range_end_ppm
        )
        for name, oil in self.oil.items():
            if oil.address in words and (raw := self._raw(oil.address, words)) is not None:
                value = round(raw * oil.scale + oil.offset, 6)
                if RANGES[name][0] <= value <= RANGES[name][1]:
                    trusted[name] = value
        return Measurement(trusted, "; ".join(problems))

    def _raw(self, address: int, words: Mapping[int, int]) -> float | None:
        raw = self._number_at(address, words, self.type)
        return None if math.isnan(raw) or raw in self.missing else raw

    def _number_at(self, address: int, words: Mapping[int, int], kind: str) -> float:
        code = ">" + STRUCT_CODES[kind]
        parts = [words[address + word].to_bytes(2) for word in range(struct.calcsize(code) // 2)]
        if self.word_order == "low_first":
            parts.reverse()
        (number,) = struct.unpack(code, b"".join(parts))
        # Seven digits are all that a float32 holds: 12.3, not 12.300000190734863.
        return float(f"{number:.7g}") if kind == "float32" else number


def _runs(addresses: Iterable[int]) -> list[range]:
    numbered = enumerate(sorted(set(addresses)))
    runs = (list(run) for _, run in groupby(numbered, lambda at: at[1] - at[0]))
    return [range(run[0][1], run[-1][1] + 1) for run in runs]


BUILT_IN_MAPS = {
    # Vaisala OPT100 User Guide M211858EN: the Modbus appendix, and repeatability as `noise_ppm`.
    "opt100": RegisterMap(
        cycle_hours=1.5,
        type="float32",
        word_order="low_first",
        gases={
            "ch4": GasRegister(0x14, noise_ppm=10, range_end_ppm=10_000),
            "c2h2": GasRegister(0x16, noise_ppm=1, range_end_ppm=5000),
            "c2h4": GasRegister(0x18, noise_ppm=10, range_end_ppm=10_000),
            "c2h6": GasRegister(0x1A, noise_ppm=10, range_end_ppm=10_000),
            "co": GasRegister(0x1C, noise_ppm=10, range_end_ppm=10_000),
            "co2": GasRegister(0x1E, noise_ppm=10, range_end_ppm=10_000),
            "h2": GasRegister(0x22, noise_ppm=15, range_end_ppm=5000),
        },
        oil={"water": OilRegister(0x24)},
        # Only the lowest bit of each status word is defined.
        checks=(
            StatusCheck(0x00, 0, mask=1, otherwise="the monitor is stopped or initialising"),
            StatusCheck(0x02, 1, mask=1, otherwise="the monitor calls its measurement unreliable"),
        ),
        constant=Constant(201, 1_234_567_890),
    ),
    # Vaisala MHT410. It measures all the time, so `cycle_hours` sets a reading every 15 minutes.
    "mht410": RegisterMap(
        cycle_hours=0.2,
        type="float32",
        word_order="low_first",
        gases={"h2": GasRegister(0, noise_ppm=15, continuous=True)},
        oil={"water": OilRegister(16), "oil_temperature": OilRegister(26)},
        # Bit 6 is its own hydrogen alarm, which is no fault of the monitor.
        checks=(StatusCheck(512, equals=0, mask=0x11),),
        pause_seconds=1,
        parity="N",
    ),
}
