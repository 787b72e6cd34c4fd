"""How commands print: results on standard output, everything else on standard error."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import StrEnum
from itertools import batched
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
    for some in batched(objects, 10_000, strict=False):
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(some))
    sys.stdout.buffer.flush()


said: ContextVar[deque[str]] = ContextVar("said", default=deque(maxlen=1000))  # noqa: B039
"""What this command, or this request, has said. A report or a page repeats it."""


def say(message: str) -> None:
    said.get().append(message)
    print(message, file=sys.stderr, flush=True)


@contextmanager
def own_notes() -> Iterator[deque[str]]:
    token = said.set(deque(maxlen=1000))
    try:
        yield said.get()
    finally:
        said.reset(token)


def printable(text: str) -> str:
    """Keep control characters in users' text away from the terminal."""
    return text if text.isprintable() else ascii(text)
