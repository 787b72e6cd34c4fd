"""How commands print: results on standard output, everything else on standard error."""

import sys
from collections import deque
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated

import msgspec
import typer


class Format(StrEnum):
    text = "text"
    jsonl = "jsonl"


FormatOption = Annotated[
    Format, typer.Option("--format", help="text for people, or one JSON object a line.")
]


def print_jsonl(objects: Iterable[object]) -> None:
    sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(objects))
    sys.stdout.buffer.flush()


said: deque[str] = deque(maxlen=1000)
"""What this command has said, which a report repeats."""


def say(message: str) -> None:
    said.append(message)
    print(message, file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Keep control characters in users' text away from the terminal."""
    return text if text.isprintable() else ascii(text)
