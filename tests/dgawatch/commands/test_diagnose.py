import csv
import io
import json

import pytest

from models.classical.opinions import METHOD_TITLES
from models.gases import FAULTS

SAMPLES = """transformer,time,h2,ch4,c2h6,c2h4,c2h2
=1+1,2026-03-02T08:00:00Z,100,20,10,0,300
[red]quiet,2026-03-01T08:00:00Z,5,3,2,5,0
@north,2026-03-03T08:00:00Z,60,3,2,5,
"""


@pytest.fixture
def samples(tmp_path):
    path = tmp_path / "samples.csv"
    path.write_text(SAMPLES)
    return path


def records(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_one_object_for_each_row_in_file_order(dgawatch, samples):
    sparking, quiet, partial = records(dgawatch("diagnose", samples, "--format", "jsonl"))
    assert (sparking["line"], sparking["transformer"]) == (2, "=1+1")
    assert (sparking["status"], sparking["fault"]) == ("alarm", "D1")
    assert tuple(sparking["probabilities"]) == FAULTS
    assert sum(sparking["probabilities"].values()) == pytest.approx(1, abs=1e-6)
    assert "D1" in sparking["plausible"]
    assert sparking["methods"].keys() == METHOD_TITLES.keys()
    assert (quiet["status"], quiet["fault"], quiet["plausible"]) == ("normal", None, [])
    assert (partial["status"], partial["gases"]["c2h2"]) == ("caution", None)


def test_assume_fault_and_the_fleet_file(dgawatch, samples, tmp_path):
    fleet = tmp_path / "fleet.toml"
    fleet.write_text('[transformers."[red]quiet"]\ncaution = { h2 = 4 }\n')
    arguments = ("diagnose", samples, "--format", "jsonl")
    assumed = records(dgawatch(*arguments, "--assume-fault"))[1]
    assert (assumed["status"], assumed["fault"] in FAULTS) == ("normal", True)
    assert records(dgawatch(*arguments, "--fleet", fleet))[1]["status"] == "caution"


def test_names_stay_text_in_csv(dgawatch, samples):
    printed = dgawatch("diagnose", samples, "--format", "csv").stdout
    rows = list(csv.DictReader(io.StringIO(printed.removeprefix("\ufeff"))))
    assert [row["transformer"] for row in rows] == ["'=1+1", "[red]quiet", "'@north"]
    assert [row["c2h2"] for row in rows] == ["300.0", "0.0", ""]
    assert (rows[0]["time"], rows[0]["duval_triangle_1"]) == ("2026-03-02T08:00:00Z", "D1")


def test_text_and_report(dgawatch, samples, tmp_path):
    printed = dgawatch("diagnose", samples, "--report", tmp_path / "report.html").stdout
    assert "Line 2, =1+1, 2026-03-02 08:00+00:00: ALARM, D1 (sparking)" in printed
    assert "[red]quiet" in printed
    assert printed.endswith("3 samples: 1 alarm, 1 caution, 1 normal\n")
    assert "sparking" in (tmp_path / "report.html").read_text()


def test_slow_libraries_stay_unloaded(dgawatch, samples):
    result = dgawatch("diagnose", samples, env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"numba", "scipy", "sklearn", "plotly", "kafka", "faust", "psycopg"}
