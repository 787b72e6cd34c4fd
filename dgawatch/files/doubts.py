"""Stop at, or point out, what reads without fault yet looks as if it means something else."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dgawatch.files import vocabulary
from dgawatch.files.headers import resembles_gas, spaced
from dgawatch.files.layout import MOST_ROWS_OF_LIMITS, NUMBER, Layout, numbers_in
from dgawatch.files.rows import Rows
from dgawatch.files.times import looks_like_date
from dgawatch.files.vocabulary import GRADE, fold
from models.channels import MAX_PPM
from models.errors import DgawatchError
from models.gases import FAULT_GASES, GASES
from models.readings import DAY_US, Source

ROWS_SAMPLED = 1000
MOST_COLUMNS = 8
SHARES = (FAULT_GASES, (*FAULT_GASES, "co"), FAULT_GASES[1:], ("ch4", "c2h4", "c2h2"))
LEAST_CO2_PPM = 20
IDENTIFIER = re.compile(r"(?=.*\d).{1,30}|[A-Z]")


def is_table_of_limits(layout: Layout) -> bool:
    """Tell a short, undated table whose sheet or rows are named for limits or grades."""
    rows = [row for row in layout.table.head[layout.first_row :] if any(row)]
    if "time" in layout.roles or not 0 < len(rows) <= MOST_ROWS_OF_LIMITS:
        return False
    captions = {fold(next(filter(None, row))) for row in rows}
    is_graded = all(GRADE.search(caption) for caption in captions)
    return "transformer" not in layout.roles and (
        is_graded or bool(GRADE.search(fold(layout.table.sheet)))
    )


def about_columns(layout: Layout) -> Iterator[str]:
    """Name the columns of numbers that look like ours and were not read."""
    unread = {i: layout.headers[i][:40] for i, cells in layout.unused.items() if numbers_in(cells)}
    if gases := [repr(header) for header in unread.values() if resembles_gas(header)]:
        yield (
            f"Not read as gases: {', '.join(gases[:20])}. If one is a gas's concentration, name "
            "it, as in --column co=HEADER."
        )
    patterns = vocabulary.OIL_NAMES.values()
    if oil := [repr(h) for h in unread.values() if any(p.search(spaced(h)) for p in patterns)]:
        yield (
            f"Not read: {', '.join(oil[:20])}. Only water in mg/kg, the oil's temperature, and "
            "load in per unit or percent are. Name such a column as in --column water=HEADER."
        )


def is_mostly_fault_gas(rows: Rows) -> bool:
    """Tell whether a sample has more gas than oil can hold, as shares read as % by volume do."""
    return bool((np.nansum(rows.values[:, : len(FAULT_GASES)], axis=1) > MAX_PPM / 2).any())


def percentages(rows: Rows) -> str:
    """Return why gases with no unit cannot be ppm, or "". They would pass every limit."""
    if rows.values.shape[1] != len(GASES):
        return ""
    step = max(len(rows.values) // ROWS_SAMPLED, 1)
    sample = rows.values[::step][rows.source[::step] <= Source.lab]
    sample = sample[np.nansum(sample[:, : len(FAULT_GASES)], axis=1) > 0]
    if not len(sample):
        return ""
    for gases in SHARES:
        shares = sample[:, [GASES.index(gas) for gas in gases]]
        totals = np.nansum(shares, axis=1)
        # One row of whole numbers may add up to 100 by chance, and so may a steady monitor's.
        varied = np.nanmax(abs(np.nan_to_num(shares - shares[0]))) > 3
        exact = (
            (abs(totals - 100) < 0.15).all()
            and (gases == FAULT_GASES)
            and (len(totals) > 1 or (shares % 1 > 0).any())
        )
        if exact or (varied and len(totals) > 2 and (abs(totals - 100) <= 1).all()):
            return (
                "has gases that add up to 100 in every row. Percentages of the total say nothing "
                "of how much gas there is: export the concentrations, in ppm. If these are ppm, "
                "give --gas-unit ppm."
            )
    faults = sample[:, : len(FAULT_GASES)]
    total = np.median(np.nansum(faults, axis=1))
    column = sample[:, GASES.index("co2")]
    co2 = np.median(column[column > 0]) if (column > 0).any() else np.nan
    is_fine = (abs(faults * 10 - (faults * 10).round()) > 1e-6).any()
    is_faint = total < 1.01 and is_fine and not co2 >= LEAST_CO2_PPM
    if is_faint or (total < 10 and co2 < 5 and co2 % 1):
        return (
            "has gases too small to be ppm, as percentages are. Give --gas-unit percent if they "
            "are percent by volume, or else --gas-unit ppm."
        )
    return ""


def possible_names(layout: Layout) -> list[int]:
    """Return the unread columns that might tell transformers apart."""
    gases = [m.index for found in layout.gas_sets.values() for m in found.values()]
    first_gas = min(gases, default=len(layout.headers))
    return [
        index
        for index, cells in layout.unused.items()
        if len(set(cells)) < len(cells)
        and not vocabulary.ABOUT_THE_SAMPLE.search(spaced(layout.headers[index]))
        and not any(map(looks_like_date, cells[:3]))
        and (
            2 * numbers_in(cells) < len(cells)
            or (index < first_gas and all(map(str.isdecimal, cells)))
        )
    ][:MOST_COLUMNS]


def about_names(
    layout: Layout, rows: Rows, texts: dict[int, list[str]], is_one: bool
) -> Iterator[str]:
    """Several transformers taken for one history would hide each other's trends.

    `is_one` says that the user has named the table's one transformer.
    """
    unnamed = "transformer" not in layout.roles and len(np.flatnonzero(np.bincount(rows.unit))) == 1
    for index, cells in texts.items():
        codes, header = rows.extra.pop(index), layout.headers[index][:40]
        values = [cells[code] for code in np.flatnonzero(np.bincount(codes)) if code]
        if not 1 < len(values) < len(codes):
            continue
        role = "transformer" if unnamed else "site"
        worded = not any(NUMBER.fullmatch(value[:50]) for value in values)
        like_names = unnamed and worded and not is_one and all(map(IDENTIFIER.fullmatch, values))
        is_serial = bool(vocabulary.SERIAL.search(spaced(header)))
        if like_names or tells_apart(rows, codes, is_serial):
            raise DgawatchError(
                f"seems to hold several transformers under one name: column {index + 1} "
                f"({header!r}) has {values[0][:40]!r} and {values[1][:40]!r}. Give --column "
                f"{'transformer' if is_serial else role}={index + 1} if it tells them apart, or "
                f"else --column ignore={index + 1}."
            )
        if unnamed and worded and not is_one:
            yield (
                f"All rows were read as one transformer. If column {index + 1} ({header!r}) tells "
                f"several apart, give --column transformer={index + 1}."
            )
    if unnamed and not is_one:
        yield from _about_restarts(layout, rows)


def tells_apart(rows: Rows, codes: NDArray[np.integer], is_name: bool = False) -> bool:
    """Tell whether the codes part some unit's rows into histories that run at the same time.

    Unless they are known to be names, they must come in blocks or often share their times.
    """
    unit = ["unit", "source"]
    frame = pl.DataFrame(
        {"unit": rows.unit, "source": rows.source, "us": rows.time_us, "code": codes}
    )
    frame = frame.with_row_index().filter(pl.col("code") > 0, pl.col("source") <= Source.lab)
    frame = frame.filter(pl.col("code").n_unique().over(unit) > 1)
    gases = pl.DataFrame(rows.values[frame["index"].to_numpy()], orient="row").hash_rows()
    frame = frame.with_columns(gases=gases).unique(
        [*unit, "us", "gases"], maintain_order=True, keep="first"
    )
    frame = frame.filter(pl.len().over(*unit, "code") > 1)
    by_time = frame.sort("us", maintain_order=True)
    changes = (pl.col("code").rle_id().max() + 1 - pl.col("code").n_unique()).alias("returns")
    shared = (pl.col("us").is_duplicated() & ~pl.struct("us", "code").is_duplicated()).mean()
    found = (
        by_time.group_by(unit)
        .agg(changes, shared=shared)
        .join(frame.group_by(unit).agg(changes), on=unit, suffix="_in_file")
    )
    in_blocks = (pl.col("returns_in_file") == 0) | is_name
    return found.select(
        ((pl.col("returns") > 0) & (in_blocks | (pl.col("shared") >= 0.5))).any()
    ).item()


def _about_restarts(layout: Layout, rows: Rows) -> Iterator[str]:
    usual = np.flatnonzero(rows.source == np.bincount(rows.source).argmax())
    steps = np.diff(rows.time_us[usual])
    turns = np.flatnonzero(steps * np.sign(np.sign(steps).sum() + 0.5) < 0) + 1
    turns = turns[abs(steps[turns - 1]) > DAY_US / 12]  # A clock set back is no new history.
    word, advice = layout.table.row_word, "add a Transformer column"
    if len(turns):
        lines = rows.lines[usual].astype(np.int64)
        sizes = np.diff([0, *turns, len(usual)])
        headed = (lines[turns] - lines[turns - 1] > 1).all()
        run = np.zeros(len(rows.unit), np.int32)
        run[usual] = np.repeat(np.arange(len(sizes)) + 1, sizes)
        # A few late samples at the foot, or rows in no order, are one transformer's.
        if (headed or (sizes.min() > 2 and 10 * np.sort(sizes)[-2] > sizes.max())) and tells_apart(
            rows, run
        ):
            raise DgawatchError(
                f"seems to hold several transformers: the times start again at {word} "
                f"{lines[turns[0]]}, with other values. If another begins there, {advice}. If "
                "all are one, name it with --transformer."
            )
        yield (
            f"All rows were read as one transformer, though the times start again at {word} "
            f"{lines[turns[0]]}. If another begins there, {advice}."
        )
    if 3 * (steps == 0).sum() > len(usual):
        differ = np.nan_to_num(np.diff(rows.values[usual], axis=0)).any(axis=1)
        shared = rows.time_us[usual[1:]][differ & (steps == 0)]
        if 3 * len(shared) > len(usual) and len(np.unique(shared)) > 2:
            raise DgawatchError(
                "seems to hold several transformers: most times have several readings. Name "
                "their column with --column transformer=HEADER, or that of the time of day with "
                "--column clock=HEADER. If all are one, name it with --transformer."
            )
