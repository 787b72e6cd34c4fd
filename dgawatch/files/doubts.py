"""Point out what was read without fault, yet looks as if the file means something else."""

from collections.abc import Iterator

import numpy as np

from dgawatch.files.layout import NUMBER, Layout
from dgawatch.files.rows import Rows
from models.gases import FAULT_GASES, GASES
from models.readings import DAY_US

ROWS_SAMPLED = 1000


def about_units(rows: Rows) -> Iterator[str]:
    """Percentages taken for ppm would pass every limit."""
    if rows.values.shape[1] != len(GASES):
        return
    totals = np.nansum(rows.values[:ROWS_SAMPLED, : len(FAULT_GASES)], axis=1)
    totals = totals[totals > 0]
    if len(totals) > 2 and (abs(totals - 100) < 0.5).all():
        yield "Each row adds up to 100. Shares of the total were read as ppm, so levels are wrong."
    elif len(totals) and np.median(totals) < 1:
        yield (
            "Most rows add up to under 1 ppm. If the gases are in percent by volume, levels are "
            "wrong: put the unit in their headers, as in 'H2 (%)'."
        )


def about_names(layout: Layout, rows: Rows) -> Iterator[str]:
    """Several transformers taken for one history would hide each other's trends."""
    if "transformer" in layout.roles or len(set(rows.transformers)) > 1:
        return
    merged = "All rows were read as one transformer"
    first_gas = min(m.index for gases in layout.gas_sets.values() for m in gases.values())
    for index in sorted(set(range(first_gas)) - set(layout.roles.values())):
        cells = [row[index] for row in layout.table.head[layout.first_row :] if len(row) > index]
        texts = {cell for cell in cells if cell and not NUMBER.fullmatch(cell[:50])}
        if 1 < len(texts) < len(cells):
            yield (
                f"{merged}. If column {index + 1} ({layout.headers[index][:40]!r}) tells several "
                f"apart, give --column transformer={index + 1}."
            )
            return
    steps = np.diff(rows.time_us)
    turns = np.flatnonzero(steps * np.sign(np.sign(steps).sum() + 0.5) < -DAY_US)
    if len(turns):
        yield (
            f"{merged}, though the times start again at {layout.table.row_word} "
            f"{rows.lines[turns[0] + 1]}. If another begins there, add a Transformer column."
        )
