"""A plain table for the terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from dgawatch.output import printable


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The first column is set left and the others right. No cell is read as markup."""
    columns = [
        Column(_plain(name), justify="right" if place else "left", overflow="fold")
        for place, name in enumerate(header)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    for row in rows:
        table.add_row(*map(_plain, row))
    print(title)
    Console().print(table)


def _plain(cell: object) -> Text:
    return Text(printable(str(cell)))
