"""Write a period's report on the live fleet."""

from pathlib import Path
from typing import Annotated

import typer

from dgawatch.output import say

app = typer.Typer()


@app.command(epilog="Example: dgawatch report --from 2026-01-01 --to 2026-03-31 --output q1.pdf")
def report(
    file: Annotated[Path, typer.Option("--output", help="The .pdf or .html file to write.")],
    first: Annotated[
        str, typer.Option("--from", help="Its first day. 91 days back if not given.")
    ] = "",
    last: Annotated[str, typer.Option("--to", help="Its last day. Today if not given.")] = "",
    site: Annotated[str, typer.Option(help="Only this site's transformers.")] = "",
) -> None:
    """Report on a period: what changed, each alert's handling, the monitors and samples due."""
    from dgawatch.actions.stages import faults_now
    from dgawatch.commands.handling import alert_list
    from dgawatch.files.options import check_report
    from dgawatch.pages.frame import save_report, write_report
    from dgawatch.reports.period_report import TITLE, period_report, report_parts, report_pdf
    from stream.site_clock import site_clock

    if not (is_pdf := file.suffix.lower() == ".pdf"):
        check_report(file)
    alerts = alert_list()
    made = period_report(alerts, first, last, site, faults_now(alerts.settings, alerts.store))
    clock = site_clock(alerts.settings.timezone)
    if is_pdf:
        save_report(file, report_pdf(made, clock))
    else:
        write_report(file, TITLE, *report_parts(made, clock))
    for note in made.notes:
        say(f"WARNING: {note}")
    say(f"Wrote {file}")
