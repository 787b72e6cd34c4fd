"""Gather single values, as historians keep them, into readings."""

import itertools
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dgawatch.files.held_values import LONGEST_BREAK_US
from dgawatch.files.rows import Rows
from models.channels import OIL_CHANNELS
from models.gases import GASES
from models.readings import HOUR_US, SECOND_US, Source

ONE_READING_US = 60 * SECOND_US
"""The longest gap between the gases of one measurement."""
OIL_IS_NEAR_US = HOUR_US


def gathered(
    points: Rows, channel: NDArray[np.int8], kept: NDArray[np.bool_], unsent: float = np.nan
) -> Rows:
    """Return a row for each reading, given a value a row and its index into `CHANNELS`.

    They are in order of time within each unit and source. A gas with no row is `unsent`.
    """
    series, values = points.unit * np.int32(len(Source)) + points.source, points.values[:, 0]
    is_gas = kept & (channel < len(GASES))
    order, starts, gas = _readings(is_gas, series, points.time_us, channel)
    first = order[starts]
    gases = np.full((len(first), len(GASES)), unsent)
    cells = np.repeat(np.arange(0, gases.size, len(GASES)), _sizes(starts))
    cells += gas
    gases.ravel()[cells] = values.take(order)
    rows = points.take(first, gases)
    if (is_oil := kept & ~is_gas).any():
        oil = rows.extra["oil"] = np.full((len(first), len(OIL_CHANNELS)), np.nan)
        wanted = pl.DataFrame({"series": series[first], "us": rows.time_us})
        wanted = wanted.with_columns(holds=rows.source == Source.monitor).with_row_index()
        wanted = wanted.sort("us")
        for index, column in enumerate(oil.T, len(GASES)):
            own = is_oil & (channel == index)
            sent = pl.DataFrame(
                {"series": series[own], "us": points.time_us[own], "v": values[own]}
            )
            column[wanted["index"]] = _oil_at(wanted, sent.sort("us"))
    return rows


def _oil_at(wanted: pl.DataFrame, sent: pl.DataFrame) -> pl.Series:
    """Return the value nearest to each reading, or else the one that its monitor still holds."""
    join = partial(wanted.join_asof, on="us", by="series", check_sortedness=False)
    nearest = join(sent.drop_nans("v"), strategy="nearest", tolerance=OIL_IS_NEAR_US)["v"]
    if not nearest.has_nulls():
        return nearest
    last = join(sent, strategy="backward", tolerance=LONGEST_BREAK_US)
    return last.select(pl.coalesce(nearest, pl.when("holds").then("v"))).to_series()


def unstaggered(rows: Rows) -> Rows:
    """Join the rows of a wide table that gives each gas a row, as Grafana's joined series do."""
    measured = ~np.isnan(rows.values[:1000])
    if rows.values.shape[1] != len(GASES) or measured.any(axis=0).sum() < 3:
        return rows
    if measured.sum() > 1.5 * measured.any(axis=1).sum() or (rows.source > Source.lab).any():
        return rows
    row, gas = np.nonzero(~np.isnan(rows.values))
    points = rows.take(row, rows.values[row, gas][:, None])
    joined = gathered(points, gas.astype(np.int8), np.ones(len(row), bool))
    return joined if 2 * len(joined.unit) <= len(rows.unit) else rows


def _readings(
    wanted: NDArray[np.bool_],
    series: NDArray[np.int32],
    time_us: NDArray[np.int64],
    channel: NDArray[np.int8],
) -> tuple[NDArray[np.intp], NDArray[np.bool_], NDArray[np.int8]]:
    """Return the wanted rows in order, which of them start a reading, and their channels."""
    last = int(series.max(initial=0)) + 1
    keys = series.astype(np.min_scalar_type(last))
    keys[~wanted] = last
    order = np.argsort(keys, kind="stable")[: np.count_nonzero(wanted)]
    times, starts = time_us.take(order), np.zeros(len(order), bool)
    if not len(order):
        return order, starts, channel[:0]
    keys = keys.take(order)
    edges = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(order)]
    for begin, end in itertools.pairwise(edges):
        own = times[begin:end]
        if (own[1:] < own[:-1]).any():
            by_time = np.argsort(own, kind="stable")
            order[begin:end], own = order[begin:end].take(by_time), own.take(by_time)
            times[begin:end] = own
        starts[begin], starts[begin + 1 : end] = True, own[1:] - own[:-1] > ONE_READING_US

    gas = channel.take(order)
    bits = np.left_shift(1, gas, dtype=np.int16)
    if len(crowded := _with_repeats(starts, bits)):
        moved, starts[crowded] = _parted(starts[crowded], times[crowded], bits[crowded])
        order[crowded], gas[crowded] = order[crowded[moved]], gas[crowded[moved]]
    return order, starts, gas


def _sizes(starts: NDArray[np.bool_]) -> NDArray[np.intp]:
    return np.diff(np.flatnonzero(starts), append=len(starts))


def _with_repeats(starts: NDArray[np.bool_], bits: NDArray[np.int16]) -> NDArray[np.intp]:
    """Return the rows of the runs in which a gas comes twice."""
    gases, sizes = np.bitwise_or.reduceat(bits, np.flatnonzero(starts)), _sizes(starts)
    return np.flatnonzero(np.repeat(np.bitwise_count(gases) < sizes, sizes))


def _parted(
    starts: NDArray[np.bool_], times: NDArray[np.int64], bits: NDArray[np.int16]
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Part the runs in which a gas comes twice. A second value of one time is another sample."""
    points = pl.DataFrame({"run": np.cumsum(starts), "us": times, "bit": bits})
    points = points.with_row_index().with_columns(copy=pl.int_range(pl.len()).over(points.columns))
    points = points.sort("run", "copy", maintain_order=True)
    sample = points.select(pl.struct("run", "copy").rle_id()).to_series().to_numpy()
    parted, bits = np.diff(sample, prepend=-1) != 0, points["bit"].to_numpy()
    seen, crowded = 0, _with_repeats(parted, bits)
    for row, bit in zip(crowded.tolist(), bits[crowded].tolist(), strict=True):
        if parted[row] or seen & bit:
            parted[row], seen = True, 0
        seen |= bit
    return points["index"].to_numpy().astype(np.intp), parted
