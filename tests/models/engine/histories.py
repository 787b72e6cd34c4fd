"""Made-up histories of one transformer, independent of the simulator, and what the engine says."""

from dataclasses import dataclass

import numpy as np

from models.engine.judge import judge
from models.engine.snapshot import explain, standing
from models.engine.state import new_states
from models.gases import GASES
from models.learning.model import default_model
from models.readings import DAY_US, Readings, Source
from models.units import Fleet, UnitSettings
from models.verdicts import Status

START_US = 20_000 * DAY_US
HEALTHY = {"h2": 20, "ch4": 12, "c2h6": 10, "c2h4": 15, "c2h2": 0.3, "co": 250, "co2": 2000}
NOISE_PPM = np.array([0.7, 0.7, 0.8, 0.4, 0.12, 2, 15])
HOT_OIL = {"ch4": 0.8, "c2h4": 0.8}
ARC = {"h2": 15, "c2h2": 5}


class History:
    """True concentrations, which a test changes, and a monitor that adds noise to them."""

    def __init__(self, days=150, hours=4, seed=0, at=None, **levels):
        self.days = np.arange(0, days, hours / 24) if at is None else np.array(at, float)
        self.rng = np.random.default_rng(seed)
        self.oil = np.tile(np.array(list((HEALTHY | levels).values()), float), (len(self.days), 1))
        self.misreadings = []
        self.sent = np.ones(len(self.days), bool)
        self.others = []

    def add(self, shape, gases):
        for gas, ppm in gases.items():
            self.oil[:, GASES.index(gas)] += ppm * shape
        return self

    def ramp(self, start, end=np.inf, **ppm_per_day):
        return self.add(np.clip(self.days, start, end) - start, ppm_per_day)

    def step(self, start, **ppm):
        return self.add(self.days >= start, ppm)

    def spike(self, day, **ppm):
        return self.add(np.arange(len(self.days)) == np.searchsorted(self.days, day), ppm)

    def scale(self, factor):
        self.oil *= factor[:, None]
        return self

    def degas(self, day, left=0.15, regained=0.6):
        since = np.maximum(self.days - day, 0)
        return self.scale(
            np.where(self.days < day, 1, regained + (left - regained) * np.exp(-since / 80))
        )

    def misread(self, start, end, change):
        """Pass the monitor's values of these days through `change`."""
        self.misreadings.append(((self.days >= start) & (self.days < end), change))
        return self

    def silence(self, start, end):
        self.sent &= (self.days < start) | (self.days >= end)
        return self

    def event(self, day, source, **ppm):
        self.others.append((day, source, [ppm.get(gas, np.nan) for gas in GASES[:7]]))
        return self

    def readings(self):
        noise = self.rng.standard_normal(self.oil.shape) * (NOISE_PPM + 0.008 * self.oil)
        ppm = np.maximum(self.oil + noise, 0).round(1)
        for rows, change in self.misreadings:
            ppm[rows] = change(ppm[rows])
        days = np.r_[self.days[self.sent], [day for day, _, _ in self.others]]
        source = [Source.monitor] * self.sent.sum() + [source for _, source, _ in self.others]
        gases = np.full((len(days), len(GASES)), np.nan)
        gases[:, :7] = np.vstack([ppm[self.sent], *(values for _, _, values in self.others)])
        time_us = START_US + np.round(days * DAY_US).astype(np.int64)
        unit = np.zeros(len(days), np.int32)
        readings = Readings(["t1"], unit, time_us, gases, np.array(source, np.uint8))
        return readings.in_sample_order()

    def judge(self, **settings):
        return judged(self.readings(), **settings)


def samples(*rows):
    """Laboratory samples, each (day, gases that differ from HEALTHY), or events (day, source)."""
    gases, sources = np.full((len(rows), len(GASES)), np.nan), []
    for row, (_, what, *levels) in enumerate(rows):
        is_event = isinstance(what, Source)
        sources.append(what if is_event else Source.lab)
        ppm = dict(*levels) if is_event else HEALTHY | {"c2h2": 0} | what
        gases[row] = [ppm.get(gas, np.nan) for gas in GASES]
    time_us = START_US + np.round(np.array([row[0] for row in rows]) * DAY_US).astype(np.int64)
    unit = np.zeros(len(rows), np.int32)
    return Readings(["t1"], unit, time_us, gases, np.array(sources, np.uint8)).in_sample_order()


def judged(readings, **settings):
    fleet = Fleet(UnitSettings(**settings))
    return Outcome(readings, fleet, *judge(new_states(1), readings, default_model(), fleet))


@dataclass
class Outcome:
    readings: Readings
    fleet: Fleet
    states: np.ndarray
    assessments: object
    alerts: list

    def notices(self, *kinds):
        """Return the alerts raised or escalated, by default those about gas."""
        kinds = kinds or ("level", "gassing", "acetylene")
        return [alert for alert in self.alerts if alert.state == "firing" and alert.kind in kinds]

    @property
    def standing(self):
        """The status of each kind of alert that stands at the end."""
        return {a.kind: a.status for a in standing(self.states[0], "t1", self.fleet.defaults)}

    @property
    def status(self):
        return Status(self.assessments.status[-1])

    @property
    def reasons(self):
        return " ".join(explain(self.states[0], self.fleet.defaults))

    def statuses(self, start=0, end=np.inf):
        days = day_of(self.readings)
        return set(map(Status, self.assessments.status[(days >= start) & (days < end)]))


def day_of(timed):
    return (timed.time_us - START_US) / DAY_US
