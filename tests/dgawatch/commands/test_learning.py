"""`train` and `evaluate`, as users run them."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from dgawatch.commands.learning import Features, Optimiser
from models.gases import RATIOS
from models.learning.features import FEATURE_SETS, raw_ratios
from models.learning.model import SHIPPED_MODEL
from models.learning.optimisers import OPTIMISERS
from tests.sites import invented_cases, write_cases

CASES = invented_cases(60)


def by_method(result):
    assert result.returncode == 0, result.stderr
    return {line["method"]: line for line in map(json.loads, result.stdout.splitlines())}


def test_the_documented_command_rebuilds_the_shipped_model(dgawatch, shared_data, tmp_path):
    files = shared_data / "cases.csv", "--inspected", shared_data / "tc10.csv"
    dgawatch("train", *files, "--output", tmp_path / "model.json")
    number = re.compile(r"-?\d[\d.e+-]*")  # Its last digit varies with the processor and NumPy.
    rebuilt, shipped = (tmp_path / "model.json").read_text(), SHIPPED_MODEL.read_text()
    assert number.sub("", rebuilt) == number.sub("", shipped)
    ours, theirs = (np.array(number.findall(text), float) for text in (rebuilt, shipped))
    np.testing.assert_allclose(ours, theirs, atol=2e-4)


def test_every_feature_set_and_optimiser_is_offered():
    assert (set(Features), set(Optimiser)) == (set(FEATURE_SETS), set(OPTIMISERS))


def test_evaluate_scores_the_shipped_model_beside_the_classical_methods(dgawatch, tmp_path):
    labels = np.array(["T3", "N", *CASES.labels[2:]])  # The first is really PD.
    path = write_cases(tmp_path / "cases.csv", replace(CASES, labels=labels))
    result = dgawatch("evaluate", path, "--format", "jsonl")
    scores = by_method(result)
    assert {"pnn", "duval_triangle_1", "iec_60599", "rogers"} < scores.keys()
    assert scores["pnn"]["accuracy"] == pytest.approx(58 / 59)
    assert scores["pnn"]["confusion"]["T3"]["PD"] == 1
    assert scores["pnn"]["recall"]["T3"] == pytest.approx(10 / 11)
    assert "left out 1 rows labelled 'N'" in result.stderr
    text = dgawatch("evaluate", path).stdout
    assert all(part in text for part in ("59 cases", "98.3", "Macro-F1", "Duval", "Calibration"))


def test_a_file_of_ratios_with_its_own_labels_trains_and_scores(dgawatch, tmp_path):
    cases = invented_cases(60, noise=0.2)
    own = replace(cases, samples=raw_ratios(cases.samples), labels=np.char.add("[b]", cases.labels))
    path, model = write_cases(tmp_path / "ratios.csv", own, RATIOS), tmp_path / "model.json"
    options = "--features", "codes", "--optimiser", "pso"
    assert "c2h2_c2h4_code" in dgawatch("train", path, "--output", model, *options).stdout
    assert "[b]D1" in dgawatch("evaluate", path, "--model", model).stdout
    folded = by_method(dgawatch("evaluate", path, "--folds", 3, *options, "--format", "jsonl"))
    assert folded["pnn"]["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("train cases.csv --output cases.csv", "is not a .json file"),
        ("train few.csv", "Training needs"),
        ("train ratios.csv --features gas-ratios", "need the five gases"),
        ("train cases.csv --inspected ratios.csv", "One file has gases and the other ratios"),
        ("evaluate ratios.csv", "need the five gases"),
        ("evaluate cases.csv --model cases.csv", "not a dgawatch model"),
        ("evaluate cases.csv --model absent.json", "absent.json"),
        ("evaluate cases.csv --features codes", "add --folds"),
    ],
)
def test_refusals_name_their_cause(dgawatch, tmp_path, arguments, complaint):
    before = write_cases(tmp_path / "cases.csv", CASES).read_bytes()
    write_cases(tmp_path / "few.csv", invented_cases(6))
    write_cases(tmp_path / "ratios.csv", replace(CASES, samples=raw_ratios(CASES.samples)), RATIOS)
    result = dgawatch(*arguments.split(), cwd=tmp_path)
    assert result.returncode == 1
    assert complaint in result.stderr
    assert "Traceback" not in result.stderr
    assert (tmp_path / "cases.csv").read_bytes() == before
