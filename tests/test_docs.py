"""The docs' links lead somewhere, and their examples work."""

import json
import os
import re
import shlex
import time
import tomllib
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from typer.main import get_command
from typer.testing import CliRunner

from dgawatch.cli import app
from dgawatch.files.fleet_file import load_fleet
from dgawatch.settings import FILE_VARIABLE, PREFIX, load_settings
from dgawatch.stack.local_stack import on_free_ports
from stream.kafka.decoding import decode_each
from stream.messages import Reading
from stream.paging.routing import read_routing
from stream.settings import Settings
from stream.sources.listing import load_monitors
from tests.watching import endpoint

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))]
TREE = get_command(app)
FLEET_TABLES = {"defaults", "transformers", "monitors", "register_maps"}


class Block(NamedTuple):
    language: str
    title: str
    """The file that the reader is told to save it as, if any."""
    text: str


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def spans(page):
    return [span for token in tokens(page) for span in token.children or ()]


def blocks(page, *languages):
    found = [
        Block(*re.fullmatch(r'(\w*)(?: title="(.+)")?', token.info).groups(""), token.content)
        for token in tokens(page)
        if token.type == "fence"
    ]
    return [block for block in found if not languages or block.language in languages]


def every_block(language):
    return [
        pytest.param(block.text, id=f"{page}-{number}")
        for page in PAGES
        for number, block in enumerate(blocks(page, language), 1)
    ]


def anchors(page):
    """As GitHub makes them."""
    found, seen = set(), Counter()
    for opening, heading in pairwise(tokens(page)):
        if opening.type == "heading_open":
            words = "".join(span.content for span in heading.children).lower()
            slug = re.sub(r"[^\w -]", "", words).replace(" ", "-")
            found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return found


def links(page):
    html = " ".join(t.content for t in [*tokens(page), *spans(page)] if t.type.startswith("html"))
    marked = [span.attrs.get("href") or span.attrs.get("src") for span in spans(page)]
    found = [*filter(None, marked), *re.findall(r'(?:src|href)="(.*?)"', html)]
    return [link for link in found if not re.match(r"\w+:", link)]


def shell_lines(page):
    for block in blocks(page, "sh", "console"):
        for line in block.text.replace("\\\n", " ").splitlines():
            if block.language == "sh" or line.startswith("$ "):
                yield line.removeprefix("$ ")


def calls(lines):
    """Return what follows `dgawatch` in each line that runs it, with any variables before it."""
    found = []
    for line in lines:
        line = re.sub(r"^docker compose (run .* worker|exec serve dgawatch) ", "dgawatch ", line)
        if call := re.search(r"(?:^|[|&] )((?:\w+=\S+ )*)(?:scripts/)?dgawatch (.*)", line):
            variables = [word.partition("=")[0] for word in call[1].split()]
            found.append((variables, shlex.split(call[2], comments=True)))
    return found


def help_examples(command=TREE):
    yield from re.findall(r"Example: (.*)", command.epilog or "")
    for below in getattr(command, "commands", {}).values():
        yield from help_examples(below)


def resolve(words):
    """Return the command that the words name, and its own arguments."""
    command = TREE
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def runs_by_itself(words):
    """`train`, `evaluate` and `compare` need no server either, but real cases and minutes."""
    writes_files = words[0] == "simulate" and "--output" in words
    return writes_files or words[0] in ("backtest", "diagnose") or words[:2] == ["fleet", "draft"]


SOURCES = {page: calls(shell_lines(page)) for page in PAGES} | {"help": calls(help_examples())}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, with none of the machine's own settings."""
    for variable in [name for name in os.environ if name.startswith(PREFIX)]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv(PREFIX + "DATA_DIR", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def users_files(folder):
    """The files that the examples take for granted. Each history ends in an arc."""
    history = pl.DataFrame(
        {
            "transformer": "north-t1",
            "time": [f"2026-03-{day:02} 08:00" for day in range(1, 21)],
            **{
                gas: [level + day % 3 / 10 + step * (day >= 17) for day in range(20)]
                for gas, level, step in [
                    ("h2", 40, 90),
                    ("ch4", 12, 20),
                    ("c2h6", 9, 2),
                    ("c2h4", 4, 25),
                    ("c2h2", 0, 60),
                ]
            },
        }
    )
    for name in ("export.csv", "monitor-export.csv"):
        history.write_csv(name)
    for name in ("lab.xlsx", "lab-results.xlsx", "register.xlsx"):
        history.write_excel(name)
    history.rename({"h2": "Gas 1"}).write_excel("results.xlsx", worksheet="2025")
    pl.DataFrame({"Transformer": ["north-t1"], "kV": [132]}).write_excel("assets.xlsx")
    Path("lab.csv").write_text("transformer,h2,ch4,c2h6,c2h4,c2h2\nnorth-t1,100,20,10,0,300\n")
    Path("fleet.toml").write_text("[transformers.north-t1]\nkv = 132\n")


@pytest.fixture
def run(folder, compiled_engine, monkeypatch):
    """Return a function that runs a command in this process, and gives its standard output."""
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)  # It would outlast the command.

    def invoke(*words):
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return invoke


def save_files(page):
    for block in blocks(page):
        if block.title:
            Path(block.title).write_text(block.text, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not resolves(link)] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {link.partition("#")[0] for link in links("README.md")} == {"README.md"}


def test_the_reference_has_every_setting():
    named = {span.content for span in spans("docs/reference.md") if span.type == "code_inline"}
    assert set(Settings.__struct_fields__) - named == set()


@pytest.mark.parametrize("page", PAGES)
def test_source_files_that_are_named_exist(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    paths = re.findall(r"`(\w+/[\w/]+\.py|(?:models|stream|dgawatch|tests)/[\w/]+/)`", text)
    paths += [f"benchmarks/{name}.py" for name in re.findall(r"-m benchmarks\.(\w+)", text)]
    assert [path for path in paths if not (ROOT / path).exists()] == []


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


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_sentences_exist_with_their_options(page):
    """These are often cut short, so they cannot be parsed whole."""
    for span in spans(page):
        if span.type == "code_inline" and re.match(r"dgawatch [a-z]", span.content):
            command, arguments = resolve(span.content.split()[1:])
            options = {"--help", *(name for option in command.params for name in option.opts)}
            assert {word for word in arguments if word.startswith("--")} <= options, span.content


@pytest.mark.parametrize(
    "source", [s for s, found in SOURCES.items() if any(runs_by_itself(w) for _, w in found)]
)
def test_commands_that_need_no_server_run_in_order(users_files, run, source):
    if source in PAGES:
        save_files(source)
    for words in [words for _, words in SOURCES[source] if runs_by_itself(words)]:
        pairs = pairwise(words)
        outputs = [Path(name) for option, name in pairs if option in ("--output", "--report")]
        for path in outputs:
            path.unlink(missing_ok=True)
        printed = run(*words)
        assert all(path.stat().st_size for path in outputs), words
        if words[0] in ("backtest", "diagnose"):
            assert "alarm" in printed.lower(), words


def test_diagnose_prints_what_its_page_shows(users_files, run):
    (session,) = blocks("docs/diagnosis.md", "console")
    command, _, shown = session.text.partition("\n")
    printed = " ".join(run(*command.split()[2:]).split())
    for passage in shown.split("..."):
        assert " ".join(passage.split()) in printed


def test_the_first_site_has_one_arc_and_one_healthy_unit(run):
    save_files("docs/first-site.md")
    (words,) = [words for _, words in SOURCES["docs/first-site.md"] if words[0] == "backtest"]
    arcing, healthy = map(json.loads, run(*words, "--format", "jsonl").splitlines())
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
    assert len(judged.splitlines()) == expected


@pytest.mark.parametrize("text", every_block("python"))
def test_python_runs(users_files, compiled_engine, text):
    *statements, last = text.strip().splitlines()
    exec("\n".join(statements), names := {})
    assert list(eval(last, names)["status"]) == ["alarm"]


def test_the_first_site_works_from_top_to_bottom(
    folder, compiled_engine, dgawatch, start_up, wait_for
):
    save_files("docs/first-site.md")
    with endpoint() as hook:
        site = on_free_ports(replace(load_settings(), notify_url=hook.url))
        site = replace(site, fleet_file=site.fleet_file.absolute())
        for _, words in SOURCES["docs/first-site.md"]:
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
