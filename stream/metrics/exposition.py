"""Prometheus's text format, written directly: prometheus_client needs 1 s for 100,000 lines."""

from collections.abc import Iterable

Samples = Iterable[tuple[str, float]]
"""The text between the braces, and the value."""

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def labels(**texts: str) -> str:
    return ",".join([f'{name}="{text.translate(_ESCAPES)}"' for name, text in texts.items()])


def flags(name: str, meaning: str, series: Iterable[str]) -> str:
    return gauge(name, meaning, ((each, 1) for each in series))


def gauge(name: str, meaning: str, samples: Samples) -> str:
    name = f"dgawatch_{name}"
    lines = [f"{name}{{{each}}} {value}\n" for each, value in samples]
    return f"# HELP {name} {meaning}\n# TYPE {name} gauge\n{''.join(lines)}"
