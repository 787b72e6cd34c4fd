"""Find the examples in the docs and in --help, and say which test runs each."""

import re
import shlex
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from dgawatch.cli import app

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))]
TREE = get_command(app)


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


SOURCES = {page: calls(shell_lines(page)) for page in PAGES} | {"help": calls(help_examples())}


class Job(Enum):
    """What an example needs. Each but `demo`, which test_pipeline.py runs, has its test here."""

    files = auto()
    cases = auto()
    site = auto()
    service = auto()
    monitor = auto()
    data_folder = auto()
    demo = auto()


def job_of(words):
    match words:
        case ["backtest" | "diagnose", *_] | ["fleet", "draft", *_]:
            return Job.files
        case ["simulate", *options] if "--output" in options:
            return Job.files
        case ["train" | "evaluate" | "compare", *_]:
            return Job.cases
        case ["worker" | "archive" | "serve", *_]:
            return Job.service
        case ["poll", *_]:
            return Job.monitor
        case ["up" | "backup" | "restore", *_]:
            return Job.data_folder
        case ["demo", *_]:
            return Job.demo
    return Job.site


def examples(job, sources=SOURCES):
    """Return the words of each distinct example of this job, in order."""
    found = (tuple(words) for source in sources for _, words in SOURCES[source])
    return [words for words in dict.fromkeys(found) if job_of(words) is job]


def save_files(page):
    for block in blocks(page):
        if block.title:
            Path(block.title).write_text(block.text, encoding="utf-8")
