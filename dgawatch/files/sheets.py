"""Read every sheet of a file that has what a command needs, and join their rows."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np

from dgawatch.files import doubts
from dgawatch.files.delimited import open_delimited
from dgawatch.files.layout import Layout, find_layout, numbers_in
from dgawatch.files.names import tidy
from dgawatch.files.notes import Notes
from dgawatch.files.options import ReadOptions
from dgawatch.files.rows import Purpose, RowReader, Rows, rearranged
from dgawatch.files.tables import Table
from dgawatch.files.workbooks import is_workbook, open_sheets
from dgawatch.output import say
from models.errors import DgawatchError
from models.gases import FAULT_GASES, GASES, RATIOS
from models.readings import MAX_NAME_LENGTH

MAX_FILE_BYTES = 4_000_000_000


def read_rows(path: Path, options: ReadOptions, purpose: Purpose) -> Rows:
    try:
        if len(options.transformer or "") > MAX_NAME_LENGTH:
            raise DgawatchError(
                f"cannot take a --transformer of over {MAX_NAME_LENGTH} characters."
            )
        if path.stat().st_size > MAX_FILE_BYTES:
            raise DgawatchError(
                f"is larger than the limit of {MAX_FILE_BYTES // 10**9} GB. Split it."
            )
        with path.open("rb") as file:
            if is_workbook(file):
                sheets = [[sheet] for sheet in open_sheets(file.read(), options.sheet)]
            else:
                sheets = [open_delimited(file, options.encoding)]
            layouts = _layouts(path, sheets, options, purpose)
            parts = []
            for layout in layouts:
                # With nothing else to name a transformer, its sheet or its file does.
                name = layout.table.sheet if len(layouts) > 1 else options.transformer or path.stem
                if purpose == "cases" and len(layouts) == 1:
                    name = options.transformer or ""
                where = f"{path}, sheet {layout.table.sheet!r}" if len(layouts) > 1 else str(path)
                parts += _read_table(layout, options, purpose, tidy(name)[:MAX_NAME_LENGTH], where)
        return _chosen(_joined(parts), options.transformer)
    except DgawatchError as error:
        raise DgawatchError(f"{path} {error}") from None
    except OSError as error:
        raise DgawatchError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise DgawatchError(
            f"{path} is not {options.encoding} text. Name its encoding, as in --encoding cp1252, "
            "--encoding gbk or --encoding utf-16."
        ) from None


def _layouts(
    path: Path, sheets: list[list[Table]], options: ReadOptions, purpose: Purpose
) -> list[Layout]:
    """Return the layout of each sheet that has what this purpose needs."""
    layouts, faults = [], {}
    for ways in sheets:
        try:
            if layout := find_layout(ways, options):
                layouts.append(_fit_for(purpose, layout))
        except DgawatchError as error:
            faults[ways[0].sheet] = error
    if layouts:
        for sheet, fault in faults.items():
            say(f"{path}: Sheet {sheet!r} was left out, because it {fault}")
        return layouts
    if faults:
        raise next(iter(faults.values()))
    if not any(any(map(any, ways[0].head)) for ways in sheets):
        raise DgawatchError("has no readings: it is empty.")
    raise DgawatchError(
        "has no header to say which column is which gas. Add a row such as H2, CH4, C2H6, C2H4, "
        "C2H2, or name each column by header or number, as in --column h2=1 --column ch4=2. "
        "If the header is there, check --encoding."
    )


def _fit_for(purpose: Purpose, layout: Layout) -> Layout:
    """Keep a layout's gases, or its ratios for cases that lack gases; refuse it if unfit."""
    sets = {}
    for qualifier, measures in layout.gas_sets.items():
        by_ratio = measures.keys() >= set(RATIOS) and not measures.keys() >= set(FAULT_GASES)
        names = RATIOS if by_ratio and purpose == "cases" else GASES
        sets[qualifier] = {name: measures[name] for name in names if name in measures}
        if not sets[qualifier]:
            raise DgawatchError("has gas ratios but no concentrations. Export the gases, in ppm.")
    needed = {"history": "time", "cases": "label"}.get(purpose)
    has_rows = any(map(any, layout.table.head[layout.first_row :]))
    if needed and needed not in layout.roles and has_rows:
        raise DgawatchError(
            f"has no {needed} column with anything in it among {layout.headers[:40]}. "
            f"Name it with --column {needed}=HEADER."
        )
    if not has_rows:
        raise DgawatchError("has a header but no readings.")
    return replace(layout, gas_sets=sets)


def _read_table(
    layout: Layout, options: ReadOptions, purpose: Purpose, name: str, where: str
) -> list[Rows]:
    table, notes = layout.table, Notes(layout.table.row_word)
    above = table.head[: max(layout.header_row, 0)]
    if any(numbers_in(row) > 2 for row in above):
        notes.add(
            f"The numbers above the header in {table.row_word} {len(above) + 1} were not read."
        )
    readers = {}
    for qualifier, measures in layout.gas_sets.items():
        readers[qualifier] = RowReader(layout, measures, options, purpose, notes)
        absent = [gas for gas in FAULT_GASES if gas not in measures]
        if absent and not measures.keys() & set(RATIOS):
            notes.add(
                f"There is no {' or '.join(map(str.upper, absent))} column, so no fault type can "
                f"be named. If there is one, name it with --column {absent[0]}=HEADER."
            )
    columns = [m.index for measures in layout.gas_sets.values() for m in measures.values()]
    pieces = table.pieces(layout.first_row, len(layout.headers), columns)
    for piece, following in itertools.pairwise(itertools.chain(pieces, [None])):
        for reader in readers.values():
            reader.add(piece, last=following is None)  # type: ignore[arg-type]
    parts = []
    for qualifier, reader in readers.items():
        parts.append(rows := reader.finish(name))
        notes.add(*doubts.about_units(rows))
        if purpose == "history":
            notes.add(*doubts.about_names(layout, rows))
        if qualifier:
            rows.transformers = [
                f"{unit} {qualifier}"[-MAX_NAME_LENGTH:] for unit in rows.transformers
            ]
    for note in notes:
        say(f"{where}: {note}")
    return parts


def _joined(parts: list[Rows]) -> Rows:
    """Join the sheets' rows, listing once each transformer that has any."""
    codes: dict[str, int] = {}
    for rows in parts:
        used = np.bincount(rows.unit, minlength=len(rows.transformers)) > 0
        new = [
            codes.setdefault(name, len(codes)) if is_used else 0
            for name, is_used in zip(rows.transformers, used, strict=True)
        ]
        rows.unit, rows.transformers = np.array(new, np.int32)[rows.unit], list(codes)
    if not codes:
        raise DgawatchError("has no readings that could be read.")
    if len(parts) == 1:
        return parts[0]
    if len({rows.values.shape[1] for rows in parts}) > 1:
        raise DgawatchError("has gases on one sheet and ratios on another. Pick one with --sheet.")
    shared = set.intersection(*(set(rows.texts) for rows in parts))
    return Rows(
        transformers=list(codes),
        texts={role: np.concatenate([rows.texts[role] for rows in parts]) for role in shared},
        **{
            field: np.concatenate([getattr(rows, field) for rows in parts])
            for field in ("values", "unit", "time_us", "source", "lines")
        },
    )


def _chosen(rows: Rows, transformer: str | None) -> Rows:
    if transformer is None:
        return rows
    if len(rows.transformers) > 1:
        if transformer not in rows.transformers:
            raise DgawatchError(
                f"has no transformer {transformer!r}. It has {rows.transformers[:20]}."
            )
        rows = rearranged(rows, np.flatnonzero(rows.unit == rows.transformers.index(transformer)))
    elif rows.transformers != [tidy(transformer)]:
        say(f"The readings are of {rows.transformers[0]!r}, and are taken as {transformer!r}.")
    return replace(rows, transformers=[tidy(transformer)], unit=np.zeros_like(rows.unit))
