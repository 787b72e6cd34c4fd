import csv
import json
from datetime import UTC, datetime

import numpy as np

from dgawatch.files.fleet_file import load_fleet
from dgawatch.files.options import ReadOptions
from dgawatch.files.reader import read_cases, read_history
from models.readings import to_time_us
from simulator.fleet import simulate_fleet
from stream.kafka.topics import READINGS, end_offsets


def test_the_files_hold_the_simulation_and_the_other_commands_read_them(dgawatch, tmp_path):
    options = {"seed": 4, "faulty": 0.5, "artefacts": 5, "disorder": 0, "unusual": 0.5}
    flags = [f"--{name}={value}" for name, value in options.items()]
    file = tmp_path / "fleet.csv"
    run = dgawatch("simulate", "--transformers=6", "--end=2026-03-01", "--output", file, *flags)
    assert run.returncode == 0, run.stderr
    made = simulate_fleet(6, 180, end=datetime(2026, 3, 1, tzinfo=UTC), **options)

    readings = read_history(file, ReadOptions())
    for column in ("time_us", "gases", "source"):
        np.testing.assert_array_equal(getattr(readings, column), getattr(made.readings, column))
    cases = read_cases(tmp_path / "fleet.findings.csv", ReadOptions())
    assert list(
        zip(cases.transformers, cases.labels, map(tuple, cases.gases[:, :5]), strict=True)
    ) == [(finding.transformer, finding.fault, finding.gases) for finding in made.findings]
    truth = csv.DictReader((tmp_path / "fleet.truth.csv").read_text().splitlines())
    assert [(row["kind"], to_time_us(datetime.fromisoformat(row["end"]))) for row in truth] == [
        (episode.kind, episode.end_us) for episode in made.truth
    ]
    units = load_fleet(tmp_path / "fleet.fleet.toml").transformers.values()
    assert {(unit.fluid, unit.tap_changer_shares_oil) for unit in units} == {
        ("mineral", True),
        ("natural_ester", False),
        ("mineral", False),
    }


def test_a_fleet_in_which_nothing_happens_has_headers_only(dgawatch, tmp_path):
    dgawatch("simulate", "--days=2", "--faulty=0", "--artefacts=0", "--output", tmp_path / "a.csv")
    assert (tmp_path / "a.truth.csv").read_text() == "transformer,kind,start,end,onset\n"
    assert (tmp_path / "a.findings.csv").read_text().count("\n") == 1


def test_each_run_is_published_in_a_fresh_namespace(dgawatch, settings):
    clean = ("--transformers=3", "--days=2", "--artefacts=0", "--disorder=0", "--format=jsonl")
    first, second = (json.loads(dgawatch("simulate", *clean).stdout) for _ in range(2))
    assert first["published"] == 3 * 12
    assert len({first["namespace"], second["namespace"], "live"}) == 3
    messages = sum(end for tp, end in end_offsets(settings).items() if tp.topic == READINGS)
    assert messages == 2 * 3
