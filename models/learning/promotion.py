"""Retrain on a site's findings, and decide whether the result may replace the live model."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from models.gases import FAULTS
from models.learning.cases import Cases
from models.learning.model import Model
from models.learning.site_training import adapt, is_supported

MIN_FINDINGS = 12
MIN_HELD_OUT = 4
HELD_OUT_ONE_IN = 3
MIN_SITE_ACCURACY = 0.5
MAX_UNSUPPORTED = 0.3
CLEAR_REFERENCE = 0.8
"""A reference counts if the shipped model gives its label this probability or more."""
FIRM_REFERENCE = 0.7
"""A model has it right with this or more. Wrong labels do harm well before an answer flips."""


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["promoted", "kept", "skipped"]
    reason: str
    candidate: Model | None = None
    site_accuracy: float | None = None
    reference_accuracy: float | None = None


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
    tuning = findings.take(~held_out)
    supported = is_supported(shipped, tuning)
    if supported.mean() < 1 - MAX_UNSUPPORTED:
        return Verdict(
            "kept",
            f"{(~supported).sum()} of the {len(tuning)} findings to tune on contradict both the "
            "shipped cases and the site's other findings: check the labels.",
        )
    candidate = adapt(shipped, tuning.take(supported))
    site, references = findings.take(held_out), clear_references(shipped)
    new, old = count_right(candidate, site), count_right(live, site)
    new_references, old_references = (_count_firm(m, references) for m in (candidate, live))
    evidence = (
        f"The candidate got {new} of {len(site)} held-out findings right (live model: {old}), and "
        f"{new_references} of {len(references)} reference prototypes "
        f"(live model: {old_references})."
    )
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
    )


def is_held_out(labels: NDArray[np.str_]) -> NDArray[np.bool_]:
    """Pick the second of every three findings of each fault.

    Later findings do not change the pick, so the live model has not seen these cases either.
    """
    held_out = np.zeros(len(labels), dtype=bool)
    for label in set(labels):
        held_out[np.flatnonzero(labels == label)[1::HELD_OUT_ONE_IN]] = True
    return held_out


def clear_references(shipped: Model) -> Cases:
    """Return the shipped references that are beyond doubt. A site may redraw the borderlines."""
    labels, samples = (np.array(column) for column in zip(*shipped.references, strict=True))
    references = Cases(samples, labels, np.arange(len(labels)))
    return references.take(_chance_of_label(shipped, references) >= CLEAR_REFERENCE)


def count_right(model: Model, cases: Cases) -> int:
    return int((model.diagnose(cases.samples).fault == cases.label_indices(FAULTS)).sum())


def _count_firm(model: Model, references: Cases) -> int:
    return int((_chance_of_label(model, references) >= FIRM_REFERENCE).sum())


def _chance_of_label(model: Model, cases: Cases) -> NDArray[np.float32]:
    chances = model.diagnose(cases.samples).probabilities
    return chances[np.arange(len(cases)), cases.label_indices(FAULTS)]
