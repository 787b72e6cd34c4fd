"""Judge lone samples from a file."""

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
from dgawatch.output import print_jsonl, say
from dgawatch.settings import load_settings
from stream.site_clock import site_clock

app = typer.Typer()


class DiagnosisFormat(StrEnum):
    text = "text"
    jsonl = "jsonl"
    csv = "csv"


@app.command(epilog="Example: dgawatch diagnose lab-results.xlsx --report diagnosis.html")
@reads_file
def diagnose(
    file: FileArgument,
    options: ReadOptions,
    assume_fault: Annotated[
        bool, typer.Option("--assume-fault", help="Name the likeliest fault even at normal levels.")
    ] = False,
    fleet: FleetOption = None,
    model: ModelOption = None,
    report: ReportOption = None,
    output: Annotated[
        DiagnosisFormat,
        typer.Option("--format", help="text for people, one JSON object a line, or a table."),
    ] = DiagnosisFormat.text,
) -> None:
    """Give each row's status and likely fault, as a lone sample. Needs no servers."""
    gc.disable()  # A long file makes millions of objects and no cycles to collect.
    from dgawatch.actions.model_option import chosen_model
    from dgawatch.files.diagnosing import diagnose_file
    from dgawatch.files.fleet_file import load_fleet
    from dgawatch.terminal import diagnosis_output

    known = load_fleet(fleet or load_settings().fleet_file)
    samples, diagnoses = diagnose_file(file, options, known, chosen_model(model), assume_fault)
    clock = site_clock(options.timezone or load_settings().timezone)
    if report:
        from dgawatch.reports.file_reports import write_diagnosis_report

        write_diagnosis_report(report, samples, diagnoses, known, clock)
        say(f"Wrote {report}")
    if output == DiagnosisFormat.jsonl:
        print_jsonl(diagnosis_output.records(samples, diagnoses))
    elif output == DiagnosisFormat.csv:
        diagnosis_output.print_csv(samples, diagnoses)
    else:
        diagnosis_output.print_text(samples, diagnoses, clock)
