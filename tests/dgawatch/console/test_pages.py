"""The served pages and the reports, in a real browser."""

import csv
import dataclasses
import re
import signal
import socket
import time
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from unittest.mock import patch
from urllib.parse import parse_qs, urlsplit

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.harness import is_drained
from benchmarks.pages import answers, open_page
from dgawatch.access.directory import Directory
from dgawatch.access.roles import Role
from dgawatch.actions.handling import Choice, acknowledge
from dgawatch.actions.stages import faults_now
from dgawatch.console.server import create_app
from dgawatch.files.options import ReadOptions
from dgawatch.pages.form_words import in_form_words
from dgawatch.pages.history import History
from dgawatch.pages.thinning import thin
from dgawatch.pages.verdict import Witness
from dgawatch.reports import file_reports as reports
from dgawatch.stack.ports import free_port
from models.readings import HOUR_US, Source
from models.units import Fleet, UnitSettings
from models.verdicts import Quality, Status
from stream.handling.alert_list import AlertList
from stream.handling.life_cycle import happening
from stream.kafka.publisher import Publisher
from stream.paging.status import PagerStatus, announce
from stream.settings import Route
from stream.stores.redis_client import connect_redis
from tests.browsing import sign_in, violations
from tests.running import QUIET
from tests.signing_in import PASSWORD
from tests.watching import Site, alert_report

NAME = "<b>\"T1'; --</script><img src=x onerror=alert(1)>/../?&#%{x}"
LAST_HOURS = range(60, 0, -4)


def history_file(path, days, end=datetime(2024, 6, 1, tzinfo=UTC)):
    """Write hourly readings of a quiet unit, and of one with a lone spike and a late arc."""
    hours = 24 * days
    noise = np.random.default_rng(0).normal(1, 0.01, (hours, 5))
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["transformer", "time", "h2", "ch4", "c2h6", "c2h4", "c2h2"])
        for hour, wobble in enumerate(noise):
            sampled, quiet = end - timedelta(hours=hours - 1 - hour), (20, 10, 8, 5, 0) * wobble
            added = (90, 20, 2, 30, 60) if hour > hours - 24 else (0, 777 * (hour == 101), 0, 0, 0)
            writer.writerow(["quiet", sampled.isoformat(), *quiet.round(1)])
            writer.writerow([NAME, sampled.isoformat(), *(quiet + added).round(1)])
    return path


def follow(page, link):
    open_page(page, link.evaluate("link => link.href"))
    page.locator("#name").wait_for()
    open_page(page, page.url)


def ticks(page, gas):
    """Return the numbers on a panel's axis."""
    labels = page.locator(f'.trends [aria-label="{gas}"] text').all_text_contents()
    return [float(label.replace(",", "")) for label in labels[:-1]]


def panel_data(page):
    panels = page.locator(".trends").first.evaluate("chart => chart.trends.figure.panels")
    return {panel["label"]: panel["series"][-1]["y"] for panel in panels}


def assert_shows_the_arc(page):
    assert page.locator("#overview .badge").all_inner_texts() == ["◆ Alarm", "✓ Normal"]
    assert page.locator("#overview .name a").all_inner_texts() == [NAME, "quiet"]
    follow(page, page.locator("#overview .name a").first)
    assert page.inner_text("#name") == NAME
    assert "C2H2" in page.inner_text("#lead")
    assert page.inner_text("#probabilities .chosen th") in ("D1", "D2")
    assert page.locator("#methods tbody tr").count() == 9
    assert "Acetylene alert raised" in page.inner_text("#timeline")
    assert page.locator(".duval .star").count() == 2
    assert page.locator(".trends path.alert").count() == 1
    assert page.locator(".trends .line").first.bounding_box()["width"] > 500
    assert max(ticks(page, "CH₄")) >= 500  # Thinning has kept the lone spike.


def test_a_backtest_report(dgawatch, page, tmp_path):
    report = tmp_path / "report.html"
    ran = dgawatch("backtest", history_file(tmp_path / "a.csv", 200), "--report", report)
    assert ran.returncode == 0, ran.stderr
    open_page(page, report.as_uri())
    assert_shows_the_arc(page)

    page.locator(".trends svg").press("ArrowRight")
    assert page.inner_text(".readout").startswith("2024-06-01 00:00 UTC: H₂")  # Not Tokyo's.
    page.get_by_role("button", name="Week").click()
    assert max(ticks(page, "CH₄")) < 100
    page.get_by_role("button", name="All").click()
    assert max(ticks(page, "CH₄")) >= 500
    box = page.locator(".trends svg").bounding_box()
    page.mouse.move(box["x"] + 300, box["y"] + 150)
    page.mouse.down()
    page.mouse.move(box["x"] + 500, box["y"] + 150)
    page.mouse.up()
    assert max(ticks(page, "CH₄")) < 100
    assert violations(page) == []
    page.set_viewport_size({"width": 380, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 380")
    page.click("text=Overview")
    why = page.locator("#overview .why").first.bounding_box()
    assert why["x"] + why["width"] <= 380
    assert violations(page) == []


def test_a_report_says_how_it_was_made_and_reads_without_javascript(dgawatch, browser, tmp_path):
    path = history_file(tmp_path / "a.csv", 20)
    path.write_text(path.read_text() + "quiet,never,1,2,3,4,0\n")
    assert "print to PDF" in dgawatch("backtest", path, "--report", tmp_path / "a.pdf").stderr
    ran = dgawatch("backtest", path, "--report", tmp_path / "report.html")
    [note] = [line for line in ran.stderr.splitlines() if "left out" in line]
    with browser.new_context(java_script_enabled=False) as context:
        (plain := context.new_page()).goto((tmp_path / "report.html").as_uri())
        text = plain.inner_text("main")
    assert all(
        part in text
        for part in (note, f"dgawatch backtest {path}", NAME, "C2H2", "2024-06-01 00:00")
    )


def test_on_paper_no_gas_and_no_sample_is_cut_off(dgawatch, page, tmp_path):
    dgawatch("backtest", history_file(tmp_path / "a.csv", 20), "--report", tmp_path / "report.html")
    open_page(page, (tmp_path / "report.html").as_uri())
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 703, "height": 1000})  # A4, less its margins.
    assert page.locator("#overview th.number").last.is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 703
    page.set_viewport_size({"width": 1400, "height": 1000})
    follow(page, page.locator("#overview .name a").first)
    page.set_viewport_size({"width": 703, "height": 1000})
    newest = page.locator(".trends .line").first.bounding_box()
    assert newest["x"] + newest["width"] <= 703


def test_a_diagnosis_report(dgawatch, page, tmp_path):
    report = tmp_path / "report.html"
    ran = dgawatch("diagnose", history_file(tmp_path / "a.csv", 50), "--report", report)
    assert ran.returncode == 0, ran.stderr
    open_page(page, report.as_uri())
    assert page.locator("#overview tbody").count() == reports.MOST_LISTED
    assert sum(int(n.replace(",", "")) for n in page.locator(".tile b").all_inner_texts()) == 2400
    assert page.locator(".chart[data-drawn]").count() == 2
    assert page.locator(".duval circle").first.text_content().startswith(NAME)

    follow(page, page.locator("#overview .name a").first)
    assert page.inner_text("h1 .badge") == "◆ Alarm"
    assert page.locator(".duval .star").count() == 2
    assert violations(page) == []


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
    page.click("text=Show")
    page.wait_for_url("**/?name=QUIE*")
    assert page.locator("#overview .name a").all_inner_texts() == ["quiet"]
    page.clock.install()
    open_page(page, site)
    assert_shows_the_arc(page)

    # A renewal brings the new reading to the chart, and keeps the zoom, an open fold and the focus.
    page.get_by_role("button", name="Week").click()
    page.locator("#timeline summary").first.press("Enter")
    scrolled = page.evaluate("scrollY")
    with Publisher(settings) as publisher:
        reading = {"transformer": NAME, "time": datetime.now(UTC), "source": "lab"} | QUIET
        replayed = {"namespace": parse_qs(urlsplit(page.url).query)["namespace"][0]}
        publisher.send(NAME, msgspec.json.encode(reading | replayed))
    wait_for(lambda: is_drained(settings))
    page.clock.fast_forward(31_000)
    page.locator(".trends path.lab").first.wait_for()
    assert max(ticks(page, "CH₄")) < 100
    assert page.evaluate("document.activeElement.parentElement.open")
    assert scrolled > 0 and page.evaluate("scrollY") > 0


def test_an_open_page_shows_a_new_alarm_and_owns_up_to_a_hung_server(
    settings, dgawatch, wait_for, page
):
    site = Site(settings)
    site.send("north", *LAST_HOURS)
    server = dgawatch.start("serve")
    wait_for(lambda: answers(settings.pages_url))
    page.clock.install()
    open_page(page, settings.pages_url)
    page.get_by_text("No archiver is running").wait_for()
    page.fill("[name=name]", "half typ")
    site.send("north", 3, 2, 1, c2h2=80)
    page.get_by_text("north: acetylene alarm").wait_for()
    assert page.inner_text(".tile.alarm b") == "1"
    assert page.evaluate("document.activeElement.value") == "half typ"

    server.send_signal(signal.SIGSTOP)
    try:
        page.clock.fast_forward(13_000)
        page.locator("#stale").wait_for()
        assert page.title().startswith("OUT OF DATE")
    finally:
        server.send_signal(signal.SIGCONT)
    page.locator("#stale").wait_for(state="hidden")


def test_a_dead_kafka_is_named_and_no_filter_hides_an_alarm_from_the_counts(settings, wait_for):
    Site(settings).send("north", *LAST_HOURS, c2h2=80)
    down = replace(settings, kafka_servers=f"127.0.0.1:{free_port()}")
    client = create_app(down, Fleet()).test_client()
    wait_for(lambda: "Kafka is not answering" in client.get("/transformer?name=north").text)
    assert re.search(r"tile alarm.*?<b>(\d)", client.get("/?name=south").text, re.S)[1] == "1"


def test_a_dead_notifier_is_named_from_the_start_unless_grafana_pages(settings):
    store = Site(settings).store
    routed = replace(settings, routes=(Route(url="crew@example.org"),))
    assert any("No notifier" in fault for fault in faults_now(routed, store))
    announce(store.client, PagerStatus(addresses=1), lasting=True)
    assert not any("notifier" in fault for fault in faults_now(routed, store))


def test_a_mistyped_name_or_site_is_refused_and_not_shown_as_having_no_alerts(settings):
    Site(settings).send("North", *LAST_HOURS, c2h2=80)
    client = create_app(settings, Fleet()).test_client()
    assert client.get("/api/alerts?transformer=North").json
    for address in (
        "api/alerts?transformer=north",
        "alerts?transformer=north",
        "alerts.csv?site=N",
    ):
        assert client.get(f"/{address}").status_code == 400
    assert "No worker" in str(client.get("/api/fleet").json["faults"])
    assert "out-of-date" in client.get("/fleet.csv").headers["Content-Disposition"]


def test_the_status_strip_shows_a_silence_and_the_worst_of_one_days_samples():
    hours = [*range(100), *range(500, 510), 600, 600]
    history = History(
        time_us=np.array(hours) * HOUR_US,
        gases=np.ones((len(hours), 7)),
        source=np.array([Source.monitor] * 110 + [Source.lab] * 2, np.uint8),
        status=np.array([Status.normal] * 110 + [Status.alarm, Status.normal], np.uint8),
        quality=np.full(len(hours), Quality.good, np.uint8),
    )
    rows, status = history.statuses
    unusual = [(hours[row], Status(s).name) for row, s in zip(rows, status, strict=True) if s]
    assert unusual == [(99, "unknown"), (600, "alarm")] and status[-1] == Status.alarm


def test_an_open_alerts_forms_follow_a_worsening(settings, dgawatch, wait_for, page):
    Directory(settings).add_account("ana", Role.operator, PASSWORD, "test")
    alerts = AlertList(settings, Fleet)
    Site(settings).send("north", *LAST_HOURS)
    alerts.journal.sync()

    def tell(**changes):
        report = replace(alert_report("a1", **changes), transformer="")
        alerts.journal.add([happening(report, datetime.now(UTC))])

    tell(status="warning")
    acknowledge(alerts, Choice(id="a1"), "Ben")
    dgawatch.start("serve")
    wait_for(lambda: answers(settings.pages_url))
    page.goto(settings.pages_url + "login")
    sign_in(page)
    page.goto(settings.pages_url + "alert?id=a1")
    page.get_by_text("Add a note").click()
    page.fill("[action=note] [name=reason]", "half typ")
    assert not page.get_by_role("button", name="Acknowledge").count()
    tell(status="alarm", revision=2)
    page.get_by_role("button", name="Acknowledge").wait_for()
    assert page.input_value("[action=note] [name=reason]") == "half typ"
    page.get_by_role("button", name="Acknowledge").click()
    page.get_by_text("Acknowledged by ana").wait_for()


def test_a_unit_with_no_monitor_shows_its_ieee_status_and_is_never_told_to_check_one(settings):
    site = Site(settings)
    site.send("sampled", 24 * 600, source="lab")
    site.send("tripped", *range(300, 100, -4))
    site.send("tripped", 100, c2h2=6)
    client = create_app(settings, Fleet()).test_client()
    later = time.time() + 600
    with patch("time.time", lambda: later):
        text = client.get("/transformer?name=sampled").text
        alerts = {alert["transformer"]: alert for alert in client.get("/api/alerts").json}
    assert "IEEE status 1" in text and "Next sample due" in text and "Sample overdue" in text
    assert "Check the monitor" not in text
    assert alerts["sampled"]["headline"] == "sampled: sample overdue"
    assert alerts["tripped"]["urgent"] and "C2H2 from 0 to 6 ppm" in alerts["tripped"]["figures"][0]


def test_water_and_temperature_are_plotted_where_they_are_measured(dgawatch, page, tmp_path):
    rows = [f"2024-0{month}-01,20,10,8,5,0,{10 + month},55" for month in range(1, 4)]
    (tmp_path / "a.csv").write_text("\n".join(["date,h2,ch4,c2h6,c2h4,c2h2,water,oil temp", *rows]))
    ran = dgawatch("backtest", tmp_path / "a.csv", "--lab", "--report", tmp_path / "report.html")
    assert ran.returncode == 0, ran.stderr
    open_page(page, (tmp_path / "report.html").as_uri())
    assert "mg/kg" in page.text_content('.trends [aria-label="Water"]')
    panels = panel_data(page)
    assert panels["Water"] == [11, 12, 13] and "Oil temperature" in panels and "Load" not in panels
    assert page.inner_text("#ieee").lower() == "ieee status 1"


def test_a_tap_changer_is_shown_without_a_main_tanks_limits_or_probabilities(settings):
    site = Site(settings)
    site.send("T1 tap changer", 4000, source="lab", h2=300, ch4=60, c2h4=80, c2h2=600)
    site.send("T1 tap changer", 1, source="lab", h2=900, ch4=3000, c2h4=9000, c2h2=700)
    text = create_app(settings, Fleet()).test_client().get("/transformer?name=T1+tap+changer").text
    assert "gives no probabilities" in text and not re.search(r"\b(nan|inf)\b", text)


def test_silent_and_unheard_transformers_are_not_shown_as_normal(settings, monkeypatch):
    fleet = Fleet(transformers={"unheard": UnitSettings()})
    site = Site(settings, fleet)
    site.send("quiet", *LAST_HOURS)
    site.send("arcing", *LAST_HOURS, c2h2=80)
    client = create_app(settings, fleet).test_client()
    assert "quiet" in client.get("/?status=normal").text

    next_week = time.time() + 7 * 86400
    monkeypatch.setattr(time, "time", lambda: next_week)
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


def test_paging_reaches_everybody_with_real_units_first(settings):
    site = Site(settings)
    site.send("real-unit", *LAST_HOURS)
    site.send("replayed-unit", *LAST_HOURS, c2h2=80, namespace="replay-1")
    client = create_app(settings, Fleet()).test_client()
    first, second = client.get("/?size=1").text, client.get("/?size=1&page=2").text
    assert ("real-unit" in first, "replayed-unit" in first, "page=2" in first) == (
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
    assert emptied.get("/api/system").json["monitors"] is None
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
    gases = np.array([500.0, 500, 1, 1, 0, 1, 1])  # Pre-failure: H2 725, CH4 400.
    lone = Witness("sample", gases, [None] * len(gases), UnitSettings())
    trended = dataclasses.replace(lone, source="monitor")
    assert lone.levels[:3] == [Status.alarm, Status.alarm, Status.normal]
    assert trended.levels[:3] == [Status.warning, Status.alarm, Status.normal]


@pytest.mark.parametrize("option", [field.name for field in dataclasses.fields(ReadOptions)])
def test_the_upload_form_has_each_option_that_a_message_can_name(option):
    forms = files("dgawatch.pages") / "templates"
    assert f'name="{option}"' in "".join(
        (forms / f).read_text() for f in ("data.html", "forms.html")
    )
    assert "--" not in in_form_words(f"Give --{option.replace('_', '-')}.")


def test_thinning_keeps_every_isolated_peak_and_trough():
    values = np.random.default_rng(0).normal(50, 1, 50_000)
    outliers = np.arange(17, len(values), 1000)
    values[outliers] = np.resize([900, 0], len(outliers))
    kept = thin(np.arange(len(values)) * HOUR_US, values, 300)
    assert {0, *outliers, len(values) - 1} <= set(kept)
    assert len(kept) < 1100
