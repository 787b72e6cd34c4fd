"""Write a simulation as files that the other commands read."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from models.channels import OIL_CHANNELS
from models.gases import FAULT_GASES, JUDGED_GASES
from models.readings import Readings, Source
from simulator.scene import Episode, Finding

TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
FLEET_ENTRIES = {
    "tap_changer": "tap_changer_shares_oil = true",
    "ester": 'fluid = "natural_ester"',
    "fewer_gases": "# Its monitor measures hydrogen and CO only.",
}


def write_readings(path: Path, readings: Readings) -> None:
    columns = {
        "transformer": pl.Series(readings.transformers).gather(readings.unit),
        "time": readings.time_us,
        **dict(zip(JUDGED_GASES, readings.gases.T, strict=False)),
        "source": pl.Series([source.name for source in Source]).gather(readings.source),
    }
    if readings.oil is not None:
        columns |= dict(
            zip((channel.name for channel in OIL_CHANNELS), readings.oil.T, strict=True)
        )
    _write(path, pl.DataFrame(columns, nan_to_null=True), "time")


def write_truth(path: Path, truth: Sequence[Episode]) -> None:
    rows = [(e.transformer, e.kind, e.start_us, e.end_us, e.onset) for e in truth]
    schema = {"transformer": str, "kind": str, "start": int, "end": int, "onset": str}
    _write(path, pl.DataFrame(rows, schema, orient="row"), "start", "end")


def write_findings(path: Path, findings: Sequence[Finding]) -> None:
    rows = [(f.transformer, f.time_us, f.fault, *f.gases) for f in findings]
    _write(
        path,
        pl.DataFrame(rows, ["transformer", "time", "fault", *FAULT_GASES], orient="row"),
        "time",
    )


def write_fleet_file(path: Path, unusual: dict[str, str]) -> None:
    entries = (
        f"[transformers.{name}]\n{FLEET_ENTRIES[unusual[name]]}\n" for name in sorted(unusual)
    )
    path.write_text("\n".join(entries), encoding="utf-8")


def _write(path: Path, table: pl.DataFrame, *times: str) -> None:
    table = table.with_columns(pl.col(times).cast(pl.Datetime("us")))
    table.write_csv(path, datetime_format=TIME_FORMAT)
