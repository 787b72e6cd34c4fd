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
    from dgawatch.files.fleet_file import load_fleet, warn_of_unmatched
    from dgawatch.files.reader import read_history
    from dgawatch.terminal import backtest_output, reading_lines, transformer_lines
    from models.engine.backtest import judge_history

    known = load_fleet(fleet or load_settings().fleet_file)
    readings = read_history(file, options, known)
    warn_of_unmatched(known, readings.transformers)
    states, assessments, alerts = judge_history(readings, chosen_model(model), known)
    for note in backtest_output.repeat_notes(readings, assessments):
        say(f"{file}: {note}")
    clock = site_clock(options.timezone or load_settings().timezone)
    if report:
        from dgawatch.reports.file_reports import write_backtest_report

        write_backtest_report(report, readings, assessments, alerts, states, known, clock)
        say(f"Wrote {report}")
    if show == Show.readings:
        reading_lines.print_lines(readings, assessments, output)
    elif show == Show.transformers:
        lines = transformer_lines.records(states, readings.transformers, known)
        transformer_lines.print_lines(lines, output, clock)
    elif output == Format.jsonl:
        print_jsonl(backtest_output.records(alerts))
    else:
        backtest_output.print_text(readings, assessments, alerts, states, known, clock)
