"""Dropping old readings changes no judgement, and closes only the time that was dropped."""

from datetime import UTC, datetime

from msgspec.structs import replace

from dgawatch.actions.renaming import rename
from dgawatch.actions.undoing import undo
from stream.archive.retention import tend_quarters
from tests.running import ARC, WHO, Running, monitored, sample

YEAR_HOURS = 365 * 24


def test_judging_again_gives_the_same_states_once_old_quarters_are_gone(
    settings, dgawatch, tmp_path
):
    running = Running(settings, dgawatch, tmp_path)
    hours = range(2 * YEAR_HOURS, 0, -12)
    arced = monitored("arced", hours[:100]) + monitored("arced", hours[100:], ARC)
    dead = monitored("dead", hours[:100])
    load, _ = running.load([*arced, *dead, sample("arced", 700), sample("sampled", 900)])
    store, by = running.site.store, ["--by", WHO[0], "--reason", WHO[1]]

    def states(*names):
        return [store.unit("live", name).states.tobytes() for name in names]

    def rows():
        return dict(running.query("SELECT source, count(*) FROM history GROUP BY 1"))

    before, whole = states("arced", "dead", "sampled"), rows()
    tend_quarters(settings, datetime.now(UTC))
    assert rows() == whole
    for _ in range(2):
        tend_quarters(replace(settings, keep_monitor_days=365), datetime.now(UTC))
    assert rows()["lab"] == 2 and 2 * 365 <= rows()["monitor"] <= 2 * (365 + 92)

    store.client.flushall()
    running.settle()
    assert states("arced", "dead", "sampled") == before
    assert running.run("rename", "arced", "moved", *by).returncode == 0
    assert states("moved") == before[:1] and running.pages() == [("arced", "alarm")]

    day = f"{sample('', 700)['time']:%Y-%m-%d}"
    for refused in (
        ["correct", "moved", "--source", "lab", "--time", day, "--set", "h2=1"],
        ["rename", "dead", "moved", "--merge"],
        ["undo", load.id],
    ):
        assert "retention" in running.run(*refused, *by).stderr
    assert states("moved", "dead") == before[:2]

    running.send(*monitored("recent", [8, 4]))
    undo(settings, rename(settings, "dead", "recent", *WHO, merge=True).id, *WHO)
    assert states("dead") == before[1:2] and store.unit("live", "recent").rows == [2]
