"""The examples that need no server work."""

import json
import re
import shlex
import subprocess
import time
import tomllib
from functools import partial
from pathlib import Path

import polars as pl
import pytest

from dgawatch.compare import methods, swarms, tables
from dgawatch.files.fleet_file import load_fleet
from dgawatch.settings import FILE_VARIABLE, PREFIX, load_settings
from models.learning.optimisers import OPTIMISERS
from stream.kafka.decoding import decode_each
from stream.messages import Reading
from stream.paging.routing import read_routing
from stream.settings import Settings
from stream.sources.listing import load_monitors
from tests.docs.reading import (
    PAGES,
    ROOT,
    SOURCES,
    TREE,
    Job,
    blocks,
    calls,
    every_block,
    examples,
    resolve,
    save_files,
    shell_lines,
)
from tests.sites import invented_cases, write_cases

FLEET_TABLES = {"defaults", "transformers", "monitors", "register_maps"}


NOT_RUN = {
    r"docker compose up ": "needs a Docker engine",
    r"python -m benchmarks\.": "takes minutes, and needs a quiet machine",
    r"python3 -m venv |\S+/pip install ": "downloads every library again",
    r"scripts/test|\.ci/run|python -m models\.engine\.running$": "is how these tests are started",
    r"export PATH=|mkdir ~/": "changes the reader's own shell and home",
}
"""Shell lines that no test runs, and why. Nor is the systemd unit run, or Grafana itself."""
RUN_BY_THE_SHELL = r"openssl |for name in |chmod |echo "
RUN_ON_A_SITE = r"curl "


def lines_like(pattern):
    return [line for page in PAGES for line in shell_lines(page) if re.match(pattern, line)]


def test_each_shell_line_is_run_or_has_its_reason():
    known = lines_like("|".join([*NOT_RUN, RUN_BY_THE_SHELL, RUN_ON_A_SITE]))
    assert [line for line in lines_like(r"[^#]") if line not in known and not calls([line])] == []


def test_the_lines_that_make_passwords_and_certificates(folder):
    subprocess.run(["bash", "-ec", "\n".join(lines_like(RUN_BY_THE_SHELL))], check=True)
    required = re.findall(r"\$\{(\w+):\?", (ROOT / "docker-compose.yml").read_text())
    given = re.findall(r"^(\w+)=\w{48}$", Path(".env").read_text(), re.MULTILINE)
    assert set(given) == set(required)
    assert "BEGIN CERTIFICATE" in Path("dgawatch.pem").read_text()


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        pytest.param(*call, id=f"{source}: {shlex.join(call[1])}")
        for source, found in SOURCES.items()
        for call in found
    ],
)
def test_a_command_parses(folder, variables, words):
    assert set(variables) <= {PREFIX + name.upper() for name in Settings.__struct_fields__}
    for word in words:
        if re.fullmatch(r"[\w-]+\.(csv|xlsx|json)", word):
            Path(word).touch()
    command, arguments = resolve(words)
    if command is TREE:  # Its own options act while they are parsed.
        assert set(arguments) <= {name for option in TREE.params for name in option.opts}
    else:
        command.make_context(command.name, arguments)


@pytest.mark.parametrize("source", [name for name in SOURCES if examples(Job.files, [name])])
def test_commands_on_files_run_in_order(users_files, run, source):
    if source in PAGES:
        save_files(source)
    for words in examples(Job.files, [source]):
        printed = run(*words).stdout
        if words[0] in ("backtest", "diagnose"):
            assert "alarm" in printed.lower(), words


def test_commands_on_labelled_cases_run_in_order(folder, run, subtests, monkeypatch):
    """The searches are cut short, since it is the commands that are on trial."""
    monkeypatch.setattr(swarms, "ITERATIONS", 2)
    for name, search in OPTIMISERS.items():
        for table in (swarms.SWARMS, OPTIMISERS):
            monkeypatch.setitem(table, name, partial(search, iterations=2))
    monkeypatch.setattr(tables, "SHOWN_ITERATIONS", (1, 2))
    monkeypatch.setattr(methods, "FOREST_TREES", 5)
    for seed, name in enumerate(["cases", "tc10", "inspections", "reported", "confirmed", "other"]):
        write_cases(f"{name}.csv", invented_cases(30, seed, noise=0.3))
    Path("models/learning").mkdir(parents=True)
    fewest_repeats = ("--seeds", "1", "--folds", "2", "--jobs", "1")
    for words in examples(Job.cases):
        with subtests.test(shlex.join(words)):
            assert run(*words, *(fewest_repeats if words[0] == "compare" else ())).stdout


def test_diagnose_prints_what_its_page_shows(users_files, run):
    (session,) = blocks("docs/diagnosis.md", "console")
    command, _, shown = session.text.partition("\n")
    printed = " ".join(run(*command.split()[2:]).stdout.split())
    for passage in shown.split("..."):
        assert " ".join(passage.split()) in printed


def test_the_first_site_has_one_arc_and_one_healthy_unit(run):
    save_files("docs/first-site.md")
    (words,) = [words for _, words in SOURCES["docs/first-site.md"] if words[0] == "backtest"]
    arcing, healthy = map(json.loads, run(*words, "--format", "jsonl").stdout.splitlines())
    assert (arcing["transformer"], arcing["fault"]) == ("north-t1", "D2")
    standing = {alert["kind"]: alert["status"] for alert in arcing["alerts"]}
    assert standing == {"acetylene": "alarm", "level": "warning", "gassing": "warning"}
    assert (healthy["transformer"], healthy["status"]) == ("north-t2", "normal")
    assert set(load_fleet(load_settings().fleet_file).transformers) == {"north-t1", "north-t2"}


@pytest.mark.parametrize("text", every_block("toml"))
def test_toml_loads_as_settings_or_as_a_fleet_file(folder, monkeypatch, text):
    (path := folder / "example.toml").write_text(text, encoding="utf-8")
    tables = tomllib.loads(text)
    if tables.keys() & FLEET_TABLES:
        assert set(load_monitors(path)) == set(tables.get("monitors", ()))
        assert set(load_fleet(path).transformers) >= set(tables.get("transformers", ()))
    else:
        monkeypatch.setenv(FILE_VARIABLE, str(path))
        assert not read_routing(load_settings()).unusable


@pytest.mark.parametrize("text", every_block("json"))
def test_json_is_valid_and_readings_are_accepted(text):
    example = json.loads(text)
    if isinstance(example, list) or "transformer" in example:
        outcomes = decode_each(text.encode(), time.time_ns() // 1_000_000, most=100)
        assert {type(outcome) for outcome in outcomes} == {Reading}, outcomes


@pytest.mark.parametrize("text", every_block("csv"))
def test_csv_is_read_with_every_time(run, text):
    Path("example.csv").write_text(text, encoding="utf-8")
    judged = run("backtest", "example.csv", "--show", "readings", "--format", "jsonl")
    rows = pl.read_csv("example.csv", infer_schema=False)
    # A historian's rows of one minute are one reading.
    expected = rows["Timestamp"].str.head(-3).n_unique() if "Tag" in rows else len(rows)
    assert len(judged.stdout.splitlines()) == expected


@pytest.mark.parametrize("text", every_block("python"))
def test_python_runs(users_files, compiled_engine, text):
    *statements, last = text.strip().splitlines()
    exec("\n".join(statements), names := {})
    assert list(eval(last, names)["status"]) == ["alarm"]
