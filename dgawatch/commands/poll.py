"""The service that reads monitors."""

from typing import Annotated

import typer

from dgawatch.output import Format, FormatOption, print_jsonl
from dgawatch.settings import data_dir, load_settings
from models.errors import DgawatchError

app = typer.Typer()


@app.command(epilog="Example: DGAWATCH_FLEET_FILE=fleet.toml dgawatch poll --check")
def poll(
    check: Annotated[
        bool, typer.Option("--check", help="Print what each monitor holds, and publish nothing.")
    ] = False,
    output: FormatOption = Format.text,
) -> None:
    """Read the fleet file's monitors, by their protocols, and publish their readings."""
    from dgawatch.actions.fleet_at_start import fleet_at_start
    from dgawatch.actions.following import restart_if_changed
    from models.channels import OIL_CHANNELS
    from models.gases import GASES
    from stream.sources.listing import load_monitors
    from stream.sources.service import measure_once, run_sources
    from stream.sources.spool import Spool

    settings = load_settings()
    if check:
        monitors = load_monitors(settings.fleet_file, timezone=settings.timezone)
    else:
        monitors = fleet_at_start(settings).monitors
    if not monitors:
        raise DgawatchError(
            'No monitors to poll. Add [monitors."NAME"] tables to the file that the fleet_file '
            "setting names, as docs/monitors.md shows."
        )
    if not check:
        restart_if_changed(settings, monitors, lambda: fleet_at_start(settings).monitors)
        run_sources(monitors, Spool(data_dir(settings) / "spool.sqlite"), settings)
        return

    measurements = measure_once(monitors)
    for name, (values, problem) in measurements.items():
        oil = [channel for channel in OIL_CHANNELS if channel.name in values]
        if output is Format.jsonl:
            line = {"transformer": name, "gases": {gas: values.get(gas) for gas in GASES}}
            print_jsonl(
                [line | {c.name: values[c.name] for c in oil} | {"problem": problem or None}]
            )
        else:
            ppm = ", ".join(f"{gas.upper()} {values[gas]:g}" for gas in GASES if gas in values)
            others = (f"{c.label.lower()} {values[c.name]:g} {c.unit}" for c in oil)
            print(f"{name}: " + "; ".join(filter(None, [ppm and f"{ppm} ppm", *others, problem])))
    if problems := sum(bool(found.problem) for found in measurements.values()):
        raise DgawatchError(f"{problems} of {len(monitors)} monitors have a problem.")
