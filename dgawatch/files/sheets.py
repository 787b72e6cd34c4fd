"""Read every sheet of a file that has what a command needs, and join their rows."""

import itertools
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from dgawatch.files import doubts, frames, spare_rows
from dgawatch.files.delimited import open_delimited
from dgawatch.files.layout import Layout, numbers_in
from dgawatch.files.layout_search import find_layout
from dgawatch.files.long_reader import LongReader
from dgawatch.files.names import Naming, split_compartment, tidy, with_compartment
from dgawatch.files.notes import Notes
from dgawatch.files.options import ReadOptions
from dgawatch.files.row_reader import RowReader
from dgawatch.files.rows import Purpose, Rows, joined, only
from dgawatch.files.tables import Table
from dgawatch.files.vocabulary import PERCENT
from dgawatch.files.workbooks import is_workbook, open_sheets
from dgawatch.output import say
from dgawatch.settings import load_settings
from models.errors import DgawatchError
from models.gases import FAULT_GASES, GASES, RATIOS
from models.names import COMPARTMENT_WORDS
from models.readings import MAX_NAME_LENGTH

MAX_FILE_BYTES = 4_000_000_000
FRAME_NAME = "transformer"
"""Of a data frame's one transformer, if nothing names it."""

File = Path | pl.DataFrame


def called(file: File) -> str:
    return str(file) if isinstance(file, Path) else "The frame"


def read_rows(file: File, options: ReadOptions, purpose: Purpose) -> Rows:
    options = replace(options, timezone=options.timezone or load_settings().timezone or None)
    try:
        if len(options.transformer or "") > MAX_NAME_LENGTH:
            raise DgawatchError(
                f"cannot take a --transformer of over {MAX_NAME_LENGTH} characters."
            )
        with ExitStack() as opened:
            layouts = _layouts(called(file), _sheets(file, options, opened), options, purpose)
            stem = file.stem if isinstance(file, Path) else FRAME_NAME
            sheets = []
            for layout in layouts:
                # With nothing else to name a transformer, its sheet or its file does.
                name, where = options.transformer or stem * (purpose != "cases"), called(file)
                if len(layouts) > 1:
                    word, rest = split_compartment(layout.table.sheet)
                    name = (rest or name) if word else layout.table.sheet
                    where += f", sheet {layout.table.sheet!r}"
                sheets.append(
                    _read_table(layout, options, purpose, tidy(name)[:MAX_NAME_LENGTH], where)
                )
        rows = _chosen(_of_all_sheets(sheets, layouts, purpose), options.transformer)
    except DgawatchError as error:
        raise DgawatchError(f"{called(file)} {error}") from None
    except OSError as error:
        raise DgawatchError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeError:
        raise DgawatchError(
            f"{file} is not {options.encoding} text. Name its encoding, as in --encoding cp1252, "
            "--encoding gbk or --encoding utf-16."
        ) from None
    return rows


def _sheets(file: File, options: ReadOptions, opened: ExitStack) -> list[list[Table]]:
    """Return, for each sheet, the tables that it could be."""
    if isinstance(file, pl.DataFrame):
        return [[frames.table_of(file)]]
    if file.stat().st_size > MAX_FILE_BYTES:
        raise DgawatchError(f"is larger than the limit of {MAX_FILE_BYTES // 10**9} GB. Split it.")
    data = opened.enter_context(file.open("rb"))
    if is_workbook(data):
        return open_sheets(data.read(), options.sheet)
    if frames.is_frame(data):
        return [[frames.open_frame(data.read())]]
    return [open_delimited(data, options.encoding)]


def _layouts(
    path: str, sheets: list[list[Table]], options: ReadOptions, purpose: Purpose
) -> list[Layout]:
    """Return the layout of each sheet that has what this purpose needs."""
    layouts, faults = [], {}
    for ways in sheets:
        try:
            if layout := find_layout(ways, options):
                may_be_limits = len(sheets) > 1 or layout.table.row_word == "column"
                if may_be_limits and not options.sheet and doubts.is_table_of_limits(layout):
                    raise DgawatchError("has limits or weights, and no samples.")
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
        "For one value a row, give --column tag=, value= and time=. "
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
) -> Rows:
    notes = Notes(layout.table.row_word)
    try:
        return _read_sets(layout, options, purpose, name, notes)
    finally:
        for note in notes:
            say(f"{where}: {note}")


def _read_sets(
    layout: Layout, options: ReadOptions, purpose: Purpose, name: str, notes: Notes
) -> Rows:
    table = layout.table
    above = table.head[: max(layout.header_row, 0)]
    if any(numbers_in(row) > 2 for row in above):
        notes.add(
            f"The numbers above the header in {table.row_word} {len(above) + 1} were not read."
        )
    notes.add(*doubts.about_columns(layout))
    readers = {q: RowReader(layout, q, options, purpose, notes) for q in layout.gas_sets}
    readers = readers or {"": LongReader(layout, "", options, purpose, notes)}
    columns = [index for reader in readers.values() for index in reader.number_columns]
    pieces = table.pieces(layout.first_row, len(layout.headers), sorted(set(columns)))
    for piece, following in itertools.pairwise(itertools.chain(pieces, [None])):
        for reader in readers.values():
            reader.add(piece, last=following is None)  # type: ignore[arg-type]

    sets = []
    for qualifier, reader in readers.items():
        sets.append(rows := reader.finish(Naming(name, qualifier, _compartment_word(reader))))
        _check_gases(rows, reader, notes)
    if len(sets) > 1:
        sets = spare_rows.without_unused_phases(sets, purpose, notes)
    if purpose == "history":
        for rows, reader in zip(sets, readers.values(), strict=True):
            notes.add(*doubts.about_names(layout, rows, reader.texts, bool(options.transformer)))
        sets = [spare_rows.without_blanks(rows, notes) for rows in sets]
    return joined(sets)


def _compartment_word(reader: RowReader) -> str:
    """Return the compartment that the user, the gases' headers or the sheet's name gives."""
    if given := reader.options.compartment:
        return given.replace("_", " ")
    said = [*(m.qualifier for m in reader.measures.values()), reader.layout.table.sheet]
    return next(filter(None, (split_compartment(text)[0] for text in said)), "")


def _check_gases(rows: Rows, reader: RowReader, notes: Notes) -> None:
    if rows.values.shape[1] != len(GASES):
        return
    if reader.measures:
        absent = [gas for gas in FAULT_GASES if gas not in reader.measures]
        what, advice = "column", " If there is one, name it with --column {}=HEADER."
    else:
        absent = [gas for i, gas in enumerate(FAULT_GASES) if np.isnan(rows.values[:, i]).all()]
        what, advice = "value", ""
    if absent:
        gases, advice = " or ".join(map(str.upper, absent)), advice.format(absent[0])
        notes.add(f"There is no {gases} {what}, so no fault type can be named.{advice}")
    if PERCENT in reader.stated_ppm and doubts.is_mostly_fault_gas(rows):
        raise DgawatchError(
            "gives the gases as percentages of their total, which say nothing of how much gas "
            "there is. Export the concentrations, in ppm."
        )
    has_unit = any(reader.stated_ppm) or reader.options.gas_unit
    if not has_unit and (why := doubts.percentages(rows)):
        if reader.purpose != "cases":  # A fault's type depends little on the level.
            raise DgawatchError(why)
        notes.add(f"It {why}")


def _of_all_sheets(sheets: list[Rows], layouts: list[Layout], purpose: Purpose) -> Rows:
    sizes = [len(rows.unit) for rows in sheets]
    if not any(sizes):
        raise DgawatchError("has no readings that could be read.")
    if len(sheets) == 1:
        return sheets[0]
    rows, sheet = joined(sheets), np.repeat(np.arange(len(sizes)) + 1, sizes)
    if purpose == "history" and doubts.tells_apart(rows, sheet):
        raise DgawatchError(
            "has one name on several sheets, with other readings for the same period. If they are "
            "different transformers, add a Site column. Otherwise read each with --sheet."
        )
    return rows


def _chosen(rows: Rows, transformer: str | None) -> Rows:
    if transformer is None:
        return rows
    name = tidy(transformer)
    if len(rows.units) > 1:
        fits = [unit for unit in rows.units if unit.name == name]
        fits = fits or [unit for unit in rows.units if name in unit.other_names]
        fits = [unit for unit in fits if not unit.compartment] or fits
        if len(fits) != 1:
            names = [unit.name for unit in fits or rows.units]
            raise DgawatchError(
                f"has {'more than one' if fits else 'no'} transformer {transformer!r}. "
                f"It has {names[:20]}."
            )
        rows = only(rows, rows.unit == rows.units.index(fits[0]))
        return replace(rows, units=fits, unit=np.zeros_like(rows.unit))
    (unit,) = rows.units
    if unit.compartment:
        name = with_compartment(
            name, next(word for word in reversed(COMPARTMENT_WORDS) if f" {word}" in unit.name)
        )
    if unit.name != name:
        say(f"The readings are of {unit.name!r}, and are taken as {name!r}.")
    others = frozenset({tidy(transformer)} - {name})
    return replace(rows, units=[replace(unit, name=name, site="", other_names=others)])
