"""Whatever the order of arrival, the changes and the crashes, `status` comes to equal `backtest`.

The expected history is kept here, as plain rows, apart from anything that dgawatch stores.
"""

import copy
import os
import random
import time
from datetime import timedelta

import pytest

from dgawatch.actions.corrections import correct, retract
from dgawatch.actions.events import close_alerts
from dgawatch.actions.fleet_settings import apply_fleet
from dgawatch.actions.renaming import rename
from dgawatch.actions.time_option import Span
from dgawatch.actions.undoing import undo
from models.gases import FAULT_GASES, GASES
from models.verdicts import Status
from tests.running import ARC, QUIET, WHO, monitored, sample, write_rows
from tests.watching import read_fleet

SEEDS = range(int(os.environ.get("ANY_ORDER_SEEDS", "1")))


def invented_lots(rng):
    """Return monitors' and laboratories' rows for four units, cut up and shuffled."""
    lots = []
    for unit, name in enumerate(("t1", "t2", "t3", "t4")):
        onset, fault = rng.randrange(20, 400), rng.choice([ARC, QUIET | {"ch4": 300, "c2h4": 400}])
        hours = range(600 - unit, 0, -4) if unit < 3 else ()
        rows = [row for h in hours for row in monitored(name, [h], QUIET if h > onset else fault)]
        lots += [rows[start : start + 30] for start in range(0, len(rows), 30)]
        for day in rng.sample(range(1 + unit, 900, 4), 3):
            twins = rng.sample([QUIET, QUIET | {"h2": 30}, fault], rng.choice([1, 2]))
            lots.append([sample(name, day, gases) for gases in twins])
    rng.shuffle(lots)
    return lots


class Story:
    def __init__(self, running, rng):
        self.running, self.settings, self.rng = running, running.settings, rng
        self.lots, self.rows, self.fleet = invented_lots(rng), [], ""
        self.last_change = None

    def changed(self, change, rows, fleet=None):
        self.last_change = change and (change.id, self.rows, self.fleet)
        self.rows, self.fleet = rows, self.fleet if fleet is None else fleet

    def next_rows(self):
        rows = [row for _ in range(3) if self.lots for row in self.lots.pop()]
        return self.rng.sample(rows, len(rows))

    def a_reading(self):
        return self.rng.choice([row for row in self.rows if row["source"] != "close"])

    def stream(self):
        self.running.publish(rows := self.next_rows())
        self.changed(None, self.rows + rows)

    def load(self):
        if rows := self.next_rows():
            self.changed(self.running.load(rows, new_names=True)[0], self.rows + rows)

    def correct(self):
        row = self.rng.choice([row for row in self.rows if row["source"] == "monitor"])
        values = {self.rng.choice(FAULT_GASES): self.rng.choice([0.3, 55.5, 700.5])}
        when = Span(row["time"], row["time"])
        change = correct(self.settings, row["transformer"], when, values, *WHO)
        self.changed(change, [other | values if other is row else other for other in self.rows])

    def retract(self):
        row = self.a_reading()
        start, end = row["time"], row["time"] + timedelta(hours=self.rng.randrange(60))
        name, source = row["transformer"], row["source"]
        change = retract(self.settings, name, Span(start, start), Span(end, end), *WHO, source)
        self.changed(change, [
            r for r in self.rows
            if (r["transformer"], r["source"]) != (name, source) or not start <= r["time"] <= end
        ])  # fmt: skip

    def rename(self):
        old = self.a_reading()["transformer"]
        new = self.rng.choice([name for name in ("t1", "t2", "t5", "t6") if name != old])
        rows = [r | {"transformer": new} if r["transformer"] == old else r for r in self.rows]
        self.changed(rename(self.settings, old, new, *WHO, merge=True), rows)

    def close(self):
        self.running.settle()
        names = sorted({row["transformer"] for row in self.rows})
        if name := next((name for name in names if self.running.episodes(name)), None):
            closed = close_alerts(self.settings, name, [], *WHO)
            newest = f"SELECT time, {', '.join(GASES)} FROM history WHERE source = 'close'"
            self.running.settle()
            moment, *levels = self.running.query(newest + " ORDER BY time")[-1]
            row = {"transformer": name, "time": moment, "source": "close"}
            row |= dict(zip(GASES, levels, strict=True), kinds=" ".join(a.kind for a in closed))
            self.changed(None, [*self.rows, row])

    def settings_(self):
        limit = self.rng.uniform(6, 500)
        fleet = (
            f"[defaults]\ncaution.ch4 = {limit / 2}\nwarning.ch4 = {limit}\nalarm.ch4 = {2 * limit}"
        )
        self.running.fleet_file.write_text(fleet)
        self.changed(apply_fleet(self.settings, *WHO)[0], self.rows, fleet)

    def undo(self):
        if self.last_change:
            number, rows, fleet = self.last_change
            self.changed(undo(self.settings, number, *WHO), copy.copy(rows), fleet)

    def kill_worker(self):
        self.stream()
        time.sleep(self.rng.uniform(0, 0.4))
        self.running.restart("worker")

    def kill_archiver(self):
        self.stream()
        time.sleep(self.rng.uniform(0, 0.4))
        self.running.restart("archive")

    def empty_redis(self):
        self.stream()
        self.running.site.store.client.flushall()
        self.running.settle()


@pytest.mark.parametrize("seed", SEEDS)
def test_status_equals_backtest_on_the_corrected_file(running, tmp_path, seed):
    rng = random.Random(seed)
    story = Story(running, rng)
    changes = [story.load, story.correct, story.retract, story.rename, story.settings_] * 2
    steps = [*changes, story.stream, story.close, story.kill_worker, story.kill_archiver]
    steps += [story.empty_redis]
    for step in [story.stream, story.load, *rng.sample(steps, len(steps))]:
        step()
        while story.last_change and rng.random() < 0.3:
            story.undo()
    running.settle()

    def by_name(lines):
        return {line["transformer"]: line for line in lines}

    (fleet := tmp_path / "expected.toml").write_text(story.fleet)
    backtest = ("backtest", "--fleet", fleet, "--show", "transformers")
    expected = by_name(running.lines(*backtest, write_rows(tmp_path / "rows.csv", story.rows)))
    export = tmp_path / rng.choice(["export.csv", "export.xlsx"])
    assert running.run("export", "--output", export).returncode == 0
    assert by_name(running.lines(*backtest, export)) == expected

    shown = by_name(running.lines("status"))
    view = read_fleet(running.site.store, running.site.fleet(), time.time())
    for (_, name), silent in zip(view.keys, view.silent, strict=True):
        if silent and Status[expected[name]["status"]] < Status.unknown:  # Only a clock can tell.
            assert shown[name]["status"] in ("unknown", expected[name]["status"])
            shown[name]["status"] = expected[name]["status"]
    assert shown == expected and any(line["alerts"] for line in shown.values())

    # People have been told of exactly the alerts that stand, and of each episode's start once.
    told = running.query(
        "SELECT transformer, kind, status FROM (SELECT DISTINCT ON (episode) * FROM alerts "
        "ORDER BY episode, revision DESC) AS latest WHERE state = 'firing' AND episode IN "
        "(SELECT episode FROM alerts WHERE pages)"
    )
    stands = [(name, a["kind"], a["status"]) for name in shown for a in shown[name]["alerts"]]
    assert sorted(told) == sorted(stands)
    assert not running.query("SELECT FROM alerts GROUP BY episode, revision HAVING count(*) > 1")
