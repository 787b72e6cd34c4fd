"""Look for the mistakes that spoil a whole batch of findings, before anything learns from it.

Held-out findings cannot show these, as they share the mistake. A site may still differ from the
shipped cases: in a few labels anywhere, or in every label of one corner of a fault.
"""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from models.gases import FAULT_GASES, FAULTS, FORMULAS
from models.learning.cases import Cases
from models.learning.model import Model
from models.learning.site_training import credulous, is_supported

LEAST_RECENT = 60
"""The newest half, quarter and so on are checked alone too, while they hold this many findings."""
SORTED_FROM = 0.8
"""The share of findings that have the label of the one before."""

IMPOSSIBLE_SHARES, UNSUPPORTED_SHARES = (0.03, 0.1), (0.11, 0.165)
"""What the public sources have, and the least that is too many. Chance must not explain it."""
EXCESS_CHANCE = 0.02
MOST_UNSUPPORTED = 0.3
"""Too many however few the findings."""

CLEAR_FINDING, CLEAR_REFERENCE = 0.7, 0.8
"""The probability with which the shipped model names a fault that is beyond doubt."""
USUAL_OF_FAULT, USUAL_OF_LABEL, CONFUSION_CHANCE = 0.25, 0.12, 0.1
"""The share of one fault's clear findings, and of another's label, that may be the same ones."""
MOST_RENAMED = 0.6
"""The share of a fault's references that the findings may speak against."""

LEAST_CHANCE = 0.02
EXCHANGE_ODDS, SWAP_ODDS = 1000.0, 20.0
"""How much better the labels must fit with two gases exchanged, or two faults swapped."""


def find_mistake(shipped: Model, findings: Cases) -> str | None:
    """Return a sentence on what is wrong with these findings, which are oldest first, or None."""
    checks = (_exchanged_gases, _renamed_fault, _swapped_faults, _scattered_labels)
    # Some faults have more impossible labels than others, so a part may have many by chance.
    for check in (*checks, _impossible_labels):
        if mistake := check(shipped, findings):
            return f"Among the {len(findings):,} findings, {mistake}"
    # Years of right findings would otherwise hide a wrong batch.
    while len(findings) >= 2 * LEAST_RECENT:
        findings = findings.take(np.arange(len(findings) // 2, len(findings)))
        if _is_sorted_end(findings.labels):
            break
        for check in checks:
            if mistake := check(shipped, findings):
                return f"Among the newest {len(findings):,} findings, {mistake}"
    return None


def clear_references(shipped: Model) -> Cases:
    """Return the shipped references that are beyond doubt. A site may redraw the borderlines."""
    labels, samples = (np.array(column) for column in zip(*shipped.references, strict=True))
    references = Cases(samples, labels, np.arange(len(labels)))
    chances = shipped.diagnose(samples).probabilities[labels[:, None] == np.array(FAULTS)]
    return references.take(chances >= CLEAR_REFERENCE)


def _is_sorted_end(labels: NDArray[np.str_]) -> bool:
    """The end of a file sorted by fault holds only the oddest gases of the faults that it lacks."""
    return len(set(labels)) < len(FAULTS) and (labels[1:] == labels[:-1]).mean() > SORTED_FROM


def _exchanged_gases(shipped: Model, findings: Cases) -> str | None:
    labelled = findings.labels[:, None] == np.array(FAULTS)

    def fit_with(gases: tuple[int, int]) -> float:
        samples = findings.samples.copy()
        samples[:, gases] = samples[:, gases[::-1]]
        return _fit(shipped.diagnose(samples).probabilities, labelled)

    # An exchange must explain more than confusing two faults does, or than guessing.
    as_given = shipped.diagnose(findings.samples).probabilities
    rivals = [len(findings) * np.log(2 / len(FAULTS))]
    for pair in combinations(FAULTS, 2):
        either = np.isin(findings.labels, pair)[:, None] & np.isin(FAULTS, pair)
        rivals.append(_fit(as_given, labelled | either))
    best = max(combinations(range(len(FAULT_GASES)), 2), key=fit_with)
    if fit_with(best) < max(*rivals, _fit(as_given, labelled) + np.log(EXCHANGE_ODDS)):
        return None
    return (
        f"the labels fit far better with {FORMULAS[best[0]]} and {FORMULAS[best[1]]} exchanged: "
        "check those columns, then check the labels."
    )


def _renamed_fault(shipped: Model, findings: Cases) -> str | None:
    references = clear_references(shipped)
    renamed = credulous(shipped, findings).diagnose(references.samples).fault
    renamed = renamed != references.label_indices(FAULTS)
    chances = shipped.diagnose(findings.samples).probabilities
    for index, fault in enumerate(FAULTS):
        own = references.labels == fault
        if renamed[own].sum() <= MOST_RENAMED * own.sum():
            continue
        clear = findings.labels[chances[:, index] >= CLEAR_FINDING]
        count, label = max((int((clear == f).sum()), f) for f in FAULTS if f != fault)
        # Both ways, as a site that never finds a fault has only its odd look-alikes.
        of_fault = _chance_of_so_many(count, len(clear), USUAL_OF_FAULT)
        of_label = _chance_of_so_many(count, (findings.labels == label).sum(), USUAL_OF_LABEL)
        if max(of_fault, of_label) < CONFUSION_CHANCE:
            return (
                f"{count:,} of the {len(clear):,} whose gases are typical of {fault} are recorded "
                f"as {label}: check the labels."
            )
    return None


def _swapped_faults(shipped: Model, findings: Cases) -> str | None:
    """Every finding of both faults is evidence, so this shows in fewer than a renaming does."""
    chances = shipped.diagnose(findings.samples).probabilities
    labelled = findings.labels[:, None] == np.array(FAULTS)
    for one, other in combinations(range(len(FAULTS)), 2):
        swapped = labelled.copy()
        swapped[:, [one, other]] = labelled[:, [other, one]]
        # Each label must fit the other fault better. One alone may be a site's own way.
        gains = [
            _fit(chances[rows], swapped[rows]) - _fit(chances[rows], labelled[rows])
            for rows in labelled.T[[one, other]]
        ]
        if min(gains) > 0 and sum(gains) > np.log(SWAP_ODDS):
            return (
                f"those recorded as {FAULTS[one]} look like {FAULTS[other]}, and the other way "
                "round: check the labels."
            )
    return None


def _impossible_labels(shipped: Model, findings: Cases) -> str | None:
    possible = shipped.possible(findings.samples)
    count = int((~possible[np.arange(len(findings)), findings.label_indices(FAULTS)]).sum())
    if not _is_excess(count, len(findings), *IMPOSSIBLE_SHARES):
        return None
    return (
        f"{count:,} name a fault that their gases rule out, such as a discharge with no "
        "acetylene: check the labels."
    )


def _scattered_labels(shipped: Model, findings: Cases) -> str | None:
    count, among = int((~is_supported(shipped, findings)).sum()), len(findings)
    if not (_is_excess(count, among, *UNSUPPORTED_SHARES) or count > MOST_UNSUPPORTED * among):
        return None
    return (
        f"{count:,} name a fault that their gases rule out, or contradict both the shipped cases "
        "and the site's other findings: check the labels."
    )


def _fit(chances: NDArray[np.float32], labelled: NDArray[np.bool_]) -> float:
    """Return the labels' log likelihood, in which no one label can count for too much."""
    return float(np.log((chances * labelled).sum(axis=1) + LEAST_CHANCE).sum())


def _is_excess(count: int, among: int, usual: float, too_many: float) -> bool:
    return count > too_many * among and _chance_of_so_many(count, among, usual) < EXCESS_CHANCE


def _chance_of_so_many(count: int, among: int, rate: float) -> float:
    return float(bdtrc(count - 1, among, rate)) if count else 1.0
