"""The served pages and the reports, in a real browser."""

import csv
import dataclasses
import socket
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.harness import is_drained
from benchmarks.pages import answers, find_chromium, headless_chromium, open_page
from dgawatch.access.directory import Directory
from dgawatch.console import live
from dgawatch.console.server import create_app
from dgawatch.pages.thinning import thin
from dgawatch.pages.views import Verdict
from dgawatch.reports import file_reports as reports
from dgawatch.stack.ports import free_port
from models.readings import HOUR_US
from models.units import Fleet, UnitSettings
from models.verdicts import Status
from stream.stores.state_store import connect_redis
from tests.watching import Site

NAME = "<b>\"T1'; --</script><img src=x onerror=alert(1)>/../?&#%{x}"
LAST_HOURS = range(60, 0, -4)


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


def history_file(path, days, end=datetime(2024, 6, 1, tzinfo=UTC)):
    """Write hourly readings of a quiet unit, and of one with a lone spike and a late arc."""
    hours = 24 * days
    noise = np.random.default_rng(0).normal(1, 0.01, (hours, 5))
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["transformer", "time", "h2", "ch4", "c2h6", "c2h4", "c2h2"])
        for hour, wobble in enumerate(noise):
            time, quiet = end - timedelta(hours=hours - 1 - hour), (20, 10, 8, 5, 0) * wobble
            added = (90, 20, 2, 30, 60) if hour > hours - 24 else (0, 777 * (hour == 101), 0, 0, 0)
            writer.writerow(["quiet", time.isoformat(), *quiet.round(1)])
            writer.writerow([NAME, time.isoformat(), *(quiet + added).round(1)])
    return path


def follow(page, link):
    open_page(page, link.evaluate("link => link.href"))
    page.locator("#name").wait_for()
    open_page(page, page.url)


def trends(page, expression):
    return page.locator(".chart").first.evaluate(f"chart => {expression}")


def assert_shows_the_arc(page):
    assert page.locator("#overview .badge").all_inner_texts() == ["◆ Alarm", "✓ Normal"]
    assert page.locator("#overview .name").all_inner_texts() == [NAME, "quiet"]
    follow(page, page.locator("#overview a").first)
    assert page.inner_text("#name") == NAME
    assert "C2H2" in page.inner_text("#reasons")
    assert page.inner_text("#probabilities .chosen th") in ("D1", "D2")
    assert page.locator("#methods tr").count() == 9
    assert "acetylene alert raised" in page.inner_text(".alerts:not(.handled)")
    assert page.locator(".chart[data-drawn]").count() == 3
    assert trends(page, "chart.data.some(trace => trace.name == 'alert')")
    assert page.locator(".chart .xy3 .js-line").first.bounding_box()["width"] > 500
    assert max(trends(page, "chart.data.flatMap(trace => trace.y).filter(y => y)")) > 777


def test_a_backtest_report(dgawatch, page, tmp_path):
    report = tmp_path / "report.html"
    ran = dgawatch("backtest", history_file(tmp_path / "a.csv", 200), "--report", report)
    assert ran.returncode == 0, ran.stderr
    open_page(page, report.as_uri())
    assert_shows_the_arc(page)

    whole = trends(page, "chart.layout.xaxis.range")
    assert whole[1].startswith("2024-06-01")  # In Tokyo's time it would be the next day.
    assert trends(page, "chart.layout.yaxis4.range[1]") > 777
    page.locator(".rangeselector .button").first.click()
    page.wait_for_function("() => document.querySelector('.chart').layout.yaxis4.range[1] < 100")
    page.locator(".rangeselector .button").last.click()
    page.wait_for_function("() => document.querySelector('.chart').layout.yaxis4.range[1] > 777")
    assert trends(page, "chart.layout.xaxis.range") == whole
    page.set_viewport_size({"width": 380, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 380")
    page.click("text=Overview")
    why = page.locator("#overview .why").first.bounding_box()
    assert why["x"] + why["width"] <= 380


def test_a_diagnosis_report(dgawatch, page, tmp_path):
    report = tmp_path / "report.html"
    ran = dgawatch("diagnose", history_file(tmp_path / "a.csv", 50), "--report", report)
    assert ran.returncode == 0, ran.stderr
    open_page(page, report.as_uri())
    assert page.locator("#overview tbody tr").count() == reports.MOST_LISTED
    assert sum(int(n.replace(",", "")) for n in page.locator(".tile b").all_inner_texts()) == 2400
    assert page.locator(".chart[data-drawn]").count() == 4

    page.locator(".chart").first.evaluate(
        "chart => Plotly.Fx.hover(chart, [{curveNumber: chart.data.length - 1, pointNumber: 0}])"
    )
    assert page.locator(".hovertext").text_content().startswith(NAME)

    follow(page, page.locator("#overview a").first)
    assert page.inner_text("h1 .badge") == "◆ Alarm"
    assert page.locator(".chart[data-drawn]").count() == 2


@pytest.mark.parametrize("command", ["backtest", "diagnose"])
def test_a_report_of_one_reading_of_one_gas(dgawatch, page, tmp_path, command):
    (tmp_path / "a.csv").write_text("time,h2\n2024-01-31,12")
    ran = dgawatch(command, tmp_path / "a.csv", "--report", tmp_path / "report.html")
    assert ran.returncode == 0, ran.stderr
    open_page(page, (tmp_path / "report.html").as_uri())
    assert "No fault is named" in page.inner_text("main")


def test_the_served_pages(settings, dgawatch, wait_for, page, tmp_path):
    for service in ("worker", "archive", "serve"):
        dgawatch.start(service)
    ran = dgawatch("replay", history_file(tmp_path / "a.csv", 80, datetime.now(UTC)))
    assert ran.returncode == 0, ran.stderr
    site = f"http://127.0.0.1:{settings.serve_port}/"
    wait_for(lambda: is_drained(settings) and answers(site))
    assert answers(site + "health")

    open_page(page, site)
    page.fill("[name=name]", "QUIE")
    page.click("button")
    page.wait_for_url("**/?name=QUIE*")
    assert page.locator("#overview .name").all_inner_texts() == ["quiet"]
    open_page(page, site)
    assert_shows_the_arc(page)


def test_silent_and_unheard_transformers_are_not_shown_as_normal(settings, monkeypatch):
    fleet = Fleet(transformers={"unheard": UnitSettings()})
    site = Site(settings, fleet)
    site.send("quiet", *LAST_HOURS)
    site.send("arcing", *LAST_HOURS, c2h2=80)
    client = create_app(settings, fleet).test_client()
    assert "quiet" in client.get("/?status=normal").text

    next_week = live.time.time() + 7 * 86400
    monkeypatch.setattr(live.time, "time", lambda: next_week)
    assert "No transformer matches" in client.get("/?status=normal").text
    unknown, alarm = (client.get(f"/?status={status}").text for status in ("unknown", "alarm"))
    assert all(text in unknown for text in ("No reading has come", "never reported", "No worker"))
    assert "arcing" in alarm
    assert "never reported" in client.get("/transformer?name=unheard").text
    assert client.get("/transformer?name=other").status_code == 404


def test_an_empty_fleet_says_so(settings):
    Site(settings)
    text = create_app(settings, Fleet()).test_client().get("/").text
    assert "No transformer has reported yet" in text


def test_paging_reaches_everybody_with_real_units_first(settings, monkeypatch):
    monkeypatch.setattr(live, "ROWS_PER_PAGE", 1)
    site = Site(settings)
    site.send("real-unit", *LAST_HOURS)
    site.send("replayed-unit", *LAST_HOURS, c2h2=80, namespace="replay-1")
    client = create_app(settings, Fleet()).test_client()
    first, second = client.get("/").text, client.get("/?page=2").text
    assert ("real-unit" in first, "replayed-unit" in first, "?page=2" in first) == (
        True,
        False,
        True,
    )
    assert "replayed-unit" in second


def test_without_postgresql_the_status_still_shows(settings):
    Site(settings).send("north", *LAST_HOURS, c2h2=80)
    Directory(settings).refresh()
    down = replace(settings, postgres_url=f"postgresql://me:secret@127.0.0.1:{free_port()}/x")
    text = create_app(down, Fleet()).test_client().get("/transformer?name=north").text
    assert "verdict alarm" in text
    assert "PostgreSQL is not answering" in text
    assert "secret" not in text


def test_redis_down_or_emptied_is_an_error_and_not_a_healthy_fleet(settings):
    Site(settings).send("north", *LAST_HOURS)
    emptied = create_app(settings, Fleet()).test_client()
    assert b"north" in emptied.get("/metrics").data
    connect_redis(settings).flushall()
    dead = replace(settings, redis_url=f"redis://:secret@127.0.0.1:{free_port()}")
    down = create_app(dead, Fleet()).test_client()
    for client in (emptied, down):
        for path in ("/", "/transformer?name=north", "/metrics"):
            answer = client.get(path)
            assert (answer.status_code, "Redis" in answer.text) == (503, True)
            assert "secret" not in answer.text
    assert down.get("/health").status_code == 503


def test_the_server_only_answers_to_its_own_name(settings):
    client = create_app(settings, Fleet()).test_client()
    assert client.get("/health").status_code == 200
    assert client.post("/").status_code == 405
    assert client.get("/static/server.py").status_code == 404
    assert client.get("/health", headers={"Host": "elsewhere.invalid"}).status_code == 400


def test_a_busy_port_is_named(dgawatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ran = dgawatch("serve", "--port", port, timeout=120)
    assert ran.returncode == 1
    assert f"port {port}: Address already in use" in ran.stderr


def test_a_gas_is_marked_by_the_limit_that_judged_it():
    lone = Verdict(
        name="north",
        link="",
        status=Status.alarm,
        reasons=[],
        time=None,
        gases=np.array([500.0, 500, 1, 1, 0, 1, 1, 1, 1]),  # Pre-failure: H2 725, CH4 400.
        settings=UnitSettings(),
        fault=0,
        probabilities=np.ones(6) / 6,
    )
    trended = dataclasses.replace(lone, rates=np.zeros((3, 7)))
    assert lone.levels[:3] == [Status.alarm, Status.alarm, Status.normal]
    assert trended.levels[:3] == [Status.warning, Status.alarm, Status.normal]


def test_thinning_keeps_every_isolated_peak_and_trough():
    values = np.random.default_rng(0).normal(50, 1, 50_000)
    outliers = np.arange(17, len(values), 1000)
    values[outliers] = np.resize([900, 0], len(outliers))
    kept = thin(np.arange(len(values)) * HOUR_US, values, 300)
    assert {0, *outliers, len(values) - 1} <= set(kept)
    assert len(kept) < 1100
