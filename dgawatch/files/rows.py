"""Read every row of one table, a piece at a time, so that memory holds numbers and not text."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dgawatch.files import cells, names
from dgawatch.files.headers import Measure
from dgawatch.files.layout import Layout
from dgawatch.files.notes import Notes
from dgawatch.files.numbers import NumberReader
from dgawatch.files.options import ReadOptions
from dgawatch.files.times import NO_TIME, TimeReader
from dgawatch.files.vocabulary import SUMMARY, fold
from models.errors import DgawatchError
from models.readings import EARLIEST_US, MAX_NAME_LENGTH, Source

Purpose = Literal["history", "samples", "cases"]
CASE_ROLES = ("label", "group", "sources")


@dataclass
class Rows:
    """The readable rows of a table, in file order."""

    values: NDArray[np.float64]
    """The nine gases, or the three ratios."""
    transformers: list[str]
    unit: NDArray[np.int32]
    time_us: NDArray[np.int64]
    source: NDArray[np.uint8]
    lines: NDArray[np.uint32]
    texts: dict[str, NDArray[np.str_]]
    """The columns of `CASE_ROLES` that the table has, if it is read for cases."""


class RowReader:
    """Collects one set of gases from a table's pieces."""

    def __init__(
        self,
        layout: Layout,
        measures: dict[str, Measure],
        options: ReadOptions,
        purpose: Purpose,
        notes: Notes,
    ) -> None:
        self.layout, self.measures, self.purpose, self.notes = layout, measures, purpose, notes
        roles = layout.roles
        self.numbers = NumberReader(options, layout.table.separator)
        time_headers = (layout.headers[roles[role]] for role in ("time", "clock") if role in roles)
        self.times = TimeReader(options, " ".join(time_headers), notes)
        wanted = [*names.NAME_ROLES, "source", *(CASE_ROLES if purpose == "cases" else ())]
        self.codes = {role: names.Codes() for role in wanted if role in roles}
        self.values = np.empty((0, 0))
        self.pieces: list[pl.DataFrame] = []

    def add(self, piece: pl.DataFrame, last: bool) -> None:
        layout, roles, measures = self.layout, self.layout.roles, list(self.measures.values())
        gas_columns = [str(measure.index) for measure in measures]
        others = piece.drop("line", "surplus", *gas_columns, *map(str, set(roles.values())))
        self.numbers.settle_mark(piece.select(gas_columns), others)
        shifted = cells.misaligned(piece, layout, measures, self.notes)
        values, dropped, empty = cells.read_values(
            piece, self.measures, self.numbers, shifted, self.notes
        )
        dropped = dropped | cells.second_table(piece, dropped, last, layout, self.notes)
        blank = np.zeros(len(piece), bool)
        blank[empty] = ~cells.has_text(piece.filter(empty))

        # Growing in place needs no second copy of what may be the larger part of memory.
        start = len(self.values)
        self.values.resize((start + len(piece), values.shape[1]), refcheck=False)
        self.values[start:] = values
        for role, codes in self.codes.items():
            codes.add(piece[str(roles[role])])
        facts = pl.DataFrame({"line": piece["line"], "dropped": dropped | blank, "empty": empty})
        if "time" in roles:
            clock = piece[str(roles["clock"])] if "clock" in roles else None
            facts = facts.hstack(self.times.read(piece[str(roles["time"])], clock))
        if self.purpose != "history":
            captions = set(range(min(m.index for m in measures))) - {roles.get("label")}
            facts = facts.with_columns(summary=_is_summary(piece, captions))
        self.pieces.append(facts)

    def finish(self, default_name: str) -> Rows:
        facts = pl.concat(self.pieces, rechunk=True)
        self.pieces.clear()
        lines, kept = facts["line"].to_numpy(), ~facts["dropped"].to_numpy()

        def leave_out(rows: NDArray[np.bool_], why: str) -> None:
            self.notes.add_rows(f"left out, {why}", lines[rows & kept])
            kept[rows] = False

        columns = {role: codes.finish() for role, codes in self.codes.items()}
        self.codes.clear()
        transformers, unit = [default_name], np.zeros(len(facts), np.int32)
        if columns.keys() & set(names.NAME_ROLES):
            transformers, unit = names.transformer_names(columns, default_name)
        source = np.zeros(len(facts), np.uint8)
        if "source" in columns:
            texts, codes = columns["source"]
            source = np.array([names.source_of(text) for text in texts], np.uint8)[codes]
        time_us = self._times(facts, unit, source)

        empty, timeless = facts["empty"].to_numpy(), time_us == NO_TIME
        if self.purpose == "history":
            # A monitor that logs a time and no gases is failing, which the engine should see.
            leave_out(empty & (timeless | (source == Source.lab)), "with no gas values")
            leave_out(timeless, "with an unreadable time")
            leave_out(time_us < EARLIEST_US, "with a time before 1900")
            if timeless.all() and "time" in self.layout.roles:
                self.notes.add(
                    f"Column {self.layout.roles['time'] + 1} holds no whole dates, such as "
                    "2026-03-01. If another does, name it with --column time=HEADER."
                )
            nameless = np.array([not name for name in transformers])[unit]
            leave_out(nameless, "with no transformer name")
        else:
            leave_out(empty, "with no gas values")
            leave_out(facts["summary"].to_numpy() & timeless, "being totals, averages or limits")
            if not timeless.all():
                self.notes.add_rows("read without a time", lines[timeless & kept])
            transformers = [name or default_name for name in transformers]
        overlong = np.array([len(name) > MAX_NAME_LENGTH for name in transformers])
        leave_out(overlong[unit], f"with a transformer name of over {MAX_NAME_LENGTH} characters")
        if "label" in columns:
            leave_out(columns["label"][1] == 0, "with no label")
        if self.numbers.saw_dash and np.isnan(self.numbers.dash):
            self.notes.add("Dashes were read as not measured. If they mean 0, give --dash-is-zero.")

        case_texts = {
            role: np.array([text[:MAX_NAME_LENGTH] for text in columns[role][0]])[columns[role][1]]
            for role in CASE_ROLES
            if role in columns
        }
        rows = Rows(self.values, transformers, unit, time_us, source, lines, case_texts)
        return rows if kept.all() else rearranged(rows, np.flatnonzero(kept))

    def _times(
        self, facts: pl.DataFrame, unit: NDArray[np.int32], source: NDArray[np.uint8]
    ) -> NDArray[np.int64]:
        try:
            if "time" in self.layout.roles:
                return self.times.finish(facts, unit * np.int32(len(Source)) + source)
        except DgawatchError as error:
            if self.purpose == "history":
                raise
            self.notes.add(f"Its dates were not read, because it {error}")
        return np.full(len(facts), NO_TIME)


def rearranged(rows: Rows, order: NDArray[np.intp]) -> Rows:
    """Return these rows in this order, reusing the memory of `rows`, which is spent."""
    values = rows.values
    # Three values move as one item, so that the copy is quick and a third of the whole.
    for triple in values.view(f"V{3 * values.itemsize}").T:
        triple[: len(order)] = triple[order]
    return Rows(
        values[: len(order)],
        rows.transformers,
        rows.unit[order],
        rows.time_us[order],
        rows.source[order],
        rows.lines[order],
        {role: texts[order] for role, texts in rows.texts.items()},
    )


def _is_summary(piece: pl.DataFrame, captions: set[int]) -> pl.Series:
    """Tell the rows that call themselves "Average", "Limit" or the like in these columns."""
    summary = pl.repeat(False, len(piece), eager=True)
    for column in (piece[str(index)] for index in captions):
        worded = column.filter(~column.str.contains(r"\d\d")).unique()
        found = [text for text in worded if SUMMARY.search(fold(text))]
        summary |= column.is_in(found).fill_null(False)
    return summary
