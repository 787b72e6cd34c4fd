"""Time `dgawatch backtest` on the same readings in each layout and format.

python -m benchmarks.files
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.backtest import run, simulate
from benchmarks.harness import parser, report
from models.gases import JUDGED_GASES


def write_layouts(folder: Path, readings: int) -> list[Path]:
    simulate(folder / "simulated.csv", "wide fleet", readings)
    wide = pl.read_csv(folder / "simulated.csv", infer_schema_length=None)
    wide = wide.drop_nulls("h2").select("transformer", "time", *JUDGED_GASES)
    tag = pl.col("transformer") + "." + pl.col("variable")
    long = wide.unpivot(index=["transformer", "time"]).select("time", tag=tag, value="value")
    writers = {
        "wide.csv": wide.write_csv,
        "long-by-time.csv": long.sort("time", "tag").write_csv,
        "long-by-tag.csv": long.sort("tag", "time").write_csv,
        "wide.jsonl": wide.write_ndjson,
        "wide.parquet": wide.write_parquet,
    }
    for name, write in writers.items():
        write(folder / name)
    return [folder / name for name in writers]


def measure(folder: Path, sizes: list[int]) -> Iterator[dict[str, Any]]:
    for size in sizes:
        files = write_layouts(folder, size)
        run("backtest", files[0], "--format=jsonl")  # Compiles the engine, if need be.
        for file in files:
            seconds, cpu_seconds, _ = run("backtest", file, "--format=jsonl")
            yield {
                "input": file.name,
                "readings": size,
                "file_mb": round(file.stat().st_size / 1e6, 1),
                "seconds": round(seconds, 2),
                "cpu_seconds": round(cpu_seconds, 2),
            }


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--readings", type=int, nargs="+", default=[1000, 1_000_000])
    chosen = options.parse_args()
    with tempfile.TemporaryDirectory(prefix="dgawatch-") as folder:
        for line in measure(Path(folder), chosen.readings):
            report(line, chosen.format)


if __name__ == "__main__":
    main()
