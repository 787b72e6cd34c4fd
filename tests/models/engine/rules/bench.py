"""A unit whose memory a test sets by hand, to try one rule on each side of each of its figures.

It is a breathing unit at day 0, which has read `LEVELS` without noise for 200 days. A keyword names
a field of the reading, the witness or the state: `rising=...`. With a gas or `all` before it, it is
that gas's: `ch4_median=...`, or `lab_ch4_ppm=...` for one witness. `now` stands for every field of
the present level, and `was` for every field of the past. A number fills a whole array.
"""

import ctypes

import numpy as np

from models.engine.kernel import new_work
from models.engine.running.uncompiled import as_python
from models.engine.state import ALL_GASES, DAY_MINUTES, FROM_LAB, FROM_MONITOR, new_states
from models.units import Fleet, UnitSettings
from tests.models.engine.histories import samples

LEVELS = {"h2": 20, "ch4": 10, "c2h6": 10, "c2h4": 10, "c2h2": 0, "co": 200, "co2": 2000}
SLOTS = [*LEVELS, "water"]
LAB = {"source": FROM_LAB, "sparse": 1}
_WITNESSES = {"monitor": FROM_MONITOR, "lab": FROM_LAB}
_GROUPS = {
    "now": ("ppm", "least", "most", "level", "median", "recent", "reported"),
    "was": ("settled", "usual", "base", "daily", "ten_daily", "highest", "log_ppm"),
}
_ONE_SAMPLE = samples((0, {}))


def gases(names):
    return sum(1 << SLOTS.index(name) for name in names.split())


def days_ago(*days):
    return [round(-day * DAY_MINUTES) for day in days]


class Unit:
    def __init__(self, changes, **settings):
        work = as_python(new_work(new_states(1), _ONE_SAMPLE, Fleet(UnitSettings(**settings)), 0))
        self.state, self.rules = work.states[0], work.rules[0][0]
        self.seen, self.finding = work.seen[0], work.findings[0]
        self.witness = self.state.witnesses[changes.get("source", FROM_MONITOR)]
        self.tracks, self.evidence = self.state.tracks, self.witness.gases
        self.set(trusted=ALL_GASES, connected_day=-200, base_day=(-7, -30, -110), old_acetylene=0)
        self.set(interval_days=0.2, all_count=120, all_learned=120, all_logged=10)
        self.set(all_log_minute=days_ago(*range(0, 1000, 100)), all_watched_days=1)
        for (gas, ppm), rise in zip(LEVELS.items(), self.rules.rise, strict=False):
            fields = {"now": ppm, "was": ppm, "step": 1.5 * rise}
            fields["allowed"] = (rise, 2 * rise, 5 * rise)
            self.set(**{f"{gas}_{name}": value for name, value in fields.items()})
        self.set(**changes)

    def set(self, **changes):
        for key, value in changes.items():
            witness, (head, _, rest) = self.witness, key.partition("_")
            if head in _WITNESSES:
                witness, key = self.state.witnesses[_WITNESSES[head]], rest
                head, _, rest = key.partition("_")
            if head == "all" or (head in SLOTS and rest != "celsius"):
                for gas in range(len(LEVELS)) if head == "all" else [SLOTS.index(head)]:
                    for name in _GROUPS.get(rest, [rest]):
                        self._set_gas(witness, gas, name, value)
            else:
                _put(
                    next(r for r in (self.seen, witness, self.state) if hasattr(r, key)), key, value
                )
        return self

    def _set_gas(self, witness, gas, name, value):
        records = [witness.gases[gas], witness.gases[gas].rise]
        arrays = []
        if ctypes.addressof(witness) == ctypes.addressof(self.witness):
            records += self.tracks[gas : gas + 1]
            arrays = [getattr(r, name) for r in (self.seen, self.state) if hasattr(r, name)]
        records = [record for record in records if hasattr(record, name)]
        arrays = [a for a in arrays if isinstance(a, ctypes.Array) and gas < len(a)]
        assert records or arrays or gas == len(LEVELS), name
        for record in records:
            _put(record, name, value)
        for array in arrays:
            array[gas] = value


def _put(record, name, value):
    if isinstance(array := getattr(record, name), ctypes.Array):
        values = list(value) if np.iterable(value) else [value] * len(array)
        array[: len(values)] = values
    else:
        setattr(record, name, value)


def trial(rule, **usual):
    """Return a function that applies `rule` to a unit with these changes, and any more."""
    return lambda **changes: rule(Unit(usual | changes))
