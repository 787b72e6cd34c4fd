"""One transformer's page at a site east of UTC, and every page by eye, hand, keyboard and paper."""

import threading
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace
from werkzeug.serving import make_server

from benchmarks.pages import open_page
from dgawatch.access.directory import Directory
from dgawatch.access.roles import Role
from dgawatch.actions.exporting import export_history
from dgawatch.actions.live_history import load_history
from dgawatch.console.server import create_app
from dgawatch.files.options import ReadOptions
from models.units import Fleet
from tests.browsing import needs_pdftotext, pdf_text, sign_in, violations
from tests.running import ARC, QUIET, TODAY, WHO, Running, monitored, sample
from tests.signing_in import PASSWORD

ZONE = "Asia/Kolkata"
FLEET = '[transformers.t1]\nsite = "North"\n[transformers.unheard]'
LAB_DAY = (TODAY - timedelta(days=12)).date()
LAST_GOOD_HOURS = 52


def local(hours_ago):
    return f"{(TODAY - timedelta(hours=hours_ago)).astimezone(ZoneInfo(ZONE)):%Y-%m-%d %H:%M} IST"


@pytest.fixture
def running(settings, dgawatch, tmp_path, monkeypatch):
    """The laboratory finds an arc that t1's monitor does not, and then the monitor dies."""
    monkeypatch.setenv("DGAWATCH_TIMEZONE", ZONE)
    running = Running(replace(settings, timezone=ZONE), dgawatch, tmp_path, FLEET)
    running.send(
        *monitored("t1", range(400, LAST_GOOD_HOURS - 1, -4)),
        *monitored("t1", range(LAST_GOOD_HOURS - 4, -1, -4), dict.fromkeys(QUIET, 0)),
        sample("t1 tap changer", 30),
        sample("t10", 30),
    )
    running.load([sample("t1", 0, ARC | {"c2h2": 160}) | {"time": LAB_DAY}])
    Directory(settings).add_account("ana", Role.admin, PASSWORD, "test")
    app = create_app(running.settings, Fleet())
    server = make_server("127.0.0.1", settings.serve_port, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    yield running
    server.shutdown()
    server.server_close()


def submit(page, title, **fields):
    form = page.locator("details", has_text=title)
    form.evaluate("form => form.open = true")
    for name, value in fields.items():
        field = form.locator(f"[name={name}]")
        (field.select_option if name in ("fault", "source", "gas") else field.fill)(value)
    with page.expect_navigation(timeout=120_000):
        form.get_by_role("button").click()


def test_each_figure_has_its_source_and_date_and_all_that_is_done_is_on_the_timeline(
    running, page, tmp_path
):
    site = running.settings.pages_url
    page.goto(site)
    sign_in(page)
    dates = f"monitor {local(LAST_GOOD_HOURS)}\nlab {LAB_DAY}"
    assert page.locator("#overview td.when").first.inner_text() == dates
    open_page(page, unit_page := site + "transformer?name=t1")
    lead = dict(
        zip(*(page.locator(f"#lead {t}").all_inner_texts() for t in ("dt", "dd")), strict=True)
    )
    assert f"160 ppm on {LAB_DAY} " in lead["Now"] and lead["Since"] == str(LAB_DAY)
    assert lead["Likely fault"].startswith("D") and "laboratory sample today" in lead["What to do"]
    assert not set(lead.values()) & set(page.locator("#reasons li").all_inner_texts())
    assert page.locator("#gases thead .number").all_inner_texts() == [
        f"Monitor\n{local(LAST_GOOD_HOURS)}",
        f"Laboratory\n{LAB_DAY}",
    ]
    assert page.locator("#gases tr", has_text="C₂H₂").locator("td").all_inner_texts()[0] == "0"
    assert page.locator("#compartments a").all_inner_texts() == ["t1 tap changer"]
    assert "UTC" not in page.inner_text("main")

    page.focus(".trends svg")
    page.keyboard.press("ArrowLeft")
    assert page.inner_text(".readout") == f"{local(0)[:-3]}{ZONE}: H₂ 0 ppm, not trusted"
    page.get_by_role("link", name="Older").press("Enter")
    page.get_by_text("31 to 60 of 102").wait_for()
    assert page.locator("#readings tbody th").first.inner_text() == local(120)
    page.get_by_label("Back from").fill(str(LAB_DAY))
    with page.expect_navigation():
        page.get_by_label("Back from").press("Enter")
    page.get_by_role("link", name=f"Put right the lab reading of {LAB_DAY}").click()
    submit(page, "Correct a value", gas="h2", value="480", reason="Misread")

    submit(page, "Record an inspection", fault="D2")
    submit(page, "Record oil work", time=local(2)[:16].replace(" ", "T"), reason="Filtered")
    page.get_by_role("link", name="acetylene alarm").click()
    submit(page, "Add a note", reason="<b>Crew is out</b>")
    page.goto(unit_page)
    rows = [" ".join(row.split()) for row in page.locator("#timeline tr").all_inner_texts()]
    assert rows[0].endswith("Acetylene alert noted By ana: <b>Crew is out</b>")
    assert any("Correction" in row and "h2 from 500 to 480 (Misread)" in row for row in rows)
    assert f"{local(2)} Degassing ana: Filtered" in rows
    assert any(row.startswith(f"{LAB_DAY} Inspection by ana Found") for row in rows)
    assert any(row.startswith(f"{LAB_DAY} Acetylene alert raised") for row in rows)

    assert running.query("SELECT c2h2 FROM cases") == [(160,)]  # Not the monitor's of that day.

    export_history(running.settings, "t1", exported := tmp_path / "t1.csv")
    assert f"t1,{LAB_DAY}T00:00:00+05:30,lab,480" in exported.read_text()
    _, [again] = load_history(running.settings, exported, ReadOptions(), *WHO, dry_run=True)
    assert (again.added, again.conflicts, again.repeated) == (0, 0, 103)

    page.goto(site + "data?transformer=t1")
    submit(page, "Retract readings", time=str(LAB_DAY), source="lab", reason="Another unit's")
    assert "Retraction" in page.inner_text("#timeline")
    assert page.locator("#gases thead .number").count() == 1
    assert page.inner_text("h1 .badge") != "◆ Alarm"


@needs_pdftotext
def test_every_page_suits_a_screen_reader_a_phone_and_paper(running, browser, page):
    site = running.settings.pages_url
    page.goto(site)
    found = violations(page)
    sign_in(page)
    alert = page.get_by_role("link", name="acetylene alarm").get_attribute("href")
    unit = "transformer?name=t1"
    paths = ["", unit, "transformer?name=unheard", "alerts", alert, "sampling", "report"]
    paths += ["system", "access", "password", "data"]
    phone = {"viewport": {"width": 320, "height": 640}, "has_touch": True, "is_mobile": True}
    with browser.new_context(storage_state=page.context.storage_state(), **phone) as context:
        held = context.new_page()
        for tab in (page, held):
            for path in paths:
                open_page(tab, site + path)
                found += violations(tab)
                assert (
                    tab.evaluate("document.documentElement.scrollWidth")
                    <= tab.viewport_size["width"]
                ), path
        submit(held, "Type in", transformer="t10", date=str(datetime.now(UTC).date()), h2="20")
        assert "Dry run" in held.inner_text("h1")
        found += violations(held)
        held.goto(site + "transformer?name=nobody")
        assert found + violations(held) == []

        open_page(held, site + unit)
        held.locator(".trends svg").evaluate("chart => chart.scrollIntoView()")
        held.touchscreen.tap(200, 150)
        assert "H₂" in held.inner_text(".readout")
        before, finger = held.evaluate("scrollY"), context.new_cdp_session(held)
        for kind, y in [("Start", 500), *(("Move", y) for y in range(480, 200, -20))]:
            touch = {"type": f"touch{kind}", "touchPoints": [{"x": 200, "y": y}]}
            finger.send("Input.dispatchTouchEvent", touch)
        held.wait_for_function("before => scrollY > before + 100", arg=before)

    open_page(page, site)
    printed = pdf_text(page.pdf(format="A4"))
    assert all(text in printed for text in ("Alarm", "C₂H₂ CO", "160", "Sample due"))
    open_page(page, site + unit)
    printed = pdf_text(page.pdf(format="A4"))
    assert all(text in printed for text in ("What to do", "C₂H₂ CO CO₂", local(0), "Timeline"))
    assert "Put right" not in printed
