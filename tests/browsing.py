"""What the tests in a browser share: signing in, the accessibility check, and paper."""

import shutil
import subprocess

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.signing_in import PASSWORD

WCAG_22_AA = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]
needs_pdftotext = pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler-utils")


def sign_in(page, name="ana"):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Sign out").wait_for()


def violations(page):
    """Return what axe finds against WCAG 2.2 AA, with every folded part opened."""
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    found = Axe().run(page, options={"runOnly": WCAG_22_AA}).response
    assert found["passes"]
    return [
        (page.url, rule["id"], node["html"][:150])
        for rule in found["violations"]
        for node in rule["nodes"][:3]
    ]


def pdf_text(content):
    """Return the words that lie on the paper, with one space between them."""
    read = subprocess.run(["pdftotext", "-layout", "-", "-"], input=content, capture_output=True)
    assert read.returncode == 0, read.stderr
    return " ".join(read.stdout.decode().split())
