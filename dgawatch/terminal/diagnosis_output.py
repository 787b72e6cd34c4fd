"""What `diagnose` prints: text, JSON records or CSV."""

import shutil
import sys
import textwrap
from collections.abc import Iterator
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from dgawatch.files.reader import Samples
from dgawatch.output import printable
from models.classical.opinions import METHOD_TITLES
from models.diagnosis.lone_sample import SampleDiagnoses
from models.gases import FAULT_MEANINGS, FAULTS, FORMULAS, GASES
from models.verdicts import Status
from stream.site_clock import SiteClock

PROBABILITY_DECIMALS = 8
FORMULA_START = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"


def records(samples: Samples, diagnoses: SampleDiagnoses) -> Iterator[dict[str, Any]]:
    """Yield one object for each sample. A missing gas is NaN, which is written as null."""
    columns = _columns(samples, diagnoses)
    rows = zip(
        zip(*columns.values(), strict=True),
        samples.gases.tolist(),
        diagnoses.probabilities.round(PROBABILITY_DECIMALS).tolist(),
        zip(*(zones.tolist() for zones in diagnoses.methods.values()), strict=True),
        strict=True,
    )
    for values, gases, probabilities, zones in rows:
        record = dict(zip(columns, values, strict=True))
        record["gases"] = dict(zip(GASES, gases, strict=True))
        record["probabilities"] = (
            dict(zip(FAULTS, probabilities, strict=True)) if record["plausible"] else {}
        )
        record["methods"] = dict(zip(diagnoses.methods, zones, strict=True))
        yield record


def table(
    samples: Samples, diagnoses: SampleDiagnoses, decimals: int = PROBABILITY_DECIMALS
) -> pl.DataFrame:
    columns = _columns(samples, diagnoses)
    for name in ("plausible", "reasons"):
        columns[name] = [" ".join(parts) or None for parts in columns[name]]
    last = {name: columns.pop(name) for name in ("key_gas", "reasons")}
    columns |= dict(zip(GASES, samples.gases.T, strict=True))
    probabilities = diagnoses.probabilities.round(decimals).T
    columns |= {f"p_{fault}": shares for fault, shares in zip(FAULTS, probabilities, strict=True)}
    columns |= {method: zones.tolist() for method, zones in diagnoses.methods.items()}
    frame = pl.DataFrame(columns | last, nan_to_null=True)
    return frame.cast({"time": pl.Datetime("us", "UTC")}).cast({pl.Null: pl.String})


def print_csv(samples: Samples, diagnoses: SampleDiagnoses) -> None:
    # The apostrophe keeps a spreadsheet from running a name as a formula, and the byte-order
    # mark tells it that the text is UTF-8.
    safe = table(samples, diagnoses, 3).with_columns(
        pl.col("transformer").str.replace(FORMULA_START, "'$1")
    )
    text = safe.write_csv(datetime_format="%Y-%m-%dT%H:%M:%S%.fZ", quote_style="non_numeric")
    sys.stdout.buffer.write(text.encode("utf-8-sig"))


def print_text(samples: Samples, diagnoses: SampleDiagnoses, clock: SiteClock) -> None:
    width = min(shutil.get_terminal_size().columns, 100)

    @cache
    def bullet(sentence: str) -> str:
        if not sys.stdout.isatty():  # Whole sentences, for grep.
            return f"  - {sentence}\n"
        return (
            textwrap.fill(sentence, width, initial_indent="  - ", subsequent_indent="    ") + "\n"
        )

    sys.stdout.write(
        "".join(_block(record, bullet, clock) for record in records(samples, diagnoses))
    )
    counts = np.bincount(diagnoses.status, minlength=len(Status))
    tally = (f"{counts[status]:,} {status.name}" for status in reversed(Status) if counts[status])
    print(f"{len(samples):,} sample{'s' * (len(samples) > 1)}: {', '.join(tally)}")


def _block(record: dict[str, Any], bullet: Any, clock: SiteClock) -> str:
    name, time, fault = record["transformer"], record["time"], record["fault"]
    where = f"Line {record['line']}, {printable(name)}"
    time = clock.keeping_date(time) if time and clock.bare_date(time) else time
    when = f", {time.isoformat(' ', 'minutes')}" if time else ""
    verdict = record["status"].upper() + (f", {fault} ({FAULT_MEANINGS[fault]})" if fault else "")
    gases = zip(FORMULAS, record["gases"].values(), strict=True)
    measured = ", ".join([f"{gas} {ppm:.7g}" for gas, ppm in gases if ppm == ppm])
    lines = [f"{where}{when}: {verdict}\n  ppm: {measured or 'none'}\n"]
    lines += map(bullet, record["reasons"])
    if fault:
        lines.append(bullet(_answers(*record["methods"].values(), record["key_gas"])))
    return "".join(lines) + "\n"


@cache
def _answers(*zones: str | None) -> str:
    answers = zip([*METHOD_TITLES.values(), "key gas"], zones, strict=True)
    return f"Methods: {'; '.join(f'{title}: {zone}' for title, zone in answers if zone) or 'none'}."


def _columns(samples: Samples, diagnoses: SampleDiagnoses) -> dict[str, Any]:
    return {
        "line": samples.lines.tolist(),
        "transformer": np.array(samples.transformers, object)[samples.unit].tolist(),
        "time": samples.times,
        "status": np.array([status.name for status in Status], object)[diagnoses.status].tolist(),
        "fault": np.array([*FAULTS, None])[diagnoses.fault].tolist(),
        "plausible": [list(compress(FAULTS, flags)) for flags in diagnoses.plausible.tolist()],
        "reasons": diagnoses.reasons,
        "key_gas": diagnoses.key_gas.tolist(),
    }
