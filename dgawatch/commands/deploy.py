"""Commands that run a whole deployment on this machine, and copy its data."""

from pathlib import Path
from typing import Annotated

import typer

from dgawatch.output import Format, FormatOption, say
from dgawatch.settings import data_dir, load_settings

app = typer.Typer()


@app.command(epilog="Example: dgawatch demo --for 45 --format jsonl")
def demo(
    seconds: Annotated[
        int | None,
        typer.Option(
            "--for", min=1, max=86_400, help="Play the fleet over this many seconds, then stop."
        ),
    ] = None,
    output: FormatOption = Format.text,
) -> None:
    """Watch a simulated fleet on throwaway servers. Your settings and data are not touched."""
    from dgawatch.stack.demo import run_demo

    run_demo(seconds, output)


@app.command(epilog="Example: DGAWATCH_NOTIFY_URL=https://hooks.example.com/dga dgawatch up")
def up(
    workers: Annotated[int, typer.Option(min=1, max=64, help="How many workers to run.")] = 1,
) -> None:
    """Run the servers and every service on this machine, keeping their data in data_dir."""
    from dgawatch.stack.deployment import run_up

    run_up(load_settings(), workers)


@app.command(epilog="Example: dgawatch backup /mnt/backups/dgawatch-2026-03-01.zip")
def backup(file: Annotated[Path, typer.Argument(help="The new ZIP file.")]) -> None:
    """Copy all that `up` keeps into one file. It may be running."""
    from dgawatch.actions.backups import note_backup
    from dgawatch.stack.data_folder import back_up

    folder = data_dir(load_settings())
    back_up(folder, file)
    note_backup(folder, file)
    say(f"Backed up {folder} to {file}, passwords included.")


@app.command(epilog="Example: dgawatch restore /mnt/backups/dgawatch-2026-03-01.zip")
def restore(file: Annotated[Path, typer.Argument(help="A file written by `backup`.")]) -> None:
    """Unpack a backup into data_dir, which must be new or empty."""
    from dgawatch.stack.data_folder import restore

    folder = data_dir(load_settings())
    restore(file, folder)
    say(f"Restored {file} to {folder}. Start `dgawatch up`.")
