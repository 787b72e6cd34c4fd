"""Training, the folds and groups that keep it honest, and the scores that judge it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import check_grad, minimize
from sklearn.metrics import f1_score

from models.errors import DgawatchError
from models.gases import FAULTS
from models.learning import prototypes
from models.learning.calibration import calibrate
from models.learning.cases import Cases, duplicate_groups, grouped_folds
from models.learning.committee import blurred_zones, fit_committee
from models.learning.evaluation import calibration_error, score, wilson_interval
from models.learning.features import coded_ratios, gas_ratios, raw_ratios
from models.learning.model import encode_model
from models.learning.training import fit
from models.learning.validation import diagnose_held_out, honesty
from tests.sites import TYPICAL, accuracy, invented_cases

NOISY = invented_cases(300, noise=0.7)


@pytest.fixture(scope="module")
def noisy_model():
    return fit(NOISY)


@pytest.mark.parametrize(
    ("feature_set", "optimiser"),
    [("gas-ratios", "igwo"), ("log-ratios", "gwo"), ("raw-ratios", "igwo"), ("codes", "pso")],
)
def test_every_feature_set_learns_the_six_faults(feature_set, optimiser):
    model = fit(invented_cases(90), feature_set=feature_set, optimiser=optimiser)
    assert accuracy(model, invented_cases(300, seed=1)) > 0.95


def test_ratios_with_any_labels_can_be_learned():
    cases = invented_cases(90)
    cases = Cases(raw_ratios(cases.samples), np.char.add("kind ", cases.labels), cases.groups)
    model = fit(cases)
    assert (model.feature_set, model.classes[0]) == ("log-ratios", "kind D1")
    assert accuracy(model, cases) > 0.95


def test_paper_b_codes_follow_its_table():
    ratios = np.repeat([[0.05], [0.1], [1], [3]], 3, axis=1)
    assert coded_ratios(ratios).tolist() == [[0, 1, 0], [1, 0, 0], [1, 2, 1], [2, 2, 2]]


def test_copies_and_healthy_units_change_nothing(noisy_model):
    padded = NOISY.take(np.r_[:300, :40, :40])
    padded.labels[-40:], padded.groups[-40:] = "N", np.arange(300, 340)
    assert encode_model(fit(padded)) == encode_model(noisy_model)


def test_a_label_that_the_physics_rules_out_teaches_nothing():
    cases = invented_cases(120)
    cases.labels[np.flatnonzero(cases.labels == "D1")[:12]] = "PD"
    model = fit(cases)
    acetylene_share = model.network.patterns[:, -1]
    assert acetylene_share[model.network.votes[:, 0] > 0].max() < 0.1


def test_labels_that_are_mostly_impossible_are_refused():
    cases = invented_cases(60, centres={"D1": TYPICAL["T1"], "PD": TYPICAL["D2"]})
    with pytest.raises(DgawatchError, match="rule out the labels of 60 of 60"):
        fit(cases)


def test_a_label_of_t1_or_t2_teaches_that_it_is_one_of_them():
    ethane_rich = (30, 100, 300, 330, 0)
    cases = invented_cases(210, centres=TYPICAL | {"T3": ethane_rich, "T1T2": TYPICAL["T3"]})
    answers = fit(cases).diagnose(np.array([TYPICAL["T3"]]) / 2).fault
    assert FAULTS[answers[0]] in ("T1", "T2")


def test_an_inspected_case_replaces_its_copies_and_outweighs_another():
    cases = invented_cases(120)
    inspected = Cases(cases.samples[:2] * 1.001, np.array(["T1", "D2"]), np.arange(2))
    joined = cases.with_inspected(inspected)
    assert joined.labels.tolist() == [*cases.labels[2:], "T1", "D2"]
    assert len(set(joined.groups)) == 120

    disputed = invented_cases(60, centres=dict.fromkeys(("D1", "D2"), (300, 70, 10, 70, 170)))
    chances = [
        fit(replace(disputed, inspected=disputed.labels == fault))
        .diagnose(disputed.samples)
        .probabilities[:, FAULTS.index("D1")]
        .mean()
        for fault in ("D1", "D2")
    ]
    assert chances[0] > 0.5 > chances[1]


def test_the_committee_learns_what_a_zone_means_from_the_labels():
    cases = invented_cases(120)
    swapped = np.eye(6, dtype=bool)[[0, 2, 1, 3, 4, 5]][cases.label_indices(FAULTS)]
    zones = blurred_zones(cases.samples, np.random.default_rng(0))
    committee = fit_committee(zones, swapped, np.ones(120))
    said = committee.probabilities(np.array(list(TYPICAL.values()), dtype=float)).argmax(axis=1)
    assert said.tolist() == [0, 2, 1, 3, 4, 5]


def test_confidence_holds_on_new_cases(noisy_model):
    unseen = invented_cases(3000, seed=1, noise=0.7)
    assert 0.7 < accuracy(noisy_model, unseen) < 0.95  # Hard enough for confidence to matter.
    trust = honesty(unseen.labels, FAULTS, noisy_model.diagnose(unseen.samples))
    assert trust.calibration_error < 0.05
    assert trust.coverage > 0.9
    assert trust.plausible_classes < 2.5
    assert trust.unfamiliar < 0.05


def test_the_model_holds_blends_and_no_case(noisy_model):
    features = gas_ratios(NOISY.samples)
    assert np.bincount(prototypes.cliques(features, NOISY.label_indices(FAULTS), 5)).min() == 5
    assert max(len(noisy_model.network.patterns), len(noisy_model.references)) <= len(NOISY) // 6
    assert np.abs(noisy_model.network.patterns[:, None] - features).max(axis=2).min() > 0.01


def test_prototypes_descend_the_true_gradient(monkeypatch):
    errors = []

    def checked(function, start, **options):
        somewhere = np.random.default_rng(0).normal(0, 0.1, len(start))
        errors.append(check_grad(lambda x: function(x)[0], lambda x: function(x)[1], somewhere))
        return minimize(function, start, **options)

    monkeypatch.setattr(prototypes, "minimize", checked)
    features, votes = gas_ratios(NOISY.samples[:60]), np.eye(6)[NOISY.label_indices(FAULTS)[:60]]
    blended, _ = prototypes.blend(features, votes, np.ones(18), 5)
    learned = prototypes.learn_prototypes(blended, features, votes + 0.1, np.full(60, 0.1))
    before, after = ((each.probabilities(features) * votes).sum() for each in (blended, learned))
    assert errors[0] < 1e-3
    assert after > before


def test_calibration_tempers_scores_that_are_too_sure():
    labels = (np.arange(1000) % 10 < 3).astype(int)
    scores, possible = np.tile([0.99, 0.01], (1000, 1)), np.ones((1000, 2), dtype=bool)
    calibration = calibrate(scores, possible, np.zeros(1000), np.eye(2, dtype=bool)[labels])
    assert calibration.probabilities(scores, possible)[0, 0] == pytest.approx(0.7, abs=0.02)


@pytest.mark.parametrize(
    "cases",
    [
        invented_cases(9),
        replace(NOISY, labels=np.full(300, "T3")),
        replace(NOISY, labels=np.arange(300).astype(str)),
        replace(NOISY, groups=np.zeros(300, dtype=int)),
        invented_cases(50_001),
    ],
    ids=["few", "one class", "a class each", "all copies", "too many"],
)
def test_unfit_cases_are_refused(cases):
    with pytest.raises(DgawatchError, match="Training needs 10 to 50,000 cases and 2 to 50"):
        fit(cases)


def test_folds_keep_groups_whole_and_share_out_each_class():
    labels, groups = np.tile(NOISY.labels, 2), np.tile(NOISY.groups, 2)
    folds = grouped_folds(labels, groups, 5)
    assert (folds[:300] == folds[300:]).all()
    assert np.bincount(folds[labels == "PD"]).tolist() == [20] * 5


def test_near_copies_and_episodes_share_a_group():
    gases = np.outer([1, 1.01, 1.5, 3, 9], [100, 50, 20, 30, 5])
    assert duplicate_groups(gases).tolist() == [0, 0, 1, 2, 3]
    assert duplicate_groups(gases, episodes=[1, 2, 3, 2, 4]).tolist() == [0, 0, 1, 0, 2]


def test_a_held_out_case_is_never_trained_on(noisy_model):
    trained_on, masks = [], [NOISY.groups % 2 == side for side in (1, 0)]
    tested, diagnosis = diagnose_held_out(
        NOISY, masks, lambda cases: trained_on.append(set(cases.groups % 2)) or noisy_model
    )
    assert trained_on == [{0}, {1}]
    assert (diagnosis.fault == noisy_model.diagnose(tested.samples).fault).all()


def test_scores_by_hand():
    scores = score(["D1", "D1", "T1T2", "T3", "PD"], ["D1", "D2", "T2", None, "PD"])
    assert (scores.accuracy, scores.family_accuracy) == (0.6, 0.8)
    assert scores.recall == {"PD": 1, "D1": 0.5, "T1T2": 1, "T3": 0}
    assert scores.confusion["T3"]["none"] == scores.confusion["D1"]["D2"] == 1
    # By hand: the roots of (5 - 10p)² = 1.96² × 10p(1 - p).
    assert wilson_interval(5, 10) == pytest.approx((0.2366, 0.7634), abs=1e-4)
    confidence, right = np.array([0.95, 0.95, 0.55, 0.55]), np.array([True, False, True, True])
    assert calibration_error(confidence, right) == pytest.approx(0.45)


def test_macro_f1_agrees_with_scikit_learn():
    labels, answers = np.random.default_rng(0).choice(FAULTS, (2, 200))
    expected = f1_score(labels, answers, average="macro")
    assert score(labels, answers).macro_f1 == pytest.approx(expected)
