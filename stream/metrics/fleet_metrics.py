"""Each transformer's metrics."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from models.channels import OIL_CHANNELS
from models.engine.snapshot import RATE_WINDOWS_DAYS, snapshot
from models.gases import FAULTS, GASES, JUDGED_GASES
from models.readings import DAY_US, SECOND_US
from models.units import Fleet
from models.verdicts import Status
from stream.messages import LIVE
from stream.metrics.exposition import column_gauge, column_labels, gauge, labels
from stream.stores.fleet_view import IS_LIVE, KEY, Overview, keys_of
from stream.stores.standing_alerts import LINGER_SECONDS
from stream.stores.state_store import StateStore
from stream.stores.stored_units import StoredUnits

LARGE_FLEET, MOST_HEALTHY = 100_000, 10_000
"""In a larger fleet, only so many transformers with no alert or silence get series."""
MOST_IN_DETAIL = 5000
"""How many transformers get a series for each gas."""
UNIT_SUFFIXES = {"mg/kg": "mg_per_kg", "°C": "celsius", "per unit": "ratio"}
WEEKLY = RATE_WINDOWS_DAYS.index(7)
RANK = IS_LIVE * len(Status) + pl.col("status") + 1 / (2 + pl.col("days_to_limit"))
"""Live ones first, then by status, then by how soon a gas will reach its next limit."""


class FleetMetrics:
    def __init__(self) -> None:
        self._awaited_at: dict[str, float] = {}

    def of(self, overview: Overview, store: StateStore, fleet: Fleet, now: float) -> list[bytes]:
        units = overview.units
        worst = units.select(*KEY, "exists", rank=RANK).filter("exists")
        detailed = store.units(keys_of(worst.top_k(MOST_IN_DETAIL, by="rank")))
        return [
            _totals(units),
            *_status_families(self._with_series(units, now)),
            *_detail_families(detailed, fleet),
        ]

    def _with_series(self, units: pl.DataFrame, now: float) -> pl.DataFrame:
        """A unit that was lately silent keeps its series, which tells rules that it is back."""
        awaited = units["transformer"].filter(units["silent"] | units["never_reported"])
        earlier = {name: at for name, at in self._awaited_at.items() if now - at < LINGER_SECONDS}
        self._awaited_at = earlier | dict.fromkeys(awaited.to_list(), now)
        healthy = pl.col("status") <= Status.caution.value
        if len(units) <= LARGE_FLEET:
            return units
        # The same ones in every scrape.
        has_room = IS_LIVE & ((healthy & IS_LIVE).cum_sum() <= MOST_HEALTHY)
        return units.filter(~healthy | has_room | pl.col("transformer").is_in(list(earlier)))


def _totals(units: pl.DataFrame) -> bytes:
    counts = {(n, status): c for n, status, c in units.group_by("namespace", "status").len().rows()}
    totals = [
        (labels(namespace=namespace, status=status.name), counts.get((namespace, status), 0))
        for namespace in sorted({LIVE, *(namespace for namespace, _ in counts)})
        for status in Status
    ]
    return gauge("transformers", "How many transformers have each status.", totals).encode()


def _status_families(units: pl.DataFrame) -> Iterator[bytes]:
    def unless_zero(column: str) -> pl.Expr:
        return pl.when(pl.col(column) != 0).then(column)

    units = units.with_columns(labels=column_labels(*KEY))
    codes = ", ".join(f"{status.value} {status.name}" for status in Status)
    last, due = unless_zero("last_us") / SECOND_US, unless_zero("due_us") / SECOND_US
    silent, unheard = (pl.when(name).then(1) for name in ("silent", "never_reported"))
    for name, meaning, value in (
        ("status", f"{codes}.", pl.col("status")),
        ("last_sample_timestamp_seconds", "When the last sample was taken.", last),
        ("ieee_status", "1 to 3, by IEEE C57.104.", unless_zero("ieee_status")),
        ("next_sample_due_timestamp_seconds", "When to sample.", due),
        ("silent", "Present while readings are overdue.", silent),
        ("never_reported", "Present for a listed unit with no reading.", unheard),
    ):
        yield column_gauge(name, meaning, units, value)


def _detail_families(units: StoredUnits, fleet: Fleet) -> Iterator[bytes]:
    state = snapshot(units.states, [name for _, name in units.keys], fleet)
    own = pl.DataFrame(units.keys, KEY, orient="row").select(column_labels(*KEY)).to_series()

    def family(
        name: str, meaning: str, values: NDArray[np.floating], more: Sequence[str] = ("",)
    ) -> bytes:
        row, column = np.isfinite(values).nonzero()
        names = own.gather(row) + pl.Series(more).gather(column)
        samples = pl.DataFrame({"labels": names, "value": values[row, column]})
        return column_gauge(name, meaning, samples, pl.col("value"))

    gases, judged = ([f',gas="{gas}"' for gas in names] for names in (GASES, JUDGED_GASES))
    yield family("gas_ppm", "The last trusted concentration.", state.gases, gases)
    for column, channel in enumerate(OIL_CHANNELS):
        name = f"{channel.name}_{UNIT_SUFFIXES[channel.unit]}"
        yield family(name, "The last value.", state.oil[:, [column]])
    yield family("gas_rate_ppm_per_day", "The rate over 7 days.", state.rates[:, WEEKLY], judged)
    yield family(
        "time_to_limit_seconds",
        "How long a rising gas will take to reach its next limit.",
        state.days_to_limit * (DAY_US // SECOND_US),
        judged,
    )
    yield family(
        "fault_probability",
        "The model's probability of each fault, while one is named.",
        state.probabilities,
        [f',fault="{fault}"' for fault in FAULTS],
    )
