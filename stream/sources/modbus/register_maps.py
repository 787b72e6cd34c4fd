"""Where a make of monitor keeps its gases, and how its words become ppm."""

import math
import struct
from collections.abc import Mapping
from itertools import groupby
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from models.channels import MAX_PPM

Gas = Literal["h2", "ch4", "c2h6", "c2h4", "c2h2", "co", "co2", "o2", "n2"]
Word = Annotated[int, Meta(ge=0, le=0xFFFF)]
STRUCT_CODES = {"float32": "f", "uint16": "H", "int16": "h", "uint32": "I", "int32": "i"}
SMALLEST_REAL_PPM = 1e-6


class GasRegister(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    address: Word
    scale: Annotated[float, Meta(gt=0, le=MAX_PPM)] = 1
    noise_ppm: Annotated[float, Meta(ge=0, le=100)] = 0
    """A value this far below zero is 0. One further below is missing."""
    continuous: bool = False
    """Updated between cycles, so that its change alone is not a new measurement."""


class StatusCheck(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A word that must have a certain value for the gases to be trusted."""

    address: Word
    equals: Word
    mask: Word = 0xFFFF
    otherwise: str = "the monitor reports a fault"


class Measurement(msgspec.Struct, frozen=True):
    gases: dict[Gas, float]
    """Only those that can be trusted."""
    problem: str = ""


class RegisterMap(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    cycle_hours: Annotated[float, Meta(gt=0, le=168)]
    """The longest that the monitor takes over one measurement."""
    registers: Literal["holding", "input"] = "holding"
    type: Literal["float32", "uint16", "int16", "uint32", "int32"]
    word_order: Literal["high_first", "low_first"] | None = None
    missing: tuple[float, ...] = ()
    """Values, before scaling, that stand for "unavailable". NaN always does."""
    gases: Annotated[dict[Gas, GasRegister], Meta(min_length=1)]
    checks: tuple[StatusCheck, ...] = ()

    def __post_init__(self) -> None:
        if self._width > 1 and self.word_order is None:
            raise ValueError(f'{self.type} needs word_order = "high_first" or "low_first"')
        addresses = self._gas_addresses()
        if len(set(addresses)) < len(addresses) or max(addresses) > 0xFFFF:
            raise ValueError(
                f"each {self.type} gas needs {self._width} register(s) of its own below 65536"
            )

    @property
    def _width(self) -> int:
        return 1 if self.type.endswith("16") else 2

    def _gas_addresses(self) -> list[int]:
        return [gas.address + word for gas in self.gases.values() for word in range(self._width)]

    def blocks(self) -> list[range]:
        """Return the runs of addresses to request. Monitors refuse a request that spans a hole."""
        addresses = sorted({*self._gas_addresses(), *(check.address for check in self.checks)})
        runs = (list(run) for _, run in groupby(enumerate(addresses), lambda at: at[1] - at[0]))
        return [range(run[0][1], run[-1][1] + 1) for run in runs]

    def decode(self, words: Mapping[int, int]) -> Measurement:
        """Turn the words at each address into ppm, leaving out what cannot be trusted."""
        for check in self.checks:
            if words[check.address] & check.mask != check.equals:
                return Measurement({}, check.otherwise)
        values = {}
        for gas, register in self.gases.items():
            raw = self._number_at(register.address, words)
            if not math.isnan(raw) and raw not in self.missing:
                values[gas] = raw * register.scale
        if not values:
            return Measurement({}, "every gas is unavailable")

        # Floats with their words exchanged are mostly vast or all but zero, which looks healthy.
        sizes = [abs(ppm) for ppm in values.values() if ppm]
        if sum(not SMALLEST_REAL_PPM <= size <= MAX_PPM for size in sizes) > len(sizes) / 2:
            return Measurement({}, "the values make no sense; check the map's type and word_order")
        trusted = {
            gas: round(max(0.0, ppm), 6)
            for gas, ppm in values.items()
            if -self.gases[gas].noise_ppm <= ppm <= MAX_PPM
        }
        impossible = ", ".join(gas for gas in values if gas not in trusted)
        return Measurement(
            trusted, impossible and f"impossible values of {impossible} are left out"
        )

    def _number_at(self, address: int, words: Mapping[int, int]) -> float:
        parts = [words[address + word].to_bytes(2) for word in range(self._width)]
        if self.word_order == "low_first":
            parts.reverse()
        (number,) = struct.unpack(">" + STRUCT_CODES[self.type], b"".join(parts))
        # Seven digits are all that a float32 holds: 12.3, not 12.300000190734863.
        return float(f"{number:.7g}") if self.type == "float32" else number

    def same_cycle(self, gases: Mapping[Gas, float], known: Mapping[Gas, float]) -> bool:
        """Tell whether the gases are all from the known measurement. Some may have been lost."""
        return all(
            ppm == known.get(gas) or self.gases[gas].continuous for gas, ppm in gases.items()
        )


BUILT_IN_MAPS = {
    # Vaisala OPT100 User Guide M211858EN: the Modbus appendix, and repeatability as `noise_ppm`.
    "opt100": RegisterMap(
        cycle_hours=1.5,
        type="float32",
        word_order="low_first",
        gases={
            "ch4": GasRegister(0x14, noise_ppm=10),
            "c2h2": GasRegister(0x16, noise_ppm=1),
            "c2h4": GasRegister(0x18, noise_ppm=10),
            "c2h6": GasRegister(0x1A, noise_ppm=10),
            "co": GasRegister(0x1C, noise_ppm=10),
            "co2": GasRegister(0x1E, noise_ppm=10),
            "h2": GasRegister(0x22, noise_ppm=15),
        },
        checks=(
            StatusCheck(0x00, equals=0, otherwise="the monitor is stopped or initialising"),
            StatusCheck(0x02, equals=1, otherwise="the monitor calls its measurement unreliable"),
        ),
    )
}
