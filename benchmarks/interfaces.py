"""Time every command, page and API route, on a small site and on a large one.

Each site runs under `up`, with a fleet that reports every four hours and one unit with an
hourly history. It ends by naming whatever it did not time.
"""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from msgspec.structs import replace
from typer.main import get_command
from werkzeug.exceptions import HTTPException

from benchmarks.harness import parser, report
from benchmarks.timed_routes import PASSWORD, time_routes
from benchmarks.timed_site import TimedSite
from benchmarks.webhook import webhook
from dgawatch.cli import app
from dgawatch.console.server import create_app
from dgawatch.stack.local_stack import on_free_ports
from models.units import Fleet
from stream.settings import Settings

LONG, JSONL = "long-t1", ("--format", "jsonl")
WHO = ("--by", "Ana", "--reason", "Timing")


class Size(NamedTuple):
    transformers: int
    days: int
    long_days: int
    findings: int
    posted: int


SIZES = {"small": Size(20, 60, 60, 60, 100), "large": Size(5000, 35, 5 * 365, 600, 5000)}


def on_files(site: TimedSite, size: Size) -> None:
    fleet = ("--transformers", size.transformers, "--days", size.days)
    site.run(
        "simulate", *fleet, "--faulty", max(0.02, 10 / size.transformers), "--output", "fleet.csv"
    )
    long = ("--transformers", 1, "--days", size.long_days, "--interval-hours", 1)
    site.run("simulate", *long, "--output", "long.csv", label="of a unit")
    faulty = ("--transformers", size.findings, "--faulty", 1, "--days", 200)
    site.run(
        "simulate",
        *faulty,
        "--output",
        "faulty.csv",
        "--findings",
        "found.csv",
        label="of findings",
    )
    text = partial(pl.read_csv, infer_schema=False)
    text(site.folder / "long.csv").with_columns(transformer=pl.lit(LONG)).write_csv(
        site.folder / "long.csv"
    )
    samples = text(site.folder / "fleet.csv").tail(10 * size.transformers)
    samples.write_csv(site.folder / "samples.csv")
    names = [*samples["transformer"].unique(), LONG]
    pl.DataFrame({"Transformer": [*names, "renamed"], "kV": 132}).write_csv(
        site.folder / "assets.csv"
    )

    site.run("backtest", "fleet.csv")
    site.run("backtest", "fleet.csv", "--report", "backtest.html", label="--report")
    site.run("diagnose", "samples.csv", *JSONL)
    site.run("fleet", "draft", "assets.csv", "--output", "drafted.toml")
    site.run("train", "found.csv", "--output", "model.json")
    site.run("evaluate", "found.csv", "--model", "model.json")
    site.run("compare", "found.csv", "--folds", 2)


def loading(site: TimedSite) -> None:
    site.run("replay", "fleet.csv", "--as-history", "--dry-run", label="--as-history --dry-run")
    site.run("replay", "fleet.csv", "--as-history", label="--as-history")
    site.settle()
    site.run("replay", "long.csv", "--as-history", label="--as-history of a unit")
    site.settle()
    (site.folder / "drafted.toml").replace(site.folder / "fleet.toml")
    site.run("fleet", "apply", "--dry-run", label="--dry-run")
    site.run("fleet", "apply", *WHO)
    site.settle()


def reading(site: TimedSite) -> list[str]:
    """Return the transformers that have a gas alert."""
    lines = site.run("status", *JSONL, label="--format jsonl")
    for command in ("status", "alerts", "changes", "rejects", "model", "fleet show"):
        site.run(*command.split())
    site.run("status", LONG, label="of a unit")
    site.run("export", "--output", "all.csv")
    site.run("export", LONG, "--output", "one.xlsx", label="of a unit, xlsx")
    site.run("export", "--list", "fleet", "--output", "fleet.xlsx", label="--list fleet")
    for kind in ("html", "pdf"):
        site.run("report", "--output", f"report.{kind}", label=kind)
    has_gas = ("level", "gassing", "acetylene")
    return [u["transformer"] for u in lines if any(a["kind"] in has_gas for a in u["alerts"])]


def changing(site: TimedSite, alerted: str) -> None:
    now = datetime.now(UTC)
    until = ("--until", (now + timedelta(days=1)).isoformat())
    site.run("shelve", alerted, *until, *WHO)
    site.run("assign", alerted, "--to", "Ben", *WHO)
    site.run("outage", alerted, *until, *WHO)
    for command in ("unshelve", "note", "acknowledge", "close"):
        site.run(command, alerted, *WHO)
    site.run("timeline", alerted)

    first = pl.read_csv(site.folder / "long.csv", infer_schema=False)["time"][0]
    site.run("correct", LONG, "--time", first, "--set", "h2=21", *WHO)
    [change] = site.run("retract", LONG, "--from", first, "--to", first, *WHO, *JSONL)
    site.run("undo", change["id"], *WHO)
    site.run("record", "calibration", LONG, *WHO)
    whole = ("--from", first, "--to", now.isoformat())
    for words in (("retract", LONG, *whole), ("rename", LONG, "renamed")):
        [change] = site.run(*words, *WHO, *JSONL, label="of a whole history")
        site.run("undo", change["id"], *WHO, label=f"of that {words[0]}")
    site.settle()
    site.run("label", "found.csv", "--by", "Ana")
    site.run("retrain")
    [replayed] = site.run("replay", "long.csv", *JSONL, label="of a unit")
    site.settle()
    site.run("forget", replayed["namespace"])


def administering(site: TimedSite) -> None:
    site.run("user", "add", "ana", "--role", "admin", typed=PASSWORD)
    site.run("user", "add", "ben", "--role", "admin", typed=PASSWORD, label="again")
    site.run("user", "change", "ben", "--role", "viewer")
    for command in ("user list", "user remove ben", "token list", "token revoke timing"):
        site.run(*command.split())
    site.run("notify", "--test", label="--test")
    site.run("provision", "provisioning")
    site.run("backup", "backup.zip")


def time_site(site: TimedSite, size: Size) -> None:
    on_files(site, size)
    with site.up():
        loading(site)
        first, second, *_ = reading(site)
        token = site.run("token", "add", "timing", "--role", "admin").strip()
        time_routes(site, token, LONG, first, size.posted)
        changing(site, second)
        administering(site)
    site.settings = replace(site.settings, data_dir=site.folder / "restored")
    site.run("restore", "backup.zip")


def not_timed(timed: set[str]) -> list[str]:
    def commands(group: Any, path: str = "") -> Iterator[str]:
        for name, each in group.commands.items():
            yield from commands(each, f"{name} ") if hasattr(each, "commands") else [path + name]

    routes = create_app(Settings(), Fleet()).url_map
    functions = {rule.endpoint for rule in routes.iter_rules()}
    for method, _, path in (each.partition(" ") for each in timed):
        with suppress(HTTPException):
            functions.discard(routes.bind("").match(path, method)[0])
    return sorted({*commands(get_command(app))} - timed) + sorted(functions)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    chosen, timed = options.parse_args(), set[str]()

    def say(size: str, what: str, seconds: float) -> None:
        report({"size": size, "what": what, "seconds": round(seconds, 3)}, chosen.format)

    for name in chosen.sizes:
        with tempfile.TemporaryDirectory(prefix="dgawatch-") as path, webhook() as (url, _):
            folder = Path(path)
            (fleet_file := folder / "fleet.toml").touch()
            own = Settings(data_dir=folder / "data", fleet_file=fleet_file, notify_url=url)
            time_site(TimedSite(folder, on_free_ports(own), partial(say, name), timed), SIZES[name])
    report({"not_timed": not_timed(timed)}, chosen.format)


if __name__ == "__main__":
    main()
