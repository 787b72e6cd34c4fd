"""Every quantity that a reading can hold. Messages, columns, metrics and plots derive from this."""

from dataclasses import dataclass

MAX_PPM = 1_000_000.0


@dataclass(frozen=True, slots=True)
class Channel:
    name: str
    """As messages, tables, metrics and `--column` spell it."""
    label: str
    """As sentences and plots spell it."""
    unit: str = "ppm"
    lowest: float = 0.0
    highest: float = MAX_PPM


GAS_CHANNELS = tuple(
    Channel(name, name.upper())
    for name in ("h2", "ch4", "c2h6", "c2h4", "c2h2", "co", "co2", "o2", "n2")
)
"""The columns of `Readings.gases`. A value out of range rejects its reading."""

OIL_CHANNELS = (
    Channel("water", "Water", "mg/kg", 0.0, 10_000.0),
    Channel("oil_temperature", "Oil temperature", "°C", -60.0, 200.0),
    Channel("load", "Load", "per unit", 0.0, 3.0),
)
"""The columns of `Readings.oil`. A bad value counts as not measured, and the gases stand."""

CHANNELS = GAS_CHANNELS + OIL_CHANNELS
WATER, OIL_TEMPERATURE, LOAD = range(len(OIL_CHANNELS))
