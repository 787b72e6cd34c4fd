"""A real browser, for the tests of pages."""

import pytest

from benchmarks.pages import find_chromium, headless_chromium


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        pytest.skip("needs chromium on PATH")
    with headless_chromium() as chromium:
        yield chromium


@pytest.fixture
def page(browser):
    """A tab, far from UTC, that fails its test on any script error or outside request."""
    faults = []
    with browser.new_context(timezone_id="Asia/Tokyo") as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda line: line.type == "error" and faults.append(line.text))
        tab.on("dialog", lambda dialog: faults.append(dialog.message))
        local = ("file:", "data:", "http://127.0.0.1:")
        tab.on("request", lambda asked: asked.url.startswith(local) or faults.append(asked.url))
        yield tab
    assert faults == []
