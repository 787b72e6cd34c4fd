"""/watchdog answers 200 only while an alarm would reach people."""

from msgspec.structs import replace

from dgawatch.console.server import create_app
from models.units import Fleet
from tests.watching import Site, endpoint, running_prometheus


def test_each_broken_link_is_named(settings, dgawatch, prometheus, tmp_path, wait_for):
    def problems(settings):
        answer = create_app(settings, Fleet()).test_client().get("/watchdog")
        assert answer.status_code == (200 if answer.text == "ok\n" else 503)
        return answer.text

    with endpoint() as pager, running_prometheus(prometheus, tmp_path, pager.address) as url:
        said = problems(replace(settings, prometheus_url=pager.url))
        assert all(name in said for name in ("No worker", "`notify` is not", "Prometheus is not"))

        site = Site(settings)
        watched = replace(settings, prometheus_url=url, notify_url=pager.url)

        def with_a_worker():
            site.store.announce("worker", settings.partitions, 1)
            return problems(watched)

        pager.scrape = lambda: b"dgawatch_workers 1\n"
        dgawatch.start("notify", settings=watched)
        wait_for(lambda: with_a_worker() == "ok\n")

        pager.status = lambda page: 404
        site.send("north", 12, 8, 4, c2h2=300)
        wait_for(lambda: "not yet delivered" in with_a_worker())
        pager.status = lambda page: 200
        wait_for(lambda: with_a_worker() == "ok\n")

        pager.scrape = lambda: b'dgawatch_workers 1\ndgawatch_store_up{store="postgres"} 0\n'
        wait_for(lambda: "postgres" in with_a_worker())
