"""The papers' experiments: which methods run, and on which division of the cases."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.errors import DgawatchError
from models.learning.cases import Cases, grouped_folds

Rows = NDArray[np.intp]

PAPER_A_TEST_SHARE = (26, 111)  # 130 of its 555 cases.
PAPER_A_FOLDS = (5, 10, 15)
PAPER_B_METHODS = ("PSO-PNN", "PNN", "BP", "SVM", "ELM")
PAPER_B_SIZES = (20, 30, 40, 50, 60, 70, 80)
PAPER_B_SPREADS = tuple(tenths / 10 for tenths in range(1, 10))


@dataclass(frozen=True)
class Setting:
    """One point of one experiment. With no folds it uses paper A's train and test split."""

    experiment: str
    feature_set: str
    folds: int | None = None
    training_cases: int | None = None
    spread: float | None = None

    def divisions(self, cases: Cases, seed: int) -> list[tuple[Rows, Rows]]:
        """Return the training and test rows of each round. No group is on both sides."""
        if self.folds:
            fold = grouped_folds(cases.labels, cases.groups, self.folds, seed)
            return [
                (np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(self.folds)
            ]
        # Folds are dealt class by class, so evenly spaced ones keep the classes in proportion.
        taken, of = PAPER_A_TEST_SHARE
        is_test = grouped_folds(cases.labels, cases.groups, of, seed) * taken % of < taken
        training = np.flatnonzero(~is_test)
        if self.training_cases:
            distinct = training[np.unique(cases.groups[training], return_index=True)[1]]
            training = np.random.default_rng(seed).permutation(distinct)[: self.training_cases]
        return [(training, np.flatnonzero(is_test))]


def plan(
    experiment: str, cases: Cases, methods: Sequence[str], folds: Sequence[int], feature_set: str
) -> list[tuple[Setting, str]]:
    """Return each setting and method that an experiment, or "all" of them, calls for."""
    groups = len(np.unique(cases.groups))
    whole = Setting("split", feature_set)
    most = len(np.unique(cases.groups[whole.divisions(cases, 0)[0][0]]))
    folds = folds or (PAPER_A_FOLDS if experiment == "all" else PAPER_A_FOLDS[:1])
    sizes = [size for size in PAPER_B_SIZES if size <= most] or [most]
    settings = [
        (whole, methods),
        *((Setting("folds", feature_set, folds=count), methods) for count in dict.fromkeys(folds)),
        *(
            (Setting("sizes", "codes", None, size, PAPER_B_SPREADS[0]), PAPER_B_METHODS)
            for size in sizes
        ),
        *(
            (Setting("spread", "codes", None, sizes[-1], spread), ["PNN"])
            for spread in PAPER_B_SPREADS
        ),
    ]
    entries = [
        (setting, method)
        for setting, entrants in settings
        for method in entrants
        if experiment in (setting.experiment, "all") and method in methods
    ]
    if not entries:
        raise DgawatchError(
            f"None of those methods can run in this experiment. Paper B's training sizes use "
            f"{', '.join(PAPER_B_METHODS)}, and its spreads use PNN."
        )
    if any((setting.folds or 0) > groups for setting, _ in entries):
        raise DgawatchError(
            f"{groups} distinct cases cannot fill {max(folds)} folds. Lower --folds."
        )
    return entries
