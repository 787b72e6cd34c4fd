"""Prometheus's text format, written directly: prometheus_client needs 1 s for 100,000 lines."""

from collections.abc import Iterable
from io import BytesIO

import polars as pl

Samples = Iterable[tuple[str, float]]
"""The text between the braces, and the value."""

_REPLACED = {"\\": r"\\", '"': r"\"", "\n": r"\n"}
_ESCAPES = str.maketrans(_REPLACED)


def labels(**texts: str) -> str:
    return ",".join([f'{name}="{text.translate(_ESCAPES)}"' for name, text in texts.items()])


def flags(name: str, meaning: str, series: Iterable[str]) -> str:
    return gauge(name, meaning, ((each, 1) for each in series))


def gauge(name: str, meaning: str, samples: Samples) -> str:
    name = f"dgawatch_{name}"
    lines = [f"{name}{{{each}}} {value}\n" for each, value in samples]
    return f"# HELP {name} {meaning}\n# TYPE {name} gauge\n{''.join(lines)}"


def column_labels(*columns: str) -> pl.Expr:
    """`labels`, for each row of a frame."""
    each = (pl.format(f'{c}="{{}}"', pl.col(c).str.replace_many(_REPLACED)) for c in columns)
    return pl.concat_str(each, separator=",")


def column_gauge(name: str, meaning: str, samples: pl.DataFrame, value: pl.Expr) -> bytes:
    """`gauge`, for the rows of a frame that has `labels` and for which `value` is not null."""
    text = BytesIO()
    text.write(gauge(name, meaning, []).encode())
    lines = samples.select("labels", value=value).drop_nulls("value")
    lines = lines.select(pl.lit(f"dgawatch_{name}{{") + pl.col("labels") + pl.lit("}"), "value")
    lines.write_csv(text, include_header=False, separator=" ", quote_style="never")
    return text.getvalue()
