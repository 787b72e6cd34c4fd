"""Corrections, retractions, renames and closes, and what people are told of each."""

from datetime import timedelta

import pytest

from dgawatch.actions.corrections import correct, retract
from dgawatch.actions.events import close_alerts
from dgawatch.actions.renaming import rename
from dgawatch.actions.time_option import Span
from dgawatch.actions.undoing import undo
from models.errors import DgawatchError
from stream.retraining.cases import Finding, record_cases, site_cases
from tests.running import ARC, QUIET, TODAY, WHO, WHO_OPTIONS, monitored, sample


def at(row):
    return Span(row["time"], row["time"])


def test_a_correction_stays_and_can_be_taken_back(running):
    settings, slip = running.settings, sample("t1", 1, QUIET | {"c2h2": 80})
    running.send(sample("t1", 400), sample("t1", 1, QUIET | {"h2": 21}), slip)
    acetylene = "SELECT c2h2, status FROM history ORDER BY time, arrival"
    with pytest.raises(DgawatchError, match=r"(?s)--sample N.*2: .* c2h2 80"):
        correct(settings, "t1", at(slip), {"c2h2": 0}, *WHO)
    with pytest.raises(DgawatchError, match="Did you mean 't1'"):
        correct(settings, "T-1", at(slip), {"c2h2": 0}, *WHO)
    with pytest.raises(DgawatchError, match="must be from 0"):
        correct(settings, "t1", at(slip), {"c2h2": float("nan")}, *WHO)

    options = ("--time", slip["time"].date(), "--sample", 2, "--set", "C2H2=0.08", *WHO_OPTIONS)
    (change,) = running.lines("correct", "t1", *options)
    assert "c2h2 from 80 to 0.08" in change["summary"] and change["made_by"] == "Ana"
    assert running.query(acetylene) == [(0, "normal"), (0, "normal"), (0.08, "normal")]
    assert running.pages() == [("t1", "alarm"), ("t1", "withdrawn")]

    # The laboratory's system goes on sending the slip.
    running.send(slip)
    assert running.load([slip])[1][0].set_aside == 1
    assert running.status("t1") == "normal" and len(running.pages()) == 2

    later = retract(settings, "t1", at(slip), at(slip), *WHO)
    with pytest.raises(DgawatchError, match=f"Undo change {later.id} first"):
        undo(settings, change["id"], *WHO)
    undo(settings, later.id, *WHO)
    undone = undo(settings, change["id"], *WHO)
    assert running.query(acetylene)[-1] == (80, "alarm") and running.pages()[2:] == [
        ("t1", "alarm")
    ]
    undo(settings, undone.id, *WHO)
    assert running.status("t1") == "normal"
    in_force = [line["in_force"] for line in running.lines("changes") if line["action"] != "start"]
    assert in_force == [True, False, True, False, True]

    # A monitor's other values for one time are turned away, in plain sight.
    running.send(*monitored("t2", [2, 1]), *monitored("t2", [1], ARC))
    running.site.wait_for_archiver("")
    assert [(r["transformer"], r["cause"]) for r in running.lines("rejects")] == [
        ("t2", "conflict")
    ]


def test_alerts_and_findings_follow_a_rename_without_paging(running):
    settings, arc = running.settings, sample("nort", 2, ARC)
    running.send(sample("nort", 300), arc, sample("north", 100))
    episodes, found = running.episodes("nort"), "SELECT transformer, fault FROM cases"

    def label(name, fault):
        finding = Finding(gases=list(ARC.values()), fault=fault, transformer=name, time=arc["time"])
        record_cases(running.site.database, [finding], "Ana")

    label("nort", "D1")
    with pytest.raises(DgawatchError, match="--merge"):
        rename(settings, "nort", "north", *WHO)
    (change,) = running.lines("rename", "nort", "north 1", *WHO_OPTIONS)
    assert (running.status("nort"), running.episodes("nort")) == (None, {})
    assert running.episodes("north 1") == episodes
    label("north 1", "D2")
    assert running.query(found) == [("north 1", "D2")]

    undo(settings, change["id"], *WHO)
    assert (running.episodes("nort"), running.query(found)) == (episodes, [("nort", "D2")])
    rename(settings, "nort", "north", *WHO, merge=True)
    assert running.episodes("north")["acetylene"] == episodes["acetylene"]
    assert running.query("SELECT transformer, count(*) FROM history GROUP BY 1") == [("north", 3)]
    assert running.pages() == [("nort", "alarm")]
    latest = "SELECT transformer, state FROM alerts WHERE episode = %s ORDER BY revision DESC"
    assert running.query(latest, episodes["acetylene"])[0] == ("north", "firing")


def test_a_close_covers_only_what_its_author_saw(running):
    settings = running.settings
    running.send(sample("t1", 300), sample("t1", 5, ARC))
    running.send(sample("t1", 4, {}, source="acknowledge", remark="Ana: seen"))
    seen = {alert.episode: alert.revision for alert in running.site.open_alerts(("live", "t1"))}
    assert running.status("t1") == "alarm"
    running.send(sample("t1", 3, ARC | {"c2h2": 200}))
    with pytest.raises(DgawatchError, match="has changed since you looked"):
        close_alerts(settings, "t1", [], *WHO, seen=seen)

    (closed,) = running.lines("close", "t1", "--kind", "acetylene", *WHO_OPTIONS)
    assert closed["id"] in seen and "acetylene" not in running.episodes("t1")
    assert running.query("SELECT kinds, c2h2 FROM history WHERE source = 'close'") == [
        (["acetylene"], 200)
    ]
    assert running.query('SELECT "by", reason FROM alerts WHERE ending = %s', "closed") == [WHO]
    close_alerts(settings, "t1", [], *WHO)
    assert running.status("t1") == "caution"
    with pytest.raises(DgawatchError, match="no open alert"):
        close_alerts(settings, "t1", [], *WHO)

    # Sampled before the close, and far worse than what it accepted.
    running.send(sample("t1", 2, ARC | {"c2h2": 900}))
    assert running.status("t1") == "alarm" and running.pages()[-1] == ("t1", "alarm")

    done = sample("t1", 1)["time"].isoformat()
    assert running.run("record", "degassing", "t1", "--time", done, *WHO_OPTIONS).returncode == 0
    assert running.query("SELECT remark FROM history WHERE source = 'degassing'") == [
        (": ".join(WHO),)
    ]


def test_a_finding_takes_the_days_sample_and_follows_its_corrections(running):
    settings, day = running.settings, TODAY.replace(hour=0) - timedelta(days=2)
    slip = sample("t1", 0, ARC | {"h2": 5000}, time=day)
    running.send(*monitored("t1", range(120, 0, -4)), slip)
    running.lines("label", "--transformer", "t1", "--time", f"{day:%F}T15:00Z", "--fault", "D2")

    def learned():
        return site_cases(running.site.database).samples[:, 0].tolist()

    assert learned() == [5000]
    correction = correct(settings, "t1", at(slip), {"h2": 500}, *WHO, source="lab")
    assert learned() == [500]
    retraction = retract(settings, "t1", at(slip), at(slip), *WHO, source="lab")
    assert learned() == []
    undo(settings, retraction.id, *WHO)
    assert learned() == [500]
    undo(settings, correction.id, *WHO)
    assert learned() == [5000]
