"""One line for each judged row."""

import sys

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dgawatch.output import Format, printable
from models.gases import FAULTS
from models.readings import Readings, Source
from models.verdicts import Assessments, Quality, Status

ROWS_PER_WRITE = 2**18


def frame(readings: Readings, assessments: Assessments) -> pl.DataFrame:
    def named(names: list[str], codes: NDArray[np.integer]) -> pl.Series:
        return pl.Series(names, dtype=pl.Categorical).gather(codes)

    return pl.DataFrame(
        {
            "transformer": named(readings.transformers, readings.unit),
            "time": pl.Series(readings.time_us).cast(pl.Datetime("us", "UTC")),
            "source": named(list(Source.__members__), readings.source),
            "status": named(list(Status.__members__), assessments.status),
            "quality": named(list(Quality.__members__), assessments.quality),
            "fault": pl.Series([*FAULTS, None], dtype=pl.Categorical).gather(assessments.fault),
            "ieee_status": pl.Series(assessments.ieee_status).replace(0, None),
        }
    )


def print_lines(readings: Readings, assessments: Assessments, output: Format) -> None:
    table = frame(readings, assessments)
    if output == Format.text:
        names = pl.Series(list(map(printable, readings.transformers)), dtype=pl.Categorical)
        table = table.with_columns(transformer=names.gather(readings.unit))
        print("\t".join(table.columns), flush=True)
    for piece in table.iter_slices(ROWS_PER_WRITE):
        piece = piece.with_columns(pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"))
        if output == Format.jsonl:
            text = piece.write_ndjson()
        else:
            text = piece.write_csv(separator="\t", include_header=False, null_value="-")
        sys.stdout.buffer.write(text.encode())
