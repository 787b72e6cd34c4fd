"""Turn the grid of readings into messages, in the order in which they arrive."""

import numpy as np
from numpy.typing import NDArray

from models.gases import GASES, JUDGED_GASES
from models.readings import SECOND_US, Readings, Source
from simulator.scene import Scene

LONGEST_DELAY_STEPS = 12
REMARK = "simulated operator: routine maintenance"


def deliver(scene: Scene, disorder: float, oil: NDArray[np.float32] | None) -> Readings:
    """Return what was sent, with a share of the readings repeated and the same share late."""
    rng = scene.rng
    step, unit = np.nonzero(scene.sent.T)
    originals = len(step)
    repeated = np.flatnonzero(rng.random(originals) < disorder)
    late = np.flatnonzero(rng.random(originals) < disorder)
    events = np.array(scene.events, np.intp).reshape(-1, 3)
    unit = np.concatenate([unit, unit[repeated], events[:, 0]])
    step = np.concatenate([step, step[repeated], events[:, 1]])
    source = np.concatenate([np.full(originals + len(repeated), Source.monitor), events[:, 2]])
    time_us = scene.time_us[unit, step] - np.where(source == Source.monitor, 0, SECOND_US)

    arrival_us = time_us.copy()
    step_us = scene.time_us[0, 1] - scene.time_us[0, 0] if scene.steps > 1 else 0
    arrival_us[late] += step_us * rng.integers(2, LONGEST_DELAY_STEPS + 1, len(late))
    delays = rng.integers(LONGEST_DELAY_STEPS + 1, size=len(repeated))
    arrival_us[originals : originals + len(repeated)] += step_us * delays
    order = np.argsort(arrival_us, kind="stable")
    unit, step, source = unit[order], step[order], source[order]

    gases = np.full((len(order), len(GASES)), np.nan)
    gases[:, : len(JUDGED_GASES)] = scene.gases[unit, step]
    gases.round(1, out=gases)
    event_rows = np.flatnonzero(source != Source.monitor)
    gases[event_rows] = np.nan
    measured = None
    if oil is not None:
        measured = oil[unit, step].astype(float).round(2)
        measured[event_rows] = np.nan
    return Readings(
        scene.names,
        unit.astype(np.int32),
        time_us[order],
        gases,
        source.astype(np.uint8),
        dict.fromkeys(event_rows.tolist(), REMARK),
        measured,
    )
