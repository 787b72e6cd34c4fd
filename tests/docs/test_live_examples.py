"""The examples that need servers work, on a site that has the units and files that they name.

An example's addresses, absolute paths and dates to come are replaced by the test's own.
"""

import os
import re
import shlex
import subprocess
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest
from msgspec.structs import replace

from benchmarks.harness import query
from dgawatch.settings import PREFIX, child_environment, load_settings
from dgawatch.stack.local_stack import on_free_ports
from dgawatch.stack.ports import answers, free_port
from tests.docs.reading import (
    PAGES,
    SOURCES,
    Job,
    blocks,
    examples,
    save_files,
    shell_lines,
)
from tests.running import ARC, TODAY, Running, monitored, sample, write_rows
from tests.sites import invented_cases, write_cases
from tests.stream.sources.modbus.conftest import Bench
from tests.watching import endpoint

FIRST_SITE = "docs/first-site.md"
FLEET = '[transformers.north-t1]\nsite = "North"\n'
ENDS_WHAT_OTHERS_NEED = {"close", "remove", "revoke"}


def made_local(words):
    ours = {
        "--until": str(date.today() + timedelta(days=7)),
        "--port": str(free_port()),
        "--speed": "1e9",
    }
    return [ours.get(before, word.lstrip("/")) for before, word in pairwise(["", *words])]


def hours_since(day):
    return (TODAY - datetime.fromisoformat(day).replace(tzinfo=UTC)) // timedelta(hours=1)


def north_t1():
    """A monitor in the spring of 2026, which sees an arc on 17 March."""
    start, arc, end = map(hours_since, ["2026-02-01", "2026-03-17", "2026-03-21"])
    quiet = monitored("north-t1", range(start, arc, -4))
    return quiet + monitored("north-t1", range(arc, end, -4), ARC)


@pytest.fixture
def hook():
    with endpoint() as webhook:
        yield webhook


@pytest.fixture
def site(settings, dgawatch, folder, users_files, hook, monkeypatch):
    sign_on = {"oidc_issuer": hook.url, "oidc_client_id": "id", "oidc_client_secret": "secret"}
    settings = replace(settings, timezone="Europe/London", notify_url=hook.url, **sign_on)
    site = Running(settings, dgawatch, folder, FLEET)
    for name, value in child_environment(site.settings).items():
        monkeypatch.setenv(name, value)
    laboratory = sample("north-t1", hours_since("2026-03-01T08:00") / 24)
    replayed = sample("north-t1", 1, namespace="replay-20260301-080000-a1b2")
    site.send(*north_t1(), laboratory, sample("nort-t1", hours_since("2026-02-02") / 24), replayed)
    Path("exports").mkdir()
    for name in ("north-t1.csv", "exports/north-t1.csv"):
        Path(name).write_bytes(Path("export.csv").read_bytes().replace(b"2026-03", b"2026-01"))
    write_rows(
        Path("lab.csv"), [laboratory, sample("north-t1", hours_since("2026-03-20") / 24, ARC)]
    )
    pl.read_csv("lab.csv").write_excel("lab-results.xlsx")
    pl.read_csv(write_cases("findings.csv", invented_cases(12))).write_excel("inspections.xlsx")
    with site.site:
        yield site


def prepare(site, run, words):
    """Bring about what an example presumes."""
    match words:
        case ["undo", number, *_]:
            site.query(
                "SELECT setval(pg_get_serial_sequence('changes', 'id'), %s, false)", int(number)
            )
            site.load([sample("north-t1", 800)])
        case ["user", "remove", *_]:
            run("user", "add", "another", "--role", "admin")
        case ["token", "add", name, *_] if name in run("token", "list").stdout:
            run("token", "revoke", name)
        case ["fleet", "apply", "--dry-run"]:
            site.fleet_file.write_text(FLEET + "age_years = 34\n")


@pytest.mark.parametrize(
    "sources", [[page for page in PAGES if page != FIRST_SITE], ["help"]], ids=["docs", "help"]
)
def test_commands_on_a_running_site(site, run, subtests, sources):
    found = examples(Job.site, sources)
    assert len(found) > 10
    for words in sorted(found, key=lambda words: bool(ENDS_WHAT_OTHERS_NEED & {*words[:2]})):
        with subtests.test(shlex.join(words)):
            prepare(site, run, words)
            assert run(*made_local(words)).output
    site.settle()
    assert "acetylene" not in site.episodes("north-t1")
    assert site.status("nort-t1") is None
    assert site.query("SELECT FROM history WHERE source = 'lab' AND c2h2 BETWEEN 0.79 AND 0.81")
    assert not site.query("SELECT FROM rejects")


def test_the_services_serve_the_api_and_the_query(settings, dgawatch, folder, run, wait_for):
    services = {words[0]: made_local(words) for words in examples(Job.service)}
    for words in services.values():
        dgawatch.start(*words)
    env, port = child_environment(settings), services["serve"][-1]
    past = write_rows(folder / "past.csv", north_t1())
    run("replay", past.name, "--as-history", env=env)
    for block in (block for page in PAGES for block in blocks(page, "sql")):
        assert query(settings, block.text)

    token = run("token", "add", "scada", "--role", "operator", env=env).stdout.strip()
    wait_for(lambda: answers(int(port)))
    for line in (line for page in PAGES for line in shell_lines(page) if line.startswith("curl ")):
        line, hosts = re.subn(r"https?://[^/\s]+", f"http://127.0.0.1:{port}", line)
        assert hosts == 1
        command = f"{line} --fail --silent --noproxy '*'"
        subprocess.run(command, shell=True, check=True, env=os.environ | {"TOKEN": token})
    assert "Acknowledged by scada" in run("alerts", "north-t1", env=env).stdout


@pytest.mark.parametrize("words", examples(Job.monitor), ids=shlex.join)
def test_a_monitor_is_checked_as_its_page_shows(folder, run, words):
    """A Modbus server stands in for the instrument."""
    with closing(Bench(folder)) as bench:
        bench.fleet_file({"north-t1": bench.tcp(bench.device(water=7.5))})
        printed = run(*words, env={PREFIX + "FLEET_FILE": "fleet.toml"}).stdout
    assert printed and printed in blocks("docs/monitors.md", "console")[0].text


def test_the_first_site_works_from_top_to_bottom_and_is_backed_up(
    folder, dgawatch, run, start_up, hook, wait_for
):
    save_files(FIRST_SITE)
    site = on_free_ports(replace(load_settings(), notify_url=hook.url))
    site = replace(site, fleet_file=site.fleet_file.absolute())
    for _, words in SOURCES[FIRST_SITE]:
        if words == ["up"]:
            start_up(site)
            continue
        done = dgawatch(*words, settings=site, input="a long enough password\n")
        assert done.returncode == 0, done.stderr
        if words == ["status"]:
            wait_for(lambda: "north-t1 (North): acetylene alarm" in hook.titles())
        elif words[0] == "undo":
            assert "load of 6 rows" in done.stdout
    assert hook.titles()[0] == "dgawatch: trial message"

    Path("mnt/backups").mkdir(parents=True)
    for words in examples(Job.data_folder):
        if words != ("up",):
            data = folder / "restored" if words[0] == "restore" else site.data_dir
            run(*made_local(words), env=child_environment(replace(site, data_dir=data)))
    assert (folder / "restored" / "postgres" / "PG_VERSION").exists()
