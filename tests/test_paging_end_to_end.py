"""An arc on `up`, from its first page to its close, with a real webhook, mail and browser."""

import json
import time
from datetime import UTC, datetime, timedelta

import psutil
import pytest
import requests

from benchmarks.pages import find_chromium, headless_chromium
from dgawatch.stack.local_stack import on_free_ports
from stream.settings import Settings
from tests.signing_in import PASSWORD
from tests.watching import HEALTHY, endpoint, mail_server

PHONE = {"viewport": {"width": 380, "height": 740}, "has_touch": True}
REMIND_SECONDS, ESCALATE_SECONDS = 3, 5


def readings(hours_ago, **gases):
    now = datetime.now(UTC).replace(microsecond=0)
    return [
        {gas: ppm + hours % 7 / 10 for gas, ppm in (HEALTHY | gases).items()}
        | {"transformer": "north-t1", "time": (now - timedelta(hours=hours)).isoformat()}
        | ({} if gases else {"c2h2": 0})
        for hours in hours_ago
    ]


@pytest.mark.skipif(not find_chromium(), reason="needs chromium on PATH")
def test_an_arc_is_seen_through_to_a_person(dgawatch, start_up, tmp_path, wait_for):
    (tmp_path / "fleet.toml").write_text('[transformers.north-t1]\nsite = "Riverside"\n')
    with endpoint() as duty, mail_server() as chief, headless_chromium() as browser:
        site = Settings(
            data_dir=tmp_path / "data",
            fleet_file=tmp_path / "fleet.toml",
            notify_url=duty.url,
            escalate_url="chief@example.org",
            smtp_url=chief.url,
            remind_minutes=REMIND_SECONDS / 60,
            escalate_minutes=ESCALATE_SECONDS / 60,
            timezone="Asia/Tokyo",
            kafka_session_seconds=6,
        )
        site = on_free_ports(site)
        up, _ = start_up(site)
        assert dgawatch("user", "add", "ana", "--role", "operator", input=PASSWORD).returncode == 0
        token = dgawatch("token", "add", "scada", "--role", "operator").stdout.strip()
        api = requests.Session()
        api.headers["Authorization"] = f"Bearer {token}"

        def post(sent):
            assert api.post(site.pages_url + "api/readings", json=sent).status_code == 200

        def paged(occasion):
            about_the_arc = (page for page in duty.pages if "acetylene" in page["title"])
            return [page for page in about_the_arc if page["occasion"] == occasion]

        def kill_notify():
            [notify] = (
                p for p in psutil.Process(up.pid).children() if p.cmdline()[-1:] == ["notify"]
            )
            notify.kill()

        # It pages, repeats and escalates.
        post(readings(range(200, 20, -4)) + readings([20, 16, 12], c2h2=5))
        [first] = wait_for(lambda: paged("raised"))
        assert first["title"] == "north-t1 (Riverside): acetylene alarm"
        *_, sampled, link = first["message"].splitlines()
        assert sampled.endswith("JST.") and "UTC" not in first["message"] and link == first["link"]
        wait_for(lambda: paged("reminder"))
        kill_notify()
        wait_for(lambda: chief)
        assert chief[0][1]["Subject"] == f"{first['title']}, escalated to you"

        # It is acknowledged from the link, and then keeps quiet.
        phone = browser.new_context(**PHONE).new_page()
        phone.goto(link)
        phone.get_by_label("Name").fill("Ana")
        phone.get_by_label("Password").fill(PASSWORD)
        phone.get_by_role("button", name="Sign in").tap()
        phone.get_by_role("button", name="Acknowledge").wait_for()
        assert phone.evaluate("document.documentElement.scrollWidth") <= 380
        phone.screenshot(path=tmp_path / "alert.png", full_page=True)
        phone.get_by_role("button", name="Acknowledge").tap()
        phone.get_by_text("Acknowledged by ana.").wait_for()
        time.sleep(REMIND_SECONDS)  # For a reminder that was already on its way.
        reminders = len(paged("reminder"))
        kill_notify()
        time.sleep(3 * REMIND_SECONDS)
        assert len(paged("reminder")) == reminders

        # It worsens and pages again. A close of what the phone last saw is refused.
        phone.evaluate("() => { renew = () => {} }")  # Or it might see the worsening in time.
        post(readings([8, 4, 0], c2h2=30))
        wait_for(lambda: paged("worsened"))

        def close():
            phone.get_by_text("Close", exact=True).tap()
            phone.get_by_label("How it was dealt with").fill("Tap changer repaired")
            phone.get_by_role("button", name="Close it").tap()

        close()
        phone.get_by_text("It has worsened since you looked").wait_for()
        phone.goto(link)
        close()
        [end] = wait_for(lambda: paged("ended"))
        assert end["title"] == "north-t1 (Riverside): acetylene alert closed by ana"
        assert end["message"].startswith("Why: Tap changer repaired") and end["type"] == "info"
        wait_for(lambda: end["title"] in [mail["Subject"] for _, mail in chief])

        # The timeline and the messages agree.
        def timeline():
            ran = dgawatch("timeline", "--id", link.partition("=")[2], "--format", "jsonl")
            told = list(map(json.loads, ran.stdout.splitlines()))
            ends = [entry for entry in told if entry["remark"] == end["title"]]
            return len(ends) == 2 and told

        told = wait_for(timeline)
        story = [entry["what"] for entry in told if not entry["to"]]
        assert list(dict.fromkeys(story)) == [
            "raised",
            "acknowledged",
            "worsened",
            "ended",
            "closed",
        ]
        received = {
            "address 1 (127.0.0.1)": [p["title"] for p in duty.pages if p["link"] == link],
            "address 2 (chief@example.org)": [
                m["Subject"] for _, m in chief if link in m.get_content()
            ],
        }
        for address, titles in received.items():
            entries = [entry for entry in told if entry["to"] == address]
            delivered = [entry["remark"] for entry in entries if entry["what"] == "delivered"]
            cut_off = len(entries) - len(delivered)  # A kill may have caught one on its way.
            assert set(titles) == set(delivered)
            assert len(delivered) <= len(titles) <= len(delivered) + cut_off
        phone.reload()
        phone.screenshot(path=tmp_path / "closed.png", full_page=True)

        # Prometheus still gets in, now that strangers do not.
        assert requests.get(site.pages_url + "metrics").status_code == 401
        wait_for(lambda: requests.get(site.pages_url + "watchdog").text == "ok\n")
