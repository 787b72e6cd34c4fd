"""Leave out rows that hold no reading of their own: unused phases, and blanks beside a reading."""

import numpy as np
import polars as pl

from dgawatch.files.notes import Notes
from dgawatch.files.rows import Purpose, Rows, only
from models.channels import WATER
from models.gases import FAULT_GASES
from models.readings import Source


def without_unused_phases(sets: list[Rows], purpose: Purpose, notes: Notes) -> list[Rows]:
    """Sift sets of gases that stand side by side.

    A form with room for three phases has blanks, zeros or copies where there is one compartment.
    """
    kept, filled = [], [rows.lines[(rows.values > 0).any(axis=1)] for rows in sets]
    for position, rows in enumerate(sets):
        spare = ~(rows.values > 0).any(axis=1)
        for earlier in (s for s in sets[:position] if len(s.lines) and len(rows.lines)):
            beside = np.searchsorted(earlier.lines, rows.lines).clip(max=len(earlier.lines) - 1)
            own, other = (v[:, : len(FAULT_GASES)] for v in (rows.values, earlier.values[beside]))
            same = ((own == other) | np.isnan(own)).all(axis=1) & ~np.isnan(own).all(axis=1)
            spare |= same & (earlier.lines[beside] == rows.lines)
        is_event = rows.source > Source.lab
        last_own_us = np.full(len(rows.units), np.iinfo(np.int64).min)
        np.maximum.at(last_own_us, rows.unit[~spare & ~is_event], rows.time_us[~spare & ~is_event])
        exists = np.isin(rows.unit, rows.unit[~spare & ~is_event])
        # From a monitor that is in use, they are faults that the engine should see. A blank with
        # readings beside it and after it is only a time at which another monitor reported.
        waiting = np.isnan(rows.values).all(axis=1) & (rows.time_us < last_own_us[rows.unit])
        waiting &= np.isin(rows.lines, np.concatenate(filled))
        watched = (rows.source == Source.monitor) & ~waiting & (purpose == "history")
        kept.append(exists & (~spare | is_event | watched))
    unused = np.concatenate([rows.lines[~keep] for rows, keep in zip(sets, kept, strict=True)])
    notes.add_rows("read without phases that are blank, zero or copies", np.unique(unused))
    return [only(rows, keep) for rows, keep in zip(sets, kept, strict=True)]


def without_blanks(rows: Rows, notes: Notes) -> Rows:
    """Sift a history's rows that have no gases, giving their water to a sample of the same time.

    A monitor that logs a time and no gases is failing, which the engine should see.
    """
    unmeasured = np.flatnonzero(np.isnan(rows.values[:, 0]) & (rows.source <= Source.lab))
    blanks = unmeasured[np.isnan(rows.values[unmeasured]).all(axis=1)]
    if not len(blanks):
        return rows
    keys = pl.DataFrame({"unit": rows.unit, "us": rows.time_us, "source": rows.source})
    is_blank = np.zeros(len(keys), bool)
    is_blank[blanks] = True
    numbered = keys.with_row_index("row")
    pairs = numbered[blanks].join(numbered.filter(~is_blank), on=keys.columns)
    blank, full = pairs["row"].to_numpy(), pairs["row_right"].to_numpy()
    spare = is_blank & (rows.source == Source.lab)
    if (oil := rows.extra.get("oil")) is not None:
        oil[full] = np.where(np.isnan(oil[full]), oil[blank], oil[full])
        spare &= np.isnan(oil[:, WATER])  # A sample for water alone.
    spare[blank] = True
    notes.add_rows("left out, with no gas values", rows.lines[spare])
    return only(rows, ~spare)
