"""The sentences that explain lone samples.

Each function gives a column: a sentence or None for every row. Rows have few distinct
explanations, so each is written once however long the file is.
"""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import compress
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from models.channels import OIL_TEMPERATURE, WATER
from models.classical.opinions import METHOD_TITLES, SUBTYPE_METHODS, ZONE_MEANINGS, only
from models.classical.other_units import NOT_FOR_THE_MODEL, triangle_sentence, triangle_zones
from models.classical.ratio_methods import in_iec_overlap
from models.classical.supporting import (
    TAP_CHANGER_NOTE,
    above_iec_typical,
    oxygen_contradicts,
    paper_note,
    paper_sign,
    suggests_tap_changer,
)
from models.classical.zones import Zones, is_one_of
from models.gases import C2H2, C2H4, CH4, CO, FAULTS, FORMULAS, NO_FAULT, three_ratios
from models.standards.limits import gas_statuses, level_sentence, limits_for, ratio_sentence
from models.standards.moisture import MOISTURE_ADVICE, water_sentence
from models.units import UnitSettings
from models.verdicts import Status

Column = list[str | None]
Mask = NDArray[np.bool_]

DOUBTFUL_DISCHARGE = (
    "The gas pattern leans towards a discharge, but there is too little C2H2 to be sure of one."
)
UNFAMILIAR = "This mix of gases is unlike any case that the model knows: treat its answer as weak."
IEC_OVERLAP = "The ratios lie where IEC 60599's D1 and D2 overlap."
NEXT_STEPS = {
    Status.normal: "Keep to routine sampling.",
    Status.caution: "Sample again within three months, to see whether the gas is rising.",
    Status.unknown: "Check the instrument, or send a sample to a laboratory for all the gases.",
    Status.warning: "Compare with earlier results and sample again within a week: high and "
    "steady gas can be watched, high and rising gas needs investigating.",
    Status.alarm: "Have an engineer review this unit today and confirm with a laboratory sample. "
    "If the gas is still rising, consider reducing load or taking the unit out of service.",
}
SUBTYPES = ("S", "O", "C", "T3-H")
BROAD_ZONES: dict[str | None, tuple[str, ...]] = {
    "thermal": ("T1", "T2", "T3"),
    "arcing": ("D1", "D2"),
    "O": ("T1",),
}
"""The faults that a method agrees with when it answers in other terms."""
TIERS = {Status.caution: "caution", Status.warning: "warning", Status.alarm: "lone_alarm"}


def by_row(*columns: Column) -> list[list[str]]:
    return [list(filter(None, sentences)) for sentences in zip(*columns, strict=True)]


def where(condition: Mask, sentence: str) -> Column:
    return np.array([None, sentence], object)[condition.astype(int)].tolist()


def levels(
    gases: NDArray[np.float64], statuses: NDArray[np.uint8], unit: UnitSettings
) -> list[Column]:
    """Return a column for each gas that is over a limit, the worst gas first."""
    limits = limits_for(unit)

    def write(gas: int, ppm: float, status: Status, acetylene: float) -> str:
        if unit.breaks_arcs and gas == C2H4 and ppm <= limits.caution[gas]:
            return ratio_sentence(ppm, acetylene)
        return level_sentence(gas, ppm, limits, TIERS[status])

    sentences = np.empty(statuses.shape, object)
    high = statuses.nonzero()
    acetylene = gases[high[0], C2H2] if unit.breaks_arcs else np.zeros(len(high[0]))
    sentences[high] = _column(write, high[1], gases[high], statuses[high], acetylene)
    worst_first = np.argsort(~statuses, axis=1, kind="stable")
    return np.take_along_axis(sentences, worst_first, axis=1).T.tolist()


def summary(
    status: NDArray[np.uint8],
    missing: Mask,
    blank: Mask,
    fault_gas_high: Mask,
    named: Mask,
    unit: UnitSettings,
) -> Column:
    """Say why a row is normal or unknown, or why it has no fault type."""

    def write(gas_status: int, missing: int, blank: bool, high: bool, named: bool) -> str | None:
        absent = _listed(_chosen(FORMULAS, missing), "or")
        assumed = " A fault is named only because one was assumed." if named else ""
        if blank:
            return "No gas reads above zero, which points to the instrument, not to healthy oil."
        if gas_status == Status.unknown:
            return f"No gas is over a limit, but with no {absent} result a fault can be missed."
        if not gas_status:
            if unit.breaks_arcs:
                return "The gases are those of normal switching, or too little to judge."
            return f"Every measured gas is within its typical level.{assumed}"
        if missing:
            return f"There is no {absent} result, so no fault type is named."
        if not high:
            return f"Only carbon oxides are high, which suggests ageing oil or paper.{assumed}"
        return None

    return _column(write, status, _bits(missing), blank, fault_gas_high, named)


def likeliest(
    fault: NDArray[np.int8], probabilities: NDArray[np.float64], plausible: Mask
) -> Column:
    def write(fault: int, percent: int, plausible: int) -> str | None:
        if not plausible:
            return None
        others = _listed(map(_meaning, _chosen(FAULTS, plausible & ~(1 << fault))), "or")
        sentence = f"The likeliest fault is {_meaning(FAULTS[fault])}, at {percent} %"
        return f"{sentence}; it could also be {others}." if others else f"{sentence}."

    # No diagnosis from gases alone is certain, so 99.6 % is not rounded up.
    percent = (100 * np.nan_to_num(probabilities).max(axis=1)).round().clip(max=99).astype(int)
    return _column(write, fault, percent, _bits(plausible))


def agreement(fault: NDArray[np.int8], votes: dict[str, Zones], trace_c2h2: Mask) -> Column:
    def write(fault: int, trace_c2h2: bool, *zones: str | None) -> str | None:
        name = "" if fault == NO_FAULT else FAULTS[fault]
        answers = (name if name in BROAD_ZONES.get(zone, ()) else zone for zone in zones)
        backers = _backers(votes, answers)
        agreeing = backers.pop(name, None)
        if not backers:
            return f"The classical methods agree: {name} from {agreeing}." if agreeing else None
        camps = [f"{name} from {agreeing}"] if agreeing else []
        for zone, methods in backers.items():
            camps.append(f"{_meaning(zone)} from {methods}{_caveat(zone, trace_c2h2)}")
        verb = "disagree" if len(camps) > 1 else "disagree with the model" if name else "give"
        return f"The classical methods {verb}: {'; '.join(camps)}."

    return _column(write, fault, trace_c2h2, *votes.values())


def triangle(
    gases: NDArray[np.float64], applies: Mask, suspect: Mask, unit: UnitSettings
) -> Column:
    """Give the one method that suits a unit for which the model was not trained."""

    def write(zone: str | None, suspect: bool) -> str | None:
        if zone:
            return triangle_sentence(zone, unit)
        return NOT_FOR_THE_MODEL if suspect else None

    if unit.suits_model:
        return [None] * len(gases)
    return _column(write, only(applies, triangle_zones(gases, unit)), suspect)


def water(oil: NDArray[np.float64], unit: UnitSettings) -> Column:
    def write(water: float, celsius: float) -> str:
        return water_sentence(water, celsius, unit)

    sentences, measured = np.empty(len(oil), object), oil[:, WATER] > 0
    sentences[measured] = _column(write, oil[measured, WATER], oil[measured, OIL_TEMPERATURE])
    return sentences.tolist()


def refinements(
    gases: NDArray[np.float64],
    methods: dict[str, Zones],
    typed: Mask,
    triangle_1_on_traces: Mask,
    unit: UnitSettings,
) -> list[Column]:
    """Return what the classical methods add to a fault type."""

    def write(*zones: str | None) -> str | None:
        backers = _backers(SUBTYPE_METHODS, (zone if zone in SUBTYPES else None for zone in zones))
        camps = [f"{_meaning(zone)} from {methods}" for zone, methods in backers.items()]
        return f"As a subtype: {'; '.join(camps)}." if camps else None

    refined = typed & ~triangle_1_on_traces
    refined &= is_one_of(methods["duval_triangle_1"], "PD", "T1", "T2", "T3")
    overlap = in_iec_overlap(three_ratios(gases, unit.detection_limits_ppm))
    return [
        _column(write, *(only(refined, methods[method]) for method in SUBTYPE_METHODS)),
        where(typed & overlap, IEC_OVERLAP),
    ]


def supporting(
    gases: NDArray[np.float64], statuses: NDArray[np.uint8], unit: UnitSettings
) -> list[Column]:
    """Return the supporting ratios, and IEC 60599's second opinion on the levels."""

    def write(above: int) -> str | None:
        listed = _listed(_chosen(FORMULAS, above))
        return f"IEC 60599's typical values are also exceeded, by {listed}." if above else None

    high = (statuses > 0) & unit.is_main_tank
    paper = only(high.sum(axis=1) > 0, paper_sign(gases, high[:, CH4:CO].any(axis=1), high[:, CO]))
    above = above_iec_typical(gases, tap_changer=unit.tap_changer_shares_oil)
    return [
        where(
            high[:, C2H2] & suggests_tap_changer(gases, unit.detection_limits_ppm), TAP_CHANGER_NOTE
        ),
        _column(lambda sign: sign and paper_note(sign, unit), paper),
        _column(write, _bits(above & high & unit.is_mineral)),
    ]


def other_column(
    gases: NDArray[np.float64], statuses: NDArray[np.uint8], unit: UnitSettings
) -> Column:
    """Say so where the sample's own O2/N2 calls for limits that would give another status."""
    contradicted = oxygen_contradicts(gases, sealed=bool(unit.sealed))
    if not contradicted.any():
        return [None] * len(gases)
    other = gas_statuses(gases, msgspec.structs.replace(unit, sealed=not unit.sealed)).max(axis=1)
    ratio, kind = ("above 0.2", "breathing") if unit.sealed else ("0.2 or less", "sealed")

    def write(differs: bool, status: int) -> str | None:
        sentence = (
            f"O2/N2 is {ratio}, as in a {kind} unit, whose limits would make these levels "
            f"{Status(status).name}. Check `sealed` in the fleet file."
        )
        return sentence if differs else None

    return _column(write, contradicted & (other != statuses.max(axis=1)), other)


def next_step(status: NDArray[np.uint8], fault: NDArray[np.int8], only_wet: Mask) -> Column:
    def write(status: Status, fault: int, only_wet: bool) -> str:
        if only_wet:
            return MOISTURE_ADVICE
        if status == Status.caution and fault != NO_FAULT and FAULTS[fault] in ("D1", "D2", "T3"):
            return f"Sample again within a month, since {FAULTS[fault]} can worsen quickly."
        return NEXT_STEPS[status]

    return _column(write, status, fault, only_wet)


def _column(write: Callable[..., str | None], *arguments: NDArray[Any]) -> Column:
    return list(map(cache(write), *(argument.tolist() for argument in arguments), strict=True))


def _backers(methods: Iterable[str], zones: Iterable[str | None]) -> dict[str, str]:
    """Return each answer with the methods that give it."""
    titles: dict[str, list[str]] = {}
    for method, zone in zip(methods, zones, strict=True):
        if zone:
            titles.setdefault(zone, []).append(METHOD_TITLES[method])
    return {zone: _listed(backers) for zone, backers in titles.items()}


def _bits(flags: Mask) -> NDArray[np.int64]:
    """Pack each row's flags into a number, which `_chosen` unpacks."""
    return flags @ (1 << np.arange(flags.shape[1]))


def _chosen(names: tuple[str, ...], bits: int) -> Iterable[str]:
    return compress(names, (bits >> place & 1 for place in range(len(names))))


def _listed(names: Iterable[str], word: str = "and") -> str:
    *first, last = list(names) or [""]
    return f"{', '.join(first)} {word} {last}" if first else last


def _caveat(zone: str, trace_c2h2: bool) -> str:
    unfounded = trace_c2h2 and zone in ("D1", "D2", "DT", "arcing")
    return ", with no acetylene to speak of behind it" if unfounded else ""


def _meaning(zone: str) -> str:
    return f"{zone} ({ZONE_MEANINGS[zone]})" if zone in ZONE_MEANINGS else zone
