"""Print loads, changes and rejects."""

from collections.abc import Sequence
from dataclasses import asdict, astuple
from typing import Any

from dgawatch.output import Format, print_jsonl, printable, say

UNDO_HINT = "`dgawatch undo {}` takes it back."


def print_load(change: Any, units: Sequence[Any], dry_run: bool, output: Format) -> None:
    number, added = change and change.id, sum(unit.added for unit in units)
    if output is Format.jsonl:
        print_jsonl(asdict(unit) | {"load": number} for unit in units)
        print_jsonl([{"namespace": "live", "published": added if change else 0, "load": number}])
    else:
        header = ("Transformer", "Added", "Repeated", "In conflict", "Set aside", "Before", "After")
        rows = [["new" if cell is None else cell for cell in astuple(unit)] for unit in units]
        _table("Dry run: nothing was changed" if dry_run else "Live history", header, rows)
        if change:
            print(f"Load {number} added {added:,} rows. {UNDO_HINT.format(number)}")
        elif not added:
            print("The file has nothing new for history.")
    if conflicts := sum(unit.conflicts for unit in units):
        say(
            f"WARNING: {conflicts:,} rows have other values than an earlier one of their time, "
            "which stands. `correct` or `retract` it. If these are laboratory samples, give --lab."
        )
    if aside := sum(unit.set_aside for unit in units):
        say(f"{aside:,} rows hold values that were corrected or retracted, and stay set aside.")


def print_change(change: Any, output: Format) -> None:
    if output is Format.jsonl:
        print_changes([change], output)
    else:
        print(printable(f"Change {change.id}: {change.summary}. {UNDO_HINT.format(change.id)}"))


def print_changes(changes: Sequence[Any], output: Format) -> None:
    if output is Format.jsonl:
        print_jsonl(changes)
        return
    for c in changes:
        why, state = f": {c.reason}" * bool(c.reason), "" if c.in_force else " [taken back]"
        print(printable(f"{c.id}  {c.made:%Y-%m-%d %H:%M} UTC  {c.summary}{state}"))
        print(printable(f"    by {c.made_by}{why}"))
    if not changes:
        print("Nothing has been loaded or changed.")


def print_settings(change: Any, moved: Sequence[Any], dry_run: bool, output: Format) -> None:
    if output is Format.jsonl:
        print_jsonl(moved)
    elif moved:
        title = "Statuses that would change" if dry_run else "Statuses that changed"
        _table(title, ("Transformer", "Before", "After"), map(astuple, moved))
    if change:
        say(f"Change {change.id}: {change.summary}. {UNDO_HINT.format(change.id)}")
    if dry_run:
        say(f"The file is valid, and would change {len(moved):,} status(es). Nothing was applied.")
    elif not change:
        say("That file is already in force.")


def print_rejects(groups: Sequence[Any], output: Format) -> None:
    if output is Format.jsonl:
        print_jsonl(groups)
        return
    for group in groups:
        name = group.transformer or "No readable name"
        name += f" in {group.namespace}" * (group.namespace not in (None, "live"))
        when = f"the last on {group.last:%Y-%m-%d %H:%M} UTC"
        print(printable(f"{name}: {group.cause}, {group.count:,} time(s), {when}"))
        print(f"    {printable(group.reason)}")
    if not groups:
        print("Nothing was turned away.")


def _table(title: str, header: Sequence[str], rows: Any) -> None:
    from dgawatch.terminal.table import print_table

    print_table(title, header, rows)
