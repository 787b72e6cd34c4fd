import json

import numpy as np
import pytest

from dgawatch.compare.experiments import Setting, plan
from dgawatch.compare.methods import METHODS, RULES, Task
from dgawatch.compare.paper_rule import paper_a_rule, relabelled_by_rule
from dgawatch.compare.running import run
from dgawatch.compare.selection import chosen_cases, chosen_methods
from dgawatch.compare.swarms import SWARMS, MultiVerse
from models.errors import DgawatchError
from models.learning.cases import Cases

TEXTBOOK = {
    "PD": (2000, 100, 20, 1, 0),
    "D2": (400, 130, 20, 200, 200),
    "T3": (100, 300, 60, 800, 5),
}


def textbook_cases(each=20):
    labels = np.repeat(list(TEXTBOOK), each)
    noise = np.random.default_rng(0).lognormal(0, 0.05, (len(labels), 5))
    return Cases(noise * [TEXTBOOK[label] for label in labels], labels, np.arange(len(labels)))


def write_cases(path, cases, header="h2,ch4,c2h6,c2h4,c2h2"):
    rows = zip(cases.samples.round(2), cases.labels, cases.groups, strict=True)
    lines = [",".join(map(str, [*gases, label, group])) for gases, label, group in rows]
    path.write_text("\n".join([f"{header},label,group", *lines]))
    return path


def run_folds(cases, *methods):
    return run(plan("folds", cases, methods, [2], "raw-ratios"), cases, "file", range(2), jobs=1)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_separates_textbook_faults_and_repeats_itself(method):
    cases = textbook_cases()
    training, test = cases.take(np.arange(0, 60, 2)), cases.take(np.arange(1, 60, 2))
    task = Task(training, test.samples, cases.classes, "raw-ratios", seed=1)
    outputs = METHODS[method](task).outputs
    assert np.mean(outputs.argmax(axis=1) == test.label_indices(cases.classes)) >= 0.9
    assert np.array_equal(outputs, METHODS[method](task).outputs)


@pytest.mark.parametrize("swarm", SWARMS)
def test_each_optimiser_makes_progress_and_counts_its_evaluations(swarm):
    calls = []

    def bowl(position):
        calls.append(position)
        return float(np.square(position - 1).mean())

    bound = np.full(20, 3.0)
    search = SWARMS[swarm](bowl, -bound, bound, seed=0)
    # Ten agents at the start and in each of 50 iterations; cuckoos also rebuild two nests.
    expected = {"igwo": 1010, "igwo-printed": 1010, "cs": 610}.get(swarm, 510)
    assert search.evaluations == len(calls) == expected
    assert np.abs(calls).max() <= 3
    assert len(search.curve) == 50
    assert search.fitness < search.curve[0]
    if swarm != "soa":  # The seagull's spiral throws nearly every move onto a bound.
        assert search.fitness < min(map(bowl, np.random.default_rng(0).uniform(-3, 3, (510, 20))))


def test_worse_universes_have_higher_inflation_rates():
    assert MultiVerse().normalize__(np.array([[3.0, 4.0]])).tolist() == [[0.6, 0.8]]


@pytest.mark.parametrize("setting", [{"folds": 5}, {}, {"training_cases": 30}])
def test_no_group_is_on_both_sides(setting):
    cases = textbook_cases().take(np.tile(np.arange(60), 3))
    for training, test in Setting("any", "codes", **setting).divisions(cases, seed=0):
        assert len(training) > 0 < len(test)
        assert not set(cases.groups[training]) & set(cases.groups[test])


def test_the_split_has_paper_a_proportions_in_each_class():
    labels = np.repeat(list("abcd"), [361, 40, 65, 89])
    cases = Cases(np.ones((555, 3)), labels, np.arange(555))
    [(training, test)] = Setting("split", "codes").divisions(cases, seed=0)
    assert (len(training), len(test)) == (425, 130)
    counts = np.unique(labels[test], return_counts=True)[1]
    assert counts == pytest.approx(np.array([361, 40, 65, 89]) * 130 / 555, abs=1)


def test_copies_of_random_labels_cannot_be_learned():
    random = np.random.default_rng(0)
    noise = Cases(
        random.lognormal(3, 1, (100, 5)), random.choice(["T1", "D2"], 100), np.arange(100)
    )
    for result in run_folds(noise.take(np.tile(np.arange(100), 3)), "PNN", "IGWO-PNN"):
        assert result.accuracy < 0.65


def test_scores_of_a_rule_worked_by_hand():
    cases = textbook_cases()
    cases.labels[:10] = "T3"  # The triangle still reads these as PD.
    [result] = run_folds(cases, "Duval")
    assert (result.accuracy, result.accuracy_sd) == pytest.approx((50 / 60, 0))
    assert result.mean_per_class == pytest.approx((1 + 1 + 2 / 3) / 3)
    assert result.macro_f1 == pytest.approx((2 / 3 + 1 + 0.8) / 3)
    assert result.mse == pytest.approx(10 * 2 / (60 * 6))
    assert result.confusion["T3"]["PD"] == 2 * 10


def test_rules_learn_what_their_zones_mean_under_other_labels():
    cases = textbook_cases()
    renamed = Cases(cases.samples, np.char.add("type ", cases.labels), cases.groups)
    assert [result.accuracy for result in run_folds(renamed, *RULES)] == [1, 1, 1]


def test_a_training_set_of_one_class_is_survived():
    lopsided = textbook_cases().take(np.arange(21))
    for result in run_folds(lopsided, "SVM", "CS-BP", "IGWO-PNN", "dgawatch"):
        assert result.accuracy == pytest.approx(20 / 21)


def test_rule_labels_ignore_the_third_ratio():
    ratios = np.array(
        [(0, 0.5, 2), (0, 0.5, 0.5), (0, 1, 0.5), (0, 0.05, 5), (3, 0.5, 5), (1, 2, 5)]
    )
    low, middle = "below 150 °C", "150 to 300 °C"
    assert paper_a_rule(ratios).tolist() == [low, None, middle, None, "arc", None]
    relabelled = relabelled_by_rule(Cases(ratios, np.array(["T1"] * 6), np.arange(6)))
    assert relabelled.labels.tolist() == [low, low, middle, "partial discharge", "arc"]


def test_runs_that_cannot_work_are_refused():
    cases = textbook_cases()
    with pytest.raises(DgawatchError, match="no method 'sparrow'"):
        chosen_methods(["pnn,sparrow"], cases)
    with pytest.raises(DgawatchError, match="Lower --folds"):
        plan("folds", cases, ["PNN"], [61], "codes")
    with pytest.raises(DgawatchError, match="None of those methods"):
        plan("spread", cases, ["SVM"], [], "codes")
    with pytest.raises(DgawatchError, match="2 classes or more"):
        chosen_cases(cases.take(np.arange(20)), False, "codes")
    with pytest.raises(DgawatchError, match="at most 5,000"):
        chosen_cases(textbook_cases(each=1700), False, "codes")


def test_one_line_for_each_method_from_a_file_of_ratios(dgawatch, tmp_path):
    cases = textbook_cases()
    ratios = cases.samples[:, [4, 1, 3]] / cases.samples[:, [3, 0, 2]]
    file = write_cases(
        tmp_path / "ratios.csv",
        Cases(ratios, cases.labels, cases.groups),
        "C2H2/C2H4,CH4/H2,C2H4/C2H6",
    )
    done = dgawatch("compare", file, "--folds=2", "--methods=igwo-pnn,IEC,Duval", "--format=jsonl")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(line["method"], line["evaluations"]) for line in lines] == [
        ("IGWO-PNN", 1010),
        ("IEC", 0),
    ]
    assert all(line["accuracy"] == line["macro_f1"] == 1 for line in lines)
    assert all(line["mse"] < 0.01 and line["seconds"] >= 0 for line in lines)
    assert "Duval triangle is left out" in done.stderr


def test_every_experiment_as_tables_and_a_report(dgawatch, tmp_path):
    cases = textbook_cases()
    marked_up = Cases(cases.samples, np.char.add("[/b]<i>", cases.labels), cases.groups)
    done = dgawatch(
        *("compare", write_cases(tmp_path / "cases.csv", marked_up), "--experiment=all"),
        *("--methods=PSO-PNN,PNN", "--seeds=1", "--jobs=1", "--report", tmp_path / "report.html"),
    )
    report = (tmp_path / "report.html").read_text()
    for title in (
        "test split",
        "15-fold",
        "After 25",
        "training sizes",
        "gain in points",
        "spreads",
    ):
        assert title in done.stdout
        assert title in report
    assert "[/b]<i>PD" in done.stdout
    assert "[/b]&lt;i&gt;PD" in report
    assert "<i>PD" not in report
