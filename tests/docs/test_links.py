"""The docs' links lead somewhere, and what they name exists."""

import re
from collections import Counter
from itertools import pairwise

import pytest

from stream.settings import Settings
from tests.docs.reading import PAGES, ROOT, resolve, spans, tokens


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


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_sentences_exist_with_their_options(page):
    """These are often cut short, so they cannot be parsed whole."""
    for span in spans(page):
        if span.type == "code_inline" and re.match(r"dgawatch [a-z]", span.content):
            command, arguments = resolve(span.content.split()[1:])
            options = {"--help", *(name for option in command.params for name in option.opts)}
            assert {word for word in arguments if word.startswith("--")} <= options, span.content
