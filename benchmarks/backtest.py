"""Time `dgawatch backtest` from file to output, on one long series and on a wide fleet.

python -m benchmarks.backtest
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import parser, report
from models.engine.running.machine_code import MODELS

COMMAND = (sys.executable, "-P", "-m", "dgawatch")
LONG_SERIES_MINUTES = 2
WIDE_FLEET_READINGS_EACH = 1000


def run(*arguments: object, **environment: str) -> tuple[float, float, float]:
    """Return a command's seconds, CPU seconds and peak memory in MB."""
    started = time.perf_counter()
    with subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=os.environ | environment,
    ) as process:
        said = process.stderr.read() if process.stderr else b""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(said.decode())
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def simulate(file: Path, shape: str, readings: int) -> None:
    if shape == "one series":
        transformers, hours = 1, LONG_SERIES_MINUTES / 60
    else:
        transformers, hours = max(readings // WIDE_FLEET_READINGS_EACH, 1), 4
    days = readings / transformers * hours / 24
    run(
        "simulate",
        f"--transformers={transformers}",
        f"--days={days}",
        f"--interval-hours={hours}",
        "--end=2026-01-01",
        f"--output={file}",
    )


def measure(folder: Path, sizes: list[int]) -> Iterator[dict[str, Any]]:
    file = folder / "readings.csv"
    # A copy of the engine, which is not compiled until a large file needs it.
    shutil.copytree(MODELS, folder / "models", ignore=shutil.ignore_patterns("kernels-*"))
    fresh = {"PYTHONPATH": f"{folder}:{MODELS.parent}", "XDG_CACHE_HOME": str(folder)}
    cases = [("first run", 1000), ("first large run", 100_000), ("small file", 1000)]
    cases += [(shape, size) for shape in ("one series", "wide fleet") for size in sizes]
    for shape, size in cases:
        simulate(file, shape, size)
        with file.open("rb") as lines:
            readings = sum(1 for _ in lines) - 1
        seconds, cpu_seconds, megabytes = run("backtest", file, "--format=jsonl", **fresh)
        yield {
            "input": shape,
            "readings": readings,
            "seconds": round(seconds, 2),
            "cpu_seconds": round(cpu_seconds, 2),
            "readings_per_second": round(readings / seconds),
            "peak_mb": round(megabytes),
        }


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--readings", type=int, nargs="+", default=[1_000_000, 10_000_000])
    chosen = options.parse_args()
    with tempfile.TemporaryDirectory(prefix="dgawatch-") as folder:
        for line in measure(Path(folder), chosen.readings):
            report(line, chosen.format)


if __name__ == "__main__":
    main()
