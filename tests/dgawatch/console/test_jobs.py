"""An asset engineer's jobs, in a real browser behind a TLS proxy, and through the API."""

import threading
from contextlib import contextmanager
from datetime import timedelta

import fastexcel
import pytest
import trustme
from msgspec.structs import replace
from werkzeug.exceptions import NotFound
from werkzeug.middleware.http_proxy import ProxyMiddleware
from werkzeug.serving import make_server

from benchmarks.pages import find_chromium, headless_chromium
from dgawatch.access.directory import Directory
from dgawatch.access.roles import Role
from dgawatch.console.server import create_app
from dgawatch.reports import period_report
from dgawatch.reports.pdf import NO_FONT, Section, as_pdf
from dgawatch.stack.ports import answers, free_port
from models.units import Fleet
from stream.site_clock import SiteClock
from tests.browsing import needs_pdftotext, pdf_text, sign_in
from tests.running import ARC, QUIET, TODAY, Running, monitored, sample, write_rows
from tests.signing_in import PASSWORD

FLEET = """
[transformers."Été 1"]
site = "North"
[transformers."=t2"]
site = "South"
[transformers.t3]
site = "South"
"""


@pytest.fixture
def running(settings, dgawatch, tmp_path):
    return Running(settings, dgawatch, tmp_path, FLEET)


@contextmanager
def tls_proxy(port, target, folder):
    """Serve `target` under /oil/, as a company's proxy might."""
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        pem := folder / "proxy.pem"
    )
    app = ProxyMiddleware(
        NotFound(), {"/oil/": {"target": target, "remove_prefix": True}}, timeout=120
    )
    server = make_server("127.0.0.1", port, app, threaded=True, ssl_context=(str(pem), None))
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    try:
        yield
    finally:
        server.shutdown()


@pytest.mark.skipif(not find_chromium(), reason="needs chromium on PATH")
def test_data_is_put_in_and_put_right_behind_a_tls_proxy(running, dgawatch, wait_for, tmp_path):
    port, settings = free_port(), running.settings
    public = f"https://127.0.0.1:{port}/oil/"
    Directory(settings).add_account("ana", Role.operator, PASSWORD, "test")
    dgawatch.start("serve", settings=replace(settings, public_url=public))
    wait_for(lambda: answers(settings.serve_port))
    rows = [sample("t3", 400), sample("t3", 200), sample("t3", 100) | {"time": "never"}]
    with tls_proxy(port, settings.pages_url, tmp_path), headless_chromium() as browser:
        page = browser.new_context(ignore_https_errors=True).new_page()
        page.set_default_timeout(120_000)

        def submit(title, button, **fields):
            page.goto(public + "data?transformer=t3")
            (form := page.locator("details", has_text=title)).locator("summary").click()
            for name, value in fields.items():
                field = form.locator(f"[name={name}]")
                {"file": field.set_input_files, "gas": field.select_option}.get(name, field.fill)(
                    value
                )
            form.get_by_role("button", name=button).click()
            page.wait_for_url(lambda url: "/data" not in url)

        def confirm():
            page.get_by_role("button", name="Add it to live history").click()
            page.get_by_text("This is change").wait_for()

        page.goto(public + "data")
        sign_in(page)
        page.wait_for_url(public + "data")

        submit("Upload a file", "Try it", file=write_rows(tmp_path / "lab.csv", rows))
        assert "lab.csv: 1 row left out" in page.inner_text("main") and running.status("t3") is None
        confirm()
        assert running.status("t3") == "normal"

        day = f"{TODAY - timedelta(days=2):%Y-%m-%d}"
        typed = {gas: str(ppm) for gas, ppm in (QUIET | {"c2h2": 80}).items()}
        submit("Type in", "Try it", date=day, **typed)
        assert "alarm" in page.inner_text("table") and running.status("t3") == "normal"
        confirm()
        submit("Correct a value", "Correct it", time=day, gas="c2h2", value="0", reason="A slip")
        assert running.status("t3") == "normal"
        assert "Acetylene alert withdrawn" in page.inner_text("main")

        page.goto(public + "data?transformer=t3")
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").first.click()
        assert download.value.path().read_text().count("t3,") == 3
        page.locator("#changes [name=reason]").first.fill("It was right")
        page.get_by_role("button", name="Undo").first.click()
        page.get_by_text("taken back").wait_for()
    assert running.status("t3") == "alarm"
    assert running.query(
        "SELECT DISTINCT made_by FROM changes WHERE action <> 'start' AND id > 1"
    ) == [("ana",)]


@needs_pdftotext
def test_lists_the_sampling_plan_and_the_report(running, tmp_path):
    two_over = QUIET | {"h2": 45, "co": 950}
    running.send(
        *(sample("Été 1", days, two_over) for days in (500, 300)),
        *(sample("=t2", days, QUIET | {"h2": 45}) for days in (500, 290)),
        *monitored("t3", [*range(200, 100, -4), *range(48, 8, -4)]),
        *monitored("t3", [8, 4, 0], ARC),
        sample("fresh", 1),
    )
    client = create_app(running.settings, Fleet()).test_client()
    token = Directory(running.settings).add_token("scada", Role.operator, 1, "test")
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"

    def names(address):
        answer = client.get(address).json
        return [unit["transformer"] for unit in (answer["units"] if "fleet" in address else answer)]

    assert names("/api/fleet") == ["t3", "Été 1", "=t2", "fresh"]
    assert names("/api/fleet?name=ete1") == ["Été 1"]
    assert names("/api/fleet?site=South&source=lab") == ["=t2"]
    assert names("/api/sampling?days=0") == ["Été 1", "=t2", "t3"]
    assert names("/api/sampling?site=South&days=30") == ["=t2", "t3"]
    assert "\nSouth, =t2," in client.get("/sampling.csv").text
    ran = running.run(
        "export", "--list", "fleet", "--site", "South", "--output", tmp_path / "f.xlsx"
    )
    assert ran.returncode == 0, ran.stderr
    sheet = fastexcel.read_excel(tmp_path / "f.xlsx").load_sheet(0).to_polars()
    assert sheet["transformer"].to_list() == ["t3", "=t2"] and sheet["score"][0] > 400
    assert "t3,South,acetylene,alarm," in client.get("/alerts.csv").text
    assert "new settings" in client.get("/changes.csv").text

    client.post("/api/close", json={"transformer": "t3", "kind": "acetylene", "reason": "Repaired"})
    running.settle()
    report = client.get("/api/report?site=South").json
    [arc] = [alert for alert in report["alerts"] if "acetylene" in alert["alert"]]
    assert (arc["seen_by"], arc["how"]) == ("scada (token)", "closed by scada (token): Repaired")
    assert [(change["transformer"], change["before"]) for change in report["status_changes"]] == [
        ("t3", "no reading")
    ]
    [monitor] = report["monitors"]
    assert monitor["good"] == 38 and 70 < monitor["percent"] < 80  # 13 of 51 never came.
    assert client.get("/api/report?site=Nowhere").status_code == 400
    ran = running.run("report", "--output", tmp_path / "q.html")
    assert ran.returncode == 0, ran.stderr
    assert "t3 (South): acetylene alarm" in (tmp_path / "q.html").read_text()

    assert running.run("report", "--output", tmp_path / "q.pdf").returncode == 0
    printed = pdf_text((tmp_path / "q.pdf").read_bytes())
    assert all(text in printed for text in ("t3 (South): acetylene alarm", "Été 1 North", "=t2"))

    system = client.get("/api/system").json
    assert len(system["workers"]) == 1 and "nobody will be paged" in system["faults"][-1]
    assert all(client.get(path).status_code == 200 for path in ("/system", "/report", "/sampling"))


@needs_pdftotext
def test_a_large_fleets_pdf_says_what_it_leaves_out_and_keeps_every_alert(monkeypatch):
    monkeypatch.setattr(period_report, "MOST_PRINTED", 2)
    sections = {
        name: [{"transformer": f"{name}{number}", "status": "alarm"} for number in range(3)]
        for name in period_report.SECTIONS
    }
    times = dict.fromkeys(("made", "start", "end"), TODAY)
    report = period_report.PeriodReport(**times, site="", notes=[], **sections)
    printed = pdf_text(period_report.report_pdf(report, SiteClock()))
    assert "fleet1" in printed and "fleet2" not in printed and "first 2 of 3" in printed
    assert "alerts2" in printed and "standing2" in printed and "3 alarm" in printed


@needs_pdftotext
def test_in_a_pdf_text_stays_text_and_a_missing_letter_is_owned_up_to():
    words = '#read("/etc/hostname") *a* $x$'
    printed = pdf_text(as_pdf("Report", ["Today."], [Section("Units", "", ["Name"], [[words]])]))
    assert words in printed and NO_FONT not in printed
    assert NO_FONT in pdf_text(as_pdf("Report", ["Today.", "\U0010fffd"], []))
