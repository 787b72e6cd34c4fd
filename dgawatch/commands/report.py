"""Write a period's report on the live fleet."""

from pathlib import Path
from typing import Annotated

import typer

from dgawatch.output import say

app = typer.Typer()


@app.command(epilog="Example: dgawatch report --from 2026-01-01 --to 2026-03-31 --output q1.html")
def report(
    file: Annotated[Path, typer.Option("--output", help="The web page to write.")],
    first: Annotated[
        str, typer.Option("--from", help="Its first day. 91 days back if not given.")
    ] = "",
    last: Annotated[str, typer.Option("--to", help="Its last day. Today if not given.")] = "",
    site: Annotated[str, typer.Option(help="Only this site's transformers.")] = "",
) -> None:
    """Report on a period: what changed, each alert's handling, the monitors and samples due."""
    from dgawatch.commands.handling import alert_list
    from dgawatch.files.options import check_report
    from dgawatch.pages.frame import write_report
    from dgawatch.reports.period_report import period_report, report_parts

    check_report(file)
    alerts = alert_list()
    parts = report_parts(period_report(alerts, first, last, site), alerts.settings)
    write_report(file, "Fleet report", *parts)
    say(f"Wrote {file}")
