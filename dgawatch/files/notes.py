"""Tell the user, on standard error, about everything that was left out or assumed."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

LINES_LISTED = 50


class Notes:
    def __init__(self, row_word: str) -> None:
        self._row_word = row_word
        self._sentences: list[str] = []
        self._counts: Counter[str] = Counter()
        self._lines: dict[str, list[int]] = defaultdict(list)
        self._examples: dict[str, str] = {}

    def add(self, *sentences: str) -> None:
        self._sentences += [new for new in sentences if new not in self._sentences]

    def add_rows(self, what: str, lines: NDArray[np.integer], example: str | None = None) -> None:
        """Record what happened to these rows, as in "left out, with an unreadable H2"."""
        if len(lines):
            self._counts[what] += len(lines)
            self._lines[what] += lines[: LINES_LISTED - len(self._lines[what])].tolist()
            self._examples.setdefault(what, "" if example is None else f" such as {example[:40]!r}")

    def __iter__(self) -> Iterator[str]:
        yield from self._sentences
        for what, count in self._counts.items():
            plural, unlisted = "s" * (count > 1), count - len(self._lines[what])
            lines = ", ".join(map(str, self._lines[what]))
            yield (
                f"{count:,} row{plural} {what}{self._examples[what]}: {self._row_word}{plural} "
                f"{lines}{f' and {unlisted:,} more' if unlisted else ''}."
            )
