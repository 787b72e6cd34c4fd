"""The command that makes up a fleet."""

import math
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from dgawatch.output import Format, FormatOption, print_jsonl, say
from models.errors import DgawatchError

app = typer.Typer()

Fault = StrEnum("Fault", {name: name for name in ("PD", "D1", "D2", "T1", "T2", "T3")})  # type: ignore[misc]


class Onset(StrEnum):
    gradual = "gradual"
    sudden = "sudden"


@app.command(epilog="Example: dgawatch simulate --transformers 20 --days 365 --output fleet.csv")
def simulate(
    transformers: Annotated[int, typer.Option(min=1, help="Size of the fleet.")] = 20,
    days: Annotated[float, typer.Option(help="Length of each history.")] = 180,
    interval_hours: Annotated[float, typer.Option(help="Time between readings.")] = 4,
    seed: Annotated[int, typer.Option(min=0, help="With --end, fixes every reading.")] = 0,
    end: Annotated[
        datetime | None, typer.Option(help="When the histories end, in UTC. Now if not given.")
    ] = None,
    faulty: Annotated[float, typer.Option(min=0, max=1, help="Share with a fault.")] = 0.3,
    fault: Annotated[
        list[Fault] | None, typer.Option(help="Only this class. May be repeated.")
    ] = None,
    onset: Annotated[Onset | None, typer.Option(help="Only this onset.")] = None,
    artefacts: Annotated[
        float, typer.Option(min=0, max=100, help="Multiplies monitor failures and degassings.")
    ] = 1,
    disorder: Annotated[
        float, typer.Option(min=0, max=1, help="Share of readings repeated, and share late.")
    ] = 0.005,
    unusual: Annotated[
        float,
        typer.Option(min=0, max=1, help="Share with a tap changer, ester or a two-gas monitor."),
    ] = 0,
    tap_changers: Annotated[
        float, typer.Option(min=0, max=1, help="Share whose tap changer is sampled monthly.")
    ] = 0,
    wet: Annotated[float, typer.Option(min=0, max=1, help="Share that take in water.")] = 0,
    hot_joints: Annotated[
        float, typer.Option(min=0, max=1, help="Share that gas with their load.")
    ] = 0,
    speed: Annotated[
        float | None,
        typer.Option(min=1e-3, help="Times faster than life. Flat out if not given."),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--output", help="Write this CSV file, with truth and findings beside it."),
    ] = None,
    truth: Annotated[Path | None, typer.Option(help="Write what really happened here.")] = None,
    findings: Annotated[Path | None, typer.Option(help="Write the inspections here.")] = None,
    output: FormatOption = Format.text,
) -> None:
    """Publish a made-up fleet in a fresh namespace that pages nobody, or write it to a file."""
    from simulator import files
    from simulator.fleet import simulate_fleet

    if math.isnan(
        faulty + artefacts + disorder + unusual + tap_changers + wet + hot_joints + (speed or 0)
    ):
        raise DgawatchError("An option is nan. Give a number.")
    if file:
        truth = truth or file.with_suffix(".truth.csv")
        findings = findings or file.with_suffix(".findings.csv")
    fleet_file = file.with_suffix(".fleet.toml") if file and unusual else None
    paths = [path for path in (file, truth, findings, fleet_file) if path]
    if len({path.resolve() for path in paths}) < len(paths):
        raise DgawatchError("Give --output, --truth and --findings different names.")
    for path in paths:
        if _holds_other_data(path):
            raise DgawatchError(f"{path} exists and is not a simulation's. Choose another name.")
    simulation = simulate_fleet(
        transformers,
        days,
        seed=seed,
        end=end.replace(tzinfo=UTC) if end else datetime.now(UTC),
        interval_hours=interval_hours,
        faulty=faulty,
        faults=[choice.value for choice in fault or Fault],
        onsets=[onset.value] if onset else [choice.value for choice in Onset],
        artefacts=artefacts,
        disorder=disorder,
        unusual=unusual,
        oil_channels=True,
        wet=wet,
        hot_joints=hot_joints,
        tap_changers=tap_changers,
    )
    if file:
        files.write_readings(file, simulation.readings)
        if fleet_file:
            files.write_fleet_file(fleet_file, simulation.unusual)
            say(f"Wrote the unusual units' settings to {fleet_file}.")
    if truth:
        files.write_truth(truth, simulation.truth)
        say(f"Wrote {len(simulation.truth):,} episodes to {truth}.")
    if findings:
        files.write_findings(findings, simulation.findings)
        say(f"Wrote {len(simulation.findings):,} findings to {findings}.")

    if not file:
        from dgawatch.actions.publishing import print_published, publish_with_progress
        from dgawatch.settings import load_settings
        from simulator.replay import fresh_namespace

        namespace = fresh_namespace("simulate")
        publish_with_progress(simulation.readings, load_settings(), namespace, speed)
        print_published(simulation.readings, namespace, output)
    elif output is Format.jsonl:
        print_jsonl([{"file": str(file), "written": len(simulation.readings)}])
    else:
        print(f"Wrote {len(simulation.readings):,} readings to {file}.")


def _holds_other_data(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header, row = file.readline(1000), file.readline(1000)
    is_table = header.startswith(b"transformer,") and row[:4] in (b"sim-", b"")
    return bool(header) and not (is_table or header.startswith(b"[transformers.sim-"))
