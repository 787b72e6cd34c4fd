"""Read every row of one table, a piece at a time, so that memory holds numbers and not text."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dgawatch.files import cells, doubts, names, oil, vocabulary
from dgawatch.files.headers import spaced
from dgawatch.files.layout import Layout
from dgawatch.files.notes import Notes
from dgawatch.files.numbers import NumberReader
from dgawatch.files.options import ReadOptions
from dgawatch.files.points import unstaggered
from dgawatch.files.rows import Purpose, Rows, only
from dgawatch.files.sources import are_samples, source_in
from dgawatch.files.times import NO_TIME, TimeReader, joined_parts
from dgawatch.files.vocabulary import GRADE, SUMMARY, fold
from models.errors import DgawatchError
from models.gases import FAULT_GASES
from models.readings import EARLIEST_US, MAX_NAME_LENGTH, Source

TEXT_ROLES = {"cases": ("label", "group", "sources"), "history": ("kinds", "remark"), "samples": ()}
Column = tuple[list[str], NDArray[np.int32]]


class Codes:
    """Numbers the distinct texts of a column across its pieces. Code 0 is a blank cell."""

    def __init__(self) -> None:
        self._type = pl.Categorical(pl.Categories.random())
        self._pieces: list[pl.Series] = []

    def add(self, cells: pl.Series) -> None:
        self._pieces.append(cells.fill_null("").cast(self._type))

    def finish(self) -> Column:
        cells = pl.concat(self._pieces)
        distinct, codes = cells.unique(maintain_order=True), {"": 0}
        raw = distinct.to_physical().to_numpy()
        lookup = np.zeros(raw.max() + 1, np.int32)
        lookup[raw] = [codes.setdefault(names.tidy(text), len(codes)) for text in distinct]
        return list(codes), lookup[cells.to_physical().to_numpy()]


def each(column: Column, meaning: Callable[[str], Any], dtype: type = bool) -> NDArray[Any]:
    """Return what each row's cell means."""
    texts, codes = column
    return np.array([meaning(text) for text in texts], dtype)[codes]


class RowReader:
    """Collects one set of gases from a table's pieces."""

    def __init__(
        self, layout: Layout, qualifier: str, options: ReadOptions, purpose: Purpose, notes: Notes
    ) -> None:
        self.layout, self.options, self.purpose, self.notes = layout, options, purpose, notes
        self.measures = layout.gas_sets.get(qualifier, {})
        self.oil_columns = layout.oil_sets.get(qualifier, {}) if purpose != "cases" else {}
        roles, table = layout.roles, layout.table
        self.numbers = NumberReader(options, table.separator)
        time_headers = (layout.headers[roles[role]] for role in ("time", "clock") if role in roles)
        from_excel = bool(table.sheet) and not table.separator
        self.times = TimeReader(options, " ".join(time_headers), notes, from_excel)
        wanted = [*names.NAME_ROLES, "source", "exclude", "tag", "unit", "quality"]
        if purpose == "cases" or "source" in roles:
            wanted += TEXT_ROLES[purpose]
        self.coded: dict[Any, int] = {role: roles[role] for role in wanted if role in roles}
        headers = list(map(fold, layout.headers))
        self.is_toa = "apprtype" in headers
        if self.is_toa and "serialnum" in headers:  # Either may identify the equipment.
            self.coded["serial"] = headers.index("serialnum")
        if purpose == "history":
            self.coded |= {index: index for index in doubts.possible_names(layout)}
        self.codes = {key: Codes() for key in self.coded}
        self.stated_ppm = {m.stated_ppm for m in self.measures.values() if m.name in FAULT_GASES}
        """What the fault gases' units stand for. None where the file gives no unit."""
        self.values = np.empty((0, 0))
        self.oil: list[NDArray[np.float64]] = []
        self.pieces: list[pl.DataFrame] = []

    @property
    def number_columns(self) -> list[int]:
        return [c.index for found in (self.measures, self.oil_columns) for c in found.values()]

    def add(self, piece: pl.DataFrame, last: bool) -> None:
        roles = self.layout.roles
        values, facts = self._read_values(piece, last)
        # Growing in place needs no second copy of what may be the larger part of memory.
        start = len(self.values)
        self.values.resize((start + len(piece), values.shape[1]), refcheck=False)
        self.values[start:] = values
        for key, codes in self.codes.items():
            codes.add(piece[str(self.coded[key])])
        if "time" in roles:
            times = joined_parts(piece, roles) if "year" in roles else piece[str(roles["time"])]
            clock = piece[str(roles["clock"])] if "clock" in roles else None
            facts = facts.hstack(self.times.read(times, clock))
        self.pieces.append(facts.with_columns(piece["line"]))

    def _read_values(
        self, piece: pl.DataFrame, last: bool
    ) -> tuple[NDArray[np.float64], pl.DataFrame]:
        """Return the rows' values, and which rows are `dropped`, `empty` or a `summary`."""
        layout, roles, measures = self.layout, self.layout.roles, list(self.measures.values())
        gas_columns = [str(measure.index) for measure in measures]
        others = piece.drop("line", "surplus", *gas_columns, *map(str, set(roles.values())))
        self.numbers.settle_mark(piece.select(gas_columns), others)
        shifted = cells.misaligned(piece, layout, measures, self.notes)
        values, dropped, empty = cells.read_values(
            piece, self.measures, self.numbers, shifted, self.notes
        )
        dropped = dropped | cells.second_table(piece, dropped, last, layout, self.notes)
        dropped[empty] |= ~cells.has_text(piece.filter(empty))
        if self.oil_columns:
            self.oil.append(oil.read_oil(piece, self.oil_columns, self.numbers))
        facts = pl.DataFrame({"dropped": dropped, "empty": empty})
        if self.purpose != "history":
            # A report with a column for each sample often has others for its limits.
            patterns = [SUMMARY, GRADE] if layout.table.row_word == "column" else [SUMMARY]
            captions = set(range(min(m.index for m in measures))) - {roles.get("label")}
            facts = facts.with_columns(summary=_is_summary(piece, captions, patterns))
        return values, facts

    def finish(self, naming: names.Naming) -> Rows:
        facts = pl.concat(self.pieces, rechunk=True)
        self.pieces.clear()
        columns = {key: codes.finish() for key, codes in self.codes.items()}
        self.codes.clear()
        self.lines, self.kept = facts["line"].to_numpy(), ~facts["dropped"].to_numpy()
        rows = self._rows(facts, columns, naming)
        if self.numbers.saw_dash and np.isnan(self.numbers.dash):
            self.notes.add("Dashes were read as not measured. If they mean 0, give --dash-is-zero.")
        return rows

    def _rows(self, facts: pl.DataFrame, columns: dict[Any, Column], naming: names.Naming) -> Rows:
        rows = self._described(facts, columns, naming)
        empty, timeless = facts["empty"].to_numpy(), rows.time_us == NO_TIME
        if self.oil:
            rows.extra["oil"] = measured = np.concatenate(self.oil)
            measured[~self.kept] = np.nan
            load = self.oil_columns.get("load")
            oil.drop_bad_values(measured, self.lines, bool(load and load.conversion), self.notes)
        if self.purpose == "history":
            self._leave_out(empty & timeless, "with no gas values")
            self._leave_out_timeless(rows)
        else:
            is_unused_phase = len(self.layout.gas_sets) > 1  # Noted once all have been read.
            self._leave_out(empty & (not is_unused_phase), "with no gas values")
            self._leave_out(rows.source > Source.lab, "being events and not samples")
            summary = facts["summary"].to_numpy() & timeless
            self._leave_out(summary, "being totals, averages or limits")
            if not timeless.all():
                self.notes.add_rows("read without a time", self.lines[timeless & self.kept])
        self._leave_out_nameless(rows, naming)
        if "label" in columns:
            self._leave_out(columns["label"][1] == 0, "with no label")
        rows = only(rows, self.kept)
        return rows if (rows.time_us == NO_TIME).any() else unstaggered(rows)

    def _leave_out(self, rows: NDArray[np.bool_], why: str, example: str | None = None) -> None:
        self.notes.add_rows(f"left out, {why}", self.lines[rows & self.kept], example)
        self.kept[rows] = False

    def _leave_out_timeless(self, rows: Rows) -> None:
        timeless = rows.time_us == NO_TIME
        self._leave_out(timeless, "with an unreadable time")
        self._leave_out(rows.time_us < EARLIEST_US, "with a time before 1900")
        if timeless.all() and "time" in self.layout.roles:
            self.notes.add(
                f"Column {self.layout.roles['time'] + 1} holds no whole dates, such as "
                "2026-03-01. If another does, name it with --column time=HEADER."
            )

    def _leave_out_nameless(self, rows: Rows, naming: names.Naming) -> None:
        lengths = np.array([len(name) for name in rows.transformers])
        if (lengths > MAX_NAME_LENGTH).any():
            why = f"with a transformer name of over {MAX_NAME_LENGTH} characters"
            self._leave_out((lengths > MAX_NAME_LENGTH)[rows.unit], why)
        nameless, why = (lengths == 0)[rows.unit], "with no transformer name"
        if self.purpose == "history":
            self._leave_out(nameless, why)
        elif self.purpose == "samples":
            self.notes.add_rows(
                f"listed as {naming.default!r}, {why}", self.lines[nameless & self.kept]
            )
        rows.units = [unit if unit.name else naming.unit({}) for unit in rows.units]

    def _described(
        self, facts: pl.DataFrame, columns: dict[Any, Column], naming: names.Naming
    ) -> Rows:
        """Return every row with its unit, source and time, leaving out those that are not ours."""
        roles, headers = self.layout.roles, self.layout.headers
        if "exclude" in columns:
            marked = each(columns["exclude"], lambda text: not vocabulary.NO.fullmatch(fold(text)))
            self._leave_out(marked, "being marked to exclude")
        if "apparatus" in columns:
            other = each(columns["apparatus"], lambda text: _is_other_apparatus(text, self.is_toa))
            texts, codes = columns["apparatus"]
            self._leave_out(other, "being of other apparatus", texts[codes[other.argmax()]])

        named = {role: columns[role] for role in (*names.NAME_ROLES, "serial") if role in columns}
        if not self.is_toa:
            _fill_down(named, ~facts["dropped"].to_numpy() & ~facts["empty"].to_numpy())
        if "owner" in columns:
            named["tag"] = columns["owner"]
        if "transformer" in roles:
            by_serial = vocabulary.SERIAL.search(spaced(headers[roles["transformer"]]))
            naming = replace(naming, by_serial=bool(by_serial))
        units, unit = [naming.unit({})], np.zeros(len(facts), np.int32)
        if named:
            units, unit = names.units_of(named, naming)

        usual = Source.lab if self.options.lab else Source.monitor
        source = np.full(len(facts), usual, np.uint8)
        if "source" in columns:
            source = each(columns["source"], lambda text: source_in(text, usual), np.uint8)
        series = unit * np.int32(len(Source)) + source
        if "tag" in columns:
            series = series * np.int64(len(columns["tag"][0]))
            series += columns["tag"][1]

        extra: dict[Any, NDArray[Any]] = {
            key: codes if isinstance(key, int) else each((texts, codes), str, object)
            for key, (texts, codes) in columns.items()
            if isinstance(key, int) or key in TEXT_ROLES[self.purpose]
        }
        self.texts = {key: texts for key, (texts, _) in columns.items() if isinstance(key, int)}
        if "time" in roles and not self.times.knows_zone:
            extra["zoneless"] = facts["local"].fill_null(False).to_numpy()
        rows = Rows(self.values, units, unit, self._times(facts, series), source, self.lines, extra)
        is_unsaid = self.options.lab is None and "source" not in columns
        if self.purpose == "history" and is_unsaid:
            self._notice_samples(rows, facts)
        return rows

    def _notice_samples(self, rows: Rows, facts: pl.DataFrame) -> None:
        """As a monitor's, samples would get no IEEE status and no warning for a high level."""
        times = facts.select("us", "local", series=rows.unit, time_us=rows.time_us)
        if are_samples(times):
            rows.source[:] = Source.lab
            self.notes.add(
                "By their dates these are laboratory samples, and were read as such. "
                "If they are a monitor's readings, give --monitor."
            )

    def _times(self, facts: pl.DataFrame, series: NDArray[np.int32]) -> NDArray[np.int64]:
        try:
            if "time" in self.layout.roles:
                return self.times.finish(facts, series)
        except DgawatchError as error:
            if self.purpose == "history" or "tag" in self.layout.roles:
                raise
            self.notes.add(f"Its dates were not read, because it {error}")
        return np.full(len(facts), NO_TIME)


def _fill_down(named: dict[str, Column], is_reading: NDArray[np.bool_]) -> None:
    blocks = None
    for role, (texts, codes) in named.items():
        named[role] = texts, names.filled_down(codes, is_reading, blocks)
        if role == "transformer" and len(named) > 1:
            # A row that names its transformer inherits no compartment or phase.
            blocks = np.cumsum(codes > 0, dtype=np.int32)


def _is_other_apparatus(cell: str, is_toa: bool) -> bool:
    """TOA has fixed codes. Elsewhere an unknown type, such as "GSU", is likely a transformer."""
    text = fold(cell)
    if not text or names.split_compartment(cell)[0] or vocabulary.TRANSFORMER_TYPE.search(text):
        return False
    return is_toa or bool(vocabulary.OTHER_APPARATUS.search(text))


def _is_summary(
    piece: pl.DataFrame, captions: set[int], patterns: list[re.Pattern[str]]
) -> pl.Series:
    """Tell the rows that call themselves "Average", "Limit" or the like in these columns."""
    summary = pl.repeat(False, len(piece), eager=True)
    for column in (piece[str(index)] for index in captions):
        if column.dtype == pl.String:
            worded = column.filter(~column.str.contains(r"\d\d")).unique()
            found = [text for text in worded if any(p.search(fold(text)) for p in patterns)]
            summary |= column.is_in(found).fill_null(False)
    return summary
