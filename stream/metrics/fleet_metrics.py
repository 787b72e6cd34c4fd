"""Each transformer's metrics."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from models.channels import OIL_CHANNELS
from models.engine.snapshot import RATE_WINDOWS_DAYS
from models.gases import FAULTS, GASES, JUDGED_GASES
from models.readings import DAY_US, SECOND_US
from models.verdicts import Status
from stream.messages import LIVE
from stream.metrics.exposition import Samples, flags, gauge, labels
from stream.stores.fleet_view import FleetView

MOST_IN_DETAIL = 5000
"""How many transformers get a series for each gas. All get their status and their alerts."""
UNIT_SUFFIXES = {"mg/kg": "mg_per_kg", "°C": "celsius", "per unit": "ratio"}
WEEKLY = RATE_WINDOWS_DAYS.index(7)


def fleet_metrics(view: FleetView) -> str:
    units = np.array([labels(namespace=n, transformer=t) for n, t in view.keys], dtype=object)
    return "".join([*_status_families(view, units), *_detail_families(view, units)])


def _status_families(view: FleetView, units: NDArray[np.object_]) -> Iterator[str]:
    reported = set(view.keys) if view.never_reported else set()
    missing = {name: labels(namespace=LIVE, transformer=name) for name in view.never_reported}
    stateless = [unit for name, unit in missing.items() if (LIVE, name) not in reported]
    statuses = view.status.tolist() + [Status.unknown.value] * len(stateless)
    codes = ", ".join(f"{status.value} {status.name}" for status in Status)
    yield gauge("status", f"{codes}.", zip([*units, *stateless], statuses, strict=True))

    namespaces = [namespace for namespace, _ in view.keys] + [LIVE] * len(stateless)
    counts = Counter(zip(namespaces, statuses, strict=True))
    totals = [
        (labels(namespace=namespace, status=status.name), counts[namespace, status])
        for namespace in sorted({LIVE, *namespaces})
        for status in Status
    ]
    yield gauge("transformers", "How many transformers have each status.", totals)

    sampled = view.snapshot.last_time_us != 0
    times = zip(units[sampled], (view.snapshot.last_time_us[sampled] / 1e6).tolist(), strict=True)
    yield gauge("last_sample_timestamp_seconds", "When the last sample was taken.", times)
    for name, meaning, values in (
        ("ieee_status", "1 to 3, by IEEE C57.104.", view.snapshot.ieee_status),
        (
            "next_sample_due_timestamp_seconds",
            "When to sample.",
            view.snapshot.next_sample_due_us / 1e6,
        ),
    ):
        yield gauge(
            name, meaning, zip(units[values != 0], values[values != 0].tolist(), strict=True)
        )
    yield flags("silent", "Present while readings are overdue.", units[view.silent])
    yield flags("never_reported", "Present for a listed unit with no reading.", missing.values())


def _detail_families(view: FleetView, units: NDArray[np.object_]) -> Iterator[str]:
    """Live transformers come before replayed ones, and the worst first."""
    order = view.worst_first()
    replayed = np.array([namespace != LIVE for namespace, _ in view.keys], dtype=bool)
    rows = order[np.argsort(replayed[order], kind="stable")][:MOST_IN_DETAIL]

    def each(label: str, names: Sequence[str], values: NDArray[np.floating]) -> Samples:
        for name, column in zip(names, values[rows].T, strict=True):
            known, suffix = np.isfinite(column), f',{label}="{name}"'
            yield from zip(units[rows[known]] + suffix, column[known].tolist(), strict=True)

    state = view.snapshot
    yield gauge("gas_ppm", "The last trusted concentration.", each("gas", GASES, state.gases))
    for channel, column in zip(OIL_CHANNELS, state.oil[rows].T, strict=True):
        known = np.isfinite(column)
        values = zip(units[rows[known]], column[known].tolist(), strict=True)
        yield gauge(f"{channel.name}_{UNIT_SUFFIXES[channel.unit]}", "The last value.", values)
    yield gauge(
        "gas_rate_ppm_per_day",
        "The rate over 7 days.",
        each("gas", JUDGED_GASES, state.rates[:, WEEKLY]),
    )
    yield gauge(
        "time_to_limit_seconds",
        "How long a rising gas will take to reach its next limit.",
        each("gas", JUDGED_GASES, state.days_to_limit * (DAY_US // SECOND_US)),
    )
    yield gauge(
        "fault_probability",
        "The model's probability of each fault, while one is named.",
        each("fault", FAULTS, state.probabilities),
    )
