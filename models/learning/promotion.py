"""Retrain on a site's findings, and decide whether the result may replace the live model."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from models.gases import FAULTS
from models.learning.audit import clear_references, find_mistake
from models.learning.cases import Cases
from models.learning.model import Model
from models.learning.site_training import STRENGTHS, adapt, is_supported

MIN_FINDINGS = 12
MIN_HELD_OUT = 4
HELD_OUT_ONE_IN = 3
MIN_SITE_ACCURACY = 0.5


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["promoted", "kept", "skipped"]
    reason: str
    candidate: Model | None = None
    site_accuracy: float | None = None
    reference_accuracy: float | None = None
    strength: float | None = None
    """How much of the tuned change the candidate makes."""


def retrain(shipped: Model, live: Model, findings: Cases) -> Verdict:
    """Judge a candidate built from the shipped model and the findings, which are oldest first."""
    findings = findings.one_per_group()
    held_out = is_held_out(findings.labels)
    faults = len(set(findings.labels[held_out]))
    if len(findings) < MIN_FINDINGS or held_out.sum() < MIN_HELD_OUT or faults < 2:
        return Verdict(
            "skipped",
            f"There are {len(findings)} distinct findings. Retraining needs at least "
            f"{MIN_FINDINGS}, with two faults that each occur twice. Record more with "
            "`dgawatch label`.",
        )
    if mistake := find_mistake(shipped, findings):
        return Verdict("kept", mistake)
    tuning = findings.take(~held_out)
    site, references = findings.take(held_out), clear_references(shipped)
    candidates = adapt(shipped, tuning.take(is_supported(shipped, tuning)))
    verdicts = [
        _judge(candidate, strength, live, site, references)
        for candidate, strength in zip(candidates, STRENGTHS, strict=True)
    ]
    return next((each for each in verdicts if each.outcome == "promoted"), verdicts[0])


def _judge(
    candidate: Model, strength: float, live: Model, site: Cases, references: Cases
) -> Verdict:
    new, old = count_right(candidate, site), count_right(live, site)
    new_references, old_references = (count_right(m, references) for m in (candidate, live))
    evidence = (
        f"The candidate got {new} of {len(site)} held-out findings right (live model: {old}), and "
        f"{new_references} of {len(references)} reference prototypes "
        f"(live model: {old_references})."
    )
    if strength < 1:
        evidence += f" It makes {strength:.0%} of the tuned change, as more was worse."
    objections = {
        "It is worse on the reference prototypes: check the labels.": (
            new_references < old_references
        ),
        "It is worse on this site's findings.": new < old,
        "The findings contradict each other: check the labels.": (
            new < MIN_SITE_ACCURACY * len(site)
        ),
    }
    objection = next((text for text, holds in objections.items() if holds), None)
    return Verdict(
        "kept" if objection else "promoted",
        f"{evidence} {objection or 'It is no worse on either.'}",
        candidate,
        new / len(site),
        new_references / len(references),
        strength,
    )


def is_held_out(labels: NDArray[np.str_]) -> NDArray[np.bool_]:
    """Pick the second of every three findings of each fault.

    Later findings do not change the pick, so the live model has not seen these cases either.
    """
    held_out = np.zeros(len(labels), dtype=bool)
    for label in set(labels):
        held_out[np.flatnonzero(labels == label)[1::HELD_OUT_ONE_IN]] = True
    return held_out


def count_right(model: Model, cases: Cases) -> int:
    return int((model.diagnose(cases.samples).fault == cases.label_indices(FAULTS)).sum())
