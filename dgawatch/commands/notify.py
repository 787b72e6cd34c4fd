"""The two ways of paging people: by ourselves, or through Grafana."""

from pathlib import Path
from typing import Annotated

import typer

from dgawatch.output import say
from dgawatch.settings import data_dir, load_settings
from models.errors import DgawatchError

app = typer.Typer()


@app.command(epilog="Example: DGAWATCH_NOTIFY_URL=https://example.org/hook dgawatch notify --test")
def notify(
    test: Annotated[
        bool, typer.Option("--test", help="Send each address a trial message, and end.")
    ] = False,
) -> None:
    """Send live alerts and pipeline faults to the addresses in notify_url."""
    from stream.paging.addresses import NotDelivered, read_addresses
    from stream.paging.notices import TRIAL
    from stream.paging.notifier import run_notifier

    settings = load_settings()
    if not (addresses := read_addresses(settings)):
        raise DgawatchError("notify_url is not set. Set it to a webhook or an e-mail address.")
    if not test:
        run_notifier(settings, addresses, data_dir(settings))
        return
    failures = 0
    for address in addresses:
        try:
            address.send(TRIAL)
            say(f"Sent a trial message to {address.name}.")
        except NotDelivered as error:
            say(str(error))
            failures += 1
    if failures:
        raise DgawatchError(
            f"{failures} of {len(addresses)} addresses failed. Check notify_url and smtp_url."
        )


@app.command(epilog="Example: dgawatch provision /provisioning --target serve:18080")
def provision(
    folder: Annotated[Path, typer.Argument(help="Where Grafana and Prometheus will read it.")],
    target: Annotated[
        str, typer.Option(help="HOST:PORT at which Prometheus reaches `dgawatch serve`.")
    ] = "",
) -> None:
    """Write Grafana's and Prometheus's configuration, and create Grafana's read-only role."""
    from dgawatch.access.directory import Directory
    from dgawatch.files.fleet_file import load_fleet
    from grafana.prometheus import TOKEN_FILE
    from grafana.provisioning import provision as write_provisioning

    settings = load_settings()
    target = target or f"{settings.serve_host}:{settings.serve_port}"
    write_provisioning(folder.resolve(), settings, load_fleet(settings.fleet_file), target)
    Directory(settings).admit_scraper((folder / "prometheus" / TOKEN_FILE).read_text())
    say(f"Wrote {folder / 'grafana'} and {folder / 'prometheus'}.")
    if not settings.notify_url:
        say("WARNING: notify_url is not set, so NOBODY WILL BE PAGED.")
