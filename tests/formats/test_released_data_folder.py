"""A data folder that release 0.1.0 wrote, made afresh by running that release from git."""

import json
import subprocess
import tarfile
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import pytest
from msgspec.structs import replace

from benchmarks.harness import query
from dgawatch.actions.site import Site
from dgawatch.settings import CONNECTION_FILE
from dgawatch.stack.local_stack import on_free_ports
from stream.settings import Settings
from tests.running import ARC, WHO_OPTIONS, monitored, sample, write_rows
from tests.watching import endpoint

RELEASE = "37f2766"
ROWS = "SELECT transformer, time, h2, c2h2, remark FROM history ORDER BY 1, 2"


@pytest.fixture
def release(tmp_path):
    root = Path(__file__).parents[2]
    archive = subprocess.run(["git", "-C", root, "archive", RELEASE], capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the commit {RELEASE} in this checkout's history")
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "release", filter="data")
    return {"PYTHONPATH": str(tmp_path / "release")}


def test_it_opens_whole_and_pages_nothing_again(dgawatch, release, tmp_path, wait_for):
    @contextmanager
    def up(env=None):
        with (output := tmp_path / "up.txt").open("w") as file:
            process = dgawatch.start("up", settings=site, env=env, stderr=file)
        wait_for(lambda: "dgawatch is up" in output.read_text() or process.poll() is not None, 400)
        assert process.poll() is None, output.read_text()
        yield replace(site, **json.loads((site.data_dir / CONNECTION_FILE).read_text())["settings"])
        process.terminate()
        process.wait(60)

    def run(*arguments, env=None):
        result = dgawatch(*arguments, settings=site, env=env)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def load(*rows, env=None):
        run("replay", write_rows(tmp_path / "rows.csv", rows), "--as-history", env=env)

    def paged(name):
        return [title for title in pager.titles() if name in title]

    with endpoint() as pager:
        site = Settings(data_dir=tmp_path / "data", notify_url=pager.url, kafka_session_seconds=6)
        site = on_free_ports(site)
        with up(release) as servers:
            rows = monitored("quiet", range(100, 0, -1))
            for name in ("standing", "seen"):
                rows += monitored(name, range(100, 10, -1)) + monitored(name, range(10, 0, -1), ARC)
            load(*rows, env=release)
            wait_for(lambda: paged("standing") and paged("seen"))
            run("acknowledge", "seen", *WHO_OPTIONS, env=release)
            wait_for(lambda: "seen: acetylene alert resolved" in pager.titles())
            wait_for(lambda: query(servers, "SELECT FROM alerts WHERE state = 'resolved'"))
            wait_for(lambda: len(query(servers, ROWS)) == len(rows) + 1)
            history, pages = query(servers, ROWS), len(pager.pages)
            firing = "SELECT id FROM alerts WHERE (transformer, kind) = ('standing', 'acetylene')"
            ((episode,),) = query(servers, firing)

        with up() as servers, Site(servers) as live:
            live.wait_for_history("The upgrade never ended")
            assert query(servers, ROWS) == history
            lines = map(json.loads, run("status", "--format", "jsonl").splitlines())
            statuses = {line["transformer"]: line["status"] for line in lines}
            assert statuses == {"standing": "alarm", "seen": "caution", "quiet": "normal"}
            assert episode in {alert.episode for alert in live.open_alerts(("live", "standing"))}
            assert not query(servers, "SELECT FROM alerts WHERE revision > 0 AND pages")
            load(sample("sentinel", 1, ARC))
            wait_for(lambda: paged("sentinel"))
            assert all("sentinel" in title for title in pager.titles()[pages:])
