"""What a site's findings may and may not do to the model."""

import re
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.retraining import CORRUPTIONS
from models.learning import promotion
from models.learning.audit import clear_references, find_mistake
from models.learning.model import default_model
from models.learning.promotion import is_held_out, retrain
from models.learning.site_training import STRENGTHS
from tests.sites import PECULIAR_SITE, TYPICAL, accuracy, invented_cases

SHIPPED = default_model()


def test_retraining_improves_a_site_whose_faults_differ():
    unseen = invented_cases(600, seed=1, centres=PECULIAR_SITE)
    verdict = retrain(SHIPPED, SHIPPED, invented_cases(90, centres=PECULIAR_SITE))
    assert verdict.outcome == "promoted"
    assert accuracy(verdict.candidate, unseen) > accuracy(SHIPPED, unseen) + 0.1
    assert verdict.candidate.smoothing_factors() != SHIPPED.smoothing_factors()


def test_thousands_of_findings_of_two_faults_do_not_drown_the_other_four():
    findings = invented_cases(3000, centres={name: TYPICAL[name] for name in ("T2", "T3")})
    verdict = retrain(SHIPPED, SHIPPED, findings)
    assert verdict.outcome == "promoted"
    assert accuracy(verdict.candidate, invented_cases(600, seed=1)) > 0.98


def test_a_candidate_worse_than_the_live_model_on_the_site_is_kept_out():
    findings = invented_cases(90, centres=PECULIAR_SITE)
    live = retrain(SHIPPED, SHIPPED, findings).candidate
    misleading = (findings.labels == "T2") & ~is_held_out(findings.labels)
    findings.samples[misleading] = invented_cases(90).samples[misleading]
    verdict = retrain(SHIPPED, live, findings)
    assert verdict.outcome == "kept"
    assert "worse on this site's findings" in verdict.reason


@pytest.mark.parametrize("seed", range(8))
def test_right_but_noisy_findings_are_promoted_and_the_model_is_no_worse(seed):
    findings = invented_cases(240, seed=seed, noise=0.5)
    verdict = retrain(SHIPPED, SHIPPED, findings)
    assert verdict.outcome == "promoted"
    for cases in (findings.take(is_held_out(findings.labels)), clear_references(SHIPPED)):
        assert accuracy(verdict.candidate, cases) >= accuracy(SHIPPED, cases)


def test_findings_can_overrule_the_triangle_in_much_gas():
    site = TYPICAL | {"T2": (2000, 8000, 8000, 13000, 0)}  # The triangle says T3.
    verdict = retrain(SHIPPED, SHIPPED, invented_cases(120, centres=site))
    unseen = invented_cases(100, seed=1, centres={"T2": site["T2"]})
    assert accuracy(SHIPPED, unseen) < 0.5 < 0.9 < accuracy(verdict.candidate, unseen)


@pytest.mark.parametrize(
    ("corruption", "reason"),
    [
        ("shuffled", "check the labels"),
        ("30 % guessed", "check the labels"),
        ("D2 as PD", "gases rule out"),
        ("T3 as T2", "typical of T3 are recorded as T2"),
        ("D1 and D2 swapped", "typical of D. are recorded as D."),
        ("T1 and T2 swapped", "typical of T[12] are recorded as T[12]"),
        ("D1 and D2 swapped in the newest half", "are recorded as D"),
        ("C2H6 and C2H4 exchanged", "C2H6 and C2H4 exchanged"),
        ("C2H6 and C2H2 exchanged", "C2H6 and C2H2 exchanged"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_corrupted_batch_is_kept_out_and_the_mistake_is_named(corruption, reason, seed):
    findings = invented_cases(240, seed=seed, noise=0.5)
    corrupted = CORRUPTIONS[corruption](findings, np.random.default_rng(seed))
    verdict = retrain(SHIPPED, SHIPPED, corrupted)
    assert verdict.outcome == "kept"
    assert re.search(reason, verdict.reason)


@pytest.mark.parametrize("last", list(TYPICAL))
def test_findings_sorted_by_fault_are_no_mistake(last):
    findings = invented_cases(900, noise=0.5)
    assert find_mistake(SHIPPED, findings.take(np.argsort(findings.labels == last))) is None


@pytest.mark.parametrize("seed", range(5))
def test_two_swapped_faults_show_in_a_few_findings(seed):
    findings = CORRUPTIONS["D1 and D2 swapped"](invented_cases(18, seed, noise=0.2), None)
    assert re.search("D1.*D2|D2.*D1", find_mistake(SHIPPED, findings))


def test_many_right_findings_do_not_hide_a_wrong_batch():
    findings = invented_cases(1000, noise=0.3)
    findings.labels[-70:] = np.roll(findings.labels[-70:], 1)
    assert "Among the newest" in retrain(SHIPPED, SHIPPED, findings).reason


@pytest.mark.parametrize("count", [18, 60, 300])
@pytest.mark.parametrize("shift", [1, 2, 3])
def test_consistently_wrong_labels_are_kept_out(count, shift):
    findings = invented_cases(count)
    verdict = retrain(SHIPPED, SHIPPED, replace(findings, labels=np.roll(findings.labels, shift)))
    assert verdict.outcome == "kept"
    assert "check the labels" in verdict.reason


@pytest.mark.parametrize("seed", range(3))
def test_random_labels_are_kept_out(seed):
    findings = invented_cases(60)
    np.random.default_rng(seed).shuffle(findings.labels)
    assert retrain(SHIPPED, SHIPPED, findings).outcome == "kept"


def test_neither_a_held_out_finding_nor_its_copy_is_tuned_on(monkeypatch):
    tuned_on = []
    monkeypatch.setattr(
        promotion, "adapt", lambda model, cases: tuned_on.append(cases) or [model] * len(STRENGTHS)
    )
    findings = invented_cases(36)
    retrain(SHIPPED, SHIPPED, findings.take(np.repeat(np.arange(36), 3)))
    assert tuned_on[0].groups.tolist() == findings.groups[~is_held_out(findings.labels)].tolist()


def test_later_findings_do_not_change_which_are_held_out():
    labels = np.random.default_rng(0).choice(list(TYPICAL), 90)
    assert (is_held_out(labels)[:50] == is_held_out(labels[:50])).all()
    assert 27 <= is_held_out(labels).sum() <= 33
