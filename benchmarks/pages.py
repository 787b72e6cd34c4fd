"""Time the status pages in a real browser, and a scrape, on a large simulated fleet."""

import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from urllib.request import urlopen

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.harness import is_drained, parser, report, throwaway_stack, wait_until
from dgawatch.actions.site import Site
from simulator.fleet import simulate_fleet
from simulator.replay import replay
from stream.messages import LIVE

RUNS = 5
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


def find_chromium() -> str | None:
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def headless_chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=CHROMIUM_FLAGS)


def open_page(page: Page, url: str) -> None:
    """Load a page, and wait until every chart on it is drawn."""
    page.goto(url)
    page.locator(".chart:not([data-drawn])").first.wait_for(state="detached")


def answers(url: str) -> bool:
    with suppress(OSError):
        return bool(urlopen(url).read())
    return False


def _browse(browser: Browser, url: str) -> float:
    with browser.new_context() as empty_cache:
        page = empty_cache.new_page()
        return _seconds(partial(open_page, page, url))


def _seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--transformers", type=int, default=5000)
    arguments = options.parse_args()
    if not find_chromium():
        options.error("needs chromium on PATH")
    now = datetime.now(UTC)
    fleet = simulate_fleet(arguments.transformers, 10, seed=0, end=now).readings
    long = simulate_fleet(1, 5 * 365, seed=0, end=now, interval_hours=1, faulty=1).readings

    with throwaway_stack() as stack, headless_chromium() as browser:
        for service in ("worker", "archive", "serve"):
            stack.start_service(service, [service])
        for readings in (fleet, replace(long, transformers=["five-years"])):
            replay(readings, stack.settings, LIVE)
        site = f"http://127.0.0.1:{stack.settings.serve_port}/"
        wait_until(lambda: is_drained(stack.settings) and answers(site))
        with Site(stack.settings) as stores:  # Late readings are still being judged again.
            stores.wait_for_history("The fleet never settled", revised=True)
        timers = {
            "fleet page": partial(_browse, browser, site),
            "five-year page": partial(_browse, browser, site + "transformer?name=five-years"),
            "scrape": partial(_seconds, lambda: urlopen(site + "metrics").read()),
        }
        for what, timer in timers.items():
            runs = [timer() for _ in range(RUNS)]
            size = {"transformers": arguments.transformers + 1, "history_readings": len(long)}
            seconds = {"seconds": round(statistics.median(runs), 3), "worst": round(max(runs), 3)}
            report({"what": what, **size, **seconds}, arguments.format)


if __name__ == "__main__":
    main()
