"""New settings are judged against the whole of history, however they come into force."""

import pytest

from dgawatch.actions.fleet_at_start import fleet_at_start
from dgawatch.actions.fleet_settings import adopt_at_start, apply_fleet
from dgawatch.actions.undoing import undo
from models.errors import DgawatchError
from models.units import Fleet
from stream.metrics.exporter import Exporter
from tests.running import QUIET, WHO, WHO_OPTIONS, sample

STRICT = "[transformers.t1]\ncaution.ch4 = 4\nwarning.ch4 = 6\nalarm.ch4 = 8\n"
LENIENT = "[transformers.t2]\ncaution.c2h4 = 900\nwarning.c2h4 = 1000\nalarm.c2h4 = 2000\n"


def test_new_settings_raise_and_withdraw_alerts_with_no_restart(running, wait_for):
    settings, hot = running.settings, QUIET | {"c2h4": 600}
    running.send(sample("t1", 9), sample("t1", 2), sample("t2", 9, hot), sample("t2", 2, hot))
    exporter, before = Exporter(settings, Fleet()), running.status("t2")
    assert running.pages("level") == [("t2", before)]

    running.fleet_file.write_text(STRICT + "colour = 1")
    with pytest.raises(DgawatchError, match="unknown field `colour`"):
        apply_fleet(settings, *WHO)
    running.fleet_file.write_text(STRICT + LENIENT + "[transformers.unheard]")
    expected = running.lines("fleet", "apply", "--dry-run")
    assert [(line["transformer"], line["status_before"]) for line in expected] == [
        ("t1", "normal"),
        ("t2", before),
    ]
    assert running.status("t1") == "normal"

    assert running.lines("fleet", "apply", *WHO_OPTIONS) == expected
    assert sorted(running.pages("level")[1:]) == [("t1", running.status("t1")), ("t2", "withdrawn")]
    assert b'never_reported{namespace="live",transformer="unheard"}' in exporter.scrape()
    assert running.query(
        "SELECT alarm FROM gas_limits WHERE (transformer, gas) = ('t1', 'ch4')"
    ) == [(8,)]
    wait_for(
        lambda: (
            running.query("SELECT FROM history WHERE transformer = 't1' AND status = 'normal'")
            == []
        )
    )

    # A worker that starts with the file as it was before an undo does not bring it back.
    undo(settings, running.lines("changes")[-1]["id"], *WHO)
    adopt_at_start(settings, fleet_at_start(settings))
    assert running.site.fleet().transformers == {} and running.status("t1") == "normal"

    # An edited file takes effect at a restart, even with Redis emptied as well.
    running.services["worker"].terminate()
    running.services["worker"].wait()
    running.fleet_file.write_text(STRICT + LENIENT)
    running.site.store.client.flushall()
    running.restart("worker")
    running.settle()
    assert list(running.episodes("t1")) == ["level"] and running.episodes("t2") == {}
    assert len(running.pages("level")) == 7


def test_undoing_settings_puts_back_the_file_from_which_monitors_are_polled(running):
    settings, file = running.settings, running.fleet_file
    right = '[monitors.t1]\nmap = "opt100"\nhost = "127.0.0.1"\n'
    for text in (right, wrong := right.replace("monitors.t1", "monitors.t2")):
        file.write_text(text)
        change, _ = apply_fleet(settings, *WHO)
    undone = undo(settings, change.id, *WHO)
    assert list(fleet_at_start(settings).monitors) == ["t1"]
    assert file.with_suffix(".toml.undone").read_text() == wrong

    file.write_text(edited := right + STRICT)  # An edit that has yet to be applied is not lost.
    undo(settings, undone.id, *WHO)
    assert file.read_text() == edited
