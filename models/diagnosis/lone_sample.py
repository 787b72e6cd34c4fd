"""Judge samples that have no history: can each be trusted, how severe is it, and which fault."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.channels import OIL_CHANNELS, OIL_TEMPERATURE, WATER
from models.classical.opinions import METHOD_TITLES, only, second_opinions, votes
from models.classical.other_units import telling_gases, triangle_faults
from models.classical.supporting import key_gas, looks_sealed
from models.classical.triangles import TRIANGLE_1_GASES, triangle_4
from models.classical.zones import Zones
from models.diagnosis import sample_reasons as say
from models.gases import C2H2, CO, DISCHARGE_ACETYLENE_PPM, DISCHARGES, FAULTS, NO_FAULT, O2
from models.learning.model import Model
from models.standards.limits import gas_statuses, in_column
from models.standards.moisture import VERY_WET_PERCENT, relative_saturation, water_limits
from models.units import UnitSettings
from models.verdicts import Status


@dataclass(frozen=True)
class SampleDiagnoses:
    """One row for each sample."""

    status: NDArray[np.uint8]
    fault: NDArray[np.int8]
    """Index into `FAULTS`, or `NO_FAULT`."""
    probabilities: NDArray[np.float64]
    """Shape (rows, 6). NaN where the model names no fault."""
    plausible: NDArray[np.bool_]
    methods: dict[str, Zones]
    """Each classical method's own answer, even where the levels are normal."""
    key_gas: Zones
    reasons: list[list[str]]


def diagnose_samples(
    gases_ppm: NDArray[np.float64],
    settings: Sequence[UnitSettings],
    model: Model,
    *,
    assume_fault: bool = False,
    oil: NDArray[np.float64] | None = None,
) -> SampleDiagnoses:
    """Judge each row of nine gases by itself, under its own entry in `settings`.

    `assume_fault` names the likeliest fault even where the levels give no cause to.
    """
    count = len(gases_ppm)
    oil = np.full((count, len(OIL_CHANNELS)), np.nan) if oil is None else oil
    whole = SampleDiagnoses(
        status=np.empty(count, np.uint8),
        fault=np.empty(count, np.int8),
        probabilities=np.empty((count, len(FAULTS))),
        plausible=np.empty((count, len(FAULTS)), bool),
        methods={method: np.empty(count, object) for method in METHOD_TITLES},
        key_gas=np.empty(count, object),
        reasons=[[]] * count,
    )
    rows_by_settings: dict[tuple[UnitSettings, bool], list[int]] = {}
    for row, unit in enumerate(zip(settings, looks_sealed(gases_ppm).tolist(), strict=True)):
        rows_by_settings.setdefault(unit, []).append(row)
    for unit, listed in rows_by_settings.items():
        rows = np.array(listed)
        part = _diagnose(gases_ppm[rows], oil[rows], in_column(*unit), model, assume_fault)
        for name in ("status", "fault", "probabilities", "plausible", "key_gas"):
            getattr(whole, name)[rows] = getattr(part, name)
        for method, zones in part.methods.items():
            whole.methods[method][rows] = zones
        for row, reasons in zip(listed, part.reasons, strict=True):
            whole.reasons[row] = reasons
    return whole


def _diagnose(
    gases: NDArray[np.float64],
    oil: NDArray[np.float64],
    unit: UnitSettings,
    model: Model,
    assume_fault: bool,
) -> SampleDiagnoses:
    missing = np.isnan(gases[:, :CO])
    blank = np.nansum(gases[:, :O2], axis=1) == 0
    levels = gas_statuses(gases, unit)
    status = levels.max(axis=1)
    # A high gas stands whatever else is missing, but low ones are no all-clear without the rest.
    status[(status == Status.normal) & (missing.any(axis=1) | blank)] = Status.unknown

    water, limits = oil[:, WATER], water_limits(unit)
    very_wet = relative_saturation(water, oil[:, OIL_TEMPERATURE], unit.fluid) > VERY_WET_PERCENT
    wet = np.select(
        [water > limits.warning, (water > limits.caution) | very_wet],
        [Status.warning, Status.caution],
    )

    mineral = np.full(len(gases), unit.suits_model)
    fault_gas_high = levels[:, :CO].max(axis=1) > Status.normal
    methods = second_opinions(gases, unit.detection_limits_ppm)
    # A gas that was not measured is no trace: unknown acetylene must not read as stray gassing.
    low = (levels[:, :CO] == Status.normal) & ~missing
    triangle_1_on_traces = fault_gas_high & low[:, TRIANGLE_1_GASES].all(axis=1)
    methods["duval_triangle_4"][triangle_1_on_traces] = triangle_4(gases[triangle_1_on_traces])
    methods = {method: only(mineral, zones) for method, zones in methods.items()}

    diagnosis = model.diagnose(gases)
    suspect = fault_gas_high | assume_fault
    typed = mineral & suspect & (diagnosis.fault != NO_FAULT)
    trace_c2h2 = gases[:, C2H2] < max(DISCHARGE_ACETYLENE_PPM, unit.detection_limits_ppm[C2H2])
    doubtful = typed & trace_c2h2 & np.isin(diagnosis.fault, DISCHARGES)
    named = typed & (~doubtful | assume_fault)
    fault = np.where(named, diagnosis.fault, NO_FAULT).astype(np.int8)
    probabilities = np.where(named[:, None], diagnosis.probabilities.astype(float), np.nan)
    plausible = diagnosis.plausible & named[:, None]

    by_triangle = ~mineral & (levels[:, telling_gases(unit)].any(axis=1) | assume_fault)
    if by_triangle.any():
        fault[by_triangle] = triangle_faults(gases[by_triangle], unit)

    cast = {
        method: only(suspect, zones)
        for method, zones in votes(gases, methods, triangle_1_on_traces).items()
    }
    reasons = say.by_row(
        *say.levels(gases, levels, unit),
        say.summary(status, missing, blank, fault_gas_high, named, unit),
        say.likeliest(fault, probabilities, plausible),
        say.where(doubtful, say.DOUBTFUL_DISCHARGE),
        say.where(named & diagnosis.unfamiliar, say.UNFAMILIAR),
        say.agreement(np.where(mineral, fault, NO_FAULT), cast, trace_c2h2),
        say.triangle(gases, by_triangle, fault_gas_high, unit),
        *say.refinements(gases, methods, typed, triangle_1_on_traces, unit),
        *say.supporting(gases, levels, unit),
        say.other_column(gases, levels, unit),
        say.water(oil, unit),
        say.next_step(status, fault, wet > status),
    )
    return SampleDiagnoses(
        np.maximum(status, wet).astype(np.uint8),
        fault,
        probabilities,
        plausible,
        methods,
        only(mineral, key_gas(gases)),
        reasons,
    )
