"""What a site's findings may and may not do to the model."""

from dataclasses import replace

import numpy as np
import pytest

from models.learning import promotion
from models.learning.model import default_model
from models.learning.promotion import is_held_out, retrain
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
    monkeypatch.setattr(promotion, "adapt", lambda model, cases: tuned_on.append(cases) or model)
    findings = invented_cases(36)
    retrain(SHIPPED, SHIPPED, findings.take(np.repeat(np.arange(36), 3)))
    assert tuned_on[0].groups.tolist() == findings.groups[~is_held_out(findings.labels)].tolist()


def test_later_findings_do_not_change_which_are_held_out():
    labels = np.random.default_rng(0).choice(list(TYPICAL), 90)
    assert (is_held_out(labels)[:50] == is_held_out(labels[:50])).all()
    assert 27 <= is_held_out(labels).sum() <= 33
