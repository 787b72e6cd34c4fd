"""The options that every command taking a file shares."""

import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from models.errors import DgawatchError


class DateOrder(StrEnum):
    day_first = "day-first"
    month_first = "month-first"
    year_first = "year-first"


class DecimalMark(StrEnum):
    point = "point"
    comma = "comma"


class GasUnit(StrEnum):
    ppm = "ppm"
    percent = "percent"


class Compartment(StrEnum):
    main = "main"
    tap_changer = "tap_changer"
    selector = "selector"


def _option(name: str, description: str, metavar: str | None = None) -> Any:
    return typer.Option(name, help=description, metavar=metavar, rich_help_panel="Reading the file")


FileArgument = Annotated[
    Path, typer.Argument(help="CSV, a spreadsheet, JSON lines or Parquet.", metavar="FILE")
]
FleetOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Each transformer's settings and limits.")
]
ModelOption = Annotated[
    str | None,
    typer.Option(
        metavar="FILE|live", help="Name faults with a model from `train`, or the site's live one."
    ),
]
ReportOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write an HTML report here.")
]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    column: Annotated[
        list[str] | None,
        _option(
            "--column",
            "Say which column holds a gas, time, transformer, source or label, by its header or "
            "number: --column 'h2=Gas 1'. Repeat as needed.",
            "NAME=HEADER",
        ),
    ] = None
    encoding: Annotated[
        str, _option("--encoding", "Text encoding, such as cp1252, gbk or utf-16.", "NAME")
    ] = "utf-8"
    timezone: Annotated[
        str | None,
        _option(
            "--timezone",
            "Zone of times that name none: Europe/Madrid, +05:30. The site's if not given.",
            "ZONE",
        ),
    ] = None
    date_order: Annotated[
        DateOrder | None, _option("--date-order", "How to read 01/02/03, if the file cannot tell.")
    ] = None
    decimal: Annotated[
        DecimalMark | None, _option("--decimal", "The decimal mark, if the file cannot tell.")
    ] = None
    gas_unit: Annotated[
        GasUnit | None,
        _option("--gas-unit", "ppm or percent by volume, for gases whose headers give no unit."),
    ] = None
    dash_is_zero: Annotated[
        bool, _option("--dash-is-zero", "A dash means not detected, instead of not measured.")
    ] = False
    transformer: Annotated[
        str | None,
        _option(
            "--transformer",
            "Name the file's transformer or, if it names several, pick one.",
            "NAME",
        ),
    ] = None
    compartment: Annotated[
        Compartment | None,
        _option("--compartment", "Where the oil was taken, for rows that do not say."),
    ] = None
    lab: Annotated[
        bool | None,
        _option(
            "--lab/--monitor",
            "Laboratory samples or a monitor's readings. If not given, their dates tell.",
        ),
    ] = None
    sheet: Annotated[str | None, _option("--sheet", "Read only this sheet.", "NAME")] = None


def reads_file(command: Callable[..., None]) -> Callable[..., None]:
    """Offer every field of `ReadOptions` in place of a command's `options` parameter."""
    shared = inspect.signature(ReadOptions).parameters
    own = inspect.signature(command).parameters

    @functools.wraps(command)
    def run(**values: Any) -> None:
        if report := values.get("report"):
            check_report(report, values["file"])
        options = ReadOptions(**{name: values[name] for name in shared})
        command(options=options, **{name: values[name] for name in own if name != "options"})

    parameters = [
        *(
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for name, parameter in own.items()
            if name != "options"
        ),
        *(parameter for name, parameter in shared.items() if name not in own),
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def check_report(report: Path, file: Path | None = None) -> None:
    """Refuse, before any work, a report that cannot be written or would destroy data."""
    if report.suffix.lower() in (".pdf", ".xlsx", ".docx"):
        raise DgawatchError(
            f"A report is a web page, so {report} needs another name. Use .html, and print to PDF."
        )
    with suppress(OSError):  # Reading or writing will name the cause.
        if not report.parent.is_dir():
            raise DgawatchError(f"Cannot write the report {report}: its folder does not exist.")
        if report.is_file() and (not _is_html_or_empty(report) or (file and report.samefile(file))):
            raise DgawatchError(f"The report would overwrite {report}. Give it another name.")


def _is_html_or_empty(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() in (".html", ".htm") or file.read(14) in (b"<!doctype html", b"")
