"""Read transformers' whole histories from PostgreSQL, as the engine takes them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl
import psycopg

from models.gases import GASES
from models.names import clean_name
from models.readings import DAY_US, HOUR_US, Readings, Source, to_datetime
from stream.messages import MEASURED, OIL, UnitKey
from stream.settings import Settings
from stream.stores.database import read_columns

WIDEST_ZONE_US = 14 * HOUR_US
ROWS_PER_READ = 400_000
IS_SAMPLE = pl.col("source") == Source.lab.value
VALUES = [*map(pl.col, GASES), pl.when(IS_SAMPLE | pl.coalesce(GASES).is_null()).then("water")]
"""What tells two readings of one time apart, as `gases_of` has it."""
SOURCES = pl.Enum(list(Source.__members__))


def unit_ids(connection: psycopg.Connection, keys: Iterable[UnitKey]) -> dict[UnitKey, int]:
    """Leave out those that history has never heard of."""
    keys = list(keys)
    found = connection.execute(
        "SELECT namespace, transformer, id FROM unnest(%s::text[], %s::text[]) "
        "AS wanted (namespace, transformer) JOIN transformers USING (namespace, transformer)",
        [[key[0] for key in keys], [key[1] for key in keys]],
    )
    return {(namespace, name): number for namespace, name, number in found}


def in_groups(rows: Mapping[UnitKey, int], most: int = ROWS_PER_READ) -> Iterator[list[UnitKey]]:
    """Split transformers, given the lengths of their histories, so that each group fits memory."""
    group: list[UnitKey] = []
    total = 0
    for key, count in rows.items():
        if group and total + count > most:
            yield group
            group, total = [], 0
        group.append(key)
        total += count + 200  # A state is as large as that many rows.
    if group:
        yield group


def read_rows(
    settings: Settings,
    keys: list[UnitKey],
    ids: Mapping[UnitKey, int],
    more: Sequence[str] = (),
    before_us: int | None = None,
    since_us: int | None = None,
) -> pl.DataFrame:
    """Return their rows in no order, with `unit` as an index into `keys`."""
    columns = ", ".join([*MEASURED, "remark", "kinds", *more])
    bounds = [] if before_us is None else [f"time < '{to_datetime(before_us)}'"]
    bounds += [] if since_us is None else [f"time >= '{to_datetime(since_us)}'"]
    return _read(settings, keys, ids, f"{columns} FROM readings", *bounds)


def read_set_aside(
    settings: Settings, keys: list[UnitKey], ids: Mapping[UnitKey, int]
) -> pl.DataFrame:
    """Return, in the same way, the values that were corrected or retracted."""
    columns = ", ".join(
        f"gases[{place}] AS {gas}" for place, gas in enumerate([*GASES, "water"], 1)
    )
    return _read(settings, keys, ids, f"{columns} FROM set_aside")


def _read(
    settings: Settings, keys: list[UnitKey], ids: Mapping[UnitKey, int], what: str, *conditions: str
) -> pl.DataFrame:
    units = {ids[key]: unit for unit, key in enumerate(keys) if key in ids} or {0: 0}
    where = " AND ".join([f"transformer_id IN ({', '.join(map(str, units))})", *conditions])
    rows = read_columns(settings, f"SELECT transformer_id, time, source, {what} WHERE {where}")
    return rows.with_columns(
        unit=pl.col("transformer_id").replace_strict(units, return_dtype=pl.Int32),
        time=pl.col("time").dt.epoch("us"),
        source=pl.col("source").cast(SOURCES).to_physical().cast(pl.UInt8),
    ).drop("transformer_id")


def to_readings(rows: pl.DataFrame, keys: list[UnitKey]) -> Readings:
    events = rows.with_row_index().filter(pl.col("source") >= Source.close.value)
    described = events.select("index", "remark", "kinds").rows()
    has_oil = any(rows[name].null_count() < len(rows) for name in OIL)
    return Readings(
        # A name that was stored before names were cleaned still finds its settings.
        transformers=[clean_name(name) for _, name in keys],
        unit=rows["unit"].to_numpy(),
        time_us=rows["time"].to_numpy(),
        gases=rows.select(GASES).to_numpy(order="c"),
        source=rows["source"].to_numpy(),
        remarks={row: remark or "" for row, remark, _ in described},
        oil=rows.select(OIL).to_numpy(order="c") if has_oil else None,
        kinds={row: tuple(kinds) for row, _, kinds in described if kinds is not None},
    )


def to_rows(readings: Readings) -> pl.DataFrame:
    """Return readings in the form that `read_rows` gives."""
    count = len(readings)
    oil = np.full((count, len(OIL)), np.nan) if readings.oil is None else readings.oil
    values = zip(MEASURED, [*readings.gases.T, *oil.T], strict=True)
    events = pl.DataFrame(
        [(row, text, readings.kinds.get(row)) for row, text in readings.remarks.items()],
        {"index": pl.UInt32, "remark": pl.String, "kinds": pl.List(pl.String)},
        orient="row",
    )
    columns = {"time": readings.time_us, "source": readings.source, **dict(values)}
    rows = pl.DataFrame(columns, nan_to_null=True).with_row_index()
    rows = rows.join(events, "index", "left", maintain_order="left").drop("index")
    return rows.with_columns(unit=pl.Series(readings.unit, dtype=pl.Int32))


def in_sample_order(rows: pl.DataFrame, keys: list[UnitKey]) -> tuple[pl.DataFrame, Readings]:
    """Return the rows, and the same as readings, by transformer and then in sample order."""
    rows = rows.sort("unit", "time", "source")
    readings = to_readings(rows, keys)
    if (severity := readings.severity()).any() and (np.diff(readings.time_us) == 0).any():
        rows = rows.sort("unit", "time", "source", pl.Series(severity))
        readings = to_readings(rows, keys)
    return rows, readings


def not_among(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """Return the rows that history would add to `others`."""
    return _first_new(rows, others, [pl.when(IS_SAMPLE).then(v) for v in VALUES])


def not_repeating(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """Return the rows that differ, if only in their values, from `others` and from each other."""
    return _not_sampled_before(_first_new(rows, others, VALUES), others)


def _not_sampled_before(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """A sample may have been stored without its water, or with its date in UTC, or the reverse."""
    samples = rows.with_row_index("place").filter(IS_SAMPLE, pl.coalesce(GASES).is_not_null())
    pairs = samples.join(
        others.filter(IS_SAMPLE), ["unit", *GASES], suffix="_then", nulls_equal=True
    )
    time, then = pl.col("time"), pl.col("time_then")
    is_dated = ((time % DAY_US == 0) | (then % DAY_US == 0)) & (
        (time - then).abs() <= WIDEST_ZONE_US
    )
    same_water = (pl.col("water") == pl.col("water_then")).fill_null(True)
    repeats = pairs.filter((time == then) | is_dated, same_water)["place"]
    return rows.filter(~pl.row_index().is_in(repeats.implode()))


def _first_new(rows: pl.DataFrame, others: pl.DataFrame, values: list[pl.Expr]) -> pl.DataFrame:
    identity = pl.struct("unit", "time", "source", *(v.alias(str(n)) for n, v in enumerate(values)))
    others = others.filter(pl.col("time") >= (rows["time"].min() or 0))
    first = rows.with_columns(identity=identity).filter(pl.col("identity").is_first_distinct())
    known = others.select(identity=identity)
    return first.join(known, "identity", "anti", maintain_order="left").drop("identity")
