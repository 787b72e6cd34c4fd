"""Show what would have alerted on a history."""

import gc
from enum import StrEnum
from typing import Annotated

import typer

from dgawatch.files.options import (
    FileArgument,
    FleetOption,
    ModelOption,
    ReadOptions,
    ReportOption,
    reads_file,
)
from dgawatch.output import Format, FormatOption, print_jsonl, say
from dgawatch.settings import load_settings
from stream.site_clock import site_clock

app = typer.Typer()


class Show(StrEnum):
    alerts = "alerts"
    transformers = "transformers"
    readings = "readings"


@app.command(epilog="Example: dgawatch backtest monitor-export.csv --report backtest.html")
@reads_file
def backtest(
    file: FileArgument,
    options: ReadOptions,
    show: Annotated[
        Show, typer.Option(help="Each alert, each transformer at its last reading, or each row.")
    ] = Show.alerts,
    fleet: FleetOption = None,
    model: ModelOption = None,
    report: ReportOption = None,
    output: FormatOption = Format.text,
) -> None:
    """List the alerts that a file of readings would have raised. Needs no servers."""
    gc.set_threshold(200_000)  # Frequent collections would take a fifth of a short run.
    from dgawatch.actions.model_option import chosen_model
    from dgawatch.files.backtesting import backtest_file
    from dgawatch.files.fleet_file import load_fleet
    from dgawatch.terminal import backtest_output, reading_lines, transformer_lines

    known = load_fleet(fleet or load_settings().fleet_file)
    run = backtest_file(file, options, known, chosen_model(model))
    clock = site_clock(options.timezone or load_settings().timezone)
    if report:
        from dgawatch.reports.file_reports import write_backtest_report

        write_backtest_report(report, run, clock)
        say(f"Wrote {report}")
    if show == Show.readings:
        reading_lines.print_lines(run.readings, run.assessments, output)
    elif show == Show.transformers:
        lines = transformer_lines.records(run.states, run.readings.transformers, known)
        transformer_lines.print_lines(lines, output, clock)
    elif output == Format.jsonl:
        print_jsonl(backtest_output.records(run.alerts))
    else:
        backtest_output.print_text(run, clock)
