"""Assessed rows as columns: plain for the staging table, or packed as `monitored` has them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.gases import GASES
from stream.archive.copying import POSTGRES_EPOCH_US, Column
from stream.messages import MEASURED, OIL
from stream.stores.reading_tables import (
    CODED,
    PROBABILITIES,
    RATES,
    ROUNDED,
    SMALL_VERSIONS,
    USUALLY_FIRST,
)

NUMBERS = {"gases": GASES, "oil": OIL, "weekly_rates": RATES, "probabilities": PROBABILITIES}


@dataclass(frozen=True)
class Rows:
    assessed: NDArray[np.void]
    ids: NDArray[np.int32]
    """Of their transformers."""
    versions: NDArray[np.int32]
    """Of the models that judged them."""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: NDArray[np.intp]) -> Rows:
        opaque = self.assessed.view(f"V{self.assessed.itemsize}")  # Much quicker to copy.
        return Rows(opaque[rows].view(self.assessed.dtype), self.ids[rows], self.versions[rows])

    def plain(self) -> dict[str, Column]:
        """Names are given as their places in `CODED`, from 1."""
        rows = self.assessed
        columns: dict[str, Column] = {
            "transformer_id": (self.ids, True),
            "time": (rows["time_us"] - POSTGRES_EPOCH_US, True),
            "model_version": (self.versions, True),
        }
        for name in ("load_id", "ieee_status"):
            columns[name] = rows[name], rows[name] != 0
        for name in ("source", *CODED):
            columns[name] = rows[name] + 1, rows[name] >= 0
        for field, names in NUMBERS.items():
            for name, values in zip(names, rows[field].T.copy(), strict=True):
                columns[name] = values, ~np.isnan(values)
        return columns

    def packed(self) -> dict[str, Column]:
        """As `stream.stores.reading_tables.packed` has it, in a fraction of the time."""
        columns = self.plain()
        del columns["source"]
        for name in USUALLY_FIRST:
            columns[name] = columns[name][0], columns[name][0] != 1
        for name in (*MEASURED, *ROUNDED, "model_version"):
            values, is_known = columns[name]
            if not np.any(is_known):
                continue
            if name == "model_version":
                small, fits = values, values < SMALL_VERSIONS
            else:
                small = np.rint(values.astype(np.float64) * 1000)
                is_exact = (abs(values) < 2e6) & (small / 1000 == values)
                fits = abs(values) < 32 if name in ROUNDED else is_exact
            width = np.int32 if name in MEASURED else np.int16
            columns[f"{name}_small"] = np.where(fits, small, 0).astype(width), fits
            columns[name] = values, is_known & ~fits
        return columns
