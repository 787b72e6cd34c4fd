"""A seeded fleet of healthy and faulty transformers, with its ground truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import cycle, product

import numpy as np

from models.errors import DgawatchError
from models.gases import FAULTS, JUDGED_GASES
from models.readings import DAY_US, SECOND_US, Readings, to_time_us
from simulator import monitor, oil, service
from simulator.delivery import deliver
from simulator.faults import add_fault
from simulator.scene import Episode, Finding, Onset, Scene
from simulator.tap_changers import with_tap_changers

MAX_READINGS = 10_000_000
MAX_DAYS = 40 * 365
DEGASSINGS_PER_YEAR = 0.1
STRAY_GASSINGS_PER_YEAR = 0.03
ONSETS: tuple[Onset, ...] = ("gradual", "sudden")


@dataclass(frozen=True, slots=True)
class Simulation:
    readings: Readings
    """In order of arrival."""
    truth: list[Episode]
    """In order of start."""
    findings: list[Finding]
    """One for each fault, at the end of its episode."""
    unusual: dict[str, str]
    """Units that have a "tap_changer" sharing their oil, "ester" fluid or "fewer_gases"."""


def simulate_fleet(
    transformers: int,
    days: float,
    *,
    seed: int,
    end: datetime,
    interval_hours: float = 4,
    faulty: float = 0.1,
    faults: Sequence[str] = FAULTS,
    onsets: Sequence[Onset] = ONSETS,
    fault_window: tuple[float, float] = (0.25, 0.75),
    artefacts: float = 1,
    disorder: float = 0.005,
    unusual: float = 0,
    oil_channels: bool = False,
    wet: float = 0,
    hot_joints: float = 0,
    tap_changers: float = 0,
) -> Simulation:
    """Simulate the days up to `end`. The same arguments give the same fleet.

    Parameters
    ----------
    faulty
        Share of the units that get one fault. Each of `faults` and `onsets` is as common.
    fault_window
        When faults begin, as shares of the run.
    artefacts
        Multiplies how often monitors fail and oil is degassed. With 0 nothing but faults
        happens, and every unit sends every reading.
    disorder
        Share of the readings that are repeated, and the share that come late.
    unusual
        Share of the units that have a tap changer sharing their oil, ester fluid, or a monitor
        of hydrogen and CO only. The first two need a fleet file to be judged rightly.
    oil_channels
        Whether the monitors also send water, oil temperature and load.
    wet, hot_joints
        Shares of the units that take in water, and that gas with their load. Both need
        `oil_channels` to show as such.
    tap_changers
        Share of the units whose tap changer is sampled. A share `faulty` of those overheat.
    """
    scene = _empty_scene(transformers, days, seed, end, interval_hours)
    rng = scene.rng
    oil.fill_healthy(scene)
    kinds = ("tap_changer", "ester", "fewer_gases")
    odd_units = {unit: kinds[turn % 3] for turn, unit in enumerate(_pick(scene, unusual))}
    for unit, kind in odd_units.items():
        if kind == "tap_changer":
            oil.share_oil_with_tap_changer(scene, unit)
        elif kind == "ester":
            oil.fill_with_ester(scene, unit)

    faulty_units = _pick(scene, faulty)
    healthy = np.isin(np.arange(transformers), faulty_units, invert=True)
    for change, per_year in (
        (oil.add_stray_gassing, STRAY_GASSINGS_PER_YEAR),
        (oil.degas, DEGASSINGS_PER_YEAR),
    ):
        for unit, start in scene.occurrences(per_year * artefacts):
            if healthy[unit]:
                change(scene, unit, start)

    findings = []
    cases = list(product(faults, onsets))
    rng.shuffle(cases)
    for unit, (fault, onset) in zip(faulty_units, cycle(cases)):
        start = min(int(rng.uniform(*fault_window) * scene.steps), scene.steps - 1)
        findings.append(add_fault(scene, unit, start, fault, onset, repair=artefacts > 0))

    # Draws of their own, so that asking for these leaves the rest of a seed's fleet as it is.
    extras = replace(scene, rng=rng.spawn(1)[0])
    channels = None
    if oil_channels or wet or hot_joints:
        channels = service.in_service(extras)
        for trouble, share in ((service.let_water_in, wet), (service.add_hot_joint, hot_joints)):
            for unit in _pick(extras, share):
                start = min(int(extras.rng.uniform(*fault_window) * scene.steps), scene.steps - 1)
                trouble(extras, channels, unit, start)

    monitor.add_noise(scene)
    monitor.add_artefacts(scene, artefacts)
    monitor.pin_to_range(scene)
    for unit, kind in odd_units.items():
        if kind == "fewer_gases":
            monitor.keep_hydrogen_and_co(scene, unit)
    readings = deliver(scene, disorder, channels if oil_channels else None)
    if tap_changers:
        readings = with_tap_changers(extras, readings, _pick(extras, tap_changers), faulty)
    return Simulation(
        readings,
        sorted(scene.truth, key=lambda episode: episode.start_us),
        sorted(findings, key=lambda finding: finding.time_us),
        {scene.names[unit]: kind for unit, kind in odd_units.items()},
    )


def _pick(scene: Scene, share: float) -> list[int]:
    """Choose units at random: at least one, unless the share is 0."""
    count = max(round(share * scene.units), share > 0)
    return scene.rng.choice(scene.units, int(count), replace=False).tolist()


def _empty_scene(units: int, days: float, seed: int, end: datetime, interval_hours: float) -> Scene:
    if not (0 < days <= MAX_DAYS and 1 / 60 <= interval_hours <= 24 * MAX_DAYS):
        raise DgawatchError(
            f"Cannot simulate {days:g} days at a reading every {interval_hours:g} hours. "
            f"Give up to {MAX_DAYS:,} days, and an interval of a minute or more."
        )
    interval_s = round(interval_hours * 3600)
    steps = max(1, round(days * 24 / interval_hours))
    if units * steps > MAX_READINGS:
        raise DgawatchError(
            f"That would be {units * steps:,} readings; one simulation holds {MAX_READINGS:,}. "
            "Ask for fewer transformers or days, or a longer interval."
        )
    rng = np.random.default_rng(seed)
    # Monitors are not in step with each other.
    last_s = to_time_us(end) // SECOND_US - np.sort(rng.integers(interval_s, size=units))[::-1]
    digits = len(str(units))
    return Scene(
        rng,
        names=[f"sim-{number:0{digits}}" for number in range(1, units + 1)],
        time_us=(last_s[:, None] + np.arange(1 - steps, 1) * interval_s) * SECOND_US,
        step_days=interval_s * SECOND_US / DAY_US,
        gases=np.empty((units, steps, len(JUDGED_GASES)), np.float32),
        load=np.empty((units, steps), np.float32),
        sent=np.ones((units, steps), bool),
    )
