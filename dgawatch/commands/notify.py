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
    """Send live alerts and pipeline faults to people, and repeat and escalate alarms."""
    from dgawatch.actions.fleet_at_start import fleet_at_start
    from stream.paging.notices import TRIAL
    from stream.paging.notifier import run_notifier
    from stream.paging.routing import read_routing
    from stream.paging.sending import NotDelivered, send

    settings = load_settings()
    routing = read_routing(settings)
    if not (addresses := routing.addresses):
        raise DgawatchError("notify_url is not set. Set it to a webhook or an e-mail address.")
    if not test:
        run_notifier(settings, routing, fleet_at_start(settings).fleet, data_dir(settings))
        return
    failures = 0
    for address in addresses:
        try:
            send(address, TRIAL)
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
    from dgawatch.actions.fleet_at_start import fleet_at_start
    from grafana.prometheus import TOKEN_FILE
    from grafana.provisioning import provision as write_provisioning
    from stream.paging.status import PagerStatus, announce, withdraw
    from stream.stores.redis_client import connect_redis

    settings = load_settings()
    target = target or f"{settings.serve_host}:{settings.serve_port}"
    routing = write_provisioning(folder.resolve(), settings, fleet_at_start(settings).fleet, target)
    Directory(settings).admit_scraper((folder / "prometheus" / TOKEN_FILE).read_text())
    say(f"Wrote {folder / 'grafana'} and {folder / 'prometheus'}.")
    for flaw in routing.unusable:
        say(f"WARNING: {flaw}")
    if not routing.addresses:
        say("WARNING: notify_url gives no usable address, so NOBODY WILL BE PAGED.")
    if settings.notify_url or settings.routes:
        status = PagerStatus(len(routing.addresses), routing.unusable)
        announce(connect_redis(settings), status, lasting=True)
    else:
        withdraw(connect_redis(settings))
