"""What is known about each transformer beyond its readings."""

from dataclasses import dataclass, field
from datetime import date
from typing import Annotated, Literal

import msgspec

from models.channels import MAX_PPM
from models.gases import DETECTION_LIMITS_PPM
from models.names import parent_and_compartment

Ppm = Annotated[float, msgspec.Meta(gt=0, le=MAX_PPM)]
USUAL_CRITICALITY = 3


class GasValues(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A figure for any of the judged gases. None leaves the default in force."""

    h2: Ppm | None = None
    ch4: Ppm | None = None
    c2h6: Ppm | None = None
    c2h4: Ppm | None = None
    c2h2: Ppm | None = None
    co: Ppm | None = None
    co2: Ppm | None = None

    def given(self) -> dict[int, float]:
        """Return the figures that are set, by index into `GASES`."""
        values = msgspec.structs.astuple(self)
        return {gas: value for gas, value in enumerate(values) if value is not None}


class UnitSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One transformer's entry in the fleet file."""

    site: Annotated[str, msgspec.Meta(max_length=200)] = ""
    kv: Annotated[float, msgspec.Meta(gt=0, le=1500)] | None = None
    mva: Annotated[float, msgspec.Meta(gt=0, le=5000)] | None = None
    criticality: Annotated[int, msgspec.Meta(ge=1, le=5)] = USUAL_CRITICALITY
    """What its loss would cost. It moves a unit in the ranking, and never changes a status."""
    compartment: Literal["main", "tap_changer", "selector"] = "main"
    part_of: Annotated[str, msgspec.Meta(max_length=200)] = ""
    """The transformer that this compartment belongs to."""
    age_years: Annotated[float, msgspec.Meta(ge=0, le=150)] | None = None
    sealed: bool | None = None
    """Chooses the column of the IEEE tables. Unset, the samples' O2/N2 does."""
    tap_changer_shares_oil: bool = False
    fluid: Literal["mineral", "natural_ester", "synthetic_ester", "silicone"] = "mineral"
    interval_hours: Annotated[float, msgspec.Meta(ge=0.01, le=100_000)] | None = None
    """How often readings are due. Learned from the readings if unset."""
    retired: date | None = None
    """The day (UTC) it left service. A later reading puts it back on watch."""
    detection_limits: GasValues = GasValues()
    caution: GasValues = GasValues()
    warning: GasValues = GasValues()
    alarm: GasValues = GasValues()
    ppm_per_day: GasValues = GasValues()
    """The rate that, kept up for a week, is a warning."""
    water_warning: Annotated[float, msgspec.Meta(gt=0, le=10_000)] | None = None

    def __post_init__(self) -> None:
        caution, warning, alarm = self.caution.given(), self.warning.given(), self.alarm.given()
        for lower, upper in ((caution, warning), (warning, alarm), (caution, alarm)):
            if any(lower[gas] > upper[gas] for gas in lower.keys() & upper.keys()):
                raise ValueError("each gas's limits must rise from caution to warning to alarm")

    @property
    def is_mineral(self) -> bool:
        return self.fluid == "mineral"

    @property
    def is_main_tank(self) -> bool:
        return self.compartment == "main"

    @property
    def breaks_arcs(self) -> bool:
        return self.compartment == "tap_changer"

    @property
    def suits_model(self) -> bool:
        """Whether it is the kind of unit that the PNN was trained on."""
        return self.is_mineral and self.is_main_tank

    @property
    def detection_limits_ppm(self) -> tuple[float, ...]:
        """The detection limit of each of `FAULT_GASES`."""
        own = self.detection_limits.given()
        return tuple(own.get(gas, usual) for gas, usual in enumerate(DETECTION_LIMITS_PPM))


@dataclass(frozen=True, eq=False)
class Fleet:
    """The listed transformers' settings, and the defaults for all others."""

    defaults: UnitSettings = field(default_factory=UnitSettings)
    transformers: dict[str, UnitSettings] = field(default_factory=dict)

    def sites(self) -> list[str]:
        return sorted({unit.site for unit in (self.defaults, *self.transformers.values())} - {""})

    def settings_for(self, transformer: str) -> UnitSettings:
        if settings := self.transformers.get(transformer):
            return settings
        if not (parts := parent_and_compartment(transformer)):
            return self.defaults
        return as_compartment(self.defaults, *parts, self.transformers.get(parts[0]))


def as_compartment(
    defaults: UnitSettings, part_of: str, compartment: str, tank: UnitSettings | None
) -> UnitSettings:
    """Return a compartment's defaults: its transformer's place, but no main tank's limits."""
    changes: dict[str, object] = {
        "part_of": part_of,
        "compartment": compartment,
        "tap_changer_shares_oil": False,
    }
    if tank:
        changes |= {name: getattr(tank, name) for name in ("site", "kv", "mva", "criticality")}
    if compartment == "tap_changer":
        changes |= dict.fromkeys(("caution", "warning", "alarm", "ppm_per_day"), GasValues())
    return msgspec.structs.replace(defaults, **changes)
