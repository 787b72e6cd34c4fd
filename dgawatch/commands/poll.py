"""The service that reads monitors over Modbus."""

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
    """Read the fleet file's monitors over Modbus TCP or RTU, and publish their readings."""
    from dgawatch.actions.following import restart_if_changed
    from models.gases import GASES
    from stream.sources.modbus.monitors import load_monitors
    from stream.sources.modbus.poller import measure_once, run_poller
    from stream.sources.spool import Spool

    settings = load_settings()
    monitors = load_monitors(settings.fleet_file)
    if not monitors:
        raise DgawatchError(
            'No monitors to poll. Add [monitors."NAME"] tables to the file that the fleet_file '
            "setting names, as docs/monitors.md shows."
        )
    if not check:
        restart_if_changed(settings, lambda: load_monitors(settings.fleet_file))
        run_poller(monitors, Spool(data_dir(settings) / "spool.sqlite"), settings)
        return

    measurements = measure_once(monitors)
    for monitor, found in zip(monitors, measurements, strict=True):
        name = monitor.transformer
        values: dict[str, float | None] = dict.fromkeys(GASES)
        values.update(found.gases.items())
        if output is Format.jsonl:
            print_jsonl([{"transformer": name, "gases": values, "problem": found.problem or None}])
        else:
            ppm = ", ".join(f"{gas.upper()} {v:g}" for gas, v in values.items() if v is not None)
            print(f"{name}: " + "; ".join(filter(None, [ppm and f"{ppm} ppm", found.problem])))
    if problems := sum(bool(found.problem) for found in measurements):
        raise DgawatchError(f"{problems} of {len(monitors)} monitors have a problem.")
