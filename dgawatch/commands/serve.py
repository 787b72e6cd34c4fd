"""Serve the status pages and the metrics."""

from typing import Annotated

import typer
from msgspec.structs import replace

from dgawatch.settings import load_settings

app = typer.Typer()


@app.command(epilog="Example: dgawatch serve --port 8080")
def serve(
    host: Annotated[
        str | None,
        typer.Option(help="Address to listen on, instead of serve_host."),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Port, instead of serve_port.")
    ] = None,
) -> None:
    """Serve the pages, the JSON API and /metrics."""
    from dgawatch.actions.fleet_at_start import fleet_at_start
    from dgawatch.console import server

    settings = load_settings()
    settings = replace(
        settings, serve_host=host or settings.serve_host, serve_port=port or settings.serve_port
    )
    server.serve(settings, fleet_at_start(settings).fleet)
