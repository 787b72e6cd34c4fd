"""The two services that carry readings from Kafka to history."""

from functools import partial

import typer

from dgawatch.settings import load_settings

app = typer.Typer()


@app.command(epilog="Example: DGAWATCH_KAFKA_SERVERS=kafka:9092 dgawatch worker")
def worker() -> None:
    """Judge readings from Kafka. Run more workers to go faster, and restart any that exits."""
    from dgawatch.actions.fleet_at_start import fleet_at_start
    from dgawatch.actions.fleet_settings import adopt_at_start
    from models.engine.running.background import runner
    from stream.worker.agent import run_worker
    from stream.worker.processor import Processor

    settings = load_settings()
    file = fleet_at_start(settings)
    runner()  # If the engine has yet to be compiled, that begins now and is not waited for.
    adopt_at_start(settings, file)
    run_worker(settings, partial(Processor, settings, file.fleet))


@app.command(epilog="Example: dgawatch archive")
def archive() -> None:
    """Copy assessments, alerts and rejects from Kafka to PostgreSQL."""
    from stream.archive.archiver import run_archiver

    run_archiver(load_settings())
