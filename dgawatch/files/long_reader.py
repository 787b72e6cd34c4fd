"""Read a long table, with a time, a tag and one value in each row."""

import re
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dgawatch.files import cells, oil
from dgawatch.files.headers import Measure, resembles_gas, split_unit
from dgawatch.files.held_values import UNSENT, carry_forward
from dgawatch.files.names import Naming
from dgawatch.files.options import GasUnit
from dgawatch.files.points import gathered
from dgawatch.files.row_reader import Column, RowReader, each
from dgawatch.files.rows import Rows, only
from dgawatch.files.tags import Point, point_in
from dgawatch.files.vocabulary import NO, OIL_NAMES, PERCENT, fold
from models.channels import CHANNELS, MAX_PPM
from models.gases import FAULT_GASES, GASES

CHANNEL_NAMES = [channel.name for channel in CHANNELS]
BAD_QUALITY = re.compile(
    r"bad|uncertain|questionable|stale|err|fail|time ?out|invalid|comm|substit"
)
OPC_GOOD = range(192, 256)
TAGS_LISTED = 10


class LongReader(RowReader):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._worded: list[pl.DataFrame] = []
        """The cells that are no bare number, such as "<50". What they mean depends on the tag."""

    @property
    def number_columns(self) -> list[int]:
        return [self.layout.roles["value"]]

    def _read_values(
        self, piece: pl.DataFrame, last: bool
    ) -> tuple[NDArray[np.float64], pl.DataFrame]:
        roles = self.layout.roles
        column = piece[str(roles["value"])]
        self.numbers.settle_mark(column.to_frame(), pl.DataFrame())
        needed = [Measure(max(roles["value"], roles["tag"]), "")]
        dropped = cells.misaligned(piece, self.layout, needed, self.notes)
        values = self.numbers.plain(column)
        if values.null_count() > column.null_count():
            numbered = column.to_frame("cell").with_row_index("row", len(self.values))
            self._worded.append(numbered.filter(values.is_null() & column.is_not_null()))
        return values.to_numpy()[:, None], pl.DataFrame({"dropped": dropped, "empty": dropped})

    def _rows(self, facts: pl.DataFrame, columns: dict[Any, Column], naming: Naming) -> Rows:
        tags, points, codes = self._points(columns)
        owners = {"": 0}
        owner = [owners.setdefault(point.owner if point else "", len(owners)) for point in points]
        columns["owner"] = list(owners), np.array(owner, np.int32)[codes]
        channel = np.array([CHANNEL_NAMES.index(p.channel) if p else -1 for p in points], np.int8)[
            codes
        ]
        self._convert(points, codes)
        # Rows with no number are titles, and the headers and annotations between InfluxDB's tables.
        foreign = (channel < 0) & self.kept & np.isfinite(self.values[:, 0])
        unread_codes = sorted(np.unique(codes[foreign]), key=lambda c: not resembles_gas(tags[c]))
        if unread := [tags[code] for code in unread_codes if tags[code]]:
            self.notes.add(
                f"Tags not read as a gas, water, oil temperature or load ({len(unread):,}): "
                f"{', '.join(map(repr, unread[:TAGS_LISTED]))}."
            )
        self.kept &= channel >= 0
        facts = facts.with_columns(dropped=~self.kept)
        rows = self._described(facts, columns, naming)
        self._leave_out_timeless(rows)
        self._leave_out_nameless(rows, naming)

        values = rows.values[:, 0]
        bad = ((values < 0) | (values > MAX_PPM)) & (channel < len(GASES))
        self._blank(values, bad, "an unreadable value")
        if "quality" in columns:
            header = fold(self.layout.headers[self.layout.roles["quality"]])
            flagged = each(columns["quality"], lambda text: _is_bad(header, fold(text)))
            self._blank(values, flagged, "a bad quality flag")

        if self.purpose == "cases":
            rows = gathered(rows, channel, self.kept)
        else:
            rows = gathered(rows, channel, self.kept, UNSENT)
            self.notes.add_rows(
                "read with the last values of the gases not sent again (give --lab if these are "
                "laboratory samples)",
                rows.lines[carry_forward(rows)],
            )
        if "oil" in rows.extra:
            has_unit = all(p.conversion for p in points if p and p.channel == "load")
            oil.drop_bad_values(rows.extra["oil"], rows.lines, has_unit, self.notes)
        has_gases = np.isfinite(rows.values).sum(axis=1) > 0
        return rows if self.purpose == "history" else only(rows, has_gases)

    def _convert(self, points: list[Point | None], codes: NDArray[np.int32]) -> None:
        """Give each value in its channel's unit, by the rules for a column of that channel."""
        header = fold(self.layout.headers[self.layout.roles["value"]])
        given = {GasUnit.percent: PERCENT, GasUnit.ppm: 1.0, None: None}[self.options.gas_unit]
        usual = split_unit(header)[0] or given
        self.stated_ppm = {
            p.conversion[0] if p.conversion else usual
            for p in points
            if p and p.channel in FAULT_GASES
        }
        kinds = [
            (p.channel, p.conversion or ((p.channel in GASES and usual) or 1.0, 0.0))
            if p
            else ("", (1.0, 0.0))
            for p in points
        ]
        values, conversions = self.values[:, 0], np.array([found for _, found in kinds])
        if (conversions != (1, 0)).any():
            values[:] = (values * conversions[codes, 0] + conversions[codes, 1]).round(9)
        if not self._worded:
            return
        rows, texts = pl.concat(self._worded)
        self._worded.clear()
        tag = codes[rows.to_numpy()]
        for name, conversion in set(kinds):
            own = np.array([kind == (name, conversion) for kind in kinds])[tag]
            values[rows.to_numpy()[own]] = (
                oil.read_oil_cells(texts.filter(own), name, conversion, self.numbers)
                if name in OIL_NAMES
                else self.numbers.read(texts.filter(own), conversion[0], name)
            )

    def _points(
        self, columns: dict[Any, Column]
    ) -> tuple[list[str], list[Point | None], NDArray[np.int32]]:
        """Return the distinct tags, what each stands for, and each row's index into them."""
        tags, codes = columns["tag"]
        pairs = [(tag, "") for tag in tags]
        if "unit" in columns:
            units, unit = columns["unit"]
            both = pl.Series(codes.astype(np.int64) * len(units) + unit)
            distinct = both.unique()
            pairs = [(tags[code // len(units)], units[code % len(units)]) for code in distinct]
            codes = both.replace_strict(
                distinct, range(len(pairs)), return_dtype=pl.Int32
            ).to_numpy()
        points = [point_in(*pair) for pair in pairs]
        # Beside a gas in ppm, the same in percent is its share of the total.
        in_ppm = {(p.channel, p.owner) for p in points if p and p.conversion != (PERCENT, 0)}
        points = [
            None if p and p.conversion == (PERCENT, 0) and (p.channel, p.owner) in in_ppm else p
            for p in points
        ]
        return [" ".join(pair).strip() for pair in pairs], points, codes

    def _blank(self, values: NDArray[np.float64], rows: NDArray[np.bool_], why: str) -> None:
        self.notes.add_rows(f"read as not measured, having {why}", self.lines[rows & self.kept])
        values[rows] = np.nan


def _is_bad(header: str, flag: str) -> bool:
    if "questionable" in header:
        return not NO.fullmatch(flag)
    if "good" in header:
        return bool(flag and NO.fullmatch(flag))
    if re.fullmatch(r"-?\d{1,12}", flag):
        # PI's status is 0 when all is well. OPC's quality, which Ignition keeps too, is 192.
        return int(flag) not in OPC_GOOD and ("status" not in header or flag != "0")
    return bool(BAD_QUALITY.search(flag))
