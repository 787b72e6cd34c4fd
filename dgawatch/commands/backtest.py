"""Show what would have alerted on a history."""

import gc

import typer

from dgawatch.files.options import FileArgument, FleetOption, ReadOptions, ReportOption, reads_file
from dgawatch.output import Format, FormatOption, print_jsonl, say
from dgawatch.settings import load_settings

app = typer.Typer()


@app.command(epilog="Example: dgawatch backtest monitor-export.csv --report backtest.html")
@reads_file
def backtest(
    file: FileArgument,
    options: ReadOptions,
    fleet: FleetOption = None,
    report: ReportOption = None,
    output: FormatOption = Format.text,
) -> None:
    """List the alerts that a file of readings would have raised. Needs no servers."""
    gc.set_threshold(200_000)  # Frequent collections would take a fifth of a short run.
    from dgawatch.files.fleet_file import load_fleet, warn_of_unmatched
    from dgawatch.files.reader import read_history
    from dgawatch.terminal import backtest_output
    from models.engine.backtest import judge_history
    from models.learning.model import default_model

    known = load_fleet(fleet or load_settings().fleet_file)
    readings = read_history(file, options)
    warn_of_unmatched(known, readings.transformers)
    states, assessments, alerts = judge_history(readings, default_model(), known)
    for note in backtest_output.repeat_notes(readings, assessments):
        say(f"{file}: {note}")
    if report:
        from dgawatch.reports.file_reports import write_backtest_report

        write_backtest_report(report, readings, assessments, alerts, states, known)
        say(f"Wrote {report}")
    if output == Format.jsonl:
        print_jsonl(backtest_output.records(alerts))
    else:
        backtest_output.print_text(readings, assessments, alerts, states, known)
